//! The Stack resource: a root Instance that a controller keeps as a git or OCI source has it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::wire::api_struct;
use crate::{Condition, DriftPolicy, ObjectId, condition_type, names};

api_struct! {
    /// What `kadenz apply` is to be given, for the root Instance of the same name and namespace.
    #[derive(kube::CustomResource)]
    #[kube(
        group = "kadenz.dev", version = "v1", kind = "Stack", namespaced,
        status = "StackStatus", derive = "PartialEq", derive = "Default",
        attr = "non_exhaustive", doc = "A tree that a controller pulls from git or a registry",
        printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
        printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
        printcolumn = r#"{"name":"Fetched","type":"string","jsonPath":".status.fetchedRevision"}"#,
        printcolumn = r#"{"name":"Applied","type":"string","jsonPath":".status.appliedRevision"}"#,
        printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
        printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
    )]
    pub struct StackSpec {
        /// Where the files come from.
        pub source: StackSource,
        /// The package, chart, kustomization or manifests in the source. Its top if absent.
        pub path: String,
        /// The environment to lay over the package. Its context, waves, instance and namespace are not used.
        pub environment: String,
        /// How often the source is asked for news, such as `5m`. One minute if absent, and at least a second.
        pub interval: String,
        /// Whether a change waits for `kadenz stack approve`.
        pub approval: Approval,
        /// When a change fails, the tree returns to the last revision that succeeded.
        pub rollback_on_failure: bool,
        /// The root's `policy.drift`. It stays as it is if absent.
        pub drift: Option<DriftPolicy>,
        /// What opens the files that SOPS has encrypted.
        pub decryption: Option<Decryption>,
        /// Logins for the chart repositories, registries and git repositories of dependencies.
        pub repositories: Vec<RepositoryLogin>,
        /// The account in this namespace as which the Secrets are read, and the tree is written.
        pub service_account_name: String,
        /// Nothing is fetched or applied, and the tree may be changed by hand.
        pub suspend: bool,
        /// What becomes of the tree when the Stack is deleted.
        pub deletion_policy: DeletionPolicy,
    }
}

api_struct! {
    /// Exactly one of a git repository and a registry's repository.
    pub struct StackSource {
        pub git: Option<GitSource>,
        pub oci: Option<OciSource>,
    }
}

api_struct! {
    /// A git repository.
    pub struct GitSource {
        /// Starts with `https://`, `http://` or `ssh://`, or reads `user@host:path`.
        pub url: String,
        /// The server's default branch if absent.
        #[serde(rename = "ref")]
        pub reference: GitRef,
        /// For HTTPS `username` and `password`, or `bearerToken`; `ca.crt`; `tls.crt` and `tls.key`. For SSH `identity` and `known_hosts`.
        pub secret_ref: Option<SecretName>,
    }
}

api_struct! {
    /// At most one way to choose a commit.
    pub struct GitRef {
        pub branch: String,
        pub tag: String,
        /// A tag, or else a branch, or a whole name such as `refs/pull/7/head`.
        pub name: String,
        /// The highest tag in this range of versions.
        pub semver: String,
        /// All 40 hex digits.
        pub commit: String,
    }
}

api_struct! {
    /// A repository of kadenz packages, charts or Flux artifacts in a registry.
    pub struct OciSource {
        /// Such as `oci://registry.example/team/shop`.
        pub url: String,
        /// The tag `latest` if absent.
        #[serde(rename = "ref")]
        pub reference: OciRef,
        /// `.dockerconfigjson`, or `username` and `password`; `ca.crt`; `tls.crt` and `tls.key`.
        pub secret_ref: Option<SecretName>,
    }
}

api_struct! {
    /// At most one way to choose an artifact.
    pub struct OciRef {
        pub tag: String,
        /// The highest tag in this range of versions.
        pub semver: String,
        /// `sha256:` and the digest of a manifest.
        pub digest: String,
    }
}

api_struct! {
    /// A Secret in the Stack's namespace.
    pub struct SecretName {
        pub name: String,
    }
}

api_struct! {
    /// The keys for SOPS.
    pub struct Decryption {
        /// Each of its keys that ends in `.agekey` holds age identities.
        pub secret_ref: SecretName,
    }
}

api_struct! {
    /// A login for one address, and for all beneath it.
    pub struct RepositoryLogin {
        pub url: String,
        /// With the same keys as a source's.
        pub secret_ref: SecretName,
    }
}

/// Who lets a change through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Approval {
    /// Nobody needs to.
    #[default]
    Automatic,
    /// It is recorded in `status.pending`, and waits.
    Manual,
}

/// What becomes of a deleted Stack's tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeletionPolicy {
    /// It goes on running.
    #[default]
    Orphan,
    /// It is removed as by `kadenz uninstall`, which keeps its data.
    Uninstall,
}

api_struct! {
    /// What the source has, and what of that runs. A revision reads `main@sha1:…` or `1.2.0@sha256:…`.
    pub struct StackStatus {
        /// The generation that this status speaks of.
        pub observed_generation: i64,
        pub conditions: Vec<Condition>,
        /// The revision that the source last had.
        pub fetched_revision: String,
        /// The revision with which the tree last became ready.
        pub applied_revision: String,
        /// What the root Instance was last given.
        pub attempted: Option<Attempt>,
        /// The change that waits for approval.
        pub pending: Option<PendingChange>,
        /// The annotation `kadenz.dev/sync` that was last obeyed.
        pub sync_seen: String,
    }
}

api_struct! {
    /// A commit or an artifact, and what a Stack found in it.
    pub struct SourceRevision {
        /// Such as `main@sha1:…`.
        pub revision: String,
        /// A hash of the packages and parameters. A commit that changes none of them keeps it.
        pub content: String,
    }
}

api_struct! {
    /// What a Stack gave its root Instance.
    pub struct Attempt {
        pub source: SourceRevision,
        /// The Stack's generation that it was made for.
        pub generation: i64,
        /// A hash of the root's spec, by which a rollback or an edit shows.
        pub spec: String,
        /// The root's `spec.request.id` as it was left. A rollback with another came later.
        pub request: String,
    }
}

api_struct! {
    /// What a revision would change.
    pub struct PendingChange {
        pub revision: String,
        /// Names this very change. The annotation `kadenz.dev/approved` with this text lets it through, once.
        pub id: String,
        /// As in `attempted.source`, once it is applied.
        pub content: String,
        /// Another change has waited under the same revision, so only `id` can name this one.
        pub revised: bool,
        /// Such as `2 to create, 1 to change`.
        pub summary: String,
        /// The first 500 objects that would change.
        pub objects: Vec<PendingObject>,
        /// What the preview could not tell, or warns of.
        pub warnings: Vec<String>,
    }
}

api_struct! {
    /// What would happen to one object.
    pub struct PendingObject {
        pub object: ObjectId,
        /// Such as `created`, `configured` or `deleted`.
        pub action: String,
        /// The same in words, with anything more that there is to say.
        pub message: String,
        /// As `kadenz diff` shows it, with secret values hidden. It is left out once all come to 256 KiB.
        pub diff: String,
    }
}

impl Stack {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace_name(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// Whether it follows its source: it is neither suspended nor being deleted.
    pub fn is_active(&self) -> bool {
        !self.spec.suspend && self.metadata.deletion_timestamp.is_none()
    }

    /// Empty if it is absent.
    pub fn annotation(&self, key: &str) -> &str {
        self.metadata.annotations.as_ref().and_then(|all| all.get(key)).map_or("", String::as_str)
    }

    /// Empty if it is absent.
    pub fn shard(&self) -> &str {
        let labels = self.metadata.labels.as_ref();
        labels.and_then(|all| all.get(names::label::SHARD)).map_or("", String::as_str)
    }

    /// The address of the git repository or of the registry's.
    pub fn url(&self) -> &str {
        let StackSource { git, oci } = &self.spec.source;
        git.as_ref().map(|it| &it.url).or(oci.as_ref().map(|it| &it.url)).map_or("", String::as_str)
    }

    /// The condition of this type, if it speaks of the current spec.
    pub fn current_condition(&self, kind: &str) -> Option<&Condition> {
        let condition = self.status.as_ref()?.conditions.iter().find(|it| it.kind == kind)?;
        (Some(condition.observed_generation) == self.metadata.generation).then_some(condition)
    }

    /// Whether the tree is ready at the revision that the source last had.
    pub fn is_ready(&self) -> bool {
        self.current_condition(condition_type::READY).is_some_and(Condition::is_true)
    }

    pub fn pending(&self) -> Option<&PendingChange> {
        self.status.as_ref()?.pending.as_ref()
    }
}
