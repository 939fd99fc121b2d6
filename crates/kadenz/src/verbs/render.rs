//! `kadenz render`.

use std::collections::BTreeMap;

use kadenz_api::{ObjectId, PlanExecution, build, plan_name};
use kadenz_engine::{Change, Depth, Effect, Report};
use kadenz_render::yaml;
use serde_json::{Value, json};

use crate::change::flags::PatchArgs;
use crate::change::input::{self, InputArgs};
use crate::change::propose::Proposal;
use crate::change::values::ValueArgs;
use crate::change::{Configure, Source, Verb, text};
use crate::failure::{self, Failure, Result};
use crate::global::{Global, instance_name};
use crate::output::{self, Format, clean_line};

/// Print the objects that a plan would apply, without a cluster
#[derive(Debug, clap::Args)]
#[command(mut_arg("paths", |paths| paths.required(true)))]
pub struct Args {
    /// The name of the Instance [default: <package>-instance]
    #[arg(long, value_name = "NAME", value_parser = instance_name)]
    instance: Option<String>,

    /// The plan; `deploy` shows the dependencies' objects too
    #[arg(long, value_name = "PLAN", default_value = plan_name::DEPLOY)]
    plan: String,

    /// YAML documents, or one JSON List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,

    #[command(flatten)]
    patches: PatchArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    values: ValueArgs,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let (given, settings) = (self.values.read()?, self.patches.read()?);
        let graph = self.input.load(global, self.instance.as_deref()).await?;
        let package = graph.root();
        let instance = self.instance.map_or_else(|| input::default_instance(package.name()), Ok)?;
        let asked = Configure::new(Verb::Install, Source::Present, given, settings);
        let namespace = global.namespace.as_deref().unwrap_or("default");
        let mut proposal = Proposal::offline(namespace, &instance, &graph, &asked).await?;
        if self.plan != plan_name::DEPLOY {
            kadenz_engine::check_manual_plan(&package.spec, &self.plan)
                .map_err(|fault| fault.hint.iter().fold(Failure::usage(&fault.message), Failure::hint))?;
            proposal.root.spec.plan_execution = build!(PlanExecution { plan_name: self.plan.clone(), uid: "render" });
        }
        let report = proposal.rehearse(None, Depth::Offline).await?;
        proposal.judge(&report, Some(&asked.given))?;
        report.warnings.iter().for_each(failure::warn);

        let root = ObjectId::instance(namespace, &instance);
        let is_wanted = |change: &Change| {
            self.plan == plan_name::DEPLOY || change.instance == root && change.site.plan == self.plan
        };
        let objects = applied(&report, is_wanted);
        if objects.iter().any(|(change, _)| change.guessed) {
            output::note("note: some values are generated, or known only in a cluster, and will differ there");
        }
        if self.output == Format::Json {
            let items: Vec<_> = objects.into_iter().map(|(_, object)| object).collect();
            return Format::Json.print(&json!({"apiVersion": "v1", "kind": "List", "items": items}));
        }
        for (Change { instance, site, .. }, object) in objects {
            let place = format!("{}: {}/{}/{}", instance.name, site.plan, site.phase, site.step);
            output::line(format!("---\n# {}\n{}", clean_line(&place), yaml::to_go_yaml(&object)));
        }
        Ok(())
    }
}

/// The objects that the wanted changes apply, even where an earlier step left nothing to change.
fn applied(report: &Report, is_wanted: impl Fn(&Change) -> bool) -> Vec<(&Change, Value)> {
    let (mut latest, mut objects) = (BTreeMap::new(), Vec::new());
    for change in report.changes.iter().filter(|change| !change.target.id.is_instance()) {
        let id = &change.target.id;
        match &change.effect {
            Effect::Write { object, .. } | Effect::Replace { object } => drop(latest.insert(id, object)),
            Effect::Unchanged => {}
            Effect::Delete | Effect::Skipped => continue,
        }
        if let Some(&object) = latest.get(id).filter(|_| is_wanted(change)) {
            let mut object = object.clone();
            text::strip(&mut object);
            objects.push((change, object));
        }
    }
    objects
}
