//! The render of a chart that is in force, and the objects of each of its sections.

use std::sync::Arc;

use kadenz_api::{CrdPolicy, HelmSection, Task, TaskSite, names, plan_name};
use kadenz_object as object;
use kadenz_object::{Target, hash, hooks, yaml};
use serde_json::{Value, json};

use crate::inputs::Inputs;
use crate::pass::{Flow, Pass};
use crate::task::Draft;
use crate::{ChartInput, Fault, Rendered, Source, values};

/// The API server cuts a `generateName` to this length, and adds five characters.
const GENERATED_PREFIX: usize = 58;

impl Inputs {
    pub(super) fn chart_task(&self, section: HelmSection) -> Option<&Task> {
        self.release.spec.tasks.iter().find(|task| task.spec.section == Some(section))
    }
}

impl Pass<'_> {
    /// The values that the spec gives, or else those of the release that was taken over.
    pub(super) fn chart_values(&mut self, inputs: &Inputs) -> Flow<Value> {
        let is_given = self.status.accepted.as_ref().is_some_and(|accepted| {
            accepted.parameters.contains_key(names::CHART_VALUES)
                || accepted.secret_parameters.contains_key(names::CHART_VALUES)
        });
        let secret = self.helm_release().values_secret;
        let text = if is_given || secret.is_empty() {
            inputs.context.params.get(names::CHART_VALUES).map(|param| param.text.clone())
        } else {
            let target = Target::core("Secret", self.namespace(), &secret);
            let Some(kept) = self.content(&target)? else {
                return Err(self.wait(&target.id, "it holds the chart's values, and is missing"));
            };
            self.redactor.add_object(&kept.value);
            values::entries(&kept.value).remove(names::CHART_VALUES)
        };
        let values = yaml::value(&text.unwrap_or_default()).map_err(Fault::rendering)?;
        Ok(if values.is_object() { values } else { json!({}) })
    }

    pub(super) fn chart_render(&mut self, inputs: &Inputs) -> Flow<Arc<Rendered>> {
        let helm = self.helm_release();
        let plan = self.status.run.as_ref().map(|run| run.plan.as_str());
        let input = ChartInput {
            is_upgrade: helm.upgrade
                || matches!(plan, Some(plan_name::UPDATE | plan_name::UPGRADE)),
            values: self.chart_values(inputs)?,
            release_revision: helm.revision,
            installs_crds: self.instance.spec.policy.helm.crds != Some(CrdPolicy::Skip),
            rendered_in: self.render_revision(),
        };
        let rendered =
            self.render(&inputs.release, Source::Chart(input), self.bare_context(), true)?;
        rendered.objects.iter().for_each(|object| self.redactor.add_object(object));
        Ok(rendered)
    }

    /// Any section but `Crds`, which does not depend on the render.
    pub(crate) fn chart_section(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        section: HelmSection,
    ) -> Flow<Vec<Draft>> {
        let rendered = self.chart_render(inputs)?;
        let draft = |object| Draft::of(object, &rendered);

        // The `crds/` of a subchart that values turned on come before every hook, as in Helm.
        let comes_first = matches!(section, HelmSection::PreInstall | HelmSection::PreUpgrade);
        let crds = rendered.chart.crds.iter().filter(|_| comes_first);
        let mut drafts: Vec<_> = crds.cloned().map(draft).collect();

        let objects = hooks::section(&rendered.objects, section, self.helm_release().rollback);
        for (place, (mut object, hook)) in objects.into_iter().enumerate() {
            if hook.is_some() {
                // It has run already, on the very data that this Instance inherits.
                if self.is_renamed_chart() && (object["kind"] == "Job" || object["kind"] == "Pod") {
                    continue;
                }
                self.generate_name(&mut object, site, place);
            }
            drafts.push(Draft { hook, in_helm_release: hook.is_none(), ..draft(object) });
        }
        Ok(drafts)
    }

    /// The inventory lists a hook before it exists, so its name is chosen here and not by the
    /// server: the same after a crash, and another at each event.
    fn generate_name(&self, hook: &mut Value, site: &TaskSite, place: usize) {
        let prefix = object::text(hook, "/metadata/generateName");
        if prefix.is_empty() || !object::text(hook, "/metadata/name").is_empty() {
            return;
        }
        let suffix = hash::short(None, &(self.run_uid(), &site.task, place));
        let name: String =
            prefix.chars().take(GENERATED_PREFIX).chain(suffix.chars().take(5)).collect();
        hook["metadata"]["name"] = name.into();
    }

    /// Drops the entries of hooks that no task renders any more, once they are gone. Each run of a
    /// hook with a generated name would otherwise leave one.
    pub(crate) fn forget_spent_hooks(&mut self) -> Flow {
        let is_chart = self.helm_release().revision != 0;
        let spent =
            self.inventory.values().filter(|it| is_chart && it.incidental && it.tasks.is_empty());
        let targets: Vec<_> = spent.map(Target::of).collect();
        let lives = crate::pass::all(targets.iter().map(|target| self.object(target)))?;
        for (target, _) in targets.iter().zip(lives).filter(|(_, live)| live.is_none()) {
            self.inventory.remove(&target.id);
        }
        Ok(())
    }
}
