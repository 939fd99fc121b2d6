//! One line on what an Instance of a tree is doing.

use kadenz_api::{ChildState, Wait, condition_type};

use super::{Node, State, Tree};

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
fn describe(wait: &Wait) -> String {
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
