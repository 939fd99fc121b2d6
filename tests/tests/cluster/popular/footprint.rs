//! What Helm or kadenz did to a cluster. The audit log says which objects to look at, so one that
//! no chart asked for is found too.

use std::collections::BTreeSet;

use kadenz_tests::*;

use super::compare::{Objects, by_id};

/// The successful writes and deletions of either tool, without those that keep its own books.
pub fn changes(audit: &Audit) -> Vec<Request> {
    let by_a_tool = |it: &Request| it.is_by_kadenz() || it.agent.starts_with("Helm/");
    audit.matching("change").filter(|it| by_a_tool(it) && !is_bookkeeping(it)).requests
}

fn is_bookkeeping(request: &Request) -> bool {
    let is_called = |start: &str| request.name.starts_with(start);
    match request.resource.as_str() {
        "secrets" => {
            ["sh.helm.release.v1.", "kadenz.", "kadenz-content."].into_iter().any(is_called)
        }
        "leases" => is_called("kadenz."),
        "events" => true,
        "customresourcedefinitions" => request.name.ends_with(".kudo.dev"),
        _ => request.uri.starts_with("/apis/kudo.dev/"),
    }
}

/// The URL path of the object that a request is about.
pub fn path(request: &Request) -> String {
    let asked = request.uri.split('?').next().unwrap();
    let collection =
        if request.verb == "create" { asked } else { asked.rsplit_once('/').unwrap().0 };
    format!("{collection}/{}", request.name)
}

/// Those of the objects that exist and are not on their way out, as the server holds them.
pub fn live(t: &Test, changes: &[Request]) -> Vec<(String, Value)> {
    let paths: BTreeSet<_> = changes.iter().map(path).collect();
    let replies = paths.into_iter().map(|path| (t.request("GET", &path, None), path));
    let found = replies.filter(|(reply, _)| reply.code != 404).map(|(it, path)| (path, it.ok()));
    found.filter(|(_, object)| object.at("/metadata/deletionTimestamp").is_null()).collect()
}

/// The live objects, without the fields that must differ between two clusters.
pub fn snapshot(t: &Test, changes: &[Request]) -> Objects {
    let objects = live(t, changes).into_iter().map(|(_, object)| object);
    // The cluster deletes such a Job by its own clock.
    let lasting = objects.filter(|it| it.at("/spec/ttlSecondsAfterFinished").is_null());
    by_id(lasting.filter(|it| !is_recreated(it)).map(comparable))
}

/// The controller that aggregates ClusterRoles sometimes makes one anew, empty, just after its
/// deletion. It is then the only one to have written it.
fn is_recreated(object: &Value) -> bool {
    let managers = object.items("/metadata/managedFields");
    object["kind"] == "ClusterRole"
        && managers.iter().all(|it| it["manager"] == "clusterrole-aggregation-controller")
}

fn comparable(mut object: Value) -> Value {
    // Another controller fills these in, at some moment.
    if !object.at("/aggregationRule").is_null() {
        object["rules"] = Value::Null;
    }
    object.as_object_mut().unwrap().remove("status");

    let metadata = object["metadata"].as_object_mut().unwrap();
    for field in ["creationTimestamp", "generation", "managedFields", "resourceVersion"] {
        metadata.remove(field);
    }
    drop_marks(&mut object);
    // The mark that restarts pods when their configuration changes.
    object.pointer_mut("/spec/template").into_iter().for_each(drop_marks);
    object
}

/// The hooks in the order of their creation. Each stretch of changes to other objects is `…`.
pub fn order_of_hooks(t: &Test, changes: &[Request], hooks: &Objects) -> Vec<String> {
    let suffixes: Vec<_> = hooks.keys().map(|id| (path_suffix(t, id), id.clone())).collect();
    let steps = changes.iter().filter_map(|request| {
        let own = format!("{}/{}", request.resource, request.name);
        match suffixes.iter().find(|(ending, _)| *ending == own) {
            Some((_, hook)) => (request.verb != "delete").then(|| hook.clone()),
            None => Some("…".into()),
        }
    });
    let mut steps: Vec<_> = steps.collect();
    steps.dedup_by(|a, b| a == b && a == "…");
    steps
}

/// `Job/seed` becomes `jobs/seed`.
fn path_suffix(t: &Test, id: &str) -> String {
    let path = t.path(id);
    let start = path.rmatch_indices('/').nth(1).unwrap().0;
    path[start + 1..].into()
}
