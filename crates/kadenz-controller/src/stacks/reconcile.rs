//! One pass over one Stack: poll its source, sync if there is news, and report.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kadenz_api::condition_type::{READY, RECONCILING};
use kadenz_api::names::annotation;
use kadenz_api::{DeletionPolicy, Instance, Stack, StackStatus, reason};
use kadenz_cluster::{instances, stacks};
use kadenz_ops::Result;
use kadenz_package::tracking::Head;
use tokio::time::Instant;

use super::decide::{self, Urge};
use super::failure::{Failure, Setback};
use super::status::{self, Verdict};
use super::sync::{SLOW, Sync, Synced};
use super::upstream::{USUAL_INTERVAL, Upstream};
use super::{Context, pending, removal};
use crate::metrics::Metrics;

/// The longest pause after a failure. A source is also polled as often as its interval says.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const REMOVAL_RETRY: Duration = Duration::from_secs(10);

/// What spares a Stack requests. Losing it costs one poll, and at most one load.
pub struct Memory {
    uid: Option<String>,
    /// The `resourceVersion` that the last whole pass left.
    seen: Option<String>,
    /// With the generation that it was opened for.
    upstream: Option<(Option<i64>, Arc<Upstream>)>,
    head: Option<Head>,
    poll_at: Instant,
    poll_setback: Option<Setback>,
    /// The generation and the sync request that the last poll answered.
    polled_for: (Option<i64>, String),
    /// All that went into the last sync, if that has failed or is pending.
    tried: Option<[String; 4]>,
    sync_setback: Option<Setback>,
    /// The reason under which the Stack is counted.
    counted: Option<&'static str>,
    metrics: Arc<Metrics>,
}

impl Memory {
    /// What is `remembered` may be of an earlier Stack of the same name.
    pub fn of(stack: &Stack, remembered: Option<Self>, metrics: &Arc<Metrics>) -> Self {
        remembered.filter(|it| it.uid == stack.metadata.uid).unwrap_or_else(|| Self {
            uid: stack.metadata.uid.clone(),
            seen: None,
            upstream: None,
            head: None,
            poll_at: Instant::now(),
            poll_setback: None,
            polled_for: Default::default(),
            tried: None,
            sync_setback: None,
            counted: None,
            metrics: Arc::clone(metrics),
        })
    }

    fn count_as(&mut self, reason: Option<&'static str>) {
        for (reason, by) in [(std::mem::replace(&mut self.counted, reason), -1), (reason, 1)] {
            reason.into_iter().for_each(|reason| self.metrics.count_stack(reason, by));
        }
    }

    fn failure(&self) -> Option<&Failure> {
        self.poll_setback.as_ref().or(self.sync_setback.as_ref()).map(|it| &it.failure)
    }

    fn is_retry_due(&self) -> bool {
        self.poll_setback.is_none() && self.sync_setback.as_ref().is_some_and(Setback::is_over)
    }

    fn pause(&self) -> Duration {
        let retry = self.sync_setback.as_ref().filter(|_| self.poll_setback.is_none());
        let next = retry.map_or(self.poll_at, |it| it.retry_at.min(self.poll_at));
        next.saturating_duration_since(Instant::now())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.count_as(None);
    }
}

/// Gives the time until the next pass, unless only a change can call for one.
pub async fn run(
    context: &Context,
    cached: &Stack,
    memory: &mut Memory,
    is_stirred: bool,
) -> Result<Option<Duration>> {
    if !is_stirred && memory.seen == cached.metadata.resource_version && cached.is_active() {
        // At rest, the API server is not asked at all.
        let before = (memory.head.clone(), memory.failure().cloned());
        poll(context, cached, memory).await;
        if before == (memory.head.clone(), memory.failure().cloned()) && !memory.is_retry_due() {
            return Ok(Some(memory.pause()));
        }
    }

    // The watch may not yet have our own last status, and a stale one would repeat a sync.
    memory.seen = None;
    let (own, namespace, name) = (&context.connection, cached.namespace_name(), cached.name());
    let (stack, mut root) =
        tokio::try_join!(stacks::get(own, namespace, name), instances::get(own, namespace, name))?;
    let Some(stack) = stack.filter(|it| it.metadata.uid == memory.uid) else { return Ok(None) };
    let mut status = stack.status.clone().unwrap_or_default();

    if stack.metadata.deletion_timestamp.is_some() {
        let Some(verdict) = removal::remove(context, &stack, root.as_ref()).await? else {
            return Ok(None);
        };
        report(context, &stack, status, &verdict, memory).await?;
        return Ok(Some(REMOVAL_RETRY));
    }
    let uninstalls = stack.spec.deletion_policy == DeletionPolicy::Uninstall;
    stacks::set_finalizer(own, &stack, uninstalls).await?;

    if !stack.spec.suspend {
        let work = async {
            poll(context, &stack, memory).await;
            sync(context, &stack, &mut status, &mut root, memory).await
        };
        let has_ended = tokio::select! {
            has_ended = work => has_ended,
            never = report_if_slow(context, &stack) => match never {},
        };
        if !has_ended {
            return Ok(Some(Duration::ZERO));
        }
        status.sync_seen = stack.annotation(annotation::SYNC).into();
    }

    if let Some(revision) = status::running_revision(&status, root.as_ref()) {
        status.applied_revision = revision;
    }
    let verdict = status::verdict(&stack, &status, root.as_ref(), memory.failure());
    report(context, &stack, status, &verdict, memory).await?;
    Ok(stack.is_active().then(|| memory.pause()))
}

/// Asks the source for its revision, if that is due.
async fn poll(context: &Context, stack: &Stack, memory: &mut Memory) {
    let asked = (stack.metadata.generation, stack.annotation(annotation::SYNC).to_owned());
    if asked != memory.polled_for {
        (memory.polled_for, memory.upstream, memory.poll_setback) = (asked, None, None);
    } else if memory.poll_at > Instant::now() {
        return;
    }

    let (began, was_open) = (Instant::now(), memory.upstream.is_some());
    let mut head = ask(context, stack, memory).await;
    if head.is_err() && was_open {
        // A token may have run out, or the Secret may have a new password.
        memory.upstream = None;
        head = ask(context, stack, memory).await;
    }
    context.metrics.count_poll(head.is_ok(), began.elapsed());

    let interval = memory.upstream.as_ref().map_or(USUAL_INTERVAL, |(_, it)| it.interval);
    match head {
        Ok(head) => {
            (memory.head, memory.poll_setback, memory.poll_at) =
                (Some(head), None, Instant::now() + interval)
        }
        Err(failure) => {
            let setback =
                Setback::after(memory.poll_setback.take(), failure, interval.min(LONGEST_PAUSE));
            (memory.upstream, memory.poll_at) = (None, setback.retry_at);
            memory.poll_setback = Some(setback);
        }
    }
}

async fn ask(context: &Context, stack: &Stack, memory: &mut Memory) -> Result<Head, Failure> {
    upstream(context, stack, memory).await?.head().await
}

async fn upstream(
    context: &Context,
    stack: &Stack,
    memory: &mut Memory,
) -> Result<Arc<Upstream>, Failure> {
    let generation = stack.metadata.generation;
    let kept = memory.upstream.take().filter(|(opened_for, _)| *opened_for == generation);
    let upstream = match kept {
        Some((_, upstream)) => upstream,
        None => Arc::new(Upstream::open(context, stack).await?),
    };
    memory.upstream = Some((generation, Arc::clone(&upstream)));
    Ok(upstream)
}

/// Brings the polled revision to the root, if that is due. False if the pass must start over.
async fn sync(
    context: &Context,
    stack: &Stack,
    status: &mut StackStatus,
    root: &mut Option<Instance>,
    memory: &mut Memory,
) -> bool {
    let Some(head) = memory.head.clone().filter(|_| memory.poll_setback.is_none()) else {
        return true;
    };
    status.fetched_revision.clone_from(&head.revision);
    if decide::is_recovering(root.as_ref()) {
        (memory.tried, memory.sync_setback) = (None, None);
        return true;
    }

    let urge = Urge::of(stack, status);
    let is_unfinished =
        memory.tried.as_ref().is_some_and(|[revision, ..]| *revision == head.revision);
    if urge == Urge::None
        && !is_unfinished
        && decide::is_dealt_with(stack, status, root.as_ref(), &head.revision)
    {
        (status.pending, memory.tried, memory.sync_setback) = (None, None, None);
        return true;
    }

    let inputs = [
        head.revision.clone(),
        format!("{:?}", stack.metadata.generation),
        stack.annotation(annotation::APPROVED).into(),
        decide::spec_hash(root.as_ref()),
    ];
    if urge != Urge::None || memory.tried.as_ref() != Some(&inputs) {
        memory.sync_setback = None;
    } else if !memory.is_retry_due() {
        return true;
    }

    // The Secrets are read anew for each load, since only the source's own login shows in a poll.
    let attempt = status.attempted.as_ref();
    let sync = Sync { context, stack, root: root.as_ref(), attempt, urge };
    let synced = async { sync.run(&Upstream::open(context, stack).await?, &head).await }.await;

    let last = memory.sync_setback.take();
    let last_pending = status.pending.take();
    memory.tried = None;
    context.metrics.count_sync(match synced {
        Ok(Synced::Overtaken) => return false,
        Ok(Synced::Applied(attempt, written)) => {
            (status.attempted, *root) = (Some(attempt), Some(*written));
            "applied"
        }
        Ok(Synced::Kept(attempt)) => {
            status.attempted = Some(attempt);
            "unchanged"
        }
        Ok(Synced::Held(attempt)) => {
            status.attempted = Some(attempt);
            "held"
        }
        Ok(Synced::Pending(mut pending)) => {
            pending.revised = pending::is_revised(last_pending.as_ref(), &pending);
            (status.pending, memory.tried) = (Some(pending), Some(inputs));
            "pending"
        }
        Err(failure) => {
            memory.sync_setback = Some(Setback::after(last, failure, LONGEST_PAUSE));
            memory.tried = Some(inputs);
            "failed"
        }
    });
    true
}

/// A spec that takes long to load would otherwise look as if no controller served it.
async fn report_if_slow(context: &Context, stack: &Stack) -> Infallible {
    tokio::time::sleep(SLOW).await;
    if stack.current_condition(READY).is_none() {
        let verdict =
            Verdict::new(reason::PROGRESSING, Some(RECONCILING), "fetching its source", "");
        let mut status = stack.status.clone().unwrap_or_default();
        status::conclude(stack, &mut status, &verdict, Timestamp::now());
        if let Err(error) = stacks::write_status(&context.connection, stack, &status).await {
            tracing::debug!("cannot tell that the source is slow: {error}");
        }
    }
    std::future::pending().await
}

/// Writes the status and an event, if there is news.
async fn report(
    context: &Context,
    stack: &Stack,
    mut status: StackStatus,
    verdict: &Verdict,
    memory: &mut Memory,
) -> Result {
    let before = stack.status.clone().unwrap_or_default();
    status::conclude(stack, &mut status, verdict, Timestamp::now());
    memory.count_as(Some(verdict.reason));
    if status == before {
        memory.seen.clone_from(&stack.metadata.resource_version);
        return Ok(());
    }

    // The write wakes the Stack, and that pass finds it at rest.
    stacks::write_status(&context.connection, stack, &status).await?;
    if let Some(event) = status::event(&before, verdict) {
        context.driver.events.publish(stack, &event);
    }
    Ok(())
}
