//! `kadenz render`.

use kadenz_api::plan_name;
use kadenz_object::yaml;
use kadenz_ops::change::{self, RenderRequest, Rendered, RenderedObject};
use serde_json::json;

use crate::change::flags::PatchArgs;
use crate::change::input::{self, InputArgs};
use crate::change::values::ValueArgs;
use crate::failure::{self, Result};
use crate::format::Format;
use crate::global::{Global, instance_name};
use crate::output::{self, clean_line};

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
        let (values, settings) =
            (self.values.read_beside(&self.input.paths)?, self.patches.read()?);
        let graph = self.input.load(global, self.instance.as_deref()).await?;
        let default_name = || input::default_instance(graph.root().name());
        let environment = graph.environment.clone().unwrap_or_default();
        let request = RenderRequest {
            namespace: global
                .namespace
                .clone()
                .or(environment.namespace)
                .unwrap_or_else(|| "default".into()),
            instance: self.instance.or(environment.instance).map_or_else(default_name, Ok)?,
            graph,
            plan: self.plan,
            values,
            settings,
            kube_version: self.kube_version,
            api_versions: self.api_versions,
        };
        let Rendered { objects, warnings } = change::render(&request).await?;

        warnings.iter().for_each(failure::warn);
        if objects.iter().any(|rendered| rendered.guessed) {
            output::note(
                "note: some values are generated, or known only in a cluster, and will differ there",
            );
        }

        if self.output == Format::Json {
            let items: Vec<_> = objects.into_iter().map(|rendered| rendered.object).collect();
            return Format::Json
                .print(&json!({"apiVersion": "v1", "kind": "List", "items": items}));
        }
        for RenderedObject { instance, step, object, .. } in objects {
            let place = step.map_or_else(|| instance.clone(), |step| format!("{instance}: {step}"));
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
