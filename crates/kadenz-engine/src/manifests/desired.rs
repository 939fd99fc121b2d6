//! From a manifest to the object that the server should hold: placed, labelled and hashed.

use kadenz_api::InventoryEntry;
use kadenz_api::names::{annotation, label};
use kadenz_object::hooks::Hook;
use kadenz_object::{
    self as object, Compact, Target, builtin, convert, hash, is_config, is_namespace_or_crd,
    is_secret, pods, tidy,
};
use serde_json::Value;

use super::manifest::Manifest;
use super::{Renderer, helm_marks};
use crate::fault::{Fault, reasons};
use crate::inputs::Inputs;
use crate::pass::{Reads, Subject};
use crate::stop::{Flow, Stop};

#[derive(Clone, Debug)]
pub(crate) struct Desired {
    pub target: Target,
    /// Without its hash, its owner, and what depends on the run or on other objects.
    pub object: Compact,
    pub hash: String,
    /// A ConfigMap or Secret before it was tidied, which is the form that KUDO hashes.
    pub untidied: Option<Value>,
    /// The API version that the author wrote, if it had to be converted.
    pub converted_from: Option<String>,
    pub hook: Option<Hook>,
    pub render: Option<String>,
    pub redrawn: Vec<String>,
}

impl Desired {
    pub fn replicas(&self) -> Option<i64> {
        self.object["spec"]["replicas"].as_i64()
    }
}

/// The manifest in an API version that the server has, and without a namespace if its kind has
/// none. `None` if the server lacks the kind.
pub(crate) fn place(
    subject: &Subject,
    reads: &Reads,
    manifest: &Manifest,
) -> Flow<Option<Compact>> {
    let mut object = manifest.object.clone();
    let (api_version, kind) =
        (object::text(&manifest.object, "/apiVersion"), object::text(&manifest.object, "/kind"));
    let mut served = reads.kind(api_version, kind)?;
    if served.is_none() && convert::is_dropped(api_version, kind) {
        let id = object::id_of(&object);
        object = convert::convert(&object.whole())
            .map_err(|cause| Fault::new(reasons::VALIDATION, format!("{id}: {cause}")))?
            .into();
        served = reads.kind(object::text(&object, "/apiVersion"), kind)?;
    }
    let namespaced = match served {
        Some(served) => served.namespaced,
        // An operator may yet bring it.
        None if !subject.driver().sees_controllers
            && !builtin::is_builtin(&object::id_of(&object).group) =>
        {
            builtin::is_namespaced(&object::id_of(&object).group, kind)
        }
        None => return Ok(None),
    };
    if let Some(Value::Object(metadata)) = object.get_mut("metadata").filter(|_| !namespaced) {
        metadata.remove("namespace");
    }
    Ok(Some(object))
}

pub(crate) fn desire(
    subject: &Subject,
    reads: &Reads,
    inputs: &Inputs,
    manifest: &Manifest,
) -> Flow<Option<Desired>> {
    let Some(placed) = place(subject, reads, manifest)? else { return Ok(None) };
    let mut object = placed.into_whole();
    let id = object::id_of(&object);
    let spec = &inputs.version.spec;
    let mut labels =
        vec![(label::OPERATOR, spec.operator.name.as_str()), (label::INSTANCE, subject.name())];
    if inputs.policy.has_kudo_labels {
        labels.push((label::HERITAGE, "kudo"));
    }
    let add_labels = |part: &mut Value| {
        labels.iter().for_each(|(key, value)| object::set_label(part, key, value))
    };
    let untidied = is_config(&id).then(|| object.clone()).map(|mut copy| {
        add_labels(&mut copy);
        copy
    });
    tidy::tidy(&mut object);
    // Every Instance that declares the same Namespace or CRD gets the same hash.
    let impersonal = is_namespace_or_crd(&id).then(|| tidy::canonical(&object));
    add_labels(&mut object);
    object::set_label(&mut object, label::MANAGED, "true");
    if inputs.policy.has_kudo_labels {
        pods::claim_templates_mut(&mut object).into_iter().for_each(add_labels);
        if let Some(template) = pods::template_mut(&mut object) {
            add_labels(template);
            if inputs.policy.restarts_on_upgrade {
                object::set_annotation(template, annotation::OPERATOR_VERSION, &spec.version);
            }
        }
    }
    let keyed = impersonal.is_none()
        && (is_secret(&id)
            || inputs.has_secrets()
            || manifest.render.is_some()
            || manifest.recalled);
    let key = if keyed { Some(reads.key()?) } else { None };
    let hash = hash::of(
        key.as_ref().map(|key| key.as_slice()),
        &impersonal.unwrap_or_else(|| tidy::canonical(&object)),
    );
    if manifest.in_helm_release {
        helm_marks::mark_for_helm(subject, &mut object);
    }
    let written = object::text(&manifest.object, "/apiVersion");
    Ok(Some(Desired {
        target: Target::new(id, object::version_of(&object)),
        converted_from: (written != object::text(&object, "/apiVersion")).then(|| written.into()),
        hook: manifest.hook,
        render: manifest.render.clone(),
        redrawn: manifest.redrawn.clone(),
        object: Compact::made_from(object, &manifest.object),
        hash,
        untidied,
    }))
}

impl Renderer<'_, '_> {
    /// The object as its task renders it now, if that is what was last applied.
    pub(crate) fn render_again(
        &mut self,
        inputs: &Inputs,
        entry: &InventoryEntry,
    ) -> Flow<Option<Desired>> {
        let Some(task) = inputs.version.spec.task(&entry.site.task) else { return Ok(None) };
        let manifests = match self.manifests(inputs, &entry.site, task, false) {
            Err(Stop::Fatal(_)) => return Ok(None),
            manifests => manifests?,
        };
        let id = &entry.object;
        let is_it = |manifest: &&Manifest| {
            let other = object::id_of(&manifest.object);
            other.kind == id.kind
                && other.name == id.name
                && (id.namespace.is_empty() || other.namespace == id.namespace)
        };
        for manifest in manifests.iter().rev().filter(is_it).filter(|manifest| !manifest.invented) {
            let desired = desire(self.subject, self.reads, inputs, manifest)?
                .filter(|desired| desired.target.id == *id);
            if let Some(desired) =
                desired.filter(|desired| entry.hash.is_empty() || desired.hash == entry.hash)
            {
                return Ok(Some(desired));
            }
        }
        Ok(None)
    }
}
