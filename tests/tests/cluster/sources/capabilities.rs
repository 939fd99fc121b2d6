//! What a chart sees of the cluster, and of anything else.

use std::net::TcpListener;

use kadenz_tests::*;

use super::*;

/// Fails unless the kind `Widget` is there.
const NEEDS_WIDGETS: &str = r#"
{{- if not (.Capabilities.APIVersions.Has "$NS.example.org/v1/Widget") }}{{ fail "no widgets" }}{{ end }}
{{- if (lookup "$NS.example.org/v1" "Widget" .Release.Namespace "absent") }}{{ fail "a widget" }}{{ end }}
"#;

#[test]
fn a_chart_sees_the_crds_of_earlier_dependencies_also_before_they_exist() {
    let t = Test::new();
    let children = "dependencies: [{name: crds, manifests: ./crds}, {name: web, helm: {chart: ./web}, needs: [crds]}]";
    t.package("m", children, &[]);
    t.write("m/crds/widget.yaml", WIDGET_CRD);
    chart(&t, "m/web", &(NEEDS_WIDGETS.to_owned() + &widget("w")));
    t.kadenz("install ./m/web --instance alone").exits(2).err("no widgets");

    t.kadenz("render m").ok().out("name: w\n");
    t.kadenz("diff m --instance a").exits(4).out("Widget");
    apply(&t, "--dry-run").ok();
    t.audit().by_kadenz().no_writes();
    apply(&t, "").ok();
}

#[test]
fn a_chart_sees_its_own_crds_and_no_api_that_the_cluster_lacks() {
    let t = Test::new();
    let dropped = r#"dropped: '{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}'"#;
    chart(&t, "m", &(NEEDS_WIDGETS.to_owned() + &config_map("c", dropped)));
    t.write("m/crds/widget.yaml", WIDGET_CRD);
    t.kadenz("render m").ok();
    apply(&t, "--crds skip").exits(2).err("no widgets");
    apply(&t, "").ok();
    assert_eq!(t.get("cm/c").data("dropped"), "false");
}

#[test]
fn render_takes_the_clusters_version_and_apis() {
    let t = Test::offline();
    chart(
        &t,
        "m",
        &(NEEDS_WIDGETS.to_owned() + &config_map("c", "kube: {{ .Capabilities.KubeVersion }}")),
    );
    t.kadenz("render m").exits(2).err("no widgets");
    let flags = "--kube-version 1.29.3 --api-versions a.example/v1,$NS.example.org/v1/Widget";
    t.kadenz(format!("render m {flags}")).ok().out("kube: v1.29.3");
    t.kadenz("render m --kube-version soon").exits(2).err("1.34.1");
}

#[test]
fn lookup_reads_objects_and_lists_and_a_failure_quotes_no_secret() {
    let t = Test::new();
    t.apply(secret("auth", "password: sesame"));
    let data = r#"home: {{ (lookup "v1" "Namespace" "" .Release.Namespace).metadata.name }},
        accounts: {{ (first (lookup "v1" "ServiceAccount" .Release.Namespace "").items).metadata.name }},
        role: '{{ (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "system:node").kind }}',
        expanded: '{{ tpl .Values.text . }}'"#;
    chart(&t, "m", &config_map("c", data));
    t.write(
        "values.yaml",
        r#"text: '{{ (lookup "v1" "Secret" .Release.Namespace "auth").type }}'"#,
    );
    apply(&t, "-f values.yaml").ok();
    let found = ["home", "accounts", "role", "expanded"].map(|key| t.get("cm/c").data(key));
    assert_eq!(found, [&t.ns, "default", "ClusterRole", "Opaque"]);

    let telling = r#"{{ fail (print "got " ((lookup "v1" "Secret" .Release.Namespace "auth").data.password | b64dec)) }}"#;
    t.write("m/templates/telling.yaml", telling);
    apply(&t, "").exits(2).err("telling.yaml").lacks("sesame");
}

#[test]
fn a_helm_that_is_not_supported_is_refused() {
    let t = Test::offline();
    chart(&t, "m", &config_map("c", ""));
    t.write("bin/helm", "#!/bin/sh\nprintf v3.9.0\n");
    let kadenz = kadenz_binary().display().to_string();
    t.env("PATH", t.dir.join("bin"));
    t.run(&kadenz, "render m").exits(2).err("v3.9.0").err("3.16 or later");
}

#[test]
fn only_a_command_lets_helm_follow_a_schemas_remote_reference() {
    let t = Test::new();
    // Nothing answers there, so whoever follows the reference fails.
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    t.package("m", "dependencies: [{name: web, helm: {chart: ./web}}]", &[]);
    chart(&t, "m/web", &config_map("c", ""));
    t.write("m/web/values.schema.json", format!(r#"{{"$ref": "http://{address}/values.json"}}"#));
    t.kadenz("install ./m/web --instance alone").exits(2).err("values.json");

    let _controller = t.controller();
    apply(&t, "").ok();
    assert!(t.exists("cm/c"));
}
