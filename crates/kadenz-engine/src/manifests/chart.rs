//! The render of a chart that is in force, and the objects of each of its sections.

use std::sync::Arc;

use kadenz_api::{CrdPolicy, HelmSection, TaskSite, names, plan_name};
use kadenz_object::{self as object, Target, hash, hooks, yaml};
use serde_json::{Value, json};

use super::Renderer;
use super::manifest::{self, Manifest};
use crate::fault::Fault;
use crate::inputs::Inputs;
use crate::pass::{Findings, Reads, RunMark, Subject};
use crate::render::{ChartInput, Renderable, Rendered};
use crate::stop::Flow;

/// The API server cuts a `generateName` to this length, and adds five characters.
const GENERATED_PREFIX: usize = 58;

/// The values that the spec gives, or else those of the release that was taken over.
pub(crate) fn chart_values(
    subject: &Subject,
    reads: &Reads,
    findings: &mut Findings,
    inputs: &Inputs,
) -> Flow<Value> {
    let is_given = subject.accepted().is_some_and(|accepted| {
        accepted.parameters.contains_key(names::CHART_VALUES)
            || accepted.secret_parameters.contains_key(names::CHART_VALUES)
    });
    let secret = subject.helm_release().values_secret;
    let text = if is_given || secret.is_empty() {
        inputs.context.params.get(names::CHART_VALUES).map(|param| param.text.clone())
    } else {
        let target = Target::core("Secret", subject.namespace(), &secret);
        let Some(kept) = reads.content(&target)? else {
            return Err(findings.wait(&target.id, "it holds the chart's values, and is missing"));
        };
        findings.hide_data(&kept.value);
        kadenz_object::entries(&kept.value).remove(names::CHART_VALUES)
    };
    let values = yaml::value(&text.unwrap_or_default()).map_err(Fault::rendering)?;
    Ok(if values.is_object() { values } else { json!({}) })
}

/// The inventory lists a hook before it exists, so its name is chosen here and not by the
/// server: the same after a crash, and another at each event.
fn generate_name(subject: &Subject, hook: &mut Value, site: &TaskSite, place: usize) {
    let prefix = object::text(hook, "/metadata/generateName");
    if prefix.is_empty() || !object::text(hook, "/metadata/name").is_empty() {
        return;
    }
    let suffix = hash::short(None, &(subject.run_uid(), &site.task, place));
    let name: String =
        prefix.chars().take(GENERATED_PREFIX).chain(suffix.chars().take(5)).collect();
    hook["metadata"]["name"] = name.into();
}

impl Renderer<'_, '_> {
    pub(crate) fn chart_render(&mut self, inputs: &Inputs) -> Flow<Arc<Rendered>> {
        let helm = self.subject.helm_release();
        let plan = self.subject.run().map(|run| run.plan.as_str());
        let input = ChartInput {
            is_upgrade: helm.upgrade
                || matches!(plan, Some(plan_name::UPDATE | plan_name::UPGRADE)),
            values: chart_values(self.subject, self.reads, self.findings, inputs)?,
            release_revision: helm.revision,
            installs_crds: self.subject.spec().policy.helm.crds != Some(CrdPolicy::Skip),
            rendered_in: self.subject.render_revision(),
        };
        let rendered = self.render(
            &inputs.version,
            Renderable::Chart(input),
            manifest::bare_context(self.subject),
            true,
        )?;
        rendered.objects.iter().for_each(|object| self.findings.hide_data(object));
        Ok(rendered)
    }

    /// Any section but `Crds`, which does not depend on the render.
    pub(super) fn chart_section(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        section: HelmSection,
    ) -> Flow<Vec<Manifest>> {
        let rendered = self.chart_render(inputs)?;
        let manifest = |object| Manifest::of(object, &rendered);

        // The `crds/` of a subchart that values turned on come before every hook, as in Helm.
        let comes_first = matches!(section, HelmSection::PreInstall | HelmSection::PreUpgrade);
        let crds = rendered.chart.crds.iter().filter(|_| comes_first);
        let mut manifests: Vec<_> = crds.cloned().map(manifest).collect();

        let objects =
            hooks::section(&rendered.objects, section, self.subject.helm_release().rollback);
        for (place, (mut object, hook)) in objects.into_iter().enumerate() {
            if hook.is_some() {
                // It has run already, on the very data that this Instance inherits.
                if self.subject.has_mark(RunMark::Renamed)
                    && (object["kind"] == "Job" || object["kind"] == "Pod")
                {
                    continue;
                }
                generate_name(self.subject, &mut object, site, place);
            }
            manifests.push(Manifest { hook, in_helm_release: hook.is_none(), ..manifest(object) });
        }
        Ok(manifests)
    }
}
