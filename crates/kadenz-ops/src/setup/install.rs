//! Installs or upgrades a controller.
//!
//! The edit role exists only while every controller pod is multi-tenant: it is deleted before one
//! that is not can start, and is made only after the last such pod has gone.

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use kadenz_api::names::SYSTEM_NAMESPACE;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{crds, objects};
use kadenz_object::health::{Health, Hints, judge};
use kadenz_object::{Target, id_of};
use kube::Api;
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::error::{Result, SetupError};
use super::event::{Event, OnEvent};
use super::requests::{delete, refuse_kudo, target};
use super::settings::{Installation, Settings};
use super::{access, manifests};
use crate::Error;
use crate::controllers::{self, Controller, SELECTOR};
use crate::inspect::Investigator;

/// Installs or upgrades only the CRDs, and tells how it found them.
pub async fn install_crds(connection: &Connection) -> Result<crds::State, Error> {
    check_server(connection).await?;
    let found = crds::ensure(connection).await?;
    if found == crds::State::Forbidden {
        return Ok(found);
    }
    let had_stacks = crds::has_stacks(connection).await?;
    crds::ensure_stacks(connection).await?;
    Ok(if found == crds::State::Current && !had_stacks { crds::State::Older } else { found })
}

/// What [`install`] would install. It only reads.
pub async fn plan(connection: &Connection, settings: &Settings) -> Result<Installation> {
    check_server(connection).await?;
    refuse_kudo(connection).await?;
    Installation::beside(settings, controllers::installed(connection).await?)
}

/// Installs or upgrades a controller. With `wait_until`, it returns once the pods are ready.
pub async fn install(
    connection: &Connection,
    settings: &Settings,
    wait_until: Option<Instant>,
    on_event: OnEvent<'_>,
) -> Result<Installation> {
    let installation = plan(connection, settings).await?;
    let Installation { controller, others } = &installation;
    check_account(connection, controller).await?;

    crds::ensure(connection).await.map_err(Error::from)?;
    crds::ensure_stacks(connection).await.map_err(Error::from)?;
    if !controller.multi_tenant {
        delete(connection, &access::edit_role(), on_event).await?;
    }
    for object in manifests::all(controller) {
        apply(connection, &object, on_event).await?;
    }

    if let Some(deadline) = wait_until {
        await_rollout(connection, controller, deadline, on_event).await?;
        on_event(Event::Ready { controller: controller.scope.name() });
    }
    if controller.multi_tenant {
        add_edit_role(connection, others, wait_until, on_event).await?;
    }
    Ok(installation)
}

async fn check_server(connection: &Connection) -> Result<(), Error> {
    Ok(kadenz_cluster::check_supported(&connection.version().await?.git_version)?)
}

/// Only the default account is made here.
async fn check_account(connection: &Connection, controller: &Controller) -> Result {
    let account = Target::core("ServiceAccount", SYSTEM_NAMESPACE, &controller.account);
    if controller.account != controllers::NAME
        && objects::get(connection, &account).await?.is_none()
    {
        return Err(SetupError::NoAccount(account.id));
    }
    Ok(())
}

async fn add_edit_role(
    connection: &Connection,
    others: &[Controller],
    wait_until: Option<Instant>,
    on_event: OnEvent<'_>,
) -> Result {
    if let Some(other) = others.iter().find(|other| !other.multi_tenant) {
        on_event(Event::EditRoleAwaitsController { controller: other.scope.name() });
    } else if await_multi_tenant_pods(connection, wait_until).await? {
        apply(connection, &access::edit_role(), on_event).await?;
    } else {
        on_event(Event::EditRoleAwaitsPods);
    }
    Ok(())
}

async fn apply(connection: &Connection, object: &Value, on_event: OnEvent<'_>) -> Result {
    let applied =
        objects::apply(connection, &target(object), object.clone(), objects::Apply::default())
            .await;
    applied.map_err(|error| SetupError::Apply { id: id_of(object), source: error.into() })?;
    on_event(Event::Applied(id_of(object)));
    Ok(())
}

async fn await_rollout(
    connection: &Connection,
    controller: &Controller,
    deadline: Instant,
    on_event: OnEvent<'_>,
) -> Result {
    let name = controller.scope.name();
    let api = Api::<Deployment>::namespaced(connection.client.clone(), SYSTEM_NAMESPACE);
    let mut changes = watcher::watch_object(api, &name).default_backoff().boxed();

    let mut said = String::new();
    let rollout = async {
        while let Some(change) = changes.next().await {
            let Ok(Some(deployment)) = change else { continue };
            match judge(&json!(deployment), &Hints::default()).health {
                Health::Ready(_) | Health::Idle(_) => return true,
                Health::Waiting(reason) | Health::Failed(reason) if reason != said => {
                    on_event(Event::Waiting { controller: name.clone(), reason: reason.clone() });
                    said = reason;
                }
                _ => {}
            }
        }
        false
    };
    if tokio::time::timeout_at(deadline, rollout).await == Ok(true) {
        return Ok(());
    }

    let deployment = target(&json!(manifests::deployment(controller)));
    let (reason, hint) = match Investigator::new(connection).object(&deployment).await.first() {
        Some(finding) => (finding.message.clone(), Some(finding.hint.to_string())),
        None => (said, None),
    };
    Err(SetupError::NotReady { controller: name, reason, hint })
}

async fn are_all_pods_multi_tenant(connection: &Connection) -> Result<bool> {
    let pods = objects::list(connection, "v1", "Pod", SYSTEM_NAMESPACE, SELECTOR).await?;
    let is_over =
        |pod: &Value| ["Succeeded", "Failed"].iter().any(|it| pod["status"]["phase"] == *it);
    Ok(pods.iter().all(|pod| Controller::of_pod(pod).multi_tenant || is_over(pod)))
}

/// Pods of an earlier rollout still act while they shut down, so this waits for them too.
async fn await_multi_tenant_pods(
    connection: &Connection,
    wait_until: Option<Instant>,
) -> Result<bool> {
    let Some(deadline) = wait_until else { return are_all_pods_multi_tenant(connection).await };

    let api = Api::<Pod>::namespaced(connection.client.clone(), SYSTEM_NAMESPACE);
    let mut changes =
        watcher(api, watcher::Config::default().labels(SELECTOR)).default_backoff().boxed();
    let settled = async {
        while !are_all_pods_multi_tenant(connection).await? {
            // After an error the watch starts again, and the next check tells as much.
            let _ = changes.try_next().await;
        }
        Ok(true)
    };
    tokio::time::timeout_at(deadline, settled).await.unwrap_or(Ok(false))
}
