use kadenz_api::{HelmSection, Patch, build};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::*;

const FIELDS: &str = "spec spec spec status metadata template annotations labels name containers \
    env ports data stringData versions validation openAPIV3Schema properties items type selector \
    replicas conditions parents phase readyReplicas managedFields fieldsV1 rules metrics webhooks subjects $patch limits";
const KINDS: &str = "v1:Pod v1:Secret v1:Service apps/v1:StatefulSet apps/v1:Deployment \
    extensions/v1beta1:Deployment extensions/v1beta1:Ingress x.io/v1:Thing \
    autoscaling/v2beta1:HorizontalPodAutoscaler apiextensions.k8s.io/v1beta1:CustomResourceDefinition";

fn any_object() -> impl Strategy<Value = Value> {
    let field = || select(FIELDS.split_whitespace().map(String::from).collect::<Vec<_>>());
    let map = move |inner| {
        proptest::collection::btree_map(field(), inner, 0..8).prop_map(|map| json!(map))
    };
    let scalar = select(vec![json!(null), json!(""), json!("é"), json!(i64::MIN), json!(true)]);
    let value = scalar.prop_recursive(4, 64, 8, move |inner| {
        prop_oneof![3 => map(inner.clone()), 1 => proptest::collection::vec(inner, 0..3).prop_map(Value::from)]
    });
    (map(value.boxed()), select(KINDS.split_whitespace().collect::<Vec<_>>())).prop_map(
        |(mut object, header)| {
            let (api_version, kind) = header.split_once(':').unwrap();
            object["apiVersion"] = api_version.into();
            object["kind"] = kind.into();
            object
        },
    )
}

proptest! {
    #[test]
    fn no_shape_panics_and_a_tidy_object_is_settled(mut one in any_object(), other in any_object()) {
        health::judge(&one, &health::Hints::default());
        convert::convert(&one).ok();
        fields::fingerprint(&one);
        fields::take_over_managers(&one);
        fields::differences(&one, &other);
        fields::predict(&one, &other);
        let refused = json!({"details": {"causes": [{"field": ""}]}});
        fields::clearance(&one, &other, &refused);
        fields::keep_filled(&mut one.clone(), &other);
        fields::keep_ignored(&mut one.clone(), &other, "/spec/template/0/spec");
        wire::spell(one.clone());
        wire::refill_emptied(&mut one.clone(), &other);
        replace::name_immutable(&other, &one, &other);
        replace::adoption_labels(&one);
        pods::config_references(&one);
        pods::content_digest(&one);
        pods::kudo_hash(&[Some(&one)]);
        pipe::pod(one.clone(), "p", &[]).ok();
        hooks::section(std::slice::from_ref(&one), HelmSection::Test, false);
        exclusive::is_evictable(&one);
        redact::Redactor::default().add_object(&one);
        patch::apply(&build!(Patch { merge: other.clone() }), &mut one.clone()).ok();
        replace::carry_over(&mut one, &other);
        set_annotation(&mut one, "a", "b");

        tidy::tidy(&mut one);
        let mut again = one.clone();
        tidy::tidy(&mut again);
        prop_assert_eq!(&again, &one);
        prop_assert_eq!(fields::differences(&one, &one), Vec::<String>::new());
    }

    #[test]
    fn a_quoted_value_never_survives_stripping(noise in "[\"'{}\\[\\]\\\\:, é]{0,12}") {
        let message = format!("data[k]: Invalid value: {}: too odd", json!(format!("{noise}marker")));
        prop_assert_eq!(redact::strip_values(&message), "data[k]: Invalid value: [redacted]: too odd");
        redact::strip_values(&noise);
        path::get(&Value::Null, &noise).ok();
    }
}
