//! Whether a chart's post hooks wait for its main objects to be healthy.

use kadenz_api::{HelmSection, ObjectId, PostHooks, TaskSite};

use crate::inputs::Inputs;
use crate::observed::is_foundation;
use crate::pass::Pass;

impl Pass<'_> {
    fn runs_post_hooks_early(&self) -> bool {
        self.instance.spec.policy.helm.post_hooks == Some(PostHooks::Early)
    }

    /// Whether the object's health is awaited only after the post hooks. Others live in a
    /// Namespace or CRD, so those are awaited at once.
    pub(crate) fn defers_health(&self, inputs: &Inputs, site: &TaskSite, id: &ObjectId) -> bool {
        let section = |name| inputs.release.spec.task(name).and_then(|task| task.spec.section);
        // Each phase of a chart is named after its task.
        self.runs_post_hooks_early()
            && section(&site.phase) == Some(HelmSection::Main)
            && !is_foundation(id)
    }
}
