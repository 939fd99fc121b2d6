//! Brings one revision to a Stack's root: loads it, previews it, and hands it to `kadenz-ops`.

use std::sync::Mutex;
use std::time::Duration;

use kadenz_api::names::annotation;
use kadenz_api::{
    Approval, Attempt, Instance, PendingChange, SourceRevision, Stack, build, condition_type,
};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{lock, stacks};
use kadenz_ops::Error;
use kadenz_ops::change::{Change, Deadline, RunOptions, Settings, ValueChanges};
use kadenz_ops::error::Unfinished;
use kadenz_ops::stack::{self, is_marked};
use kadenz_package::Graph;
use kadenz_package::tracking::Head;
use serde_json::json;

use super::decide::{self, Step, Urge};
use super::failure::Failure;
use super::upstream::Upstream;
use super::{Context, pending};

/// A sync that takes longer than this gives its place to another, and goes on beside it.
pub const SLOW: Duration = Duration::from_secs(2);
/// How long the write of a change may take. Its rollout is not counted.
const WRITE_LIMIT: Duration = Duration::from_secs(300);

pub enum Synced {
    /// With the root as it was left.
    Applied(Attempt, Box<Instance>),
    Kept(Attempt),
    Held(Attempt),
    Pending(PendingChange),
    /// The Stack or its root changed meanwhile, so the pass starts over.
    Overtaken,
}

/// One revision on its way to one root.
pub struct Sync<'a> {
    pub context: &'a Context,
    pub stack: &'a Stack,
    /// As it was when the pass began.
    pub root: Option<&'a Instance>,
    pub attempt: Option<&'a Attempt>,
    pub urge: Urge,
}

impl Sync<'_> {
    pub async fn run(&self, upstream: &Upstream, head: &Head) -> Result<Synced, Failure> {
        let turn = self.context.turns.acquire().await;
        let mut work = Box::pin(self.load_and_apply(upstream, head));
        if let Ok(result) = tokio::time::timeout(SLOW, &mut work).await {
            return result;
        }
        drop(turn);
        work.await
    }

    async fn load_and_apply(&self, upstream: &Upstream, head: &Head) -> Result<Synced, Failure> {
        let (graph, source) = upstream.load(self.context, self.stack, head).await?;
        let step = decide::step(self.stack, self.attempt, self.root, &source, self.urge);
        if step == Step::Apply {
            return Box::pin(self.apply(graph, source)).await;
        }

        let mut attempt = self.attempt.cloned().unwrap_or_default();
        (attempt.source, attempt.generation) = (source, self.generation());
        if step == Step::Keep {
            return Ok(Synced::Kept(attempt));
        }
        // A new Stack may find a rollback in place. The tree is its own all the same.
        if let Some(root) = self.root.filter(|root| !is_marked(root)) {
            stack::mark(&self.context.actor(self.stack)?, root)
                .await
                .map_err(|error| Failure::of_change(&error))?;
        }
        Ok(Synced::Held(attempt))
    }

    async fn apply(&self, graph: Graph, source: SourceRevision) -> Result<Synced, Failure> {
        let actor = self.context.actor(self.stack)?;
        let warnings = Mutex::new(graph.warnings().map(ToString::to_string).collect::<Vec<_>>());
        let mut change = self.change(graph).for_stack(source.clone());

        let on_warning =
            |warning: kadenz_ops::change::Warning| lock(&warnings).push(warning.to_string());
        let preview = Box::pin(change.preview(&actor, &on_warning))
            .await
            .map_err(|it| Failure::of_change(&it))?;
        if preview.changes_spec && !preview.certain.is_empty() {
            return Err(Failure::of_content(preview.certain));
        }

        let id = pending::id(self.stack, &source);
        let needs_approval = self.stack.spec.approval == Approval::Manual && preview.changes_spec;
        if needs_approval && self.stack.annotation(annotation::APPROVED) != id {
            let warnings = lock(&warnings).clone();
            return Ok(Synced::Pending(pending::record(id, &source, &preview, warnings)));
        }

        // A command finds drift while it waits, and nothing waits here.
        let has_drifted = |root: &Instance| {
            let is_applied = root.status.iter().flat_map(|it| &it.accepted).any(|it| it.applied);
            let differs = preview.change_set().has_change()
                || root.current_condition(condition_type::DRIFTED).is_some();
            is_applied && root.stalled().is_none() && differs
        };
        if !preview.changes_spec && self.urge != Urge::None && self.root.is_some_and(has_drifted) {
            change = Change::repair(self.stack.name()).for_stack(source.clone());
        }
        drop(preview);
        self.write(&actor, &change.only_over(self.root), source)
            .await
            .map_err(|error| Failure::of_change(&error))
    }

    fn change(&self, graph: Graph) -> Change {
        let spec = &self.stack.spec;
        // A Stack that stops naming an environment means to leave it. One that finds a tree in place
        // may have forgotten it.
        let reset = self.root.is_some_and(|root| {
            is_marked(root) && root.annotation(annotation::ENVIRONMENT).is_some()
        });
        let settings = Settings {
            service_account: Some(spec.service_account_name.clone()),
            rollback_on_failure: Some(spec.rollback_on_failure),
            drift: spec.drift,
            shard: Some(self.stack.shard().into()),
            ..Settings::default()
        };
        Change::apply(self.stack.name(), graph, ValueChanges { reset, ..ValueChanges::default() })
            .with_settings(settings)
    }

    async fn write(
        &self,
        actor: &Connection,
        change: &Change,
        source: SourceRevision,
    ) -> kadenz_ops::Result<Synced> {
        if !self.is_still_wanted().await? {
            return Ok(Synced::Overtaken);
        }
        let options =
            RunOptions { deadline: Some(Deadline::after(WRITE_LIMIT)), ..RunOptions::default() };
        let outcome = Box::pin(change.run(&actor.clone().into(), &options)).await;
        match outcome.result {
            // A rollback, say, which the next pass must hold.
            Err(Error::Unfinished(Unfinished::Contended(_))) => return Ok(Synced::Overtaken),
            result => result?,
        };

        let Some(root) = outcome.written else { return Ok(Synced::Overtaken) };

        // An approval serves once. No other can have been given, since nothing else was pending.
        if self.stack.annotation(annotation::APPROVED) == pending::id(self.stack, &source) {
            let patch = json!({"metadata": {"annotations": {annotation::APPROVED: null}}});
            stacks::patch(&self.context.connection, self.stack, patch).await?;
        }
        let (spec, request) = (decide::spec_hash(Some(&root)), &*root.spec.request.id);
        let attempt = build!(Attempt { source, generation: self.generation(), spec, request });
        Ok(Synced::Applied(attempt, root))
    }

    /// Loading may have taken minutes, in which someone suspended or changed the Stack.
    async fn is_still_wanted(&self) -> kadenz_cluster::Result<bool> {
        let (own, namespace) = (&self.context.connection, self.stack.namespace_name());
        let stack = stacks::get(own, namespace, self.stack.name()).await?;

        let asked = |it: &Stack| {
            (
                it.metadata.uid.clone(),
                it.metadata.generation,
                it.annotation(annotation::APPROVED).to_owned(),
            )
        };
        Ok(stack.as_ref().map(asked) == Some(asked(self.stack)))
    }

    fn generation(&self) -> i64 {
        self.stack.metadata.generation.unwrap_or_default()
    }
}
