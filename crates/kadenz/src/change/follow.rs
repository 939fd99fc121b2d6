//! Waits for a tree, showing its progress, until it settles, another change takes the place of
//! ours, time runs out or the user stops it.

pub mod fate;

use std::sync::Arc;
use std::time::Duration;

use console::style;
use jiff::Timestamp;
use kadenz_api::{ExecutionStatus, Instance, condition_type, reason};
use kadenz_cluster::connect::Connection;
use kadenz_driver::{Session, Update};
use kadenz_object::PublishedVersion;
use tokio::time::Instant;

use self::fate::Fate;
use super::{Edit, actions, command, rules};
use crate::failure::{Failure, Result};
use crate::output::clean_line;
use crate::patience::{Cut, Patience, interruptions};
use crate::progress::Progress;
use crate::tree::{State, Tree, unattended, why};

/// What a large tree waits between two pictures, for each of its nodes.
const REDRAW: Duration = Duration::from_micros(200);

/// How a wait ended.
pub enum End {
    Settled,
    /// The tree has drifted, and the caller asked to be told.
    Drifted,
    /// The plan that was asked for is complete, and the tree has gone on to another change.
    Met,
    Cut(Cut),
    Broken(Failure),
}

pub struct Followed {
    pub end: End,
    pub tree: Tree,
    /// Whether this process drove the tree, for want of a controller.
    pub was_direct: bool,
}

pub struct Follower<'a> {
    pub edit: &'a Edit,
    pub connection: &'a Connection,
    pub patience: &'a Patience,
    pub progress: &'a mut Progress,
    pub stop_at_drift: bool,
}

impl Follower<'_> {
    pub async fn follow(
        mut self,
        root: Instance,
        releases: Vec<Arc<PublishedVersion>>,
    ) -> Result<Followed> {
        let id = actions::id_of(&root);
        let start = Session::start(self.connection, root.clone(), releases);
        // A signal must find its handler before any Lease is taken.
        drop(interruptions());
        let mut session = start.await?;
        let patience = self.patience;
        let end = match patience.bound(self.watch(&mut session, &root)).await {
            Ok(end) => end,
            Err(cut) => End::Cut(cut),
        };
        let tree = Tree::build(&id, |id| session.get(id));
        self.progress.update(&tree);
        let was_direct = session.controller().is_none();
        patience.wind_down(session.close()).await;
        Ok(Followed { end, tree, was_direct })
    }

    async fn watch(&mut self, session: &mut Session, asked: &Instance) -> End {
        let id = &actions::id_of(asked);
        let (mut redraw, mut reminder) = (None, None);
        let mut pause = Duration::ZERO;
        loop {
            let due = async {
                match redraw.or(reminder) {
                    Some(at) => tokio::time::sleep_until(at).await,
                    None => std::future::pending().await,
                }
            };
            let update = tokio::select! {
                update = session.next() => Some(update),
                () = due => None,
            };
            match session.last_root().map(|now| fate::of(self.edit, asked, &now)) {
                Some(Fate::Superseded(failure)) => return End::Broken(failure),
                Some(Fate::Met) => return End::Met,
                Some(Fate::Stands) | None => {}
            }
            match update {
                Some(Err(error)) => return End::Broken(error.into()),
                Some(Ok(Update::Note(text))) => self.progress.note(clean_line(&text)),
                Some(Ok(Update::Warning(about, text))) => {
                    let label = style("warning:").for_stderr().yellow().bold();
                    self.progress.note(format!("{label} {}: {}", about.name, clean_line(&text)));
                }
                Some(Ok(_))
                    if self.stop_at_drift && session.root().is_some_and(|it| has_drifted(&it)) =>
                {
                    return End::Drifted;
                }
                Some(Ok(Update::Settled)) => return End::Settled,
                Some(Ok(Update::Changed)) if !pause.is_zero() => {
                    redraw.get_or_insert_with(|| Instant::now() + pause);
                }
                Some(Ok(Update::Changed)) | None => {
                    let tree = Tree::build(id, |id| session.get(id));
                    reminder = next_reminder(&tree, Timestamp::now());
                    self.progress.update(&tree);
                    let size = u32::try_from(tree.nodes().len()).unwrap_or(u32::MAX);
                    (redraw, pause) =
                        (None, if size > 50 { REDRAW * size } else { Duration::ZERO });
                }
            }
        }
    }
}

/// An object that stays silent causes no update, so progress has to be woken to say so.
fn next_reminder(tree: &Tree, now: Timestamp) -> Option<Instant> {
    let due = unattended::next_due(tree, now)?;
    Instant::now().checked_add(due.duration_since(now).unsigned_abs())
}

pub fn has_drifted(instance: &Instance) -> bool {
    instance.current_condition(condition_type::DRIFTED).is_some_and(|it| it.is_true())
}

/// What a settled tree means for `edit`: the closing words, or the failure.
pub fn verdict(edit: &Edit, was_leaving: bool, tree: &Tree) -> Result<String> {
    let name = &tree.root().id.name;
    let Some(root) = &tree.root().instance else {
        return was_leaving.then(|| format!("{name} is uninstalled")).ok_or_else(|| deleted(name));
    };
    match (edit, tree.root().state) {
        (Edit::Cancel, _) => Ok(format!("the running plan of {name} is cancelled")),
        (Edit::Suspend(true), State::Suspended) => Ok(format!("{name} is suspended")),
        (Edit::Trigger { plan }, _)
            if rules::execution_end(root) == Some(ExecutionStatus::Complete) =>
        {
            Ok(completion(plan, name))
        }
        (Edit::Trigger { plan }, State::Ready) => {
            Err(Failure::failed(format!("plan {plan} of {name} did not complete"))
                .hint(format!("{} shows its steps", command("plan status", root))))
        }
        (_, State::Ready) => Ok(format!("{name} is ready")),
        (_, State::Suspended) => {
            Err(Failure::failed(format!("{name} is suspended, so its spec is stored and waits"))
                .hint(format!("{} lets it go on", command("unsuspend", root))))
        }
        _ => Err(stalled(root, tree)),
    }
}

pub fn completion(plan: &str, instance: &str) -> String {
    format!("plan {plan} of {instance} is complete")
}

pub fn deleted(instance: &str) -> Failure {
    Failure::failed(format!("{instance} was deleted by someone else"))
}

fn stalled(root: &Instance, tree: &Tree) -> Failure {
    let is_late =
        |it: &Instance| it.stalled().is_some_and(|it| it.reason == reason::DEADLINE_EXCEEDED);
    let cause = why::causes(tree).into_iter().next();
    let mut path =
        cause.iter().flat_map(|chain| &chain.path).filter_map(|at| tree.nodes().get(*at));
    let is_timeout =
        is_late(root) || path.any(|node| node.instance.as_deref().is_some_and(is_late));
    let fail = if is_timeout { Failure::timed_out } else { Failure::failed };
    fail(why::explain(tree)).hint(if root.is_leaving() {
        format!(
            "{} tries again; uninstall with --skip-cleanup or --orphan to go on without",
            command("resume", root)
        )
    } else {
        format!("{} says more, and {} tries again", command("why", root), command("resume", root))
    })
}

/// The failure of a wait that was cut short.
pub fn cut_short(cut: Cut, followed: &Followed) -> Failure {
    let failure = cut.failure(&why::explain(&followed.tree));
    let Some(root) = &followed.tree.root().instance else { return failure };
    let next = if followed.was_direct {
        format!("the same command, or {}, carries on", command("resume", root))
    } else {
        "the controller carries on".into()
    };
    let hint = format!("{} says more; {next}", command("why", root));
    failure.hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::samples::{child, failed, ready, tree};

    fn exit(edit: &Edit, was_leaving: bool, tree: &Tree) -> u8 {
        verdict(edit, was_leaving, tree).map_or_else(|failure| failure.exit as u8, |_| 0)
    }

    #[test]
    fn the_exit_code_follows_the_cause() {
        let parent_of = |reason: &str| {
            let (mut parent, mut db) = (failed("a", "db failed"), failed("db", "no"));
            parent.status.as_mut().unwrap().children = vec![child("db", &[])];
            db.status.as_mut().unwrap().conditions[1].reason = reason.into();
            tree([parent, db])
        };
        let mut paused = ready("a");
        paused.spec.suspend = true;
        let gone = Tree::build(&actions::id_of(&paused), |_| None);
        let backup = Edit::Trigger { plan: "backup".into() };
        for (edit, was_leaving, tree, expected) in [
            (&Edit::Resume, false, tree([ready("a")]), 0),
            (&Edit::Resume, false, parent_of("DummyTaskError"), 1),
            (&Edit::Resume, false, parent_of(reason::DEADLINE_EXCEEDED), 3),
            (&Edit::Resume, false, tree([paused.clone()]), 1),
            (&Edit::Suspend(true), false, tree([paused]), 0),
            (&Edit::Resume, true, gone.clone(), 0),
            (&Edit::Resume, false, gone, 1),
            (&Edit::Cancel, false, tree([failed("a", "cancelled")]), 0),
            (&backup, false, tree([ready("a")]), 1),
        ] {
            assert_eq!(exit(edit, was_leaving, &tree), expected, "{}", why::explain(&tree));
        }
    }
}
