//! `kadenz render`.

use kadenz_api::{PlanExecution, build, plan_name};
use kadenz_engine::{Change, Depth, Effect};
use kadenz_object::yaml;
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

    /// The plan
    #[arg(long, value_name = "PLAN", default_value = plan_name::DEPLOY)]
    plan: String,

    /// YAML documents, or one JSON List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,

    /// The Kubernetes version that charts see [default: the one that Helm was built for]
    #[arg(long, value_name = "VERSION", value_parser = kube_version)]
    kube_version: Option<String>,

    /// APIs that charts see besides Helm's own, as in example.org/v1 or example.org/v1/Widget
    #[arg(short, long, value_name = "API", value_delimiter = ',')]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    api_versions: Vec<String>,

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
            if !package.spec.plans.contains_key(&self.plan) {
                let plans: Vec<_> = package.spec.plans.keys().map(String::as_str).collect();
                return Err(Failure::usage(format!(
                    "{} has no plan {}",
                    package.title(),
                    self.plan
                ))
                .hint(format!("its plans are {}", plans.join(", "))));
            }
            proposal.root.spec.plan_execution =
                build!(PlanExecution { plan_name: self.plan.clone(), uid: "render" });
        }
        let rehearsal = proposal
            .rehearsal(Depth::Offline)
            .with_capabilities(self.kube_version.unwrap_or_default(), self.api_versions);
        let report = kadenz_driver::rehearse(None, rehearsal).await?;
        proposal.judge(&report, Some(&asked.given))?;
        report.warnings.iter().for_each(failure::warn);

        let objects: Vec<_> = report.changes.iter().filter_map(written).collect();
        if objects.iter().any(|(change, _)| change.guessed) {
            output::note(
                "note: some values are generated, or known only in a cluster, and will differ there",
            );
        }
        if self.output == Format::Json {
            let items: Vec<_> = objects.into_iter().map(|(_, object)| object).collect();
            return Format::Json
                .print(&json!({"apiVersion": "v1", "kind": "List", "items": items}));
        }
        for (Change { instance, site, .. }, object) in objects {
            let place = if site.plan.is_empty() {
                instance.name.clone()
            } else {
                format!("{}: {}/{}/{}", instance.name, site.plan, site.phase, site.step)
            };
            output::write(format!("---\n# {}\n{}", clean_line(&place), yaml::to_go_yaml(&object)));
        }
        Ok(())
    }
}

fn kube_version(text: &str) -> Result<String, &'static str> {
    kadenz_render::version::parse(text)
        .map(|_| text.into())
        .ok_or("expected a version such as 1.34.1")
}

/// The object that a change writes, without kadenz's bookkeeping.
fn written(change: &Change) -> Option<(&Change, Value)> {
    let (Effect::Write { object, .. } | Effect::Replace { object }) = &change.effect else {
        return None;
    };
    let mut object = object.clone();
    text::strip(&mut object);
    (!change.target.id.is_instance()).then_some((change, object))
}
