//! Compares a cluster with what `init` would install. It only reads.

use kadenz_api::FORMAT_REVISION;
use kadenz_api::names::SYSTEM_NAMESPACE;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::crds::{self, CrdError, State};
use kadenz_cluster::{lease, objects};
use kadenz_object::fields::differences;
use kadenz_object::health::{Hints, judge};
use kadenz_object::{Problem, id_of};
use serde_json::Value;

use super::error::Result;
use super::requests::{refuse_kudo, target};
use super::settings::Settings;
use super::{access, manifests};
use crate::Error;
use crate::controllers::{self, Controller};
use crate::inspect::Investigator;

const REPAIR: &str = "`kadenz init --upgrade` puts it right";

/// What is wrong with the CRDs and the controllers. Nothing, if the installation is in order.
pub async fn verify(connection: &Connection, settings: &Settings) -> Result<Vec<Problem>> {
    let mut problems = verify_crds(connection).await?;

    let installed = controllers::installed(connection).await?;
    let is_meant =
        |it: &&Controller| settings.scope.as_ref().is_none_or(|scope| it.scope == *scope);
    let wanted = installed.iter().filter(is_meant).map(|it| settings.over(Some(it)));
    let wanted = wanted.collect::<Result<Vec<_>>>()?;
    if wanted.is_empty() {
        let hint =
            "install one with `kadenz init --image NAME`, or check only the CRDs with --crd-only";
        problems.push(Problem::new("no such controller is installed").hint(hint));
        return Ok(problems);
    }

    let mut expected: Vec<_> = wanted.iter().flat_map(manifests::all).collect();
    match installed.iter().find(|controller| !controller.multi_tenant) {
        Some(open) => problems.extend(unsafe_edit_role(connection, open).await?),
        None => expected.push(access::edit_role()),
    }
    expected.sort_by_key(id_of);
    expected.dedup();

    for object in &expected {
        problems.extend(compare(connection, object).await?);
    }
    problems.extend(missing_leases(connection, &wanted).await?);
    Ok(problems)
}

/// What is wrong with the CRDs, and what is left of KUDO.
pub async fn verify_crds(connection: &Connection) -> Result<Vec<Problem>, Error> {
    let to_install = |what: &str| vec![Problem::new(what).hint("run `kadenz init --crd-only`")];
    let mut problems = match crds::state(connection).await? {
        State::Current if crds::has_stacks(connection).await? => Vec::new(),
        State::Current => to_install("the CRD of Stacks is not installed"),
        State::Missing => to_install("the CRDs are not installed"),
        State::Older => {
            to_install(&format!("the CRDs are older than format revision {FORMAT_REVISION}"))
        }
        State::Newer(revision) => Error::from(CrdError::Newer(revision)).problems(),
        State::Forbidden => vec![Problem::new("this user may not read the CRDs")],
    };

    if let Err(error) = refuse_kudo(connection).await {
        problems.extend(error.problems());
    }
    Ok(problems)
}

/// `open` is a controller that is not multi-tenant.
async fn unsafe_edit_role(connection: &Connection, open: &Controller) -> Result<Option<Problem>> {
    let role = target(&access::edit_role());
    let message = format!(
        "{} gives every editor the rights of {}, which is not multi-tenant",
        role.id,
        open.scope.name()
    );
    Ok(objects::get(connection, &role).await?.map(|_| Problem::new(message).hint(REPAIR)))
}

async fn compare(connection: &Connection, object: &Value) -> Result<Vec<Problem>> {
    let target = target(object);
    let id = &target.id;
    let Some(live) = objects::get(connection, &target).await? else {
        return Ok(vec![Problem::new(format!("{id:#} is missing")).hint(REPAIR)]);
    };

    let mut problems = Vec::new();
    let changed = differences(object, &live);
    if !changed.is_empty() {
        problems
            .push(Problem::new(format!("{id:#} differs at {}", changed.join(", "))).hint(REPAIR));
    }

    let health = judge(&live, &Hints::default()).health;
    if id.kind == "Deployment" && health.holds_up() {
        let not_ready = |reason: &str| Problem::new(format!("{id:#} is not ready: {reason}"));
        problems.push(match Investigator::new(connection).object(&target).await.first() {
            Some(finding) => not_ready(&finding.message).hint(finding.hint.to_string()),
            None => not_ready(health.reason()),
        });
    }
    Ok(problems)
}

async fn missing_leases(connection: &Connection, wanted: &[Controller]) -> Result<Vec<Problem>> {
    let leases = lease::controllers(connection).await?;
    let holds_one = |name: &String| leases.iter().any(|it| it.live && it.holder.starts_with(name));
    let problem = |name| {
        Problem::new(format!("no pod of {name} holds a Lease"))
            .hint(format!("kubectl logs deployment/{name} -n {SYSTEM_NAMESPACE}"))
    };

    let names = wanted.iter().map(|controller| controller.scope.name());
    Ok(names.filter(|name| !holds_one(name)).map(problem).collect())
}
