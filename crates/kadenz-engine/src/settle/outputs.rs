//! Works out an Instance's outputs. Plain ones go in its status, and secret ones in a Secret.

use kadenz_api::{ObjectId, Output, OutputSource, names, reason};
use kadenz_object as object;
use kadenz_object::{Target, hash, is_secret, path};
use serde_json::Value;

use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, all};
use crate::values::{self, Values};
use crate::{Fault, Origin, Stored, UNKNOWN};

impl Pass<'_> {
    pub(super) fn publish_outputs(&mut self, inputs: &Inputs) -> Flow {
        let declared = &inputs.release.spec.outputs;
        let found = all(declared.iter().map(|output| self.output(inputs, output)))?;
        let mut outputs = Values::default();
        declared
            .iter()
            .zip(found)
            .for_each(|(output, (text, secret))| outputs.set(&output.name, text, secret));
        self.learn(&outputs);
        let (plain, secret) = outputs.split();
        let mut name = String::new();
        if !secret.is_empty() {
            // New values get a new name, so a parent reads exactly those that this status speaks of.
            name = names::state_secret(
                self.name(),
                &format!("outputs-{}", hash::short(Some(&self.key()?), &secret)),
            );
            if self.content(&Target::core("Secret", self.namespace(), &name))?.is_none() {
                self.store(self.namespace(), self.name(), &name, Stored::Values(secret))?;
            }
            self.keep(&name);
        }
        (self.status.outputs, self.status.outputs_secret) = (plain, name);
        Ok(())
    }

    /// How this text is published now, if it is. Not every pass renders the Secrets that it might
    /// have come from, so the first judgement stands.
    fn was_secret(&mut self, output: &str, text: &str) -> Flow<Option<bool>> {
        if self.status.outputs.get(output).is_some_and(|plain| plain == text) {
            return Ok(Some(false));
        }
        if self.status.outputs_secret.is_empty() {
            return Ok(None);
        }
        let secret =
            self.content(&Target::core("Secret", self.namespace(), &self.status.outputs_secret))?;
        Ok(secret
            .is_some_and(|it| values::entries(&it.value).get(output).is_some_and(|it| it == text))
            .then_some(true))
    }

    /// The output's text, and whether it is secret.
    fn output(&mut self, inputs: &Inputs, output: &Output) -> Flow<(String, bool)> {
        let origin = || Origin::Output(output.name.clone());
        let Some(source) = &output.from else {
            return Ok(inputs.value(&output.value.clone().unwrap_or_default().into(), origin)?);
        };
        let (group, version) = object::split_api_version(&source.api_version);
        let kind = self.kind(&source.api_version, &source.kind)?;
        // No watch tells of a kind that an operator brings later.
        self.decision.retry |= kind.is_none();
        let namespaced = kind.is_none_or(|kind| kind.namespaced);
        let namespace = match inputs.name(&source.namespace, origin)? {
            _ if !namespaced => String::new(),
            given if given.is_empty() => self.namespace().into(),
            given => given,
        };
        let id =
            ObjectId::new(group, &source.kind, &namespace, &inputs.name(&source.name, origin)?);
        let invalid = |cause: String| {
            Fault::new(reason::INVALID_OPERATOR_VERSION, format!("output {}: {cause}", output.name))
                .at(origin())
        };
        if id.name.is_empty()
            || [&id.name, &id.namespace]
                .iter()
                .any(|it| it.contains(['/', '%', '?', '#']) || *it == "..")
        {
            return Err(invalid(format!("{:?} is not a valid name", id.name)).into());
        }
        let live = self.content(&Target::new(id.clone(), version))?;
        let field = live
            .as_ref()
            .map(|live| read(&live.value, source, &id))
            .transpose()
            .map_err(invalid)?;
        // A Secret's data is secret; so is a field that a secret parameter was rendered into.
        match field {
            Some(Some(text)) => {
                let secret = is_secret(&id)
                    || self
                        .was_secret(&output.name, &text)?
                        .unwrap_or_else(|| self.redactor.redact(&text) != text);
                Ok((text, secret))
            }
            _ if self.rehearsing() => Ok((UNKNOWN.into(), is_secret(&id))),
            Some(None) => Err(self.wait(
                &id,
                format!("it has no {} yet, which output {} reads", source.path, output.name),
            )),
            None => Err(self
                .wait(&id, format!("output {} reads it, and it does not exist yet", output.name))),
        }
    }
}

fn read(live: &Value, source: &OutputSource, id: &ObjectId) -> Result<Option<String>, String> {
    let encoded = is_secret(id) && source.path.trim_start_matches('.').starts_with("data");
    Ok(match path::get(live, &source.path)? {
        None => None,
        Some(Value::String(text)) if encoded => Some(
            values::decode(text).ok_or_else(|| format!("{} of {id} is not text", source.path))?,
        ),
        Some(Value::String(text)) => Some(text.clone()),
        Some(other) => Some(other.to_string()),
    })
}
