//! How a change is carried out, as opposed to what it is.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::event::Event;

/// Takes each event, after the [context](crate::Cluster::context) of the cluster that it is from.
/// It is called on the run's own task, so it should not block.
pub type EventHandler = Arc<dyn Fn(&str, Event) + Send + Sync>;

/// The default writes, waits without a limit, and reports no progress.
#[derive(Clone, Default)]
pub struct RunOptions {
    /// Say what would change, checked by the server, and write nothing.
    pub dry_run: bool,
    pub wait: Wait,
    pub deadline: Option<Deadline>,
    /// Ends the run in good order: a write that has begun is finished, Leases are released, and the
    /// outcome tells how far it came. Dropping the run's future is safe too, and tells nothing.
    pub cancellation: CancellationToken,
    pub on_event: Option<EventHandler>,
}

/// Whether to wait for the tree once the change is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wait {
    /// Until it has settled. If no controller is live, this process does the work.
    #[default]
    UntilSettled,
    /// Only if no controller is live, or if other clusters take the same change.
    UnlessControlled,
    /// Leave the work to a controller, or to a later [`resume`](super::Change::resume).
    Never,
}

/// When a run gives up. It then takes up to [`GRACE`](Self::GRACE) more to release its Leases.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    /// When the clock started, which may be before the input was loaded.
    pub began: Instant,
    pub limit: Duration,
}

impl Deadline {
    pub const GRACE: Duration = Duration::from_secs(4);

    /// `limit` from now.
    pub fn after(limit: Duration) -> Self {
        Self { began: Instant::now(), limit }
    }

    /// Returns `grace` after the deadline, and never if that is beyond what a clock can tell.
    pub(super) async fn passed_by(self, grace: Duration) {
        match self.began.checked_add(self.limit.saturating_add(grace)) {
            Some(end) => tokio::time::sleep_until(end).await,
            None => std::future::pending().await,
        }
    }
}
