//! Judges a live object, with the hints that only the cluster can give.

use kadenz_api::{ObjectId, TaskSite, Wait, build};
use kadenz_object::health::{self, Health, Hints, Judgement};
use kadenz_object::{Observed, Target};

use super::{Applier, once, post_hooks};
use crate::fault::{Fault, reasons};
use crate::inputs::Inputs;
use crate::manifests::Desired;
use crate::pass::{Findings, Inventory, Reads, Subject};
use crate::stop::{Flow, Stop};

/// The rules of the user and the package.
pub(super) fn health_hints<'b>(subject: &'b Subject, inputs: &'b Inputs) -> Hints<'b> {
    Hints {
        user_rules: &subject.spec().policy.health,
        package_rules: &inputs.version.spec.health,
        ..Hints::default()
    }
}

/// Whether the object holds nothing up, whatever its status says.
pub(super) fn is_taken_as_ready(subject: &Subject, id: &ObjectId) -> bool {
    !subject.driver().sees_controllers
        || health::is_assumed(&subject.spec().policy.assume_ready, id)
}

/// `None` if the object is [taken as ready](is_taken_as_ready).
pub(super) fn health(
    subject: &Subject,
    reads: &Reads,
    inventory: &mut Inventory,
    findings: &Findings,
    inputs: &Inputs,
    target: &Target,
    live: &Observed,
) -> Flow<Option<Judgement>> {
    if is_taken_as_ready(subject, &target.id) {
        return Ok(None);
    }
    let mut hints = health_hints(subject, inputs);

    let status_schema = if health::needs_status_schema(&live.value) {
        Some(reads.status_schema(target)?)
    } else {
        None
    };
    hints.status_schema = status_schema.as_deref();

    if let Some(class) = health::class_of_unbound_claim(&live.value) {
        hints.waits_for_consumer = match reads.fresh(&Target::new(class, "v1")) {
            Ok(class) => class.is_some_and(|class| health::binds_on_first_use(&class.value)),
            // Rights in one namespace do not show classes. The claim's pod still has to start.
            Err(Stop::Retry(_)) => true,
            Err(stop) => return Err(stop),
        };
    }

    let judgement = health::judge(&live.value, &hints);
    note_idleness(inventory, findings, &target.id, &judgement.health);
    Ok(Some(judgement))
}

pub(super) fn note_idleness(
    inventory: &mut Inventory,
    findings: &Findings,
    id: &ObjectId,
    health: &Health,
) {
    let idle = if let Health::Idle(reason) = health {
        health::brief(&findings.redact(reason))
    } else {
        String::new()
    };
    inventory.change(id, |entry| entry.idle = idle);
}

/// Waits for the object if its health holds anything up.
pub(super) fn wait_for_health(
    findings: &mut Findings,
    id: &ObjectId,
    judgement: &Judgement,
) -> Flow {
    if !judgement.health.holds_up() {
        return Ok(());
    }
    let missing = judgement.missing.map(health::Missing::describe).unwrap_or_default();
    findings.add_wait(build!(Wait {
        object: id.clone(),
        reason: judgement.health.reason(),
        missing
    }));
    Err(Stop::Wait)
}

impl Applier<'_, '_> {
    pub(super) fn await_health(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        desired: &Desired,
        live: &Observed,
    ) -> Flow {
        let id = &desired.target.id;
        if post_hooks::defers_health(self.subject, inputs, site, id) {
            return Ok(());
        }
        if once::turn_name(self.subject, site, desired).is_some() {
            let health = if is_taken_as_ready(self.subject, id) {
                Health::Ready(String::new())
            } else {
                once::result(desired, live, health_hints(self.subject, inputs))
            };
            return self.conclude_turn(site, desired, live.uid(), health);
        }

        let Some(judgement) = health(
            self.subject,
            self.reads,
            self.inventory,
            self.findings,
            inputs,
            &desired.target,
            live,
        )?
        else {
            return Ok(());
        };
        if let Health::Failed(reason) = &judgement.health {
            return Err(Fault::new(reasons::FAILED_STATE, format!("{id} failed: {reason}")).into());
        }
        wait_for_health(self.findings, id, &judgement)
    }
}
