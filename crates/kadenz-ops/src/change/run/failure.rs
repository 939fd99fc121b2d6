//! A change under `policy.rollbackOnFailure`. The engine rolls it back, and the run still fails.

use kadenz_api::{Instance, reason};
use kadenz_cluster::connect::Connection;

use super::Run;
use crate::change::follow::End;
use crate::change::outcome::Conclusion;
use crate::change::{next_request, verdict};
use crate::error::{Interruption, Unfinished};
use crate::{Error, Result};

impl Run<'_> {
    /// If time ran out while a rollback could still follow, has the engine give the change up.
    /// Gives the error of that timeout.
    pub(super) async fn give_up_if_late(
        &mut self,
        connection: &Connection,
    ) -> Result<Option<Error>> {
        let Some(followed) = &self.followed else { return Ok(None) };
        let End::Interrupted(why @ Interruption::TimedOut(_)) = followed.end else {
            return Ok(None);
        };
        let Some(root) = self.root().filter(|it| kadenz_engine::fallback_revision(it).is_some())
        else {
            return Ok(None);
        };
        if !self.change.edit.may_be_rolled_back() || root.spec.suspend {
            return Ok(None);
        }

        let timeout = verdict::interrupted(why, &followed.tree, followed.was_direct);
        self.control.begin_rollback();
        self.ask_again(connection, &next_request::time_out).await?;
        Ok(Some(timeout))
    }

    /// What the run comes to. `written` is the root as the run wrote it, and `judged` is what the
    /// last wait means, which may have been for a rollback.
    pub(super) fn with_first_cause(
        &self,
        written: &Instance,
        timeout: Option<Error>,
        judged: Result<Conclusion>,
    ) -> Result<Conclusion> {
        let request = self.root().map(|root| &root.spec.request);
        let request = request.filter(|it| it.id != written.spec.request.id);
        let Some((cause, to)) =
            request.and_then(|it| Some((it.rollback_cause.as_ref()?, it.rollback_to)))
        else {
            return timeout.map_or(judged, Err);
        };

        Err(Unfinished::RolledBack {
            root: written.into(),
            cause: timeout.map_or_else(|| cause.message.clone(), |it| it.to_string()),
            missed_deadline: cause.reason == reason::DEADLINE_EXCEEDED,
            to,
            rollback_failure: judged.err().map(|error| error.to_string()),
        }
        .into())
    }
}
