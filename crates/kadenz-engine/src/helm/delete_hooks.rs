//! Whether a chart's delete hooks run when its Instance is removed.

use std::sync::Arc;

use kadenz_api::{
    HelmSection, Phase, Plan, RunKind, Step, Task, TaskSpec, build, plan_name, task_kind,
};
use kadenz_object::{PublishedVersion, hooks, is_namespace_or_crd};
use serde_json::Value;

use crate::pass::{Inventory, Subject};

const PHASES: [(&str, HelmSection); 3] = [
    ("pre-delete", HelmSection::PreDelete),
    ("main", HelmSection::Main),
    ("post-delete", HelmSection::PostDelete),
];

pub(super) fn are_among(objects: &[Value]) -> bool {
    let sections = [HelmSection::PreDelete, HelmSection::PostDelete];
    sections.into_iter().any(|section| !hooks::section(objects, section, false).is_empty())
}

/// Whether a takeover stopped before it touched a main object. The release is then still
/// Helm's, and a delete hook would tear down what stays.
pub(crate) fn leaves_release_to_helm(subject: &Subject, inventory: &Inventory) -> bool {
    let has_begun = subject.run().is_some_and(|run| run.kind == RunKind::Cleanup);
    let mut main =
        inventory.entries().filter(|it| !it.incidental && !is_namespace_or_crd(&it.object));
    subject.helm_release().follows_helm && !has_begun && main.next().is_none()
}

/// A chart whose own files mention no delete hook has no `cleanup` plan. It gets one here if
/// its values have brought such a hook.
pub(crate) fn with_delete_hooks(
    subject: &Subject,
    version: Arc<PublishedVersion>,
) -> Arc<PublishedVersion> {
    if !subject.helm_release().has_delete_hooks
        || version.spec.plans.contains_key(plan_name::CLEANUP)
    {
        return version;
    }
    let mut version = PublishedVersion::clone(&version);
    let mut plan = build!(Plan { strategy: "serial" });
    for (name, section) in PHASES {
        if version.spec.task(name).is_none() {
            let spec = build!(TaskSpec { section });
            version.spec.tasks.push(build!(Task { name, kind: task_kind::HELM, spec }));
        }
        let step = build!(Step { name: "apply", tasks: vec![name.to_owned()] });
        plan.phases.push(build!(Phase { name, steps: vec![step] }));
    }
    version.spec.plans.insert(plan_name::CLEANUP.into(), plan);
    Arc::new(version)
}
