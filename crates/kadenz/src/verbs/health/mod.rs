//! `kadenz health`: the verdict on each object, in files or of an Instance, and what decided it.

mod files;

use std::path::PathBuf;

use kadenz_api::ObjectId;
use kadenz_ops::inspect::health::{self, HealthError, ObjectHealth, Rules};
use serde::Serialize;

use crate::change::flags::assumed_ready;
use crate::change::setting_files::read_health_rules;
use crate::failure::{self, Failure, Result};
use crate::format::Format;
use crate::global::{Global, instance_name};
use crate::output;

/// Say whether objects are ready, why, and by which rule
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("objects").required(true))]
pub struct Args {
    /// YAML or JSON files of objects, with their CRDs if you have them; - for standard input
    #[arg(value_name = "FILE", group = "objects")]
    files: Vec<PathBuf>,

    /// Judge the live objects of this Instance and of everything beneath it
    #[arg(long, value_name = "NAME", value_parser = instance_name, group = "objects")]
    instance: Option<String>,

    /// A file of health rules in CEL, which win over all others
    #[arg(long, value_name = "FILE")]
    health: Vec<PathBuf>,

    /// Take these objects as ready
    #[arg(long, value_name = "KIND[/NAME]", value_delimiter = ',', value_parser = assumed_ready)]
    assume_ready: Vec<String>,

    /// Leave out the built-in rules for well-known kinds
    #[arg(long)]
    no_library: bool,

    /// Print data for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Serialize)]
struct Row {
    kind: String,
    namespace: String,
    name: String,
    verdict: &'static str,
    reason: String,
    rule: String,
}

impl Row {
    fn new(ObjectHealth { id, verdict, reason, rule }: ObjectHealth) -> Self {
        let ObjectId { kind, namespace, name, .. } = id;
        Self { kind, namespace, name, verdict: verdict.as_str(), reason, rule: rule.to_string() }
    }

    fn cells(self) -> Vec<String> {
        vec![self.kind, self.namespace, self.name, self.verdict.into(), self.rule, self.reason]
    }
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let rules = Rules {
            health: read_health_rules(&self.health)?,
            assume_ready: self.assume_ready,
            skip_library: self.no_library,
        };
        let judged = match &self.instance {
            Some(name) => {
                health::of_tree(&global.connect().await?, name, &rules, &failure::warn).await?
            }
            None => health::of_objects(&files::read(&self.files)?, &rules),
        };

        let rows: Vec<_> = judged.into_iter().map(Row::new).collect();
        for rule in rules.health.iter().filter(|rule| rows.iter().all(|row| row.kind != rule.kind))
        {
            failure::warn(format!("no object is of the kind {}, which has a rule", rule.kind));
        }

        if let Some(format) = self.output {
            return format.print(&rows);
        }
        let header = ["KIND", "NAMESPACE", "NAME", "VERDICT", "RULE", "REASON"];
        output::write(output::table(&header, rows.into_iter().map(Row::cells)));
        Ok(())
    }
}

impl From<HealthError> for Failure {
    fn from(error: HealthError) -> Self {
        match error {
            HealthError::Forbidden { ref id, .. } => Self::failed(&error)
                .hint(format!("ask for the right to get Instances in namespace {}", id.namespace)),
            HealthError::Other(error) => error.into(),
        }
    }
}
