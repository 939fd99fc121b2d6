use kadenz_api::ObjectId;
use serde_json::json;

use super::object;
use crate::replace::{carry_over, immutable_fields, is_irreplaceable};

#[test]
#[rustfmt::skip]
fn a_replaced_service_keeps_what_it_was_allotted() {
    let service = |spec: &str| object("v1 Service", &format!("spec: {{{spec}}}"));
    let live = service("clusterIP: a, clusterIPs: [a], ports: [{name: web, port: 80, nodePort: 30001}]");
    for (desired, expected) in [
        ("ports: [{port: 80}]", "clusterIP: a, clusterIPs: [a], ports: [{port: 80}]"),
        ("clusterIP: None", "clusterIP: None"),
        ("type: ExternalName", "type: ExternalName"),
        ("type: NodePort, clusterIP: b, ports: [{name: web, port: 81}, {name: new, port: 80}]",
            "type: NodePort, clusterIP: b, ports: [{name: web, port: 81, nodePort: 30001}, {name: new, port: 80}]"),
    ] {
        let mut desired = service(desired);
        carry_over(&mut desired, &live);
        assert_eq!(desired, service(expected));
    }
    assert!(is_irreplaceable(&ObjectId::new("", "PersistentVolumeClaim", "a", "b")));
    assert!(!is_irreplaceable(&ObjectId::new("", "Service", "a", "b")));
}

#[test]
#[rustfmt::skip]
fn only_refusals_to_change_name_immutable_fields() {
    let immutable = r#"Invalid value: {"matchLabels":{"a":"b"}}: field is immutable"#;
    for (messages, expected) in [
        (&[immutable][..], true),
        (&["Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden"], true),
        (&[r#"Invalid value: rbac.RoleRef{Kind:"Role", Name:"b"}: cannot change roleRef"#], true),
        (&[r#"Invalid value: ["None"]: may not change once set"#], true),
        (&["Forbidden: field is immutable when `immutable` is set"], true),
        (&["Forbidden: pod updates may not change fields other than `spec.containers[*].image`"], true),
        (&["Forbidden: spec is immutable after creation except resources.requests"], true),
        (&[r#"Invalid value: "string": failed rule: self == oldSelf"#], true),
        (&[r#"Invalid value: "Immutable: x": must be lower case"#], false),
        (&[immutable, "Required value"], false),
        (&[], false),
    ] {
        let causes: Vec<_> = messages.iter().map(|message| json!({"field": "spec.x", "message": message})).collect();
        let fields = immutable_fields(&json!({"details": {"causes": causes}}));
        assert_eq!(fields.join(" "), if expected { "spec.x" } else { "" }, "{messages:?}");
    }
}
