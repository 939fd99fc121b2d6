//! What a rehearsal left unseen.
//!
//! Where the engine cannot read something, it waits, and a rehearsal then simply ends. So "no
//! changes" means nothing until each Instance of the tree is known to have reached its end.

use std::collections::BTreeSet;

use kadenz_api::{Instance, ObjectId, condition_type, reason};
use kadenz_cluster::connect::Connection;
use kadenz_engine::{Report, describe_wait};
use kadenz_object::Problem;

use crate::Result;
use crate::change::snapshot::id_of;
use crate::tree::{Found, fetch};

/// The reads that failed, and so hid a part of the tree.
pub async fn unread(connection: &Connection, report: &Report) -> Result<Vec<Problem>> {
    let rehearsed: BTreeSet<_> = report.instances.iter().map(|it| id_of(it)).collect();
    let (mut problems, mut passed_over) = (Vec::new(), BTreeSet::new());
    for instance in &report.instances {
        let Some(status) = &instance.status else { continue };
        let failed = status.waiting_for.iter().filter(|wait| wait.error);
        problems.extend(failed.map(|wait| could_not_look(instance.name(), &describe_wait(wait))));
        let children = status
            .children
            .iter()
            .filter(|it| !instance.spec.scope.holds(&it.name))
            .map(|child| child.id());
        passed_over.extend(children.filter(|child| !rehearsed.contains(child)));
    }
    for child in passed_over {
        if let (id, Found::Forbidden) = fetch::one(connection, child).await? {
            problems.push(could_not_look(&id.name, &format!("reading {id:#} is forbidden")));
        }
    }
    if let Some(last) = problems.last_mut() {
        last.hint = Some(
            "more may change than is shown; a preview must be able to read the tree's Instances, \
             their objects, and the Secrets that hold their state"
                .into(),
        );
    }
    Ok(problems)
}

fn could_not_look(instance: &str, cause: &str) -> Problem {
    Problem::new(format!("could not look at all of {instance}: {cause}"))
}

/// Where the rehearsal came to a stop for a reason other than a failed read.
pub fn unreached(report: &Report) -> Vec<Problem> {
    let rehearsed: BTreeSet<_> = report.instances.iter().map(|it| id_of(it)).collect();
    let request = report.instances.first().map(|root| &root.spec.request);
    let repair = request.filter(|it| it.repair).map(|it| it.id.as_str());
    let gap = |instance: &Instance| {
        Some(could_not_look(instance.name(), &stop(instance, &rehearsed, repair)?))
    };
    report.instances.iter().filter_map(|instance| gap(instance)).collect()
}

/// `repair` is the id of the root's request, if that is to put drift right.
fn stop(
    instance: &Instance,
    rehearsed: &BTreeSet<ObjectId>,
    repair: Option<&str>,
) -> Option<String> {
    if instance.spec.suspend && !instance.is_leaving() {
        return Some("it is suspended".into());
    }
    if let Some(stalled) = instance.stalled() {
        let is_own = stalled.reason != reason::DEPENDENCY_FAILED;
        return is_own.then(|| format!("it would stall: {}", stalled.message));
    }
    // Such as an object that cannot be rendered as it was applied.
    if let Some(drifted) = instance.current_condition(condition_type::DRIFTED)
        && repair == Some(&instance.spec.request.id)
    {
        return Some(format!("it has drift that a repair would leave: {}", drifted.message));
    }
    if instance.has_parts_ready() {
        return None;
    }
    // A child that is waited for tells of itself.
    let mut waits = instance.status.iter().flat_map(|status| &status.waiting_for);
    let wait = waits.find(|wait| !rehearsed.contains(&wait.object))?;
    Some(format!("it would wait: {}", describe_wait(wait)))
}
