//! One word for where an Instance stands, and what else its status tells.

use jiff::Timestamp;
use kadenz_api::{
    ChildRecord, ChildState, ExecutionStatus, Instance, Wait, condition_type, reason,
};
use serde::Serialize;

use super::{Found, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// Its turn has not come, or nothing has picked up its spec.
    Pending,
    Running,
    Ready,
    /// Its plan completed, and something has become unhealthy since.
    Unhealthy,
    Failed,
    Suspended,
    Removing,
    Removed,
    Missing,
    /// This user may not read it.
    Unknown,
}

impl State {
    pub(super) fn of(found: &Found, record: Option<&ChildRecord>, above: Option<&Node>) -> Self {
        let (seen, parent) = (record.map(|record| record.state), above.map(|node| node.state));
        // A parent's record may lag a moment behind a child that it has just taken through a run.
        let began = |instance: &Instance| instance.status.as_ref()?.run.as_ref()?.started_at;
        let is_older =
            |instance| began(instance) < above.and_then(|it| began(it.instance.as_ref()?));

        match (found, seen) {
            (Found::Present(instance), _) => match Self::of_instance(instance) {
                // It is ready for its old spec only.
                Self::Ready
                    if seen == Some(ChildState::Pending)
                        && parent == Some(Self::Running)
                        && is_older(instance) =>
                {
                    Self::Pending
                }
                state => state,
            },
            (Found::Forbidden, Some(ChildState::Ready)) => Self::Ready,
            (Found::Forbidden, _) => Self::Unknown,
            // Only a root has no record, and a tree is built from one that existed.
            (Found::Absent, None | Some(ChildState::Removing)) => Self::Removed,
            (Found::Absent, _) if parent == Some(Self::Removing) => Self::Removed,
            (Found::Absent, Some(ChildState::Pending | ChildState::Progressing)) => Self::Pending,
            (Found::Absent, _) => Self::Missing,
        }
    }

    pub fn of_instance(instance: &Instance) -> Self {
        let run = instance.status.as_ref().and_then(|status| status.run.as_ref());
        let ready = instance.current_condition(condition_type::READY);
        // Between a plan's end and that, it waits with the same reason for its pruning and outputs.
        let was_ready = instance.status.as_ref().map(|it| it.observed_generation)
            == instance.metadata.generation;

        if instance.spec.suspend && !instance.is_leaving() {
            Self::Suspended
        } else if instance.stalled().is_some() {
            Self::Failed
        } else if instance.is_leaving() {
            Self::Removing
        } else if instance.is_ready() && run.is_none_or(|run| run.status.is_terminal()) {
            Self::Ready
        } else if ready.is_none() {
            Self::Pending
        } else if was_ready
            && ready.is_some_and(|ready| ready.reason == reason::RESOURCE_NOT_READY)
            && run.is_some_and(|run| run.status == ExecutionStatus::Complete)
        {
            Self::Unhealthy
        } else {
            Self::Running
        }
    }

    /// Whether nothing is left to wait for.
    pub fn is_done(self) -> bool {
        matches!(self, Self::Ready | Self::Removed)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Ready => "ready",
            Self::Unhealthy => "unhealthy",
            Self::Failed => "failed",
            Self::Suspended => "suspended",
            Self::Removing => "removing",
            Self::Removed => "removed",
            Self::Missing => "missing",
            Self::Unknown => "unknown",
        }
    }
}

impl Node {
    /// The operator and its version, such as `kafka 1.0.0`.
    pub fn package(&self) -> String {
        match (self.status().and_then(|status| status.accepted.as_ref()), &self.record) {
            (Some(accepted), _) => format!("{} {}", accepted.operator, accepted.version),
            (None, Some(record)) => record.operator.clone(),
            (None, None) => self.instance.iter().map(|it| it.version_key().1).collect(),
        }
    }

    pub fn waits(&self) -> &[Wait] {
        self.status().map_or(&[], |status| &status.waiting_for)
    }

    /// The running plan and its first running step, such as `deploy/main/brokers`.
    pub fn step(&self) -> Option<String> {
        let status = self.status()?;
        let run = status.run.as_ref().filter(|run| !run.status.is_terminal())?;
        let phases = status.plan_status.get(&run.plan).into_iter().flat_map(|plan| &plan.phases);
        let mut steps = phases.flat_map(|phase| phase.steps.iter().map(move |step| (phase, step)));
        let busy = [ExecutionStatus::InProgress, ExecutionStatus::Error];
        Some(match steps.find(|(_, step)| busy.contains(&step.status)) {
            Some((phase, step)) => format!("{}/{}/{}", run.plan, phase.name, step.name),
            None => run.plan.clone(),
        })
    }

    /// When its last run began, and when it ended if it has.
    pub fn span(&self) -> Option<(Timestamp, Option<Timestamp>)> {
        let run = self.status()?.run.as_ref().filter(|_| self.state != State::Pending)?;
        Some((run.started_at?, run.finished_at))
    }

    /// Since when it has been held up.
    pub fn waiting_since(&self) -> Option<Timestamp> {
        let waits = self.waits().iter().filter_map(|wait| wait.since).min();
        waits.or_else(|| self.span().filter(|(_, end)| end.is_none()).map(|(start, _)| start))
    }

    /// The objects that hold nothing up for being idle, as in `Deployment shop/web: it is paused`.
    pub fn idle_objects(&self) -> impl Iterator<Item = String> {
        let entries = self.status().into_iter().flat_map(|status| &status.inventory);
        let idle = entries.filter(|entry| !entry.idle.is_empty() && !entry.tasks.is_empty());
        idle.map(|entry| format!("{:#}: {}", entry.object, entry.idle))
    }

    /// What differs from what was applied.
    pub fn drift(&self) -> Option<&str> {
        let drifted = self.status()?.condition(condition_type::DRIFTED)?;
        drifted.is_true().then_some(drifted.message.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples::*;
    use super::*;

    #[test]
    fn a_status_of_an_older_spec_is_not_believed() {
        for mut instance in [ready("a"), failed("a", "boom")] {
            instance.metadata.generation = Some(2);
            assert_eq!(State::of_instance(&instance), State::Pending);
        }
    }

    #[test]
    fn only_what_has_been_ready_is_unhealthy() {
        for (observed, state) in [(1, State::Unhealthy), (0, State::Running)] {
            let mut instance = ready("a");
            let status = instance.status.as_mut().unwrap();
            let ready = &mut status.conditions[0];
            (ready.status, ready.reason) = ("False".into(), reason::RESOURCE_NOT_READY.into());
            status.observed_generation = observed;
            assert_eq!(State::of_instance(&instance), state);
        }
    }

    #[test]
    fn an_absent_child_is_pending_missing_or_removed() {
        for (seen, parent, state) in [
            (ChildState::Pending, State::Running, State::Pending),
            (ChildState::Ready, State::Unhealthy, State::Missing),
            (ChildState::Removing, State::Running, State::Removed),
            (ChildState::Ready, State::Removing, State::Removed),
        ] {
            let mut record = child("a", &[]);
            record.state = seen;
            let above = Node { state: parent, ..tree([ready("shop")]).root().clone() };
            assert_eq!(State::of(&Found::Absent, Some(&record), Some(&above)), state);
        }
    }

    #[test]
    fn a_parent_that_lags_neither_waits_for_a_child_that_has_run_nor_calls_it_pending() {
        let mut record = child("db", &[]);
        record.state = ChildState::Pending;
        for (began, state, detail) in [(1, State::Ready, ""), (-5, State::Pending, "waits for db")]
        {
            let tree = tree([running("shop", [record.clone()]), ran("db", began, 2, [])]);
            assert_eq!((tree.nodes()[1].state, &*tree.detail(tree.root())), (state, detail));
        }
    }

    #[test]
    fn a_root_that_is_gone_was_removed() {
        assert_eq!(State::of(&Found::Absent, None, None), State::Removed);
    }
}
