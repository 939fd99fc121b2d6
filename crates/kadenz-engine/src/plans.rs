//! What follows from the shape of a package's plans alone.

use kadenz_api::{
    ExecutionStatus, OperatorVersionSpec, PhaseStatus, Plan, PlanStatus, StepStatus, Task,
    TaskSite, build, plan_name,
};

/// A plan's status, with every part in `status`.
pub(crate) fn outline(name: &str, plan: &Plan, status: ExecutionStatus) -> PlanStatus {
    let phases = plan.phases.iter().map(|phase| {
        let steps = phase.steps.iter().map(|step| build!(StepStatus { name: &*step.name, status }));
        build!(PhaseStatus { name: &*phase.name, status, steps: steps.collect::<Vec<_>>() })
    });
    build!(PlanStatus { name, status, phases: phases.collect::<Vec<_>>() })
}

pub(crate) fn is_serial(strategy: &str) -> bool {
    strategy == "serial"
}

/// A task's place in the order of removal: where `deploy` runs it, or else after all of `deploy`.
/// Parallel work shares a stage.
pub(crate) fn stage_of(spec: &OperatorVersionSpec, site: &TaskSite) -> u32 {
    let rank = |name: &str| {
        let plan = spec.plans.get(name)?;
        plan.phases.iter().zip(0u32..).find_map(|(phase, outer)| {
            let (_, inner) =
                phase.steps.iter().zip(0u32..).find(|(step, _)| step.tasks.contains(&site.task))?;
            let outer = if is_serial(&plan.strategy) { outer.min(99_999) } else { 0 };
            Some(outer * 10_000 + if is_serial(&phase.strategy) { inner.min(9_999) } else { 0 })
        })
    };
    rank(plan_name::DEPLOY).unwrap_or_else(|| 1_000_000_000 + rank(&site.plan).unwrap_or_default())
}

/// Each task that a plan runs, once, at its first site; `deploy` comes first, then the other
/// lifecycle plans.
pub(crate) fn sites(spec: &OperatorVersionSpec) -> Vec<(TaskSite, &Task)> {
    let mut plans: Vec<_> = spec.plans.iter().collect();
    plans.sort_by_key(|(name, _)| (*name != plan_name::DEPLOY, !plan_name::is_lifecycle(name)));
    let tasks: std::collections::BTreeMap<_, _> =
        spec.tasks.iter().map(|task| (&task.name, task)).collect();
    let (mut seen, mut sites) = (std::collections::BTreeSet::new(), Vec::new());
    for (name, plan) in plans {
        for (phase, step) in plan.steps() {
            for task in step
                .tasks
                .iter()
                .filter(|task| seen.insert(*task))
                .filter_map(|task| tasks.get(task))
            {
                let site = build!(TaskSite {
                    plan: name,
                    phase: &*phase.name,
                    step: &*step.name,
                    task: &*task.name
                });
                sites.push((site, *task));
            }
        }
    }
    sites
}
