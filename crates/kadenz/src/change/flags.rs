//! Flags that several changing verbs share.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use kadenz_api::{CrdPolicy, DriftPolicy, PostHooks, names};
use kadenz_ops::change::{
    NamespacePolicy, Overrides, Removal, Selection, Selector, Settings, Wait,
};
use serde::de::DeserializeOwned;

use super::setting_files;
use crate::failure::Result;
use crate::format::Format;
use crate::global::{Global, duration};
use crate::timeout::Timeout;

/// Whether and how long to wait.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Waiting")]
pub struct WaitArgs {
    /// Wait until the work is done [default, except as kubectl-kudo under a controller]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    wait: Option<bool>,

    /// Only write the request, for a controller or `resume` to carry out
    #[arg(long, conflicts_with = "wait")]
    no_wait: bool,

    /// How long the whole command may take, in seconds or as in 5m; 0 for no limit [default: 10m]
    #[arg(long, visible_alias = "wait-time", value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
}

impl WaitArgs {
    pub fn choice(&self, global: &Global) -> Wait {
        match if self.no_wait { Some(false) } else { self.wait } {
            Some(false) => Wait::Never,
            None if global.is_kudo() => Wait::UnlessControlled,
            Some(true) | None => Wait::UntilSettled,
        }
    }

    pub fn timeout(&self, global: &Global) -> Timeout {
        let default = Duration::from_secs(if global.is_kudo() { 300 } else { 600 });
        Timeout::start(self.timeout.unwrap_or(default))
    }
}

/// How a change is carried out and reported.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RunArgs {
    /// Say what would change, checked by the server, and write nothing
    #[arg(long, help_heading = "Output")]
    pub dry_run: bool,

    /// Report what happened to each object, for programs
    #[arg(short, long, value_name = "FORMAT", help_heading = "Output")]
    pub output: Option<Format>,

    #[command(flatten)]
    pub wait: WaitArgs,
}

/// Permissions that hold for one revision.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "This change only")]
pub struct OverrideArgs {
    /// Replace objects whose immutable fields must change; never a claim, Namespace or CRD
    #[arg(long)]
    pub force: bool,

    /// Adopt objects that exist and belong to someone else, or to nobody
    #[arg(long)]
    pub take_over: bool,

    /// Make new values for every generated password, key and certificate of the tree
    #[arg(long)]
    pub regenerate: bool,
}

impl From<OverrideArgs> for Overrides {
    fn from(OverrideArgs { force, take_over, regenerate }: OverrideArgs) -> Self {
        Self { force, take_over, regenerate }
    }
}

/// The parts that a change is limited to.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Parts")]
#[command(group = clap::ArgGroup::new("parts").multiple(true))]
pub struct SelectionArgs {
    /// Change and judge only this dependency, a/b for a nested one, and hold the rest as it is
    #[arg(long, value_name = "NAME", value_delimiter = ',', group = "parts")]
    only: Vec<String>,

    /// The same for the dependencies with these labels, as in tier=data,team!=web; any of several
    #[arg(short = 'l', long, value_name = "LABELS", group = "parts")]
    selector: Vec<Selector>,

    /// Do not wait for the held dependencies that those need
    #[arg(long, requires = "parts")]
    ignore_needs: bool,
}

impl SelectionArgs {
    pub fn read(&self) -> Selection {
        Selection {
            only: self.only.clone(),
            selectors: self.selector.clone(),
            ignore_needs: self.ignore_needs,
        }
    }
}

/// What an uninstall removes.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Removal")]
pub struct RemovalArgs {
    /// Delete volume claims too, and with them the data
    #[arg(long)]
    pub delete_data: bool,

    /// Delete Namespaces and CRDs too, unless they hold something that is kept or someone else's
    #[arg(long)]
    pub purge: bool,

    /// Do not run the `cleanup` plan
    #[arg(long)]
    pub skip_cleanup: bool,

    /// Remove only the Instances, and leave their objects in place
    #[arg(long, conflicts_with_all = ["delete_data", "purge"])]
    pub orphan: bool,
}

impl From<RemovalArgs> for Removal {
    fn from(RemovalArgs { delete_data, purge, skip_cleanup, orphan }: RemovalArgs) -> Self {
        Self { delete_data, purge, skip_cleanup, orphan }
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct PatchArgs {
    /// A file of patches to the rendered objects; the files replace any earlier patches
    #[arg(long, value_name = "FILE")]
    patch: Vec<PathBuf>,
}

impl PatchArgs {
    pub fn read(&self) -> Result<Settings> {
        let patches = (!self.patch.is_empty())
            .then(|| setting_files::read_patches(&self.patch))
            .transpose()?;
        Ok(Settings { patches, ..Settings::default() })
    }
}

/// Health rules, which stay in the Instance until they are changed.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Lasting choices")]
pub struct HealthArgs {
    /// A file of health rules in CEL, which win over the packages'; it replaces earlier ones
    #[arg(long, value_name = "FILE")]
    health: Vec<PathBuf>,

    /// Undo --health
    #[arg(long, conflicts_with = "health")]
    no_health: bool,
}

impl HealthArgs {
    /// Without either flag, the Instance's rules stay as they are.
    pub fn read(&self) -> Result<Settings> {
        let replaces = self.no_health || !self.health.is_empty();
        let health =
            replaces.then(|| setting_files::read_health_rules(&self.health)).transpose()?;
        Ok(Settings { health, ..Settings::default() })
    }
}

/// Choices that stay in the Instance until they are changed.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Lasting choices")]
pub struct SettingArgs {
    #[command(flatten)]
    patches: PatchArgs,

    /// Drop the Instance's patches
    #[arg(long, conflicts_with = "patch")]
    no_patches: bool,

    /// Keep objects that are no longer rendered
    #[arg(long)]
    no_prune: bool,

    /// Undo --no-prune
    #[arg(long, conflicts_with = "no_prune")]
    prune: bool,

    /// Also remove the namespace's unmanaged objects of this kind
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    exclusive: Vec<String>,

    /// Undo --exclusive
    #[arg(long, conflicts_with = "exclusive")]
    no_exclusive: bool,

    /// What to do when someone else changes an object [default: report]
    #[arg(long, value_name = "POLICY", value_parser = one_of::<DriftPolicy>(["report", "repair", "ignore"]))]
    drift: Option<DriftPolicy>,

    /// How long each phase may take, in seconds or as in 5m; 0 for no limit
    #[arg(long, value_name = "TIME", value_parser = duration)]
    phase_timeout: Option<Duration>,

    /// The account, in the Instance's namespace, as which its objects are read and written
    #[arg(long, value_name = "NAME", value_parser = optional_name)]
    service_account: Option<String>,

    /// The shard of controllers that serves the Instance
    #[arg(long, value_name = "NAME", value_parser = optional_name)]
    shard: Option<String>,

    /// A file of fields that are set at creation and then left to others; it replaces earlier ones
    #[arg(long, value_name = "FILE")]
    ignore_fields: Vec<PathBuf>,

    /// Undo --ignore-fields
    #[arg(long, conflicts_with = "ignore_fields")]
    no_ignore_fields: bool,

    /// Do not wait for these objects; they replace earlier ones
    #[arg(long, value_name = "KIND[/NAME]", value_delimiter = ',', value_parser = assumed_ready)]
    assume_ready: Vec<String>,

    /// Undo --assume-ready
    #[arg(long, conflicts_with = "assume_ready")]
    no_assume_ready: bool,

    #[command(flatten)]
    health: HealthArgs,

    /// Do not restart pods when a ConfigMap or Secret that they read changes
    #[arg(long)]
    no_config_restarts: bool,

    /// Undo --no-config-restarts
    #[arg(long, conflicts_with = "no_config_restarts")]
    config_restarts: bool,

    /// When a change fails or times out, return the whole tree to its last good revision
    #[arg(long)]
    rollback_on_failure: bool,

    /// Undo --rollback-on-failure
    #[arg(long, conflicts_with = "rollback_on_failure")]
    no_rollback_on_failure: bool,

    /// What happens to a chart's crds/ folder [default: upgrade]
    #[arg(long, value_name = "POLICY", value_parser = one_of::<CrdPolicy>(["upgrade", "create", "skip"]))]
    crds: Option<CrdPolicy>,

    /// Run a chart's post hooks once its objects are ready, or before [default: ready]
    #[arg(long, value_name = "WHEN", value_parser = one_of::<PostHooks>(["ready", "early"]))]
    post_hooks: Option<PostHooks>,

    /// Write no Helm release records for a chart
    #[arg(long)]
    no_helm_record: bool,

    /// Undo --no-helm-record
    #[arg(long, conflicts_with = "no_helm_record")]
    helm_record: bool,
}

impl SettingArgs {
    /// Reads the files that the flags name.
    pub fn read(&self) -> Result<Settings> {
        let switch = |on: bool, off: bool| (on || off).then_some(on);
        let list = |items: &[String], cleared: bool| {
            (cleared || !items.is_empty()).then(|| items.to_vec())
        };
        let replaces_fields = self.no_ignore_fields || !self.ignore_fields.is_empty();
        let ignore_fields =
            replaces_fields.then(|| setting_files::read_ignored(&self.ignore_fields));
        Ok(Settings {
            patches: self.patches.read()?.patches.or(self.no_patches.then(Vec::new)),
            prune: switch(self.prune, self.no_prune),
            exclusive: list(&self.exclusive, self.no_exclusive),
            drift: self.drift,
            phase_timeout: self.phase_timeout,
            service_account: self.service_account.clone(),
            shard: self.shard.clone(),
            crds: self.crds,
            post_hooks: self.post_hooks,
            helm_record: switch(self.helm_record, self.no_helm_record),
            ignore_fields: ignore_fields.transpose()?,
            assume_ready: list(&self.assume_ready, self.no_assume_ready),
            health: self.health.read()?.health,
            rollback_on_failure: switch(self.rollback_on_failure, self.no_rollback_on_failure),
            config_restarts: switch(self.config_restarts, self.no_config_restarts),
        })
    }
}

/// What to do if the Instance's namespace is missing.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Namespace")]
pub struct NamespaceArgs {
    /// Create the namespace, from the package's namespace manifest if it has one
    #[arg(long)]
    pub create_namespace: bool,

    /// Wait until someone else has created the namespace
    #[arg(long, conflicts_with = "create_namespace")]
    pub wait_for_namespace: bool,
}

impl From<NamespaceArgs> for NamespacePolicy {
    fn from(flags: NamespaceArgs) -> Self {
        match flags {
            NamespaceArgs { create_namespace: true, .. } => Self::Create,
            NamespaceArgs { wait_for_namespace: true, .. } => Self::Wait,
            NamespaceArgs { .. } => Self::Require,
        }
    }
}

/// A parser for an enum of the API, by the words that its resource uses.
pub fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    words: impl Into<PossibleValuesParser>,
) -> impl TypedValueParser<Value = T> {
    words.into().try_map(|word| serde_json::from_value(word.into()))
}

pub fn assumed_ready(text: &str) -> Result<String, String> {
    names::check_assumed_ready(text).map(|()| text.into()).map_err(|why| format!("it {why}"))
}

/// An empty name clears the choice.
fn optional_name(text: &str) -> Result<String, String> {
    if text.is_empty() { Ok(String::new()) } else { crate::global::instance_name(text) }
}
