//! Looks over all that a package would apply, without applying it.

use kadenz_api::names::label;
use kadenz_api::{
    HelmSection, OperatorVersionSpec, ParameterType, Task, TaskSite, build, plan_name, task_kind,
};
use kadenz_object as object;
use kadenz_object::{Target, health, is_crd, is_namespace_or_crd, patch, yaml};

use super::source::{self, Draft};
use crate::admit::is_chart;
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, Stop, all};
use crate::walk::is_serial;
use crate::{Fault, Origin, reasons};

const RENAMED: &str = "installed under another name";

/// What a task renders, or why it does not.
type Surveyed = Result<Vec<Draft>, Fault>;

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

impl Pass<'_> {
    /// What each applying task renders now. A task that does not render gives its fault. A Toggle
    /// that is off counts only if `toggled_off`.
    pub(crate) fn survey(
        &mut self,
        inputs: &Inputs,
        toggled_off: bool,
    ) -> Flow<Vec<(TaskSite, Surveyed)>> {
        let applies = |(_, task): &(TaskSite, &Task)| match task.kind.as_str() {
            task_kind::TOGGLE => toggled_off || inputs.switch(&task.spec.parameter) == Ok(true),
            kind => [task_kind::APPLY, task_kind::MANIFESTS, task_kind::HELM].contains(&kind),
        };
        all(sites(&inputs.release.spec).into_iter().filter(applies).map(|(site, task)| match self
            .drafts(inputs, &site, task, false)
        {
            Ok(drafts) => Ok((site, Ok(drafts))),
            Err(Stop::Fatal(fault)) => Ok((site, Err(*fault))),
            Err(stop) => Err(stop),
        }))
    }

    /// As in Helm, no hook runs for a chart whose objects are someone else's.
    fn check_chart_owners(&mut self, inputs: &Inputs, plan: &str) -> Flow {
        let mut tasks = inputs.release.spec.tasks.iter();
        let Some(main) = tasks.find(|task| task.spec.section == Some(HelmSection::Main)) else {
            return Ok(());
        };
        let drafts = self.drafts(inputs, &build!(TaskSite { plan }), main, true)?;
        let operator = Some(inputs.release.spec.operator.name.as_str());
        let inherited = all(drafts.iter().map(|draft| {
            let Some(placed) = self.place(draft)? else { return Ok(false) };
            let target = Target::new(object::id_of(&placed), object::version_of(&placed));
            let live = self.object(&target)?.filter(|live| !live.is_terminating());
            let Some(live) = live else { return Ok(false) };
            let is_handed_over = self.check_owner(&target.id, &live)?.is_some();
            Ok(is_namespace_or_crd(&target.id)
                || (is_handed_over && object::label(&live.value, label::OPERATOR) == operator))
        }))?;
        let has_own_objects =
            drafts.iter().any(|it| !is_namespace_or_crd(&object::id_of(&it.object)));
        if plan == plan_name::DEPLOY && has_own_objects && !inherited.contains(&false) {
            self.status.run.iter_mut().for_each(|run| run.done.push(RENAMED.into()));
        }
        Ok(())
    }

    /// Whether the running install is of a chart that another part of the tree had installed.
    pub(crate) fn is_renamed_chart(&self) -> bool {
        self.status.run.iter().any(|run| run.done.iter().any(|mark| mark == RENAMED))
    }

    /// Finds the faults that would otherwise show only when a plan is half done, or never.
    pub(crate) fn check_before_writing(&mut self, inputs: &Inputs, plan: &str) -> Flow {
        source::pipes(&inputs.release.spec, self.name(), plan)?;
        for (name, param) in &inputs.context.params {
            let structured = matches!(param.kind, ParameterType::Array | ParameterType::Map);
            if let Some(problem) = structured.then(|| yaml::value(&param.text).err()).flatten() {
                let message = format!("parameter {name} is not valid YAML: {}", problem.message);
                return Err(Fault::new(reasons::RENDERING, message)
                    .at(Origin::Parameter(name.clone()))
                    .into());
            }
        }
        if plan_name::is_lifecycle(plan) {
            self.check_chart_owners(inputs, plan)?;
            self.reclaim_from_helm()?;
        }
        for rule in self.instance.spec.policy.health.iter().chain(&inputs.release.spec.health) {
            let fault = |cause| {
                Fault::new(
                    reasons::VALIDATION,
                    format!("the health rule for {}: {cause}", rule.kind),
                )
            };
            health::check_rule(rule).map_err(fault)?;
        }
        let patches = &self.instance.spec.patches;
        if patches.is_empty() || !plan_name::is_lifecycle(plan) {
            return Ok(());
        }
        let (rendered, failed): (Vec<_>, Vec<_>) =
            self.survey(inputs, true)?.into_iter().map(|(_, it)| it).partition(Result::is_ok);
        let mut faults = failed.into_iter().filter_map(Result::err);
        let drafts: Vec<_> = rendered.into_iter().flatten().flatten().collect();
        let unmatched = patches
            .iter()
            .find(|it| !drafts.iter().any(|draft| patch::matches(&it.target, &draft.object)));
        let is_definition = |draft: &Draft| is_crd(&object::id_of(&draft.object));
        match unmatched {
            // A preflight check knows no more of a child's chart than its CRDs.
            Some(_)
                if self.rehearsing()
                    && is_chart(&inputs.release.spec)
                    && drafts.iter().all(is_definition) =>
            {
                Ok(())
            }
            // What it should have matched may be in a task that does not render.
            Some(patch) => Err(faults.next().unwrap_or_else(|| source::unmatched(patch)).into()),
            None => Ok(()),
        }
    }
}
