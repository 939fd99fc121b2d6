//! The rules without which a package does not load. `verify` adds the rest.

use std::collections::BTreeSet;

use kadenz_api::{Dialect, HealthRule, Output, Patch, Task, names, task_kind};
use kadenz_object::Problem;
use kadenz_render::version;

use super::TASK_KINDS;
use crate::error::listed;
use crate::{Files, Package, Part, Place};

/// Refuses a package that asks for a newer kadenz, before its keys are judged.
pub(super) fn check_kadenz_version(
    file: &str,
    declared: Option<(String, usize)>,
) -> Result<(), Problem> {
    const RUNNING: &str = env!("CARGO_PKG_VERSION");
    let Some((wanted, line)) = declared else { return Ok(()) };
    let fault = |message| Problem::new(message).in_file(file).at_line(line);
    match version::parse(&wanted) {
        None => Err(fault(format!("{wanted:?} is not a version")).hint("write it as 1.2.3")),
        wants if wants > version::parse(RUNNING) => {
            Err(fault(format!("the package needs kadenz {wanted}, and this is {RUNNING}"))
                .hint("upgrade kadenz"))
        }
        _ => Ok(()),
    }
}

pub(super) fn check(package: &Package, files: &Files, errors: &mut Vec<Problem>) {
    let at = |key: &str| package.place(&Part::Key(key.into()));
    let (spec, is_kudo) = (&package.spec, package.spec.dialect == Dialect::Kudo);

    if let Err(why) = names::check_instance_name(package.name()) {
        let message = format!("the package's name {:?} {why}", package.name());
        errors.push(
            at("name").problem(message).hint("it becomes the name of objects in the cluster"),
        );
    }
    for (key, text) in [("operatorVersion", &spec.version), ("appVersion", &spec.app_version)] {
        if text.len() > 80 || text.contains(|c: char| c.is_control() || c == '/' || c == '\\') {
            errors.push(
                at(key).problem(format!("{text:?} cannot be a version")).hint("write it as 1.2.3"),
            );
        }
    }

    let template = |name: &str, place: &Place| check_template(package, files, name, place);
    errors.extend(template(&package.operator.namespace_manifest, &at("namespaceManifest")));
    for task in &spec.tasks {
        let place = package.place(&Part::Task(task.name.clone()));
        errors.extend(check_task(task, &place));
        errors.extend(templates_of(task).filter_map(|name| template(name, &place)));
        check_patches(&task.spec.patches, &place, errors);
    }

    for dependency in &spec.dependencies {
        let at =
            |key: &str| package.place(&Part::DependencyKey(dependency.name.clone(), key.into()));
        if let Err(why) = names::check_namespace_name(&dependency.name) {
            let message = format!("the dependency's name {:?} {why}", dependency.name);
            errors.push(at("name").problem(message).hint("it becomes part of an Instance's name"));
        }
        errors.extend(template(&dependency.parameter_file, &at("parameterFile")));
        check_patches(&dependency.patches, &at("patches"), errors);
        let ignored = dependency.ignore_fields.iter().filter_map(|fields| fields.check().err());
        errors.extend(ignored.map(|why| at("ignoreFields").problem(why)));
        errors.extend(dependency.assume_ready.iter().filter_map(|entry| {
            let why = names::check_assumed_ready(entry).err()?;
            Some(at("assumeReady").problem(format!("{entry:?} {why}")))
        }));
    }

    check_outputs(&spec.outputs, |name| package.place(&Part::Output(name.into())), errors);
    check_health(&spec.health, &at("health"), errors);
    if !is_kudo {
        check_unique(package, errors);
    }
}

/// KUDO asks this of the package that is installed, and not of its dependencies.
pub(crate) fn check_kubernetes_version(package: &Package) -> Result<(), Problem> {
    let message = match package.operator.kubernetes_version.as_str() {
        text if version::parse(text).is_some() => return Ok(()),
        "" if package.spec.dialect != Dialect::Kudo => return Ok(()),
        "" => "operator.yaml has no `kubernetesVersion`".to_owned(),
        text => format!("kubernetesVersion {text:?} is not a version"),
    };
    let place = package.place(&Part::Key("kubernetesVersion".into()));
    Err(place.problem(message).hint("name the oldest that works, such as 1.27"))
}

/// The templates that a task renders.
pub(crate) fn templates_of(task: &Task) -> impl Iterator<Item = &str> {
    let named = match task.kind.as_str() {
        task_kind::APPLY | task_kind::DELETE | task_kind::TOGGLE => task.spec.resources.as_slice(),
        task_kind::PIPE => std::slice::from_ref(&task.spec.pod),
        task_kind::KUDO_OPERATOR => std::slice::from_ref(&task.spec.parameter_file),
        _ => &[],
    };
    named.iter().map(String::as_str).filter(|name| !name.is_empty())
}

fn check_template(package: &Package, files: &Files, name: &str, place: &Place) -> Option<Problem> {
    if name.is_empty() || package.spec.templates.contains_key(name) {
        return None;
    }
    let problem = place.problem(format!("there is no template {name}"));
    if files.contains_key(&format!("templates/{name}")) {
        return Some(problem.hint("a template's file name must hold .yaml or end in .hbs"));
    }
    let known = package.spec.templates.keys().map(String::as_str);
    Some(problem.hint(format!("add templates/{name}")).suggesting(name, known))
}

fn check_task(task: &Task, place: &Place) -> Option<Problem> {
    let lacks = |key: &str, hint: &str| {
        Some(place.problem(format!("{} task {} has no `{key}`", task.kind, task.name)).hint(hint))
    };
    match task.kind.as_str() {
        task_kind::TOGGLE if task.spec.parameter.is_empty() => {
            lacks("parameter", "name a boolean parameter")
        }
        task_kind::PIPE if task.spec.pipe.is_empty() => lacks("pipe", "list the files to keep"),
        task_kind::KUDO_OPERATOR if task.spec.package.is_empty() => {
            lacks("package", "name the child's package")
        }
        kind if TASK_KINDS.contains(&kind) => None,
        kind => {
            let problem =
                place.problem(format!("task {} has the unknown kind {kind:?}", task.name));
            let kinds = format!("the kinds are {}", listed(TASK_KINDS));
            Some(problem.hint(kinds).suggesting(kind, TASK_KINDS.iter().copied()))
        }
    }
}

fn check_patches(patches: &[Patch], place: &Place, errors: &mut Vec<Problem>) {
    for (index, patch) in patches.iter().enumerate() {
        if patch.merge.is_some() != patch.json.is_empty() {
            let message = format!("patch {} needs exactly one of `merge` and `json`", index + 1);
            errors.push(place.problem(message).hint("write two patches to use both"));
        }
    }
}

pub(super) fn check_outputs(
    outputs: &[Output],
    place: impl Fn(&str) -> Place,
    errors: &mut Vec<Problem>,
) {
    let mut seen = BTreeSet::new();
    for Output { name, value, from, .. } in outputs {
        let mut fault = |what: &str, hint: &str| {
            errors.push(place(name).problem(format!("output {name} {what}")).hint(hint));
        };
        if value.is_some() == from.is_some() {
            fault(
                "needs exactly one of `value` and `from`",
                "`value` is a template; `from` reads a live object",
            );
        }
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') {
            fault("has a name that templates cannot read", "use letters, digits, '_' and '-'");
        }
        if !seen.insert(name) {
            fault("is declared twice", "rename or remove one");
        }
    }
}

pub(super) fn check_health(rules: &[HealthRule], place: &Place, errors: &mut Vec<Problem>) {
    for rule in rules.iter().filter(|rule| rule.ready.is_empty() && rule.failed.is_empty()) {
        let message = format!("the health rule for {} has neither `ready` nor `failed`", rule.kind);
        errors.push(place.problem(message).hint("add a CEL expression over `self`"));
    }
}

/// The names that occur more than once.
pub(crate) fn repeated<'a>(names: impl Iterator<Item = &'a String>) -> BTreeSet<&'a String> {
    let mut seen = BTreeSet::new();
    names.filter(|name| !seen.insert(*name)).collect()
}

fn check_unique(package: &Package, errors: &mut Vec<Problem>) {
    let spec = &package.spec;
    let lists = [
        (
            "dependency",
            repeated(spec.dependencies.iter().map(|item| &item.name)),
            Part::Dependency as fn(String) -> Part,
        ),
        ("task", repeated(spec.tasks.iter().map(|item| &item.name)), Part::Task),
        ("parameter", repeated(spec.parameters.iter().map(|item| &item.name)), Part::Parameter),
    ];
    for (what, names, part) in lists {
        errors.extend(names.into_iter().map(|name| {
            let message = format!("{what} {name} is declared twice");
            package.place(&part(name.clone())).problem(message).hint("rename or remove one")
        }));
    }
}
