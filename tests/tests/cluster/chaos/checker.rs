//! Judges a disturbed run of the scenario by an undisturbed one, and by the rules of order.

use std::collections::BTreeMap;

use kadenz_tests::*;

use super::scenario::{UNDISTURBED, Verb};

/// The name of the objects that belong to someone else.
pub const FOREIGN: &str = "foreign";
/// The name of the object that moves between two parts.
pub const MOVED: &str = "moved";
/// Each Instance, and one that it depends on. An Instance's objects have its name.
const EDGES: [(&str, &str); 4] =
    [("shop", "shop-left"), ("shop", "shop-right"), ("shop-left", "db"), ("shop-right", "db")];

/// The namespace after one verb.
#[derive(Clone)]
pub struct Snapshot {
    pub verb: Verb,
    /// By `Kind/name`.
    pub objects: BTreeMap<String, Value>,
    /// Everyone's writes since before the install, from the audit log.
    pub requests: Vec<Request>,
    /// Where this verb's requests begin.
    pub begins_at: usize,
    pub first_password: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    SameObjects,
    NothingLeaks,
    StartsInOrder,
    EndsInOrder,
    ForeignIsUntouched,
    JobRunsOnce,
    PasswordStays,
    MoveKeepsObject,
}

pub fn check(snapshot: &Snapshot, undisturbed: &Snapshot) -> Vec<(Rule, String)> {
    let mut breaches = compare(snapshot, undisturbed);
    for (dependant, dependency) in EDGES {
        let (rule, breach) = match snapshot.verb {
            Verb::Uninstall => (Rule::EndsInOrder, outlives(snapshot, dependant, dependency)),
            // It writes only marks, which wait for nothing.
            Verb::Restore => continue,
            _ => {
                let early = starts_early(snapshot, dependant, dependency);
                (
                    Rule::StartsInOrder,
                    early.or_else(|| precedes_ready_pod(snapshot, dependant, dependency)),
                )
            }
        };
        breaches
            .extend(breach.map(|request| (rule, format!("{request}, which needs {dependency}"))));
    }
    let touches = snapshot.requests.iter().filter(|it| it.is_by_kadenz() && it.name == FOREIGN);
    breaches.extend(touches.map(|request| (Rule::ForeignIsUntouched, request.to_string())));
    let created = |resource: &str| {
        snapshot
            .made()
            .filter(|it| it.resource == resource && it.name == "db" && it.code == 201)
            .count()
    };
    // A rollback never downgrades a shared dependency.
    if created("jobs") != usize::from(matches!(snapshot.verb, Verb::Install | Verb::Upgrade)) {
        breaches.push((Rule::JobRunsOnce, format!("{} Jobs", created("jobs"))));
    }
    if created("secrets") != usize::from(snapshot.verb == Verb::Install) {
        breaches.push((Rule::PasswordStays, "Secret/db was made again".into()));
    }
    let loss = snapshot.made().find(|it| it.verb == "delete" && it.name == MOVED);
    if let Some(request) = loss.filter(|_| snapshot.verb != Verb::Uninstall) {
        breaches.push((Rule::MoveKeepsObject, request.to_string()));
    }
    if snapshot.verb == Verb::Uninstall {
        let left = snapshot.objects.iter().filter(|(_, it)| it.name() != FOREIGN);
        breaches.extend(left.map(|(name, _)| (Rule::NothingLeaks, name.clone())));
    }
    for name in ["Secret/db", "Secret/shop-right"] {
        if snapshot
            .objects
            .get(name)
            .is_some_and(|it| it.data("password") != snapshot.first_password)
        {
            breaches.push((Rule::PasswordStays, name.into()));
        }
    }
    breaches
}

impl Snapshot {
    /// The writes that succeeded during the verb.
    fn made(&self) -> impl Iterator<Item = &Request> {
        self.requests[self.begins_at..].iter().filter(|request| request.code < 300)
    }
}

fn is_object_of(instance: &str, request: &Request) -> bool {
    ["configmaps", "secrets", "deployments", "jobs"].contains(&&*request.resource)
        && request.name.split("-1.").next() == Some(instance)
}

/// A write of the dependant that came before the dependency was ready for its last spec.
fn starts_early<'a>(
    snapshot: &'a Snapshot,
    dependant: &str,
    dependency: &str,
) -> Option<&'a Request> {
    let wish =
        |it: &Value| (it["spec"]["operatorVersion"].clone(), it["spec"]["parameters"].clone());
    let wanted = wish(snapshot.objects.get(&format!("Instance/{dependency}"))?);
    let is_early = |write: &&Request| {
        let earlier = snapshot.requests.iter().take_while(|it| it.time < write.time);
        let ready = earlier.filter(|it| it.name == dependency && it.instance.is_ready()).last();
        ready.is_none_or(|ready| wish(&ready.instance) != wanted)
    };
    snapshot.made().filter(|it| it.is_by_kadenz() && is_object_of(dependant, it)).find(is_early)
}

/// A write of the dependant that came before the node's last word on a new pod of the dependency.
/// This holds whatever kadenz says of readiness.
fn precedes_ready_pod<'a>(
    snapshot: &'a Snapshot,
    dependant: &str,
    dependency: &str,
) -> Option<&'a Request> {
    let of_pods =
        |it: &&Request| it.resource == "pods" && it.name.starts_with(&format!("{dependency}-"));
    let new = snapshot.made().filter(of_pods).filter(|it| it.subresource == "binding").last()?;
    let is_word = |it: &&Request| it.name == new.name && it.subresource == "status";
    let last_word = snapshot.made().filter(is_word).last()?;
    let mut writes = snapshot.made().filter(|it| it.is_by_kadenz() && is_object_of(dependant, it));
    writes.find(|write| write.time < last_word.time)
}

/// A change of the dependant, by anyone, after the dependency began to go.
fn outlives<'a>(snapshot: &'a Snapshot, dependant: &str, dependency: &str) -> Option<&'a Request> {
    let mut rest =
        snapshot.made().skip_while(|it| it.verb != "delete" || !is_object_of(dependency, it));
    rest.find(|it| is_object_of(dependant, it))
}

fn compare(snapshot: &Snapshot, undisturbed: &Snapshot) -> Vec<(Rule, String)> {
    let (mut expected, mut breaches) = (comparable(undisturbed), Vec::new());
    for (name, content) in comparable(snapshot) {
        match expected.iter().position(|(other, _)| *other == name).map(|at| expected.remove(at)) {
            None => breaches.push((Rule::NothingLeaks, name)),
            Some((_, wanted)) if wanted == content => {}
            Some((_, wanted)) => {
                breaches.push((Rule::SameObjects, format!("{name} is {content}, not {wanted}")))
            }
        }
    }
    breaches.extend(
        expected.into_iter().map(|(name, _)| (Rule::SameObjects, format!("{name} is missing"))),
    );
    breaches
}

/// Each object's name and content, without what differs between any two runs.
fn comparable(snapshot: &Snapshot) -> Vec<(String, Value)> {
    let mut objects = Vec::new();
    for (name, it) in &snapshot.objects {
        let keys: Vec<_> =
            it["data"].as_object().into_iter().flat_map(|data| data.keys()).collect();
        let content = match it.text("/kind") {
            // The lock of a killed command stays until the tree next has work to do.
            "Lease" if snapshot.verb != Verb::Uninstall => continue,
            "Instance" => instance(it),
            "Secret" => json!(keys),
            "Job" => json!([it.is("Complete"), it["spec"]["template"]["spec"]]),
            "Deployment" => json!([it["status"]["availableReplicas"], it["spec"]]),
            _ => json!([it["data"], it["spec"]]),
        };
        let is_keyed =
            |(stem, _): &(&str, &str)| stem.ends_with(".render") || stem.ends_with(".outputs");
        let name = name.rsplit_once('-').filter(is_keyed).map_or(&**name, |(stem, _)| stem);
        let metadata = &it["metadata"];
        objects.push((
            name.into(),
            json!([metadata["labels"], metadata["deletionTimestamp"], content]),
        ));
    }
    objects
}

fn instance(it: &Value) -> Value {
    let column = |list: &[Value], key: &str| {
        let mut cells: Vec<_> = list.iter().map(|row| row.at(key).to_string()).collect();
        cells.sort();
        cells
    };
    let users: Value = serde_json::from_str(it.annotation("kadenz.dev/users")).unwrap_or_default();
    json!({
        "ready": it.is_ready(),
        "spec": [it["spec"]["operatorVersion"], it["spec"]["parameters"]],
        "revision": it["status"]["accepted"]["revision"],
        "history": column(it.items("/status/history"), "/status"),
        "inventory": column(it.items("/status/inventory"), "/object/name"),
        "children": column(it.items("/status/children"), "/instance"),
        "users": column(users.items("/users"), "/name"),
    })
}

#[test]
fn the_checker_finds_a_breach_of_each_rule() {
    fn find(snapshot: &Snapshot, resource: &str, name: &str) -> usize {
        let mut own = snapshot.requests.iter().enumerate().skip(snapshot.begins_at);
        own.find(|(_, it)| it.is_by_kadenz() && it.resource == resource && it.name == name)
            .unwrap()
            .0
    }
    fn repeat(snapshot: &mut Snapshot, resource: &str, name: &str) -> usize {
        snapshot.requests.push(snapshot.requests[find(snapshot, resource, name)].clone());
        snapshot.requests.len() - 1
    }
    fn set(snapshot: &mut Snapshot, name: &str, key: &str) {
        snapshot.objects.get_mut(name).unwrap()["data"][key] = "b3RoZXI=".into();
    }
    let hurry: fn(&mut Snapshot) = |snapshot| {
        let at = find(snapshot, "configmaps", "shop");
        snapshot.requests[at].time =
            snapshot.requests[find(snapshot, "deployments", "shop-left")].time;
    };
    type Damage = fn(&mut Snapshot);
    let table: [(Verb, Rule, Damage); 13] = [
        (Verb::Upgrade, Rule::MoveKeepsObject, |snapshot| {
            let at = repeat(snapshot, "configmaps", MOVED);
            snapshot.requests[at].verb = "delete".into();
        }),
        (Verb::Update, Rule::SameObjects, |snapshot| set(snapshot, "ConfigMap/shop", "colour")),
        (Verb::Install, Rule::SameObjects, |snapshot| drop(snapshot.objects.remove("Job/db"))),
        (Verb::Uninstall, Rule::NothingLeaks, |snapshot| {
            drop(snapshot.objects.insert("Secret/db-2".into(), json!({})))
        }),
        (Verb::Install, Rule::StartsInOrder, hurry),
        (Verb::Upgrade, Rule::StartsInOrder, hurry),
        (Verb::Install, Rule::StartsInOrder, |snapshot| {
            let is_word = |it: &&Request| {
                it.resource == "pods" && it.subresource == "status" && it.code < 300
            };
            let mut late = snapshot.requests.iter().rfind(is_word).unwrap().clone();
            late.time = jiff::Timestamp::MAX;
            snapshot.requests.push(late);
        }),
        (Verb::Install, Rule::PasswordStays, |snapshot| _ = repeat(snapshot, "secrets", "db")),
        (Verb::Uninstall, Rule::EndsInOrder, |snapshot| {
            _ = repeat(snapshot, "deployments", "shop-left")
        }),
        (Verb::Update, Rule::ForeignIsUntouched, |snapshot| {
            let at = repeat(snapshot, "configmaps", "shop");
            snapshot.requests[at].name = FOREIGN.into();
        }),
        (Verb::Install, Rule::JobRunsOnce, |snapshot| _ = repeat(snapshot, "jobs", "db")),
        (Verb::Upgrade, Rule::PasswordStays, |snapshot| set(snapshot, "Secret/db", "password")),
        (Verb::Rollback, Rule::PasswordStays, |snapshot| {
            set(snapshot, "Secret/shop-right", "password")
        }),
    ];
    for sound in &UNDISTURBED.snapshots {
        assert_eq!(check(sound, sound), [], "{:?}", sound.verb);
    }
    for (verb, rule, damage) in table {
        let sound = &UNDISTURBED.snapshots[verb as usize];
        let mut snapshot = sound.clone();
        damage(&mut snapshot);
        let mut broken: Vec<_> =
            check(&snapshot, sound).into_iter().map(|(rule, _)| rule).collect();
        broken.dedup();
        assert_eq!(broken, [rule], "{verb:?}");
    }
}
