//! `kadenz health`: the verdict on each object, in files or of an Instance, and what decided it.

mod files;
mod live;

use std::path::PathBuf;

use kadenz_api::ObjectId;
use kadenz_object::health;
use kadenz_object::health::{Health, Hints, Judgement};
use serde::Serialize;

use crate::change::flags::{assumed_ready, read_health_rules};
use crate::failure::{self, Result};
use crate::global::{Global, instance_name};
use crate::output::{self, Format};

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
    fn new(id: ObjectId, Judgement { health, rule, .. }: Judgement) -> Self {
        let (verdict, reason) = match health {
            Health::Ready(reason) => ("ready", reason),
            Health::Idle(reason) => ("ready", format!("idle on purpose: {reason}")),
            Health::Waiting(reason) => ("waiting", reason),
            Health::Failed(reason) => ("failed", reason),
        };
        let ObjectId { kind, namespace, name, .. } = id;
        Self { kind, namespace, name, verdict, reason, rule: rule.to_string() }
    }

    fn cells(self) -> Vec<String> {
        vec![self.kind, self.namespace, self.name, self.verdict.into(), self.rule, self.reason]
    }
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let rules = read_health_rules(&self.health)?;
        let hints = Hints {
            assumed: &self.assume_ready,
            user_rules: &rules,
            skips_library: self.no_library,
            ..Hints::default()
        };
        let mut rows = match &self.instance {
            Some(name) => live::judge(&global.connect().await?, name, hints).await?,
            None => files::judge(&files::read(&self.files)?, hints),
        };

        rows.iter_mut().for_each(|row| row.reason = health::brief(&row.reason));
        for rule in rules.iter().filter(|rule| rows.iter().all(|row| row.kind != rule.kind)) {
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
