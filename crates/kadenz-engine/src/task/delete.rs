//! Tasks that delete objects: Delete, a Toggle that is off, and the end of a chart.

use kadenz_api::{Task, TaskSite, reason, task_kind};
use kadenz_object as object;
use kadenz_object::guard::Consent;
use kadenz_object::{Observed, Target, is_data, is_namespace_or_crd};

use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, Stop, all};
use crate::{Fault, Write};

impl Pass<'_> {
    pub(super) fn delete_task(&mut self, inputs: &Inputs, site: &TaskSite, task: &Task) -> Flow {
        let drafts = self.drafts(inputs, site, task, false)?;
        let placed = all(drafts.iter().map(|draft| match self.place(draft) {
            // A kind that Kubernetes has dropped for good has no objects left.
            Err(Stop::Fatal(_)) => Ok(None),
            other => other,
        }))?;
        let targets: Vec<_> = placed
            .iter()
            .flatten()
            .map(|it| Target::new(object::id_of(it), object::version_of(it)))
            .collect();
        let lives = all(targets.iter().map(|target| self.object(target)))?;
        let mut doomed = Vec::new();
        for (target, live) in targets.iter().zip(&lives) {
            let id = &target.id;
            let Some(live) = live else {
                self.strike_off(id);
                self.children.remove(id);
                continue;
            };
            let sharing =
                self.foundation_users(id, Some(&**live).filter(|_| is_namespace_or_crd(id)));
            let owner = self.owner(id, live);
            let is_spared = object::is_kept(&live.value)
                || sharing.standalone
                || !self.other_users(&sharing)?.is_empty()
                // The package names the object, and a StatefulSet's claims are not it.
                || (owner.is_ours() && self.examine(target, live, Consent::naming(id))?.is_err());
            if is_spared {
                self.inventory.entry(id.clone()).and_modify(|entry| entry.tasks.clear());
                continue;
            }
            // Taking over what the package applies is no licence to delete what it does not.
            if owner.is_ours() {
                doomed.push((target, live));
                continue;
            }
            let message = format!("cannot delete {id:#}: it belongs to {owner}");
            // Turning ours off is how a user brings their own.
            if task.kind != task_kind::TOGGLE {
                let hint = "delete it yourself, then run `kadenz resume`";
                return Err(Fault::new(reason::CONFLICT, message).hint(hint).into());
            }
            self.event(true, reason::CONFLICT, &message);
        }
        self.disclaim(&task.name, |_| true);
        all(doomed.into_iter().map(|(target, live)| self.delete(target, live))).map(drop)
    }

    /// Done once the server has taken the request. With `exactly`, it is refused if the object has
    /// changed since it was seen.
    pub(crate) fn start_deleting(
        &mut self,
        target: &Target,
        live: &Observed,
        exactly: bool,
    ) -> Flow {
        if live.is_terminating() {
            return Ok(());
        }
        let resource_version = exactly.then(|| live.resource_version().into());
        let write =
            Write::Delete { target: target.clone(), uid: live.uid().into(), resource_version };
        self.perform(format_args!("delete {:#}", target.id), live.uid(), write).map(drop)
    }

    /// Never done: a later pass finds the object gone.
    pub(crate) fn delete(&mut self, target: &Target, live: &Observed) -> Flow {
        // Another user may be joining a Namespace or CRD.
        self.start_deleting(target, live, is_namespace_or_crd(&target.id))?;
        let finalizers = live.value["metadata"]["finalizers"].as_array().into_iter().flatten();
        let held: Vec<_> = finalizers
            .filter_map(|it| it.as_str())
            .filter(|it| *it != "foregroundDeletion")
            .collect();
        let by = if held.is_empty() {
            String::new()
        } else {
            format!(", and is held by {}", held.join(", "))
        };
        Err(self.wait(&target.id, format!("it is being deleted{by}")))
    }

    /// Between a chart's delete hooks, its own objects go.
    pub(super) fn remove_chart_objects(&mut self) -> Flow {
        let own = self.inventory.values().filter(|it| {
            !it.incidental && !is_data(&it.object) && !is_namespace_or_crd(&it.object)
        });
        let ids = own.map(|entry| entry.object.clone()).collect();
        self.remove_in_order(ids)
    }
}
