//! What follows from the server's reply to an apply: a warning, another try, a fault or a replacement.

use kadenz_api::{ObjectId, Wait, build, reason};
use kadenz_object::guard::Consent;
use kadenz_object::refusal::{self, Refusal};
use kadenz_object::replace::{self, Replacement};
use kadenz_object::{Observed, RequestError, is_job, is_secret, redact};
use serde_json::{Value, json};

use crate::action_id::ActionId;
use crate::apply::Applier;
use crate::decision::Write;
use crate::fault::{Fault, reasons};
use crate::inputs::Inputs;
use crate::manifests::Desired;
use crate::message::{abridge, shorten};
use crate::pass::{Findings, Inventory, Subject, Writes};
use crate::stop::{Flow, Retryable, Stop, describe_refusal, worst};

/// How many warnings of one object a status keeps.
const WARNINGS_KEPT: usize = 10;
/// How long a denied write is tried again once nothing else is left to wait for. A webhook that
/// judges an object by others needs a moment to learn of them.
const GRACE: &str = "6s";

/// Keeps what the server warned of, if this reconciliation has written the object.
pub(super) fn note_warnings(
    writes: &Writes,
    inventory: &mut Inventory,
    findings: &mut Findings,
    id: &ObjectId,
) {
    let Some(said) = writes.warnings(id) else { return };
    let shown = |it: &String| shorten(findings.redact(&redact::about(id, it)));
    let mut warnings: Vec<_> = said.iter().take(WARNINGS_KEPT).map(shown).collect();
    if said.len() > WARNINGS_KEPT {
        warnings.push(format!("and {} more warnings", said.len() - WARNINGS_KEPT));
    }

    let Some(entry) = inventory.get_mut(id) else { return };
    let known = std::mem::replace(&mut entry.warnings, warnings.clone());
    for warning in warnings.iter().filter(|it| !known.contains(it)) {
        findings.warn(reason::SERVER_WARNING, &format!("{id}: {warning}"));
    }
}

/// Ends a group of writes, of which `faults` were refused and the others came to `rest`.
pub(crate) fn combine_refusals(
    subject: &Subject,
    writes: &Writes,
    findings: &mut Findings,
    mut faults: Vec<(ObjectId, Fault)>,
    rest: Flow,
) -> Flow {
    faults.sort_by_key(|(_, fault)| fault.reason == reasons::DENIED);
    let messages: Vec<_> = faults.iter().map(|(_, fault)| fault.message.clone()).collect();
    let Some((id, first)) = faults.into_iter().next() else { return rest };
    let fault = Fault { message: abridge(&messages, "; "), ..first };

    let is_final = fault.reason != reasons::DENIED
        || (rest.is_ok() && is_past_grace(subject, writes, findings, id));
    worst(rest, Err(if is_final { fault.into() } else { Retryable::Denied(fault).into() }))
}

/// The time runs from the first of an unbroken series of these calls, which a wait records.
fn is_past_grace(
    subject: &Subject,
    writes: &Writes,
    findings: &mut Findings,
    id: ObjectId,
) -> bool {
    let earlier = subject.status().waiting_for.iter().find(|it| it.error && it.object == id);
    let since = earlier.and_then(|wait| wait.since).unwrap_or(subject.now());
    let reason = format!("it is tried again for {GRACE}");
    findings.add_wait(build!(Wait { object: id, reason, error: true }));
    findings.is_overdue(writes, Some(since), GRACE)
}

impl Applier<'_, '_> {
    /// A denial is a fault that [`combine_refusals`] may yet put off.
    pub(super) fn refused(
        &mut self,
        inputs: &Inputs,
        desired: &Desired,
        live: Option<&Observed>,
        object: Value,
        failure: &RequestError,
    ) -> Stop {
        let id = &desired.target.id;
        if let Some(live) = live {
            let immutable = replace::name_immutable(&failure.status, &object, &live.value);
            if !immutable.is_empty() {
                return self.replace_if_forced(desired, live, object, &immutable);
            }
        }

        let retry = || Retryable::Refused { object: id.clone(), cause: failure.clone() }.into();
        let (why, hint) = match refusal::classify(failure.code, &failure.status) {
            _ if inputs.policy.retries_every_refusal => return retry(),
            Refusal::Passing => return retry(),
            Refusal::Denied => (reasons::DENIED, "change the object, or what forbids it"),
            Refusal::Invalid => {
                (reasons::VALIDATION, "correct the object, and run the command again")
            }
            Refusal::TooLarge => {
                (reasons::VALIDATION, "Kubernetes stores about 1 MiB in one object, so split it")
            }
        };
        Fault::new(why, describe_refusal(id, failure)).hint(hint).into()
    }

    fn replace_if_forced(
        &mut self,
        desired: &Desired,
        live: &Observed,
        object: Value,
        immutable: &str,
    ) -> Stop {
        let id = &desired.target.id;
        let way = Replacement::of(&object, &live.value);
        // A Job whose content changed as it moved here runs again, as it would have where it was.
        let has_moved = self.inventory.get(id).is_some_and(|it| !it.handed_from.is_empty());
        if way == Replacement::Never || !(self.subject.flags().force || (has_moved && is_job(id))) {
            let message = format!("{id:#}: {immutable} cannot be changed in place");
            return Fault::new(reason::IMMUTABLE_FIELD, message).hint(way.hint()).into();
        }
        if way == Replacement::Whole {
            match self.check_deletion(&desired.target, live, Consent::default()) {
                Ok(Ok(())) => {}
                Ok(Err(why)) => {
                    let message =
                        format!("{id:#}: {immutable} cannot be changed in place, and {why}");
                    return Fault::new(reason::IMMUTABLE_FIELD, message)
                        .hint("restore the value")
                        .into();
                }
                Err(stop) => return stop,
            }
        }
        if way == Replacement::KeepingPods && immutable.contains("volumeClaimTemplates") {
            let message = format!(
                "{id} keeps its claims as they are, and only new ones follow the new template"
            );
            self.findings.warn("ClaimsKept", &message);
        }
        self.make_room(desired, live, object)
    }

    /// Deletes the live object, so that a later round creates `replacement`.
    pub(crate) fn make_room(
        &mut self,
        desired: &Desired,
        live: &Observed,
        mut replacement: Value,
    ) -> Stop {
        let id = &desired.target.id;
        if let Some(Value::Object(metadata)) = replacement.get_mut("metadata") {
            metadata.remove("resourceVersion");
        }
        let replicas = replacement["spec"]["replicas"].as_i64().or(live.replicas());
        if let Some(entry) = self.inventory.get_mut(id) {
            // Its absence is then no sign of a Job that vanished.
            if !entry.failed {
                entry.uid.clear();
            }
            entry.adopted = true;
            if id.is("", "Service") {
                entry.carried =
                    json!({"apiVersion": "v1", "kind": "Service", "spec": live.value["spec"]})
                        .to_string();
            } else if replicas != desired.replicas() {
                entry.carried = json!({"spec": {"replicas": replicas}}).to_string();
                entry.carries_replicas = true;
            }
        }
        self.subject.record_first();

        let keep_pods = desired.hook.is_none()
            && Replacement::of(&replacement, &live.value) == Replacement::KeepingPods;
        let (target, uid) = (desired.target.clone(), live.uid().into());
        let write = Write::MakeRoom { target, uid, replacement, keep_pods };
        match self
            .writes
            .perform(ActionId::Replace { object: id.clone(), uid: live.uid().into() }, write)
        {
            Err(Stop::Retry(error)) if is_secret(id) => Retryable::SecretWrite(error).into(),
            Err(stop) => stop,
            Ok(()) => self.findings.wait(id, "an earlier one is still being deleted"),
        }
    }
}
