//! What a package asks for: its `dependencies` and its KudoOperator tasks, as requests to resolve.

use kadenz_api::{Dependency, HealthRule, OperatorVersionSpec, Output, names, task_kind};
use kadenz_object::Problem;
use serde::Deserialize;
use serde_json::Value;

use super::locator::Locator;
use super::read::Document;
use super::requirement::{Requirement, parse_range};
use super::{Overrides, rules};
use crate::source::{Kind, LOADERS};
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
    pub locator: Locator,
    pub wanted: Requirement,
    /// The parts of the source to leave out.
    pub disable: Vec<String>,
    pub additions: Additions,
    /// The dependency's own `valuesFiles`.
    pub values_files: Vec<(String, Place)>,
    pub place: Place,
}

/// What a dependency, or an environment, declares on a child's behalf.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Additions {
    pub outputs: Vec<Output>,
    pub health: Vec<HealthRule>,
    #[serde(skip)]
    pub overrides: Overrides,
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
#[serde(default, rename_all = "camelCase")]
struct Declared {
    helm: Option<Chart>,
    enabled: Option<bool>,
    values_files: Vec<String>,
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
        let folders = folders(document, index)?;
        let locator = locator_of(dependency, &declared, folders).map_err(|(message, hint)| {
            errors.push(
                place("").problem(format!("dependency {} {message}", dependency.name)).hint(hint),
            );
        });
        let written = dependency.version.clone();
        let wanted =
            requirement(dependency, &written, &place("/version")).map_err(|it| errors.push(it));
        dependency.disabled = declared.enabled == Some(false);
        if let Some(values) = declared.values
            && dependency.parameters.insert(names::CHART_VALUES.into(), values).is_some()
        {
            errors.push(
                place("/values")
                    .problem("`values` is also set under `parameters`")
                    .hint("keep one"),
            );
        }
        let Additions { outputs, health, .. } = &declared.additions;
        rules::check_outputs(outputs, |_| place("/outputs"), errors);
        rules::check_health(health, &place("/health"), errors);

        let (Ok(locator), Ok(wanted)) = (locator, wanted) else { continue };
        let files = declared.values_files.into_iter().enumerate();
        let values_files =
            files.map(|(at, path)| (path, place(&format!("/valuesFiles/{at}")))).collect();
        let (edge, additions) = (Edge::Dependency(index), declared.additions);
        requests.push(Request {
            edge,
            locator,
            wanted,
            disable: declared.disable,
            additions,
            values_files,
            place: place(""),
        });
    }
    for (index, task) in package.spec.tasks.iter().enumerate() {
        if task.kind == task_kind::KUDO_OPERATOR {
            let locator = Locator::of(&task.spec.package);
            // As in KUDO, a task's versions matter only where there is a choice.
            let wanted = match locator {
                Locator::Path(..) | Locator::Url(_) => Requirement::default(),
                _ => Requirement::named(&task.spec.operator_version, &task.spec.app_version),
            };
            let (edge, place) = (Edge::Task(index), document.place(&format!("/tasks/{index}")));
            requests.push(Request { wanted, ..Request::new(edge, locator, place) });
        }
    }
    Ok(requests)
}

/// The versions that `written` asks for, which become those of the dependency.
fn requirement(
    dependency: &mut Dependency,
    written: &str,
    place: &Place,
) -> Result<Requirement, Problem> {
    let range = parse_range(written)
        .map_err(|it| Problem { hint: it.hint, ..place.problem(it.message) })?;
    dependency.version = range.to_string();
    Ok(Requirement::within(range, written.into()))
}

/// The folders that the dependency at `index` names, each under the key of its kind.
fn folders(document: &Document, index: usize) -> Result<Vec<Locator>, Problem> {
    let mut folders = Vec::new();
    for loader in LOADERS {
        let path: Option<String> =
            document.get(&format!("/dependencies/{index}/{}", loader.key))?;
        folders.extend(path.map(|path| Locator::of_folder(path, loader.kind)));
    }
    Ok(folders)
}

/// Where a dependency comes from; else what is wrong with it, and a hint.
fn locator_of(
    dependency: &Dependency,
    declared: &Declared,
    folders: Vec<Locator>,
) -> Result<Locator, (&'static str, String)> {
    if folders.iter().any(Locator::is_local) && !dependency.version.is_empty() {
        return Err(("is a folder, which has no versions", "remove `version`".into()));
    }
    let is_flux = folders.iter().any(|folder| {
        matches!(folder, Locator::Path(_, Some(Kind::Flux)) | Locator::Git(_, Some(Kind::Flux)))
    });
    if !is_flux && !declared.disable.is_empty() {
        return Err((
            "has `disable`, which is for `flux`",
            "to switch a dependency off, use `when`".into(),
        ));
    }

    let chart =
        declared.helm.as_ref().map(|Chart { chart, repo }| match (Locator::of(chart), repo) {
            (Locator::Path(path, _), None) => Ok(Locator::Path(path, Some(Kind::Chart))),
            (Locator::Git(address, _), None) => Ok(Locator::Git(address, Some(Kind::Chart))),
            (Locator::Url(url), None) => Ok(Locator::Url(url)),
            (Locator::Repository(_), None) => Err((
                "names a chart but no `repo`",
                "add the repository's URL, or write ./path or oci://".into(),
            )),
            _ => Ok(Locator::Chart { chart: chart.clone(), repo: repo.clone() }),
        });
    let package = (!dependency.package.is_empty()).then(|| Locator::of(&dependency.package));
    let mut sources = folders.into_iter().chain(package).chain(chart.transpose()?);
    match (sources.next(), sources.next()) {
        (Some(_), Some(_)) => {
            let mut keys: Vec<_> = LOADERS.iter().map(|loader| loader.key).collect();
            let last = keys.pop().unwrap_or_default();
            Err((
                "has several sources",
                format!("keep one of package, helm, {} and {last}", keys.join(", ")),
            ))
        }
        (locator, _) => Ok(locator.unwrap_or_else(|| Locator::Repository(dependency.name.clone()))),
    }
}

impl Request {
    /// For any version, as it is.
    pub(crate) fn new(edge: Edge, locator: Locator, place: Place) -> Self {
        let (wanted, disable, additions, values_files) = Default::default();
        Self { edge, locator, wanted, disable, additions, values_files, place }
    }

    /// Asks for other versions, as an environment does at `place`.
    pub(crate) fn want(
        &mut self,
        dependency: &mut Dependency,
        version: &str,
        place: Place,
    ) -> Result<(), Problem> {
        if matches!(self.locator, Locator::Path(_, Some(kind)) if kind != Kind::Chart) {
            let message =
                format!("dependency {} is a folder, which has no versions", dependency.name);
            return Err(place.problem(message).hint("remove `version`"));
        }
        self.wanted = requirement(dependency, version, &place)?;
        self.place = place;
        Ok(())
    }

    /// The requests of a package whose children were resolved before.
    pub(crate) fn of_resolved(package: &Package) -> Vec<Self> {
        let request =
            |edge, name, part| Self::new(edge, Locator::Resolved(name), package.place(&part));
        let dependencies =
            package.spec.dependencies.iter().enumerate().filter(|(_, child)| !child.disabled).map(
                |(index, child)| {
                    request(
                        Edge::Dependency(index),
                        child.version_name(),
                        Part::Dependency(child.name.clone()),
                    )
                },
            );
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
