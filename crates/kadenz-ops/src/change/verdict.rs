//! What the tree at the end of a wait means for the change that was asked. Pure.

use kadenz_api::{ExecutionStatus, Instance, Wait, condition_type, reason};

use super::execution;
use super::outcome::Goal;
use super::request::Edit;
use crate::Error;
use crate::error::{InstanceRef, Interruption, Unfinished};
use crate::tree::{State, Tree, why};

/// For a tree that has settled. `was_leaving` is whether the root was being uninstalled.
pub fn of(edit: &Edit, was_leaving: bool, tree: &Tree) -> Result<Goal, Unfinished> {
    let Some(root) = tree.root().instance.as_deref() else {
        let deleted = || Unfinished::Deleted(tree.root().id.name.clone());
        return was_leaving.then_some(Goal::Uninstalled).ok_or_else(deleted);
    };

    match (edit, tree.root().state) {
        (Edit::Cancel, _) => Ok(Goal::PlanCancelled),
        (Edit::Suspend(true), State::Suspended) => Ok(Goal::Suspended),
        (Edit::Trigger { plan }, _) if execution::end(root) == Some(ExecutionStatus::Complete) => {
            Ok(Goal::PlanComplete(plan.clone()))
        }
        (Edit::Trigger { plan }, State::Ready) => {
            Err(Unfinished::PlanIncomplete { instance: root.into(), plan: plan.clone() })
        }
        _ if root.has_parts_ready() => Ok(Goal::PartsReady(root.spec.scope.only.clone())),
        (_, State::Ready) => Ok(Goal::Ready),
        (_, State::Suspended) => Err(Unfinished::Suspended(root.into())),
        _ => Err(stalled(root, tree)),
    }
}

/// A part that the user has suspended, if nothing else is waited for anywhere in the tree.
pub fn suspended_obstacle(tree: &Tree) -> Option<&Instance> {
    fn beneath<'a>(tree: &'a Tree, instance: &'a Instance, depth: usize) -> Option<&'a Instance> {
        instance.current_condition(condition_type::READY).filter(|_| depth < tree.nodes().len())?;
        let obstacle = |wait: &Wait| {
            let part = tree.nodes().get(tree.place_of(&wait.object)?)?.instance.as_deref()?;
            if part.spec.suspend {
                Some(part).filter(|it| !it.is_suspended_at_rest())
            } else {
                beneath(tree, part, depth + 1)
            }
        };
        let obstacles: Option<Vec<_>> =
            instance.status.as_ref()?.waiting_for.iter().map(obstacle).collect();
        obstacles?.first().copied()
    }

    let root = tree.root().instance.as_deref()?;
    let is_waiting = !(root.spec.suspend || root.is_leaving() || root.has_parts_ready());
    beneath(tree, root, 0).filter(|_| is_waiting)
}

fn stalled(root: &Instance, tree: &Tree) -> Unfinished {
    let is_late =
        |it: &Instance| it.stalled().is_some_and(|it| it.reason == reason::DEADLINE_EXCEEDED);
    let cause = why::causes(tree).into_iter().next();
    let mut path =
        cause.iter().flat_map(|chain| &chain.path).filter_map(|at| tree.nodes().get(*at));
    let missed_deadline =
        is_late(root) || path.any(|node| node.instance.as_deref().is_some_and(is_late));

    Unfinished::Stalled {
        root: root.into(),
        cause: why::explain(tree),
        missed_deadline,
        is_uninstall: root.is_leaving(),
    }
}

/// The error of a wait that was cut short. `was_direct` is whether this process drove the tree.
pub fn interrupted(why: Interruption, tree: &Tree, was_direct: bool) -> Error {
    let hint = tree.root().instance.as_deref().map(InstanceRef::from).map(|root| {
        let next = if was_direct {
            format!("the same command, or {}, carries on", root.command("resume"))
        } else {
            "the controller carries on".into()
        };
        format!("{} says more; {next}", root.command("why"))
    });
    Error::Interrupted { why, pending: why::explain(tree), hint }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind::{self, Failed, TimedOut};
    use crate::change::snapshot::id_of;
    use crate::tree::samples::{child, failed, ready, tree};

    fn error_kind(edit: &Edit, was_leaving: bool, tree: &Tree) -> Option<ErrorKind> {
        of(edit, was_leaving, tree).err().map(|why| Error::from(why).kind())
    }

    #[test]
    fn the_kind_of_error_follows_the_cause() {
        let parent_of = |reason: &str| {
            let (mut parent, mut db) = (failed("a", "db failed"), failed("db", "no"));
            parent.status.as_mut().unwrap().children = vec![child("db", &[])];
            db.status.as_mut().unwrap().conditions[1].reason = reason.into();
            tree([parent, db])
        };
        let mut paused = ready("a");
        paused.spec.suspend = true;
        let gone = Tree::build(&id_of(&paused), |_| None);
        let backup = Edit::Trigger { plan: "backup".into() };
        for (edit, was_leaving, tree, expected) in [
            (&Edit::Resume, false, tree([ready("a")]), None),
            (&Edit::Resume, false, parent_of("DummyTaskError"), Some(Failed)),
            (&Edit::Resume, false, parent_of(reason::DEADLINE_EXCEEDED), Some(TimedOut)),
            (&Edit::Resume, false, tree([paused.clone()]), Some(Failed)),
            (&Edit::Suspend(true), false, tree([paused]), None),
            (&Edit::Resume, true, gone.clone(), None),
            (&Edit::Resume, false, gone, Some(Failed)),
            (&Edit::Cancel, false, tree([failed("a", "cancelled")]), None),
            (&backup, false, tree([ready("a")]), Some(Failed)),
        ] {
            assert_eq!(error_kind(edit, was_leaving, &tree), expected, "{}", why::explain(&tree));
        }
    }
}
