//! The plans of one Instance, and how the latest went.

use std::collections::BTreeSet;

use kadenz_api::{
    ExecutionStatus, Instance, InstanceStatus, OperatorVersion, OperatorVersionSpec, PlanStatus,
    condition_type,
};
use kadenz_cluster::connect::Connection;
use kube::Api;
use kube::runtime::wait::{self, await_condition};
use tokio::time::Instant;

use crate::tree::fetch;

/// An Instance, whose status tells of the plans that ran, and the version that declares them all.
#[derive(Clone, Debug)]
pub struct Plans {
    pub instance: Instance,
    /// Empty if it cannot be read.
    pub version: OperatorVersionSpec,
}

/// Where the plans stand for the current spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// A plan runs, or is due.
    Running,
    Succeeded,
    Failed,
}

#[derive(Debug, thiserror::Error)]
pub enum PlansError {
    #[error("cannot watch {name}: {source}")]
    Watch { name: String, source: Box<wait::Error> },
    #[error(transparent)]
    Other(#[from] crate::Error),
}

/// Reads the plans of the Instance of this name. With `wait_until`, it first waits for them to end,
/// and gives them as they are if that time comes first.
pub async fn read(
    connection: &Connection,
    name: &str,
    wait_until: Option<Instant>,
) -> Result<Plans, PlansError> {
    let mut instance = fetch::instance(connection, name).await?;

    if let Some(deadline) = wait_until.filter(|_| !has_ended(&instance)) {
        let api = Api::<Instance>::namespaced(connection.client.clone(), &connection.namespace);
        let ended = await_condition(api, name, |it: Option<&Instance>| it.is_none_or(has_ended));
        if let Ok(Err(error)) = tokio::time::timeout_at(deadline, ended).await {
            return Err(PlansError::Watch { name: name.into(), source: error.into() });
        }
        instance = fetch::instance(connection, name).await?;
    }
    Ok(Plans { version: version(connection, &instance).await, instance })
}

impl Plans {
    /// The plans that are declared, or that ever ran.
    pub fn names(&self) -> BTreeSet<&String> {
        let ran = self.instance.status.iter().flat_map(|status| status.plan_status.keys());
        ran.chain(self.version.plans.keys()).collect()
    }

    pub fn progress(&self) -> Progress {
        let latest = self.instance.status.as_ref().and_then(latest);
        let is_fatal = latest.is_some_and(|(_, plan)| plan.status == ExecutionStatus::FatalError);

        if !has_ended(&self.instance) {
            Progress::Running
        } else if is_fatal || self.instance.stalled().is_some() {
            Progress::Failed
        } else {
            Progress::Succeeded
        }
    }
}

/// The running plan, or else the last one. KUDO's statuses tell only by their times.
pub fn latest(status: &InstanceStatus) -> Option<(&str, &PlanStatus)> {
    let named = status.run.as_ref().and_then(|run| status.plan_status.get_key_value(&run.plan));
    let newest = || {
        let ran =
            status.plan_status.iter().filter(|(_, it)| it.status != ExecutionStatus::NeverRun);
        ran.max_by_key(|(_, plan)| (!plan.status.is_terminal(), plan.last_updated_timestamp))
    };
    named.or_else(newest).map(|(name, plan)| (name.as_str(), plan))
}

/// Whether no plan runs or is due for the current spec.
fn has_ended(instance: &Instance) -> bool {
    let Some(status) = &instance.status else { return false };
    let is_current =
        status.format_revision == 0 || instance.current_condition(condition_type::READY).is_some();
    let is_last = status.run.as_ref().is_none_or(|run| run.queued.is_empty());
    let is_over = latest(status).is_some_and(|(_, plan)| plan.status.is_terminal());
    instance.stalled().is_some() || (is_current && is_last && is_over)
}

/// The version adds only strategies and plans that never ran, so the status is shown without it.
async fn version(connection: &Connection, instance: &Instance) -> OperatorVersionSpec {
    let (namespace, name) = instance.version_key();
    let api = Api::<OperatorVersion>::namespaced(connection.client.clone(), namespace);
    api.get(name).await.map(|version| version.spec).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::samples::as_kudo_left_it;

    #[test]
    fn a_failed_plan_has_ended_and_one_that_retries_has_not() {
        for (status, ended) in [("COMPLETE", true), ("FATAL_ERROR", true), ("ERROR", false)] {
            assert_eq!(has_ended(&as_kudo_left_it(status)), ended, "{status}");
        }
    }
}
