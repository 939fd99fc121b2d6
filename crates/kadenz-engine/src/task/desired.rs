//! From a draft to the object that the server should hold: placed, labelled and hashed.

use kadenz_api::Dialect;
use kadenz_api::names::{annotation, label};
use kadenz_object as object;
use kadenz_object::hooks::Hook;
use kadenz_object::{
    Target, builtin, convert, hash, is_config, is_namespace_or_crd, is_secret, pods, tidy,
};
use serde_json::Value;

use super::source::Draft;
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass};
use crate::{Fault, reasons};

#[derive(Clone, Debug)]
pub(crate) struct Desired {
    pub target: Target,
    /// Without its hash, its owner, and what depends on the run or on other objects.
    pub object: Value,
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

impl Pass<'_> {
    /// The draft in an API version that the server has, and without a namespace if its kind has
    /// none. `None` if the server lacks the kind.
    pub(crate) fn place(&mut self, draft: &Draft) -> Flow<Option<Value>> {
        let mut object = draft.object.clone();
        let (api_version, kind) =
            (object::text(&draft.object, "/apiVersion"), object::text(&draft.object, "/kind"));
        let mut served = self.kind(api_version, kind)?;
        if served.is_none() && convert::is_dropped(api_version, kind) {
            let id = object::id_of(&object);
            object = convert::convert(&object)
                .map_err(|cause| Fault::new(reasons::VALIDATION, format!("{id}: {cause}")))?;
            served = self.kind(object::text(&object, "/apiVersion"), kind)?;
        }
        let namespaced = match served {
            Some(served) => served.namespaced,
            // An operator may yet bring it.
            None if self.rehearsing() && !builtin::is_builtin(&object::id_of(&object).group) => {
                builtin::is_namespaced(&object::id_of(&object).group, kind)
            }
            None => return Ok(None),
        };
        if let Some(Value::Object(metadata)) = object.get_mut("metadata").filter(|_| !namespaced) {
            metadata.remove("namespace");
        }
        Ok(Some(object))
    }

    pub(crate) fn desire(&mut self, inputs: &Inputs, draft: &Draft) -> Flow<Option<Desired>> {
        let Some(mut object) = self.place(draft)? else { return Ok(None) };
        let id = object::id_of(&object);
        let spec = &inputs.release.spec;
        let mut labels =
            vec![(label::OPERATOR, spec.operator.name.as_str()), (label::INSTANCE, self.name())];
        if spec.dialect != Dialect::Plain {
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
        if spec.dialect != Dialect::Plain {
            pods::claim_templates_mut(&mut object).into_iter().for_each(add_labels);
            if let Some(template) = pods::template_mut(&mut object) {
                add_labels(template);
                if spec.dialect == Dialect::Kudo {
                    object::set_annotation(template, annotation::OPERATOR_VERSION, &spec.version);
                }
            }
        }
        let keyed = impersonal.is_none()
            && (is_secret(&id) || inputs.has_secrets() || draft.render.is_some() || draft.recalled);
        let key = if keyed { Some(self.key()?) } else { None };
        let hash = hash::of(
            key.as_ref().map(|key| key.as_slice()),
            &impersonal.unwrap_or_else(|| tidy::canonical(&object)),
        );
        if draft.in_helm_release {
            self.mark_for_helm(&mut object);
        }
        let written = object::text(&draft.object, "/apiVersion");
        Ok(Some(Desired {
            target: Target::new(id, object::version_of(&object)),
            converted_from: (written != object::text(&object, "/apiVersion"))
                .then(|| written.into()),
            hook: draft.hook,
            render: draft.render.clone(),
            redrawn: draft.redrawn.clone(),
            object,
            hash,
            untidied,
        }))
    }
}
