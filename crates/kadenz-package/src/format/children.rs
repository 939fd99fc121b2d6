//! What a package asks for: its `dependencies` and its KudoOperator tasks, as requests to resolve.

use kadenz_api::{Dependency, HealthRule, OperatorVersionSpec, Output, names, task_kind};
use kadenz_fetch::{address, oci};
use kadenz_object::Problem;
use kadenz_render::version::{self, Range};
use serde::Deserialize;
use serde_json::Value;

use super::read::Document;
use super::rules;
use crate::{Package, Part, Place};

/// Which child of a package is meant, by position in its spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Edge {
    Dependency(usize),
    Task(usize),
}

/// A child that is yet to be found.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub edge: Edge,
    pub source: Source,
    pub wanted: Wanted,
    pub additions: Additions,
    pub place: Place,
}

/// Where a package is looked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// By name, in the repository in use.
    Repository(String),
    /// Relative to the package that asks.
    Path(String, PathKind),
    Url(String),
    Oci(String),
    /// In a chart repository or registry.
    Chart {
        chart: String,
        repo: Option<String>,
    },
    /// By the name of its OperatorVersion, among packages that were resolved together.
    Resolved(String),
}

/// What a path is expected to hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum PathKind {
    Any,
    Chart,
    Kustomization,
    Manifests,
    Flux { disable: Vec<String> },
}

impl Source {
    /// Reads a package argument. A bare word is never a path.
    pub(crate) fn of(argument: &str) -> Self {
        let argument = argument.to_owned();
        if oci::is_reference(&argument) {
            Self::Oci(argument)
        } else if address::is_http(&argument) {
            Self::Url(argument)
        } else if argument.contains(std::path::is_separator) || matches!(&*argument, "." | "..") {
            Self::Path(argument, PathKind::Any)
        } else {
            Self::Repository(argument)
        }
    }

    /// Whether the package is found without a repository or a download.
    pub(crate) fn is_local(&self) -> bool {
        matches!(self, Self::Path(..) | Self::Resolved(_))
    }

    /// The source as the author wrote it, without credentials.
    pub(crate) fn shown(&self) -> String {
        match self {
            Self::Repository(text) | Self::Path(text, _) if address::lacks_scheme(text) => {
                format!("***@{}", text.rsplit('@').next().unwrap_or_default())
            }
            Self::Repository(text) | Self::Path(text, _) | Self::Resolved(text) => {
                address::masked(text)
            }
            Self::Url(text) | Self::Oci(text) | Self::Chart { chart: text, .. } => {
                address::redacted(text)
            }
        }
    }
}

/// The versions that will do.
#[derive(Clone, Debug, Default)]
pub(crate) struct Wanted {
    range: Range,
    /// The range as the author wrote it.
    written: String,
    /// Versions asked for by their text; empty for any.
    version: String,
    app_version: String,
}

impl Wanted {
    /// KUDO's way to ask: by the text of each version. A `version` such as `^1.2` is a range.
    pub(crate) fn named(version: &str, app_version: &str) -> Self {
        let any =
            Self { written: version.into(), app_version: app_version.into(), ..Self::default() };
        match Range::parse(version) {
            Ok(range) if version::parse(version).is_none() => Self { range, ..any },
            _ => Self { version: version.into(), ..any },
        }
    }

    /// Helm's way to ask: `1.2` is a range too.
    pub(crate) fn as_range(&self) -> Self {
        match Range::parse(&self.written) {
            Ok(range) => Self { range, version: String::new(), ..self.clone() },
            Err(_) => self.clone(),
        }
    }

    pub(crate) fn of_any_app(&self) -> Self {
        Self { app_version: String::new(), ..self.clone() }
    }

    pub(crate) fn is_any(&self) -> bool {
        self.range.is_any() && self.version.is_empty()
    }

    /// Whether `version` is the very text that was asked for.
    pub(crate) fn is_exactly(&self, version: &str) -> bool {
        self.written.trim() == version
    }

    /// The text that was asked for, if it could be that of a version.
    pub(crate) fn exact_version(&self) -> Option<&str> {
        Some(self.written.trim()).filter(|text| version::parse(text).is_some())
    }

    /// Whether one version is asked for with its build, as in `1.0.0+up2`.
    pub(crate) fn names_build(&self) -> bool {
        version::parse(&self.written).is_some_and(|version| !version.build.is_empty())
    }

    pub(crate) fn allows(&self, version: &str, app_version: &str) -> bool {
        (self.version.is_empty() || self.version == version)
            && self.allows_app(app_version)
            && self.range.matches(version)
    }

    pub(crate) fn allows_app(&self, app_version: &str) -> bool {
        self.app_version.is_empty() || self.app_version == app_version
    }

    /// `name` with these versions, for messages.
    pub(crate) fn describe(&self, name: &str) -> String {
        let app = if self.app_version.is_empty() {
            String::new()
        } else {
            format!(" (app {})", self.app_version)
        };
        format!("{name} {}", self.written).trim_end().to_owned() + &app
    }
}

/// Outputs and health rules that a dependency declares on its child's behalf.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Additions {
    pub outputs: Vec<Output>,
    pub health: Vec<HealthRule>,
}

impl Additions {
    /// Adds them to a child, over its own. Doing so again changes nothing.
    pub(crate) fn apply(&self, child: &mut OperatorVersionSpec) {
        for added in &self.outputs {
            match child.outputs.iter_mut().find(|own| own.name == added.name) {
                Some(own) => own.clone_from(added),
                None => child.outputs.push(added.clone()),
            }
        }
        let new: Vec<_> =
            self.health.iter().filter(|rule| !child.health.contains(rule)).cloned().collect();
        child.health.splice(..0, new);
    }
}

/// The keys of a dependency that an OperatorVersion does not store.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Declared {
    helm: Option<Chart>,
    kustomize: Option<String>,
    manifests: Option<String>,
    flux: Option<String>,
    disable: Vec<String>,
    values: Option<Value>,
    #[serde(flatten)]
    additions: Additions,
}

#[derive(Deserialize)]
struct Chart {
    chart: String,
    repo: Option<String>,
}

/// The requests of a package. A dependency's `values` become its child's parameter of that name.
pub(super) fn read(
    document: &Document,
    package: &mut Package,
    errors: &mut Vec<Problem>,
) -> Result<Vec<Request>, Problem> {
    let declared: Vec<Declared> = document.get("/dependencies")?;
    let mut requests = Vec::new();
    for (index, (dependency, declared)) in
        package.spec.dependencies.iter_mut().zip(declared).enumerate()
    {
        let place = |key: &str| document.place(&format!("/dependencies/{index}{key}"));
        let source = source(dependency, &declared).map_err(|(message, hint)| {
            errors.push(
                place("").problem(format!("dependency {} {message}", dependency.name)).hint(hint),
            );
        });
        let range = Range::parse(&dependency.version).map_err(|cause| {
            let message = format!("{:?} is not a version range: {cause}", dependency.version);
            errors.push(
                place("/version").problem(message).hint("write it as 1.2.3, ^1.2 or \">=1.2 <2\""),
            );
        });
        if let Some(values) = declared.values
            && dependency.parameters.insert(names::CHART_VALUES.into(), values).is_some()
        {
            errors.push(
                place("/values")
                    .problem("`values` is also set under `parameters`")
                    .hint("keep one"),
            );
        }
        let Additions { outputs, health } = &declared.additions;
        rules::check_outputs(outputs, |_| place("/outputs"), errors);
        rules::check_health(health, &place("/health"), errors);
        let (Ok(source), Ok(range)) = (source, range) else { continue };
        let written = std::mem::replace(&mut dependency.version, range.to_string());
        let wanted = Wanted { range, written, ..Wanted::default() };
        let (edge, additions) = (Edge::Dependency(index), declared.additions);
        requests.push(Request { edge, source, wanted, additions, place: place("") });
    }
    for (index, task) in package.spec.tasks.iter().enumerate() {
        if task.kind == task_kind::KUDO_OPERATOR {
            let source = Source::of(&task.spec.package);
            // As in KUDO, a task's versions matter only where there is a choice.
            let wanted = match source {
                Source::Path(..) | Source::Url(_) => Wanted::default(),
                _ => Wanted::named(&task.spec.operator_version, &task.spec.app_version),
            };
            let (edge, place) = (Edge::Task(index), document.place(&format!("/tasks/{index}")));
            requests.push(Request { edge, source, wanted, additions: Additions::default(), place });
        }
    }
    Ok(requests)
}

/// Where a dependency comes from; else what is wrong with it, and a hint.
fn source(
    dependency: &Dependency,
    declared: &Declared,
) -> Result<Source, (&'static str, &'static str)> {
    let path = |path: &Option<String>, kind| path.clone().map(|path| Source::Path(path, kind));
    let folders = [
        path(&declared.kustomize, PathKind::Kustomization),
        path(&declared.manifests, PathKind::Manifests),
        path(&declared.flux, PathKind::Flux { disable: declared.disable.clone() }),
    ];
    if folders.iter().any(Option::is_some) && !dependency.version.is_empty() {
        return Err(("is a folder, which has no versions", "remove `version`"));
    }
    if declared.flux.is_none() && !declared.disable.is_empty() {
        return Err((
            "has `disable`, which is for `flux`",
            "to switch a dependency off, use `when`",
        ));
    }
    let chart =
        declared.helm.as_ref().map(|Chart { chart, repo }| match (Source::of(chart), repo) {
            (Source::Path(path, _), None) => Ok(Source::Path(path, PathKind::Chart)),
            (Source::Url(url), None) => Ok(Source::Url(url)),
            (Source::Repository(_), None) => Err((
                "names a chart but no `repo`",
                "add the repository's URL, or write ./path or oci://",
            )),
            _ => Ok(Source::Chart { chart: chart.clone(), repo: repo.clone() }),
        });
    let package = (!dependency.package.is_empty()).then(|| Source::of(&dependency.package));
    let mut sources = folders.into_iter().chain([package, chart.transpose()?]).flatten();
    match (sources.next(), sources.next()) {
        (Some(_), Some(_)) => {
            Err(("has several sources", "keep one of package, helm, kustomize, manifests and flux"))
        }
        (source, _) => Ok(source.unwrap_or_else(|| Source::Repository(dependency.name.clone()))),
    }
}

impl Request {
    /// The requests of a package whose children were resolved before.
    pub(crate) fn of_resolved(package: &Package) -> Vec<Self> {
        let request = |edge, name, part| Self {
            edge,
            source: Source::Resolved(name),
            wanted: Wanted::default(),
            additions: Additions::default(),
            place: package.place(&part),
        };
        let dependencies = package.spec.dependencies.iter().enumerate().map(|(index, child)| {
            request(
                Edge::Dependency(index),
                child.version_name(),
                Part::Dependency(child.name.clone()),
            )
        });
        let tasks = package.spec.tasks.iter().enumerate();
        let tasks =
            tasks.filter(|(_, task)| task.kind == task_kind::KUDO_OPERATOR).map(|(index, task)| {
                request(Edge::Task(index), task.spec.version_name(), Part::Task(task.name.clone()))
            });
        dependencies.chain(tasks).collect()
    }

    /// The dependency of `parent` that this request is, unless it is a task.
    pub(crate) fn dependency<'a>(&self, parent: &'a Package) -> Option<&'a Dependency> {
        match self.edge {
            Edge::Dependency(index) => parent.spec.dependencies.get(index),
            Edge::Task(_) => None,
        }
    }
}
