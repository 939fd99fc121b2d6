//! Rendering a chart whose templates read the cluster.

use kadenz_package::helm::{self, CHART_FILE, Request};
use kadenz_tests::*;

const SECRET: &str = r#"
{{- $old := lookup "v1" "Secret" .Release.Namespace "auth" }}
apiVersion: v1
kind: Secret
metadata: {name: auth}
data: {password: {{ dig "data" "password" "none" $old }} }
"#;

#[test]
fn lookup_reads_the_cluster_though_helm_would_refuse_to_install() {
    let t = Test::new();
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: auth}, data: {password: a2VwdA==}}");
    t.files(
        "chart",
        &[
            ("Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}"),
            ("templates/a.yaml", SECRET),
        ],
    );
    let render = |kubeconfig, is_upgrade| {
        let package = helm::load(&t.dir.join("chart")).unwrap();
        let request = Request {
            release: "db".into(),
            namespace: t.ns.clone(),
            kubeconfig,
            is_upgrade,
            ..Request::default()
        };
        helm::render(&package.files[CHART_FILE], &request)
    };
    let password = |kubeconfig, is_upgrade| {
        render(kubeconfig, is_upgrade).unwrap()[0]["data"]["password"].clone()
    };
    let cluster = || Some(t.kubeconfig.clone());
    assert_eq!(password(None, false), "none");
    // The Secret exists, and belongs to no Helm release.
    assert_eq!(password(cluster(), false), "a2VwdA==");

    t.write(
        "chart/templates/b.yaml",
        "{apiVersion: later.example/v1, kind: Widget, metadata: {name: a}}",
    );
    assert_eq!(password(cluster(), true), "a2VwdA==");

    t.write(
        "chart/templates/c.yaml",
        "password: {{ (lookup \"v1\" \"Secret\" .Release.Namespace \"auth\").data.password }}: : x",
    );
    let problem = render(cluster(), true).unwrap_err();
    assert!(
        problem.message.contains("db/templates/c.yaml") && !problem.message.contains("a2VwdA"),
        "{problem}"
    );
}
