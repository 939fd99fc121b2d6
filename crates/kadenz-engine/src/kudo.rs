//! How to tell an Instance that KUDO left.

use kadenz_api::ExecutionStatus::NeverRun;
use kadenz_api::Instance;

/// Whether KUDO has run a plan of the Instance, and kadenz has not yet taken it over. Until it
/// has, a change of the spec would be mistaken for what is already installed.
pub fn is_left_by_kudo(instance: &Instance) -> bool {
    instance.status.as_ref().is_some_and(|status| {
        let has_run = status.plan_status.values().any(|plan| plan.status != NeverRun);
        status.format_revision == 0 && status.accepted.is_none() && has_run
    })
}
