use kadenz_api::ObjectId;
use kadenz_api::names::annotation::{LAST_APPLIED, SKIP_HASH};

use super::object;
use crate::pods::*;
use crate::{set_annotation, set_label};

#[test]
fn the_dependency_hash_is_kudos() {
    const KUDOS: &str = "6fa812afe527bdb6c9a5fbfcba8193bb";
    let mut config = object(
        "v1 ConfigMap",
        "metadata: {name: configdata, namespace: ns, uid: u, annotations: {kudo.dev/plan: deploy},
           labels: {heritage: kudo, kudo.dev/instance: depop, kudo.dev/operator: dep-operator}},
         data: {valueA: FancyValue, valueB: OtherFancyValue}",
    );
    set_label(&mut config, "kadenz.dev/managed", "true");
    assert_eq!(kudo_hash(&[Some(&config)]), KUDOS);

    let mut edited = config.clone();
    edited["data"]["valueA"] = "other".into();
    assert_ne!(kudo_hash(&[Some(&edited)]), KUDOS);
    set_annotation(&mut edited, LAST_APPLIED, &config.to_string());
    assert_eq!(kudo_hash(&[Some(&edited)]), KUDOS);

    set_annotation(&mut config, SKIP_HASH, "");
    assert_eq!(kudo_hash(&[Some(&config)]), kudo_hash(&[None]));
    assert_eq!(kudo_hash(&[None]), "4ae71336e44bf9bf79d2752e234818a5");
}

#[test]
fn every_way_of_reading_configuration_is_a_reference() {
    let cron = object(
        "batch/v1 CronJob",
        "metadata: {namespace: ns}, spec: {jobTemplate: {spec: {template: {spec: {imagePullSecrets: [{name: pull}],
           volumes: [{secret: {secretName: tls}}, {configMap: {name: a}}, {configMap: {name: a}},
             {projected: {sources: [{configMap: {name: b}}, {secret: {name: s1}}]}}],
           initContainers: [{envFrom: [{configMapRef: {name: c}}, {secretRef: {name: s2}}]}],
           containers: [{env: [{valueFrom: {configMapKeyRef: {name: d}}}, {valueFrom: {secretKeyRef: {name: s3}}}]}]}}}}}",
    );
    let names =
        |ids: Vec<ObjectId>| ids.into_iter().map(|id| id.name).collect::<Vec<_>>().join(" ");
    assert_eq!(names(kudo_references(&cron)), "a a pull tls");
    assert_eq!(names(config_references(&cron)), "a b c d pull s1 s2 s3 tls");
    assert_eq!(config_references(&cron)[0], ObjectId::new("", "ConfigMap", "ns", "a"));
}

#[test]
fn only_built_in_workloads_have_templates_and_claims() {
    let fields = "metadata: {name: db}, spec: {template: {}, volumeClaimTemplates: [{metadata: {name: data}}]}";
    let (mut set, mut custom) =
        (object("apps/v1 StatefulSet", fields), object("x.io/v1 StatefulSet", fields));
    assert_eq!(claim_prefixes(&set), ["data-db-"]);
    assert_eq!(
        (claim_templates_mut(&mut set).len(), claim_templates_mut(&mut custom).len()),
        (1, 0)
    );
    assert_eq!((template(&set).is_some(), template(&custom).is_some()), (true, false));
}

#[test]
fn the_content_digest_follows_the_data_alone() {
    let digest = |fields| content_digest(&object("v1 Secret", fields));
    assert_eq!(
        digest("stringData: {a: hi}"),
        digest("metadata: {labels: {a: b}}, data: {a: aGk=}")
    );
    assert_eq!(digest("data: {}"), digest(""));
    assert_ne!(digest("data: {a: aGk=}"), digest("data: {b: aGk=}"));
    assert_ne!(digest("binaryData: {a: aGk=}"), digest(""));
    assert_eq!(digest("metadata: {annotations: {kudo.dev/skip-hash-calculation: x}}"), "");
}
