//! Compares a cluster with what `init` would install. It only reads.

use kadenz_api::FORMAT_REVISION;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::crds::{self, CrdError, State};
use kadenz_cluster::{lease, objects};
use kadenz_object::fields::differences;
use kadenz_object::health::{Health, Hints, judge};
use kadenz_object::{Problem, id_of};

use super::manifests::{self, Controller};
use super::target;
use crate::failure::{Failure, Result};
use crate::verbs::why::Inquiry;

const REPAIR: &str = "`kadenz init --upgrade` puts it right";

pub async fn definitions(connection: &Connection) -> Result<Vec<Problem>> {
    let install = "run `kadenz init --crd-only`";
    Ok(vec![match crds::state(connection).await? {
        State::Current => return Ok(Vec::new()),
        State::Missing => Problem::new("the CRDs are not installed").hint(install),
        State::Older => {
            Problem::new(format!("the CRDs are older than format revision {FORMAT_REVISION}"))
                .hint(install)
        }
        State::Newer(revision) => return Ok(Failure::from(CrdError::Newer(revision)).problems),
        State::Forbidden => Problem::new("this user may not read the CRDs"),
    }])
}

/// Checks `wanted`, which are among the `installed` controllers.
pub async fn controllers(
    connection: &Connection,
    wanted: &[Controller],
    installed: &[Controller],
) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    let mut expected: Vec<_> = wanted.iter().flat_map(Controller::objects).collect();
    let edit_role = manifests::edit_role();
    if let Some(open) = installed.iter().find(|controller| !controller.multi_tenant) {
        if objects::get(connection, &target(&edit_role)).await?.is_some() {
            let message = format!(
                "{} gives every editor the rights of {}, which is not multi-tenant",
                id_of(&edit_role),
                open.scope.name()
            );
            problems.push(Problem::new(message).hint(REPAIR));
        }
    } else {
        expected.push(edit_role);
    }
    expected.sort_by_key(id_of);
    expected.dedup();
    for object in &expected {
        let id = id_of(object);
        let Some(live) = objects::get(connection, &target(object)).await? else {
            problems.push(Problem::new(format!("{id:#} is missing")).hint(REPAIR));
            continue;
        };
        let changed = differences(object, &live);
        if !changed.is_empty() {
            problems.push(
                Problem::new(format!("{id:#} differs at {}", changed.join(", "))).hint(REPAIR),
            );
        }
        if id.kind == "Deployment"
            && let Health::Waiting(reason) | Health::Failed(reason) =
                judge(&live, &Hints::default()).health
        {
            let findings = Inquiry::new(connection).findings(&target(object)).await;
            problems.push(match findings.into_iter().next() {
                Some(finding) => Problem::new(format!("{id:#} is not ready: {}", finding.message))
                    .hint(finding.hint),
                None => Problem::new(format!("{id:#} is not ready: {reason}")),
            });
        }
    }
    let leases = lease::controllers(connection).await?;
    for name in wanted.iter().map(|controller| controller.scope.name()) {
        if !leases.iter().any(|lease| lease.live && lease.holder.starts_with(&name)) {
            let hint = format!(
                "kubectl logs deployment/{name} -n {}",
                kadenz_api::names::SYSTEM_NAMESPACE
            );
            problems.push(Problem::new(format!("no pod of {name} holds a Lease")).hint(hint));
        }
    }
    Ok(problems)
}
