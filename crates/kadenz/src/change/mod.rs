//! The one way in which verbs change a cluster, or preview a change.
//!
//! A verb states an [`Edit`] of one Instance. For each cluster, [`propose`] reads what is there and
//! builds the next spec, [`preflight`] rehearses it, [`commit`] writes it, [`follow`] waits for the
//! tree, and [`report`] says what happened. A dry run gives the proposal to [`preview`] instead.
//! Only the root Instance and what its spec refers to are written here; the engine does the rest.

mod actions;
mod commit;
mod drift;
pub mod flags;
mod follow;
pub mod input;
mod namespace;
mod observe;
mod patches;
pub mod preflight;
pub mod preview;
pub mod propose;
mod publish;
mod report;
mod rules;
mod run;
mod spec;
mod takeover;
pub mod text;
pub mod values;

use kadenz_api::{HealthRule, Instance};
use kadenz_package::Graph;

use self::flags::{HealthArgs, NamespaceArgs, OverrideArgs, RemovalArgs, RunArgs};
pub use self::observe::Site;
pub use self::propose::held_values;
pub use self::publish::publish_only;
pub use self::report::prepare;
pub use self::run::list;
use self::spec::Settings;
use self::values::Given;
use crate::failure::Result;

/// What a verb asks of one Instance.
pub struct Change {
    pub instance: String,
    pub edit: Edit,
    pub overrides: OverrideArgs,
    pub run: RunArgs,
    /// New health rules, for an edit that has no [`Settings`].
    health: Option<Vec<HealthRule>>,
}

pub enum Edit {
    Configure(Box<Configure>),
    /// Carries on with the spec that is there.
    Resume,
    /// Puts drift right.
    Repair,
    Rollback {
        to: Option<u32>,
    },
    Uninstall {
        flags: RemovalArgs,
        may_be_absent: bool,
    },
    Suspend(bool),
    Trigger {
        plan: String,
    },
    Cancel,
}

/// Sets an Instance's package, values or lasting choices.
pub struct Configure {
    pub verb: Verb,
    pub package: Source,
    pub given: Given,
    pub settings: Settings,
    pub namespace: NamespaceArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// The Instance must be absent, or be just as asked.
    Install,
    Update,
    /// The version must not go down.
    Upgrade,
    /// Whichever is needed.
    Apply,
}

/// Where the package comes from.
pub enum Source {
    /// The one that the Instance has.
    Present,
    Resolved(Graph),
    /// An operator's name, to be looked up among the namespace's OperatorVersions.
    InCluster(String, Box<kadenz_package::Options>),
}

impl Change {
    pub fn new(instance: &str, edit: Edit, run: RunArgs) -> Self {
        Self {
            instance: instance.into(),
            edit,
            overrides: OverrideArgs::default(),
            run,
            health: None,
        }
    }

    #[must_use]
    pub fn with(self, overrides: OverrideArgs) -> Self {
        Self { overrides, ..self }
    }

    /// Reads the files that the flags name.
    pub fn with_health(self, flags: &HealthArgs) -> Result<Self> {
        Ok(Self { health: flags.read()?, ..self })
    }

    fn configure(&self) -> Option<&Configure> {
        if let Edit::Configure(configure) = &self.edit { Some(configure) } else { None }
    }

    fn verb(&self) -> Option<Verb> {
        self.configure().map(|configure| configure.verb)
    }
}

impl Configure {
    pub fn new(verb: Verb, package: Source, given: Given, settings: Settings) -> Self {
        Self { verb, package, given, settings, namespace: NamespaceArgs::default() }
    }
}

impl From<Configure> for Edit {
    fn from(configure: Configure) -> Self {
        Self::Configure(Box::new(configure))
    }
}

/// A command on `instance`, for a hint.
fn command(verb: &str, instance: &Instance) -> String {
    format!("`kadenz {verb} --instance {} -n {}`", instance.name(), instance.namespace_name())
}

/// A text that no other request or Secret has had.
fn fresh_id() -> String {
    uuid::Uuid::new_v4().simple().to_string().chars().take(12).collect()
}
