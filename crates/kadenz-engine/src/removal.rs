//! Removes recorded objects in the reverse of the order that made them. Pruning and teardown
//! both come here. The inventory only names a candidate: the live object must say that it is ours.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kadenz_api::names::annotation;
use kadenz_api::{InventoryEntry, ObjectId};
use kadenz_object::guard::Consent;
use kadenz_object::{Observed, Target, builtin, is_data, is_namespace, is_namespace_or_crd};
use serde_json::json;

use crate::apply::{Applier, deletion};
use crate::ownership::{self, Owner};
use crate::pass::{Inventory, Pass, Subject};
use crate::stop::{Flow, Stop, all};
use crate::world::Query;

/// Takes objects and task children. Done when all are gone, or let go.
pub(crate) fn remove_in_order(pass: &mut Pass, ids: Vec<ObjectId>) -> Flow {
    let mut waves: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for id in ids {
        let stage = pass
            .inventory
            .get(&id)
            .map(|it| it.stage)
            .or(pass.children.get(&id).map(|it| it.stage));
        // An operator must outlive its resources, to release their finalizers.
        let wave = (Reverse(stage), builtin::is_builtin(&id.group));
        waves.entry(wave).or_default().push(id);
    }
    waves.into_values().try_for_each(|wave| all(wave.iter().map(|id| remove(pass, id))).map(drop))
}

pub(crate) fn remove(pass: &mut Pass, id: &ObjectId) -> Flow {
    if let Some(record) = pass.children.get(id).cloned() {
        pass.parent().remove_child(&record)?;
    }
    if let Some(entry) = pass.inventory.get(id).cloned() {
        pass.writes.new_lane();
        let target = Target::of(&entry);
        // What lies elsewhere has no owner reference, so it can be left without being read.
        let may_stay_unread = pass.subject.is_orphaning()
            && (id.namespace != pass.subject.namespace()
                || pass.reads.is_forbidden(&Query::Object(target.clone())));
        match pass.reads.object(&target) {
            Ok(Some(live)) if is_namespace_or_crd(id) => {
                leave_namespace_or_crd(&mut pass.applier(), &target, &live)?
            }
            Ok(Some(live)) => remove_object(&mut pass.applier(), &entry, &live)?,
            Ok(None) => {
                pass.subject.forget_retained(|other| other == id);
                pass.subject.remember_claims(&pass.inventory, &entry);
            }
            Err(Stop::Retry(_)) if may_stay_unread => pass.subject.retain(id),
            Err(stop) => return Err(stop),
        }
        pass.inventory.remove(id);
    }
    Ok(())
}

/// Takes an object that is gone off the inventory.
pub(crate) fn remove_gone(subject: &mut Subject, inventory: &mut Inventory, id: &ObjectId) {
    inventory.get(id).cloned().iter().for_each(|entry| subject.remember_claims(inventory, entry));
    inventory.remove(id);
}

fn consent(subject: &Subject) -> Consent {
    let (request, is_leaving) = (&subject.spec().request, subject.is_leaving());
    Consent { data: is_leaving && request.delete_data, purge: is_leaving && request.purge }
}

fn remove_object(applier: &mut Applier, entry: &InventoryEntry, live: &Observed) -> Flow {
    let (id, target) = (&entry.object, Target::of(entry));
    let ours = match ownership::owner(applier.subject, id, live) {
        Owner::Us | Owner::Inherited => true,
        // A StatefulSet's claims bear no mark of ours when a chart made it.
        Owner::Foreign(_) => is_data(id) && entry.incidental && entry.uid == live.uid(),
        // Another part may have left it for us to take back, and we no longer want it either.
        Owner::Instance(other) => {
            let holder = applier.tree().holder(&other, id)?;
            entry.uid == live.uid() && holder.is_some_and(|holder| holder.has_forgotten_it())
        }
    };
    if ours && applier.tree().earlier_claimant(entry)?.is_none() {
        if !applier.subject.is_orphaning()
            && applier.check_deletion(&target, live, consent(applier.subject))?.is_ok()
        {
            return deletion::delete(applier.writes, applier.findings, &target, live);
        }
        applier.subject.retain(id);
    }
    match applier.subject.references_without_ours(&live.value) {
        Some(others) => ownership::let_go(
            applier.subject,
            applier.writes,
            &target,
            live,
            json!({"ownerReferences": others}),
        ),
        None => Ok(()),
    }
}

/// Whether this uninstall deletes the Namespace or CRD.
pub(crate) fn purges(applier: &mut Applier, id: &ObjectId, live: &Observed) -> Flow<bool> {
    let (request, sharing) = (
        &applier.subject.spec().request,
        ownership::users_of(applier.subject, applier.inventory, id, Some(live)),
    );
    // What `--create-namespace` made is in no inventory, and goes with the last root in it.
    let is_home =
        is_namespace(id) && id.name == applier.subject.namespace() && applier.subject.is_root();
    let is_user = sharing.users.iter().any(|user| applier.subject.is_us(user))
        || ownership::owner(applier.subject, id, live).is_ours()
        || is_home;
    if !request.purge || request.orphan || !is_user || sharing.standalone {
        return Ok(false);
    }
    let target = Target::new(id.clone(), "v1");
    Ok(ownership::other_users(applier.subject, applier.reads, &sharing)?.is_empty()
        && applier.check_deletion(&target, live, consent(applier.subject))?.is_ok())
}

fn leave_namespace_or_crd(applier: &mut Applier, target: &Target, live: &Observed) -> Flow {
    let id = &target.id;
    if purges(applier, id, live)? {
        return deletion::delete(applier.writes, applier.findings, target, live);
    }
    let mut sharing = ownership::users_of(applier.subject, applier.inventory, id, Some(live));
    if sharing.users.iter().any(|user| applier.subject.is_us(user)) {
        sharing.users.retain(|user| !applier.subject.is_us(user));
        let mut annotations = json!({annotation::USERS: sharing.to_annotation()});
        if let Some(heir) = sharing.users.first() {
            annotations[annotation::OWNER] =
                format!("{}/{}/{}", heir.namespace, heir.name, heir.uid).into();
        }
        ownership::let_go(
            applier.subject,
            applier.writes,
            target,
            live,
            json!({"annotations": annotations}),
        )?;
    }
    applier.subject.retain(id);
    Ok(())
}
