//! A chart's values, and its generated passwords.

use kadenz_tests::*;
use serde_json::{Value, json};

use super::*;

const RANDOM: &str = "---
apiVersion: v1
kind: Secret
metadata: {name: auth}
stringData:
  password: {{ randAlphaNum 20 | quote }}
";

#[test]
fn values_reach_the_chart_as_data_and_no_command_line() {
    let t = Test::new();
    log_helm(&t);
    let data = "values: {{ toJson .Values | quote }}, kube: {{ .Capabilities.KubeVersion.Version }}, \
        sees: {{ .Capabilities.APIVersions.Has \"kudo.dev/v1beta1/Instance\" | quote }}, \
        of: {{ .Release.Namespace }}/{{ .Release.Name }}";
    chart(&t, "web", &config_map("c", data));
    t.write("web/values.yaml", "{plain: default, gone: default, filed: default}");
    t.write("prod.yaml", "{filed: planted, set: lost, gone: null, big: 1000000}");
    let sets =
        ["set=--debug", "hosts=a,b=c", r"dotted\.key=1.10", "lines=one\n---\ntwo: 2", "on=true"];
    let mut args = vec!["install", "./web", "--instance", "a", "-f", "prod.yaml"];
    args.extend(sets.iter().flat_map(|set| ["--set", set]));
    t.kadenz(args.iter().map(|word| format!("'{word}' ")).collect::<String>()).ok();

    let values = || serde_json::from_str::<Value>(&t.get("cm/c").data("values")).unwrap();
    let mut expected = json!({
        "plain": "default", "filed": "planted", "big": 1_000_000, "set": "--debug",
        "hosts": "a,b=c", "dotted.key": "1.10", "lines": "one\n---\ntwo: 2", "on": true,
    });
    assert_eq!(values(), expected);
    let (live, version) = (t.get("cm/c"), t.request("GET", "/version", None).ok());
    assert!(version.text("/gitVersion").starts_with(&live.data("kube")), "{live}");
    assert_eq!([live.data("sees"), live.data("of")], ["true".into(), format!("{}/a", t.ns)]);
    // The check's run serves the plan too, unless another test has added an API since.
    assert!((1..=2).contains(&helm_runs(&t)), "{}", t.read("helm.log"));

    t.kadenz("update --instance a --set on=false").ok();
    expected["on"] = false.into();
    assert_eq!(values(), expected);
    assert!(!t.read("helm.log").contains("planted"));
    t.kubectl("get instances,operatorversions,events -o yaml").ok().lacks("planted");
}

#[test]
fn a_missing_helm_or_a_broken_chart_is_explained_before_any_write() {
    let t = Test::new();
    chart(&t, "web", &config_map("c", r#"k: {{ required "set a host" .Values.host }}"#));
    t.kadenz("install ./web --instance a").exits(2).err("set a host").err("templates/all.yaml");
    let kadenz = kadenz_binary().display().to_string();
    t.env("PATH", &t.dir);
    let output = t
        .run(&kadenz, "install ./web --instance a --set host=h")
        .err("helm")
        .err("kubernetes-helm");
    assert_ne!(output.code, Some(0));
    t.audit().no_writes();
}

#[test]
fn a_random_password_survives_retries_restarts_repair_and_a_reapply() {
    let t = Test::new();
    chart(&t, "m", &(RANDOM.to_owned() + &deployment("db", "never-ready")));
    let mut run = t.spawn(APPLY);
    let password = t.wait_exists("secret/auth").data("password");
    let assert_kept = || assert_eq!(t.wait_exists("secret/auth").data("password"), password);
    run.kill();
    t.delete("secret/auth");
    let mut run = t.spawn(APPLY);
    assert_kept();
    run.wait_says("Deployment db");
    run.signal("INT").wait().exits(1).err("interrupted: a is not ready");
    t.release_pods("app=db");
    apply(&t, "").ok();
    assert_kept();
    assert_quiet(&t, APPLY);
    t.kadenz("diff m --instance a").ok();

    let _controller = t.controller();
    apply(&t, "--drift repair").ok();
    t.patch("secret/auth", "stringData: {password: edited}");
    t.wait_for("secret/auth", |it| it.data("password") != "edited");
    assert_kept();
    t.delete("secret/auth");
    assert_kept();
}

#[test]
fn a_password_kept_by_lookup_lasts_through_updates_upgrades_and_rollbacks() {
    let t = Test::new();
    chart(
        &t,
        "m",
        &(LOOKED_UP.to_owned() + &config_map("c", "k: v{{ .Chart.Version }}{{ .Values.k }}")),
    );
    apply(&t, "").ok();
    t.edit("m/Chart.yaml", "1.0.0", "2.0.0");
    assert_eq!(changes(&apply(&t, "--dry-run").ok()), ["configured ConfigMap/c"]);
    apply(&t, "").ok();
    let _controller = t.controller();
    apply(&t, "--set k=x").ok();
    assert_eq!(t.get("cm/c").data("k"), "v2.0.0x");
    t.kadenz("rollback --instance a --to 1").ok();
    assert_eq!(t.get("cm/c").data("k"), "v1.0.0");
    t.audit().times("write secret/auth", 1);
}

#[test]
fn a_rollback_restores_the_password_of_its_revision() {
    let t = Test::new();
    chart(&t, "m", RANDOM);
    apply(&t, "").ok();
    let password = t.get("secret/auth").data("password");
    t.edit("m/Chart.yaml", "1.0.0", "2.0.0");
    apply(&t, "").ok();
    assert_ne!(t.get("secret/auth").data("password"), password);
    t.kadenz("rollback --instance a").ok();
    assert_eq!(t.get("secret/auth").data("password"), password);
}
