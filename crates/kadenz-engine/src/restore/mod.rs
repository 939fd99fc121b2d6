//! Survives the loss of the status, as after a restore from a backup.
//!
//! Whenever an Instance comes to rest, it copies what it must remember into an annotation of its
//! own, which a backup keeps together with the spec. An Instance with that checkpoint and no
//! status takes its status from it, and marks its objects anew. No plan runs for that.

mod renew;

use std::sync::Arc;

use kadenz_api::{ExecutionStatus, FORMAT_REVISION, Instance, names, reason};
use kadenz_object::{self as object, Target, is_job, is_secret, owner_references};

pub(crate) use self::renew::renew_checkpoint;
use crate::checkpoint::{Checkpoint, checkpoint_secret};
use crate::children::dependencies;
use crate::fault::Fault;
use crate::inputs::Inputs;
use crate::kudo::is_left_by_kudo;
use crate::manifests::Renderer;
use crate::pass::{
    Children, Findings, Inventory, Pass, Reads, SplitStatus, Subject, Writes, revision_secret,
};
use crate::resolve;
use crate::stop::{Flow, Stop, all};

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

/// Whether someone has changed the Instance, or deleted it, since it was created anew. That is
/// leave to go on where the backup does not tell enough.
fn is_told_to_go_on(subject: &Subject) -> bool {
    subject.instance().metadata.generation > Some(1)
        || subject.instance().metadata.deletion_timestamp.is_some()
}

/// Takes the status from the checkpoint, if it was lost. It is all recorded at once.
pub(crate) fn recover(pass: &mut Pass) -> Flow {
    if !lacks_status(pass.subject.instance()) || is_left_by_kudo(pass.subject.instance()) {
        return Ok(());
    }
    if pass.subject.instance().checkpointed_as().is_none() {
        return refuse_unless_new(&pass.subject, &pass.reads, &pass.writes);
    }
    let flow = try_recover(pass);
    if flow.is_err() {
        pass.discard_status();
    }
    flow
}

/// An Instance, or its state, that lacks the owner reference that it was made with was restored
/// too, from before it had a checkpoint.
fn refuse_unless_new(subject: &Subject, reads: &Reads, writes: &Writes) -> Flow {
    let first_revision = revision_secret(subject.name(), 1);
    let was_found_new = writes.has_stored(subject.namespace(), &first_revision);
    if was_found_new || is_told_to_go_on(subject) || !subject.driver().stores_state {
        return Ok(());
    }
    let is_restored = match subject.instance().parent() {
        Some((namespace, _)) => {
            namespace == subject.namespace()
                && subject.instance().metadata.owner_references.is_none()
        }
        None => {
            let state = [first_revision, names::state_secret(subject.name(), "key")];
            let found = all(
                state.map(|it| reads.fresh(&Target::core("Secret", subject.namespace(), &it)))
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

fn try_recover(pass: &mut Pass) -> Flow {
    let Some(checkpoint) = find_checkpoint(&pass.subject, &pass.reads)? else { return Ok(()) };
    if !checkpoint.is_of(pass.subject.spec()) && !is_told_to_go_on(&pass.subject) {
        let what = if pass.subject.is_leaving() { "an uninstall" } else { "a change" };
        let message =
            format!("it was backed up during {what}, and how far that had come is not known");
        return Err(incomplete(message, "`kadenz resume` carries it out, from its start"));
    }
    pass.swap_status(&mut SplitStatus::of(
        Checkpoint::clone(&checkpoint).into_status(pass.subject.instance()),
    ));
    if pass.subject.status().format_revision > FORMAT_REVISION {
        return Err(incomplete("a later release wrote its checkpoint".into(), "upgrade kadenz"));
    }
    if !is_told_to_go_on(&pass.subject) {
        require_key(&pass.subject, &pass.reads, &pass.inventory)?;
    }
    if pass.subject.run().is_some_and(|run| !run.status.is_terminal()) {
        abandon_run(&mut pass.subject, &mut pass.findings);
    }

    // A removal needs only the status.
    let inputs = if pass.subject.is_leaving() {
        None
    } else {
        restored_inputs(&pass.subject, &pass.reads, &pass.children, &mut pass.findings)?
    };
    if let Some(inputs) = inputs.as_ref().filter(|_| former_namespace(&pass.subject).is_some()) {
        adapt_to_namespace(
            &mut pass.subject,
            &pass.reads,
            &mut pass.inventory,
            &mut pass.findings,
            inputs,
        )?;
    }
    let entries: Vec<_> = pass.inventory.entries().cloned().collect();
    all(entries.iter().map(|entry| {
        let live = pass.reads.object(&Target::of(entry));
        let flow = live.and_then(|it| {
            it.map_or(Ok(()), |it| pass.applier().reclaim(inputs.as_ref(), entry, &it))
        });
        // It is looked at again when it is watched or removed.
        if let Err(Stop::Retry(_)) = flow { Ok(()) } else { flow }
    }))?;
    pass.subject.record_first();
    pass.findings.inform(
        "Recovered",
        &format!("Recovered from its checkpoint, with {} objects", entries.len()),
    );
    Ok(())
}

fn find_checkpoint(subject: &Subject, reads: &Reads) -> Flow<Option<Arc<Checkpoint>>> {
    if let Some(checkpoint) = Checkpoint::of(subject.instance()) {
        return Ok(Some(Arc::new(checkpoint)));
    }
    let secret = Target::core("Secret", subject.namespace(), &checkpoint_secret(subject.name()));

    let stored = match reads.content(&secret)? {
        Some(_) => reads.stored_checkpoint()?,
        None => None,
    };
    if stored.is_some() || is_told_to_go_on(subject) {
        return Ok(stored);
    }
    let message = format!("its checkpoint is damaged, or {:#} is missing", secret.id);
    Err(incomplete(
        message,
        "restore the Instance's Secrets too, or have `kadenz resume` install it again",
    ))
}

/// A new key would make every secret value look changed.
fn require_key(subject: &Subject, reads: &Reads, inventory: &Inventory) -> Flow {
    let has_secret_values = subject.accepted().is_some_and(|it| !it.secret_parameters.is_empty());
    let has_key = has_secret_values
        || !subject.latest_renders().is_empty()
        || inventory.entries().any(|it| is_secret(&it.object) && !it.site.task.is_empty());
    let key =
        Target::core("Secret", subject.namespace(), &names::state_secret(subject.name(), "key"));
    if has_key && reads.content(&key)?.is_none() {
        let message = format!("it was restored without {:#}", key.id);
        return Err(incomplete(message, "restore the Instance's Secrets too"));
    }
    Ok(())
}

/// A plan such as `backup` was running. It may have ended since, so it is not run again.
fn abandon_run(subject: &mut Subject, findings: &mut Findings) {
    if let Some(plan) = subject.plan_status() {
        plan.status = ExecutionStatus::FatalError;
        plan.message = "it was running when the Instance was backed up".into();
    }
    let run = subject.take_run_if(|_| true);
    if let Some(run) = run {
        findings.warn(
            "PlanAbandoned",
            &format!("plan {} was running at the backup, and is not run again", run.plan),
        );
    }
}

/// What the accepted spec renders from, as far as that has been restored.
fn restored_inputs(
    subject: &Subject,
    reads: &Reads,
    children: &Children,
    findings: &mut Findings,
) -> Flow<Option<Inputs>> {
    let version = match resolve::accepted_version(subject, reads)? {
        Some(version) => version,
        None if is_told_to_go_on(subject) => return Ok(None),
        None => resolve::wanted_version(subject, reads)?,
    };
    let waits = findings.wait_count();
    let values = match resolve::values_of(reads, findings, subject.instance(), &version.spec) {
        Err(Stop::Wait | Stop::Fatal(_)) if is_told_to_go_on(subject) => None,
        values => Some(values?),
    };
    let Some(values) = values else {
        findings.drop_waits_from(waits);
        return Ok(None);
    };
    let mut inputs = resolve::inputs(subject, version, &values);
    // A child has its outputs again only once it is recovered.
    if let Err(Stop::Ask) = dependencies::read_dependencies(reads, children, findings, &mut inputs)
    {
        return Err(Stop::Ask);
    }
    findings.drop_waits_from(waits);
    Ok(Some(inputs))
}

fn former_namespace<'a>(subject: &'a Subject) -> Option<&'a str> {
    subject
        .instance()
        .checkpointed_as()
        .map(|(former, _)| former)
        .filter(|it| *it != subject.namespace())
}

/// In a namespace of another name, everything renders with another hash.
fn adapt_to_namespace(
    subject: &mut Subject,
    reads: &Reads,
    inventory: &mut Inventory,
    findings: &mut Findings,
    inputs: &Inputs,
) -> Flow {
    let former = former_namespace(subject).unwrap_or_default().to_owned();
    let manifests = (Renderer { subject, reads, inventory, findings })
        .survey(inputs, false)?
        .into_iter()
        .filter_map(|(_, manifests)| manifests.ok());
    let stray = manifests
        .flatten()
        .map(|manifest| object::id_of(&manifest.object))
        .find(|id| id.namespace == former);
    if let Some(id) = stray.filter(|_| !is_told_to_go_on(subject)) {
        let message = format!(
            "it was restored from namespace {former}, which its input still names for {id}"
        );
        return Err(incomplete(message, "apply it again with the new namespace, or with none"));
    }

    let jobs = inventory.entries().filter(|it| is_job(&it.object) && !it.incidental);
    for job in jobs.cloned().collect::<Vec<_>>() {
        if let Some(desired) =
            (Renderer { subject, reads, inventory, findings }).render_again(inputs, &job)?
        {
            inventory.change(&job.object, |entry| entry.hash = desired.hash);
        }
    }
    Ok(())
}
