//! `helm:`, `kustomize:` and `manifests:` dependencies.

use kadenz_tests::*;

use super::*;

const STACK: &str = r#"
dependencies:
  - name: db
    manifests: ./db
    outputs:
      - name: host
        from: {apiVersion: $NS.example.org/v1, kind: Widget, name: db, path: .status.host}
      - name: password
        from: {apiVersion: v1, kind: Secret, name: auth, path: .data.password}
    health:
      - {apiVersion: $NS.example.org/v1, kind: Widget, ready: "self.status.phase == 'Up'"}
  - name: web
    helm: {chart: ./web}
    values: {host: "{{Deps.db.host}}", auth: {password: "{{Deps.db.password}}"}, tag: "1.10", replicas: 2}
    outputs: [{name: url, from: {apiVersion: v1, kind: ConfigMap, name: web, path: .metadata.name}}]
  - name: extras
    kustomize: ./extras
    needs: [web]
outputs: [{name: url, value: "http://{{Deps.web.url}}"}]
"#;

fn install_stack(t: &Test) {
    t.package("m", STACK, &[]);
    t.write("m/db/db.yaml", widget("db") + WIDGET_CRD + &secret("auth", "password: planted"));
    let settings = config_map(
        "web",
        "host: {{ .Values.host }}, tag: {{ toJson .Values.tag }}, type: {{ kindOf .Values.replicas }}, edition: one",
    );
    let login = secret("login", "password: {{ .Values.auth.password }}");
    chart(t, "m/web", &(settings + &login + &config_map("web-old", "")));
    t.write(
        "m/extras/kustomization.yaml",
        "namePrefix: x-\nconfigMapGenerator: [{name: gen, literals: [k=one]}]",
    );
    let mut run = t.spawn(APPLY);
    t.wait_exists("secret/auth");
    t.wait_exists("widget.$NS.example.org/db");
    t.patch_status("widget.$NS.example.org/db", "{host: db.internal, phase: Starting}");
    run.wait_says("Widget db");
    assert!(!t.exists("instance/a-web"));
    t.patch_status("widget.$NS.example.org/db", "{phase: Up}");
    run.wait().ok().lacks("planted");
}

#[test]
fn each_kind_of_source_has_order_outputs_and_health() {
    let t = Test::new();
    install_stack(&t);
    t.audit().order(&[
        "ready instance/a-db",
        "create cm/web",
        "ready instance/a-web",
        "create cm/x-gen*",
        "ready instance/a",
    ]);
    let settings = t.get("cm/web");
    assert_eq!([settings.data("host"), settings.data("tag")], ["db.internal", "1.10"]);
    assert_ne!(settings.data("type"), "string");
    assert_eq!(t.get("secret/login").data("password"), "planted");
    assert_eq!(t.get("instance/a").at("/status/outputs/url"), "http://web");
    t.kubectl("get instances,operatorversions,events -o yaml").ok().lacks("planted");
    assert_quiet(&t, APPLY);
    t.kadenz("diff m --instance a").ok();

    t.kadenz("uninstall --instance a").ok();
    t.audit().order(&["delete cm/x-gen*", "delete cm/web", "delete widget.$NS.example.org/db"]);
}

#[test]
fn each_kind_of_source_has_diff_prune_and_rollback() {
    let t = Test::new();
    install_stack(&t);
    let state = || (t.names("cm"), t.get("cm/web")["data"].clone(), t.exists("secret/more"));
    let before = state();
    t.edit("m/web/templates/all.yaml", "edition: one", "edition: two");
    t.edit("m/web/templates/all.yaml", "web-old", "web-new");
    t.edit("m/extras/kustomization.yaml", "k=one", "k=other");
    t.write("m/db/more.yaml", secret("more", "k: v"));
    let mark = t.mark();
    let diff = t.kadenz("diff m --instance a").exits(4).lacks("planted");
    ["edition: two", "web-old", "web-new", "k: other", "more"]
        .iter()
        .fold(diff, |diff, text| diff.out(text));
    t.audit().since(mark).no_writes();

    let planned = apply(&t, "--dry-run").ok();
    assert_eq!(actions(&apply(&t, "").ok()), actions(&planned));
    assert_eq!(t.get("cm/web").data("edition"), "two");
    t.audit().since(mark).times("delete cm/web-old", 1).times("delete cm/x-gen*", 1);
    t.kadenz("rollback --instance a").ok();
    assert_eq!(state(), before);
}

#[test]
fn a_kustomization_installs_alone_and_keeps_the_namespace_that_it_names() {
    let t = Test::new();
    let other = t.namespace("$NS-b");
    t.write("base/kustomization.yaml", "resources: [c.yaml]");
    t.write("base/c.yaml", config_map("c", "k: v"));
    t.write(
        "prod/kustomization.yaml",
        "{resources: [../base], namespace: $NS-b, namePrefix: prod-}",
    );
    t.kadenz("install ./prod --instance a").ok();
    assert_eq!(other.get("cm/prod-c").data("k"), "v");
    t.kadenz("uninstall --instance a").ok();
    assert!(!other.exists("cm/prod-c"));
}

#[test]
fn the_mixed_example_installs_and_leaves_in_reverse() {
    let t = Test::new();
    let command = format!("install '{}' --instance mirror -o json", project("examples/mixed"));
    t.kadenz(&command).ok();
    let upstream = format!("http://mirror-registry.{}.svc:5000", t.ns);
    assert!(t.get("cm/mirror-gateway")["data"].to_string().contains(&upstream));
    assert_eq!(t.get("cronjob/pull-check").at("/spec/schedule"), "*/10 * * * *");
    assert_quiet(&t, &command);
    t.kadenz("uninstall --instance mirror").ok();
    t.audit()
        .order(&[
            "ready instance/mirror-registry",
            "create deploy/mirror-gateway",
            "ready instance/mirror-gateway",
            "create cronjob",
        ])
        .order(&[
            "delete cronjob",
            "delete deploy/mirror-gateway",
            "delete deploy/mirror-registry",
        ]);
}
