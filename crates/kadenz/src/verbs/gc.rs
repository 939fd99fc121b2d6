//! `kadenz gc`: lists objects whose Instance is gone, and deletes them when asked.

use kadenz_object::Problem;
use kadenz_object::guard::Consent;
use kadenz_ops::gc::{self, Event, Orphan, Outcome, Request};
use serde_json::json;

use crate::failure::{self, Exit, Failure, Result};
use crate::format::Format;
use crate::global::Global;
use crate::output;

/// List objects whose Instance is gone, and delete them when asked
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Delete them, except for claims, Namespaces, CRDs and objects marked to be kept
    #[arg(long)]
    delete: bool,

    /// With --delete: claims and volumes too
    #[arg(long)]
    delete_data: bool,

    /// With --delete: Namespaces and CRDs too, unless they hold something that is kept or someone else's
    #[arg(long)]
    purge: bool,

    /// Look at what the Instances of every namespace left
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Print data for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let request = Request {
            all_namespaces: self.all_namespaces,
            delete: self.delete,
            consent: Consent { data: self.delete_data, purge: self.purge },
        };
        let orphans = gc::run(&global.connect().await?, request, &warn_of_unlisted_kinds).await?;
        self.print(&orphans)?;

        let problems: Vec<_> = orphans.iter().filter_map(problem).collect();
        if problems.is_empty() { Ok(()) } else { Err(Failure::new(Exit::Failed, problems)) }
    }

    fn print(&self, orphans: &[Orphan]) -> Result {
        if let Some(format) = self.output {
            let entry = |it: &Orphan| json!({"object": it.id, "owners": owners(it), "outcome": outcome(it)});
            return format.print(&orphans.iter().map(entry).collect::<Vec<_>>());
        }
        if orphans.is_empty() {
            output::note("No object was found whose Instance is gone.");
            return Ok(());
        }

        let row = |it: &Orphan| vec![format!("{:#}", it.id), owners(it).join(", "), outcome(it)];
        output::write(output::table(&["OBJECT", "LEFT BY", "OUTCOME"], orphans.iter().map(row)));
        if !self.delete {
            output::note("\nNothing was deleted. To delete, add --delete.");
        }
        Ok(())
    }
}

fn warn_of_unlisted_kinds(event: Event) {
    if let Event::Scanned { unlisted } = event
        && let Some(first) = unlisted.first()
    {
        let count = unlisted.len();
        failure::warn(format!(
            "{count} kinds, such as {first}, could not be listed in every namespace"
        ));
    }
}

fn owners(orphan: &Orphan) -> Vec<String> {
    orphan.owners.iter().map(|it| format!("{}/{}", it.namespace, it.name)).collect()
}

fn outcome(orphan: &Orphan) -> String {
    match &orphan.outcome {
        Outcome::Deleted => "deleted".into(),
        Outcome::WouldBeDeleted => "would be deleted".into(),
        Outcome::Spared(reason) => format!("stays: {reason}"),
        Outcome::Changed => "stays: it changed meanwhile".into(),
        Outcome::Failed(_) => "failed".into(),
    }
}

fn problem(orphan: &Orphan) -> Option<Problem> {
    let Outcome::Failed(error) = &orphan.outcome else { return None };
    Some(Problem::new(format!("cannot delete {:#}: {error}", orphan.id)))
}
