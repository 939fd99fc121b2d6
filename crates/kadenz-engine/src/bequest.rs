//! What an Instance leaves of its generated values when it is removed, for a successor of its name.

use std::collections::BTreeSet;
use std::sync::Arc;

use kadenz_api::{Instance, InventoryEntry, ObjectId, Sharing};
use kadenz_object::{self as object, Target, bequest_secret, is_secret, pods};
use serde_json::{Value, json};

use crate::action_id::ActionId;
use crate::children::dependencies;
use crate::decision::Write;
use crate::manifests::Renderer;
use crate::pass::{Children, Findings, Inventory, Reads, Subject, Writes, reference_to};
use crate::resolve;
use crate::stop::{Flow, Stop, all};
use crate::tree::Tree;

const CLAIM: &str = "PersistentVolumeClaim";

/// On removal: puts the generated values by for as long as a claim stays that may need them,
/// or a root whose revisions may bring this Instance back. Those own the Secret.
pub(crate) fn bequeath(
    subject: &mut Subject,
    reads: &Reads,
    writes: &mut Writes,
    inventory: &Inventory,
    children: &Children,
) -> Flow {
    let renders: Vec<_> = subject.renders().iter().map(|it| it.name.clone()).collect();
    if renders.is_empty() || subject.status().bequeathed || subject.spec().request.orphan {
        return Ok(());
    }
    let ancestry = ancestry_with_last_user(&Tree { subject, reads, inventory, children })?;
    let mut heirs = staying_claims(subject, reads, inventory, &ancestry)?;
    let root = ancestry.last().filter(|root| !root.is_leaving());
    heirs.extend(root.map(|root| (root.namespace_name().into(), reference_to(root))));

    let (namespace, instance) = (subject.namespace().into(), subject.name().into());
    // An earlier Instance of our name may have left values for claims that we never knew.
    if heirs.is_empty() && !subject.spec().request.delete_data {
        return Ok(());
    }
    let write = if heirs.is_empty() {
        Write::Forget { namespace, instance, name: Some(bequest_secret(subject.name())) }
    } else {
        // An owner in another namespace would count as gone.
        let is_near = heirs.iter().all(|(home, _)| *home == namespace);
        let owners = heirs.into_iter().map(|(_, owner)| owner).filter(|_| is_near).collect();
        Write::Bequeath { renders, owners }
    };
    writes.new_lane();
    writes.perform(ActionId::Bequeath, write)?;
    subject.note_bequeathed();
    Ok(())
}

/// Ours, and the tree's in our namespace, whose parts may have been given our
/// values. Each with its namespace.
fn staying_claims(
    subject: &Subject,
    reads: &Reads,
    inventory: &Inventory,
    ancestry: &[Arc<Instance>],
) -> Flow<Vec<(String, Value)>> {
    let is_near = |entry: &&InventoryEntry| entry.object.namespace == subject.namespace();
    let above = ancestry.iter().filter_map(|part| part.status.as_ref());
    let sets: Vec<_> = above.flat_map(|it| &it.former_sets).filter(is_near).cloned().collect();
    let known = inventory.entries().map(|entry| &entry.object).chain(&subject.status().retained);
    let known: BTreeSet<_> = known.filter(|id| id.is("", CLAIM)).cloned().collect();
    let places = known.iter().chain(sets.iter().map(|set| &set.object));
    let namespaces: BTreeSet<_> = places.map(|id| &id.namespace).collect();
    let lists = all(namespaces.into_iter().map(|it| reads.list_if_allowed("v1", CLAIM, it)))?;

    let deletes_data = subject.spec().request.delete_data;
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
fn ancestry_with_last_user(tree: &Tree) -> Flow<Vec<Arc<Instance>>> {
    let mut ancestry = tree.ancestry_of(&tree.subject.id())?;
    while let Some(sharing) = ancestry.last().map(|root| Sharing::of(root))
        && let Some(user) = sharing.users.first().filter(|_| sharing.closed)
        && let user = ObjectId::instance(&user.namespace, &user.name)
        && ancestry.iter().all(|part| part.id() != user)
        && let above = tree.ancestry_of(&user)?
        && !above.is_empty()
    {
        ancestry.extend(above);
    }
    Ok(ancestry)
}

/// Before our Secrets are deleted: stores again those of their renders that were lost, since
/// the bequest is made of renders. Nothing that fails here holds the removal up.
pub(crate) fn replace_lost_renders(
    subject: &mut Subject,
    reads: &Reads,
    inventory: &Inventory,
    children: &Children,
    findings: &mut Findings,
) -> Flow {
    if !subject.driver().stores_state || subject.is_orphaning() {
        return Ok(());
    }
    let secrets = inventory.entries().filter(|it| is_secret(&it.object) && !it.incidental);
    let (secrets, waits) = (Vec::from_iter(secrets.cloned()), findings.wait_count());
    let flow = all(secrets
        .iter()
        .map(|entry| replace_lost_render(subject, reads, inventory, children, findings, entry)));
    findings.drop_waits_from(waits);
    if let Err(Stop::Ask) = flow { Err(Stop::Ask) } else { Ok(()) }
}

fn replace_lost_render(
    subject: &mut Subject,
    reads: &Reads,
    inventory: &Inventory,
    children: &Children,
    findings: &mut Findings,
    entry: &InventoryEntry,
) -> Flow {
    let Some(name) = entry.renders.first() else { return Ok(()) };
    let render = reads.fresh(&Target::core("Secret", subject.namespace(), name))?;
    if render.is_some() || reads.object(&Target::of(entry))?.is_none() {
        return Ok(());
    }
    let Some(version) = resolve::accepted_version(subject, reads)? else { return Ok(()) };
    let Some(task) = version.spec.task(&entry.site.task) else { return Ok(()) };
    let mut inputs = resolve::accepted_inputs(subject, reads, findings, version.clone())?;
    // The template may well do without a dependency that is missing.
    if let Err(Stop::Ask) = dependencies::read_dependencies(reads, children, findings, &mut inputs)
    {
        return Err(Stop::Ask);
    }
    (Renderer { subject, reads, inventory, findings }).manifests(
        &inputs,
        &entry.site,
        task,
        true,
    )?;
    subject.record_first();
    Ok(())
}
