//! `kadenz import helmfile`, against what the real `helmfile` renders and installs.

use super::*;

const STATE: &str = r#"bases: [environments.yaml]
---
helmfiles: [nested/helmfile.yaml.gotmpl]
commonLabels: {team: shop}
releases:
  - name: db
    namespace: $NS-data
    chart: ./app
    labels: {tier: data}
    values: [values/db.yaml, values/db.yaml.gotmpl]
  - name: api
    namespace: $NS
    chart: ./app
    needs: [$NS-data/db]
    values: [{image: {tag: "{{ .Values.tag }}"}, list: [a, b], unset: null}]
    set:
      - {name: replicas, value: {{ .Values.replicas }}}
      - {name: "labels.a\\.b/c", value: "x y"}
      - {name: "list[1]", value: c}
    hooks: [{events: [postsync], command: "true"}]
  - name: console
    namespace: $NS
    chart: ./app
    condition: console.enabled
  - name: backup
    namespace: $NS-data
    chart: ./app
    installed: {{ eq .Environment.Name "prod" }}
    needs: [db]
"#;

const ENVIRONMENTS: &str = "environments:
  staging: {values: [{tag: '2.10', replicas: 1, console: {enabled: true}}]}
  prod: {values: [{tag: '1.0', replicas: 2, console: {enabled: false}}]}
";

const NESTED: &str = "bases: [../environments.yaml]
---
releases: [{name: ingress, namespace: $NS, chart: ../app, values: [{env: {{ .Environment.Name }}}]}]
";

const IMPORT: &str = "import helmfile old/helmfile.yaml.gotmpl --out shop -e staging -e prod";

fn write_helmfile(t: &Test) {
    let workload = deployment("{{ .Release.Name }}", "")
        .replace("app:1", "app:{{ .Values.image.tag }}")
        .replace("replicas: 1", "replicas: {{ .Values.replicas }}");
    chart(
        t,
        "old/app",
        &format!("{ECHO}{workload}"),
        "{image: {tag: latest}, replicas: 1, unset: 1}",
    );
    t.files("old", &[
        ("helmfile.yaml.gotmpl", STATE),
        ("environments.yaml", ENVIRONMENTS),
        ("nested/helmfile.yaml.gotmpl", NESTED),
        ("values/db.yaml", "# Kept as it is.\nalert: '{{ $labels.job }} is down'\n"),
        ("values/db.yaml.gotmpl", "size: {{ if eq .Environment.Name \"prod\" }}100Gi{{ else }}1Gi{{ end }}\nkind: ssd\n"),
    ]);
}

/// The kind, name and content of each object, sorted. kadenz also shows the namespaces it would create.
fn contents(rendered: &Output) -> Vec<String> {
    let is_of_a_chart = |it: &Value| it.is_object() && it["kind"] != "Namespace";
    let content = |mut it: Value| {
        drop_marks(&mut it);
        let pod = it.at("/spec/template/spec");
        json!([it["kind"], it.name(), it["data"], it.at("/spec/replicas"), pod]).to_string()
    };
    let mut all: Vec<_> = rendered.yaml().into_iter().filter(is_of_a_chart).map(content).collect();
    all.sort();
    all
}

#[test]
fn the_stack_renders_what_helmfile_does_and_an_environment_has_only_what_differs() {
    let t = Test::offline();
    write_helmfile(&t);
    let import =
        t.kadenz(IMPORT).ok().err("helmfile.yaml.gotmpl:20").err("`hooks` (postsync: true)");
    assert!(import.stderr.lines().next().unwrap().contains("`prepare` hooks"), "{import}");

    for name in ["staging", "prod"] {
        let theirs =
            t.run("helmfile", format!("-f old/helmfile.yaml.gotmpl -e {name} template")).ok();
        let ours = t.kadenz(format!("render ./shop --env {name}")).ok();
        assert_eq!(contents(&ours), contents(&theirs), "{name}");
        assert_eq!(contents(&ours).len(), 8);
    }
    assert!(t.read("shop/values/db.yaml").starts_with("# Kept as it is."));
    assert_eq!(yaml(&t.read("shop/values/prod/db.yaml")), [json!({"size": "100Gi"})]);
    t.kadenz(IMPORT).exits(2).err("not an empty folder");
}

#[test]
fn taking_over_after_a_sync_changes_no_pod() {
    let t = Test::new();
    write_helmfile(&t);
    let data = t.namespace("$NS-data");
    t.run("helmfile", "-f old/helmfile.yaml.gotmpl -e prod sync --wait").ok();
    let pods = || {
        let all = [t.list("pods"), data.list("pods")].concat();
        all.iter().map(|pod| pod.uid().to_owned()).collect::<Vec<_>>()
    };
    let before = pods();
    assert_eq!(before.len(), 5);

    t.kadenz(IMPORT).ok();
    t.kadenz("apply ./shop --env prod --take-over").ok();
    assert_eq!(pods(), before);
    assert_eq!(
        t.get("deploy/api").at("/metadata/generation"),
        t.get("deploy/api").at("/status/observedGeneration")
    );
    assert_eq!(data.names("instances"), ["backup", "db"]);
    t.audit().order(&["ready instance/ingress", "ready instance/db", "create instance/api"]);
    t.kadenz("diff ./shop --env prod --selector tier=data,team=shop").ok();
}

#[test]
fn no_decrypted_or_looked_up_secret_is_written() {
    let t = Test::offline();
    chart(&t, "old/app", ECHO, "");
    encrypt(&t, "old/secrets.yaml", "auth: {password: marker-of-a-release}\n", "");
    encrypt(&t, "old/prod.yaml", "api-key: marker-of-an-environment\n", "");
    t.files("old", &[
        ("helmfile.yaml.gotmpl", "environments: {prod: {secrets: [prod.yaml]}}\n---\n\
            releases: [{name: api, chart: ./app, secrets: [secrets.yaml], values: [api.yaml.gotmpl]}]\n"),
        ("api.yaml.gotmpl", "url: '{{`{{ host }}`}}?key={{ index .Values \"api-key\" }}'\n\
            token: {{ requiredEnv \"API_TOKEN\" }}\nvault: ref+echo://marker-looked-up\nsize: 3\n"),
    ]);
    t.env("API_TOKEN", "marker-of-a-variable");

    t.kadenz("import helmfile old/helmfile.yaml.gotmpl --out shop -e prod")
        .ok()
        .lacks("marker-")
        .err("API_TOKEN");
    t.sh("grep -r marker- shop \"$TMPDIR\"").exits(1);
    use_key(&t);
    let rendered = t.kadenz("render ./shop --env prod -p API_TOKEN=given -p API_VAULT=too").ok();
    let expected = json!({"auth": {"password": "marker-of-a-release"}, "size": 3, "token": "given", "vault": "too",
        "url": "{{ host }}?key=marker-of-an-environment"});
    assert_eq!(values_of(&rendered.yaml()[0]), expected);
}
