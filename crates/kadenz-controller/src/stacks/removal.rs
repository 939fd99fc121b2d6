//! A deleted Stack: its tree is left running, or is uninstalled before the Stack goes.

use std::sync::Arc;

use kadenz_api::condition_type::{RECONCILING, STALLED};
use kadenz_api::{DeletionPolicy, Instance, Stack, reason};
use kadenz_cluster::{lock, stacks};
use kadenz_ops::change::{Change, Removal, RunOptions};
use kadenz_ops::error::InstanceRef;
use kadenz_ops::stack::{self, HINT};

use super::failure::Failure;
use super::status::Verdict;
use super::{Context, Key};

/// None once the Stack is let go.
pub async fn remove(
    context: &Context,
    stack: &Stack,
    root: Option<&Instance>,
) -> kadenz_ops::Result<Option<Verdict>> {
    let Some(root) = root.filter(|root| is_to_uninstall(stack, root)) else {
        stacks::set_finalizer(&context.connection, stack, false).await?;
        return Ok(None);
    };

    let failure = match root.stalled() {
        _ if !root.is_leaving() => uninstall(context, stack).await.err().map(|it| it.message),
        stalled => stalled.map(|it| it.message.clone()),
    };
    let Some(failure) = failure else {
        let message = "its tree is being uninstalled".into();
        return Ok(Some(Verdict {
            reason: reason::UNINSTALLING,
            message,
            besides: Some(RECONCILING),
        }));
    };

    let (cause, named) = (failure.split(HINT).next().unwrap_or_default(), InstanceRef::from(stack));
    let message = format!("its tree cannot be uninstalled: {cause}");
    let hint = format!(
        "run {} yourself, or let the Stack go with {}",
        named.command("uninstall"),
        named.stack_command("delete --deletion-policy orphan"),
    );
    Ok(Some(Verdict::new(reason::TREE_FAILED, Some(STALLED), &message, &hint)))
}

/// A Stack removes only a tree that it has applied, and none while it is suspended. A root that
/// Kubernetes is deleting, as with its namespace, needs no help, and its account may be gone.
fn is_to_uninstall(stack: &Stack, root: &Instance) -> bool {
    stack.spec.deletion_policy == DeletionPolicy::Uninstall
        && !stack.spec.suspend
        && stack.status.as_ref().is_some_and(|status| status.attempted.is_some())
        && stack::is_marked(root)
        && root.metadata.deletion_timestamp.is_none()
}

async fn uninstall(context: &Context, stack: &Stack) -> Result<(), Failure> {
    let actor = context.actor(stack)?;
    let change =
        Change::ensure_absent(stack.name(), Removal::default()).for_stack(Default::default());
    let outcome = Box::pin(change.run(&actor.into(), &RunOptions::default())).await;
    outcome.result.map(drop).map_err(|error| Failure::of_change(&error))
}

/// Tidies up after a Stack that is gone. If that is cut short, commands find that it is gone.
pub fn forget(context: &Arc<Context>, key: &Key) {
    lock(&context.stirred).remove(key);
    if lock(&context.memories).remove(key).is_none() {
        return;
    }
    let (connection, key) = (context.connection.clone(), key.clone());
    tokio::spawn(async move {
        let namespace = key.namespace.as_deref().unwrap_or_default();
        if let Err(error) = stack::unmark(&connection, namespace, &key.name).await {
            tracing::debug!("cannot unmark the tree of a deleted Stack: {error}");
        }
    });
}
