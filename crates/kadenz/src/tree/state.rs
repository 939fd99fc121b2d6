//! One word for where an Instance stands, a line on what it is doing, and its times.

use jiff::Timestamp;
use kadenz_api::{ChildRecord, ChildState, ExecutionStatus, Instance, Wait, condition_type};
use serde::Serialize;

use super::{Found, Node, Tree};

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
        let is_reconciling = instance.current_condition(condition_type::RECONCILING).is_some();
        if instance.spec.suspend && !instance.is_leaving() {
            Self::Suspended
        } else if instance.stalled().is_some() {
            Self::Failed
        } else if instance.is_leaving() {
            Self::Removing
        } else if instance.is_ready() && run.is_none_or(|run| run.status.is_terminal()) {
            Self::Ready
        } else if instance.current_condition(condition_type::READY).is_none() {
            Self::Pending
        } else if !is_reconciling && run.is_some_and(|run| run.status == ExecutionStatus::Complete)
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

    /// What differs from what was applied.
    pub fn drift(&self) -> Option<&str> {
        let drifted = self.status()?.condition(condition_type::DRIFTED)?;
        drifted.is_true().then_some(drifted.message.as_str())
    }
}

impl Tree {
    /// What a node waits for, or why it failed. Empty if there is nothing to say.
    pub fn detail(&self, node: &Node) -> String {
        let message = |kind| {
            let condition = node.instance.as_ref().and_then(|it| it.current_condition(kind));
            condition.map(|condition| condition.message.clone()).unwrap_or_default()
        };
        match node.state {
            State::Ready => node.drift().map(|it| format!("drifted: {it}")).unwrap_or_default(),
            State::Removed | State::Suspended => String::new(),
            State::Missing => "the Instance does not exist".into(),
            State::Unknown => "this user may not read the Instance".into(),
            State::Failed => message(condition_type::STALLED),
            State::Pending => self.why_pending(node),
            State::Running | State::Unhealthy | State::Removing => {
                self.describe_waits(node).unwrap_or_else(|| message(condition_type::READY))
            }
        }
    }

    fn why_pending(&self, node: &Node) -> String {
        let needs = node.needs.iter().map(|&need| &self.nodes[need]);
        let unready: Vec<_> = needs.filter(|need| !need.state.is_done()).collect();
        let is_queued = node.record.as_ref().is_some_and(|it| it.state == ChildState::Pending);
        if !unready.is_empty() {
            format!("waits for {}", list(unready.iter().map(|need| need.title.as_str())))
        } else if is_queued || node.instance.is_none() {
            "waits for its turn".into()
        } else if node
            .status()
            .is_some_and(|it| it.format_revision == 0 && !it.plan_status.is_empty())
        {
            "not yet taken over from KUDO".into()
        } else {
            "its spec has not been picked up yet".into()
        }
    }

    fn describe_waits(&self, node: &Node) -> Option<String> {
        let waits = node.waits();
        let own: Vec<_> = waits.iter().filter(|wait| self.is_own(wait)).collect();
        if let Some(first) = own.iter().find(|wait| wait.error).or(own.first()) {
            let more = if own.len() > 1 {
                format!(" (and {} more)", own.len() - 1)
            } else {
                String::new()
            };
            return Some(describe(first) + &more);
        }
        // A child tells of its end before its parent does.
        let end = if node.state == State::Removing { State::Removed } else { State::Ready };
        let children = waits.iter().filter_map(|wait| self.nodes.get(self.place_of(&wait.object)?));
        let titles: Vec<_> = children.filter(|it| it.state != end).map(|it| &*it.title).collect();
        if titles.is_empty() {
            return (!waits.is_empty()).then(String::new);
        }
        Some(format!("waits for {}", list(titles.into_iter())))
    }

    /// Whether a wait has a cause that no other node of the tree shows.
    pub(super) fn is_own(&self, wait: &Wait) -> bool {
        wait.error || self.place_of(&wait.object).is_none()
    }
}

/// A wait in words, such as `StatefulSet zk: 1 of 3 replicas are ready`.
pub fn describe(wait: &Wait) -> String {
    let retrying = if wait.error { " (retrying)" } else { "" };
    match (wait.object.name.is_empty(), wait.reason.is_empty()) {
        (true, _) => format!("{}{retrying}", wait.reason),
        (false, true) => format!("waits for {}{retrying}", wait.object),
        (false, false) => format!("{}: {}{retrying}", wait.object, wait.reason),
    }
}

fn list<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 3;
    let hidden = names.len().saturating_sub(SHOWN);
    let shown = names.take(SHOWN).collect::<Vec<_>>().join(", ");
    if hidden == 0 { shown } else { format!("{shown} and {hidden} more") }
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
