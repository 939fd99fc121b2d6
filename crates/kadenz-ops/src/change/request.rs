//! What a caller asks of one Instance.

use kadenz_api::{Instance, SourceRevision};
use kadenz_package::Graph;

use super::selection::Selection;
use super::settings::Settings;
use super::values::ValueChanges;

/// A change of one Instance, in no cluster in particular. Stating one does nothing:
/// [`run`](Self::run) carries it out, and [`preview`](Self::preview) shows what it would do.
pub struct Change {
    pub(super) instance: String,
    pub(super) edit: Edit,
    pub(super) settings: Settings,
    pub(super) overrides: Overrides,
    pub(super) namespace: NamespacePolicy,
    pub(super) selection: Selection,
    /// What a Stack asks it for, if no user does.
    pub(super) source: Option<SourceRevision>,
    /// The Instance, or its absence, as the caller saw it when it chose this change.
    pub(super) premise: Option<Option<Box<Instance>>>,
}

pub(super) enum Edit {
    Configure(Box<Configure>),
    Resume,
    Repair,
    Rollback { to: Option<u32> },
    Uninstall { removal: Removal, may_be_absent: bool },
    Suspend(bool),
    Trigger { plan: String },
    Cancel,
}

impl Edit {
    /// Whether it runs the plans of a change, which `policy.rollbackOnFailure` may undo.
    pub fn may_be_rolled_back(&self) -> bool {
        matches!(self, Self::Configure(_) | Self::Resume | Self::Suspend(false))
    }
}

/// Sets an Instance's package and values.
pub(super) struct Configure {
    pub verb: Verb,
    pub package: PackageSource,
    pub values: ValueChanges,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Install,
    Update,
    Upgrade(SameVersion),
    Apply,
}

/// Where the package comes from.
pub enum PackageSource {
    /// The one that the Instance has.
    Installed,
    /// One that `kadenz-package` has resolved, with its dependencies.
    Loaded(Box<Graph>),
    /// An operator's name, to be looked up among the namespace's OperatorVersions.
    InCluster(String, Box<kadenz_package::Options>),
}

impl From<Graph> for PackageSource {
    fn from(graph: Graph) -> Self {
        Self::Loaded(Box::new(graph))
    }
}

/// What an upgrade does if the Instance is ready on that very version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SameVersion {
    Accept,
    /// As KUDO does.
    Refuse,
}

/// What to do if the namespace of a new Instance is missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NamespacePolicy {
    /// Refuse, unless the package declares that Namespace.
    #[default]
    Require,
    /// Create it, from the package's namespace manifest if it has one.
    Create,
    /// Wait until someone else has created it.
    Wait,
}

/// Permissions that hold for one revision.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides {
    /// Replace objects whose immutable fields must change; never a claim, Namespace or CRD.
    pub force: bool,
    /// Adopt objects that exist and belong to someone else, or to nobody.
    pub take_over: bool,
    /// Make new values for every generated password, key and certificate of the tree.
    pub regenerate: bool,
}

/// How an uninstall departs from the default, which removes the tree and keeps its data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Removal {
    /// Delete volume claims too.
    pub delete_data: bool,
    /// Delete Namespaces and CRDs too, unless they hold something that is kept or someone else's.
    pub purge: bool,
    /// Do not run the `cleanup` plan.
    pub skip_cleanup: bool,
    /// Remove only the Instances, and leave their objects in place.
    pub orphan: bool,
}

impl Change {
    /// Makes the cluster match the package, whatever it holds now, and puts drift right.
    pub fn apply(instance: &str, package: impl Into<PackageSource>, values: ValueChanges) -> Self {
        Self::configuring(instance, Verb::Apply, package.into(), values)
    }

    /// Installs the package. The Instance must be absent, or be just as asked.
    pub fn install(
        instance: &str,
        package: impl Into<PackageSource>,
        values: ValueChanges,
    ) -> Self {
        Self::configuring(instance, Verb::Install, package.into(), values)
    }

    /// Changes some values, and keeps the package and the other values.
    pub fn update(instance: &str, values: ValueChanges) -> Self {
        Self::configuring(instance, Verb::Update, PackageSource::Installed, values)
    }

    /// Moves to another version of the same package, which must not be a lower one.
    pub fn upgrade(
        instance: &str,
        package: impl Into<PackageSource>,
        values: ValueChanges,
        same_version: SameVersion,
    ) -> Self {
        Self::configuring(instance, Verb::Upgrade(same_version), package.into(), values)
    }

    /// Returns to the packages, values and patches of revision `to`, or else of the last earlier
    /// one that succeeded.
    pub fn rollback(instance: &str, to: Option<u32>) -> Self {
        Self::new(instance, Edit::Rollback { to })
    }

    /// Removes the Instance and its tree, dependants first. The Instance must exist.
    pub fn uninstall(instance: &str, removal: Removal) -> Self {
        Self::new(instance, Edit::Uninstall { removal, may_be_absent: false })
    }

    /// As [`uninstall`](Self::uninstall), and it succeeds if there is no such Instance.
    pub fn ensure_absent(instance: &str, removal: Removal) -> Self {
        Self::new(instance, Edit::Uninstall { removal, may_be_absent: true })
    }

    /// Carries on with the spec that is there, and tries again what failed.
    pub fn resume(instance: &str) -> Self {
        Self::new(instance, Edit::Resume)
    }

    /// Puts drift right. Its preview shows how the tree has drifted.
    pub fn repair(instance: &str) -> Self {
        Self::new(instance, Edit::Repair)
    }

    /// Pauses the tree, or the part of one that is named: nothing of it is written until [`unsuspend`](Self::unsuspend).
    pub fn suspend(instance: &str) -> Self {
        Self::new(instance, Edit::Suspend(true))
    }

    /// Lets a suspended tree go on.
    pub fn unsuspend(instance: &str) -> Self {
        Self::new(instance, Edit::Suspend(false))
    }

    /// Runs a plan by hand, such as a backup.
    pub fn trigger_plan(instance: &str, plan: &str) -> Self {
        Self::new(instance, Edit::Trigger { plan: plan.into() })
    }

    /// Stops the running plan, and leaves what it has done.
    pub fn cancel_plan(instance: &str) -> Self {
        Self::new(instance, Edit::Cancel)
    }

    /// Also changes the Instance's lasting choices.
    #[must_use]
    pub fn with_settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    #[must_use]
    pub fn with_overrides(self, overrides: Overrides) -> Self {
        Self { overrides, ..self }
    }

    /// Limits an `apply` or a rollback to some parts. The others are held as they are, and are not
    /// judged.
    #[must_use]
    pub fn with_selection(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    /// Matters only to a change that may create the Instance.
    #[must_use]
    pub fn with_namespace_policy(self, namespace: NamespacePolicy) -> Self {
        Self { namespace, ..self }
    }

    /// For the controller that serves the Stack of the Instance's name. The change marks the tree as
    /// that Stack's, and is written and not waited for.
    #[must_use]
    pub fn for_stack(self, source: SourceRevision) -> Self {
        Self { source: Some(source), ..self }
    }

    /// Fails as [contended](crate::error::Unfinished::Contended), where it would otherwise start
    /// over, if someone has given the Instance another spec since it was `seen`.
    #[must_use]
    pub fn only_over(self, seen: Option<&Instance>) -> Self {
        Self { premise: Some(seen.cloned().map(Box::new)), ..self }
    }

    pub(super) fn may_go_over(&self, live: Option<&Instance>) -> bool {
        let state = |it: &Instance| (it.metadata.uid.clone(), it.metadata.generation);
        self.premise.as_ref().is_none_or(|seen| seen.as_deref().map(state) == live.map(state))
    }

    /// The name of the Instance.
    pub fn instance(&self) -> &str {
        &self.instance
    }

    fn new(instance: &str, edit: Edit) -> Self {
        Self {
            instance: instance.into(),
            edit,
            settings: Settings::default(),
            overrides: Overrides::default(),
            namespace: NamespacePolicy::default(),
            selection: Selection::default(),
            source: None,
            premise: None,
        }
    }

    fn configuring(
        instance: &str,
        verb: Verb,
        package: PackageSource,
        values: ValueChanges,
    ) -> Self {
        let values = match &package {
            PackageSource::Loaded(graph) => values.over(graph.environment.as_ref()),
            _ => values,
        };
        Self::new(instance, Edit::Configure(Box::new(Configure { verb, package, values })))
    }

    pub(super) fn configure(&self) -> Option<&Configure> {
        if let Edit::Configure(configure) = &self.edit { Some(configure) } else { None }
    }

    pub(super) fn is(&self, verb: Verb) -> bool {
        self.configure().is_some_and(|configure| configure.verb == verb)
    }

    pub(super) fn values(&self) -> Option<&ValueChanges> {
        self.configure().map(|configure| &configure.values)
    }
}
