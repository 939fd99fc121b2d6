//! The end of a release: its records go with the Instance, or with `--orphan` it becomes Helm's.

use kadenz_api::names::label;
use kadenz_object as object;
use kadenz_object::{Observed, Target, fields, tidy};
use serde_json::json;

use super::record::{self, Record};
use crate::Write;
use crate::pass::{Flow, Pass, Stop, all};

impl Pass<'_> {
    pub(crate) fn leave_helm_release(&mut self) -> Flow {
        let helm = self.helm_release();
        // Until a takeover has succeeded, the records are still Helm's.
        let is_ours = helm.recorded || (helm.owned && helm.deployed.is_some());
        if !is_ours || self.rehearsing() {
            return Ok(());
        }
        let records = self.helm_records()?.unwrap_or_default();
        self.new_lane();
        if !self.instance.spec.request.orphan {
            return self.delete_records(records.iter());
        }

        if let Some(last) = record::in_force(&records).last().filter(|it| it.is_by_kadenz()) {
            match self.hand_to_helm(last) {
                // Helm then goes on client-side, which needs no fields of its own.
                Err(Stop::Retry(_)) => {}
                flow => flow?,
            }
        }
        all(records.iter().map(|record| {
            let references = self.references_without_ours(&record.secret);
            if references.is_none() && object::label(&record.secret, label::MANAGED).is_none() {
                return Ok(());
            }
            let mut changes = json!({"labels": {label::MANAGED: null}});
            if let Some(references) = references {
                changes["ownerReferences"] = references.into();
            }
            self.let_go(&record.target(), &Observed::slim(record.secret.clone()), changes)
        }))
        .map(drop)
    }

    /// Leaves the release as if Helm had applied it server-side: Helm then meets no conflict, and
    /// takes `--force-conflicts`, which it refuses for a client-side release.
    fn hand_to_helm(&mut self, last: &Record) -> Flow {
        let Some(patch) = last.as_server_side() else { return Ok(()) };
        let objects = self.objects_of(std::iter::once(last))?;
        all(objects.into_iter().map(|mut object| {
            tidy::tidy(&mut object);
            let target = Target::new(object::id_of(&object), object::version_of(&object));
            let live = self.glance(&target)?.filter(|it| self.owner(&target.id, it).is_ours());
            let Some(live) = live else { return Ok(()) };
            let Some(managers) = fields::managers_for_helm(&live.value, &object) else {
                return Ok(());
            };
            self.new_lane();
            self.patch_metadata(&target, &live, json!({"managedFields": managers}), "give Helm")
        }))?;
        let write = Write::Patch { target: last.target(), patch };
        self.perform(format_args!("give Helm {:#}", last.target().id), "", write).map(drop)
    }
}
