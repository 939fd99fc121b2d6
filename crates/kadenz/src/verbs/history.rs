//! `kadenz history`: the revisions of a tree.

use kadenz_api::{ExecutionStatus, Revision};
use kadenz_ops::inspect::history::{self, HistoryError};
use kadenz_ops::stack;

use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::global::{Global, InstanceArg};
use crate::output;

/// List the last ten revisions of a tree
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    instance: InstanceArg,

    /// Print data for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let connection = global.connect().await?;
        let history = history::read(&connection, self.instance.name()).await;
        let history = history.map_err(|error| failure(global, error))?;

        match self.output {
            Some(format) => format.print(&history)?,
            None if history.is_empty() => output::note("No revision has been accepted yet."),
            None => output::write(table(&history)),
        }
        Ok(())
    }
}

fn failure(global: &Global, error: HistoryError) -> Failure {
    match error {
        HistoryError::NotARoot { ref parent, .. } => {
            let (command, name, namespace) = (global.command(), &parent.name, &parent.namespace);
            Failure::usage(&error)
                .hint(format!("{command} history --instance {name} -n {namespace}"))
        }
        HistoryError::Other(error) => error.into(),
    }
}

fn table(history: &[Revision]) -> String {
    let has_sources = history.iter().any(|revision| revision.source.is_some());
    let row = |(place, revision): (usize, &Revision)| {
        let superseded =
            revision.status == ExecutionStatus::InProgress && place + 1 < history.len();
        let change = match revision.rollback_to {
            0 => revision.changed.join(", "),
            restored => format!("rollback to {restored}"),
        };
        let change = match revision.only.join(", ") {
            none if none.is_empty() => change,
            parts => format!("{change} (only {parts})").trim_start().into(),
        };
        let source = revision.source.as_ref().map(|it| stack::short(&it.revision));
        let cells = [
            revision.revision.to_string(),
            revision.accepted_at.map(|time| format!("{time:.0}")).unwrap_or_default(),
            revision.operator_version.clone(),
            revision.plan.clone(),
            if superseded { "SUPERSEDED".into() } else { revision.status.to_string() },
        ];
        cells
            .into_iter()
            .chain(has_sources.then(|| source.unwrap_or_default()))
            .chain([change])
            .collect()
    };
    let header = ["REVISION", "ACCEPTED", "OPERATOR VERSION", "PLAN", "STATUS"];
    let header: Vec<_> =
        header.into_iter().chain(has_sources.then_some("SOURCE")).chain(["CHANGED"]).collect();
    output::table(&header, history.iter().enumerate().map(row))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_revision_can_still_be_running() {
        let history = serde_json::json!([
            {"revision": 1, "status": "IN_PROGRESS", "changed": ["A", "B"]},
            {"revision": 2, "status": "IN_PROGRESS", "rollbackTo": 1},
        ]);
        let text = table(&serde_json::from_value::<Vec<_>>(history).unwrap());
        let lines: Vec<_> = text.lines().collect();
        assert!(lines[1].ends_with("SUPERSEDED    A, B"), "{text}");
        assert!(lines[2].ends_with("IN_PROGRESS   rollback to 1"), "{text}");
    }
}
