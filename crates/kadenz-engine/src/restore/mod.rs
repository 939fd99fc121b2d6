//! Survives the loss of the status, as after a restore from a backup.
//!
//! Whenever an Instance comes to rest, it copies what it must remember into an annotation of its
//! own, which a backup keeps together with the spec. An Instance with that checkpoint and no
//! status takes its status from it, and marks its objects anew. No plan runs for that.

mod checkpoint;
mod reclaim;

use std::sync::Arc;

use kadenz_api::{ExecutionStatus, FORMAT_REVISION, Instance, names, reason};
use kadenz_object as object;
use kadenz_object::{Target, is_job, is_secret, owner_references};

pub(crate) use self::checkpoint::renew;
pub use self::checkpoint::{Checkpoint, UNSEEN, checkpoint_secret};
use crate::inputs::Inputs;
use crate::pass::{Flow, Notes, Pass, Stop, all, ask};
use crate::{Fault, Query, revision_secret};

fn lacks_status(instance: &Instance) -> bool {
    instance.status.as_ref().is_none_or(|status| status.accepted.is_none())
}

/// The Instance as it will be once it is recovered, if it awaits that and its annotation tells.
/// This is for showing it: a driver must be given the Instance as it is.
pub fn as_recovered(instance: &Instance) -> Option<Instance> {
    if !lacks_status(instance) {
        return None;
    }
    let mut status = Checkpoint::of(instance)?.into_status(instance);
    status.conditions = instance.status.iter().flat_map(|it| it.conditions.clone()).collect();
    let mut recovered = instance.clone();
    recovered.status = Some(status);
    Some(recovered)
}

fn incomplete(message: String, hint: &str) -> Stop {
    Fault::new(reason::RESTORE_INCOMPLETE, message).hint(hint).into()
}

impl Pass<'_> {
    /// Whether someone has changed the Instance, or deleted it, since it was created anew. That is
    /// leave to go on where the backup does not tell enough.
    fn is_told_to_go_on(&self) -> bool {
        self.instance.metadata.generation > Some(1)
            || self.instance.metadata.deletion_timestamp.is_some()
    }

    /// Takes the status from the checkpoint, if it was lost. It is all recorded at once.
    pub(crate) fn recover(&mut self) -> Flow {
        if !lacks_status(self.instance) || crate::is_left_by_kudo(self.instance) {
            return Ok(());
        }
        if self.instance.checkpointed_as().is_none() {
            return self.refuse_unless_new();
        }
        let flow = self.try_recover();
        if flow.is_err() {
            self.swap(&mut Notes::of(self.instance.status.clone().unwrap_or_default()));
            self.decision.record_first = false;
        }
        flow
    }

    /// An Instance, or its state, that lacks the owner reference that it was made with was restored
    /// too, from before it had a checkpoint.
    fn refuse_unless_new(&mut self) -> Flow {
        if self.is_told_to_go_on() || self.rehearsing() {
            return Ok(());
        }
        let is_restored = match self.instance.parent() {
            Some((namespace, _)) => {
                namespace == self.namespace() && self.instance.metadata.owner_references.is_none()
            }
            None => {
                let state =
                    [revision_secret(self.name(), 1), names::state_secret(self.name(), "key")];
                let found = all(
                    state.map(|it| self.glance(&Target::core("Secret", self.namespace(), &it)))
                )?;
                found.iter().flatten().any(|secret| owner_references(&secret.value).is_empty())
            }
        };
        if !is_restored {
            return Ok(());
        }
        let message = "it was restored without a checkpoint, so which plans have run is not known";
        Err(incomplete(
            message.into(),
            "`kadenz resume` installs it again, over its objects and with their passwords",
        ))
    }

    fn try_recover(&mut self) -> Flow {
        let Some(checkpoint) = self.find_checkpoint()? else { return Ok(()) };
        if !checkpoint.is_of(&self.instance.spec) && !self.is_told_to_go_on() {
            let what = if self.instance.is_leaving() { "an uninstall" } else { "a change" };
            let message =
                format!("it was backed up during {what}, and how far that had come is not known");
            return Err(incomplete(message, "`kadenz resume` carries it out, from its start"));
        }
        self.swap(&mut Notes::of(Checkpoint::clone(&checkpoint).into_status(self.instance)));
        if self.status.format_revision > FORMAT_REVISION {
            return Err(incomplete(
                "a later release wrote its checkpoint".into(),
                "upgrade kadenz",
            ));
        }
        if !self.is_told_to_go_on() {
            self.require_key()?;
        }
        if self.status.run.as_ref().is_some_and(|run| !run.status.is_terminal()) {
            self.abandon_run();
        }

        // A removal needs only the status.
        let inputs = if self.instance.is_leaving() { None } else { self.restored_inputs()? };
        if let Some(inputs) = inputs.as_ref().filter(|_| self.former_namespace().is_some()) {
            self.settle_in(inputs)?;
        }
        let entries: Vec<_> = self.inventory.values().cloned().collect();
        all(entries.iter().map(|entry| {
            let live = self.object(&Target::of(entry));
            let flow = live
                .and_then(|it| it.map_or(Ok(()), |it| self.reclaim(inputs.as_ref(), entry, &it)));
            // It is looked at again when it is watched or removed.
            if let Err(Stop::Retry(_)) = flow { Ok(()) } else { flow }
        }))?;
        self.record();
        self.event(
            false,
            "Recovered",
            &format!("Recovered from its checkpoint, with {} objects", entries.len()),
        );
        Ok(())
    }

    fn find_checkpoint(&mut self) -> Flow<Option<Arc<Checkpoint>>> {
        if let Some(checkpoint) = Checkpoint::of(self.instance) {
            return Ok(Some(Arc::new(checkpoint)));
        }
        let secret = Target::core("Secret", self.namespace(), &checkpoint_secret(self.name()));
        let query =
            Query::Checkpoint { namespace: self.namespace().into(), instance: self.name().into() };
        let stored = match self.content(&secret)? {
            Some(_) => ask!(self, Checkpoint, query)?,
            None => None,
        };
        if stored.is_some() || self.is_told_to_go_on() {
            return Ok(stored);
        }
        let message = format!("its checkpoint is damaged, or {:#} is missing", secret.id);
        Err(incomplete(
            message,
            "restore the Instance's Secrets too, or have `kadenz resume` install it again",
        ))
    }

    /// A new key would make every secret value look changed.
    fn require_key(&mut self) -> Flow {
        let has_secret_values =
            self.status.accepted.iter().any(|it| !it.secret_parameters.is_empty());
        let has_key = has_secret_values
            || !self.latest_renders().is_empty()
            || self.inventory.values().any(|it| is_secret(&it.object) && !it.site.task.is_empty());
        let key =
            Target::core("Secret", self.namespace(), &names::state_secret(self.name(), "key"));
        if has_key && self.content(&key)?.is_none() {
            let message = format!("it was restored without {:#}", key.id);
            return Err(incomplete(message, "restore the Instance's Secrets too"));
        }
        Ok(())
    }

    /// A plan such as `backup` was running. It may have ended since, so it is not run again.
    fn abandon_run(&mut self) {
        if let Some(plan) = self.plan_status() {
            plan.status = ExecutionStatus::FatalError;
            plan.message = "it was running when the Instance was backed up".into();
        }
        let run = self.status.run.take();
        if let Some(run) = run {
            self.event(
                true,
                "PlanAbandoned",
                &format!("plan {} was running at the backup, and is not run again", run.plan),
            );
        }
    }

    /// What the accepted spec renders from, as far as that has been restored.
    fn restored_inputs(&mut self) -> Flow<Option<Inputs>> {
        let release = match self.accepted_release()? {
            Some(release) => release,
            None if self.is_told_to_go_on() => return Ok(None),
            None => self.wanted_release()?,
        };
        let waits = self.waits.len();
        let values = match self.values_of(self.instance, &release.spec) {
            Err(Stop::Wait | Stop::Fatal(_)) if self.is_told_to_go_on() => None,
            values => Some(values?),
        };
        let Some(values) = values else {
            self.waits.truncate(waits);
            return Ok(None);
        };
        let mut inputs = self.inputs(release, &values)?;
        // A child has its outputs again only once it is recovered.
        if let Err(Stop::Ask) = self.read_dependencies(&mut inputs) {
            return Err(Stop::Ask);
        }
        self.waits.truncate(waits);
        Ok(Some(inputs))
    }

    fn former_namespace(&self) -> Option<&'_ str> {
        self.instance
            .checkpointed_as()
            .map(|(former, _)| former)
            .filter(|it| *it != self.namespace())
    }

    /// In a namespace of another name, everything renders with another hash.
    fn settle_in(&mut self, inputs: &Inputs) -> Flow {
        let former = self.former_namespace().unwrap_or_default().to_owned();
        let drafts = self.survey(inputs, false)?.into_iter().filter_map(|(_, drafts)| drafts.ok());
        let stray = drafts
            .flatten()
            .map(|draft| object::id_of(&draft.object))
            .find(|id| id.namespace == former);
        if let Some(id) = stray.filter(|_| !self.is_told_to_go_on()) {
            let message = format!(
                "it was restored from namespace {former}, which its input still names for {id}"
            );
            return Err(incomplete(message, "apply it again with the new namespace, or with none"));
        }

        let jobs = self.inventory.values().filter(|it| is_job(&it.object) && !it.incidental);
        for job in jobs.cloned().collect::<Vec<_>>() {
            if let Some(desired) = self.render_again(inputs, &job)? {
                self.inventory.entry(job.object).and_modify(|entry| entry.hash = desired.hash);
            }
        }
        Ok(())
    }
}
