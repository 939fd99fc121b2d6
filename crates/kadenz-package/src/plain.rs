//! Builds the packages whose objects are not templates of ours.

use std::collections::BTreeSet;
use std::sync::Arc;

use kadenz_api::{Dialect, ObjectReference, Phase, Plan, Step, Task, plan_name, task_kind};
use kadenz_object::{Compact, Problem, PublishedVersion, text, yaml};
use serde_json::{Value, json};

use crate::{Package, Part, Place};

/// The version of a source that has none. Its digest tells one content from another.
const VERSION: &str = "0.0.0";
/// The phase of objects that were not put in another.
pub(crate) const MAIN: &str = "main";

/// An object, and where it was written.
#[derive(Clone, Debug)]
pub(crate) struct Located {
    pub object: Compact,
    pub place: Place,
    /// The leaves that were encrypted.
    pub secret_texts: Vec<String>,
}

/// The objects in `text`, which comes from `file`.
pub(crate) fn parse(text: &str, file: &str) -> Result<Vec<Located>, Problem> {
    let objects = yaml::objects(text).map_err(|problem| problem.in_file(file))?;
    let place = |line| Place { file: file.into(), line: Some(line) };
    Ok(objects
        .into_iter()
        .map(|(line, object)| Located {
            object: object.into(),
            place: place(line),
            secret_texts: Vec::new(),
        })
        .collect())
}

/// Their weight when whole, as an upgrade compares them.
pub(crate) fn size_of_all(objects: &[Located]) -> usize {
    objects.iter().map(|located| located.object.whole_size()).sum()
}

/// What tells one object from another: group, kind, namespace and name.
pub(crate) fn identity(object: &Value) -> [&str; 4] {
    let group = text(object, "/apiVersion").rsplit_once('/').map_or("", |(group, _)| group);
    [
        group,
        text(object, "/kind"),
        text(object, "/metadata/namespace"),
        text(object, "/metadata/name"),
    ]
}

/// Where an object of a folder was written, whether or not it named its namespace there.
pub fn place_of(package: &Package, kind: &str, namespace: &str, name: &str) -> Option<Place> {
    let part = |namespace: &str| Part::Object(kind.into(), namespace.into(), name.into());
    [namespace, ""].into_iter().find_map(|namespace| package.places.get(&part(namespace))).cloned()
}

/// A package with nothing in it.
pub(crate) fn empty(name: &str, origin: &str) -> Package {
    let mut package = Package { origin: origin.into(), ..Package::default() };
    package.spec.operator = ObjectReference::named(name);
    package.spec.version = VERSION.into();
    package.spec.dialect = Dialect::Plain;
    package
}

/// A package whose `deploy` plan applies `phases` in order, each within `timeout` if there is one.
pub(crate) fn phased(
    name: &str,
    origin: &str,
    phases: Vec<(String, Vec<Located>)>,
    timeout: &str,
) -> Package {
    let mut package = empty(name, origin);
    let mut plan = serial([]);
    for (name, objects) in phases {
        let mut task = Task::default();
        task.name = if name == MAIN { name.clone() } else { format!("phase-{name}") };
        task.kind = task_kind::MANIFESTS.into();
        task.spec.resources = vec![store(&mut package, &task.name, objects)];
        let mut phase = phase(&name, &task.name);
        phase.timeout = timeout.into();
        plan.phases.push(phase);
        package.spec.tasks.push(task);
    }
    package.spec.plans.insert(plan_name::DEPLOY.into(), plan);
    package
}

/// Adds `objects` to the package's files as one JSON array, and gives that file's name.
pub(crate) fn store(package: &mut Package, stem: &str, objects: Vec<Located>) -> String {
    let listed = package.files.get(PublishedVersion::SECRET_TEXTS);
    let mut secret: BTreeSet<String> =
        listed.and_then(|it| serde_json::from_slice(it).ok()).unwrap_or_default();
    let mut array = Vec::new();
    for Located { object, place, secret_texts } in objects {
        if !secret_texts.is_empty() {
            package.encrypted.push(place.file.clone());
            secret.extend(secret_texts);
        }
        let [_, kind, namespace, name] = identity(&object).map(str::to_owned);
        package.places.insert(Part::Object(kind, namespace, name), place);
        let mut object = object.into_whole();
        object.sort_all_objects();
        array.push(object.to_string());
    }
    if !secret.is_empty() {
        Arc::make_mut(&mut package.files)
            .insert(PublishedVersion::SECRET_TEXTS.into(), json!(secret).to_string().into());
    }

    let file = format!("{stem}.json");
    Arc::make_mut(&mut package.files)
        .insert(file.clone(), ["[", &array.join(","), "]"].concat().into_bytes());
    file
}

/// A plan that runs `phases` one after another.
pub(crate) fn serial(phases: impl IntoIterator<Item = Phase>) -> Plan {
    let mut plan = Plan::default();
    plan.strategy = "serial".into();
    plan.phases = phases.into_iter().collect();
    plan
}

/// A phase with one step, which runs `task`.
pub(crate) fn phase(name: &str, task: &str) -> Phase {
    let mut step = Step::default();
    step.name = "apply".into();
    step.tasks = vec![task.into()];
    let mut phase = Phase::default();
    phase.name = name.into();
    phase.strategy = "serial".into();
    phase.steps = vec![step];
    phase
}
