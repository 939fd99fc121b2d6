//! Whether a chart's post hooks wait for its main objects to be healthy.

use jiff::Timestamp;
use kadenz_api::{HelmSection, ObjectId, PostHooks, Task, TaskSite, plan_name};
use kadenz_object::{self as object, hooks, is_namespace_or_crd};

use super::Applier;
use crate::inputs::Inputs;
use crate::manifests::Renderer;
use crate::pass::Subject;
use crate::stop::{Flow, Stop};

impl Applier<'_, '_> {
    /// Applies one section of a chart.
    pub(crate) fn apply_chart_task(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        task: &Task,
        since: Timestamp,
    ) -> Flow {
        let flow = self.apply_task(inputs, site, task, since);
        match (task.spec.section, inputs.chart_task(HelmSection::Main)) {
            (Some(HelmSection::Main), _) => {
                let waits = matches!(flow, Err(Stop::Wait)) && !runs_post_hooks_early(self.subject);
                let held = if waits {
                    post_hooks(&mut self.renderer(), inputs, site)?
                } else {
                    Vec::new()
                };
                if let Some(run) = self.subject.run_mut() {
                    run.held_hooks = held;
                }
                flow
            }
            (Some(HelmSection::PostInstall | HelmSection::PostUpgrade), Some(main))
                if flow.is_ok() && runs_post_hooks_early(self.subject) =>
            {
                let mut site = site.clone();
                site.task.clone_from(&main.name);
                self.apply_task(inputs, &site, main, since)
            }
            _ => flow,
        }
    }
}

/// The Jobs and Pods that follow the main objects in this plan.
fn post_hooks(renderer: &mut Renderer, inputs: &Inputs, site: &TaskSite) -> Flow<Vec<ObjectId>> {
    let is_install = site.plan == plan_name::DEPLOY;
    let section = if is_install { HelmSection::PostInstall } else { HelmSection::PostUpgrade };
    let rendered = renderer.chart_render(inputs)?;
    let hooks =
        hooks::section(&rendered.objects, section, renderer.subject.helm_release().rollback);
    let named = hooks.iter().map(|(hook, _)| {
        let mut id = object::id_of(hook);
        if id.name.is_empty() {
            id.name = object::text(hook, "/metadata/generateName").into();
        }
        id
    });
    Ok(named.filter(|id| id.kind == "Job" || id.kind == "Pod").collect())
}

fn runs_post_hooks_early(subject: &Subject) -> bool {
    subject.spec().policy.helm.post_hooks == Some(PostHooks::Early)
}

/// Whether the object's health is awaited only after the post hooks. Others live in a
/// Namespace or CRD, so those are awaited at once.
pub(super) fn defers_health(
    subject: &Subject,
    inputs: &Inputs,
    site: &TaskSite,
    id: &ObjectId,
) -> bool {
    let section = |name| inputs.version.spec.task(name).and_then(|task| task.spec.section);
    // Each phase of a chart is named after its task.
    runs_post_hooks_early(subject)
        && section(&site.phase) == Some(HelmSection::Main)
        && !is_namespace_or_crd(id)
}
