//! Says what a change did, to people or to programs.

use std::collections::BTreeMap;

use kadenz_ops::change::{Action, ChangeSet, Conclusion, Goal, Outcome, Remark};
use serde::Serialize;

use crate::failure::{self, Exit, Failure, Result};
use crate::format::Format;
use crate::output::{self, clean_line};
use crate::tree::view;

/// What there is to say of one cluster.
#[derive(Default)]
pub struct Report {
    pub context: String,
    pub changes: ChangeSet,
    pub headline: String,
    pub warnings: Vec<String>,
    /// What the user should know besides.
    pub remarks: Vec<String>,
    /// The lines of the `NOTES.txt` of each chart that reached a new revision.
    pub chart_notes: Vec<String>,
    pub failure: Option<Failure>,
}

/// Which objects people are told of by name, besides those that were kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Summary,
    EachChange,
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

impl Report {
    pub fn of(instance: &str, outcome: Outcome) -> Self {
        let (headline, failure) = match outcome.result {
            Ok(conclusion) => (headline(instance, &conclusion), None),
            Err(error) => (String::new(), Some(error.into())),
        };
        let nodes = outcome.tree.iter().flat_map(|tree| tree.nodes());
        let noted = nodes.filter(|node| outcome.new_chart_notes.contains(&node.id));

        Self {
            context: outcome.context,
            changes: outcome.changes,
            headline,
            warnings: outcome.warnings.iter().map(|(id, text)| format!("{id:#}: {text}")).collect(),
            remarks: outcome
                .remarks
                .iter()
                .flat_map(remark)
                .map(|it| format!("note: {it}"))
                .collect(),
            chart_notes: noted.flat_map(view::notes).collect(),
            failure,
        }
    }

    /// Sorted, so that a dry run and a real one give the same.
    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let mut actions: Vec<_> = self.changes.actions.iter().collect();
        actions.sort();
        actions.into_iter().map(|(id, action)| Row {
            context: &self.context,
            namespace: &id.namespace,
            kind: &id.kind,
            name: &id.name,
            action: *action,
        })
    }

    fn lines(&self, detail: Detail) -> Vec<String> {
        let word = |action: Action| match action {
            Action::Skipped if self.changes.is_removal => "kept",
            action => action.as_str(),
        };
        let (mut lines, mut counts) = (Vec::new(), BTreeMap::<Action, usize>::new());
        for (id, action) in self.changes.actions.iter() {
            *counts.entry(*action).or_default() += 1;
            if action.is_change() && detail == Detail::EachChange
                || *action == Action::Skipped && self.failure.is_none()
            {
                let note =
                    self.changes.notes.get(id).map(|note| format!(" ({note})")).unwrap_or_default();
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

fn document(reports: &[Report]) -> Document<'_> {
    Document {
        changed: reports.iter().any(|report| report.changes.has_change()),
        actions: reports.iter().flat_map(Report::rows).collect(),
    }
}

/// Writes the report, and gives the failures of all clusters as one.
pub fn print(reports: Vec<Report>, format: Option<Format>, detail: Detail) -> Result {
    if let Some(format) = format {
        format.print(&document(&reports))?;
    }
    for report in &reports {
        let prefix =
            if reports.len() > 1 { format!("[{}] ", report.context) } else { String::new() };
        let shown = |text: &String| clean_line(&format!("{prefix}{text}"));
        report.warnings.iter().map(shown).for_each(failure::warn);
        if format.is_none() {
            report.lines(detail).iter().map(shown).for_each(output::line);
        }
        // A document for programs has standard output to itself.
        let show = if format.is_none() { output::line } else { output::note };
        report.chart_notes.iter().map(shown).for_each(show);
        report.remarks.iter().map(shown).for_each(output::note);
    }
    failure_of(reports)
}

/// Writes a table of the objects, whatever happened to them.
pub fn print_list(reports: Vec<Report>, format: Option<Format>) -> Result {
    let document = document(&reports);
    if let Some(format) = format {
        format.print(&document)?;
    } else {
        let cells =
            |row: &Row| [row.context, row.namespace, row.kind, row.name].map(Into::into).into();
        let header = ["CONTEXT", "NAMESPACE", "KIND", "NAME"];
        output::write(output::table(&header, document.actions.iter().map(cells)));
    }
    failure_of(reports)
}

/// A failure outweighs bad input, which outweighs a timeout.
pub fn failure_of(reports: Vec<Report>) -> Result {
    let is_many = reports.len() > 1;
    let (mut exits, mut problems) = (Vec::<Exit>::new(), Vec::new());
    for report in reports {
        let Some(failure) = report.failure else { continue };
        exits.push(failure.exit);
        for mut problem in failure.problems {
            if is_many {
                problem.message = format!("[{}] {}", report.context, problem.message);
            }
            problems.push(problem);
        }
    }
    let exit = exits.into_iter().min_by_key(|exit| *exit as u8);
    exit.map_or(Ok(()), |exit| Err(Failure::new(exit, problems)))
}

fn headline(name: &str, conclusion: &Conclusion) -> String {
    match conclusion {
        Conclusion::Reached { goal, took } => {
            let reached = match goal {
                Goal::Ready => format!("{name} is ready"),
                Goal::PartsReady(parts) => {
                    format!(
                        "{} of {name} {} ready",
                        parts.join(", "),
                        if parts.len() == 1 { "is" } else { "are" }
                    )
                }
                Goal::Uninstalled => format!("{name} is uninstalled"),
                Goal::Suspended => format!("{name} is suspended"),
                Goal::PlanComplete(plan) => format!("plan {plan} of {name} is complete"),
                Goal::PlanCancelled => format!("the running plan of {name} is cancelled"),
            };
            format!("{reached} ({:.1}s)", took.as_secs_f64())
        }
        Conclusion::NotInstalled => format!("{name} is not installed"),
        Conclusion::NoPlanRunning => format!("no plan of {name} is running"),
        Conclusion::LeftToController(root) => {
            format!("{name} is with the controller; {} shows its progress", root.command("status"))
        }
        Conclusion::LeftForResume(root) => format!(
            "{name} is written; no controller is running, so {} carries it out",
            root.command("resume")
        ),
        Conclusion::NotStarted => format!("{name} is left as it is, since an earlier wave failed"),
        Conclusion::DryRun => format!("dry run of {name}, with nothing written"),
    }
}

fn remark(remark: &Remark) -> Vec<String> {
    let needs_controller = |what: &str| {
        format!(
            "no controller is running, so {what} only when the next command, such as \
             `kadenz resume`, runs"
        )
    };
    match remark {
        Remark::Drifted { root, how } => vec![
            format!("{root} has drifted: {how}"),
            format!("{} shows how, and `kadenz apply` puts it right", root.command("diff")),
        ],
        Remark::OthersHeld(parts) => {
            vec![format!(
                "all but {} is held, until a change without --only or --selector",
                parts.join(", ")
            )]
        }
        Remark::Suspended(part) => {
            vec![format!("{part} is suspended; {} lets it go on", part.command("unsuspend"))]
        }
        Remark::PruningHeld => {
            vec!["nothing is pruned until `kadenz apply` has succeeded in every context".into()]
        }
        Remark::Idle(object) => {
            vec![format!("not waited for, since it is idle on purpose: {object}")]
        }
        Remark::PruningOff(root) => vec![format!("pruning is off for {root}; --prune turns it on")],
        Remark::ExpiryNeedsController => vec![needs_controller("objects expire")],
        Remark::RepairNeedsController => vec![needs_controller("drift is repaired")],
    }
}

#[cfg(test)]
mod tests {
    use kadenz_api::ObjectId;
    use serde_json::json;

    use super::*;

    fn report(context: &str, actions: &[(&str, Action)]) -> Report {
        let mut report =
            Report { context: context.into(), headline: "done".into(), ..Report::default() };
        for (name, action) in actions {
            report.changes.actions.add(&ObjectId::new("", "ConfigMap", "shop", name), *action);
        }
        report
    }

    #[test]
    fn the_document_has_every_object_and_is_changed_only_by_a_change() {
        let quiet = [report("east", &[("a", Action::Unchanged), ("b", Action::Skipped)])];
        let row = |name, action| json!({"context": "east", "namespace": "shop", "kind": "ConfigMap", "name": name, "action": action});
        let expected =
            json!({"changed": false, "actions": [row("a", "unchanged"), row("b", "skipped")]});
        assert_eq!(json!(document(&quiet)), expected);
        assert!(
            document(&[report("east", &[]), report("west", &[("a", Action::Deleted)])]).changed
        );
    }

    #[test]
    fn people_always_hear_what_was_kept() {
        let mut removal = report("east", &[("a", Action::Deleted), ("b", Action::Skipped)]);
        removal.changes.is_removal = true;
        assert_eq!(
            removal.lines(Detail::Summary),
            ["kept       ConfigMap shop/b", "done: 1 deleted, 1 kept"]
        );
        assert_eq!(removal.lines(Detail::EachChange)[0], "deleted    ConfigMap shop/a");
    }

    #[test]
    fn each_clusters_failure_is_named_and_the_worst_gives_the_code() {
        let failing = |context, failure| Report { failure: Some(failure), ..report(context, &[]) };
        let reports = vec![
            failing("a", Failure::timed_out("slow")),
            report("b", &[]),
            failing("c", Failure::failed("no")),
        ];
        let failure = failure_of(reports).unwrap_err();
        assert_eq!(
            (failure.exit, failure.to_string().as_str()),
            (Exit::Failed, "[a] slow; [c] no")
        );
    }
}
