//! Objects that run to an end: Jobs, Helm's hooks, and the pods of Pipes.
//!
//! Each runs once in a plan run, and what an earlier run left is replaced. A Job among plain
//! manifests runs once for its content instead. One that finished is never made again, even
//! when it is gone.

use kadenz_api::TaskSite;
use kadenz_api::names::annotation;
use kadenz_object::health::{self, Health, Hints};
use kadenz_object::{self as object, Observed, is_job, replace};
use serde_json::Value;

use super::{Applier, deletion, healthy, put};
use crate::action_id::ActionId;
use crate::decision::{Action, Write};
use crate::fault::{Fault, reasons};
use crate::inputs::Inputs;
use crate::manifests::Desired;
use crate::ownership;
use crate::pass::{FailedJob, Subject};
use crate::policy::JobReruns;
use crate::stop::{Flow, Stop, all};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Turn {
    /// It is not of this sort.
    Lasting,
    /// Its turn has come, and it must be written.
    Due,
    Running,
    Finished,
}

fn is_pipe_pod(desired: &Desired) -> bool {
    object::annotation(&desired.object, annotation::PIPE_POD).is_some()
}

/// The health of a Job or hook, whether or not it is being deleted.
pub(super) fn result(desired: &Desired, live: &Observed, hints: Hints) -> Health {
    let mut value = live.value.clone();
    if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
        metadata.remove("deletionTimestamp");
    }
    let runs = is_job(&desired.target.id) || desired.target.id.is("", "Pod");
    if !runs {
        return Health::Ready("it exists".into());
    }
    match health::judge(&value, &Hints { run_to_completion: true, ..hints }).health {
        // What follows a hook needs its work to be done.
        Health::Idle(reason) if desired.hook.is_some() => Health::Waiting(reason),
        health => health,
    }
}

fn has_ended(desired: &Desired, live: &Observed) -> bool {
    matches!(result(desired, live, Hints::default()), Health::Ready(_) | Health::Failed(_))
}

/// The name of this turn of the object, if it runs to an end. A hook may have two in one run.
pub(super) fn turn_name(subject: &Subject, site: &TaskSite, desired: &Desired) -> Option<String> {
    match desired.hook {
        Some(_) => Some(format!("{}/{}", subject.run_uid(), site.phase)),
        None => is_job(&desired.target.id).then(|| subject.run_uid()),
    }
}

impl Applier<'_, '_> {
    pub(super) fn check_turn(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        desired: &Desired,
        live: Option<&Observed>,
    ) -> Flow<Turn> {
        let Some(turn) = turn_name(self.subject, site, desired)
            .or_else(|| is_pipe_pod(desired).then(String::new))
        else {
            return Ok(Turn::Lasting);
        };
        let id = &desired.target.id;
        let entry = self.inventory.get(id).cloned().unwrap_or_default();
        let for_content =
            inputs.policy.job_reruns == JobReruns::WhenChanged && desired.hook.is_none();
        let same = entry.hash == desired.hash;
        if same && !entry.finished_in.is_empty() && (for_content || entry.finished_in == turn) {
            return Ok(Turn::Finished);
        }
        let under_way = same
            && !entry.uid.is_empty()
            && entry.finished_in.is_empty()
            && !entry.failed
            && !turn.is_empty();
        let Some(live) = live else {
            return if under_way {
                self.vanished(site, desired, &entry.uid)
            } else {
                Ok(Turn::Due)
            };
        };
        let of_this_phase = live.annotation(annotation::PHASE) == Some(&site.phase);
        let of_this_turn = live.annotation(annotation::PLAN_UID) == Some(&self.subject.run_uid())
            && (desired.hook.is_none() || of_this_phase);
        let hash = live.annotation(annotation::HASH);
        let failed = entry.failed && live.uid() == entry.uid;
        // What this very step started runs on, even if a secret that it was rendered from has changed.
        let of_this_step = of_this_turn && live.annotation(annotation::STEP) == Some(&site.step);
        let usable =
            !failed && (of_this_step || hash.map_or(of_this_turn, |hash| hash == desired.hash));
        if usable && (of_this_turn || for_content) && (!live.is_terminating() || under_way) {
            if !same || entry.uid != live.uid() {
                put::note(self.subject, self.inventory, desired, live);
            }
            return Ok(Turn::Running);
        }
        let still_running = usable && is_job(id) && !has_ended(desired, live);
        let stays = desired
            .hook
            .as_ref()
            .is_some_and(|hook| !hook.delete_before && !is_job(id) && id.kind != "Pod");
        let adopted = for_content
            && (hash.is_none()
                || !ownership::owner(self.subject, id, live).is_ours()
                    && !entry.handed_from.is_empty());
        if live.is_terminating()
            || still_running
            || stays
            || adopted
            || replace::is_irreplaceable(id)
        {
            return Ok(Turn::Due);
        }
        let stamps = self.config_marks(inputs, desired, None, &[])?;
        let replacement =
            put::payload(self.subject, self.inventory, site, desired, None, &stamps).into_whole();
        Err(self.make_room(desired, live, replacement))
    }

    /// It was made, and is gone before its end was seen.
    fn vanished(&mut self, site: &TaskSite, desired: &Desired, uid: &str) -> Flow<Turn> {
        let id = &desired.target.id;
        let last = self.reads.departed(id)?.filter(|last| last.uid() == uid);
        // A watch that was down shows it running, although it may have ended since.
        let last = last.filter(|last| last.is_terminating() || has_ended(desired, last));
        let health = match &last {
            Some(last) => result(desired, last, Hints::default()),
            // Only a finished Job is removed for its age.
            None if desired.object.pointer("/spec/ttlSecondsAfterFinished").is_some() => {
                Health::Failed(
                    "it was removed before its result was seen; `kadenz resume` runs it again"
                        .into(),
                )
            }
            None => return Ok(Turn::Due),
        };
        if matches!(health, Health::Waiting(_) | Health::Idle(_)) {
            return Ok(Turn::Due);
        }
        self.conclude_turn(site, desired, uid, health).map(|()| Turn::Finished)
    }

    pub(super) fn conclude_turn(
        &mut self,
        site: &TaskSite,
        desired: &Desired,
        uid: &str,
        health: Health,
    ) -> Flow {
        let id = &desired.target.id;
        healthy::note_idleness(self.inventory, self.findings, id, &health);
        match health {
            Health::Waiting(reason) => Err(self.findings.wait(id, reason)),
            // It has yet to run, so it is looked at again.
            Health::Idle(_) => Ok(()),
            Health::Ready(_) => {
                let turn = turn_name(self.subject, site, desired).unwrap_or_default();
                self.inventory.change(id, |entry| entry.finished_in = turn);
                self.subject.record_first();
                Ok(())
            }
            Health::Failed(reason) => {
                let write = Write::Delete {
                    target: desired.target.clone(),
                    uid: uid.into(),
                    resource_version: None,
                };
                let clears = desired.hook.as_ref().is_some_and(|hook| hook.delete_on_failure);
                let removal =
                    clears.then(|| Action { id: ActionId::DeleteFailedHook(id.clone()), write });
                self.findings.note_failed_job(FailedJob { id: id.clone(), removal });
                Err(Fault::new(reasons::FAILED_STATE, format!("{id} failed: {reason}")).into())
            }
        }
    }

    /// One after another; those that ask for it are deleted once all have succeeded.
    pub(super) fn run_hooks(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        hooks: &[Desired],
    ) -> Flow {
        for hook in hooks {
            self.apply_all(inputs, site, std::slice::from_ref(hook))?;
        }
        let spent =
            hooks.iter().filter(|it| it.hook.as_ref().is_some_and(|hook| hook.delete_on_success));
        all(spent.filter(|hook| !replace::is_irreplaceable(&hook.target.id)).map(|hook| {
            let live = self
                .reads
                .object(&hook.target)?
                .filter(|live| ownership::owner(self.subject, &hook.target.id, live).is_ours())
                // One that was only assumed to be ready may still be at work.
                .filter(|live| {
                    !self.subject.driver().sees_controllers
                        || matches!(
                            result(hook, live, healthy::health_hints(self.subject, inputs)),
                            Health::Ready(_)
                        )
                });
            live.map_or(Ok::<_, Stop>(()), |live| {
                deletion::delete(self.writes, self.findings, &hook.target, &live)
            })
        }))
        .map(drop)
    }
}
