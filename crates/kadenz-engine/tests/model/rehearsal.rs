//! A rehearsal foretells what a real run then does.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use kadenz_api::{Instance, InstanceSpec, ObjectId, ObjectReference, build};
use kadenz_engine::{
    ActionId, Answer, Depth, Effect, Mode, Outcome, Query, Rehearsal, Report, World,
};
use kadenz_object::PublishedVersion;
use serde_json::{Value, json};

use crate::dice::seeds;
use crate::driver::Driver;
use crate::graphs::{self, Pins};

#[derive(Default)]
struct Answers {
    known: HashMap<Query, Answer>,
    asked: Cell<usize>,
}

impl World for Answers {
    fn answer(&self, query: &Query) -> Option<Answer> {
        self.asked.update(|count| count + 1);
        self.known.get(query).cloned()
    }

    fn outcome(&self, _: &ActionId) -> Option<Outcome> {
        None
    }
}

fn rehearse(driver: &mut Driver, root: &Instance, depth: Depth) -> Report {
    rehearse_with(driver, root, depth, &mut Answers::default())
}

fn rehearse_with(
    driver: &mut Driver,
    root: &Instance,
    depth: Depth,
    answers: &mut Answers,
) -> Report {
    let mut root = root.clone();
    root.metadata.generation = root.metadata.generation.map(|generation| generation + 1);
    // Each look at a link of a chain is then a question, which can be counted.
    let is_given =
        |it: &&Arc<PublishedVersion>| it.namespace == "a" && it.spec.operator.name != "link";
    let releases = driver.cluster.releases.values().filter(is_given);
    let mut rehearsal =
        Rehearsal::new(root, depth, driver.now()).with_versions(releases.cloned().collect());
    let version = driver.cluster.version;
    loop {
        match rehearsal.advance(answers) {
            Ok(report) => {
                assert_eq!(driver.cluster.version, version, "a rehearsal wrote something");
                return report;
            }
            Err(queries) => {
                assert!(depth != Depth::Offline && !queries.is_empty(), "it asks {queries:?}");
                answers.known.extend(
                    queries.into_iter().map(|it| (it.clone(), driver.cluster.find_out(&it))),
                );
            }
        }
    }
}

fn world(seed: u64) -> (Driver, Instance) {
    let mut driver = Driver::new(seed, Mode::Direct);
    let shared_in = ["a", "common"][(seed % 2) as usize];
    for spec in graphs::packages(&mut driver.dice, shared_in, Pins::Solved) {
        driver.cluster.publish("a", &spec);
    }
    let operator_version = ObjectReference::named("p0-1.0.0");
    let mut root = Instance::new("one", build!(InstanceSpec { operator_version }));
    root.metadata.namespace = Some("a".into());
    (driver, root)
}

/// What tells an object's content apart, for each but the root and kadenz's own state.
fn contents(driver: &Driver) -> BTreeSet<(ObjectId, String)> {
    let objects = driver.cluster.objects.iter().filter(|(id, _)| !id.name.starts_with("kadenz."));
    let objects = objects.filter(|(id, _)| id.kind != "Namespace");
    let children = driver.cluster.instances.iter().filter(|(id, _)| id.name != "one");
    let objects = objects.map(|(id, it)| (id.clone(), format!("{} {}", it.uid(), it.fingerprint)));
    objects.chain(children.map(|(id, it)| (id.clone(), json!(it.spec).to_string()))).collect()
}

fn changed_by(report: &Report) -> BTreeSet<String> {
    let changes = report
        .changes
        .iter()
        .filter(|it| !matches!(it.effect, Effect::Unchanged | Effect::Skipped));
    let ids =
        changes.map(|it| &it.target.id).filter(|id| id.kind != "Namespace" && *id != &root_id());
    ids.map(|id| format!("{id:#}")).collect()
}

fn root_id() -> ObjectId {
    ObjectId::instance("a", "one")
}

#[test]
fn a_preview_names_exactly_what_the_run_then_changes() {
    let steps = [
        json!({"parameters": {"TREE": "one", "HOME": "here"}}),
        json!({}),
        json!({"parameters": {"VALUE": "1"}}),
        json!({"parameters": {"HOME": "p2.here"}}),
        json!({"parameters": {"ON": "false"}}),
        json!({"operatorVersion": {"name": "p0-2.0.0"}, "parameters": {"ON": "true"}}),
        json!({"request": {"id": "last", "uninstall": true}}),
    ];
    // With seed 16, a new part waits for a shared child that another user has just upgraded.
    for seed in seeds((0..6).chain([16])) {
        let (mut driver, first) = world(seed);
        for step in &steps {
            let mut root = json!(driver.cluster.instances.get(&root_id()).map_or(&first, |it| it));
            json_patch::merge(&mut root["spec"], step);
            let root: Instance = serde_json::from_value(root).expect("an Instance");
            let report = rehearse(&mut driver, &root, Depth::Preview);
            assert!(report.faults.is_empty(), "seed {seed}, {step}: {:?}", report.faults[0].1);
            let before = contents(&driver);
            driver.cluster.put_instance(root);
            driver.settle();
            let after = contents(&driver);
            let changed = before.symmetric_difference(&after).map(|(id, _)| format!("{id:#}"));
            assert_eq!(changed_by(&report), changed.collect(), "seed {seed}, {step}");
        }
    }
}

/// A bundle in which each child adds to the output of the one before it.
fn chain(length: usize, change: impl Fn(&mut Value)) -> (Driver, Instance) {
    let (mut driver, root) = world(0);
    let plans = json!({"deploy": {"strategy": "serial", "phases": []}});
    let link = json!({"operator": {"name": "link"}, "version": "1.0.0", "dialect": "kadenz",
        "digest": "sha256:1", "plans": plans, "parameters": [{"name": "INPUT", "default": ""}],
        "outputs": [{"name": "text", "value": "{{Params.INPUT}}+"}]});
    let dependencies = (0..length).map(|index| {
        let mut it =
            json!({"name": format!("n{index}"), "package": "link", "operatorVersion": "1.0.0"});
        if let Some(last) = index.checked_sub(1) {
            it["needs"] = json!([format!("n{last}")]);
            it["parameters"] = json!({"INPUT": format!("{{{{Deps.n{last}.text}}}}")});
        }
        it
    });
    let mut bundle = json!({"operator": {"name": "p0"}, "version": "1.0.0", "dialect": "kadenz",
        "digest": "sha256:2", "plans": plans, "dependencies": Vec::from_iter(dependencies)});
    change(&mut bundle["dependencies"]);
    driver.cluster.publish("a", &link);
    driver.cluster.publish("a", &bundle);
    (driver, root)
}

#[test]
fn a_chain_of_outputs_reaches_its_end_with_work_in_proportion_to_its_length() {
    let questions = |length: usize| {
        let ((mut driver, root), mut answers) = (chain(length, |_| ()), Answers::default());
        let report = rehearse_with(&mut driver, &root, Depth::Preview, &mut answers);
        let last = format!("one-n{}", length - 1);
        let last = report.instances.iter().find(|it| it.name() == last).expect("the last link");
        assert_eq!(last.spec.parameters["INPUT"], "+".repeat(length - 1));
        assert!(report.instances.iter().all(|it| it.is_ready()));
        answers.asked.get()
    };
    let (short, long) = (questions(10), questions(100));
    assert!(long <= 11 * short, "{short} questions for 10 links, and {long} for 100");
}

#[test]
fn an_output_that_names_a_siblings_instance_is_refused() {
    let (mut driver, root) = chain(2, |it| {
        it[1]["instanceName"] = "one-n0{{#unless Deps.n0.text}}-other{{/unless}}".into();
    });
    let report = rehearse(&mut driver, &root, Depth::Check);
    let messages: Vec<_> = report.faults.iter().map(|(_, fault)| &fault.message).collect();
    assert_eq!(messages, ["two dependencies are both Instance a/one-n0"]);
}

#[test]
fn every_depth_finds_the_whole_tree_and_its_bad_input() {
    let (mut driver, mut root) = world(1);
    let whole = changed_by(&rehearse(&mut driver, &root, Depth::Preview));
    assert!(whole.iter().any(|it| it.starts_with("Deployment a/one-")), "{whole:?}");
    for depth in [Depth::Offline, Depth::Check] {
        assert_eq!(changed_by(&rehearse(&mut driver, &root, depth)), whole, "{depth:?}");
    }
    root.spec.parameters.insert("ON".into(), "perhaps".into());
    for depth in [Depth::Offline, Depth::Check, Depth::Preview] {
        let report = rehearse(&mut driver, &root, depth);
        let origins: Vec<_> = report.faults.iter().map(|(_, fault)| &fault.origin).collect();
        assert_eq!(origins, [&kadenz_engine::Origin::Parameter("ON".into())], "{depth:?}");
        assert_eq!(changed_by(&report), BTreeSet::new(), "{depth:?}");
    }
}
