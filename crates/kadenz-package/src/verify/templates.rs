//! Templates: that they name what exists, render with the defaults, and give what their use needs.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_api::task_kind;
use kadenz_object::{Problem, yaml};
use kadenz_render::references::{self, References};
use kadenz_render::{Context, Site, params};
use serde_json::Value;

use super::Report;
use crate::format::templates_of;
use crate::{Package, Part, sample};

/// What a template is rendered for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Objects,
    Parameters,
    Namespace,
}

pub(super) fn check(package: &Package, report: &mut Report) {
    let uses = uses(package);
    let bare = sample::context(package);
    let keys =
        package.spec.tasks.iter().flat_map(|task| &task.spec.pipe).map(|entry| entry.key.clone());
    let pipes: BTreeMap<_, _> = keys.map(|key| (key.clone(), key.to_lowercase())).collect();
    let site = Site {
        plan: "deploy".into(),
        phase: "phase".into(),
        step: "step".into(),
        pipes: pipes.clone(),
    };
    let in_plan = Context { site: Some(site), ..bare.clone() };

    let mut read = read_by_operator_file(package);
    for (name, text) in &package.spec.templates {
        let file = package.template_file(name);
        let purpose = uses.get(name.as_str()).copied().unwrap_or_else(|| {
            report
                .warnings
                .push(Problem::new("the template is not used by any task").in_file(&file));
            Use::Objects
        });
        let found = references::of(&file, text).map_err(|problem| vec![problem]);
        let faults = found.map_or_else(
            |faults| faults,
            |found| {
                let faults = undefined(package, &found, &pipes, &file);
                read.extend(found);
                faults
            },
        );

        if faults.is_empty() {
            let context = if purpose == Use::Objects { &in_plan } else { &bare };
            let rendered = sample::render(&file, text, context);
            let is_used = uses.contains_key(name.as_str());
            report.errors.extend(
                rendered.and_then(|output| check_output(&file, &output, purpose, is_used)).err(),
            );
        }
        report.errors.extend(faults);
    }

    let triggerless =
        package.spec.parameters.iter().filter(|parameter| parameter.trigger.is_empty());
    for parameter in
        triggerless.filter(|parameter| !read.all_params && !read.params.contains(&parameter.name))
    {
        let place = package.place(&Part::Parameter(parameter.name.clone()));
        report.warnings.push(place.problem(format!("parameter {} is not used", parameter.name)));
    }
}

fn uses(package: &Package) -> BTreeMap<&str, Use> {
    let mut uses = BTreeMap::new();
    for task in &package.spec.tasks {
        let purpose =
            if task.kind == task_kind::KUDO_OPERATOR { Use::Parameters } else { Use::Objects };
        uses.extend(templates_of(task).map(|name| (name, purpose)));
    }
    uses.extend(
        package
            .spec
            .dependencies
            .iter()
            .map(|child| (child.parameter_file.as_str(), Use::Parameters)),
    );
    uses.insert(package.operator.namespace_manifest.as_str(), Use::Namespace);
    uses
}

/// The parameters that `operator.yaml` reads. Resolving reports the faults of its templates.
fn read_by_operator_file(package: &Package) -> References {
    let spec = &package.spec;
    let mut read = References::default();
    let passed = spec.dependencies.iter().map(|child| {
        serde_json::json!([
            child.parameters,
            child.namespace,
            child.instance_name,
            child.values_layers
        ])
    });
    let published =
        spec.outputs.iter().map(|output| serde_json::json!([output.value, output.from]));
    passed
        .chain(published)
        .filter_map(|value| references::of_value(&value).ok())
        .for_each(|found| read.extend(found));
    let switches = spec.dependencies.iter().filter_map(|child| Some(child.switch()?.0));
    read.params.extend(
        switches.chain(spec.tasks.iter().map(|task| task.spec.parameter.as_str())).map(Into::into),
    );
    read
}

fn undefined(
    package: &Package,
    found: &References,
    pipes: &BTreeMap<String, String>,
    file: &str,
) -> Vec<Problem> {
    let known: BTreeSet<_> =
        package.spec.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
    let parameters =
        found.param_lines.iter().filter(|(name, _)| !known.contains(name.as_str())).map(
            |(name, line)| {
                Problem::new(format!("{} has no parameter {name}", package.name()))
                    .at_line(*line)
                    .hint("declare it in params.yaml")
                    .suggesting(name, known.iter().copied())
            },
        );
    let keys = found.pipes.iter().filter(|key| !pipes.contains_key(*key)).map(|key| {
        Problem::new(format!("no Pipe task has the key {key}"))
            .suggesting(key, pipes.keys().map(String::as_str))
    });
    parameters.chain(keys).map(|problem| problem.in_file(file)).collect()
}

fn check_output(file: &str, output: &str, purpose: Use, is_used: bool) -> Result<(), Problem> {
    // The line is one of the output, which need not be the template's.
    let rendered = |problem: Problem| {
        let line = problem.line.map(|line| format!(", at line {line}")).unwrap_or_default();
        let message = format!("as rendered with the defaults{line}: {}", problem.message);
        Problem { hint: problem.hint, ..Problem::new(message).in_file(file) }
    };

    if purpose == Use::Parameters {
        return params::read_file(output).map(drop).map_err(rendered);
    }
    let objects = yaml::objects(output).map_err(rendered)?;
    let is_namespace = |(_, object): &(usize, Value)| object["kind"] == "Namespace";
    let fault = |message: &str, hint: &str| Err(Problem::new(message).in_file(file).hint(hint));

    if purpose == Use::Namespace {
        return match objects.as_slice() {
            [only] if is_namespace(only) => Ok(()),
            _ => fault(
                "the namespace manifest must be exactly one Namespace",
                "move other objects to a task's template",
            ),
        };
    }
    if objects.iter().any(is_namespace) {
        return fault(
            "only the namespace manifest may hold a Namespace",
            "name the template in `namespaceManifest`",
        );
    }

    let lacking = objects
        .iter()
        .find(|(_, object)| !object["apiVersion"].is_string() || !object["kind"].is_string());
    match lacking.filter(|_| is_used) {
        Some((line, _)) => {
            Err(rendered(Problem::new("an object needs apiVersion and kind").at_line(*line)))
        }
        None => Ok(()),
    }
}
