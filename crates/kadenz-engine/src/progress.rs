//! Which changes of a status only tell how far the children have come.

use kadenz_api::{ChildState, InstanceStatus, reason};

/// Whether nothing relies on `new` replacing `old`: a plan is running, and all that differs can be
/// read again from the children. A driver may then merge it with the next change.
pub fn is_mere_progress(old: &InstanceStatus, new: &InstanceStatus) -> bool {
    let is_running = new.run.as_ref().is_some_and(|run| !run.status.is_terminal());
    is_running && !new.children.is_empty() && without_progress(old) == without_progress(new)
}

fn without_progress(status: &InstanceStatus) -> InstanceStatus {
    let mut status = status.clone();
    for child in &mut status.children {
        if matches!(child.state, ChildState::Progressing | ChildState::Ready) {
            child.state = ChildState::Pending;
        }
        (child.started_at, child.ready_at) = (None, None);
        (child.revision, child.generation) = (0, 0);
    }
    status.waiting_for.retain(|wait| wait.error || !wait.object.is_instance());
    // While a plan runs, these only put the waits into words.
    let words = status.conditions.iter_mut().filter(|it| it.reason == reason::PLAN_IN_PROGRESS);
    words.for_each(|condition| condition.message.clear());
    status
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn status(change: &Value) -> InstanceStatus {
        let mut status = json!({
            "run": {"status": "IN_PROGRESS"},
            "children": [{"instance": "db"}],
            "conditions": [{"type": "Ready", "status": "Unknown", "reason": "PlanInProgress"}],
        });
        json_patch::merge(&mut status, change);
        serde_json::from_value(status).unwrap()
    }

    #[test]
    fn only_news_of_known_children_may_wait() {
        let db = json!({"group": "kudo.dev", "kind": "Instance", "name": "db"});
        let ready = json!({"instance": "db", "state": "Ready", "readyAt": "2026-01-01T00:00:00Z"});
        let said = json!({"type": "Ready", "status": "Unknown", "reason": "PlanInProgress", "message": "db"});
        for (change, may_wait) in [
            (json!({"children": [ready]}), true),
            (json!({"waitingFor": [{"object": db}], "conditions": [said]}), true),
            (json!({"children": [{"instance": "db"}, {"instance": "web"}]}), false),
            (json!({"children": [{"instance": "db", "state": "Failed"}]}), false),
            (json!({"waitingFor": [{"object": db, "error": true}]}), false),
            (json!({"waitingFor": [{"object": {"kind": "Job", "name": "db"}}]}), false),
            (json!({"inventory": [{"object": {"kind": "Job", "name": "db"}}]}), false),
            (json!({"run": {"status": "COMPLETE"}}), false),
        ] {
            assert_eq!(
                is_mere_progress(&status(&json!({})), &status(&change)),
                may_wait,
                "{change}"
            );
        }
    }

    #[test]
    fn with_no_plan_running_nothing_waits() {
        let idle = |state| {
            let children = json!([{"instance": "db", "state": state}]);
            status(&json!({"run": {"status": "COMPLETE"}, "children": children}))
        };
        assert!(!is_mere_progress(&idle("Ready"), &idle("Progressing")));
    }
}
