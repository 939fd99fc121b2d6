//! What the changing verbs share: their flags, reading their input, and running and reporting a
//! [`Change`] of `kadenz-ops`.

pub mod destination;
mod events;
pub mod flags;
pub mod input;
pub mod markdown;
pub mod report;
pub mod setting_files;
mod signals;
pub mod values;

use std::sync::{Arc, Mutex, PoisonError};

use kadenz_ops::Cluster;
use kadenz_ops::change::{Awaited, CancellationToken, Change, Event, RunOptions};

use self::events::EventDisplay;
use self::flags::RunArgs;
use self::report::{Detail, Report};
use crate::failure::Result;
use crate::global::Global;
use crate::timeout;

impl RunArgs {
    /// Reads a verb's input. If that fails, programs still get their document, with nothing in it.
    pub async fn read_input<T>(
        &self,
        global: &Global,
        read: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let input = self.wait.timeout(global).finish("loading the input", read).await;
        if input.is_err() {
            report::print(Vec::new(), self.output, Detail::Summary)?;
        }
        input
    }

    /// Carries the change out in the one cluster, and reports on it.
    pub async fn run(&self, global: &Global, change: Change) -> Result {
        global.context()?;
        self.run_in_all(global, change, Detail::Summary).await
    }

    /// Carries the change out in each `--context`, and reports on all of them.
    pub async fn run_in_all(&self, global: &Global, change: Change, detail: Detail) -> Result {
        self.run_in_waves(global, change, &[global.clusters()], detail).await
    }

    /// The same, in one wave of clusters after another.
    pub async fn run_in_waves(
        &self,
        global: &Global,
        change: Change,
        waves: &[Vec<Cluster>],
        detail: Detail,
    ) -> Result {
        let outcomes = {
            let options = self.options(global, &waves.concat());
            Box::pin(change.run_in_waves(waves, &options)).await?
        };

        let reports = outcomes.into_iter().map(|it| Report::of(change.instance(), it)).collect();
        report::print(reports, self.output, if self.dry_run { Detail::EachChange } else { detail })
    }

    /// The display of progress lasts as long as these do.
    fn options(&self, global: &Global, clusters: &[Cluster]) -> RunOptions {
        let cancellation = CancellationToken::new();
        let display = Mutex::new(EventDisplay::new(clusters.len() > 1));
        let token = cancellation.clone();
        let on_event = move |context: &str, event: Event| {
            if let Event::Waiting(_) = event {
                signals::cancel_on_signal(&token);
            }
            if let Event::Waiting(Awaited::Rollback) = event {
                timeout::start_over();
            }
            display.lock().unwrap_or_else(PoisonError::into_inner).show(context, event);
        };

        RunOptions {
            dry_run: self.dry_run,
            wait: self.wait.choice(global),
            deadline: self.wait.timeout(global).deadline,
            cancellation,
            on_event: Some(Arc::new(on_event)),
        }
    }
}
