//! The objects that a task's templates, manifests or chart give, with users' patches applied.

use std::collections::BTreeMap;

use kadenz_api::{HelmSection, OperatorVersionSpec, Patch, Task, TaskSite, build, task_kind};
use kadenz_object::hooks::Hook;
use kadenz_object::{self as object, Compact, is_secret, patch, pipe};
use kadenz_render::{Context, Site};
use serde_json::Value;

use super::Renderer;
use crate::fault::{Fault, Origin, reasons};
use crate::inputs::Inputs;
use crate::pass::Subject;
use crate::render::{Renderable, Rendered};
use crate::stop::{Flow, all};

/// An object as its author wrote it. It has a namespace, whether or not its kind does.
#[derive(Clone, Debug, Default)]
pub(crate) struct Manifest {
    pub object: Compact,
    pub hook: Option<Hook>,
    /// The stored render that it came from.
    pub render: Option<String>,
    /// It holds generated values that were never stored, and so never applied.
    pub invented: bool,
    /// It came from a render that is not stored, and has the generated values of one that was.
    pub recalled: bool,
    /// It is one of a chart's main objects.
    pub in_helm_release: bool,
    /// For a Secret: the keys whose generated values it replaces unasked.
    pub redrawn: Vec<String>,
}

impl Manifest {
    /// An object that no render gave.
    pub fn bare(object: Value) -> Self {
        Self { object: object.into(), ..Self::default() }
    }

    pub fn of(object: impl Into<Compact>, rendered: &Rendered) -> Self {
        let object: Compact = object.into();
        let id = object::id_of(&object);
        let own =
            rendered.redrawn.iter().filter(|(secret, _)| is_secret(&id) && *secret == id.name);
        Self {
            redrawn: own.map(|(_, key)| key.clone()).collect(),
            render: rendered.stored.clone(),
            recalled: rendered.is_recalled,
            object,
            ..Self::default()
        }
    }
}

/// The names of the artifacts of a plan's Pipe tasks, by key.
pub(crate) fn pipes(
    spec: &OperatorVersionSpec,
    instance: &str,
    plan: &str,
) -> Result<BTreeMap<String, String>, Fault> {
    let mut pipes = BTreeMap::new();
    for (phase, step) in spec.plans.get(plan).into_iter().flat_map(|plan| plan.steps()) {
        let tasks = step.tasks.iter().filter_map(|name| spec.task(name));
        for task in tasks.filter(|task| task.kind == task_kind::PIPE) {
            let site = build!(TaskSite {
                plan,
                phase: &*phase.name,
                step: &*step.name,
                task: &*task.name
            });
            for key in task.spec.pipe.iter().map(|entry| &entry.key) {
                if pipes.insert(key.clone(), pipe::object_name(instance, &site, key)).is_some() {
                    let fault = Fault::new(
                        reasons::PIPE,
                        format!("plan {plan} has the pipe key {key} twice"),
                    );
                    return Err(fault
                        .hint("give each file its own key")
                        .at(Origin::Task(task.name.clone())));
                }
            }
        }
    }
    Ok(pipes)
}

impl Renderer<'_, '_> {
    pub(crate) fn manifests(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        task: &Task,
        store: bool,
    ) -> Flow<Vec<Manifest>> {
        let resources = &task.spec.resources;
        let mut manifests = match (task.kind.as_str(), task.spec.section) {
            (task_kind::HELM, Some(section)) if section != HelmSection::Crds => {
                let manifests = self.chart_section(inputs, site, section)?;
                manifests.into_iter().map(identified).collect::<Result<_, _>>()?
            }
            (task_kind::HELM | task_kind::MANIFESTS, _) => self.rendered(
                inputs,
                resources.iter().cloned().map(Renderable::Manifests),
                bare_context(self.subject),
                store,
            )?,
            _ if resources.is_empty() => {
                return Err(Fault::new(
                    reasons::TASK_BUILD,
                    format!("task {} has no resources", task.name),
                )
                .into());
            }
            _ => self.rendered(
                inputs,
                resources.iter().cloned().map(Renderable::Template),
                context_at(self.subject, inputs, site)?,
                store,
            )?,
        };
        for manifest in &mut manifests {
            self.findings.hide_data(&manifest.object);
            default_namespace(self.subject, &mut manifest.object, inputs.policy.keeps_namespaces);
        }
        for own in &task.spec.patches {
            if !apply_patch(own, &mut manifests)? {
                return Err(unmatched(own).into());
            }
        }
        for patch in &self.subject.spec().patches {
            apply_patch(patch, &mut manifests)?;
        }
        if task.kind == task_kind::HELM {
            return self.without_skipped_crds(inputs, manifests);
        }
        Ok(manifests)
    }

    /// The documents of one template, which need not have names.
    pub(crate) fn render_template(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        file: &str,
    ) -> Flow<Vec<Value>> {
        let context = context_at(self.subject, inputs, site)?;
        Ok(self
            .render(&inputs.version, Renderable::Template(file.into()), context, true)?
            .objects
            .clone())
    }

    fn rendered(
        &mut self,
        inputs: &Inputs,
        sources: impl Iterator<Item = Renderable>,
        context: Context,
        store: bool,
    ) -> Flow<Vec<Manifest>> {
        let files = all(sources.map(|source| {
            let origin = match &source {
                Renderable::Template(file) => Origin::Template { file: file.clone(), line: None },
                _ => Origin::Unknown,
            };
            let rendered = self.render(&inputs.version, source, context.clone(), store)?;
            let invented = rendered.is_invented();
            let objects = rendered.objects.iter().cloned().map(Compact::from);
            let objects = objects.chain(rendered.manifests.iter().cloned());
            let manifest = |object| Manifest { invented, ..Manifest::of(object, &rendered) };
            Ok((origin, objects.map(manifest).collect::<Vec<_>>()))
        }))?;
        let mut manifests = Vec::new();
        for (origin, objects) in files {
            manifests.extend(objects.into_iter().map(|manifest| (origin.clone(), manifest)));
        }
        Ok(manifests
            .into_iter()
            .map(|(origin, manifest)| identified(manifest).map_err(|it| it.at(origin)))
            .collect::<Result<_, _>>()?)
    }
}

/// Puts the object in our namespace, unless it names one and `keeps_given`.
pub(crate) fn default_namespace(subject: &Subject, object: &mut Value, keeps_given: bool) {
    let keeps = keeps_given && !object::text(object, "/metadata/namespace").is_empty();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata").filter(|_| !keeps) {
        metadata.insert("namespace".into(), subject.namespace().into());
    }
}

fn context_at(subject: &Subject, inputs: &Inputs, site: &TaskSite) -> Result<Context, Fault> {
    let pipes = pipes(&inputs.version.spec, subject.name(), &site.plan)?;
    let site =
        Site { plan: site.plan.clone(), phase: site.phase.clone(), step: site.step.clone(), pipes };
    Ok(Context { site: Some(site), ..inputs.context.clone() })
}

/// For what reads no parameters through a template.
pub(crate) fn bare_context(subject: &Subject) -> Context {
    Context {
        name: subject.name().into(),
        namespace: subject.namespace().into(),
        ..Context::default()
    }
}

fn identified(manifest: Manifest) -> Result<Manifest, Fault> {
    let text = |pointer| object::text(&manifest.object, pointer);
    let fields =
        [("/apiVersion", "apiVersion"), ("/kind", "kind"), ("/metadata/name", "metadata.name")];
    let Some((_, missing)) = fields.into_iter().find(|(pointer, _)| text(pointer).is_empty())
    else {
        let name = text("/metadata/name");
        // The name becomes part of a URL.
        if name.contains(['/', '%', '?', '#']) || name == "." || name == ".." {
            return Err(Fault::new(
                reasons::VALIDATION,
                format!("{name:?} is not a valid name for a {}", text("/kind")),
            ));
        }
        return Ok(manifest);
    };
    let what = [text("/kind"), text("/metadata/name")]
        .into_iter()
        .find(|it| !it.is_empty())
        .unwrap_or("an object");
    Err(Fault::new(reasons::UNMARSHAL, format!("{what} has no {missing}"))
        .hint("every object needs an apiVersion, a kind and a metadata.name, each a string"))
}

/// Tells whether the patch matched anything.
fn apply_patch(patch: &Patch, manifests: &mut [Manifest]) -> Result<bool, Fault> {
    let mut matched = false;
    for manifest in
        manifests.iter_mut().filter(|manifest| patch::matches(&patch.target, &manifest.object))
    {
        let id = object::id_of(&manifest.object);
        manifest.object.edit(|whole| patch::apply(patch, whole)).map_err(|cause| {
            Fault::new(reasons::ENHANCEMENT, format!("cannot patch {id}: {cause}"))
        })?;
        matched = true;
    }
    Ok(matched)
}

pub(crate) fn unmatched(patch: &Patch) -> Fault {
    Fault::new(
        reasons::ENHANCEMENT,
        format!("the patch for {} matches nothing", patch::describe(&patch.target)),
    )
    .hint("`kadenz render` shows the objects that there are to patch")
}
