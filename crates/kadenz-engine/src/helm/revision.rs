//! Numbers a chart's revisions as Helm would, after those that the release already has.

use kadenz_api::{HelmRelease, plan_name};

use super::record::{self, Record};
use super::takeover;
use crate::pass::{Findings, Reads, Subject, Writes};
use crate::stop::Flow;
use crate::values::Values;

pub(super) const FORBIDDEN: &str = "its account may not read and write Secrets";

/// The records of the release of our name, oldest first; `None` if we may not list them.
pub(super) fn helm_records(reads: &Reads) -> Flow<Option<Vec<Record>>> {
    if !reads.may_list_helm_secrets() {
        return Ok(None);
    }
    let mut records: Vec<_> = reads.helm_secrets()?.iter().filter_map(Record::of).collect();
    records.sort_by_key(|record| record.revision);
    Ok(Some(records))
}

/// Whether Helm has a release of our name that is not uninstalled.
pub(crate) fn has_helm_release(reads: &Reads) -> Flow<bool> {
    // To take over what cannot be read would be to guess its values, so a refusal is an error.
    reads.helm_secrets()?;
    Ok(!record::in_force(&helm_records(reads)?.unwrap_or_default()).is_empty())
}

/// The revision that follows the accepted one, and begins with `plan`.
pub(crate) fn next_helm_release(
    subject: &Subject,
    reads: &Reads,
    writes: &mut Writes,
    findings: &mut Findings,
    plan: Option<&String>,
    values: &Values,
) -> Flow<HelmRelease> {
    let (last, request) = (subject.helm_release(), &subject.spec().request);
    let is_new = subject.has_new_request() || subject.accepted().is_none();
    let listed = helm_records(reads)?;
    let records = listed.as_deref().unwrap_or_default();
    let in_force = record::in_force(records);

    // Format revision 1 kept no count of its own, and left Helm's records where it found them.
    let was_deployed = subject.accepted().is_some_and(|it| it.deployed);
    let is_migrating = last.revision == 0 && was_deployed;
    let counted = if last.revision == 0 { subject.revision() } else { last.revision };
    let is_helms =
        in_force.last().is_some_and(|it| !it.is_by_kadenz() && it.revision >= last.revision);
    let takes_over = is_new && request.take_over && !in_force.is_empty();
    let owned = last.owned || takes_over || is_migrating;
    let is_anothers = is_helms && !owned;
    let newest = records.last().filter(|_| !is_anothers).map_or(0, |record| record.revision);

    let mut next = last.clone();
    next.revision = counted.max(newest).saturating_add(1);
    next.upgrade = plan.is_some_and(|plan| plan != plan_name::DEPLOY);
    next.rollback = is_new && request.rollback_to != 0;
    next.owned = owned;
    next.follows_helm |= is_helms && owned && !is_migrating;
    (next.deployed, next.unrecorded) = Default::default();
    if let Some(current) = in_force.first().filter(|_| takes_over && !was_deployed) {
        next.follows_helm = true;
        takeover::take_over_values(subject, writes, findings, current, values, &mut next)?;
    }

    let obstacle = match listed {
        None => FORBIDDEN,
        Some(_) if is_anothers => "Helm has another release of this name",
        Some(_) => return Ok(next),
    };
    if subject.spec().policy.helm.record != Some(false) {
        warn_unrecorded(subject, findings, obstacle);
    }
    next.unrecorded = obstacle.into();
    Ok(next)
}

pub(super) fn warn_unrecorded(subject: &Subject, findings: &mut Findings, obstacle: &str) {
    let message = format!(
        "{} gets no Helm release record, since {obstacle}; --no-helm-record asks for none",
        subject.name()
    );
    findings.warn("HelmRecordSkipped", &message);
}
