//! Reads what an Instance's spec names: its OperatorVersion, and the values of `parametersFrom`.

use std::sync::Arc;

use kadenz_api::{Instance, OperatorVersionSpec, ParameterSource, reason};
use kadenz_object::leaves::{Pointers, SecretLeaves};
use kadenz_object::{PublishedVersion, Target};

use crate::fault::Fault;
use crate::inputs::Inputs;
use crate::pass::{Findings, Reads, Subject};
use crate::stop::{Flow, Stop, all};
use crate::values::{self, Values};

pub(crate) fn missing_version(namespace: &str, name: &str) -> Fault {
    let message = format!("OperatorVersion {namespace}/{name} does not exist");
    Fault::new(reason::INVALID_OPERATOR_VERSION, message)
        .hint("publish it with `kadenz install <package> --skip-instance`")
}

/// The inputs of the accepted revision, with the secret ones of `values`.
pub(crate) fn inputs(subject: &Subject, version: Arc<PublishedVersion>, values: &Values) -> Inputs {
    Inputs::new(subject.instance(), subject.accepted(), version, values)
}

/// Waits for a referenced object or key that is missing.
pub(crate) fn values_of(
    reads: &Reads,
    findings: &mut Findings,
    instance: &Instance,
    spec: &OperatorVersionSpec,
) -> Flow<Values> {
    let sources = instance.spec.parameters_from.iter();
    let read =
        all(sources
            .map(|source| read_source(reads, findings, instance.namespace_name(), source, spec)))?;
    let mut values = Values::default();
    for Found { name, text, is_secret, secret_leaves } in read.into_iter().flatten() {
        let is_declared_secret = spec.parameter(&name).is_some_and(|it| it.secret);
        match secret_leaves.filter(|_| !is_declared_secret) {
            Some(leaves) => values.set_with_secret_leaves(&name, text, leaves),
            None => values.set(&name, text, is_secret || is_declared_secret),
        }
    }
    for (name, text) in &instance.spec.parameters {
        values.set(name, text.clone(), false);
    }
    findings.hide_values(&values);
    Ok(values)
}

/// A value in a Secret or ConfigMap.
struct Found {
    name: String,
    text: String,
    is_secret: bool,
    secret_leaves: Option<Pointers>,
}

fn read_source(
    reads: &Reads,
    findings: &mut Findings,
    namespace: &str,
    source: &ParameterSource,
    spec: &OperatorVersionSpec,
) -> Flow<Vec<Found>> {
    let Some((kind, reference, one_key)) = values::reference(source) else {
        let message = "each entry of spec.parametersFrom must name exactly one Secret or ConfigMap";
        let hint = "use secretKeyRef, configMapKeyRef, secretRef or configMapRef";
        return Err(Fault::new(reason::INVALID_SPEC, message).hint(hint).into());
    };
    let target = Target::core(kind, namespace, &reference.name);
    let mut entries = match reads.content(&target)? {
        Some(live) => kadenz_object::entries(&live.value),
        None if reference.optional => return Ok(Vec::new()),
        None => {
            return Err(findings.wait(&target.id, "parametersFrom names it, and it does not exist"));
        }
    };
    let is_secret = kind == "Secret";
    if !one_key {
        let mut listed = SecretLeaves::among(&entries).0;
        let found = |(name, text): (String, String)| {
            let secret_leaves = listed.remove(&name).filter(|_| is_secret);
            Found { name, text, is_secret, secret_leaves }
        };
        let declared = entries.into_iter().filter(|(name, _)| spec.parameter(name).is_some());
        return Ok(declared.map(found).collect());
    }
    let name = if source.name.is_empty() { &reference.key } else { &source.name };
    match entries.remove(&reference.key) {
        Some(text) => Ok(vec![Found { name: name.clone(), text, is_secret, secret_leaves: None }]),
        None if reference.optional => Ok(Vec::new()),
        None => Err(findings.wait(&target.id, format!("it has no text under {}", reference.key))),
    }
}

pub(crate) fn wanted_version(subject: &Subject, reads: &Reads) -> Flow<Arc<PublishedVersion>> {
    let (namespace, name) = subject.instance().version_key();
    let found = if name.is_empty() { None } else { reads.operator_version(namespace, name)? };
    found.ok_or_else(|| missing_version(namespace, name).into())
}

pub(crate) fn accepted_version(
    subject: &Subject,
    reads: &Reads,
) -> Flow<Option<Arc<PublishedVersion>>> {
    let Some(accepted) = subject.accepted().cloned() else { return Ok(None) };
    reads.operator_version(&accepted.operator_version_namespace, &accepted.operator_version)
}

/// The inputs of the accepted spec, for `cleanup`. Secret values that are gone read as empty.
pub(crate) fn accepted_inputs(
    subject: &Subject,
    reads: &Reads,
    findings: &mut Findings,
    version: Arc<PublishedVersion>,
) -> Flow<Inputs> {
    let waits = findings.wait_count();
    let values = match values_of(reads, findings, subject.instance(), &version.spec) {
        Err(Stop::Wait | Stop::Fatal(_)) => Values::default(),
        other => other?,
    };
    findings.drop_waits_from(waits);
    Ok(inputs(subject, version, &values))
}
