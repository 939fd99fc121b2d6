//! The reads and writes behind `kadenz stack`.

use kadenz_api::names::annotation;
use kadenz_api::{DeletionPolicy, PendingChange, Stack};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{discovery, lease, objects, stacks};
use kadenz_package::tracking::Source;
use serde_json::json;

use super::{Asked, StackError, unmark};
use crate::Result;
use crate::error::InstanceRef;

/// The fewest digits by which a commit or a digest may be named.
const SHORTEST_ID: usize = 7;

pub async fn get(connection: &Connection, name: &str) -> Result<Stack> {
    let named = InstanceRef { namespace: connection.namespace.clone(), name: name.into() };
    Ok(stacks::get(connection, &named.namespace, name).await?.ok_or(StackError::Missing(named))?)
}

/// The Stacks of one namespace, or of all.
pub async fn list(connection: &Connection, namespace: Option<&str>) -> Result<Vec<Stack>> {
    Ok(stacks::list(connection, namespace).await?)
}

/// One that exists with the very same spec counts as made.
pub async fn create(connection: &Connection, stack: &Stack) -> Result<Asked> {
    Source::new(&stack.spec.source)?;
    if discovery::nearest(connection, &stacks::target_of(stack)).await?.is_none() {
        return Err(StackError::NotServed.into());
    }

    let stack = match stacks::create(connection, stack).await {
        Err(error) if error.is_conflict() => {
            let live = Some(get(connection, stack.name()).await?);
            let is_same = |it: &Stack| it.spec == stack.spec && it.shard() == stack.shard();
            live.filter(is_same).ok_or_else(|| StackError::Exists(stack.into()))?
        }
        created => created?,
    };
    Ok(Asked::of(stack))
}

/// Has the source fetched now. With `reapply`, the hold of a rollback ends.
pub async fn sync(connection: &Connection, name: &str, reapply: bool) -> Result<Asked> {
    let stack = active(connection, name).await?;
    let id = uuid::Uuid::new_v4().simple().to_string();
    let annotations = json!({annotation::SYNC: id, annotation::REAPPLY: reapply.then_some(&id)});
    let patch = json!({"metadata": {"annotations": annotations}});
    Ok(Asked::of(stacks::patch(connection, &stack, patch).await?))
}

/// Lets the waiting change through, if it is that of `revision`.
///
/// The approval names that very change, so it lets no other through, whenever it arrives.
pub async fn approve(connection: &Connection, name: &str, revision: &str) -> Result<Asked> {
    let stack = active(connection, name).await?;
    let pending = stack.pending().ok_or_else(|| StackError::NothingPending((&stack).into()))?;
    if !is_named(pending, revision) {
        let (pending, named) = (pending.revision.clone(), revision.into());
        return Err(StackError::OtherPending { stack: (&stack).into(), pending, named }.into());
    }
    if pending.revised && revision != pending.id {
        return Err(StackError::Revised((&stack).into()).into());
    }

    let patch = json!({"metadata": {"annotations": {annotation::APPROVED: pending.id}}});
    let written = stacks::patch(connection, &stack, patch).await?;
    Ok(Asked { approved: Some(pending.clone()), ..Asked::of(written) })
}

/// A branch or a tag alone names nothing, since it may have moved.
fn is_named(pending: &PendingChange, named: &str) -> bool {
    let (of_pending, id) = pending.revision.rsplit_once(':').unwrap_or_default();
    let (lead, digits) = named.rsplit_once(':').unwrap_or(("", named));
    named == pending.id
        || digits.len() >= SHORTEST_ID && id.starts_with(digits) && of_pending.ends_with(lead)
}

pub async fn set_suspended(connection: &Connection, name: &str, suspend: bool) -> Result<Asked> {
    let stack = get(connection, name).await?;
    let patch = json!({"spec": {"suspend": suspend.then_some(true)}});
    Ok(Asked::of(stacks::patch(connection, &stack, patch).await?))
}

/// Deletes the Stack by its own policy, or by this one. Gives the Stack as it last was.
pub async fn delete(
    connection: &Connection,
    name: &str,
    policy: Option<DeletionPolicy>,
) -> Result<Stack> {
    let mut stack = get(connection, name).await?;
    let uninstalls = policy.unwrap_or(stack.spec.deletion_policy) == DeletionPolicy::Uninstall;
    if uninstalls && stack.spec.suspend {
        return Err(StackError::Suspended((&stack).into()).into());
    }
    if uninstalls {
        require_controller(connection, &stack).await?;
    }

    if let Some(policy) = policy {
        stack =
            stacks::patch(connection, &stack, json!({"spec": {"deletionPolicy": policy}})).await?;
    }
    // The controller may not have caught up with the policy yet.
    if !uninstalls || stack.metadata.deletion_timestamp.is_none() {
        stacks::set_finalizer(connection, &stack, uninstalls).await?;
    }
    let uid = stack.metadata.uid.as_deref().unwrap_or_default();
    objects::delete(connection, &stacks::target_of(&stack), uid, None).await?;

    if !uninstalls && let Err(error) = unmark(connection, stack.namespace_name(), name).await {
        tracing::debug!("the controller must remove the Instance's mark: {error}");
    }
    Ok(stack)
}

async fn active(connection: &Connection, name: &str) -> Result<Stack> {
    let stack = get(connection, name).await?;
    if stack.spec.suspend { Err(StackError::Suspended((&stack).into()).into()) } else { Ok(stack) }
}

pub(super) async fn require_controller(connection: &Connection, stack: &Stack) -> Result {
    let found = lease::live_controller(connection, stack.namespace_name(), stack.shard()).await?;
    Ok(found.map(drop).ok_or_else(|| StackError::NoController(stack.into()))?)
}

#[cfg(test)]
mod tests {
    use kadenz_api::build;

    use super::*;

    #[test]
    fn an_approval_must_name_the_commit() {
        let pending = build!(PendingChange { revision: "main@sha1:0123456789abcdef", id: "f00" });
        for (named, expected) in [
            ("main@sha1:0123456789abcdef", true),
            ("main@sha1:0123456789ab", true),
            ("sha1:0123456", true),
            ("0123456", true),
            ("f00", true),
            ("012", false),
            ("main", false),
            ("", false),
            ("next@sha1:0123456", false),
            ("1123456", false),
        ] {
            assert_eq!(is_named(&pending, named), expected, "{named}");
        }
    }
}
