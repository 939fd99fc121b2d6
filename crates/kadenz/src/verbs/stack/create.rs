//! `kadenz stack create`.

use kadenz_api::names::label;
use kadenz_api::{
    Approval, Decryption, DriftPolicy, GitRef, OciRef, RepositoryLogin, SecretName, Stack,
    StackSource, StackSpec, build,
};
use kadenz_ops::error::duration_text;
use kadenz_ops::stack;
use kadenz_package::tracking::{Source, split_argument};

use super::{Named, Policy};
use crate::change::flags::one_of;
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::global::{self, Global, instance_name};

/// Create a Stack, and wait until its tree is ready or its first change waits for approval
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    stack: Named,

    /// A git repository or an oci:// one, with any //folder and ?ref= or :tag
    #[arg(value_name = "ADDRESS", required_unless_present = "url")]
    address: Option<String>,
    #[arg(long, hide = true, aliases = ["git", "oci"], conflicts_with = "address")]
    url: Option<String>,

    /// The package, chart, kustomization or manifests in it [default: its top]
    #[arg(long, value_name = "PATH")]
    path: Option<String>,

    /// Follow this branch [default: the repository's own]
    #[arg(long, value_name = "NAME", group = "ref")]
    branch: Option<String>,
    /// Follow this tag [default in a registry: latest]
    #[arg(long, value_name = "NAME", group = "ref")]
    tag: Option<String>,
    /// Follow the highest tag in this range, such as ^1.2
    #[arg(long, value_name = "RANGE", group = "ref")]
    semver: Option<String>,
    /// Stay at this commit
    #[arg(long, value_name = "SHA", group = "ref")]
    commit: Option<String>,
    /// Stay at this artifact
    #[arg(long, value_name = "SHA256", group = "ref")]
    digest: Option<String>,

    /// The Secret with the source's login, SSH key or certificates
    #[arg(long, alias = "secret-ref", value_name = "NAME")]
    secret: Option<String>,
    /// The Secret with the login for the dependencies at or beneath URL; may be repeated
    #[arg(long, value_name = "URL=SECRET", value_parser = repository)]
    repository: Vec<RepositoryLogin>,
    /// The Secret with the age keys for SOPS
    #[arg(long, value_name = "NAME")]
    decryption_secret: Option<String>,

    /// Lay the package's environments/NAME.yaml over it
    #[arg(long, alias = "environment", value_name = "NAME")]
    env: Option<String>,
    /// How often to ask the source for news [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = global::duration)]
    interval: Option<std::time::Duration>,
    /// Whether a change waits for `stack approve`
    #[arg(long, value_name = "HOW", default_value = "automatic", value_parser = one_of::<Approval>(["automatic", "manual"]))]
    approval: Approval,
    /// If a change fails, return to the last revision that succeeded
    #[arg(long)]
    rollback_on_failure: bool,
    /// What to do when someone else changes a field that kadenz set [default: report]
    #[arg(long, value_name = "POLICY", value_parser = one_of::<DriftPolicy>(["report", "repair", "ignore"]))]
    drift: Option<DriftPolicy>,
    /// Read the Secrets and write the tree as this account of the namespace
    #[arg(long, value_name = "NAME", value_parser = instance_name)]
    service_account: Option<String>,
    /// What becomes of the tree when the Stack is deleted
    #[arg(long, value_name = "POLICY", default_value = "orphan")]
    deletion_policy: Policy,
    /// Have the controller of this shard serve it
    #[arg(long, value_name = "NAME", value_parser = instance_name)]
    shard: Option<String>,

    /// Print the Stack, and create nothing; needs no cluster
    #[arg(long)]
    dry_run: bool,
    /// The format for --dry-run [default: yaml]
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run")]
    output: Option<Format>,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let mut stack = Stack::new(&self.stack.name, self.spec()?);
        stack.metadata.namespace.clone_from(&global.namespace);
        stack.metadata.labels =
            self.shard.clone().map(|shard| [(label::SHARD.into(), shard)].into());
        if self.dry_run {
            return self.output.unwrap_or(Format::Yaml).print(&stack);
        }

        let create = async |connection: &kadenz_ops::Connection| {
            stack.metadata.namespace = Some(connection.namespace.clone());
            stack::create(connection, &stack).await
        };
        self.stack.ask_and_settle(global, create).await.map(drop)
    }

    fn spec(&self) -> Result<StackSpec> {
        let text = |flag: &Option<String>| flag.clone().unwrap_or_default();
        let (mut source, folder) =
            split_argument(&text(&self.address.clone().or(self.url.clone())))?;
        self.complete(&mut source)?;
        Source::new(&source)?;
        if self.path.is_some() && !folder.is_empty() {
            return Err(
                Failure::usage("both the address and --path name a folder").hint("keep one")
            );
        }

        let decryption = self.decryption_secret.as_deref();
        Ok(build!(StackSpec {
            source,
            path: self.path.clone().unwrap_or(folder),
            environment: text(&self.env),
            interval: self.interval.map(duration_text).unwrap_or_default(),
            approval: self.approval,
            rollback_on_failure: self.rollback_on_failure,
            drift: self.drift,
            decryption: decryption.map(|name| build!(Decryption { secret_ref: secret(name) })),
            repositories: self.repository.clone(),
            service_account_name: text(&self.service_account),
            deletion_policy: self.deletion_policy,
        }))
    }

    /// Adds what the flags say of the source to what its address says.
    fn complete(&self, source: &mut StackSource) -> Result {
        let flags = [&self.branch, &self.tag, &self.semver, &self.commit, &self.digest];
        let has_flag = flags.iter().any(|flag| flag.is_some());
        let [branch, tag, semver, commit, digest] =
            flags.map(|flag| flag.clone().unwrap_or_default());
        let secret_ref = self.secret.as_deref().map(secret);

        let had_ref = match (&mut source.git, &mut source.oci) {
            (Some(git), _) if digest.is_empty() => {
                git.secret_ref = secret_ref;
                let named = build!(GitRef { branch, tag, semver, commit });
                has_flag && std::mem::replace(&mut git.reference, named) != GitRef::default()
            }
            (_, Some(oci)) if branch.is_empty() && commit.is_empty() => {
                oci.secret_ref = secret_ref;
                let named = build!(OciRef { tag, semver, digest });
                has_flag && std::mem::replace(&mut oci.reference, named) != OciRef::default()
            }
            _ => {
                return Err(Failure::usage(
                    "--branch and --commit are for git, and --digest is for oci://",
                ));
            }
        };
        if had_ref {
            return Err(
                Failure::usage("both the address and a flag choose the revision").hint("keep one")
            );
        }
        Ok(())
    }
}

fn secret(name: &str) -> SecretName {
    build!(SecretName { name })
}

fn repository(text: &str) -> Result<RepositoryLogin, &'static str> {
    let (url, name) = text.rsplit_once('=').ok_or("expected URL=SECRET")?;
    Ok(build!(RepositoryLogin { url, secret_ref: secret(name) }))
}
