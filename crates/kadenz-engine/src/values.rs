//! The values that an Instance's spec sets, directly and through `parametersFrom`.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kadenz_api::{Instance, KeyReference, OperatorVersionSpec, ParameterSource, reason};
use kadenz_object::Target;
use serde_json::Value;

use crate::Fault;
use crate::pass::{Flow, Pass, all};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Values {
    pub texts: BTreeMap<String, String>,
    /// The names whose texts are secret.
    pub secret: BTreeSet<String>,
}

impl Values {
    pub fn set(&mut self, name: &str, text: String, secret: bool) {
        self.texts.insert(name.into(), text);
        if secret {
            self.secret.insert(name.into());
        } else {
            self.secret.remove(name);
        }
    }

    /// The plain values and the secret ones.
    pub fn split(&self) -> (BTreeMap<String, String>, BTreeMap<String, String>) {
        self.texts.clone().into_iter().partition(|(name, _)| !self.secret.contains(name))
    }
}

/// The entries of a Secret or ConfigMap that are text.
pub(crate) fn entries(object: &Value) -> BTreeMap<String, String> {
    let encoded = object["kind"] == "Secret";
    let read = |(key, value): (&String, &Value)| {
        let text = value.as_str()?;
        Some((key.clone(), if encoded { decode(text)? } else { text.into() }))
    };
    object["data"].as_object().into_iter().flatten().filter_map(read).collect()
}

pub(crate) fn decode(base64: &str) -> Option<String> {
    String::from_utf8(STANDARD.decode(base64).ok()?).ok()
}

/// The kind that a source names, its reference, and whether that is to one key.
pub(crate) fn reference(source: &ParameterSource) -> Option<(&'static str, &KeyReference, bool)> {
    let choices = [
        ("Secret", &source.secret_key_ref, true),
        ("ConfigMap", &source.config_map_key_ref, true),
        ("Secret", &source.secret_ref, false),
        ("ConfigMap", &source.config_map_ref, false),
    ];
    let mut given =
        choices.into_iter().filter_map(|(kind, it, one)| Some((kind, it.as_ref()?, one)));
    given.next().filter(|(_, it, _)| !it.name.is_empty() && given.next().is_none())
}

impl Pass<'_> {
    /// Waits for a referenced object or key that is missing.
    pub(crate) fn values_of(
        &mut self,
        instance: &Instance,
        spec: &OperatorVersionSpec,
    ) -> Flow<Values> {
        let sources = instance.spec.parameters_from.iter();
        let read =
            all(sources.map(|source| self.read_source(instance.namespace_name(), source, spec)))?;
        let mut values = Values::default();
        for (name, text, secret) in read.into_iter().flatten() {
            values.set(&name, text, secret || spec.parameter(&name).is_some_and(|it| it.secret));
        }
        for (name, text) in &instance.spec.parameters {
            values.set(name, text.clone(), false);
        }
        self.learn(&values);
        Ok(values)
    }

    /// Keeps the secret values out of every message.
    pub(crate) fn learn(&mut self, values: &Values) {
        for (name, text) in &values.texts {
            self.guessing |= self.rehearsing() && text.contains(crate::UNKNOWN);
            if values.secret.contains(name) {
                self.redactor.add(text);
            }
        }
    }

    fn read_source(
        &mut self,
        namespace: &str,
        source: &ParameterSource,
        spec: &OperatorVersionSpec,
    ) -> Flow<Vec<(String, String, bool)>> {
        let Some((kind, reference, one_key)) = reference(source) else {
            let message =
                "each entry of spec.parametersFrom must name exactly one Secret or ConfigMap";
            let hint = "use secretKeyRef, configMapKeyRef, secretRef or configMapRef";
            return Err(Fault::new(reason::INVALID_SPEC, message).hint(hint).into());
        };
        let target = Target::core(kind, namespace, &reference.name);
        let mut entries = match self.content(&target)? {
            Some(live) => entries(&live.value),
            None if reference.optional => return Ok(Vec::new()),
            None => {
                return Err(self.wait(&target.id, "parametersFrom names it, and it does not exist"));
            }
        };
        let secret = kind == "Secret";
        if !one_key {
            let declared = entries.into_iter().filter(|(name, _)| spec.parameter(name).is_some());
            return Ok(declared.map(|(name, text)| (name, text, secret)).collect());
        }
        let name = if source.name.is_empty() { &reference.key } else { &source.name };
        match entries.remove(&reference.key) {
            Some(text) => Ok(vec![(name.clone(), text, secret)]),
            None if reference.optional => Ok(Vec::new()),
            None => Err(self.wait(&target.id, format!("it has no text under {}", reference.key))),
        }
    }
}
