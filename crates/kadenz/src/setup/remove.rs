//! Takes controllers away and releases their finalizers. Instances and workloads stay as they are.

use k8s_openapi::api::apps::v1::Deployment;
use kadenz_api::Instance;
use kadenz_api::names::{FINALIZER, SYSTEM_NAMESPACE};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{instances, objects};
use kadenz_object::{id_of, text};
use kube::runtime::wait::{await_condition, conditions};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::manifests::{self, Controller, Scope};
use super::target;
use crate::failure::{self, Failure, Result};
use crate::output;

/// Removes the controller of one scope, or with none, all. Running it again finishes what is left.
pub async fn run(connection: &Connection, scope: Option<&Scope>, deadline: Instant) -> Result {
    let installed = super::installed(connection).await?;
    let (leaving, staying): (Vec<_>, Vec<_>) =
        installed.into_iter().partition(|it| scope.is_none_or(|scope| it.scope == *scope));
    if leaving.is_empty() {
        output::note("no such controller is installed");
    }
    if staying.is_empty() {
        delete(connection, &manifests::edit_role()).await?;
    }
    for controller in &leaving {
        stop(connection, controller, deadline).await?;
    }
    if staying.iter().all(|controller| controller.account != manifests::NAME) {
        for object in manifests::account().iter().rev() {
            delete(connection, object).await?;
        }
    }
    let mut released = 0;
    for instance in instances::list(connection, None).await? {
        let was_served = scope.is_none_or(|scope| scope.serves(&instance));
        if was_served && !staying.iter().any(|controller| controller.scope.serves(&instance)) {
            released += usize::from(release(connection, instance).await?);
        }
    }
    output::note(format!(
        "released the finalizer of {released} Instances; they and their workloads keep running"
    ));
    Ok(())
}

/// Deletes the object if it exists, and gives its UID.
pub(super) async fn delete(connection: &Connection, object: &Value) -> Result<Option<String>> {
    let Some(live) = objects::get(connection, &target(object)).await? else { return Ok(None) };
    let uid = text(&live, "/metadata/uid");
    objects::delete(connection, &target(object), uid, None).await?;
    output::note(format!("deleted {:#}", id_of(object)));
    Ok(Some(uid.into()))
}

/// A pod that still ran would put the finalizers back, so this waits until the last has gone.
async fn stop(connection: &Connection, controller: &Controller, deadline: Instant) -> Result {
    let name = controller.scope.name();
    let mut deployment = None;
    for object in controller.own() {
        deployment = delete(connection, &object).await?;
    }
    let Some(uid) = deployment else { return Ok(()) };
    let api = Api::<Deployment>::namespaced(connection.client.clone(), SYSTEM_NAMESPACE);
    match tokio::time::timeout_at(
        deadline,
        await_condition(api, &name, conditions::is_deleted(&uid)),
    )
    .await
    {
        Ok(Ok(_)) => Ok(()),
        Ok(Err(error)) => Err(Failure::failed(format!("cannot watch {name}: {error}"))),
        Err(_) => Err(Failure::timed_out(format!("the pods of {name} are still there"))
            .hint("run this again once they are gone")),
    }
}

/// Tells whether the Instance had the finalizer.
async fn release(connection: &Connection, mut instance: Instance) -> Result<bool> {
    const ATTEMPTS: usize = 10;
    let (namespace, name) = (instance.namespace_name().to_owned(), instance.name().to_owned());
    for _ in 0..ATTEMPTS {
        let rest: Vec<_> = instance.finalizers().iter().filter(|it| *it != FINALIZER).collect();
        if rest.len() == instance.finalizers().len() {
            return Ok(false);
        }
        let patch = json!({"metadata": {"resourceVersion": instance.resource_version(), "finalizers": rest}});
        match instances::patch(connection, &namespace, &name, &patch).await {
            Err(error) if error.is_conflict() || error.is_not_found() => {}
            Err(error) => return Err(error.into()),
            Ok(_) => {
                if instance.metadata.deletion_timestamp.is_some() {
                    failure::warn(format!(
                        "{namespace}/{name} was being deleted; `kadenz gc -n {namespace}` lists what it left"
                    ));
                }
                return Ok(true);
            }
        }
        let Some(fresh) = instances::get(connection, &namespace, &name).await? else {
            return Ok(false);
        };
        instance = fresh;
    }
    Err(Failure::failed(format!("Instance {namespace}/{name} keeps changing"))
        .hint("stop the controller that serves it, and run this again"))
}
