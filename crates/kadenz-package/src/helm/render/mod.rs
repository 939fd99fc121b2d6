//! Renders a chart with the `helm` program.
//!
//! Values go through standard input, and objects come back through a pipe. Helm sees none of the user's own configuration, plugins or
//! repositories, and no cluster but the one in the request.

mod additions;
mod output;
mod program;
mod schema;
mod subcharts;

use std::path::PathBuf;

use kadenz_object::{Compact, Problem};
use serde_json::{Value, json};

use super::chart::{Chart, Crds};
use super::{integers, values};
use crate::{Error, HostEnv, files};

/// One render of a chart.
#[derive(Clone, Default, PartialEq)]
pub struct Request {
    pub release: String,
    pub namespace: String,
    /// A mapping, or null for none.
    pub values: Value,
    /// `.Release.Revision`; 1 if 0.
    pub revision: u32,
    pub is_upgrade: bool,
    /// Such as `v1.34.1`; Helm's own default if empty.
    pub kube_version: String,
    /// Such as `apps/v1` and `apps/v1/Deployment`. Helm adds them to those that it was built with.
    pub api_versions: Vec<String>,
    /// With it, `lookup` works, and Helm asks that server for its version and APIs.
    pub kubeconfig: Option<PathBuf>,
    /// Whether Helm may download what a values schema refers to.
    pub follows_schema_refs: bool,
}

/// What a chart's templates give.
#[derive(Debug, Default)]
pub struct Output {
    /// The main objects and the hooks, in Helm's order.
    pub objects: Vec<Value>,
    /// The template of each object, such as `web/templates/service.yaml`.
    pub sources: Vec<String>,
    pub notes: String,
}

/// What the `crds/` folders hold, as far as the values turn their charts on.
#[derive(Debug, Default)]
pub struct Definitions {
    /// Those that the package's own task applies.
    pub fixed: Vec<Compact>,
    /// Those of subcharts that a condition or a tag turned on.
    pub switched: Vec<Value>,
}

/// A chart's archive, unpacked for rendering.
pub struct Renderer {
    chart: Chart,
    crds: Crds,
    host: HostEnv,
}

impl Renderer {
    /// As [`Self::open_on`], for this process.
    pub fn open(archive: &[u8]) -> Result<Self, Problem> {
        Self::open_on(archive, &HostEnv::from_process())
    }

    /// Of the `host`'s variables, Helm gets `PATH`, and those that it needs to download a schema.
    pub fn open_on(archive: &[u8], host: &HostEnv) -> Result<Self, Problem> {
        let chart = Chart::unpack(archive).map_err(as_problem)?;
        let crds = chart.crds().map_err(as_problem)?;
        Ok(Self { chart, crds, host: host.clone() })
    }

    /// Whether a template, or a value that one may expand, calls `lookup` or asks which APIs there
    /// are. Without a cluster, Helm would list API versions that Kubernetes has dropped.
    pub fn asks_the_cluster(&self, values: &Value) -> bool {
        const WORDS: [&str; 2] = ["lookup", "APIVersions"];
        let mut texts = values::scalars(values).filter_map(Value::as_str);
        self.chart.mentions(&WORDS) || texts.any(|text| WORDS.iter().any(|it| text.contains(it)))
    }

    /// Whether a template may read objects of the cluster.
    pub fn may_look_up(&self) -> bool {
        self.chart.mentions(&["lookup"])
    }

    pub fn definitions(&self, request: &Request) -> Result<Definitions, Problem> {
        let fixed: Vec<_> = self.crds.fixed.iter().map(|crd| crd.object.clone()).collect();
        let switched = if self.crds.switched.is_empty() {
            Vec::new()
        } else {
            subcharts::switched_on(&self.chart, &fixed, request, &self.host)?
        };
        Ok(Definitions { fixed, switched })
    }

    /// The chart's main objects, hooks and notes. Its `crds/` are left out.
    pub fn render(self, request: &Request) -> Result<Output, Problem> {
        let mut chart = self.chart;
        let validates = !schema::leads_outside(&chart, request.follows_schema_refs);

        let added = [
            integers::template(&request.values),
            additions::revision(request.revision),
            additions::notes(&chart.files),
        ];
        let added = added.into_iter().flatten();
        chart.files.extend(added.map(|(name, template)| (name, template.into_bytes())));

        let mut output = Output::default();
        for (source, object) in program::template(chart, request, validates, &self.host)? {
            match additions::notes_in(&source, &object) {
                Some(notes) => output.notes = notes,
                None => {
                    output.sources.push(source);
                    output.objects.push(object);
                }
            }
        }
        Ok(output)
    }
}

/// The chart as a release record tells of it: its `metadata` and its default `values`.
pub fn describe(archive: &[u8]) -> Result<Value, Problem> {
    let chart = Chart::unpack(archive).map_err(as_problem)?;
    Ok(json!({"metadata": as_helm_reads(chart.metadata.clone()), "values": defaults(&chart)}))
}

/// Helm reads `version: 1.0` as text, but refuses a record that holds it as a number.
fn as_helm_reads(metadata: Value) -> Value {
    match metadata {
        Value::Number(number) => number.to_string().into(),
        Value::Array(items) => items.into_iter().map(as_helm_reads).collect(),
        Value::Object(fields) => {
            let field = |(key, value): (String, Value)| match value {
                Value::Bool(flag) if key != "deprecated" && key != "enabled" => {
                    (key, flag.to_string().into())
                }
                other => (key, as_helm_reads(other)),
            };
            fields.into_iter().map(field).collect()
        }
        other => other,
    }
}

/// Helm has read the same file for the render, so one that is unreadable is simply empty.
fn defaults(chart: &Chart) -> Value {
    let file = chart.files.get("values.yaml");
    let values = file.and_then(|bytes| files::document(bytes, "values.yaml").ok());
    values.filter(Value::is_object).unwrap_or_else(|| json!({}))
}

fn as_problem(error: Error) -> Problem {
    Problem::new(error.to_string())
}
