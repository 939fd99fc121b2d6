//! Compares sets of objects, field by field.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_tests::*;

/// Objects under their [`id`].
pub type Objects = BTreeMap<String, Value>;

/// Such as `Service/web`. A template may leave out the namespace, so that is compared as a field.
pub fn id(object: &Value) -> String {
    format!("{}/{}", object.text("/kind"), object.name())
}

pub fn by_id(objects: impl IntoIterator<Item = Value>) -> Objects {
    let mut all = Objects::new();
    for object in objects {
        let twin = all.insert(id(&object), object);
        assert!(twin.is_none(), "two objects are {:?}", twin.as_ref().map(id));
    }
    all
}

/// A field, or with an empty pointer a whole object, that is not the same on both sides.
#[derive(Debug)]
pub struct Difference<'a> {
    pub object: &'a str,
    pub pointer: String,
    pub left: Option<&'a Value>,
    pub right: Option<&'a Value>,
}

pub fn differences<'a>(left: &'a Objects, right: &'a Objects) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    for object in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
        let (left, right) = (left.get(object), right.get(object));
        narrow(Difference { object, pointer: String::new(), left, right }, &mut found);
    }
    found
}

/// Goes down to the smallest fields that differ.
fn narrow<'a>(at: Difference<'a>, found: &mut Vec<Difference<'a>>) {
    let below = |step: String, left, right| {
        let pointer = format!("{}/{}", at.pointer, step.replace('~', "~0").replace('/', "~1"));
        Difference { object: at.object, pointer, left, right }
    };
    match (at.left, at.right) {
        (left, right) if left == right => {}
        (Some(Value::Object(left)), Some(Value::Object(right))) => {
            for key in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
                narrow(below(key.clone(), left.get(key), right.get(key)), found);
            }
        }
        (Some(Value::Array(left)), Some(Value::Array(right))) => {
            for place in 0..left.len().max(right.len()) {
                narrow(below(place.to_string(), left.get(place), right.get(place)), found);
            }
        }
        _ => found.push(at),
    }
}

/// One line for each difference between what Helm made and what kadenz made.
pub fn report(what: &str, helm: &Objects, kadenz: &Objects) -> Vec<String> {
    let show = |value: Option<&Value>| value.map_or("nothing".into(), Value::to_string);
    let line = |it: &Difference| {
        let (helm, kadenz) = (show(it.left), show(it.right));
        format!("{what}: {} {}: Helm has {helm:.300}, kadenz {kadenz:.300}", it.object, it.pointer)
    };
    differences(helm, kadenz).iter().map(line).collect()
}

#[test]
fn every_kind_of_difference_is_found() {
    let object = |name, spec| json!({"kind": "K", "metadata": {"name": name}, "spec": spec});
    let left = json!({"same": 1, "type": 1, "a/b": "x", "null": null, "list": [1, 2]});
    let right = json!({"same": 1, "type": "1", "a/b": "y", "empty": {}, "list": [2, 2, 3]});
    let left = by_id([object("both", left), object("left", json!(1))]);
    let right = by_id([object("both", right), object("right", json!(1))]);

    let found = differences(&left, &right);
    let found: Vec<_> = found.iter().map(|it| format!("{}{}", it.object, it.pointer)).collect();
    let fields = ["a~1b", "empty", "list/0", "list/2", "null", "type"];
    let fields = fields.map(|field| format!("K/both/spec/{field}"));
    assert_eq!(found, [&fields[..], &["K/left".into(), "K/right".into()]].concat());
}
