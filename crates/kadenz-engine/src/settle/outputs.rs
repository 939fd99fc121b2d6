//! Works out an Instance's outputs. Plain ones go in its status, and secret ones in a Secret.

use kadenz_api::{ObjectId, Output, OutputSource, names, reason};
use kadenz_object::{self as object, Target, hash, is_secret, path};
use serde_json::Value;

use crate::decision::Stored;
use crate::fault::{Fault, Origin};
use crate::inputs::Inputs;
use crate::pass::{Findings, Reads, Subject, Writes};
use crate::stop::{Flow, all};
use crate::values::{self, Values};
use crate::world::UNKNOWN;

pub(super) fn publish_outputs(
    subject: &mut Subject,
    reads: &Reads,
    writes: &mut Writes,
    findings: &mut Findings,
    inputs: &Inputs,
) -> Flow {
    let declared = &inputs.version.spec.outputs;
    let found =
        all(declared.iter().map(|output| work_out(subject, reads, findings, inputs, output)))?;
    let mut outputs = Values::default();
    declared
        .iter()
        .zip(found)
        .for_each(|(output, (text, secret))| outputs.set(&output.name, text, secret));
    findings.hide_values(&outputs);
    let (plain, secret) = outputs.split();
    let mut name = String::new();
    if !secret.is_empty() {
        // New values get a new name, so a parent reads exactly those that this status speaks of.
        name = names::state_secret(
            subject.name(),
            &format!("outputs-{}", hash::short(Some(&reads.key()?), &secret)),
        );
        if reads.content(&Target::core("Secret", subject.namespace(), &name))?.is_none() {
            writes.store(subject.namespace(), subject.name(), &name, Stored::Values(secret))?;
        }
        subject.keep(&name);
    }
    subject.set_outputs(plain, name);
    Ok(())
}

/// How this text is published now, if it is. Not every pass renders the Secrets that it might
/// have come from, so the first judgement stands.
fn was_secret(subject: &Subject, reads: &Reads, output: &str, text: &str) -> Flow<Option<bool>> {
    if subject.status().outputs.get(output).is_some_and(|plain| plain == text) {
        return Ok(Some(false));
    }
    if subject.status().outputs_secret.is_empty() {
        return Ok(None);
    }
    let secret = reads.content(&Target::core(
        "Secret",
        subject.namespace(),
        &subject.status().outputs_secret,
    ))?;
    Ok(secret
        .is_some_and(|it| {
            kadenz_object::entries(&it.value).get(output).is_some_and(|it| it == text)
        })
        .then_some(true))
}

/// The output's text, and whether it is secret.
fn work_out(
    subject: &Subject,
    reads: &Reads,
    findings: &mut Findings,
    inputs: &Inputs,
    output: &Output,
) -> Flow<(String, bool)> {
    let origin = || Origin::Output(output.name.clone());
    let Some(source) = &output.from else {
        return Ok(inputs.value(&output.value.clone().unwrap_or_default().into(), origin)?);
    };
    let (group, version) = object::split_api_version(&source.api_version);
    let kind = reads.kind(&source.api_version, &source.kind)?;
    // No watch tells of a kind that an operator brings later.
    if kind.is_none() {
        findings.retry_later();
    }
    let namespaced = kind.is_none_or(|kind| kind.namespaced);
    let namespace = match inputs.name(&source.namespace, origin)? {
        _ if !namespaced => String::new(),
        given if given.is_empty() => subject.namespace().into(),
        given => given,
    };
    let id = ObjectId::new(group, &source.kind, &namespace, &inputs.name(&source.name, origin)?);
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
    let live = reads.content(&Target::new(id.clone(), version))?;
    let field = live.as_ref().map(|live| read(&live.value, source, &id)).transpose();
    let field = field.map_err(|cause| invalid(cause.to_string()))?;

    // A Secret's data is secret; so is a field that a secret parameter was rendered into.
    match field {
        Some(Some(text)) => {
            let secret = is_secret(&id)
                || was_secret(subject, reads, &output.name, &text)?
                    .unwrap_or_else(|| findings.redact(&text) != text);
            Ok((text, secret))
        }
        _ if !subject.driver().sees_controllers => Ok((UNKNOWN.into(), is_secret(&id))),
        Some(None) => Err(findings.wait(
            &id,
            format!("it has no {} yet, which output {} reads", source.path, output.name),
        )),
        None => Err(findings
            .wait(&id, format!("output {} reads it, and it does not exist yet", output.name))),
    }
}

#[derive(Debug, thiserror::Error)]
enum FieldError {
    #[error(transparent)]
    Path(#[from] path::PathError),
    #[error("{path} of {id} is not text")]
    NotText { path: String, id: ObjectId },
}

fn read(live: &Value, source: &OutputSource, id: &ObjectId) -> Result<Option<String>, FieldError> {
    let not_text = || FieldError::NotText { path: source.path.clone(), id: id.clone() };
    let encoded = is_secret(id) && source.path.trim_start_matches('.').starts_with("data");
    Ok(match path::get(live, &source.path)? {
        None => None,
        Some(Value::String(text)) if encoded => Some(values::decode(text).ok_or_else(not_text)?),
        Some(Value::String(text)) => Some(text.clone()),
        Some(other) => Some(other.to_string()),
    })
}
