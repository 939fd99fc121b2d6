//! What a user can ask of a Stack.
//!
//! Each request is a write to the Stack, which a controller then obeys. [`settle`] waits for that.

mod error;
mod manage;
mod wait;

use kadenz_api::names::annotation;
use kadenz_api::{Instance, Stack, condition_type, reason};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{instances, stacks};
use kadenz_object::Problem;
use serde_json::json;

pub use self::error::StackError;
pub use self::manage::{approve, create, delete, get, list, set_suspended, sync};
pub use self::wait::{Asked, Settled, settle, until_gone};
use crate::Result;
use crate::error::Refusal;
use crate::tree::fetch;

/// What stands between a message and its hint, in a Stack's conditions.
pub const HINT: &str = "\nhint: ";

/// A revision with the first 12 digits of its commit or digest.
pub fn short(revision: &str) -> String {
    match revision.rsplit_once(':') {
        Some((name, id)) => format!("{name}:{id:.12}"),
        None => revision.into(),
    }
}

/// Why a Stack is not ready, once a controller has looked at its present spec.
pub fn problem_of(stack: &Stack) -> Option<Problem> {
    let ready = stack.current_condition(condition_type::READY).filter(|it| !it.is_true())?;
    Some(match ready.message.rsplit_once(HINT) {
        Some((message, hint)) => Problem::new(message).hint(hint),
        None => Problem::new(&ready.message),
    })
}

/// What the Stack of this name has to say beyond what its tree tells. None if it cannot be read.
pub async fn trouble(connection: &Connection, name: &str) -> Option<Problem> {
    let stack = stacks::get(connection, &connection.namespace, name).await.ok()??;
    let Some(ready) = stack.current_condition(condition_type::READY) else {
        let problem = Problem::new("no controller has looked at its spec yet");
        return Some(problem.hint("`kadenz init --verify` checks the controller"));
    };
    let has_tree = stack.status.as_ref().is_some_and(|status| status.attempted.is_some());
    problem_of(&stack).filter(|_| ready.reason != reason::PROGRESSING || !has_tree)
}

/// Whether a Stack has applied this root. The Stack may have gone since.
pub fn is_marked(root: &Instance) -> bool {
    root.annotation(annotation::STACK).is_some()
}

/// For a Stack that takes a tree as it is. Any change that a Stack makes marks the root too.
pub async fn mark(connection: &Connection, root: &Instance) -> Result {
    let patch =
        json!({"metadata": {"uid": root.metadata.uid, "annotations": {annotation::STACK: "true"}}});
    Ok(instances::patch(connection, root.namespace_name(), root.name(), &patch).await.map(drop)?)
}

/// Gives a deleted Stack's tree back to its users, also to those who may not read Stacks.
pub async fn unmark(connection: &Connection, namespace: &str, name: &str) -> Result {
    if instances::get(connection, namespace, name).await?.is_some_and(|root| is_marked(&root)) {
        let patch = json!({"metadata": {"annotations": {annotation::STACK: null}}});
        instances::patch(connection, namespace, name, &patch).await?;
    }
    Ok(())
}

/// Refuses a part of a tree whose Stack would undo the change.
pub(crate) async fn check_unmanaged(connection: &Connection, instance: &Instance) -> Result {
    let above = match fetch::root_above(connection, instance).await {
        Err(error) if error.is_forbidden() => None,
        above => above?,
    };
    let root = above.as_ref().unwrap_or(instance);
    if !is_marked(root) {
        return Ok(());
    }

    let is_active = match stacks::get(connection, root.namespace_name(), root.name()).await {
        Err(error) if error.is_forbidden() => true,
        found => found?.is_some_and(|it| it.is_active()),
    };
    if is_active {
        return Err(
            Refusal::OfStack { instance: instance.name().into(), stack: root.into() }.into()
        );
    }
    Ok(())
}
