//! Takes controllers away and releases their finalizers. Instances and workloads stay as they are.

use k8s_openapi::api::apps::v1::Deployment;
use kadenz_api::names::{FINALIZER, SYSTEM_NAMESPACE};
use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{instances, stacks};
use kube::runtime::wait::{await_condition, conditions};
use kube::{Api, ResourceExt};
use tokio::time::Instant;

use super::error::{Result, SetupError};
use super::event::{Event, OnEvent};
use super::requests::{delete, refuse_kudo};
use super::{access, manifests};
use crate::controllers::{self, Controller, Scope};

/// Removes the controller of one scope, or with none, all. It gives the number of Instances whose
/// finalizer it released.
pub async fn remove(
    connection: &Connection,
    scope: Option<&Scope>,
    deadline: Instant,
    on_event: OnEvent<'_>,
) -> Result<usize> {
    refuse_kudo(connection).await?;
    let installed = controllers::installed(connection).await?;
    let (leaving, staying): (Vec<_>, Vec<_>) =
        installed.into_iter().partition(|it| scope.is_none_or(|scope| it.scope == *scope));
    if leaving.is_empty() {
        on_event(Event::NothingToRemove);
    }

    if staying.is_empty() {
        delete(connection, &access::edit_role(), on_event).await?;
    }
    for controller in &leaving {
        stop(connection, controller, deadline, on_event).await?;
    }
    if staying.iter().all(|controller| controller.account != controllers::NAME) {
        for object in access::account().iter().rev() {
            delete(connection, object, on_event).await?;
        }
    }

    for stack in stacks::list(connection, None).await? {
        let was_served = scope.is_none_or(|scope| scope.serves_stack(&stack));
        if was_served && !staying.iter().any(|controller| controller.scope.serves_stack(&stack)) {
            stacks::set_finalizer(connection, &stack, false).await?;
        }
    }

    let mut released = 0;
    for instance in instances::list(connection, None).await? {
        let was_served = scope.is_none_or(|scope| scope.serves(&instance));
        if was_served && !staying.iter().any(|controller| controller.scope.serves(&instance)) {
            released += usize::from(release(connection, &instance, on_event).await?);
        }
    }
    Ok(released)
}

/// A pod that still ran would put the finalizers back, so this waits until the last has gone.
async fn stop(
    connection: &Connection,
    controller: &Controller,
    deadline: Instant,
    on_event: OnEvent<'_>,
) -> Result {
    let name = controller.scope.name();
    let mut deployment = None;
    for object in manifests::own(controller) {
        deployment = delete(connection, &object, on_event).await?;
    }
    let Some(uid) = deployment else { return Ok(()) };

    let api = Api::<Deployment>::namespaced(connection.client.clone(), SYSTEM_NAMESPACE);
    let deleted = await_condition(api, &name, conditions::is_deleted(&uid));
    match tokio::time::timeout_at(deadline, deleted).await {
        Ok(Ok(_)) => Ok(()),
        Ok(Err(error)) => Err(SetupError::Watch { controller: name.clone(), source: error.into() }),
        Err(_) => Err(SetupError::PodsRemain { controller: name.clone() }),
    }
}

/// Tells whether the Instance had the finalizer.
async fn release(
    connection: &Connection,
    instance: &Instance,
    on_event: OnEvent<'_>,
) -> Result<bool> {
    if !instance.finalizers().iter().any(|it| it == FINALIZER) {
        return Ok(false);
    }

    let id = ObjectId::instance(instance.namespace_name(), instance.name());
    let released = match instances::set_finalizer(connection, instance, false).await {
        Err(error) if error.is_conflict() => return Err(SetupError::KeepsChanging(id)),
        answer => answer?,
    };
    if released.as_ref().is_some_and(kadenz_object::is_terminating) {
        on_event(Event::DeletionCutShort(id));
    }
    Ok(released.is_some())
}
