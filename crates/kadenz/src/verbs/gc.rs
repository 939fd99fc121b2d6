//! `kadenz gc`: lists objects whose Instance is gone, and deletes them when asked.

use kadenz_cluster::connect::Connection;
use kadenz_cluster::objects;
use kadenz_engine::object::text;
use kadenz_render::Problem;
use serde_json::json;

use crate::failure::{self, Exit, Failure, Result};
use crate::global::Global;
use crate::orphans::{Consent, Managed, Survey};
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

    /// With --delete: Namespaces and CRDs too, with everything in them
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
        let mut orphans =
            survey.orphans(namespace, Consent { delete_data: self.delete_data, purge: self.purge });
        orphans.sort_by_key(|(it, _)| (it.is_namespace(), it.is_definition(), it.id().clone()));

        let (mut results, mut problems, mut has_doubt) = (Vec::new(), Vec::new(), false);
        for (orphan, reason) in &orphans {
            let holds_others = orphan.is_namespace() || orphan.is_definition();
            let outcome = match reason {
                Some(reason) => format!("stays: {reason}"),
                None if !self.delete => "would be deleted".into(),
                None if holds_others && has_doubt => {
                    "stays: other objects changed or could not be deleted".into()
                }
                None => match delete(&connection, orphan).await {
                    Ok(true) => "deleted".into(),
                    Ok(false) => {
                        has_doubt = true;
                        "stays: it changed meanwhile".into()
                    }
                    Err(error) => {
                        has_doubt = true;
                        problems.push(Problem::new(format!(
                            "cannot delete {:#}: {error}",
                            orphan.id()
                        )));
                        "failed".into()
                    }
                },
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
}

/// Deletes the object only if it is still the orphan that was listed. Tells whether it is gone.
async fn delete(connection: &Connection, orphan: &Managed) -> Result<bool> {
    const ATTEMPTS: usize = 5;
    for _ in 0..ATTEMPTS {
        let Some(live) = objects::get(connection, &orphan.target).await? else { return Ok(true) };
        let is_same =
            |now: Managed| now.uid == orphan.uid && now.owners == orphan.owners && !now.kept;
        if !Managed::read(&live, "").is_some_and(is_same) {
            return Ok(false);
        }
        for owner in &orphan.owners {
            if !matches!(fetch::one(connection, owner.clone()).await?.1, Found::Absent) {
                return Ok(false);
            }
        }
        let version = text(&live, "/metadata/resourceVersion");
        match objects::delete(connection, &orphan.target, &orphan.uid, Some(version)).await {
            Err(error) if error.is_conflict() => {}
            outcome => return Ok(outcome.map(|()| true)?),
        }
    }
    Ok(false)
}
