//! The CustomResourceDefinitions of the resources.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::names::annotation;
use crate::{Instance, Operator, OperatorVersion, Stack};

/// The revision of the CRDs and of stored state. A driver upgrades an older one and refuses a newer one.
pub const FORMAT_REVISION: u32 = 2;

/// The CRDs of Operator, OperatorVersion and Instance, ready to apply.
pub fn crds() -> Vec<Value> {
    let mut version = finish(json!(OperatorVersion::crd()), false);
    schema_of(&mut version, "spec")["x-kubernetes-validations"] = json!([{
        "rule": "!has(oldSelf.digest) || self == oldSelf",
        "message": "a published OperatorVersion is immutable; publish another, or upgrade to an edited package",
    }]);
    let mut instance = finish(json!(Instance::crd()), true);
    // One driver writes all of it, so the server need not track who owns each field.
    schema_of(&mut instance, "status")["x-kubernetes-map-type"] = "atomic".into();
    vec![operator(), version, instance]
}

/// The CRD of Stack, which only a controller needs.
pub fn stack_crd() -> Value {
    let mut crd = finish(json!(Stack::crd()), true);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["x-kubernetes-validations"] = json!([{
        "rule": "size(self.metadata.name) <= 63",
        "message": "the name is also that of an Instance, so it has at most 63 characters",
    }]);
    schema_of(&mut crd, "status")["x-kubernetes-map-type"] = "atomic".into();

    let spec = schema_of(&mut crd, "spec");
    spec["required"] = json!(["source"]);
    spec["properties"]["source"]["x-kubernetes-validations"] =
        json!([{"rule": "has(self.git) != has(self.oci)", "message": "give either git or oci"}]);
    crd
}

/// As in KUDO, it needs no `spec`. The server fills an empty one in, so that each reads as an [`Operator`].
fn operator() -> Value {
    let mut crd = finish(json!(Operator::crd()), false);
    schema_of(&mut crd, "spec")["default"] = json!({});
    if let Some(root) = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].as_object_mut() {
        root.remove("required");
    }
    crd
}

fn schema_of<'a>(crd: &'a mut Value, part: &str) -> &'a mut Value {
    &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part]
}

fn finish(mut crd: Value, status_subresource: bool) -> Value {
    crd["metadata"]["annotations"] =
        json!({annotation::FORMAT_REVISION: FORMAT_REVISION.to_string()});
    let version = &mut crd["spec"]["versions"][0];
    if !status_subresource {
        version["subresources"] = json!({});
    }
    plain_formats(&mut version["schema"]);
    crd
}

/// The API server warns about integer formats that OpenAPI does not define.
fn plain_formats(schema: &mut Value) {
    if let Some(fields) = schema.as_object_mut() {
        if fields.get("format").is_some_and(|format| format == "uint32") {
            fields.insert("format".into(), "int64".into());
        }
        fields.values_mut().for_each(plain_formats);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_instances_have_a_status_subresource() {
        let served: Vec<_> = crds()
            .iter()
            .map(|crd| {
                let status = crd.pointer("/spec/versions/0/subresources/status").is_some();
                (crd["metadata"]["name"].as_str().unwrap().to_owned(), status)
            })
            .collect();
        let expected = [("operators", false), ("operatorversions", false), ("instances", true)];
        assert_eq!(served, expected.map(|(plural, status)| (format!("{plural}.kudo.dev"), status)));
    }

    #[test]
    fn nulls_that_kudo_stores_are_read() {
        let spec = json!({
            "plans": {"deploy": {"phases": null}, "idle": null},
            "tasks": [{"name": "a", "kind": "Dummy", "spec": {"resources": null, "pipe": null}}],
            "parameters": [{"name": "A", "value-type": "", "required": false}],
        });
        let spec: crate::OperatorVersionSpec = serde_json::from_value(spec).unwrap();
        assert_eq!(spec.plans.len(), 2);
        assert_eq!(json!(spec.parameters[0])["required"], false);
        assert_eq!(spec.parameters[0].kind(), crate::ParameterType::String);
    }
}
