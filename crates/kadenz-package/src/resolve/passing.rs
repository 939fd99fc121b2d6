//! What a package passes to its children: parameters that they declare, and names that are valid.

use std::collections::{BTreeMap, HashSet};

use kadenz_api::{Dependency, Dialect, Task, ValuesLayer, names};
use kadenz_object::Problem;
use kadenz_render::{Context, params};
use serde_json::Value;

use crate::error::listed;
use crate::format::Edge;
use crate::{Package, Part, Place, sample};

pub(super) fn check(package: &Package, children: &BTreeMap<Edge, &Package>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, dependency) in package.spec.dependencies.iter().enumerate() {
        let at =
            |key: &str| package.place(&Part::DependencyKey(dependency.name.clone(), key.into()));
        problems.extend(check_name(
            "the Instance name",
            &dependency.instance_name,
            names::check_instance_name,
            &at("instanceName"),
        ));
        problems.extend(check_name(
            "the namespace",
            &dependency.namespace,
            names::check_namespace_name,
            &at("namespace"),
        ));
        let Some(child) = children.get(&Edge::Dependency(index)) else { continue };
        for (name, value) in &dependency.parameters {
            problems.extend(check_parameter(
                child,
                name,
                Some(value),
                &at(&format!("parameters.{name}")),
            ));
        }
        let mut layers = dependency.values_layers.iter();
        if let Some(first) = layers.position(|it| !it.file.is_empty() || it.values.is_some()) {
            let place = at(&ValuesLayer::key(first));
            problems.extend(check_parameter(child, names::CHART_VALUES, None, &place));
        }
        if dependency.parameter_file.is_empty() {
            problems.extend(check_required(child, Some(dependency), &at("name")));
        }
    }
    for (index, task) in used_tasks(package) {
        let Some(child) = children.get(&Edge::Task(index)) else { continue };
        let (place, name) =
            (package.place(&Part::Task(task.name.clone())), &task.spec.instance_name);
        if let Some(why) = names::check_instance_name(name).err().filter(|_| !name.is_empty()) {
            let problem = place.problem(format!("the Instance name {name:?} {why}"));
            problems.push(problem.hint("a task's instanceName is not a template"));
        }
        if task.spec.parameter_file.is_empty() {
            problems.extend(check_required(child, None, &place));
        }
    }
    problems
}

/// The keys of parameter files that their children do not declare.
pub(super) fn unknown_keys(package: &Package, children: &BTreeMap<Edge, &Package>) -> Vec<Problem> {
    let dependencies = package.spec.dependencies.iter().enumerate();
    let dependencies =
        dependencies.map(|(index, it)| (Edge::Dependency(index), &it.parameter_file));
    let tasks = used_tasks(package).map(|(index, it)| (Edge::Task(index), &it.spec.parameter_file));
    let files = dependencies.chain(tasks).filter(|(_, file)| !file.is_empty());

    let context = std::cell::LazyCell::new(|| sample::context(package));
    let checked = files
        .filter_map(|(edge, file)| Some(check_file(package, file, children.get(&edge)?, &context)));
    checked.flatten().collect()
}

fn used_tasks(package: &Package) -> impl Iterator<Item = (usize, &Task)> {
    let steps = package.spec.plans.values().flat_map(|plan| plan.steps());
    let used: HashSet<_> = steps.flat_map(|(_, step)| &step.tasks).collect();
    package.spec.tasks.iter().enumerate().filter(move |(_, task)| used.contains(&task.name))
}

fn literal(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty() && !text.contains("{{"))
}

fn check_name(
    what: &str,
    text: &str,
    check: fn(&str) -> Result<(), String>,
    place: &Place,
) -> Option<Problem> {
    let why = check(literal(text)?).err()?;
    Some(place.problem(format!("{what} {text:?} {why}")).hint("choose another name"))
}

fn check_parameter(
    child: &Package,
    name: &str,
    value: Option<&Value>,
    place: &Place,
) -> Option<Problem> {
    let Some(parameter) = child.spec.parameter(name) else {
        let known = child.spec.parameters.iter().map(|parameter| parameter.name.as_str());
        let hint = match (child.spec.dialect, name) {
            (Dialect::Plain, _) if child.spec.parameter(names::CHART_VALUES).is_some() => {
                "a chart takes `values`".into()
            }
            (Dialect::Plain, _) => "manifests take no parameters, but `patches` change them".into(),
            (_, names::CHART_VALUES) => {
                "`values` is for charts; a package takes `parameters`".into()
            }
            _ => format!("its parameters: {}", listed(known.clone())),
        };
        return Some(
            place
                .problem(format!("{} has no parameter {name}", child.title()))
                .hint(hint)
                .suggesting(name, known),
        );
    };
    let why = params::check(parameter, literal(value?.as_str()?)?).err()?;
    Some(
        place
            .problem(format!("for {}, {why}", child.title()))
            .hint("see `kadenz package list parameters`"),
    )
}

fn check_required(
    child: &Package,
    dependency: Option<&Dependency>,
    place: &Place,
) -> Option<Problem> {
    let is_given = |name: &String| {
        let is_layered =
            |it: &Dependency| name == names::CHART_VALUES && !it.values_layers.is_empty();
        dependency.is_some_and(|it| it.parameters.contains_key(name) || is_layered(it))
    };
    let needed = child
        .spec
        .parameters
        .iter()
        .filter(|parameter| parameter.is_required() && parameter.default.is_none());
    let missing: Vec<_> =
        needed.map(|parameter| &parameter.name).filter(|name| !is_given(name)).collect();
    let hint = if dependency.is_some() {
        "set it under `parameters`"
    } else {
        "set it in a `parameterFile`"
    };
    (!missing.is_empty()).then(|| {
        place.problem(format!("{} needs a value for {}", child.title(), listed(missing))).hint(hint)
    })
}

/// Checks the keys that a parameter file gives with the defaults. What else can go wrong with it
/// depends on the Instance's values, and is found once they are known.
fn check_file(package: &Package, name: &str, child: &Package, context: &Context) -> Vec<Problem> {
    let (file, text) =
        (package.template_file(name), package.spec.templates.get(name).map_or("", String::as_str));
    let values = sample::render(&file, text, context).and_then(|text| params::read_file(&text));
    let at = |key: &str| {
        let starts_entry = |line: &str| {
            line.trim_start_matches(['"', '\''])
                .strip_prefix(key)
                .is_some_and(|rest| rest.starts_with([':', '"', '\'', ' ']))
        };
        Place {
            file: file.clone(),
            line: text.lines().position(starts_entry).map(|index| index + 1),
        }
    };
    values
        .unwrap_or_default()
        .keys()
        .filter_map(|key| check_parameter(child, key, None, &at(key)))
        .collect()
}
