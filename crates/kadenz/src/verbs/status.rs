//! `kadenz status`: an Instance and everything beneath it.

use jiff::Timestamp;
use kadenz_ops::Connection;
use kadenz_ops::inspect::driver;
use kadenz_ops::tree::{Node, State, Tree, fetch, why};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::format::Format;
use crate::global::{Global, InstanceArg};
use crate::output::{self, clean_line};
use crate::tree::view::{self, Look, command_for};

/// Show an Instance and its whole tree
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
        let tree = fetch::tree(&connection, self.instance.name()).await?;
        if let Some(format) = self.output {
            return format.print(&report(&tree));
        }

        output::write(text(&tree, console::colors_enabled()));
        note_if_undriven(global, &connection, &tree).await;
        Ok(())
    }
}

/// Says so if no controller keeps the tree's statuses current.
pub async fn note_if_undriven(global: &Global, connection: &Connection, tree: &Tree) {
    if driver::is_absent(connection, tree).await {
        output::note(format!(
            "\nNo controller serves this tree, so this is what the last command saw. \
             To look again and carry on: {}",
            command_for(global, "resume", tree.root())
        ));
    }
}

pub fn text(tree: &Tree, colour: bool) -> String {
    let look = Look { now: Timestamp::now(), colour, width: None, spinner: '●' };
    let mut lines = view::lines(tree, &view::rows(tree, |_| true), look);

    let mut section = |title: &str, items: Vec<String>| {
        if !items.is_empty() {
            lines.push(format!("\n{title}:"));
            lines.extend(items.iter().map(|item| format!("  {}", clean_line(item))));
        }
    };
    if let Some(status) = tree.root().status() {
        let mut outputs: Vec<_> =
            status.outputs.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        if !status.outputs_secret.is_empty() {
            outputs.push(format!("secret ones are in the Secret {}", status.outputs_secret));
        }
        section("Outputs", outputs);
    }

    let retained = tree.nodes().iter().flat_map(|node| {
        let objects = node.status().into_iter().flat_map(|status| &status.retained);
        objects.map(move |object| format!("{object:#}, of {}", node.title))
    });
    section("Idle on purpose", tree.nodes().iter().flat_map(Node::idle_objects).collect());
    section("No longer rendered, and not deleted", retained.collect());

    lines.extend(tree.nodes().iter().flat_map(view::notes));
    if tree.root().state != State::Ready {
        lines.push(format!("\n{}", clean_line(&why::explain(tree))));
    }
    lines.join("\n") + "\n"
}

fn report(tree: &Tree) -> Value {
    let root = tree.root();
    json!({
        "name": root.id.name,
        "namespace": root.id.namespace,
        "ready": root.state == State::Ready,
        "state": root.state,
        "summary": why::explain(tree),
        "instances": tree.nodes().iter().map(|node| describe(tree, node)).collect::<Vec<_>>(),
    })
}

fn describe(tree: &Tree, node: &Node) -> Value {
    let key = |&place: &usize| {
        let id = &tree.nodes()[place].id;
        format!("{}/{}", id.namespace, id.name)
    };
    let status = node.status();
    let accepted = status.and_then(|status| status.accepted.as_ref());
    let run = status.and_then(|status| status.run.as_ref());
    json!({
        "name": node.id.name,
        "namespace": node.id.namespace,
        "ready": node.state == State::Ready,
        "state": node.state,
        "detail": tree.detail(node),
        "shared": node.is_shared(),
        "parent": node.parent.as_ref().map(key),
        "children": node.children.iter().map(key).collect::<Vec<_>>(),
        "needs": node.needs.iter().map(key).collect::<Vec<_>>(),
        "operator": accepted.map(|it| &it.operator).or(node.record.as_ref().map(|it| &it.operator)),
        "version": accepted.map(|it| &it.version),
        "appVersion": accepted.map(|it| &it.app_version),
        "revision": accepted.map(|it| it.revision),
        "plan": run.map(|run| &run.plan),
        "planStatus": run.map(|run| run.status),
        "startedAt": run.and_then(|run| run.started_at),
        "finishedAt": run.and_then(|run| run.finished_at),
        "waitingFor": node.waits(),
        "conditions": status.map_or(&[][..], |status| &status.conditions),
        "notes": status.map_or("", |status| &status.notes),
        "outputs": status.map(|status| status.outputs.clone()).unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::samples::*;

    #[test]
    fn the_report_lists_every_instance_with_its_edges() {
        let children = [child("infra/certs", &[]), child("web", &["certs"])];
        let report = report(&tree([running("shop", children), waiting("infra/certs", "slow")]));
        assert_eq!(report["ready"], false);
        assert_eq!(report["instances"][0]["children"], json!(["infra/certs", "default/web"]));
        assert_eq!(report["instances"][1]["waitingFor"][0]["reason"], "slow");
        assert_eq!(report["instances"][2]["needs"], json!(["infra/certs"]));
        assert_eq!(report["instances"][2]["state"], "pending");
    }
}
