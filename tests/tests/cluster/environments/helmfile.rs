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
    encrypt(&t, "old/prod.yaml", "api-key: marker-of-an-environment\ntls: false\n", "");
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
        .err("API_TOKEN")
        .err("encrypted boolean");
    t.sh("grep -r marker- shop \"$TMPDIR\"").exits(1);
    use_key(&t);
    let rendered = t.kadenz("render ./shop --env prod -p API_TOKEN=given -p API_VAULT=too").ok();
    let expected = json!({"auth": {"password": "marker-of-a-release"}, "size": 3, "token": "given", "vault": "too",
        "url": "{{ host }}?key=marker-of-an-environment"});
    assert_eq!(values_of(&rendered.yaml()[0]), expected);
}

#[test]
fn what_is_made_from_a_secret_variable_is_not_written_and_what_only_looks_like_one_is() {
    let t = Test::offline();
    chart(&t, "old/app", ECHO, "");
    t.files(
        "old",
        &[(
            "helmfile.yaml.gotmpl",
            r#"{{ $p := env "DB_PASSWORD" }}
releases:
  - name: api
    chart: ./app
    values:
      - user: a/postgres
        create: {{ env "CREATE_SECRET" }}
        url: db://{{ $p | urlquery }}@host
        header: {{ printf "me:%s" $p | b64enc }}
    set:
      - name: proxy.token
        value: {{ env "INNOCENT" }}
"#,
        )],
    );
    t.env("DB_PASSWORD", "a/postgres");
    t.env("CREATE_SECRET", "true");
    t.env("INNOCENT", "marker");

    t.kadenz("import helmfile old --out shop").ok().err("API_URL").err("API_HEADER");
    assert_eq!(
        yaml(&t.read("shop/values/api.yaml")),
        [json!({"user": "a/postgres", "create": true})]
    );
    t.sh("grep -r marker shop").exits(1);
}

#[test]
fn a_lookup_is_followed_through_variables_fields_and_mappings() {
    let t = Test::offline();
    chart(&t, "old/app", ECHO, "");
    t.env("MAPPING", "{one: marker-of-a-mapping}");
    t.env("WORD", "marker/of-a-command");
    t.files("old", &[
        ("helmfile.yaml", "environments: {default: {values: [{pw: 'ref+echo://marker/of-a-field'}]}}\n---\n\
            releases: [{name: api, chart: ./app, values: [api.yaml.gotmpl], secrets: [opened.yaml]}]\n"),
        ("ignored.yaml", "key: marker-of-a-file\n"),
        ("opened.yaml", "opened: marker-of-an-opened-file\n"),
        ("api.yaml.gotmpl", r#"{{ $word := exec "printenv" (list "WORD") | trim }}
word: {{ $word | urlquery }}
field: {{ .Values.pw | urlquery }}
file: ref+file://ignored.yaml#/key
mapping: {{ exec "printenv" (list "MAPPING") }}
host: {{ .Environment.Name }}.example.org
"#),
    ]);

    t.kadenz("import helmfile old/helmfile.yaml --out shop").ok().lacks("marker");
    t.sh("grep -r marker shop").exits(1);
    assert_eq!(yaml(&t.read("shop/values/api.yaml")), [json!({"host": "default.example.org"})]);
}

#[test]
fn the_files_of_a_folder_are_taken_in_turn() {
    let t = Test::offline();
    chart(&t, "old/app", ECHO, "");
    t.files("old", &[
        ("two.yaml", "a: 1\nb: 1\n---\nb: 2\n"),
        ("helmfile.d/1.yaml", "environments: {default: {}, prod: {}}\n---\nreleases: [{name: a, chart: ../app}]\n"),
        ("helmfile.d/2.yaml", "releases: [{name: b, chart: ../app, values: [../two.yaml]}]\n"),
        ("helmfile.d/3.yaml", "environments: {default: {}, prod: {}}\n---\n\
            repositories: [{name: extra, url: 'http://127.0.0.1:1'}]\n\
            releases: [{name: c, chart: ../app, dependencies: [{chart: extra/more, version: 1.0.0}]}]\n"),
    ]);

    t.kadenz("import helmfile old/helmfile.d --out shop")
        .ok()
        .err("`dependencies` of the release c")
        .err("only default is imported, and not prod");
    let operator = &yaml(&t.read("shop/operator.yaml"))[0];
    assert_eq!(operator["dependencies"][1]["needs"], json!(["a"]));
    assert_eq!(operator["dependencies"][2]["needs"], json!(["b"]));
    assert_eq!(yaml(&t.read("shop/values/b.yaml")), [json!({"a": 1, "b": 2})]);
}
