//! The end of a release: its records go with the Instance, or with `--orphan` it becomes Helm's.

use kadenz_api::names::label;
use kadenz_object::{self as object, Observed, Target, fields, tidy};
use serde_json::json;

use super::record::{self, Record};
use super::{history, revision, takeover};
use crate::action_id::{ActionId, Purpose};
use crate::decision::Write;
use crate::ownership;
use crate::pass::{Reads, Subject, Writes};
use crate::stop::{Flow, Stop, all};

pub(crate) fn leave_helm_release(subject: &Subject, reads: &Reads, writes: &mut Writes) -> Flow {
    let helm = subject.helm_release();
    // Until a takeover has succeeded, the records are still Helm's.
    let is_ours = helm.recorded || (helm.owned && helm.deployed.is_some());
    if !is_ours || !subject.driver().stores_state {
        return Ok(());
    }
    let records = revision::helm_records(reads)?.unwrap_or_default();
    writes.new_lane();
    if !subject.spec().request.orphan {
        return history::delete_records(writes, records.iter());
    }

    if let Some(last) = record::in_force(&records).last().filter(|it| it.is_by_kadenz()) {
        match hand_to_helm(subject, reads, writes, last) {
            // Helm then goes on client-side, which needs no fields of its own.
            Err(Stop::Retry(_)) => {}
            flow => flow?,
        }
    }
    all(records.iter().map(|record| {
        let references = subject.references_without_ours(&record.secret);
        if references.is_none() && object::label(&record.secret, label::MANAGED).is_none() {
            return Ok(());
        }
        let mut changes = json!({"labels": {label::MANAGED: null}});
        if let Some(references) = references {
            changes["ownerReferences"] = references.into();
        }
        ownership::let_go(
            subject,
            writes,
            &record.target(),
            &Observed::slim(record.secret.clone()),
            changes,
        )
    }))
    .map(drop)
}

/// Leaves the release as if Helm had applied it server-side: Helm then meets no conflict, and
/// takes `--force-conflicts`, which it refuses for a client-side release.
fn hand_to_helm(subject: &Subject, reads: &Reads, writes: &mut Writes, last: &Record) -> Flow {
    let Some(patch) = last.as_server_side() else { return Ok(()) };
    let objects = takeover::objects_of(subject, reads, std::iter::once(last))?;
    all(objects.into_iter().map(|mut object| {
        tidy::tidy(&mut object);
        let target = Target::new(object::id_of(&object), object::version_of(&object));
        let live =
            reads.fresh(&target)?.filter(|it| ownership::owner(subject, &target.id, it).is_ours());
        let Some(live) = live else { return Ok(()) };
        let Some(managers) = fields::managers_for_helm(&live.value, &object) else {
            return Ok(());
        };
        writes.new_lane();
        writes.patch_metadata(
            &target,
            &live,
            json!({"managedFields": managers}),
            Purpose::HandToHelm,
        )
    }))?;
    let write = Write::Patch { target: last.target(), patch };
    writes.perform(ActionId::HandRecordToHelm(last.target().id), write)
}
