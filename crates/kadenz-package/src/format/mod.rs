//! The package format: `operator.yaml`, `params.yaml` and `templates/`.
//!
//! A KUDO package is read leniently, and a `kadenz.dev/v1` package strictly. Loading reads only
//! the package's own files; its children come back as [`Request`]s.

mod children;
mod environment;
mod locator;
mod overrides;
mod parameters;
mod read;
mod requirement;
mod rules;
mod schema;
mod shape;

use std::collections::BTreeMap;

use kadenz_api::{Dialect, ObjectReference, OperatorSpec, OperatorVersionSpec, build, plan_name};
use kadenz_object::{Problem, yaml};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use self::children::{Additions, Edge, Request};
pub(crate) use self::environment::{EnvironmentFile, Override, is_environment, read_environment};
pub(crate) use self::locator::Locator;
pub(crate) use self::overrides::Overrides;
pub(crate) use self::parameters::{Details, Presentation};
use self::read::{Document, Mode};
pub(crate) use self::requirement::{Requirement, parse_range};
pub(crate) use self::rules::{check_kubernetes_version, repeated, templates_of};
pub use self::schema::{environment_schema, operator_schema, params_schema};
pub use self::shape::{TASK_KINDS, TYPES};
use crate::location::Location;
use crate::{Error, Files, Package, Part, Place};

pub(crate) const OPERATOR_FILE: &str = "operator.yaml";
pub(crate) const PARAMS_FILE: &str = "params.yaml";

/// A package as its own files describe it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Loaded {
    pub package: Package,
    pub requests: Vec<Request>,
    pub presentation: Presentation,
}

/// The files outside a package that kadenz reads by the same rules.
#[derive(Clone, Copy)]
pub(crate) enum FileKind {
    Index,
    Repositories,
    Lock,
}

/// Reads a repository's index, the list of repositories, or a lock file. Unknown keys are passed over.
pub(crate) fn read_file<T: DeserializeOwned + Default>(
    kind: FileKind,
    file: &str,
    bytes: &[u8],
) -> Result<T, Error> {
    let shape = match kind {
        FileKind::Index => shape::INDEX,
        FileKind::Repositories => shape::REPOSITORIES,
        FileKind::Lock => shape::LOCK,
    };
    let document = Document::read(file, &read::root(file, bytes)?, shape, Mode::Lenient);
    Error::unless_empty(document.errors.clone())?;
    Ok(document.get("")?)
}

/// Loads the package in a folder.
pub(crate) fn load(location: &Location) -> Result<Loaded, Error> {
    parse(&location.read(&[OPERATOR_FILE, PARAMS_FILE, "templates"])?, &location.origin())
}

/// Loads a package from its files. `origin` names their folder in messages.
pub(crate) fn parse(files: &Files, origin: &str) -> Result<Loaded, Error> {
    let path = |name: &str| format!("{}/{name}", origin.trim_end_matches('/'));
    let missing = |name: &str| Problem::new(format!("the package has no {name}")).in_file(origin);
    let bytes = files
        .get(OPERATOR_FILE)
        .ok_or_else(|| missing(OPERATOR_FILE).hint("`kadenz package new NAME` starts a package"))?;
    let root = read::root(&path(OPERATOR_FILE), bytes)?;
    let mode = Mode::declared(&path(OPERATOR_FILE), &root)?;
    rules::check_kadenz_version(&path(OPERATOR_FILE), read::peek(&root, "minKadenzVersion"))?;
    let operator = Document::read(&path(OPERATOR_FILE), &root, shape::OPERATOR, mode);

    let mut errors = operator.errors.clone();
    let params = match files.get(PARAMS_FILE) {
        Some(bytes) => read_params(&path(PARAMS_FILE), bytes, mode),
        None if mode == Mode::Strict => Ok(Document::default()),
        None => Err(missing(PARAMS_FILE).hint("add one that holds `parameters: []`")),
    };
    let params = params.map_err(|problem| errors.push(problem)).unwrap_or_default();
    errors.extend(params.errors.iter().cloned());
    let templates = templates(files, origin, &mut errors);
    let warnings = [operator.warnings.as_slice(), &params.warnings].concat();
    if !errors.is_empty() {
        // A misspelt key, which KUDO lets pass, is often why another is missing.
        errors.extend(warnings);
        return Err(Error::Invalid(errors));
    }

    let mut package = assemble(&operator, mode)?;
    package.origin = origin.to_owned();
    package.spec.templates = templates;
    package.warnings = warnings;
    package.places = places(&operator, &params);
    let presentation = parameters::read(&params, &mut package.spec)?;
    let requests = children::read(&operator, &mut package, &mut errors)?;
    rules::check(&package, files, &mut errors);
    Error::unless_empty(errors)?;
    Ok(Loaded { package, requests, presentation })
}

fn read_params(file: &str, bytes: &[u8], mode: Mode) -> Result<Document, Problem> {
    let root = read::root(file, bytes)?;
    if Mode::declared(file, &root)? == Mode::Strict && mode != Mode::Strict {
        return Err(Problem::new(format!(
            "this file is {}, but {OPERATOR_FILE} is not",
            shape::KADENZ_V1
        ))
        .in_file(file)
        .hint(format!("add `apiVersion: {}` to {OPERATOR_FILE}", shape::KADENZ_V1)));
    }
    Ok(Document::read(file, &root, shape::PARAMS, mode))
}

fn assemble(document: &Document, mode: Mode) -> Result<Package, Problem> {
    let name: String = document.get("/name")?;
    let mut spec = build!(OperatorVersionSpec {
        operator: build!(ObjectReference { name, kind: "Operator" }),
        dialect: if mode == Mode::Strict { Dialect::Kadenz } else { Dialect::Kudo },
    });
    spec.version = document.get("/operatorVersion")?;
    spec.app_version = document.get("/appVersion")?;
    spec.tasks = document.get("/tasks")?;
    spec.plans = document.get("/plans")?;
    spec.dependencies = document.get("/dependencies")?;
    spec.outputs = document.get("/outputs")?;
    spec.health = document.get("/health")?;
    if mode == Mode::Strict && (spec.tasks.is_empty() || !spec.dependencies.is_empty()) {
        spec.plans.entry(plan_name::DEPLOY.into()).or_default();
    }
    let operator: OperatorSpec = document.get("")?;
    Ok(Package { operator, spec, ..Package::default() })
}

/// The key of the template at `path`, if that file is one.
fn template_name(path: &str) -> Option<&str> {
    path.strip_prefix("templates/")?;
    let file = path.rsplit('/').next()?;
    let is_editors = file.ends_with(".swp") || file.ends_with('~');
    let is_template = (file.contains(".yaml") || file.ends_with(".hbs")) && !is_editors;
    path.rsplit("templates/").next().filter(|_| is_template)
}

fn templates(files: &Files, origin: &str, errors: &mut Vec<Problem>) -> BTreeMap<String, String> {
    let mut templates = BTreeMap::new();
    for (path, bytes) in files {
        let Some(name) = template_name(path) else { continue };
        match yaml::decode(bytes) {
            Ok(text) => _ = templates.insert(name.to_owned(), text),
            Err(problem) => errors.push(problem.in_file(format!("{origin}/{path}"))),
        }
    }
    templates
}

fn places(operator: &Document, params: &Document) -> BTreeMap<Part, Place> {
    let mut places = BTreeMap::new();
    for (key, pointer) in operator.keys("") {
        places.insert(Part::Key(key), operator.place(&pointer));
    }

    let lists = [
        (operator, "/tasks", Part::Task as fn(String) -> Part),
        (operator, "/outputs", Part::Output),
        (params, "/parameters", Part::Parameter),
        (params, "/groups", Part::Group),
    ];
    for (document, list, part) in lists {
        places.extend(document.named(list).map(|(name, at)| (part(name), document.place(&at))));
    }

    for (name, at) in operator.named("/dependencies") {
        let passed = operator.keys(&format!("{at}/parameters"));
        let passed = passed.into_iter().map(|(key, at)| (format!("parameters.{key}"), at));
        for (key, at) in operator.keys(&at).into_iter().chain(passed) {
            places.insert(Part::DependencyKey(name.clone(), key), operator.place(&at));
        }
        if operator.value.pointer(&format!("{at}/values")).is_some_and(Value::is_object) {
            let part = Part::DependencyKey(name.clone(), "parameters.values".into());
            places.insert(part, operator.place(&format!("{at}/values")));
        }
        places.insert(Part::Dependency(name), operator.place(&at));
    }

    for (plan, at) in operator.keys("/plans") {
        for (phase, at) in operator.named(&format!("{at}/phases")) {
            for (step, at) in operator.named(&format!("{at}/steps")) {
                places.insert(Part::Step(plan.clone(), phase.clone(), step), operator.place(&at));
            }
        }
        places.insert(Part::Plan(plan), operator.place(&at));
    }
    places
}
