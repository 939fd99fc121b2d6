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

use super::manifests::{self, CONTROLLER_SELECTOR, Controller};
use super::target;
use crate::failure::{self, Failure, Result};
use crate::output;
use crate::verbs::why::Inquiry;

/// `others` are the controllers of other scopes. With a `wait`, it returns once the pods are ready.
pub async fn run(
    connection: &Connection,
    controller: &Controller,
    others: &[Controller],
    wait: Option<Instant>,
) -> Result {
    if controller.account != manifests::NAME {
        let account = Target::core("ServiceAccount", SYSTEM_NAMESPACE, &controller.account);
        if objects::get(connection, &account).await?.is_none() {
            return Err(Failure::usage(format!("{:#} does not exist", account.id))
                .hint("make it and give it its rights, or leave --service-account out"));
        }
    }
    crds::ensure(connection).await?;
    let edit_role = manifests::edit_role();
    if !controller.multi_tenant {
        super::remove::delete(connection, &edit_role).await?;
    }
    for object in controller.objects() {
        apply(connection, &object).await?;
    }
    if let Some(deadline) = wait {
        await_rollout(connection, controller, deadline).await?;
        output::note(format!("{} is ready", controller.scope.name()));
    }
    if !controller.multi_tenant {
        return Ok(());
    }
    if let Some(other) = others.iter().find(|other| !other.multi_tenant) {
        failure::warn(format!(
            "the edit role is left out until {} is multi-tenant too",
            other.scope.name()
        ));
    } else if only_multi_tenant_pods(connection, wait).await? {
        apply(connection, &edit_role).await?;
    } else {
        failure::warn(
            "the edit role is left out while pods run that are not multi-tenant; run this again once they are gone",
        );
    }
    Ok(())
}

async fn apply(connection: &Connection, object: &Value) -> Result {
    let applied =
        objects::apply(connection, &target(object), object, objects::Apply::default()).await;
    applied.map_err(|error| {
        Failure::failed(format!("cannot apply {:#}: {error}", id_of(object)))
            .hint("`init` needs an administrator's rights, and is safe to run again")
    })?;
    output::note(format!("applied {:#}", id_of(object)));
    Ok(())
}

async fn await_rollout(
    connection: &Connection,
    controller: &Controller,
    deadline: Instant,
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
                    output::note(output::clean_line(&format!("{name}: {reason}")));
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
    let findings = Inquiry::new(connection).findings(&target(&controller.deployment())).await;
    Err(match findings.first() {
        Some(finding) => Failure::timed_out(format!("{name} is not ready: {}", finding.message))
            .hint(&finding.hint),
        None => Failure::timed_out(format!("{name} is not ready: {said}")),
    })
}

/// Pods of an earlier rollout still act while they shut down, so this waits for them too.
async fn only_multi_tenant_pods(connection: &Connection, wait: Option<Instant>) -> Result<bool> {
    let is_safe = |pod: &Value| Controller::read(&json!({"spec": {"template": pod}})).multi_tenant;
    let check = || async {
        let pods =
            objects::list(connection, "v1", "Pod", SYSTEM_NAMESPACE, CONTROLLER_SELECTOR).await?;
        let is_over =
            |pod: &Value| ["Succeeded", "Failed"].iter().any(|it| pod["status"]["phase"] == *it);
        Ok::<_, Failure>(pods.iter().all(|pod| is_safe(pod) || is_over(pod)))
    };
    let Some(deadline) = wait else { return check().await };
    let api = Api::<Pod>::namespaced(connection.client.clone(), SYSTEM_NAMESPACE);
    let mut changes = watcher(api, watcher::Config::default().labels(CONTROLLER_SELECTOR))
        .default_backoff()
        .boxed();
    let settled = async {
        while !check().await? {
            // After an error the watch starts again, and the next check tells as much.
            let _ = changes.try_next().await;
        }
        Ok(true)
    };
    tokio::time::timeout_at(deadline, settled).await.unwrap_or(Ok(false))
}
