use kadenz_api::{HelmSection, ObjectId};
use serde_json::{Value, json};

use super::{object, yaml};
use crate::*;

#[test]
fn metadata_is_read_and_written_wherever_it_belongs() {
    let web = object("apps/v1 Deployment", "metadata: {name: web, namespace: shop}");
    assert_eq!(id_of(&web), ObjectId::new("apps", "Deployment", "shop", "web"));
    assert_eq!((version_of(&web), split_api_version("v1")), ("v1", ("", "v1")));

    let mut template = yaml("{metadata: null}");
    set_label(&mut template, "a/b", "1");
    set_annotation(&mut template, "c/d", "2");
    assert_eq!((label(&template, "a/b"), annotation(&template, "c/d")), (Some("1"), Some("2")));
    remove_annotation(&mut template, "c/d");
    assert_eq!(template, json!({"metadata": {"labels": {"a/b": "1"}}}));
}

#[test]
fn scope_and_origin_are_known_without_a_cluster() {
    for (group, kind, is_builtin, namespaced, plural) in [
        ("", "Namespace", true, false, Some("namespaces")),
        ("networking.k8s.io", "Ingress", true, true, Some("ingresses")),
        ("kudo.dev", "Instance", false, true, Some("instances")),
        ("gateway.networking.k8s.io", "GatewayClass", false, false, None),
        ("cert-manager.io", "ClusterIssuer", false, false, None),
        ("postgresql.cnpg.io", "Cluster", false, true, None),
    ] {
        assert_eq!(builtin::is_builtin(group), is_builtin, "{kind}");
        assert_eq!(builtin::is_namespaced(group, kind), namespaced, "{kind}");
        assert_eq!(builtin::plural(group, kind), plural, "{kind}");
    }
    assert!(builtin::has_dependents(&ObjectId::new("batch", "Job", "", "")));
    assert!(!builtin::has_dependents(&ObjectId::new("x.io", "Job", "", "")));
}

#[test]
#[rustfmt::skip]
fn only_an_object_that_is_nobodys_is_evictable() {
    for (header, metadata, evictable) in [
        ("v1 ConfigMap", "name: stray", true),
        ("v1 ConfigMap", "annotations: {kadenz.dev/keep: 'false'}", true),
        ("v1 ConfigMap", "annotations: {kadenz.dev/keep: 'true'}", false),
        ("v1 ConfigMap", "annotations: {helm.sh/resource-policy: keep}", false),
        ("v1 ConfigMap", "annotations: {kadenz.dev/owner: a/b/c}", false),
        ("v1 ConfigMap", "ownerReferences: [{name: a}]", false),
        ("v1 ConfigMap", "labels: {kudo.dev/instance: a}", false),
        ("v1 ConfigMap", "name: kube-root-ca.crt", false),
        ("v1 ServiceAccount", "name: default", false),
        ("v1 Secret", "labels: {kadenz.dev/state-of: a}", false),
        ("v1 Secret", "name: sh.helm.release.v1.web.v1", false),
        ("v1 Endpoints", "managedFields: [{manager: kube-controller-manager}]", false),
        ("v1 PersistentVolumeClaim", "name: data-kafka-0", false),
        ("v1 PersistentVolumeClaim", "name: scratch", true),
        ("kudo.dev/v1beta1 Instance", "name: a", false),
    ] {
        let subject = object(header, &format!("metadata: {{{metadata}}}"));
        assert_eq!(exclusive::is_evictable(&subject), evictable, "{header} {metadata}");
    }
}

#[test]
fn a_path_reads_fields_indexes_and_quoted_keys() {
    let value = yaml("{data: {tls.crt: c, none: null}, ports: [{port: 80}]}");
    for (path, expected) in [
        (".ports[0].port", Some(json!(80))),
        (r#".data["tls.crt"]"#, Some(json!("c"))),
        ("data['tls.crt']", Some(json!("c"))),
        (".ports[1].port", None),
        (".data.none", None),
        (".ports.port", None),
    ] {
        assert_eq!(path::get(&value, path), Ok(expected.as_ref()), "{path}");
    }
    for bad in ["", ".", ".a..b", ".a[", ".a[-1]", ".a[\"b]", ".a[0]b", "{.a}", ".a[*]"] {
        assert!(path::get(&Value::Null, bad).is_err(), "{bad}");
    }
}

#[test]
#[rustfmt::skip]
fn hooks_leave_the_main_section_and_run_in_helms_order() {
    let objects = [
        ("batch/v1 Job", "b", "helm.sh/hook: 'pre-install, post-upgrade'"),
        ("v1 Service", "z", ""),
        ("v1 ServiceAccount", "b", "helm.sh/hook: pre-install"),
        ("v1 Pod", "a", "helm.sh/hook: pre-install, helm.sh/hook-weight: '5'"),
        ("v1 Pod", "c", "helm.sh/hook: pre-install, helm.sh/hook-weight: '-5'"),
        ("v1 Pod", "t", "helm.sh/hook: test-success, helm.sh/hook-delete-policy: 'hook-succeeded,hook-failed'"),
        ("v1 Secret", "a", ""),
    ].map(|(header, name, notes)| object(header, &format!("metadata: {{name: {name}, annotations: {{{notes}}}}}")));
    for (section, expected) in [
        (HelmSection::Main, "Service z, Secret a"),
        (HelmSection::PreInstall, "Pod c, ServiceAccount b, Job b, Pod a"),
        (HelmSection::PostUpgrade, "Job b"),
        (HelmSection::Crds, ""),
    ] {
        let names: Vec<_> = hooks::section(&objects, section, false).iter().map(|(one, _)| id_of(one).to_string()).collect();
        assert_eq!(names.join(", "), expected);
    }
    let (first, none) = (|section| hooks::section(&objects, section, false)[0].1, hooks::Hook::default());
    assert_eq!(first(HelmSection::Main), None);
    assert_eq!(first(HelmSection::PreInstall), Some(hooks::Hook { weight: -5, delete_before: true, ..none }));
    assert_eq!(first(HelmSection::Test), Some(hooks::Hook { delete_on_success: true, delete_on_failure: true, ..none }));
}
