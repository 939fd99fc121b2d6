//! Rendering, as a job that the driver runs off its own threads.
//!
//! A driver answers a job in this way, and may cache the answer under the job:
//!
//! - A template is [run](RenderJob::run). If the result is not repeatable, the render kept under
//!   [`stored_name`](RenderJob::stored_name) takes its place. If there is none, the result takes
//!   [its earlier values](RenderJob::carry_over), and if the job says `store` it is kept there
//!   before it is answered.
//! - A chart is never repeatable. The kept render is looked for first, and Helm runs only if there
//!   is none; [a second time](RenderJob::may_redraw) if generated values may be at stake.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use kadenz_api::{ObjectId, names};
use kadenz_object::{Compact, Kind, Problem, PublishedVersion, hash, size, yaml};
use kadenz_render::references::{self, References};
use kadenz_render::{Context, Draw, params};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug)]
pub struct RenderJob {
    pub version: Arc<PublishedVersion>,
    pub source: Renderable,
    /// Its `name` and `namespace` are the Instance's.
    pub context: Context,
    /// Whether a render that cannot be repeated may be kept.
    pub store: bool,
    pub assumed: Assumed,
    pub lineage: Lineage,
    identity: String,
}

/// The part of a package that a job renders.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Renderable {
    /// A template of objects.
    Template(String),
    /// A template of a child's parameters.
    ParameterFile(String),
    /// A JSON array of objects among the package's files.
    Manifests(String),
    /// The package's chart, as it is rendered for a revision of the Instance.
    Chart(ChartInput),
    /// One object that tells of the package's chart, as a Helm release record does.
    ChartDescription,
}

impl Renderable {
    /// What its stored renders go by, if it can have any.
    pub(crate) fn label(&self) -> Option<&str> {
        match self {
            Self::Template(file) | Self::ParameterFile(file) => Some(file),
            Self::Chart(_) => Some("chart"),
            Self::Manifests(_) | Self::ChartDescription => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ChartInput {
    pub values: Value,
    pub is_upgrade: bool,
    /// `.Release.Revision`.
    pub release_revision: u32,
    /// Whether its own `crds/` count among the cluster's APIs.
    pub installs_crds: bool,
    /// The revision of the Instance whose render is in force. With the values, it names the render.
    pub rendered_in: u32,
}

/// What a rehearsal takes the cluster to serve, beyond what it does.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Assumed {
    /// The kinds of the CRDs that it has created so far.
    pub kinds: Vec<Kind>,
    /// Without a cluster: its version, such as `v1.34.1`. Helm's own default if empty.
    pub kube_version: String,
    /// Without a cluster: APIs beyond those that Helm was built with, such as `a.example/v1/Thing`.
    pub api_versions: Vec<String>,
}

/// What a chart gives besides its objects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChartOutput {
    /// The template of each object.
    pub sources: Vec<String>,
    /// The `crds/` of subcharts that the values turned on.
    pub crds: Vec<Value>,
    pub notes: String,
    /// The `.Release.Revision` that it saw.
    pub revision: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rendered {
    pub objects: Vec<Value>,
    /// What a file of manifests gives in place of `objects`. It is never stored.
    #[serde(skip)]
    pub manifests: Vec<Compact>,
    pub parameters: BTreeMap<String, String>,
    pub repeatable: bool,
    /// Empty for a chart that format revision 1 rendered, whose `objects` hold its switched CRDs.
    pub chart: ChartOutput,
    /// A template's random values. Format revision 1 kept none.
    pub draws: Vec<Draw>,
    /// For a chart: a digest of its files, its values and its namespace.
    pub input: String,
    /// The Secrets and keys whose generated values it replaces, although nobody asked for that.
    pub redrawn: Vec<(String, String)>,
    /// Every random value in it is an earlier one.
    #[serde(skip)]
    pub is_recalled: bool,
    /// The Secret in which it is kept, if it is.
    #[serde(skip)]
    pub stored: Option<String>,
}

impl Rendered {
    /// The [weight](size::weight) of its objects, as they are held.
    pub fn weight(&self) -> usize {
        self.size(Compact::size)
    }

    /// The weight of its objects, with each manifest as `measure` has it.
    pub(crate) fn size(&self, measure: fn(&Compact) -> usize) -> usize {
        let whole = self.objects.iter().chain(&self.chart.crds).map(size::weight);
        whole.chain(self.manifests.iter().map(measure)).sum()
    }
}

impl RenderJob {
    pub(crate) fn new(
        version: Arc<PublishedVersion>,
        source: Renderable,
        context: Context,
        store: bool,
        lineage: Lineage,
    ) -> Self {
        let text = template_text(&version, &source).map(|text| hash::of(None, text.as_bytes()));
        let parts = (&version.name, &version.spec.digest, text, &source, &context, store);
        // The rest of the lineage changes once the render is stored, and then no longer matters.
        let parts = (parts, lineage.epoch, &lineage.held);
        let identity = hash::of(None, &serde_json::to_vec(&parts).unwrap_or_default());
        Self { version, source, context, store, assumed: Assumed::default(), lineage, identity }
    }

    /// The same job, for a cluster as a rehearsal has it.
    pub(crate) fn assuming(&self, assumed: Assumed) -> Self {
        Self {
            version: self.version.clone(),
            source: self.source.clone(),
            context: self.context.clone(),
            store: self.store,
            lineage: self.lineage.clone(),
            identity: hash::short(None, &(&self.identity, &assumed)),
            assumed,
        }
    }

    /// The Instance that it is for.
    pub fn instance(&self) -> ObjectId {
        ObjectId::instance(&self.context.namespace, &self.context.name)
    }

    /// Renders anything but a chart, which needs Helm.
    pub fn run(&self) -> Result<Rendered, Problem> {
        self.run_with(&[])
    }

    pub(crate) fn run_with(&self, replay: &[Option<Draw>]) -> Result<Rendered, Problem> {
        let file = match &self.source {
            Renderable::Template(file) | Renderable::ParameterFile(file) => file,
            Renderable::Manifests(file) => return self.manifests(file),
            Renderable::Chart(_) | Renderable::ChartDescription => {
                return Err(Problem::new("a chart is rendered by Helm"));
            }
        };
        let text = template_text(&self.version, &self.source)
            .ok_or_else(|| Problem::new(format!("the package has no template {file}")))?;
        let output = kadenz_render::render_again(file, text, &self.context, replay)?;
        let (repeatable, draws) = (output.repeatable, output.draws);
        let mut rendered = Rendered { repeatable, draws, ..Rendered::default() };
        let in_output = |problem| locate(problem, file, text, &output.text);
        if matches!(self.source, Renderable::ParameterFile(_)) {
            rendered.parameters = params::read_file(&output.text).map_err(in_output)?;
        } else {
            let objects = yaml::objects(&output.text).map_err(in_output)?;
            rendered.objects = objects.into_iter().map(|(_, object)| object).collect();
        }
        Ok(rendered)
    }

    fn manifests(&self, file: &str) -> Result<Rendered, Problem> {
        let bytes = self.version.files.get(file).map(Vec::as_slice).unwrap_or_default();
        let manifests = Compact::read_all(bytes)
            .map_err(|_| Problem::new(format!("the package's content lacks {file}")))?;
        Ok(Rendered { manifests, repeatable: true, ..Rendered::default() })
    }

    /// The Secret for this render, given the Instance's key.
    ///
    /// A template's name depends only on its text and on the variables that it names.
    pub fn stored_name(&self, key: &[u8]) -> String {
        let text = template_text(&self.version, &self.source).unwrap_or_default();
        let (what, inputs) = match &self.source {
            Renderable::Chart(ChartInput { values, rendered_in, .. }) => {
                ("chart", json!([self.version.spec.digest, values, rendered_in]))
            }
            Renderable::ChartDescription => ("chart", json!([self.version.spec.digest])),
            Renderable::Template(file)
            | Renderable::ParameterFile(file)
            | Renderable::Manifests(file) => {
                ("render", json!([file, text, narrowed(&self.context, file, text)]))
            }
        };
        let inputs = match self.lineage.epoch {
            0 => inputs,
            epoch => json!([inputs, epoch]),
        };
        let name = format!("{what}-{}", hash::short(Some(key), &inputs));
        names::state_secret(&self.context.name, &name)
    }
}

impl PartialEq for RenderJob {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl Eq for RenderJob {}

impl Hash for RenderJob {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity.hash(state);
    }
}

fn template_text<'a>(version: &'a PublishedVersion, source: &Renderable) -> Option<&'a str> {
    let (Renderable::Template(file) | Renderable::ParameterFile(file)) = source else {
        return None;
    };
    version.spec.templates.get(file).map(String::as_str)
}

/// The variables that `text` may read.
fn narrowed(context: &Context, file: &str, text: &str) -> Value {
    let everything = || References { all_params: true, all_deps: true, ..References::default() };
    let read = references::of(file, text).unwrap_or_else(|_| everything());
    let params =
        context.params.iter().filter(|(name, _)| read.all_params || read.params.contains(*name));
    let params: BTreeMap<_, _> = params.map(|(name, param)| (name, &param.text)).collect();
    let others: BTreeMap<_, _> =
        context.varying().into_iter().filter(|(name, _)| text.contains(name)).collect();
    json!([params, Vec::from_iter(outputs_read(context, &read)), others])
}

/// The outputs among `context` that templates with these references read, by dependency and name.
pub(crate) fn outputs_read<'a>(
    context: &'a Context,
    read: &References,
) -> BTreeMap<(&'a str, &'a str), &'a str> {
    let is_read = |dependency: &str, output: &str| {
        let mut named = read.outputs.iter().filter(|it| it.dependency == dependency);
        read.all_deps || named.any(|it| it.output.as_deref().is_none_or(|name| name == output))
    };
    let outputs = context.deps.iter().flat_map(|(dependency, outputs)| {
        outputs
            .iter()
            .map(move |(name, text)| ((dependency.as_str(), name.as_str()), text.as_str()))
    });
    outputs.filter(|((dependency, output), _)| is_read(dependency, output)).collect()
}

/// Places a fault of the rendered text in its template, where the line can be told.
fn locate(mut problem: Problem, file: &str, template: &str, output: &str) -> Problem {
    problem.file = Some(file.into());
    let Some(number) = problem.line else { return problem };
    let wanted = output.lines().nth(number.saturating_sub(1));
    let same: Vec<_> =
        template.lines().zip(1..).filter(|(line, _)| Some(*line) == wanted).collect();
    if let [(_, only)] = same[..] {
        problem.line = Some(only);
    } else if template.lines().count() != output.lines().count() {
        problem.line = None;
        problem.message = format!("line {number} of its output: {}", problem.message);
    }
    problem
}

/// What becomes of the values that were generated before a render.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Continuity {
    /// Nothing came before.
    #[default]
    None,
    Keep,
    /// A chart has new input, and draws as it would under Helm.
    Redraw,
    /// The user asked for new ones.
    Regenerate,
}

/// Where a render's earlier values are to be found.
#[derive(Clone, Debug, Default)]
pub struct Lineage {
    pub continuity: Continuity,
    pub epoch: u32,
    /// Stored renders, the last used first.
    pub earlier: Vec<String>,
    /// The one among them that gave what is live, if that is known.
    pub in_force: Option<String>,
    /// For a parameter file: what the child has now.
    pub held: BTreeMap<String, String>,
    /// Objects that no Instance made are to become ours, with their values.
    pub adopts: bool,
}
