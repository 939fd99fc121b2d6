//! Which renders an Instance looks back on, and what it leaves of them when it is removed.

use std::collections::BTreeSet;
use std::sync::Arc;

use kadenz_api::{Instance, InventoryEntry, ObjectId, Sharing, StoredSecret, names};
use kadenz_object as object;
use kadenz_object::{bequest_secret, pods};
use serde_json::{Value, json};

use super::{Continuity, Lineage};
use crate::ownership::reference_to;
use crate::pass::{Flow, Pass, all};
use crate::{Source, Write};

const CLAIM: &str = "PersistentVolumeClaim";

/// Format revision 1 gave this revision to the renders of parameter files, to keep them for good.
const FOR_GOOD: u32 = i32::MAX as u32;

impl Pass<'_> {
    /// The stored renders, the last used first.
    fn renders(&self) -> Vec<&StoredSecret> {
        let prefixes = ["render-", "chart-"].map(|it| names::state_secret(self.name(), it));
        let is_render =
            |it: &&StoredSecret| prefixes.iter().any(|prefix| it.name.starts_with(prefix));
        let mut renders: Vec<_> = self.status.stored.iter().rev().filter(is_render).collect();
        renders.sort_by_key(|it| std::cmp::Reverse(it.revision % FOR_GOOD));
        renders
    }

    /// The last render of each template, and those of which the template is not known.
    pub(crate) fn latest_renders(&self) -> Vec<&StoredSecret> {
        let (mut renders, mut seen) = (self.renders(), BTreeSet::new());
        renders.retain(|it| it.source.is_empty() || seen.insert(&it.source));
        renders
    }

    pub(crate) fn lineage(&self, source: &Source) -> Lineage {
        let (Some(accepted), Some(label)) = (&self.status.accepted, source.label()) else {
            return Lineage::default();
        };
        let epoch = accepted.render_epoch;
        let mut latest = self.latest_renders();
        latest.retain(|it| !accepted.regenerating || it.epoch == epoch);
        let own = latest.iter().copied().find(|it| it.source == label);

        let continuity = match source {
            _ if accepted.regenerating => Continuity::Regenerate,
            Source::Chart(input) => {
                let was_rendered = latest.iter().any(|it| it.revision >= input.rendered_in);
                let is_new = input.is_upgrade && !accepted.helm.rollback && !was_rendered;
                if is_new && input.rendered_in > 1 { Continuity::Redraw } else { Continuity::Keep }
            }
            _ => Continuity::Keep,
        };
        let is_applied = |render: &&StoredSecret| {
            let mut written = self.inventory.values().filter(|entry| !entry.uid.is_empty());
            matches!(source, Source::ParameterFile(_))
                || written.any(|entry| entry.renders.contains(&render.name))
        };
        // A Secret may have come from another file, or have been switched off in a chart.
        let earlier = match source {
            Source::Chart(_) => self.renders(),
            _ => own.map_or(latest, |own| vec![own]),
        };
        Lineage {
            continuity,
            epoch,
            earlier: earlier.iter().map(|it| it.name.clone()).collect(),
            in_force: own.filter(is_applied).map(|it| it.name.clone()),
            adopts: self.instance.spec.request.take_over,
            ..Lineage::default()
        }
    }

    /// Notes that the current revision uses a stored render.
    pub(crate) fn keep_render(&mut self, name: &str, source: &str, epoch: u32) {
        self.keep(name);
        let revision = self.revision();
        for stored in self.status.stored.iter_mut().filter(|stored| stored.name == name) {
            (stored.source, stored.epoch, stored.revision) = (source.into(), epoch, revision);
        }
    }

    /// On removal: puts the generated values by for as long as a claim stays that may need them,
    /// or a root whose revisions may bring this Instance back. Those own the Secret.
    pub(crate) fn bequeath(&mut self) -> Flow {
        let renders: Vec<_> = self.renders().iter().map(|it| it.name.clone()).collect();
        if renders.is_empty() || self.status.bequeathed || self.instance.spec.request.orphan {
            return Ok(());
        }
        let line = self.line_with_last_user()?;
        let mut heirs = self.staying_claims(&line)?;
        let root = line.last().filter(|root| !root.is_leaving());
        heirs.extend(root.map(|root| (root.namespace_name().into(), reference_to(root))));

        let (namespace, instance) = (self.namespace().into(), self.name().into());
        // An earlier Instance of our name may have left values for claims that we never knew.
        if heirs.is_empty() && !self.instance.spec.request.delete_data {
            return Ok(());
        }
        let write = if heirs.is_empty() {
            Write::Forget { namespace, instance, name: Some(bequest_secret(self.name())) }
        } else {
            // An owner in another namespace would count as gone.
            let is_near = heirs.iter().all(|(home, _)| *home == namespace);
            let owners = heirs.into_iter().map(|(_, owner)| owner).filter(|_| is_near).collect();
            Write::Bequeath { renders, owners }
        };
        self.new_lane();
        self.perform("put the generated values by", "", write)?;
        self.status.bequeathed = true;
        Ok(())
    }

    /// Ours, and the tree's in our namespace, whose parts may have been given our
    /// values. Each with its namespace.
    fn staying_claims(&mut self, line: &[Arc<Instance>]) -> Flow<Vec<(String, Value)>> {
        let is_near = |entry: &&InventoryEntry| entry.object.namespace == self.namespace();
        let above = line.iter().filter_map(|part| part.status.as_ref());
        let sets: Vec<_> = above.flat_map(|it| &it.former_sets).filter(is_near).cloned().collect();
        let known = self.inventory.keys().chain(&self.status.retained);
        let known: BTreeSet<_> = known.filter(|id| id.is("", CLAIM)).cloned().collect();
        let places = known.iter().chain(sets.iter().map(|set| &set.object));
        let namespaces: BTreeSet<_> = places.map(|id| &id.namespace).collect();
        let lists = all(namespaces.into_iter().map(|it| self.list_if_allowed("v1", CLAIM, it)))?;

        let deletes_data = self.instance.spec.request.delete_data;
        let staying = lists.iter().flat_map(|claims| claims.iter()).filter_map(|claim| {
            let id = object::id_of(claim);
            let is_ours = known.contains(&id) || sets.iter().any(|set| pods::is_claim_of(set, &id));
            let uid = &claim["metadata"]["uid"];
            let owner = json!({"apiVersion": "v1", "kind": CLAIM, "name": id.name, "uid": uid});
            (is_ours && (!deletes_data || object::is_kept(claim))).then_some((id.namespace, owner))
        });
        Ok(staying.collect())
    }

    /// A shared Instance goes at its last user's word, and a rollback there may bring it back with
    /// all its parts. That user may itself be part of a shared Instance that goes.
    fn line_with_last_user(&mut self) -> Flow<Vec<Arc<Instance>>> {
        let mut line = self.line_of(&self.id())?;
        while let Some(sharing) = line.last().map(|root| Sharing::of(root))
            && let Some(user) = sharing.users.first().filter(|_| sharing.closed)
            && let user = ObjectId::instance(&user.namespace, &user.name)
            && line.iter().all(|part| crate::tree::id_of(part) != user)
            && let above = self.line_of(&user)?
            && !above.is_empty()
        {
            line.extend(above);
        }
        Ok(line)
    }
}
