use super::object;
use crate::tidy::{canonical, tidy};

#[test]
#[rustfmt::skip]
fn tidying_accepts_what_a_typed_client_would() {
    for (header, before, after) in [
        ("v1 ConfigMap", "metadata: {uid: u, creationTimestamp: null, annotations: null, labels: {a: null}}, data: {k: null}, status: {}",
            "metadata: {labels: {a: ''}}, data: {k: ''}"),
        ("v1 Secret", r#"data: {a: old, b: "aG\nk="}, stringData: {a: hi, c: null, d: 1}"#, "data: {a: aGk=, b: aGk=, c: ''}, stringData: {d: 1}"),
        ("x.io/v1 Thing", "metadata: {labels: null}, spec: {a: null, env: [{name: A}, {name: A}]}", "metadata: {}, spec: {a: null, env: [{name: A}, {name: A}]}"),
        ("v1 Pod", "spec: {volumes: [null], containers: [{args: [a, null], env: [{name: A, value: a}, {name: B}, {name: A, value: b}]}]}",
            "spec: {volumes: [], containers: [{args: [a, ''], env: [{name: A, value: b}, {name: B}]}]}"),
        ("v1 Pod", "spec: {containers: [{env: [{name: A}, {name: B}, {name: A, value: $(B)}]}]}", "spec: {containers: [{env: [{name: B}, {name: A, value: $(B)}]}]}"),
        ("apps/v1 StatefulSet",
            "spec: {volumeClaimTemplates: [{status: {}}], template: {spec: {containers: [{ports: [{containerPort: 1}, {containerPort: 1, protocol: TCP, name: a}, {containerPort: 1, protocol: UDP}]}]}}}",
            "spec: {volumeClaimTemplates: [{}], template: {spec: {containers: [{ports: [{containerPort: 1, name: a}, {containerPort: 1, protocol: UDP}]}]}}}"),
        ("v1 Pod", "spec: {containers: [{ports: [{containerPort: 1, name: a}, {containerPort: 1, name: b}, {containerPort: 1}, {containerPort: 1, hostPort: 2}]}]}",
            "spec: {containers: [{ports: [{containerPort: 1, name: a}, {containerPort: 1, name: b}, {containerPort: 1, hostPort: 2}]}]}"),
        ("v1 Pod", "spec: {imagePullSecrets: [{name: a}, {name: a}], hostAliases: [{ip: i, hostnames: [a]}, {ip: i, hostnames: [b]}]}",
            "spec: {imagePullSecrets: [{name: a}], hostAliases: [{ip: i, hostnames: [a, b]}]}"),
        ("apiextensions.k8s.io/v1 CustomResourceDefinition", "properties: {labels: {enum: [a, null], format: null}}", "properties: {labels: {enum: [a, null]}}"),
    ] {
        let mut subject = object(header, before);
        tidy(&mut subject);
        assert_eq!(subject, object(header, after));
    }
}

#[test]
fn the_canonical_form_is_sorted_and_the_same_in_every_run() {
    let form = |fields| String::from_utf8(canonical(&object("v1 Pod", fields))).unwrap();
    let plain = r#"{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}"#;
    assert_eq!(
        form("metadata: {name: a, annotations: {kudo.dev/plan: p, kadenz.dev/owner: o}}"),
        plain
    );
    assert_ne!(form("metadata: {name: a, annotations: {note: p}}"), plain);
}
