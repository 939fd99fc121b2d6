//! `kadenz why`: follows a wait down to its cause, and says what to try.

use std::collections::HashMap;

use console::style;
use jiff::Timestamp;
use kadenz_api::{Instance, ObjectId, reason};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::store;
use kadenz_object::order;
use kadenz_object::order::Tier;
use serde_json::Value;

use super::status::note_if_unattended;
use crate::failure::{self, Result};
use crate::global::{Global, InstanceArg};
use crate::inspect::findings::{self, Finding};
use crate::inspect::{self, Evidence};
use crate::output::{self, clean_line};
use crate::tree::view::command_for;
use crate::tree::{Node, State, Tree, fetch, unattended, why};

/// How many causes, objects of a cause and findings of a cause are shown.
const SHOWN: usize = 5;

/// Say why an Instance is not ready, and what to try
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    instance: InstanceArg,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let connection = global.connect().await?;
        let tree = fetch::tree(&connection, self.instance.name()).await?;
        let mut inquiry = Inquiry::new(&connection);
        output::write(inquiry.answer(global, &tree, console::colors_enabled()).await);
        inquiry.gaps.iter().for_each(failure::warn);
        note_if_unattended(global, &connection, &tree).await;
        Ok(())
    }
}

pub struct Inquiry<'a> {
    connection: &'a Connection,
    events: HashMap<String, Vec<Value>>,
    /// What could not be read.
    pub gaps: Vec<String>,
}

impl<'a> Inquiry<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        Self { connection, events: HashMap::new(), gaps: Vec::new() }
    }

    /// A paragraph for each cause.
    pub async fn answer(&mut self, global: &Global, tree: &Tree, colour: bool) -> String {
        let chains = why::causes(tree);
        if chains.is_empty() {
            let drift = tree
                .root()
                .drift()
                .map(|it| format!(", but has drifted: {it}"))
                .unwrap_or_default();
            return clean_line(&(why::explain(tree) + &drift)) + "\n";
        }
        let mut paragraphs = Vec::new();
        for chain in chains.iter().take(SHOWN) {
            let node = chain.cause(tree);
            let found = self.examine(node).await;
            let mut lines = match found.first() {
                Some(first) => vec![
                    format!("{}: {}", chain.lead(tree), first.message),
                    format!("  {}", tree.detail(node)),
                ],
                None => vec![chain.sentence(tree)],
            };
            lines.extend(found.iter().take(SHOWN).skip(1).map(|it| format!("  {}", it.message)));
            lines.extend(
                (found.len() > SHOWN).then(|| format!("  and {} more", found.len() - SHOWN)),
            );
            let now = Timestamp::now();
            let overdue = node.waits().iter().filter(|wait| unattended::is_overdue(wait, now));
            let unattended: Vec<_> = overdue.take(SHOWN).map(unattended::describe).collect();
            lines.extend(unattended.iter().map(|text| format!("  {text}")));

            let mut lines: Vec<_> = lines.iter().map(|line| clean_line(line)).collect();
            let label = style("hint:").cyan().bold().force_styling(colour);
            let hints = [
                found.first().map(|it| it.hint.clone()),
                held_hooks(global, tree, node),
                advice(global, tree, node, found.is_empty()),
                (!unattended.is_empty()).then(|| {
                    crate::tree::view::assume_ready_hint(
                        tree,
                        &command_for(global, "update", tree.root()),
                        now,
                    )
                }),
            ];
            let hints = hints.into_iter().flatten();
            lines.extend(hints.map(|hint| format!("{label} {}", clean_line(&hint))));
            paragraphs.push(lines.join("\n") + "\n");
        }
        paragraphs.extend(
            (chains.len() > SHOWN)
                .then(|| format!("{} more Instances hold it up.\n", chains.len() - SHOWN)),
        );
        paragraphs.join("\n")
    }

    async fn examine(&mut self, node: &Node) -> Vec<Finding> {
        let Some(mut instance) = node.instance.as_deref().cloned() else { return Vec::new() };
        if let Err(error) = store::hydrate(self.connection, &mut instance).await {
            self.gaps.push(format!("cannot read the inventory of {}: {error}", node.title));
        }
        let inventory = instance.status.as_ref().map_or(&[][..], |status| &status.inventory);
        let mut found = Vec::new();
        for id in suspects(&instance).into_iter().take(4 * SHOWN) {
            found.extend(self.findings(&inspect::target(inventory, id)).await);
        }
        found.sort_by_key(|finding| !finding.is_fault);
        found
    }

    /// What is wrong behind one object.
    pub async fn findings(&mut self, target: &kadenz_object::Target) -> Vec<Finding> {
        let mut evidence = Evidence::gather(self.connection, target).await;
        self.gaps.append(&mut evidence.gaps);
        // Events about cluster-scoped objects are kept in `default`.
        let namespace =
            if target.id.namespace.is_empty() { "default" } else { &target.id.namespace };
        if !self.events.contains_key(namespace) {
            let events = inspect::events(self.connection, namespace).await;
            let events = events.map_err(|gap| self.gaps.push(gap)).unwrap_or_default();
            self.events.insert(namespace.into(), events);
        }
        findings::of(&evidence, self.events.get(namespace).map_or(&[], Vec::as_slice))
    }
}

/// The objects that an Instance waits for. A plan that failed waits for none, so its workloads count.
fn suspects(instance: &Instance) -> Vec<&ObjectId> {
    let Some(status) = &instance.status else { return Vec::new() };
    let waits = status.waiting_for.iter().map(|wait| &wait.object);
    let failed = status.inventory.iter().filter(|entry| entry.failed).map(|entry| &entry.object);
    let mut suspects: Vec<_> =
        failed.chain(waits).filter(|id| !id.name.is_empty() && !id.is_instance()).collect();
    let ran_out = instance.stalled().is_some_and(|it| {
        [reason::DEADLINE_EXCEEDED, reason::CANCELLED].contains(&it.reason.as_str())
    });
    if suspects.is_empty() && ran_out {
        let objects =
            status.inventory.iter().filter(|entry| !entry.incidental).map(|entry| &entry.object);
        suspects.extend(
            objects.filter(|id| id.group == "apps" || id.is("batch", "Job") || id.is("", "Pod")),
        );
    }
    let mut seen = std::collections::HashSet::new();
    suspects.retain(|id| seen.insert(*id));
    suspects
}

/// Helm runs post hooks without waiting, so a chart's pods may need what one of those does.
fn held_hooks(global: &Global, tree: &Tree, node: &Node) -> Option<String> {
    let instance = node.instance.as_ref()?;
    let hook = instance.status.as_ref()?.run.as_ref()?.held_hooks.first()?;
    suspects(instance).into_iter().find(|id| order::tier(id) == Tier::Workload)?;

    let command = command_for(global, "update", tree.root());
    let key = if node.id == tree.root().id {
        ""
    } else {
        ", or give the dependency `helm.postHooks: early`"
    };
    Some(format!(
        "the post hook {hook} runs only once the pods are ready; if they need it first, run `{command} --post-hooks early`{key}"
    ))
}

/// What to do about the Instance itself.
fn advice(global: &Global, tree: &Tree, node: &Node, is_only_hint: bool) -> Option<String> {
    let on_root = |verb| command_for(global, verb, tree.root());
    let stalled = node.instance.as_ref().and_then(|instance| instance.stalled());
    Some(match (node.state, stalled.map_or("", |condition| &condition.reason)) {
        (State::Suspended, _) => on_root("unsuspend"),
        (State::Unknown, _) => {
            format!("ask for the right to get Instances in namespace {}", node.id.namespace)
        }
        (State::Missing | State::Pending, _) => {
            format!("if no controller runs, carry on with: {}", on_root("resume"))
        }
        (_, reason::IN_USE) => "uninstall its users first".into(),
        (State::Failed, _) if node.instance.as_ref().is_some_and(|it| it.is_leaving()) => {
            format!(
                "try again, or leave the cleanup plan out: {} --skip-cleanup",
                on_root("uninstall")
            )
        }
        (_, reason::INVALID_SPEC) => format!(
            "correct it with `{} -p NAME=VALUE`, or go back with `{}`",
            on_root("update"),
            on_root("rollback")
        ),
        (_, reason::CONFLICT) => {
            "remove or rename what is in the way, or repeat the change with --take-over".into()
        }
        (_, reason::IMMUTABLE_FIELD) => {
            "repeat the change with --force, which replaces the object".into()
        }
        (State::Failed, _) => {
            format!("once the cause is gone, try again with: {}", on_root("resume"))
        }
        _ if is_only_hint => {
            let object = &node.waits().iter().find(|wait| !wait.object.name.is_empty())?.object;
            let place = if object.namespace.is_empty() {
                String::new()
            } else {
                format!(" -n {}", object.namespace)
            };
            format!("kubectl describe {}/{}{place}", object.kind.to_lowercase(), object.name)
        }
        _ => return None,
    })
}
