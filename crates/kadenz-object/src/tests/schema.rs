use serde_json::Value;

use super::{object, yaml};
use crate::health::StatusSchema;
use crate::schema::prune_unknown;

fn document() -> Value {
    yaml(
        "
components:
  schemas:
    Thing:
      x-kubernetes-group-version-kind: [{group: x.io, version: v1, kind: Thing}]
      properties:
        parts: {items: {allOf: [{$ref: '#/components/schemas/Part'}]}}
        byName: {additionalProperties: {$ref: '#/components/schemas/Part'}}
        open: {x-kubernetes-preserve-unknown-fields: true, properties: {a: {}}}
        loop: {$ref: '#/components/schemas/Loop'}
        status: {$ref: '#/components/schemas/Part'}
    Part: {properties: {name: {}, conditions: {type: array}}}
    Loop: {$ref: '#/components/schemas/Loop'}
",
    )
}

#[test]
fn fields_that_the_schema_lacks_are_dropped_and_named() {
    let kept = "metadata: {name: t}, open: {b: 1}, loop: {c: 1}";
    let fields =
        format!("{kept}, typo: 1, parts: [{{name: a, size: 1}}], byName: {{a.b: {{size: 1}}}}");
    let mut thing = object("x.io/v1 Thing", &fields);
    let mut dropped = prune_unknown(&mut thing, &document());
    dropped.sort();
    assert_eq!(dropped, [r#"byName["a.b"].size"#, "parts[0].size", "typo"]);
    assert_eq!(
        thing,
        object("x.io/v1 Thing", &format!("{kept}, parts: [{{name: a}}], byName: {{a.b: {{}}}}"))
    );
    assert!(prune_unknown(&mut object("x.io/v2 Thing", &fields), &document()).is_empty());
}

#[test]
fn conditions_are_found_in_the_version_asked_for() {
    let published = |version| StatusSchema::of_openapi(&document(), "x.io", version, "Thing");
    assert!(published("v1").unwrap().has_conditions);
    assert_eq!(published("v2"), None);
    let crd = yaml(
        "spec: {versions: [{name: v1}, {name: v2, schema: {openAPIV3Schema: {properties: {status: {properties: {conditions: {}}}}}}}]}",
    );
    assert_eq!(["v1", "v2"].map(|it| StatusSchema::of_crd(&crd, it).has_conditions), [false, true]);
}
