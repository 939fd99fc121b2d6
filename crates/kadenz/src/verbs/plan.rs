//! `kadenz plan`: the plans of one Instance.

use std::time::Duration;

use kadenz_api::ExecutionStatus;
use kadenz_ops::inspect::plans::{self, Plans, PlansError, Progress};
use kadenz_ops::tree::{fetch, why};

use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::global::{self, Global, InstanceArg};
use crate::output::{self, clean_line};
use crate::tree::view;

/// Show, run or cancel the plans of an Instance
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Status(Status),
    History(History),
    Trigger(super::plan_trigger::Args),
    Cancel(super::plan_cancel::Args),
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        match self.command {
            Command::Status(args) => args.run(global).await,
            Command::History(args) => args.run(global).await,
            Command::Trigger(args) => args.run(global).await,
            Command::Cancel(args) => args.run(global).await,
        }
    }
}

/// Show the phases and steps of the running or latest plan
#[derive(Debug, clap::Args)]
struct Status {
    #[command(flatten)]
    instance: InstanceArg,

    /// Wait until the plan ends, and fail if it failed
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    wait: Option<bool>,

    /// How long the whole command may take, in seconds or as in 5m
    #[arg(long, alias = "wait-time", value_name = "TIME", default_value = "10m")]
    #[arg(value_parser = global::duration)]
    timeout: Duration,

    /// Print the Instance's status
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Status {
    async fn run(self, global: &Global) -> Result {
        let (connection, deadline) = global.connect_within(self.timeout).await?;
        let wait_until = (self.wait == Some(true)).then_some(deadline);
        let plans = plans::read(&connection, self.instance.name(), wait_until).await?;
        match self.output {
            Some(format) => format.print(&plans.instance.status.clone().unwrap_or_default())?,
            None => output::write(outline(&plans)),
        }

        let progress = plans.progress();
        if wait_until.is_none() || progress == Progress::Succeeded {
            return Ok(());
        }

        let tree = fetch::tree_of(&connection, plans.instance).await?;
        let cause = why::explain(&tree);
        let failure = match progress {
            Progress::Running => Failure::timed_out(format!("timed out: {cause}")),
            _ => Failure::failed(cause),
        };
        Err(failure.hint(view::command_for(global, "why", tree.root())))
    }
}

impl From<PlansError> for Failure {
    fn from(error: PlansError) -> Self {
        match error {
            PlansError::Watch { .. } => Self::failed(error),
            PlansError::Other(error) => error.into(),
        }
    }
}

/// Show when each plan last ran, and how it ended
#[derive(Debug, clap::Args)]
struct History {
    #[command(flatten)]
    instance: InstanceArg,
}

impl History {
    async fn run(self, global: &Global) -> Result {
        let connection = global.connect().await?;
        let plans = plans::read(&connection, self.instance.name(), None).await?;

        let row = |name: &String| {
            let plan =
                plans.instance.status.as_ref().and_then(|status| status.plan_status.get(name));
            let progress = plan.map_or(ExecutionStatus::NeverRun, |plan| plan.status);
            let time = plan.and_then(|plan| plan.last_updated_timestamp);
            let time = time.filter(|_| progress != ExecutionStatus::NeverRun);
            vec![
                name.clone(),
                progress.to_string(),
                time.map(|it| format!("{it:.0}")).unwrap_or_default(),
            ]
        };
        let rows = plans.names().into_iter().map(row);
        output::write(output::table(&["PLAN", "STATUS", "LAST UPDATED"], rows));
        Ok(())
    }
}

/// Every plan, with the phases and steps of the latest.
fn outline(plans: &Plans) -> String {
    let Plans { instance, version } = plans;
    let status = instance.status.clone().unwrap_or_default();
    let active = plans::latest(&status);
    let title = format!(
        "{} (Operator-Version: \"{}\" Active-Plan: \"{}\")",
        instance.name(),
        instance.version_key().1,
        active.map_or("", |(name, _)| name)
    );

    let mut lines = vec![(title, Vec::new())];
    let mut add = |parent: usize, text: String| {
        let place = lines.len();
        lines.push((text, Vec::new()));
        lines[parent].1.push((place, false));
        place
    };
    let strategy = |written: Option<&String>| match written.map(String::as_str) {
        None => "",
        Some("serial") => " (serial strategy)",
        Some(_) => " (parallel strategy)",
    };
    let note =
        |message: &str| if message.is_empty() { String::new() } else { format!(" ({message})") };

    for name in plans.names() {
        let declared = version.plans.get(name);
        let head = format!("Plan {name}{}", strategy(declared.map(|plan| &plan.strategy)));
        let Some((_, plan)) = active.filter(|(active, _)| active == name) else {
            add(0, format!("{head} [NOT ACTIVE]"));
            continue;
        };

        let time = plan.last_updated_timestamp.map(|time| format!(", last updated {time:.0}"));
        let at = add(
            0,
            format!("{head} [{}]{}{}", plan.status, note(&plan.message), time.unwrap_or_default()),
        );
        for phase in &plan.phases {
            let declared =
                declared.and_then(|plan| plan.phases.iter().find(|it| it.name == phase.name));
            let strategy = strategy(declared.map(|phase| &phase.strategy));
            let at = add(
                at,
                format!(
                    "Phase {}{strategy} [{}]{}",
                    phase.name,
                    phase.status,
                    note(&phase.message)
                ),
            );
            for step in &phase.steps {
                add(at, format!("Step {} [{}]{}", step.name, step.status, note(&step.message)));
            }
        }
    }

    let rows = view::outline(0, |place| lines[place].1.clone());
    rows.iter().map(|row| format!("{}{}\n", row.prefix, clean_line(&lines[row.place].0))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tree::samples::as_kudo_left_it;

    #[test]
    fn the_latest_plan_is_opened_and_the_others_are_not_active() {
        let plans = json!({"plans": {"backup": {}, "update": {"strategy": "serial", "phases": [{"name": "main"}]}}});
        let version = serde_json::from_value(plans).unwrap();
        let text = outline(&Plans { instance: as_kudo_left_it("IN_PROGRESS"), version });
        assert_eq!(
            text.lines().collect::<Vec<_>>(),
            [
                r#"web (Operator-Version: "web-1.0.0" Active-Plan: "update")"#,
                "├─ Plan backup (parallel strategy) [NOT ACTIVE]",
                "├─ Plan deploy [NOT ACTIVE]",
                "└─ Plan update (serial strategy) [IN_PROGRESS], last updated 2021-02-01T00:00:00Z",
                "   └─ Phase main (parallel strategy) [IN_PROGRESS]",
                "      └─ Step app [IN_PROGRESS] (0 of 1 ready)",
            ]
        );
    }
}
