//! Waiting until a controller has obeyed what was asked of a Stack.

use std::pin::pin;

use futures::StreamExt;
use kadenz_api::condition_type::{READY, RECONCILING, STALLED};
use kadenz_api::names::annotation;
use kadenz_api::{PendingChange, Stack, reason};
use kadenz_cluster::connect::Connection;
use kube::Api;
use kube::runtime::{WatchStreamExt, watcher};

use super::manage::require_controller;
use super::{StackError, problem_of};
use crate::{Error, Result};

/// A Stack as a request has left it.
#[derive(Clone, Debug)]
pub struct Asked {
    pub stack: Stack,
    pub(super) approved: Option<PendingChange>,
}

impl Asked {
    pub(super) fn of(stack: Stack) -> Self {
        Self { stack, approved: None }
    }
}

/// Where a Stack has come to rest, short of a failure.
#[derive(Clone, Debug, PartialEq)]
pub enum Settled {
    /// The tree is ready at this revision.
    Synced(String),
    AwaitingApproval(PendingChange),
    Suspended,
}

/// `on_progress` hears what the Stack is at, each time that it changes.
pub async fn settle(
    connection: &Connection,
    asked: &Asked,
    on_progress: impl Fn(&str),
) -> Result<Settled> {
    require_controller(connection, &asked.stack).await?;
    follow(connection, &asked.stack, |now| {
        let Some(now) = now else {
            return Some(Err(StackError::Deleted((&asked.stack).into()).into()));
        };
        let verdict = judge(asked, now);
        let working = now.current_condition(RECONCILING);
        working.filter(|_| verdict.is_none()).iter().for_each(|it| on_progress(&it.message));
        verdict
    })
    .await
}

/// Waits for a deleted Stack, and so for the uninstall of its tree.
pub async fn until_gone(connection: &Connection, stack: &Stack) -> Result {
    follow(connection, stack, |now| match now {
        None => Some(Ok(())),
        Some(now) => {
            now.metadata.deletion_timestamp.as_ref().and(now.current_condition(STALLED))?;
            Some(Err(Error::Failed(problem_of(now).into_iter().collect())))
        }
    })
    .await
}

/// Shows `judge` each state of the Stack, or `None` once it is gone, until that has an answer.
async fn follow<T>(
    connection: &Connection,
    stack: &Stack,
    judge: impl Fn(Option<&Stack>) -> Option<Result<T>>,
) -> Result<T> {
    let api = Api::<Stack>::namespaced(connection.client.clone(), stack.namespace_name());
    let mut states = pin!(watcher::watch_object(api, stack.name()).default_backoff());
    while let Some(state) = states.next().await {
        match state {
            Ok(now) => {
                let now = now.filter(|it| it.metadata.uid == stack.metadata.uid);
                if let Some(answer) = judge(now.as_ref()) {
                    return answer;
                }
            }
            Err(
                watcher::Error::InitialListFailed(kube::Error::Api(status))
                | watcher::Error::WatchStartFailed(kube::Error::Api(status)),
            ) if status.code == 403 => return Err(kube::Error::Api(status).into()),
            Err(error) => tracing::debug!("watching the Stack again: {error}"),
        }
    }
    Err(StackError::Deleted(stack.into()).into())
}

/// None while the status does not yet answer the request, or the tree is on its way.
fn judge(asked: &Asked, now: &Stack) -> Option<Result<Settled>> {
    let (status, ready) = (now.status.as_ref()?, now.current_condition(READY)?);
    if now.metadata.generation < asked.stack.metadata.generation {
        return None;
    }
    if now.spec.suspend {
        let by_another = StackError::Suspended(now.into()).into();
        return Some(if asked.stack.spec.suspend {
            Ok(Settled::Suspended)
        } else {
            Err(by_another)
        });
    }
    if now.metadata.deletion_timestamp.is_some() {
        return Some(Err(StackError::Deleted(now.into()).into()));
    }
    // A later sync by someone else fetches no earlier than ours would have.
    if asked.stack.spec.suspend || status.sync_seen != now.annotation(annotation::SYNC) {
        return None;
    }

    let is_awaiting = ready.reason == reason::AWAITING_APPROVAL;
    if let Some(approved) = asked.approved.as_ref().filter(|_| is_awaiting || ready.is_true()) {
        if now.pending().is_some_and(|pending| pending.id == approved.id) {
            return None;
        }
        // A later commit may have come while the approved one is rolled out.
        let was_written = status.attempted.iter().any(|it| {
            it.source.content == approved.content
                && Some(it.generation) >= asked.stack.metadata.generation
        });
        if was_written {
            return match [STALLED, RECONCILING].map(|kind| now.current_condition(kind).is_some()) {
                [true, _] => Some(Err(Error::Failed(problem_of(now).into_iter().collect()))),
                [_, true] => None,
                _ => Some(Ok(Settled::Synced(approved.revision.clone()))),
            };
        }
        let (approved, later) = (approved.revision.clone(), status.fetched_revision.clone());
        return Some(Err(StackError::Superseded { stack: now.into(), approved, later }.into()));
    }

    match ready.reason.as_str() {
        reason::PROGRESSING => None,
        reason::AWAITING_APPROVAL => now.pending().cloned().map(Settled::AwaitingApproval).map(Ok),
        _ if ready.is_true() => Some(Ok(Settled::Synced(status.applied_revision.clone()))),
        _ => Some(Err(Error::Failed(problem_of(now).into_iter().collect()))),
    }
}
