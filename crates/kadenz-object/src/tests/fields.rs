use serde_json::{Value, json};

use super::{object, yaml};
use crate::fields::{differences, fingerprint, take_over_managers};

fn entry(manager: &str, operation: &str, fields: Value) -> Value {
    json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields})
}

fn applied() -> Value {
    let mut set = object(
        "apps/v1 StatefulSet",
        "metadata: {annotations: {kadenz.dev/hash: a, note: b}, finalizers: [ours]}, status: {replicas: 1},
         spec: {replicas: 1, selector: {a: b}, containers: [{name: c, image: i, resources: {}}],
           volumeClaimTemplates: [{apiVersion: v1, kind: PersistentVolumeClaim, spec: {size: 1}, status: {}}]}",
    );
    let owned = json!({
        "f:metadata": {"f:annotations": {"f:kadenz.dev/hash": {}, "f:note": {}}, "f:finalizers": {"v:\"ours\"": {}}},
        "f:spec": {"f:replicas": {}, "f:selector": {}, "f:volumeClaimTemplates": {},
            "f:containers": {"k:{\"name\":\"c\"}": {".": {}, "f:image": {}, "f:name": {}, "f:resources": {}}}},
    });
    set["metadata"]["managedFields"] = json!([entry("kadenz", "Apply", owned)]);
    set
}

#[test]
#[rustfmt::skip]
fn the_fingerprint_changes_with_our_fields_and_nothing_else() {
    let owned = "/metadata/managedFields/0/fieldsV1";
    for (op, path, value, changes) in [
        ("remove", "/kind", "", false),
        ("add", "/status/replicas", "2", false),
        ("add", "/spec/replicas", "5", false),
        ("remove", &format!("{owned}/f:spec/f:replicas"), "", false),
        ("add", "/metadata/annotations/kadenz.dev~1hash", "z", false),
        ("add", "/metadata/annotations/theirs", "z", false),
        ("add", "/metadata/finalizers/0", "theirs", false),
        ("add", "/spec/containers/0", "{name: sidecar, image: s}", false),
        ("add", "/spec/containers/0/resources/limits", "{cpu: 1}", false),
        ("replace", "/spec/volumeClaimTemplates/0", "{spec: {size: 1}}", false),
        ("add", "/spec/volumeClaimTemplates/0/spec/size", "2", true),
        ("add", "/spec/containers/0/image", "other", true),
        ("add", "/spec/selector/c", "d", true),
        ("remove", "/metadata/annotations/note", "", true),
        ("remove", "/metadata/finalizers/0", "", true),
        ("remove", &format!("{owned}/f:spec/f:selector"), "", true),
    ] {
        let mut edited = applied();
        let edit = json!([{"op": op, "path": path, "value": yaml(value)}]);
        json_patch::patch(&mut edited, &serde_json::from_value::<json_patch::Patch>(edit).unwrap()).unwrap();
        assert_eq!(fingerprint(&edited) != fingerprint(&applied()), changes, "{op} {path}");
    }
}

#[test]
fn only_our_apply_of_the_object_itself_has_a_fingerprint() {
    assert_eq!(fingerprint(&applied()).len(), 16);
    for (field, value) in [("manager", "helm"), ("operation", "Update"), ("subresource", "status")]
    {
        let mut live = applied();
        live["metadata"]["managedFields"][0][field] = value.into();
        assert_eq!(fingerprint(&live), "", "{field}");
    }
}

#[test]
#[rustfmt::skip]
fn differences_are_the_paths_at_which_live_lacks_what_we_said() {
    for (header, desired, live, expected) in [
        ("v1 Pod", "spec: {a: 1}", "spec: {a: 1, b: 2}, status: {}", ""),
        ("v1 Pod", "metadata: {annotations: {kudo.dev/plan: a}, labels: {x.io/a: ''}}", "", r#"metadata.labels["x.io/a"]"#),
        ("v1 Pod", "spec: {hostNetwork: false, subPath: '', list: [], map: {}, uid: 0}", "spec: {}", ""),
        ("v1 Pod", "spec: {hostNetwork: false}", "spec: {hostNetwork: true}", "spec.hostNetwork"),
        ("v1 Pod", "limits: {cpu: 1000m, memory: 0.5Gi, a: 1, b: 1e3}", "limits: {cpu: '1', memory: 512Mi, a: '1', b: 1k}", ""),
        ("v1 Pod", "limits: {memory: 1G}", "limits: {memory: 1Gi}", "limits.memory"),
        ("v1 Pod", "env: [{name: A, value: 1000m}, {name: B}, {name: C}]", "env: [{name: X}, {name: B}, {name: A, value: '1'}]", "env[A].value env[C]"),
        ("v1 Pod", "args: [a, b]", "args: [a, c]", "args[1]"),
        ("v1 Pod", "args: [a]", "args: [a, b]", "args"),
        ("v1 Pod", "tolerations: [{key: a}]", "tolerations: [{key: b}, {key: a}]", ""),
        ("v1 Service", "spec: {clusterIP: '', ports: [{port: 53, nodePort: 0}, {port: 53, protocol: UDP}]}",
            "spec: {clusterIP: x, ports: [{port: 53, protocol: TCP, nodePort: 1}]}", "spec.ports[53/UDP]"),
        ("v1 ConfigMap", "data: {v: '1.10'}", "data: {v: '1.1'}", "data.v"),
        ("v1 Secret", "stringData: {a: hi, b: ho}", "data: {a: aGk=, b: aGk=}", "data.b"),
        ("rbac.authorization.k8s.io/v1 RoleBinding", "subjects: [{name: a}]", "subjects: [{name: a}, {name: b}]", "subjects"),
        ("rbac.authorization.k8s.io/v1 ClusterRole", "aggregationRule: {}, rules: []", "rules: [{}]", ""),
        ("x.io/v1 Thing", "spec: {a: '', b: 1.0}", "spec: {a: set, b: 1}", "spec.a"),
    ] {
        assert_eq!(differences(&object(header, desired), &object(header, live)).join(" "), expected, "{desired}");
    }
}

#[test]
fn a_takeover_moves_installers_fields_once_and_leaves_everyone_elses() {
    let labels = json!({"f:kudo.dev/instance": {}});
    let finalizers = json!({"v:\"x\"": {}});
    let operator = entry("manager", "Update", json!({"f:data": {"f:theirs": {}}}));
    let mut scale = entry("kubectl", "Update", json!({"f:spec": {"f:replicas": {}}}));
    scale["subresource"] = "scale".into();
    let mut live = object("v1 ConfigMap", "");
    live["metadata"]["managedFields"] = json!([
        entry(
            "manager",
            "Update",
            json!({"f:data": {}, "f:metadata": {"f:labels": labels, "f:finalizers": finalizers}})
        ),
        entry("helm", "Apply", json!({"f:data": {"f:a": {}}})),
        operator,
        scale,
    ]);
    let moved = take_over_managers(&live).unwrap();
    let expected = json!([
        entry(
            "kadenz",
            "Apply",
            json!({"f:data": {".": {}, "f:a": {}}, "f:metadata": {"f:labels": labels}})
        ),
        entry("manager", "Update", json!({"f:metadata": {"f:finalizers": finalizers}})),
        operator,
        scale,
    ]);
    assert_eq!(moved, expected);
    live["metadata"]["managedFields"] = moved;
    assert_eq!(take_over_managers(&live), None);
}
