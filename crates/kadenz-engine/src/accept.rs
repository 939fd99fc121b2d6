//! Takes in a new spec and a new request.

use kadenz_api::{Accepted, ExecutionStatus, RunKind, plan_name, reason};
use kadenz_object::{PublishedVersion, hash, patch};

use crate::admit::{self, Proposal};
use crate::fault::Fault;
use crate::helm::revision;
use crate::inputs::Inputs;
use crate::pass::{Children, Findings, Inventory, Pass, Reads, Subject};
use crate::plan::run;
use crate::policy::PackagePolicy;
use crate::start::{self, NewRun};
use crate::stop::Flow;
use crate::{resolve, state};

/// Gives the inputs of the accepted spec, and whether a newer spec waits behind the running plan.
pub(crate) fn accept(pass: &mut Pass) -> Flow<(Inputs, bool)> {
    let request = &pass.subject.spec().request;
    if request.cancel && pass.subject.has_new_request() && pass.subject.is_running() {
        let fault = match request.timed_out {
            true => Fault::new(reason::DEADLINE_EXCEEDED, "the command's time ran out"),
            false => Fault::new(reason::CANCELLED, "the plan was cancelled"),
        };
        run::fail_run(
            &mut pass.subject,
            &mut pass.writes,
            &mut pass.inventory,
            &mut pass.findings,
            fault.hint("`kadenz resume` carries on from where it stopped"),
        );
    }
    let version = resolve::wanted_version(&pass.subject, &pass.reads)?;
    pass.findings.hide_texts_of(&version);
    let values = resolve::values_of(
        &pass.reads,
        &mut pass.findings,
        pass.subject.instance(),
        &version.spec,
    )?;
    let last = pass.subject.accepted().cloned();
    let upgrade = last.as_ref().is_some_and(|last| !is_version(last, &version));
    let earlier =
        if upgrade { resolve::accepted_version(&pass.subject, &pass.reads)? } else { None };
    let keyed = !values.secret.is_empty() || last.iter().any(|it| !it.secret_parameters.is_empty());
    let key = if keyed { Some(pass.reads.key()?) } else { None };
    let proposal = Proposal {
        spec: &version.spec,
        values: &values,
        last: last.as_ref(),
        upgrade,
        earlier: earlier.as_ref().map(|version| &version.spec),
        rollback: pass.subject.new_rollback() != 0,
        key: key.as_ref().map(|key| key.as_slice()),
    };
    let patched = last.as_ref().is_some_and(|last| last.patches != patches_hash(&pass.subject));
    let changed = proposal.changed();
    let from_helm = replaces_helm_release(&pass.subject, &pass.reads, &version)?;
    let is_whole = patched || must_regenerate(&pass.subject);
    if last.is_none() || from_helm || upgrade || is_whole || !changed.is_empty() {
        proposal.check()?;
        check_patch_forms(&pass.subject)?;
        let mut plans = proposal.plans(is_whole)?;
        if must_wait_for_run(&pass.subject, &plans) {
            return Ok((
                resolve::inputs(&pass.subject, earlier.unwrap_or_else(|| version.clone()), &values),
                true,
            ));
        }
        if from_helm {
            plans = vec![admit::first_of(&version.spec, &[plan_name::UPGRADE])];
        }
        begin_revision(pass, &version, &proposal, plans, changed)?;
    } else if let Some(accepted) = pass.subject.accepted_mut() {
        // A value may have moved into a Secret, or out of one.
        proposal.pin(accepted);
    }
    take_request(
        &mut pass.subject,
        &mut pass.inventory,
        &mut pass.children,
        &mut pass.findings,
        &version,
    );
    keep_values_secrets(&mut pass.subject);
    Ok((resolve::inputs(&pass.subject, version, &values), false))
}

fn must_regenerate(subject: &Subject) -> bool {
    let asked = &subject.spec().request.regenerate;
    !asked.is_empty() && subject.accepted().is_none_or(|it| it.regenerated != *asked)
}

fn patches_hash(subject: &Subject) -> String {
    let patches = &subject.spec().patches;
    if patches.is_empty() { String::new() } else { hash::short(None, patches) }
}

fn check_patch_forms(subject: &Subject) -> Result<(), Fault> {
    subject.spec().patches.iter().zip(1..).try_for_each(|(patch, number)| {
        let fault = |cause| Fault::new(reason::INVALID_SPEC, format!("patch {number}: {cause}"));
        patch::check(patch).map_err(fault)
    })
}

/// A new spec supersedes a deploy, update or upgrade, and a plan that it triggers anew.
fn must_wait_for_run(subject: &Subject, plans: &[String]) -> bool {
    subject.run().is_some_and(|run| {
        let retriggered = run.kind == RunKind::Change && plans.contains(&run.plan);
        !run.status.is_terminal() && !plan_name::is_lifecycle(&run.plan) && !retriggered
    })
}

/// Taking over a release that Helm installed is an upgrade, so install hooks must not run.
fn replaces_helm_release(
    subject: &Subject,
    reads: &Reads,
    version: &PublishedVersion,
) -> Flow<bool> {
    let request = &subject.spec().request;
    let is_new = subject.has_new_request();
    let is_due = subject.accepted().is_none_or(|it| is_new && !it.deployed);
    if !request.take_over || !is_due || !PackagePolicy::of(&version.spec).is_helm_release {
        return Ok(false);
    }
    revision::has_helm_release(reads)
}

/// The next revision, before it is stored.
pub(crate) fn next_accepted(
    subject: &Subject,
    version: &PublishedVersion,
    proposal: &Proposal,
) -> Accepted {
    let mut accepted = proposal.last.cloned().unwrap_or_default();
    accepted.revision += 1;
    accepted.operator = version.spec.operator.name.clone();
    accepted.version = version.spec.version.clone();
    accepted.app_version = version.spec.app_version.clone();
    accepted.operator_version = version.name.clone();
    accepted.operator_version_namespace = version.namespace.clone();
    accepted.patches = patches_hash(subject);
    accepted.request.clear();
    if must_regenerate(subject) {
        (accepted.render_epoch, accepted.regenerating) = (accepted.render_epoch + 1, true);
        accepted.regenerated.clone_from(&subject.spec().request.regenerate);
    }
    accepted.upgraded &= !proposal.upgrade;
    proposal.pin(&mut accepted);
    accepted
}

fn begin_revision(
    pass: &mut Pass,
    version: &PublishedVersion,
    proposal: &Proposal,
    mut plans: Vec<String>,
    changed: Vec<String>,
) -> Flow {
    let mut accepted = next_accepted(&pass.subject, version, proposal);
    // What the last spec still had to run is not lost, unless a whole deploy or upgrade follows.
    if let Some(run) = pass.subject.run().filter(|_| accepted.upgraded && !accepted.applied) {
        let again = match run.kind {
            RunKind::Change => (run.status != ExecutionStatus::Complete).then(|| run.plan.clone()),
            _ => Some(owed_plan(&pass.subject, version)),
        };
        plans = again.into_iter().chain(run.queued.clone()).chain(plans).collect();
    }
    let mut seen = std::collections::BTreeSet::new();
    plans.retain(|plan| seen.insert(plan.clone()));
    accepted.applied &= plans.is_empty();
    if PackagePolicy::of(&version.spec).is_helm_release {
        if pass.subject.driver().stores_state || pass.subject.is_root() {
            // Its render will need the key, which is asked for together with the records.
            let _ = pass.reads.key();
        }
        accepted.helm = revision::next_helm_release(
            &pass.subject,
            &pass.reads,
            &mut pass.writes,
            &mut pass.findings,
            plans.first(),
            proposal.values,
        )?;
    }
    state::add_revision(
        &mut pass.subject,
        &mut pass.writes,
        version,
        accepted,
        proposal.values,
        plans.first(),
        changed,
    )?;
    if !plans.is_empty() {
        let first = plans.remove(0);
        // A request for the very plan that the change runs is met by that run.
        if pass.subject.spec().plan_execution.plan_name == first && pass.subject.revision() == 1 {
            pass.subject.see_execution();
        }
        let run = NewRun { plan: &first, kind: RunKind::Change, queued: plans };
        start::start_run(
            &mut pass.subject,
            &mut pass.inventory,
            &mut pass.children,
            &mut pass.findings,
            version,
            run,
        );
    }
    Ok(())
}

/// The plan that makes up for one that never completed.
fn owed_plan(subject: &Subject, version: &PublishedVersion) -> String {
    let candidates: &[&str] = match subject.accepted() {
        Some(accepted) if accepted.deployed && !accepted.upgraded => {
            &[plan_name::UPGRADE, plan_name::UPDATE]
        }
        Some(accepted)
            if accepted.deployed && PackagePolicy::of(&version.spec).has_install_hooks =>
        {
            &[plan_name::UPDATE]
        }
        _ => &[],
    };
    admit::first_of(&version.spec, candidates)
}

pub(crate) fn take_request(
    subject: &mut Subject,
    inventory: &mut Inventory,
    children: &mut Children,
    findings: &mut Findings,
    version: &PublishedVersion,
) {
    if !subject.has_new_request() {
        return;
    }
    subject.see_request();
    if !subject.spec().request.retry {
        return;
    }
    children.restart_clocks(subject.now());
    if subject.is_running() {
        return subject.restart_clocks();
    }
    let run = subject.run().cloned().unwrap_or_default();
    let leaving = subject.is_leaving();
    if run.status == ExecutionStatus::FatalError && (run.kind == RunKind::Cleanup) == leaving {
        subject.reopen_run();
    } else if subject.standing_fault().is_some() && !leaving {
        let plan = owed_plan(subject, version);
        let run = NewRun::of(&plan, RunKind::Change);
        start::start_run(subject, inventory, children, findings, version, run);
    }
}

/// A Secret of values that the command line or a parent made is this Instance's to forget.
fn keep_values_secrets(subject: &mut Subject) {
    for source in &subject.spec().parameters_from {
        if let Some(secret) = source.values_secret_of(subject.name()) {
            subject.keep(secret);
        }
    }
}

fn is_version(accepted: &Accepted, version: &PublishedVersion) -> bool {
    accepted.operator_version == version.name
        && accepted.operator_version_namespace == version.namespace
}
