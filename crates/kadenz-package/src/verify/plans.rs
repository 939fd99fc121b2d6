//! Plans and tasks: that they name what exists, and that each task can run.

use std::collections::HashSet;

use kadenz_api::{ParameterType, PipeEntry, Plan, Task, plan_name, task_kind};

use super::Report;
use crate::format::repeated;
use crate::{Package, Part};

pub(super) fn check(package: &Package, report: &mut Report) {
    let spec = &package.spec;
    if !spec.plans.contains_key(plan_name::DEPLOY) {
        let problem = package.place(&Part::Key("plans".into())).problem("there is no deploy plan");
        report.errors.push(problem.hint("an install runs the plan named deploy"));
    }
    spec.plans.iter().for_each(|(name, plan)| check_plan(package, name, plan, report));

    let used: HashSet<_> =
        spec.plans.values().flat_map(Plan::steps).flat_map(|(_, step)| &step.tasks).collect();
    let twice = repeated(spec.tasks.iter().map(|task| &task.name));
    for task in &spec.tasks {
        let about = |what: &str| {
            package
                .place(&Part::Task(task.name.clone()))
                .problem(format!("task {} {what}", task.name))
        };
        report.errors.extend(faults(package, task).iter().map(|fault| about(fault)));
        if twice.contains(&task.name) {
            report.errors.push(about("is declared twice").hint("rename or remove one"));
        }
        if !used.contains(&task.name) {
            report.warnings.push(about("is not used by any plan"));
        }
    }
}

fn check_plan(package: &Package, name: &str, plan: &Plan, report: &mut Report) {
    let mut twice = |what: &str, names: std::collections::BTreeSet<&String>| {
        let place = package.place(&Part::Plan(name.into()));
        let problem = |item| {
            place.problem(format!("plan {name} has the {what} {item:?} twice")).hint("rename one")
        };
        report.errors.extend(names.into_iter().map(problem));
    };

    twice("phase", repeated(plan.phases.iter().map(|phase| &phase.name)));
    plan.phases
        .iter()
        .for_each(|phase| twice("step", repeated(phase.steps.iter().map(|step| &step.name))));
    let tasks =
        plan.steps().flat_map(|(_, step)| &step.tasks).filter_map(|task| package.spec.task(task));
    twice("pipe key", repeated(tasks.flat_map(|task| &task.spec.pipe).map(|entry| &entry.key)));

    for (phase, step) in plan.steps() {
        for task in step.tasks.iter().filter(|task| package.spec.task(task).is_none()) {
            let place =
                package.place(&Part::Step(name.into(), phase.name.clone(), step.name.clone()));
            let problem = place.problem(format!(
                "step {} of plan {name} names the undefined task {task}",
                step.name
            ));
            let known = package.spec.tasks.iter().map(|task| task.name.as_str());
            report.errors.push(problem.hint("add it under `tasks`").suggesting(task, known));
        }
    }
}

/// What is wrong with a task, each as the end of a sentence that starts with it.
fn faults(package: &Package, task: &Task) -> Vec<String> {
    let (spec, kind) = (&task.spec, task.kind.as_str());
    let mut faults = Vec::new();
    if matches!(kind, task_kind::APPLY | task_kind::DELETE | task_kind::TOGGLE)
        && spec.resources.is_empty()
    {
        faults.push("has no `resources`".into());
    }
    if kind == task_kind::TOGGLE {
        match package.spec.parameter(&spec.parameter).map(kadenz_api::Parameter::kind) {
            None => faults.push(format!("names the undefined parameter {}", spec.parameter)),
            Some(ParameterType::Boolean | ParameterType::String) => {}
            Some(_) => faults.push(format!("names {}, which is not a boolean", spec.parameter)),
        }
    }
    if kind == task_kind::PIPE {
        faults.extend(spec.pod.is_empty().then(|| "has no `pod`".into()));
        faults.extend(
            spec.pipe
                .iter()
                .filter_map(pipe_fault)
                .map(|fault| format!("has a pipe entry that {fault}")),
        );
    }
    faults
}

fn pipe_fault(entry: &PipeEntry) -> Option<&'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if entry.file.is_empty() == entry.env_file.is_empty() {
        Some("needs exactly one of `file` and `envFile`")
    } else if !matches!(entry.kind.as_str(), "Secret" | "ConfigMap") {
        Some("needs the kind Secret or ConfigMap")
    } else {
        (entry.key.is_empty() || !entry.key.chars().all(is_allowed))
            .then_some("needs a key of letters, digits, '_' and '-'")
    }
}
