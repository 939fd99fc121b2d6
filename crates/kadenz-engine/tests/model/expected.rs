//! What an Instance of a [random package](crate::graphs) should have, worked out without the engine.

use std::collections::BTreeSet;

use kadenz_api::{
    Instance, InstanceSpec, ObjectId, ObjectReference, OperatorVersionSpec, build, task_kind,
};

use crate::cluster::Cluster;

pub fn parameter<'a>(instance: &'a Instance, name: &str) -> &'a str {
    let default = match name {
        "VALUE" => "0",
        "ON" => "true",
        _ => "",
    };
    instance.spec.parameters.get(name).map_or(default, String::as_str)
}

/// What the Instance's Deployment should show.
pub fn shown(instance: &Instance, spec: &OperatorVersionSpec) -> String {
    let [value, on, input] = ["VALUE", "ON", "INPUT"].map(|name| parameter(instance, name));
    format!("{} {value} {on} {input}", spec.version)
}

/// A child that an Instance should have.
pub struct Child {
    pub id: ObjectId,
    pub of_task: bool,
    pub shared: bool,
    pub release: String,
    /// The siblings that it needs and that are on.
    pub needs: Vec<ObjectId>,
    /// The sibling whose output is its `INPUT`.
    pub source: Option<ObjectId>,
}

pub fn children(cluster: &Cluster, parent: &Instance) -> Vec<Child> {
    let spec = &cluster.release_of(parent).spec;
    let id = |name: &str| match spec.dependencies.iter().find(|it| it.name == name && it.shared) {
        Some(shared) => ObjectId::instance(&shared.namespace, name),
        None => ObjectId::instance(parent.namespace_name(), &format!("{}-{name}", parent.name())),
    };
    let is_on = |name: &&String| {
        parameter(parent, "ON") == "true"
            || spec.dependencies.iter().any(|it| it.name == **name && it.when.is_empty())
    };
    let declared = spec.dependencies.iter().filter(|it| is_on(&&it.name)).map(|it| Child {
        id: id(&it.name),
        of_task: false,
        shared: it.shared,
        release: it.version_name(),
        needs: it.needs.iter().filter(is_on).map(|name| id(name)).collect(),
        source: it
            .parameters
            .get("INPUT")
            .and_then(|text| text.as_str()?.split('.').nth(1))
            .map(id),
    });
    let tasks =
        spec.tasks.iter().filter(|it| it.kind == task_kind::KUDO_OPERATOR).map(|it| Child {
            id: id(&it.name),
            of_task: true,
            shared: false,
            release: it.spec.version_name(),
            needs: Vec::new(),
            source: None,
        });
    declared.chain(tasks).collect()
}

/// The objects that an Instance should have, beside the Secrets of its state.
pub fn objects(cluster: &Cluster, instance: &Instance) -> Vec<ObjectId> {
    let (spec, name) = (&cluster.release_of(instance).spec, instance.name());
    let id = |group, kind, name: &str| ObjectId::new(group, kind, instance.namespace_name(), name);
    let mut ids = vec![
        id("", "ConfigMap", &format!("{name}-{}", spec.version)),
        id("apps", "Deployment", name),
    ];
    ids.extend(spec.task("job").map(|_| id("batch", "Job", name)));
    ids.extend(spec.task("secret").map(|_| id("", "Secret", name)));
    if parameter(instance, "HOME") == "here" {
        let cargo = format!("{}-cargo", parameter(instance, "TREE"));
        ids.extend(["ConfigMap", "Secret"].map(|kind| id("", kind, &cargo)));
    }
    ids
}

pub fn is_cargo(id: &ObjectId) -> bool {
    id.name.ends_with("-cargo")
}

/// The root and its private descendants as its spec asks for them, each with the `HOME` that
/// puts the cargo there. Of their parameters, they have those that decide which objects exist.
pub fn parts(cluster: &Cluster, root: &Instance) -> Vec<(String, Instance)> {
    let mut parts = vec![("here".into(), root.clone())];
    for child in children(cluster, root).into_iter().filter(|child| !child.shared) {
        let step = format!("{}.", child.release.split('-').next().unwrap_or_default());
        let operator_version = ObjectReference::named(child.release);
        let mut part = Instance::new(&child.id.name, build!(InstanceSpec { operator_version }));
        part.metadata.namespace = Some(child.id.namespace);
        let given = [
            ("TREE", parameter(root, "TREE")),
            ("HOME", parameter(root, "HOME").strip_prefix(&step).unwrap_or_default()),
            ("ON", if child.of_task { "true" } else { parameter(root, "ON") }),
        ];
        part.spec.parameters = given.map(|(name, text)| (name.into(), text.into())).into();
        let below = self::parts(cluster, &part);
        parts.extend(below.into_iter().map(|(home, part)| (format!("{step}{home}"), part)));
    }
    parts
}

/// The lasting objects that a root's spec asks for. A shared child's version is not the root's
/// alone to choose, so only its Deployment counts.
pub fn input(cluster: &Cluster, root: &Instance) -> BTreeSet<ObjectId> {
    let mut ids = BTreeSet::new();
    for (_, part) in parts(cluster, root).iter().filter(|_| !root.is_leaving()) {
        ids.extend(objects(cluster, part).into_iter().filter(|id| id.kind != "Job"));
        let shared = children(cluster, part).into_iter().filter(|child| child.shared);
        ids.extend(shared.map(|child| deployment_of(&child.id)));
    }
    ids
}

pub fn deployment_of(id: &ObjectId) -> ObjectId {
    ObjectId::new("apps", "Deployment", &id.namespace, &id.name)
}
