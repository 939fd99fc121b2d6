//! `kadenz gc`: lists objects whose Instance is gone, and deletes them when asked.

use std::collections::BTreeSet;

use kadenz_cluster::connect::Connection;
use kadenz_cluster::objects;
use kadenz_object::guard::Consent;
use kadenz_object::{Problem, text};
use serde_json::json;

use crate::failure::{self, Exit, Failure, Result};
use crate::global::Global;
use crate::orphans::{Managed, Survey, reason_to_stay};
use crate::output::{self, Format};
use crate::tree::{Found, fetch};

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
        let connection = global.connect().await?;
        let survey = Survey::take(&connection).await?;
        if let Some(first) = survey.unseen.first() {
            failure::warn(format!(
                "{} kinds, such as {first}, could not be listed in every namespace",
                survey.unseen.len()
            ));
        }
        let namespace = (!self.all_namespaces).then_some(connection.namespace.as_str());
        let consent = Consent { data: self.delete_data, purge: self.purge };

        let (mut results, mut problems, mut going) = (Vec::new(), Vec::new(), BTreeSet::new());
        for orphan in survey.orphans(namespace) {
            let outcome = match self.collect(&connection, orphan, consent, &going).await {
                Ok(None) => {
                    going.insert(orphan.uid.clone());
                    if self.delete { "deleted" } else { "would be deleted" }.into()
                }
                Ok(Some(reason)) => format!("stays: {reason}"),
                Err(error) => {
                    problems
                        .push(Problem::new(format!("cannot delete {:#}: {error}", orphan.id())));
                    "failed".into()
                }
            };
            let owners: Vec<_> =
                orphan.owners.iter().map(|it| format!("{}/{}", it.namespace, it.name)).collect();
            results.push((orphan.id(), owners, outcome));
        }

        if let Some(format) = self.output {
            let entries = results.iter().map(
                |(id, owners, outcome)| json!({"object": id, "owners": owners, "outcome": outcome}),
            );
            format.print(&entries.collect::<Vec<_>>())?;
        } else if results.is_empty() {
            output::note("No object was found whose Instance is gone.");
        } else {
            let rows = results
                .into_iter()
                .map(|(id, owners, outcome)| vec![format!("{id:#}"), owners.join(", "), outcome]);
            output::write(output::table(&["OBJECT", "LEFT BY", "OUTCOME"], rows));
            if !self.delete {
                output::note("\nNothing was deleted. To delete, add --delete.");
            }
        }
        if problems.is_empty() { Ok(()) } else { Err(Failure::new(Exit::Failed, problems)) }
    }

    /// With `--delete`, deletes the very version of the orphan that was judged. Gives why it stays.
    async fn collect(
        &self,
        connection: &Connection,
        orphan: &Managed,
        consent: Consent,
        going: &BTreeSet<String>,
    ) -> Result<Option<String>> {
        const ATTEMPTS: usize = 5;
        let changed = || Ok(Some("it changed meanwhile".into()));
        for _ in 0..ATTEMPTS {
            let Some(live) = objects::get(connection, &orphan.target).await? else {
                return Ok(None);
            };
            if Managed::read(&live).as_ref() != Some(orphan) {
                return changed();
            }
            let reason = reason_to_stay(connection, (orphan, &live), consent, going).await?;
            if reason.is_some() || !self.delete {
                return Ok(reason.map(|reason| reason.to_string()));
            }
            for owner in &orphan.owners {
                if !matches!(fetch::one(connection, owner.clone()).await?.1, Found::Absent) {
                    return changed();
                }
            }
            let version = text(&live, "/metadata/resourceVersion");
            match objects::delete(connection, &orphan.target, &orphan.uid, Some(version)).await {
                Err(error) if error.is_conflict() => {}
                outcome => return Ok(outcome.map(|()| None)?),
            }
        }
        changed()
    }
}
