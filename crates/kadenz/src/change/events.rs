//! Shows the events of a run, on standard error.

use std::collections::BTreeMap;

use console::style;
use kadenz_ops::change::{Awaited, Event};

use crate::failure;
use crate::output::{self, clean_line};
use crate::progress::Progress;

/// Dropping it leaves the last picture of each tree on the screen.
pub struct EventDisplay {
    /// Whether several clusters take the change, so that each line must name its own.
    is_many: bool,
    /// By context, once its run waits for its tree.
    trees: BTreeMap<String, Progress>,
}

impl EventDisplay {
    pub fn new(is_many: bool) -> Self {
        Self { is_many, trees: BTreeMap::new() }
    }

    pub fn show(&mut self, context: &str, event: Event) {
        let prefix = if self.is_many { format!("[{context}] ") } else { String::new() };
        match (event, self.trees.get_mut(context)) {
            (Event::Waiting(Awaited::Namespace(name)), _) => {
                output::note(format!("{prefix}waiting for namespace {name}"));
            }
            (Event::Waiting(Awaited::Tree | Awaited::Pruning), _) => {
                let progress =
                    if self.is_many { Progress::plain(&prefix) } else { Progress::start() };
                self.trees.insert(context.into(), progress);
            }
            (Event::Waiting(Awaited::Rollback), progress) => {
                progress
                    .into_iter()
                    .for_each(|it| it.note("the change has failed, and is being rolled back"));
            }
            (Event::Waiting(Awaited::Takeover | Awaited::Collection), _) => {}

            (Event::Tree(tree), Some(progress)) => progress.update(&tree),
            (Event::Blocked(text), Some(progress)) => progress.note(clean_line(&text)),
            (Event::InstanceWarning { instance, message }, Some(progress)) => {
                let label = style("warning:").for_stderr().yellow().bold();
                progress.note(format!("{label} {}: {}", instance.name, clean_line(&message)));
            }
            (Event::Tree(_) | Event::Blocked(_) | Event::InstanceWarning { .. }, None) => {}

            (Event::Warning(warning), _) => failure::warn(format!("{prefix}{warning}")),
        }
    }
}
