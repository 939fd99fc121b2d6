//! Values that are drawn at random, by a chart or by the API server. They cannot be equal in two
//! clusters, but they must stay and change at the same steps.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_tests::*;

use super::charts::Chart;
use super::compare::{Objects, by_id, differences};

/// An object's id, and a JSON pointer.
pub type Field = (String, String);

/// The fields in which two renders of the same input differ.
pub fn drawn_by(chart: &Chart) -> Vec<Field> {
    let t = Test::offline();
    let command = format!("template {} {}", chart.name, chart.arguments());
    let renders = [(); 2].map(|()| t.run("helm", &command).ok().stdout);
    let [one, other] = renders.each_ref().map(|it| it.split("\n---\n").collect::<BTreeSet<_>>());

    // Parsing only the documents that differ spares megabytes of CRDs.
    let only_in = |a: &BTreeSet<&str>, b| by_id(a.difference(b).flat_map(|text| yaml(text)));
    let (one, other) = (only_in(&one, &other), only_in(&other, &one));
    differences(&one, &other).into_iter().map(|it| (it.object.into(), it.pointer)).collect()
}

/// The fields of a live object for which the API server chose a value.
fn drawn_by_the_server(object: &Value) -> Vec<String> {
    let mut pointers = vec!["/metadata/uid".to_owned()];
    if object["kind"] == "Service" && object.text("/spec/clusterIP") != "None" {
        pointers.extend(["/spec/clusterIP", "/spec/clusterIPs/0"].map(String::from));
        let ports = 0..object.items("/spec/ports").len();
        pointers.extend(ports.map(|place| format!("/spec/ports/{place}/nodePort")));
    }
    if object["kind"] == "Job" {
        for labels in
            ["metadata/labels", "spec/selector/matchLabels", "spec/template/metadata/labels"]
        {
            let keys = ["controller-uid", "batch.kubernetes.io~1controller-uid"];
            pointers.extend(keys.map(|key| format!("/{labels}/{key}")));
        }
    }
    pointers
}

/// Numbers the values that each random field takes in one cluster.
pub struct RandomValues<'a> {
    by_chart: &'a [Field],
    seen: BTreeMap<Field, Vec<Value>>,
}

impl<'a> RandomValues<'a> {
    pub fn new(by_chart: &'a [Field]) -> Self {
        Self { by_chart, seen: BTreeMap::new() }
    }

    /// Replaces each random value by its number, which is the same for as long as the value is.
    pub fn number(&mut self, mut objects: Objects) -> Objects {
        for (id, object) in &mut objects {
            let by_chart = self.by_chart.iter().filter(|it| it.0 == *id).map(|it| it.1.clone());
            for pointer in drawn_by_the_server(object).into_iter().chain(by_chart) {
                let Some(value) = object.pointer_mut(&pointer) else { continue };
                let seen = self.seen.entry((id.clone(), pointer)).or_default();
                if !seen.contains(value) {
                    seen.push(value.clone());
                }
                let number = seen.iter().position(|it| it == value).unwrap() + 1;
                *value = json!(format!("random value {number}"));
            }
        }
        objects
    }
}
