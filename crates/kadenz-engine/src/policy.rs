//! What differs between kinds of package: KUDO's, kadenz's own, charts and plain manifests.
//!
//! This is the one place in the engine that asks what kind a package is. The policy is derived and not stored,
//! since a new field in a package would change its digest.

use kadenz_api::{Dialect, OperatorVersionSpec};

#[derive(Clone, Copy, Debug)]
pub(crate) struct PackagePolicy {
    pub job_reruns: JobReruns,
    /// Whether `deploy` has install hooks, which must not run again for an installed Instance.
    pub has_install_hooks: bool,
    /// Whether its revisions are those of a Helm release, which may be one that Helm installed.
    pub is_helm_release: bool,
    /// Whether Helm gives its lasting objects in one render and one task. That render stays in
    /// force until the version or the values change.
    pub renders_at_once: bool,
    /// Whether a task's objects are applied by kind. Otherwise they go as they are listed.
    pub orders_kinds: bool,
    /// Whether an object stays in the namespace that it names. Otherwise it goes in the Instance's.
    pub keeps_namespaces: bool,
    /// Whether fields that a kind lacks are dropped. Otherwise they fail the apply.
    pub drops_unknown_fields: bool,
    /// Whether an apply is tried again whatever the server says, as KUDO's packages may expect.
    pub retries_every_refusal: bool,
    /// Whether objects, and their templates of pods and claims, get KUDO's labels.
    pub has_kudo_labels: bool,
    /// Whether pod templates name the package's version, so that an upgrade restarts the pods.
    pub restarts_on_upgrade: bool,
    pub config_restarts: ConfigRestarts,
}

/// When a Job that has finished runs again. A hook runs at each of its events, whatever this says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JobReruns {
    EachPlanRun,
    WhenChanged,
}

/// When changed configuration restarts the pods that read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ConfigRestarts {
    /// Only when a plan applies the workload, and by KUDO's dependency hash where that covers it.
    InPlans,
    /// Also between plans, when someone else has changed it.
    Always,
}

impl PackagePolicy {
    pub fn of(spec: &OperatorVersionSpec) -> Self {
        let is_chart = spec.is_chart();
        let is_kudo = spec.dialect == Dialect::Kudo;
        let is_plain = spec.dialect == Dialect::Plain;
        Self {
            job_reruns: if is_plain { JobReruns::WhenChanged } else { JobReruns::EachPlanRun },
            has_install_hooks: is_chart,
            is_helm_release: is_chart,
            renders_at_once: is_chart,
            orders_kinds: !is_kudo,
            keeps_namespaces: is_plain,
            drops_unknown_fields: is_kudo || is_chart,
            retries_every_refusal: is_kudo,
            has_kudo_labels: !is_plain,
            restarts_on_upgrade: is_kudo,
            config_restarts: if is_kudo { ConfigRestarts::InPlans } else { ConfigRestarts::Always },
        }
    }
}
