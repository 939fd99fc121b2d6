//! `kadenz history`: the revisions of a tree.

use kadenz_api::{ExecutionStatus, Revision};

use crate::failure::{Failure, Result};
use crate::global::{Global, InstanceArg};
use crate::output::{self, Format};
use crate::tree::fetch;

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
        let instance = fetch::instance(&connection, self.instance.name()).await?;
        let instance = kadenz_engine::as_recovered(&instance).unwrap_or(instance);
        if let Some((namespace, parent)) = instance.parent() {
            let (name, command) = (instance.name(), global.command());
            return Err(Failure::usage(format!(
                "{name} is a child of {parent}, and has no history of its own"
            ))
            .hint(format!("{command} history --instance {parent} -n {namespace}")));
        }
        let history = instance.status.map(|status| status.history).unwrap_or_default();
        match self.output {
            Some(format) => format.print(&history)?,
            None if history.is_empty() => output::note("No revision has been accepted yet."),
            None => output::write(table(&history)),
        }
        Ok(())
    }
}

fn table(history: &[Revision]) -> String {
    let row = |(place, revision): (usize, &Revision)| {
        let superseded =
            revision.status == ExecutionStatus::InProgress && place + 1 < history.len();
        let change = match revision.rollback_to {
            0 => revision.changed.join(", "),
            restored => format!("rollback to {restored}"),
        };
        vec![
            revision.revision.to_string(),
            revision.accepted_at.map(|time| format!("{time:.0}")).unwrap_or_default(),
            revision.operator_version.clone(),
            revision.plan.clone(),
            if superseded { "SUPERSEDED".into() } else { revision.status.to_string() },
            change,
        ]
    };
    let header = ["REVISION", "ACCEPTED", "OPERATOR VERSION", "PLAN", "STATUS", "CHANGED"];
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
