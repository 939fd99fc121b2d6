//! Removes an Instance: `cleanup`, its objects, its claims, its dependencies, its CRDs and
//! Namespaces, and last itself. All but `cleanup` needs only the status.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_api::ExecutionStatus::{Complete, FatalError};
use kadenz_api::names::{annotation, label};
use kadenz_api::{
    ChildRecord, InventoryEntry, ObjectId, Run, RunKind, Sharing, build, plan_name, reason,
};
use kadenz_object as object;
use kadenz_object::{Observed, Target, is_crd, is_data, is_namespace, is_namespace_or_crd, pods};
use serde_json::Value;

use crate::conditions::{Verdict, abridge};
use crate::pass::{Flow, Pass, Stop, all, ask};
use crate::{Fault, Query, Write};

impl Pass<'_> {
    pub(crate) fn tear_down(&mut self) -> Flow<Verdict> {
        let deleted = self.instance.metadata.deletion_timestamp.is_some();
        if deleted && ask!(self, Flag, Query::NamespaceTerminating(self.namespace().into()))? {
            self.abandon()?;
            return self.finish(None);
        }
        self.refuse_if_in_use()?;
        self.run_cleanup()?;
        self.list_helms_additions()?;
        self.remember_children()?;
        self.replace_lost_renders()?;
        match self.list_claims() {
            // They would be listed only to be reported.
            Err(Stop::Retry(_)) if self.instance.spec.request.orphan => {}
            listed => listed?,
        }
        let own = ObjectId::new("", "Namespace", "", self.namespace());
        let mut objects = self.recorded(|id| !is_data(id) && !is_namespace_or_crd(id));
        objects.extend(self.children.select(|record| record.task).iter().map(ChildRecord::id));
        self.remove_in_order(objects)?;
        self.leave_helm_release()?;
        self.remove_in_order(self.recorded(is_data))?;
        self.remove_in_order(self.recorded(is_crd))?;
        self.retire_dependencies(|_| true, &BTreeMap::new())?;
        self.bequeath()?;
        self.remove_in_order(self.recorded(|id| is_namespace(id) && *id != own))?;
        if self.instance.spec.request.purge {
            let live = match self.glance(&Target::new(own.clone(), "v1")) {
                // Rights in a namespace need not show the Namespace itself.
                Err(Stop::Retry(_)) if !self.inventory.contains_key(&own) => None,
                live => live?,
            };
            if let Some(live) = live
                && self.purges(&own, &live)?
            {
                return self.finish(Some(live.uid().into()));
            }
        }
        self.remove(&own)?;
        self.finish(None)
    }

    fn recorded(&self, wanted: impl Fn(&ObjectId) -> bool) -> Vec<ObjectId> {
        self.inventory.keys().filter(|id| wanted(id)).cloned().collect()
    }

    fn refuse_if_in_use(&mut self) -> Flow {
        let sharing = Sharing::of(self.instance);
        let users = if sharing.closed { Vec::new() } else { self.other_users(&sharing)? };
        if users.is_empty() {
            return Ok(());
        }
        let names: Vec<_> =
            users.iter().map(|user| format!("{}/{}", user.namespace, user.name)).collect();
        let fault =
            Fault::new(reason::IN_USE, format!("it is still used by {}", abridge(&names, ", ")));
        Err(fault.hint("uninstall them first").into())
    }

    fn run_cleanup(&mut self) -> Flow {
        // Should the removal be called off, only a whole deploy brings the Instance back.
        self.status.accepted.iter_mut().for_each(|it| (it.deployed, it.applied) = (false, false));
        self.status.run.take_if(|run| run.kind != RunKind::Cleanup);
        let request = &self.instance.spec.request;
        let skips = request.skip_cleanup
            || request.orphan
            || self.leaves_release_to_helm()
            || self.status.run.iter().any(|run| run.status == Complete);
        let release = if skips { None } else { self.accepted_release()? };
        let release = release.map(|release| self.with_delete_hooks(release));
        let Some(release) =
            release.filter(|release| release.spec.plans.contains_key(plan_name::CLEANUP))
        else {
            self.status.run.take_if(|run| run.status != Complete);
            return Ok(());
        };
        let mut inputs = self.accepted_inputs(release.clone())?;
        // A plan that never began made nothing, and may not render without its dependencies.
        if self.status.run.is_none() {
            let waits = self.waits.len();
            let began = self
                .status
                .plan_status
                .values()
                .any(|plan| plan.started_at.is_some() || plan.status == Complete);
            // It would undo what now serves another part, as after a rename.
            let has_heir = self.has_handed_over()?;
            let read = if has_heir { Err(Stop::Wait) } else { self.read_dependencies(&mut inputs) };
            match read {
                Ok(()) if began => {
                    self.start_run(&release, plan_name::CLEANUP, RunKind::Cleanup, Vec::new())
                }
                Ok(()) | Err(Stop::Wait) => {
                    self.waits.truncate(waits);
                    if began {
                        // For good, or it would start once the missing child's record is dropped.
                        self.status.run = Some(build!(Run {
                            plan: plan_name::CLEANUP,
                            kind: RunKind::Cleanup,
                            status: Complete
                        }));
                        self.record();
                        let why = match has_heir {
                            true => "another part has its objects now",
                            false => "a dependency is missing",
                        };
                        self.event(
                            true,
                            "CleanupSkipped",
                            &format!("plan cleanup is skipped, since {why}"),
                        );
                    }
                    return Ok(());
                }
                Err(stop) => return Err(stop),
            }
        }
        self.take_request(&release);
        let asked = self.execution_token().filter(|it| *it != self.status.execution_seen);
        if let Some(token) =
            asked.filter(|_| self.instance.spec.plan_execution.plan_name == plan_name::CLEANUP)
        {
            self.status.execution_seen = token;
            self.reopen_run();
        }
        if self.is_running() {
            self.run_plan(&mut inputs)?;
        }
        match self.status.run.as_ref().filter(|run| run.status == FatalError) {
            Some(run) => Err(Fault::new(&run.reason, &run.message).into()),
            None => Ok(()),
        }
    }

    /// Records the claims that our StatefulSets made, before the StatefulSets are gone.
    fn list_claims(&mut self) -> Flow {
        let sets = self.inventory.values().filter(|it| !it.claim_prefixes.is_empty());
        let sets: Vec<_> = sets.chain(&self.status.former_sets).cloned().collect();
        let mut namespaces: BTreeSet<_> =
            sets.iter().map(|set| set.object.namespace.as_str()).collect();
        // A StatefulSet that an earlier version had has left its labels on its claims.
        namespaces.extend(self.instance.spec.request.delete_data.then_some(self.namespace()));
        let lists = all(namespaces
            .iter()
            .map(|namespace| self.list("v1", "PersistentVolumeClaim", namespace)))?;
        let mut foreign = Vec::new();
        if lists.iter().any(|claims| !claims.is_empty()) {
            for namespace in namespaces {
                foreign.extend(self.foreign_sets(namespace)?);
            }
        }
        for claim in lists.iter().flat_map(|claims| claims.iter()) {
            let id = object::id_of(claim);
            let named = sets.iter().any(|set| pods::is_claim_of(set, &id));
            let labelled = object::label(claim, label::INSTANCE) == Some(self.name())
                && (object::label(claim, label::HERITAGE) == Some("kudo")
                    || object::annotation(claim, annotation::OWNER).is_some());
            let is_done = self.status.retained.contains(&id)
                || !object::text(claim, "/metadata/deletionTimestamp").is_empty();
            if (named || (labelled && id.namespace == self.namespace()))
                && !is_done
                && !foreign.iter().any(|set| pods::is_claim_of(set, &id))
                && !self.inventory.contains_key(&id)
            {
                let uid = object::text(claim, "/metadata/uid");
                self.inventory.insert(
                    id.clone(),
                    build!(InventoryEntry {
                        object: id,
                        version: "v1",
                        uid,
                        incidental: true,
                        adopted: true
                    }),
                );
                self.record();
            }
        }
        Ok(())
    }

    /// The StatefulSets that stay, such as one that is kept, or that another Instance took over.
    fn foreign_sets(&mut self, namespace: &str) -> Flow<Vec<InventoryEntry>> {
        let sets = match self.instance.spec.request.delete_data {
            true => self.list("apps/v1", "StatefulSet", namespace)?,
            false => self.list_if_allowed("apps/v1", "StatefulSet", namespace)?,
        };
        let is_foreign = |set: &&Value| {
            let id = object::id_of(set);
            let is_spared = self.status.retained.contains(&id) || self.is_spared_outright(set);
            !self.owner(&id, &Observed::whole((*set).clone())).is_ours()
                || (is_spared && !self.is_orphaning())
        };
        let entry = |set| {
            build!(InventoryEntry {
                object: object::id_of(set),
                claim_prefixes: pods::claim_prefixes(set)
            })
        };
        Ok(sets.iter().filter(is_foreign).map(entry).collect())
    }

    /// The namespace is going, and with it perhaps our rights. What lies outside it gets one try.
    fn abandon(&mut self) -> Flow {
        let mut outside =
            self.recorded(|id| id.namespace != self.namespace() && !is_namespace_or_crd(id));
        outside.extend(
            self.children.select(|it| it.namespace != self.namespace()).iter().map(ChildRecord::id),
        );
        for id in outside {
            if let Err(Stop::Retry(_) | Stop::Fatal(_)) = self.remove(&id) {
                self.retain(&id);
            }
        }
        if self.acting() || !self.asks.is_empty() {
            return Err(Stop::Wait);
        }
        let own = ObjectId::new("", "Namespace", "", self.namespace());
        self.recorded(|id| is_namespace_or_crd(id) && *id != own)
            .iter()
            .for_each(|id| self.retain(id));
        self.status.retained.retain(|id| id.namespace != own.name);
        let left: Vec<_> = self.status.retained.iter().map(|id| format!("{id:#}")).collect();
        if !left.is_empty() {
            self.event(
                true,
                "LeftBehind",
                &format!("the namespace was deleted, and this is left: {}", left.join(", ")),
            );
        }
        Ok(())
    }

    fn finish(&mut self, namespace_uid: Option<String>) -> Flow<Verdict> {
        if self.acting() {
            return Err(Stop::Wait);
        }
        // Whoever follows the Instance learns from its last status what stays.
        self.decision.record_first |= !self.status.retained.is_empty();
        self.perform("delete the Instance", "", Write::Finish { namespace_uid })?;
        Ok(Verdict::Leaving)
    }
}
