//! `kadenz plan`: the plans of one Instance.

use std::collections::BTreeSet;
use std::time::Duration;

use kadenz_api::{
    ExecutionStatus, Instance, InstanceStatus, OperatorVersion, OperatorVersionSpec, PlanStatus,
    condition_type,
};
use kadenz_cluster::connect::Connection;
use kube::Api;
use kube::runtime::wait::await_condition;

use crate::failure::{Failure, Result};
use crate::global::{self, Global, InstanceArg};
use crate::output::{self, Format, clean_line};
use crate::tree::{fetch, view, why};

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
        let name = self.instance.name();
        let mut instance = fetch::instance(&connection, name).await?;
        let waits = self.wait == Some(true);
        if waits && !has_ended(&instance) {
            let api = Api::<Instance>::namespaced(connection.client.clone(), &connection.namespace);
            let ended =
                await_condition(api, name, |it: Option<&Instance>| it.is_none_or(has_ended));
            if let Ok(Err(error)) = tokio::time::timeout_at(deadline, ended).await {
                return Err(Failure::failed(format!("cannot watch {name}: {error}")));
            }
            instance = fetch::instance(&connection, name).await?;
        }
        match self.output {
            Some(format) => format.print(&instance.status.clone().unwrap_or_default())?,
            None => output::write(outline(&instance, &version(&connection, &instance).await)),
        }
        let plan = instance.status.as_ref().and_then(latest);
        let failed = instance.stalled().is_some()
            || plan.is_some_and(|(_, it)| it.status == ExecutionStatus::FatalError);
        let ended = has_ended(&instance);
        if !waits || (ended && !failed) {
            return Ok(());
        }
        let tree = fetch::tree_of(&connection, instance).await?;
        let cause = why::explain(&tree);
        let failure = if ended {
            Failure::failed(cause)
        } else {
            Failure::timed_out(format!("timed out: {cause}"))
        };
        Err(failure.hint(view::command_for(global, "why", tree.root())))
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
        let instance = fetch::instance(&connection, self.instance.name()).await?;
        let version = version(&connection, &instance).await;
        let status = instance.status.unwrap_or_default();
        let row = |name: &String| {
            let plan = status.plan_status.get(name);
            let progress = plan.map_or(ExecutionStatus::NeverRun, |plan| plan.status);
            let time = plan.and_then(|plan| plan.last_updated_timestamp);
            let time = time.filter(|_| progress != ExecutionStatus::NeverRun);
            vec![
                name.clone(),
                progress.to_string(),
                time.map(|it| format!("{it:.0}")).unwrap_or_default(),
            ]
        };
        let rows = plan_names(&status, &version).into_iter().map(row);
        output::write(output::table(&["PLAN", "STATUS", "LAST UPDATED"], rows));
        Ok(())
    }
}

/// The running plan, or else the last one. KUDO's statuses tell only by their times.
pub fn latest(status: &InstanceStatus) -> Option<(&str, &PlanStatus)> {
    let named = status.run.as_ref().and_then(|run| status.plan_status.get_key_value(&run.plan));
    let newest = || {
        let ran =
            status.plan_status.iter().filter(|(_, it)| it.status != ExecutionStatus::NeverRun);
        ran.max_by_key(|(_, plan)| (!plan.status.is_terminal(), plan.last_updated_timestamp))
    };
    named.or_else(newest).map(|(name, plan)| (name.as_str(), plan))
}

/// Whether no plan runs or is due for the current spec.
fn has_ended(instance: &Instance) -> bool {
    let Some(status) = &instance.status else { return false };
    let is_current =
        status.format_revision == 0 || instance.current_condition(condition_type::READY).is_some();
    let is_last = status.run.as_ref().is_none_or(|run| run.queued.is_empty());
    let is_over = latest(status).is_some_and(|(_, plan)| plan.status.is_terminal());
    instance.stalled().is_some() || (is_current && is_last && is_over)
}

/// The version adds only strategies and plans that never ran, so the status is shown without it.
async fn version(connection: &Connection, instance: &Instance) -> OperatorVersionSpec {
    let (namespace, name) = instance.version_key();
    let api = Api::<OperatorVersion>::namespaced(connection.client.clone(), namespace);
    api.get(name).await.map(|version| version.spec).unwrap_or_default()
}

fn plan_names<'a>(
    status: &'a InstanceStatus,
    version: &'a OperatorVersionSpec,
) -> BTreeSet<&'a String> {
    status.plan_status.keys().chain(version.plans.keys()).collect()
}

fn outline(instance: &Instance, version: &OperatorVersionSpec) -> String {
    let status = instance.status.clone().unwrap_or_default();
    let active = latest(&status);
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
    for name in plan_names(&status, version) {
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

    fn as_kudo_left_it(update: &str) -> Instance {
        let phases = json!([{"name": "main", "status": update, "steps": [
            {"name": "app", "status": update, "message": "0 of 1\nready"},
        ]}]);
        serde_json::from_value(json!({
            "metadata": {"name": "web"},
            "spec": {"operatorVersion": {"name": "web-1.0.0"}},
            "status": {"planStatus": {
                "deploy": {"status": "COMPLETE", "lastUpdatedTimestamp": "2021-01-01T00:00:00Z"},
                "update": {"status": update, "lastUpdatedTimestamp": "2021-02-01T00:00:00Z", "phases": phases},
            }},
        }))
        .unwrap()
    }

    #[test]
    fn the_latest_plan_is_opened_and_the_others_are_not_active() {
        let plans = json!({"plans": {"backup": {}, "update": {"strategy": "serial", "phases": [{"name": "main"}]}}});
        let text =
            outline(&as_kudo_left_it("IN_PROGRESS"), &serde_json::from_value(plans).unwrap());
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

    #[test]
    fn a_failed_plan_has_ended_and_one_that_retries_has_not() {
        for (status, ended) in [("COMPLETE", true), ("FATAL_ERROR", true), ("ERROR", false)] {
            assert_eq!(has_ended(&as_kudo_left_it(status)), ended, "{status}");
        }
    }
}
