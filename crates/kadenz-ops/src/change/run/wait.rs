//! The second stage of a run: waits for the tree, has drift put right, and lets it prune.

use std::time::Duration;

use kadenz_api::{Instance, Request};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{instances, lease};
use kadenz_driver::HeadStart;

use super::{ROUNDS, Run};
use crate::change::actions::Action;
use crate::change::event::{Awaited, Event, Warning};
use crate::change::follow::{End, Follower};
use crate::change::options::Wait;
use crate::change::outcome::{Conclusion, Goal};
use crate::change::proposal::{self, Proposal, fresh_id};
use crate::change::request::{Edit, Verb};
use crate::change::standing::{self, Standing};
use crate::change::{commit, drift, next_request, verdict};
use crate::error::Unfinished;
use crate::{Error, Result};

/// Before each request to repair. One can overtake the news of an edit on its way to a controller.
const REPAIR_PAUSES: [Duration; 3] =
    [Duration::ZERO, Duration::from_millis(500), Duration::from_secs(3)];

impl Run<'_> {
    /// `root` is the Instance as it was written.
    pub(super) async fn see_through(
        &mut self,
        connection: &Connection,
        proposal: &Proposal,
        root: Instance,
    ) -> Result<Conclusion> {
        let change = self.change;
        let was_asked =
            proposal.live.as_ref().is_none_or(|live| live.spec.request != root.spec.request);
        if matches!(change.edit, Edit::Cancel) {
            self.changes.root_changed = was_asked;
            if !was_asked {
                return Ok(Conclusion::NoPlanRunning);
            }
        }
        if let Some(conclusion) = self.leave_to_others(connection, &root).await? {
            return Ok(conclusion);
        }

        // From here on, the actions tell.
        self.changes.root_changed &= !proposal.is_new_content_only();
        let stop_at_drift = change.is(Verb::Apply) && !was_asked;
        let was_leaving = root.is_leaving();

        self.control.emit(Event::Waiting(Awaited::Tree));
        let follower =
            Follower { edit: &change.edit, connection, control: &self.control, stop_at_drift };
        let (versions, planned) = (proposal.versions(), self.planned.clone());
        let head_start = HeadStart { versions, planned, ..std::mem::take(&mut self.head_start) };
        self.followed = Some(follower.follow(root.clone(), head_start).await?);
        if stop_at_drift {
            self.repair(connection).await?;
        }

        let timeout = self.give_up_if_late(connection).await?;
        let judged = self.judge(was_leaving);
        self.with_first_cause(&root, timeout, judged)
    }

    /// How the run ends, if the caller does not wait.
    async fn leave_to_others(
        &self,
        connection: &Connection,
        root: &Instance,
    ) -> Result<Option<Conclusion>> {
        let never_waits = match self.options.wait {
            Wait::Never => true,
            Wait::UnlessControlled if !self.is_one_of_many => false,
            Wait::UnlessControlled | Wait::UntilSettled => return Ok(None),
        };

        let shard = proposal::shard(root).unwrap_or_default();
        Ok(match lease::live_controller(connection, &connection.namespace, shard).await? {
            Some(_) => Some(Conclusion::LeftToController(root.into())),
            None => never_waits.then(|| Conclusion::LeftForResume(root.into())),
        })
    }

    /// Has any drift put right.
    async fn repair(&mut self, connection: &Connection) -> Result {
        let overrides = self.change.overrides;
        let mut pauses = REPAIR_PAUSES.into_iter();
        while let Some(followed) = &self.followed
            && let Some(drifted) = drift::find(connection, followed, &self.control).await?
        {
            let Some(pause) = pauses.next() else {
                self.control.warn(Warning::DriftRemains(drifted));
                break;
            };
            if !pause.is_zero() {
                // The next request clears the record of what the last one deleted.
                let evicted = followed.tree.root().status().into_iter().flat_map(|it| &it.evicted);
                evicted.for_each(|id| self.changes.actions.add(id, Action::Deleted));
                let paused = self.control.wait_for(tokio::time::sleep(pause)).await;
                paused.map_err(|why| {
                    Error::interrupted(why, format!("{drifted} is not yet put right"))
                })?;
            }

            self.ask_again(connection, &|last| next_request::repair(last, overrides)).await?;
            if self.followed.as_ref().is_some_and(|followed| followed.was_direct) {
                break;
            }
        }
        Ok(())
    }

    /// Lets go of the pruning that waited for the other clusters. `None` if none did.
    pub(super) async fn prune(&mut self) -> Result<Option<Conclusion>> {
        let is_held = self.root().is_some_and(|root| root.spec.request.hold_prune);
        let Some(connection) = self.connection.clone().filter(|_| is_held) else { return Ok(None) };

        self.control.emit(Event::Waiting(Awaited::Pruning));
        self.ask_again(&connection, &next_request::release_prune).await?;
        self.judge(false).map(Some)
    }

    /// Sends another request to the root as it was last seen, and follows that.
    pub(super) async fn ask_again(
        &mut self,
        connection: &Connection,
        next: NextRequest<'_>,
    ) -> Result {
        let Some(asked) = self.root() else { return Ok(()) };
        let root = self.send(connection, asked, next).await?;

        let (edit, control) = (&self.change.edit, &self.control);
        let follower = Follower { edit, connection, control, stop_at_drift: false };
        self.followed = Some(follower.follow(root, HeadStart::default()).await?);
        Ok(())
    }

    /// Gives the root its next request, unless our change has been superseded since it was `asked`.
    async fn send(
        &self,
        connection: &Connection,
        asked: &Instance,
        next: NextRequest<'_>,
    ) -> Result<Instance> {
        let mut seen = asked.clone();
        for _ in 0..ROUNDS {
            let mut wanted = seen.clone();
            wanted.spec.request = next(&seen.spec.request);
            wanted.spec.request.id = fresh_id();
            match commit::put(connection, Some(&seen), &wanted).await {
                Err(error) if error.is_conflict() => {}
                written => return Ok(written?),
            }

            let live = instances::get(connection, asked.namespace_name(), asked.name()).await?;
            let live = live.filter(|live| live.metadata.uid == asked.metadata.uid);
            seen = live.ok_or_else(|| Unfinished::Deleted(asked.name().into()))?;
            match standing::of(&self.change.edit, asked, &seen) {
                Standing::Superseded(why) => return Err(why.into()),
                Standing::RollingBack => return Ok(seen),
                Standing::Stands | Standing::Met => {}
            }
        }
        Err(Unfinished::Contended(asked.name().into()).into())
    }

    pub(super) fn root(&self) -> Option<&Instance> {
        self.followed.as_ref()?.tree.root().instance.as_deref()
    }

    /// What the last wait means for the change.
    fn judge(&mut self, was_leaving: bool) -> Result<Conclusion> {
        let Some(followed) = &mut self.followed else {
            return Err(Unfinished::Deleted(self.change.instance.clone()).into());
        };
        let goal = match (std::mem::replace(&mut followed.end, End::Settled), &self.change.edit) {
            (End::Failed(error), _) => return Err(error),
            (End::Interrupted(why), _) => {
                return Err(verdict::interrupted(why, &followed.tree, followed.was_direct));
            }
            (End::Met, Edit::Trigger { plan }) => Goal::PlanComplete(plan.clone()),
            (_, edit) => verdict::of(edit, was_leaving, &followed.tree)?,
        };
        Ok(Conclusion::Reached { goal, took: self.began.elapsed() })
    }
}

/// Makes a root's next request from its last one.
pub(super) type NextRequest<'a> = &'a (dyn Fn(&Request) -> Request + Sync);
