//! Says what a change did, to people or to programs.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_api::{DriftPolicy, Instance, InventoryEntry, ObjectId, condition_type};
use kadenz_engine::describe_redrawn;
use serde::Serialize;

use super::actions::{Action, Actions, Snapshot, id_of};
use super::command;
use super::flags::RunArgs;
use crate::failure::{self, Exit, Failure, Result};
use crate::global::Global;
use crate::output::{self, Format, clean_line};
use crate::tree::{Node, Tree, view};

/// What happened in one cluster.
#[derive(Default)]
pub struct Outcome {
    pub context: String,
    /// The root Instance itself changed.
    pub changed: bool,
    pub(super) actions: Actions,
    /// A few words on how the action on an object is to be taken.
    pub notes: BTreeMap<ObjectId, String>,
    pub headline: String,
    pub warnings: Vec<String>,
    /// What the user should know besides.
    pub remarks: Vec<String>,
    /// The lines of the `NOTES.txt` of each chart that reached a new revision.
    pub chart_notes: Vec<String>,
    /// The root is gone, so what was skipped was kept.
    pub is_removal: bool,
    pub failure: Option<Failure>,
}

#[derive(Serialize)]
struct Document<'a> {
    changed: bool,
    actions: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    context: &'a str,
    namespace: &'a str,
    kind: &'a str,
    name: &'a str,
    action: Action,
}

impl Outcome {
    pub fn new(context: String) -> Self {
        Self { context, ..Self::default() }
    }

    /// Sorted, so that a dry run and a real one give the same.
    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let mut actions: Vec<_> = self.actions.iter().collect();
        actions.sort();
        actions.into_iter().map(|(id, action)| Row {
            context: &self.context,
            namespace: &id.namespace,
            kind: &id.kind,
            name: &id.name,
            action: *action,
        })
    }

    /// Objects that were kept are always named; those that changed only if `lists_all`.
    fn lines(&self, lists_all: bool) -> Vec<String> {
        let word = |action: Action| match action {
            Action::Skipped if self.is_removal => "kept",
            action => action.as_str(),
        };
        let (mut lines, mut counts) = (Vec::new(), BTreeMap::<Action, usize>::new());
        for (id, action) in self.actions.iter() {
            *counts.entry(*action).or_default() += 1;
            if action.is_change() && lists_all
                || *action == Action::Skipped && self.failure.is_none()
            {
                let note = self.notes.get(id).map(|note| format!(" ({note})")).unwrap_or_default();
                lines.push(format!("{:<10} {id:#}{note}", word(*action)));
            }
        }
        let counts: Vec<_> =
            counts.iter().map(|(it, count)| format!("{count} {}", word(*it))).collect();
        match (self.headline.as_str(), counts.join(", ")) {
            ("", _) => {}
            (_, _) if self.failure.is_some() => {}
            (headline, counts) if counts.is_empty() => lines.push(headline.into()),
            (headline, counts) => lines.push(format!("{headline}: {counts}")),
        }
        lines
    }
}

fn document(outcomes: &[Outcome]) -> Document<'_> {
    Document {
        changed: outcomes.iter().any(|outcome| outcome.changed || outcome.actions.has_change()),
        actions: outcomes.iter().flat_map(Outcome::rows).collect(),
    }
}

/// Writes the report, and gives the failures of all clusters as one.
pub(super) fn print(outcomes: Vec<Outcome>, format: Option<Format>, lists_all: bool) -> Result {
    if let Some(format) = format {
        format.print(&document(&outcomes))?;
    }
    for outcome in &outcomes {
        let prefix =
            if outcomes.len() > 1 { format!("[{}] ", outcome.context) } else { String::new() };
        let shown = |text: &String| clean_line(&format!("{prefix}{text}"));
        outcome.warnings.iter().map(shown).for_each(failure::warn);
        if format.is_none() {
            outcome.lines(lists_all).iter().map(shown).for_each(output::line);
        }
        // A document for programs has standard output to itself.
        let show = if format.is_none() { output::line } else { output::note };
        outcome.chart_notes.iter().map(shown).for_each(show);
        outcome.remarks.iter().map(shown).for_each(output::note);
    }
    failure_of(outcomes)
}

/// Reads a verb's input. If that fails, programs still get their document, with nothing in it.
pub async fn prepare<T>(
    global: &Global,
    run: &RunArgs,
    read: impl Future<Output = Result<T>>,
) -> Result<T> {
    let input = run.wait.patience(global).finish("loading the input", read).await;
    if let (Err(_), Some(format)) = (&input, run.output) {
        format.print(&document(&[]))?;
    }
    input
}

/// Writes a table of the objects, whatever happened to them.
pub(super) fn print_list(outcomes: Vec<Outcome>, format: Option<Format>) -> Result {
    let document = document(&outcomes);
    if let Some(format) = format {
        format.print(&document)?;
    } else {
        let cells =
            |row: &Row| [row.context, row.namespace, row.kind, row.name].map(Into::into).into();
        let header = ["CONTEXT", "NAMESPACE", "KIND", "NAME"];
        output::write(output::table(&header, document.actions.iter().map(cells)));
    }
    failure_of(outcomes)
}

/// A failure outweighs bad input, which outweighs a timeout.
fn failure_of(outcomes: Vec<Outcome>) -> Result {
    let is_many = outcomes.len() > 1;
    let (mut exits, mut problems) = (Vec::<Exit>::new(), Vec::new());
    for outcome in outcomes {
        let Some(failure) = outcome.failure else { continue };
        exits.push(failure.exit);
        for mut problem in failure.problems {
            if is_many {
                problem.message = format!("[{}] {}", outcome.context, problem.message);
            }
            problems.push(problem);
        }
    }
    let exit = exits.into_iter().min_by_key(|exit| *exit as u8);
    exit.map_or(Ok(()), |exit| Err(Failure::new(exit, problems)))
}

/// What the server warned of, and the passwords that changed, for each object that the command wrote.
pub(super) fn warnings(after: &Snapshot, actions: &Actions) -> Vec<String> {
    let written: BTreeSet<_> =
        actions.iter().filter(|(_, action)| action.is_change()).map(|(id, _)| id).collect();
    let entries = after.entries().filter(|entry| written.contains(&entry.object));
    let said = |entry: &InventoryEntry| {
        let redrawn = (!entry.redrawn.is_empty()).then(|| describe_redrawn(&entry.redrawn));
        let texts = entry.warnings.iter().cloned().chain(redrawn);
        texts.map(|text| format!("{:#}: {text}", entry.object)).collect::<Vec<_>>()
    };
    entries.flat_map(said).collect()
}

/// The notes of the charts that have become ready for a revision since `before`.
pub(super) fn chart_notes(before: &Snapshot, tree: &Tree) -> Vec<String> {
    let deployed = |instance: &Instance| instance.status.as_ref()?.accepted.as_ref()?.helm.deployed;
    let is_new = |node: &&Node| {
        let earlier = before.0.iter().find(|instance| id_of(instance) == node.id);
        let now = node.instance.as_deref().and_then(deployed);
        now.is_some() && now != earlier.and_then(|instance| deployed(instance))
    };
    let has_notes = |node: &&Node| node.status().is_some_and(|status| !status.notes.is_empty());
    tree.nodes().iter().filter(has_notes).filter(is_new).flat_map(view::notes).collect()
}

/// What is left undone in a tree, and why.
pub(super) fn remarks(tree: &Tree, was_direct: bool) -> Vec<String> {
    let Some(root) = &tree.root().instance else { return Vec::new() };
    let (name, mut remarks) = (root.name(), Vec::new());
    if let Some(drift) = root.current_condition(condition_type::DRIFTED).filter(|it| it.is_true()) {
        remarks.push(format!("note: {name} has drifted: {}", drift.message));
        remarks.push(format!(
            "note: {} shows how, and `kadenz apply` puts it right",
            command("diff", root)
        ));
    }
    if root.spec.request.hold_prune {
        remarks.push(
            "note: nothing is pruned until `kadenz apply` has succeeded in every context".into(),
        );
    }
    let idle = tree.nodes().iter().flat_map(crate::tree::Node::idle_objects);
    remarks.extend(
        idle.map(|object| format!("note: not waited for, since it is idle on purpose: {object}")),
    );

    let statuses = || tree.instances().filter_map(|instance| instance.status.as_ref());
    if root.spec.policy.prune == Some(false) && statuses().any(|it| !it.retained.is_empty()) {
        remarks.push(format!("note: pruning is off for {name}; --prune turns it on"));
    }
    let mut entries = statuses().flat_map(|status| &status.inventory);
    let will_expire = entries.any(|entry| !entry.expire_after.is_empty() && !entry.expired);
    let repairs = root.spec.policy.drift == DriftPolicy::Repair;
    for (applies, what) in [(will_expire, "objects expire"), (repairs, "drift is repaired")] {
        if was_direct && applies {
            remarks.push(format!("note: no controller is running, so {what} only when the next command, such as `kadenz resume`, runs"));
        }
    }
    remarks
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn outcome(context: &str, actions: &[(&str, Action)]) -> Outcome {
        let mut outcome = Outcome { headline: "done".into(), ..Outcome::new(context.into()) };
        for (name, action) in actions {
            outcome.actions.add(&ObjectId::new("", "ConfigMap", "shop", name), *action);
        }
        outcome
    }

    #[test]
    fn the_document_has_every_object_and_is_changed_only_by_a_change() {
        let quiet = [outcome("east", &[("a", Action::Unchanged), ("b", Action::Skipped)])];
        let row = |name, action| json!({"context": "east", "namespace": "shop", "kind": "ConfigMap", "name": name, "action": action});
        let expected =
            json!({"changed": false, "actions": [row("a", "unchanged"), row("b", "skipped")]});
        assert_eq!(json!(document(&quiet)), expected);
        assert!(
            document(&[outcome("east", &[]), outcome("west", &[("a", Action::Deleted)])]).changed
        );
    }

    #[test]
    fn people_always_hear_what_was_kept() {
        let mut removal = outcome("east", &[("a", Action::Deleted), ("b", Action::Skipped)]);
        removal.is_removal = true;
        assert_eq!(
            removal.lines(false),
            ["kept       ConfigMap shop/b", "done: 1 deleted, 1 kept"]
        );
        assert_eq!(removal.lines(true)[0], "deleted    ConfigMap shop/a");
    }

    #[test]
    fn each_clusters_failure_is_named_and_the_worst_gives_the_code() {
        let failing =
            |context, failure| Outcome { failure: Some(failure), ..outcome(context, &[]) };
        let outcomes = vec![
            failing("a", Failure::timed_out("slow")),
            outcome("b", &[]),
            failing("c", Failure::failed("no")),
        ];
        let failure = failure_of(outcomes).unwrap_err();
        assert_eq!(
            (failure.exit, failure.to_string().as_str()),
            (Exit::Failed, "[a] slow; [c] no")
        );
    }
}
