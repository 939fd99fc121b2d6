//! Names, labels and annotations that kadenz writes to a cluster.

pub const GROUP: &str = "kudo.dev";
pub const API_VERSION: &str = "kudo.dev/v1beta1";
pub const STACK_GROUP: &str = "kadenz.dev";
pub const STACK_API_VERSION: &str = "kadenz.dev/v1";
/// Holds a deleted Stack until its tree is uninstalled.
pub const STACK_FINALIZER: &str = "kadenz.dev/uninstall";
/// The field manager of every write.
pub const FIELD_MANAGER: &str = "kadenz";
/// Holds a deleted Instance until it is torn down. The name is KUDO's.
pub const FINALIZER: &str = "kudo.dev.instance.cleanup";
/// Where controllers run and keep their Leases.
pub const SYSTEM_NAMESPACE: &str = "kadenz-system";
/// The parameter that holds a chart's values.
pub const CHART_VALUES: &str = "values";

/// Label keys.
pub mod label {
    pub const HERITAGE: &str = "heritage";
    pub const OPERATOR: &str = "kudo.dev/operator";
    pub const INSTANCE: &str = "kudo.dev/instance";
    /// `"true"` on every object that an Instance applied. Watches select by it.
    pub const MANAGED: &str = "kadenz.dev/managed";
    /// On a Secret that holds kadenz's own state: the name of the Instance that it serves.
    pub const STATE_OF: &str = "kadenz.dev/state-of";
    /// `"true"` on an OperatorVersion, or its content, that is deleted once nothing refers to it.
    pub const COLLECT: &str = "kadenz.dev/collect";
    /// On a root Instance, inherited by its children: which controller serves the tree.
    pub const SHARD: &str = "kadenz.dev/shard";
    /// On a Lease: `controller`, or `tree` for the lock of a direct run.
    pub const LEASE: &str = "kadenz.dev/lease";
}

/// Annotation keys.
pub mod annotation {
    pub const PLAN: &str = "kudo.dev/plan";
    pub const PHASE: &str = "kudo.dev/phase";
    pub const STEP: &str = "kudo.dev/step";
    pub const PLAN_UID: &str = "kudo.dev/last-plan-execution-uid";
    pub const OPERATOR_VERSION: &str = "kudo.dev/operator-version";
    pub const DEPENDENCIES_HASH: &str = "kudo.dev/dependencies-hash";
    pub const SKIP_HASH: &str = "kudo.dev/skip-hash-calculation";
    pub const PIPE_POD: &str = "kudo.dev/pipepod";
    /// KUDO's copy of an object. kadenz reads it on takeover and never writes it.
    pub const LAST_APPLIED: &str = "kudo.dev/last-applied-configuration";
    /// The SHA-256 of the object's canonical desired form.
    pub const HASH: &str = "kadenz.dev/hash";
    /// `<namespace>/<name>/<uid>` of the Instance that owns the object.
    pub const OWNER: &str = "kadenz.dev/owner";
    /// On a workload: a hash of the ConfigMaps and Secrets that its pods read.
    pub const CONFIG: &str = "kadenz.dev/config";
    /// On a pod template: set when that configuration changes, so that the pods restart.
    pub const RESTART: &str = "kadenz.dev/config-hash";
    /// `"false"` on a workload: its pods are not restarted for that.
    pub const RESTART_ON_CONFIG_CHANGE: &str = "kadenz.dev/restart-on-config-change";
    /// `"true"`: never deleted.
    pub const KEEP: &str = "kadenz.dev/keep";
    /// A duration after which the object is removed, such as `1h`.
    pub const EXPIRE_AFTER: &str = "kadenz.dev/expire-after";
    /// `<namespace>/<name>` of a private child's parent.
    pub const PARENT: &str = "kadenz.dev/parent";
    /// See [`Sharing`](crate::Sharing).
    pub const USERS: &str = "kadenz.dev/users";
    /// On a private child: the `status.pruningDue` that its parent has allowed.
    pub const PRUNE: &str = "kadenz.dev/prune";
    /// On an Instance: what it must remember if a restore loses its status.
    pub const CHECKPOINT: &str = "kadenz.dev/checkpoint";
    /// On an Instance: `<namespace>/<name>/<uid>` as they were at its checkpoint.
    pub const IDENTITY: &str = "kadenz.dev/identity";
    /// On a StatefulSet: its retention policy was changed, so that its claims outlive it.
    pub const CLAIMS_RETAINED: &str = "kadenz.dev/claims-retained";
    /// On a root Instance: the environment that it was last applied with.
    pub const ENVIRONMENT: &str = "kadenz.dev/environment";
    /// On a root Instance: the file that each value came from, as JSON by the values' pointers.
    pub const ORIGINS: &str = "kadenz.dev/origins";
    /// `"true"` on a root Instance: the Stack of the same name applies it, for as long as there is one.
    pub const STACK: &str = "kadenz.dev/stack";
    /// On a Stack: any new text has its source fetched and applied at once.
    pub const SYNC: &str = "kadenz.dev/sync";
    /// On a Stack: the text of [`SYNC`], if that sync is also to end the hold of a rollback.
    pub const REAPPLY: &str = "kadenz.dev/reapply";
    /// On a Stack: the `status.pending.id` that may be applied.
    pub const APPROVED: &str = "kadenz.dev/approved";
    /// On a CRD of ours: see [`FORMAT_REVISION`](crate::FORMAT_REVISION).
    pub const FORMAT_REVISION: &str = "kadenz.dev/format-revision";
}

/// The name that KUDO gives an OperatorVersion.
pub fn operator_version(operator: &str, app_version: &str, version: &str) -> String {
    if app_version.is_empty() {
        format!("{operator}-{version}")
    } else {
        format!("{operator}-{app_version}-{version}")
    }
}

/// The name of a Secret that holds state of `instance`, such as `kadenz.events.revision-3`.
pub fn state_secret(instance: &str, what: &str) -> String {
    format!("kadenz.{instance}.{what}")
}

/// The name of a Secret that holds the secret parameters of `instance`. Each content has its own `id`.
pub fn values_secret(instance: &str, id: &str) -> String {
    state_secret(instance, &format!("values-{id}"))
}

/// Checks the name of an Instance. It must be a DNS subdomain, and short enough for a label value.
///
/// # Errors
/// Says what is wrong with the name, as the end of a sentence that starts with it.
pub fn check_instance_name(name: &str) -> Result<(), String> {
    if name.len() > 63 {
        return Err(format!("is {} characters long, and the limit is 63", name.len()));
    }
    let is_label = |part: &str| {
        let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        !part.is_empty()
            && part.bytes().all(allowed)
            && !part.starts_with('-')
            && !part.ends_with('-')
    };
    if name.split('.').all(is_label) {
        Ok(())
    } else {
        Err("must be lowercase letters, digits, '-' and '.', and start and end with a letter or digit".into())
    }
}

/// Checks an entry of `assumeReady`.
///
/// # Errors
/// As [`check_instance_name`].
pub fn check_assumed_ready(entry: &str) -> Result<(), String> {
    let mut parts = entry.split('/');
    let is_word = |part: &str| !part.is_empty() && !part.contains(char::is_whitespace);
    if parts.clone().count() <= 2 && parts.all(is_word) {
        Ok(())
    } else {
        Err("must be KIND or KIND/NAME, such as Certificate/web".into())
    }
}

/// Checks the name of a namespace.
///
/// # Errors
/// As [`check_instance_name`].
pub fn check_namespace_name(name: &str) -> Result<(), String> {
    if name.contains('.') {
        return Err("must not contain '.'".into());
    }
    check_instance_name(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instance_names_are_dns_names_that_fit_a_label() {
        for good in ["a", "events-zookeeper", "v1.2", &"a".repeat(63)] {
            assert_eq!(check_instance_name(good), Ok(()), "{good}");
        }
        for bad in ["", "Events", "a_b", "-a", "a-", "a..b", "a/b", &"a".repeat(64)] {
            assert!(check_instance_name(bad).is_err(), "{bad}");
        }
    }
}
