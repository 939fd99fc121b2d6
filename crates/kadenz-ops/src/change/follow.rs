//! Waits for a tree, reporting its progress, until it settles, another change takes the place of
//! ours, time runs out or the caller cancels.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kadenz_api::{Instance, condition_type};
use kadenz_cluster::connect::Connection;
use kadenz_driver::{HeadStart, Session, Update};
use tokio::time::Instant;

use super::control::Control;
use super::event::Event;
use super::request::Edit;
use super::snapshot::id_of;
use super::standing::{self, Standing};
use super::verdict;
use crate::error::{Interruption, Unfinished};
use crate::tree::{Tree, unattended};
use crate::{Error, Result};

/// Up to this many nodes, each change of a tree is reported at once.
const SMALL_TREE: u32 = 50;
/// What a larger tree waits between two reports, for each of its nodes.
const PAUSE_PER_NODE: Duration = Duration::from_micros(200);

/// How a wait ended.
pub enum End {
    Settled,
    /// The tree has drifted, and the caller asked to be told.
    Drifted,
    /// The plan that was asked for is complete, and the tree has gone on to another change.
    Met,
    Interrupted(Interruption),
    Failed(Error),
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
    pub control: &'a Control<'a>,
    pub stop_at_drift: bool,
}

impl Follower<'_> {
    pub async fn follow(self, root: Instance, head_start: HeadStart) -> Result<Followed> {
        let id = id_of(&root);
        let mut session = Session::start(self.connection, root.clone(), head_start).await?;
        let watched = self.control.wait_for(self.watch(&mut session, &root)).await;
        let end = watched.unwrap_or_else(End::Interrupted);

        let tree = Tree::build(&id, |id| session.get(id));
        self.control.emit(Event::Tree(tree.clone()));
        let was_direct = session.controller().is_none();
        self.control.wind_down(session.close()).await;
        Ok(Followed { end, tree, was_direct })
    }

    async fn watch(&self, session: &mut Session, asked: &Instance) -> End {
        let (id, mut asked) = (&id_of(asked), Arc::new(asked.clone()));
        let (mut next_report, mut reminder) = (None, None);
        let mut pause = Duration::ZERO;
        loop {
            let due = async {
                match next_report.or(reminder) {
                    Some(at) => tokio::time::sleep_until(at).await,
                    None => std::future::pending().await,
                }
            };
            let update = tokio::select! {
                update = session.next() => Some(update),
                () = due => None,
            };

            match session.last_root().map(|now| (standing::of(self.edit, &asked, &now), now)) {
                Some((Standing::Superseded(why), _)) => return End::Failed(why.into()),
                Some((Standing::Met, _)) => return End::Met,
                Some((Standing::RollingBack, now)) => {
                    self.control.begin_rollback();
                    asked = now;
                }
                Some((Standing::Stands, _)) | None => {}
            }

            match update {
                Some(Err(error)) => return End::Failed(error.into()),
                Some(Ok(Update::Note(text))) => self.control.emit(Event::Blocked(text)),
                Some(Ok(Update::Warning(instance, message))) => {
                    self.control.emit(Event::InstanceWarning { instance, message });
                }
                Some(Ok(_))
                    if self.stop_at_drift && session.root().is_some_and(|it| has_drifted(&it)) =>
                {
                    return End::Drifted;
                }
                Some(Ok(Update::Settled)) => return End::Settled,
                Some(Ok(Update::Changed)) if !pause.is_zero() => {
                    next_report.get_or_insert_with(|| Instant::now() + pause);
                }
                Some(Ok(Update::Changed)) | None => {
                    let tree = Tree::build(id, |id| session.get(id));
                    if let Some(part) = verdict::suspended_obstacle(&tree) {
                        return End::Failed(Unfinished::Suspended(part.into()).into());
                    }
                    reminder = next_reminder(&tree, Timestamp::now());
                    let size = u32::try_from(tree.nodes().len()).unwrap_or(u32::MAX);
                    self.control.emit(Event::Tree(tree));

                    next_report = None;
                    pause = if size > SMALL_TREE { PAUSE_PER_NODE * size } else { Duration::ZERO };
                }
            }
        }
    }
}

/// An object that stays silent causes no update, so the tree is reported again when it is overdue.
fn next_reminder(tree: &Tree, now: Timestamp) -> Option<Instant> {
    let due = unattended::next_due(tree, now)?;
    Instant::now().checked_add(due.duration_since(now).unsigned_abs())
}

pub fn has_drifted(instance: &Instance) -> bool {
    instance.current_condition(condition_type::DRIFTED).is_some_and(|it| it.is_true())
}
