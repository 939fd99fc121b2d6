//! Tasks that delete objects: Delete, a Toggle that is off, and the end of a chart.

use kadenz_api::{Task, TaskSite, reason, task_kind};
use kadenz_object::guard::Consent;
use kadenz_object::{self as object, Target, is_data, is_namespace_or_crd};

use crate::apply::deletion;
use crate::fault::Fault;
use crate::inputs::Inputs;
use crate::manifests::desired;
use crate::pass::Pass;
use crate::stop::{Flow, Stop, all};
use crate::{ownership, removal};

pub(super) fn delete_task(pass: &mut Pass, inputs: &Inputs, site: &TaskSite, task: &Task) -> Flow {
    let manifests = pass.renderer().manifests(inputs, site, task, false)?;
    let placed = all(manifests.iter().map(|manifest| {
        match desired::place(&pass.subject, &pass.reads, manifest) {
            // A kind that Kubernetes has dropped for good has no objects left.
            Err(Stop::Fatal(_)) => Ok(None),
            other => other,
        }
    }))?;
    let targets: Vec<_> = placed
        .iter()
        .flatten()
        .map(|it| Target::new(object::id_of(it), object::version_of(it)))
        .collect();
    let lives = all(targets.iter().map(|target| pass.reads.object(target)))?;
    let mut unwanted = Vec::new();
    for (target, live) in targets.iter().zip(&lives) {
        let id = &target.id;
        let Some(live) = live else {
            removal::remove_gone(&mut pass.subject, &mut pass.inventory, id);
            pass.children.remove(id);
            continue;
        };
        let sharing = ownership::users_of(
            &pass.subject,
            &pass.inventory,
            id,
            Some(&**live).filter(|_| is_namespace_or_crd(id)),
        );
        let owner = ownership::owner(&pass.subject, id, live);
        let is_spared = object::is_kept(&live.value)
                || sharing.standalone
                || !ownership::other_users(&pass.subject, &pass.reads, &sharing)?.is_empty()
                // The package names the object, and a StatefulSet's claims are not it.
                || (owner.is_ours() && pass.applier().check_deletion(target, live, Consent::naming(id))?.is_err());
        if is_spared {
            pass.inventory.change(id, |entry| entry.tasks.clear());
            continue;
        }
        // Taking over what the package applies is no licence to delete what it does not.
        if owner.is_ours() {
            unwanted.push((target, live));
            continue;
        }
        let message = format!("cannot delete {id:#}: it belongs to {owner}");
        // Turning ours off is how a user brings their own.
        if task.kind != task_kind::TOGGLE {
            let hint = "delete it yourself, then run `kadenz resume`";
            return Err(Fault::new(reason::CONFLICT, message).hint(hint).into());
        }
        pass.findings.warn(reason::CONFLICT, &message);
    }
    pass.inventory.disclaim(&task.name, |_| true);
    all(unwanted
        .into_iter()
        .map(|(target, live)| deletion::delete(&mut pass.writes, &mut pass.findings, target, live)))
    .map(drop)
}

/// Between a chart's delete hooks, its own objects go.
pub(super) fn remove_chart_objects(pass: &mut Pass) -> Flow {
    let own = pass
        .inventory
        .entries()
        .filter(|it| !it.incidental && !is_data(&it.object) && !is_namespace_or_crd(&it.object));
    let ids = own.map(|entry| entry.object.clone()).collect();
    removal::remove_in_order(pass, ids)
}
