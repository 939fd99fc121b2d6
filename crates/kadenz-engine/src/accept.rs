//! Takes in a new spec and a new request.

use std::sync::Arc;

use kadenz_api::{Accepted, ExecutionStatus, RunKind, names, plan_name, reason};
use kadenz_object::{PublishedVersion, hash, patch};

use crate::Fault;
use crate::admit::{self, Proposal};
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, Stop};
use crate::values::Values;

impl Pass<'_> {
    /// Gives the inputs of the accepted spec, and whether a newer spec waits behind the running plan.
    pub(crate) fn accept(&mut self) -> Flow<(Inputs, bool)> {
        let request = &self.instance.spec.request;
        if request.cancel && request.id != self.status.request_seen && self.is_running() {
            let fault = Fault::new(reason::CANCELLED, "the plan was cancelled");
            self.fail_run(fault.hint("`kadenz resume` carries on from where it stopped"));
        }
        let release = self.wanted_release()?;
        let values = self.values_of(self.instance, &release.spec)?;
        let last = self.status.accepted.clone();
        let upgrade = last.as_ref().is_some_and(|last| !is_release(last, &release));
        let earlier = if upgrade { self.accepted_release()? } else { None };
        let keyed =
            !values.secret.is_empty() || last.iter().any(|it| !it.secret_parameters.is_empty());
        let key = if keyed { Some(self.key()?) } else { None };
        let proposal = Proposal {
            spec: &release.spec,
            values: &values,
            last: last.as_ref(),
            upgrade,
            earlier: earlier.as_ref().map(|release| &release.spec),
            rollback: request.rollback_to != 0 && request.id != self.status.request_seen,
            key: key.as_ref().map(|key| key.as_slice()),
        };
        let patched = last.as_ref().is_some_and(|last| last.patches != self.patches_hash());
        let changed = proposal.changed();
        let from_helm = self.replaces_helm_release(&release)?;
        let is_whole = patched || self.must_regenerate();
        if last.is_none() || from_helm || upgrade || is_whole || !changed.is_empty() {
            proposal.check()?;
            self.check_patch_forms()?;
            let mut plans = proposal.plans(is_whole)?;
            if self.must_wait_for_run(&plans) {
                return Ok((
                    self.inputs(earlier.unwrap_or_else(|| release.clone()), &values)?,
                    true,
                ));
            }
            if from_helm {
                plans = vec![admit::first_of(&release.spec, &[plan_name::UPGRADE])];
            }
            self.begin_revision(&release, &proposal, plans, changed)?;
        } else if let Some(accepted) = &mut self.status.accepted {
            // A value may have moved into a Secret, or out of one.
            proposal.pin(accepted);
        }
        self.take_request(&release);
        self.keep_values_secrets();
        Ok((self.inputs(release, &values)?, false))
    }

    pub(crate) fn wanted_release(&mut self) -> Flow<Arc<PublishedVersion>> {
        let (namespace, name) = self.instance.version_key();
        let found = if name.is_empty() { None } else { self.release(namespace, name)? };
        found.ok_or_else(|| missing_release(namespace, name).into())
    }

    pub(crate) fn accepted_release(&mut self) -> Flow<Option<Arc<PublishedVersion>>> {
        let Some(accepted) = self.status.accepted.clone() else { return Ok(None) };
        self.release(&accepted.operator_version_namespace, &accepted.operator_version)
    }

    fn must_regenerate(&self) -> bool {
        let asked = &self.instance.spec.request.regenerate;
        !asked.is_empty() && self.status.accepted.as_ref().is_none_or(|it| it.regenerated != *asked)
    }

    fn patches_hash(&self) -> String {
        let patches = &self.instance.spec.patches;
        if patches.is_empty() { String::new() } else { hash::short(None, patches) }
    }

    fn check_patch_forms(&self) -> Result<(), Fault> {
        self.instance.spec.patches.iter().zip(1..).try_for_each(|(patch, number)| {
            let fault =
                |cause| Fault::new(reason::INVALID_SPEC, format!("patch {number}: {cause}"));
            patch::check(patch).map_err(fault)
        })
    }

    /// A new spec supersedes a deploy, update or upgrade, and a plan that it triggers anew.
    fn must_wait_for_run(&self, plans: &[String]) -> bool {
        self.status.run.as_ref().is_some_and(|run| {
            let retriggered = run.kind == RunKind::Change && plans.contains(&run.plan);
            !run.status.is_terminal() && !plan_name::is_lifecycle(&run.plan) && !retriggered
        })
    }

    /// Taking over a release that Helm installed is an upgrade, so install hooks must not run.
    fn replaces_helm_release(&mut self, release: &PublishedVersion) -> Flow<bool> {
        let request = &self.instance.spec.request;
        let is_new = request.id != self.status.request_seen;
        let is_due = self.status.accepted.as_ref().is_none_or(|it| is_new && !it.deployed);
        if !request.take_over || !is_due || !admit::is_chart(&release.spec) {
            return Ok(false);
        }
        self.has_helm_release()
    }

    /// The next revision, before it is stored.
    pub(crate) fn next_accepted(
        &self,
        release: &PublishedVersion,
        proposal: &Proposal,
    ) -> Accepted {
        let mut accepted = proposal.last.cloned().unwrap_or_default();
        accepted.revision += 1;
        accepted.operator = release.spec.operator.name.clone();
        accepted.version = release.spec.version.clone();
        accepted.app_version = release.spec.app_version.clone();
        accepted.operator_version = release.name.clone();
        accepted.operator_version_namespace = release.namespace.clone();
        accepted.patches = self.patches_hash();
        accepted.request.clear();
        if self.must_regenerate() {
            (accepted.render_epoch, accepted.regenerating) = (accepted.render_epoch + 1, true);
            accepted.regenerated.clone_from(&self.instance.spec.request.regenerate);
        }
        accepted.upgraded &= !proposal.upgrade;
        proposal.pin(&mut accepted);
        accepted
    }

    fn begin_revision(
        &mut self,
        release: &PublishedVersion,
        proposal: &Proposal,
        mut plans: Vec<String>,
        changed: Vec<String>,
    ) -> Result<(), Stop> {
        let mut accepted = self.next_accepted(release, proposal);
        // What the last spec still had to run is not lost, unless a whole deploy or upgrade follows.
        if let Some(run) =
            self.status.run.as_ref().filter(|_| accepted.upgraded && !accepted.applied)
        {
            let again = match run.kind {
                RunKind::Change => {
                    (run.status != ExecutionStatus::Complete).then(|| run.plan.clone())
                }
                _ => Some(self.owed_plan(release)),
            };
            plans = again.into_iter().chain(run.queued.clone()).chain(plans).collect();
        }
        let mut seen = std::collections::BTreeSet::new();
        plans.retain(|plan| seen.insert(plan.clone()));
        accepted.applied &= plans.is_empty();
        if admit::is_chart(&release.spec) {
            accepted.helm = self.next_helm_release(plans.first(), proposal.values)?;
        }
        self.add_revision(release, accepted, proposal.values, plans.first(), changed)?;
        if !plans.is_empty() {
            let first = plans.remove(0);
            // A request for the very plan that the change runs is met by that run.
            if self.instance.spec.plan_execution.plan_name == first && self.revision() == 1 {
                self.status.execution_seen = self.execution_token().unwrap_or_default();
            }
            self.start_run(release, &first, RunKind::Change, plans);
        }
        Ok(())
    }

    /// The plan that makes up for one that never completed.
    fn owed_plan(&self, release: &PublishedVersion) -> String {
        let candidates: &[&str] = match &self.status.accepted {
            Some(accepted) if accepted.deployed && !accepted.upgraded => {
                &[plan_name::UPGRADE, plan_name::UPDATE]
            }
            Some(accepted) if accepted.deployed && admit::is_chart(&release.spec) => {
                &[plan_name::UPDATE]
            }
            _ => &[],
        };
        admit::first_of(&release.spec, candidates)
    }

    pub(crate) fn take_request(&mut self, release: &PublishedVersion) {
        let request = &self.instance.spec.request;
        if request.id == self.status.request_seen {
            return;
        }
        self.status.request_seen = request.id.clone();
        self.status.evicted.clear();
        if let Some(accepted) = &mut self.status.accepted {
            accepted.request = request.id.clone();
        }
        if !request.retry {
            return;
        }
        self.children.restart_clocks(self.now);
        if self.is_running() {
            return self.restart_clocks();
        }
        let run = self.status.run.clone().unwrap_or_default();
        let leaving = self.instance.is_leaving();
        if run.status == ExecutionStatus::FatalError && (run.kind == RunKind::Cleanup) == leaving {
            self.reopen_run();
        } else if self.standing_fault().is_some() && !leaving {
            self.start_run(release, &self.owed_plan(release), RunKind::Change, Vec::new());
        }
    }

    /// A Secret of values that the command line or a parent made is this Instance's to forget.
    fn keep_values_secrets(&mut self) {
        let prefix = names::state_secret(self.name(), "values-");
        for source in &self.instance.spec.parameters_from {
            if let Some(secret) =
                source.secret_ref.as_ref().filter(|it| it.name.starts_with(&prefix))
            {
                self.keep(&secret.name);
            }
        }
    }

    /// The inputs of the accepted spec, for `cleanup`. Secret values that are gone read as empty.
    pub(crate) fn accepted_inputs(&mut self, release: Arc<PublishedVersion>) -> Flow<Inputs> {
        let waits = self.waits.len();
        let values = match self.values_of(self.instance, &release.spec) {
            Err(Stop::Wait | Stop::Fatal(_)) => Values::default(),
            other => other?,
        };
        self.waits.truncate(waits);
        self.inputs(release, &values)
    }
}

fn is_release(accepted: &Accepted, release: &PublishedVersion) -> bool {
    accepted.operator_version == release.name
        && accepted.operator_version_namespace == release.namespace
}

pub(crate) fn missing_release(namespace: &str, name: &str) -> Fault {
    let message = format!("OperatorVersion {namespace}/{name} does not exist");
    Fault::new(reason::INVALID_OPERATOR_VERSION, message)
        .hint("publish it with `kadenz install <package> --skip-instance`")
}
