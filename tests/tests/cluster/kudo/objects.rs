//! What becomes of rendered objects: marks, hashes, ownership, health and old API versions.

use super::*;

const HASH: &str = "kudo.dev/dependencies-hash";

fn one_task(text: &str) -> Package {
    Package::new("app").apply("all", text).deploy("all")
}

#[test]
fn objects_get_kudos_marks_and_no_copy_of_themselves() {
    let t = Test::new();
    let big = format!("k: {}", "x".repeat(400_000));
    let elsewhere =
        config_map("big", &big).replace("metadata:", "metadata:\n  namespace: $NS-other");
    let unknown_field = stateful_set("db") + "  noSuchField: 1\n";
    let secret =
        "---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: hunter2}}\n";
    one_task(&(unknown_field + &elsewhere + secret)).write(&t);
    t.kadenz("install ./app --instance a").ok();

    let (set, owner) = (t.get("sts/db"), t.get("instance/a"));
    for part in ["", "/spec/template", "/spec/volumeClaimTemplates/0"] {
        let labels = ["heritage", "kudo.dev/operator", "kudo.dev/instance"];
        assert_eq!(labels.map(|key| set.at(part).label(key)), ["kudo", "app", "a"], "{part}");
    }
    assert_eq!(set["spec"]["selector"], json!({"matchLabels": {"app": "db"}}));
    let site = ["plan", "phase", "step", "last-plan-execution-uid"];
    let uid = owner.text("/status/planStatus/deploy/uid");
    assert_eq!(
        site.map(|key| set.annotation(&format!("kudo.dev/{key}"))),
        ["deploy", "main", "all", uid]
    );
    let template = set.at("/spec/template");
    assert_eq!(template.annotation("kudo.dev/operator-version"), "1.0.0");
    assert_eq!([template.annotation("kudo.dev/plan"), template.annotation(HASH)], ["", ""]);
    assert_eq!(set.text("/metadata/ownerReferences/0/uid"), owner.uid());
    assert_eq!(set.at("/metadata/ownerReferences/0/controller"), true);
    assert_eq!(owner.label("kudo.dev/operator"), "app");
    assert_eq!(
        t.get("operatorversion/app-1.0.0")["spec"]["operator"],
        json!({"name": "app", "kind": "Operator"})
    );
    assert!(t.exists("operator/app"));
    for object in ["cm/big", "secret/s"] {
        let annotations = t.get(object)["metadata"]["annotations"].to_string();
        assert!(annotations.len() < 1000 && !annotations.contains("last-applied"), "{annotations}");
    }
}

#[test]
fn the_dependency_hash_is_kudos_and_changes_with_what_is_mounted() {
    let t = Test::new();
    let config = config_map("configdata", "valueA: {{ .Params.A }}, valueB: OtherFancyValue");
    let skipped = echo("skipped", &["A"]);
    let skipped = skipped
        .replace("metadata:", "metadata:\n  annotations: {kudo.dev/skip-hash-calculation: ''}");
    let all = mounting("web", "configdata") + &config + &skipped + &mounting("calm", "skipped");
    Package::new("dep-operator")
        .parameter("A", "default: FancyValue")
        .apply("all", &all)
        .deploy("all")
        .write(&t);
    let hash = |name: &str| t.get(name).at("/spec/template").annotation(HASH).to_owned();
    t.kadenz("install ./dep-operator --instance depop").ok();
    assert_eq!(hash("deploy/web"), "6fa812afe527bdb6c9a5fbfcba8193bb");
    t.kadenz("update --instance depop -p A=other").ok();
    assert_ne!(hash("deploy/web"), "6fa812afe527bdb6c9a5fbfcba8193bb");
    // The MD5 of sixteen zero bytes.
    assert_eq!(hash("deploy/calm"), "4ae71336e44bf9bf79d2752e234818a5");
    assert_eq!(t.get("deploy/calm").at("/metadata/generation"), 1);
}

#[test]
fn configuration_from_an_earlier_task_of_the_same_step_starts_the_pods_once() {
    let t = Test::new();
    let app = Package::new("app").parameter("A", "default: a").apply("conf", &echo("conf", &["A"]));
    app.apply("web", &mounting("web", "conf")).deploy("conf+web").write(&t);
    t.kadenz("install ./app --instance a").ok();
    t.audit().by_kadenz().times("write deploy/web", 1);
    t.kadenz("update --instance a -p A=b").ok();
    t.audit().by_kadenz().times("write deploy/web", 2);
}

#[test]
fn configuration_read_through_the_environment_restarts_pods_when_their_task_runs() {
    let t = Test::new();
    let web = deployment("web", "") + "          envFrom: [{configMapRef: {name: env}}]\n";
    let app = Package::new("app")
        .parameter("A", "default: a")
        .parameter("B", "default: a, trigger: config");
    let app = app.apply("env", &echo("env", &["A", "B"])).apply("web", &web);
    app.deploy("env web").plan("config", "env").write(&t);
    t.kadenz("install ./app --instance a").ok();
    for (change, rollouts) in
        [("update -p A=b", 2), ("update -p B=b", 2), ("plan trigger --name deploy", 3)]
    {
        t.kadenz(format!("{change} --instance a")).ok();
        assert_eq!(t.names("replicasets").len(), rollouts, "{change}");
    }
}

#[test]
fn a_dropped_field_goes_and_one_that_another_set_stays() {
    let t = Test::new();
    let note = config_map("note", "a: x, {{ if eq .Params.B \"on\" }}b: x{{ end }}");
    one_task(&note).parameter("B", "default: 'on'").write(&t);
    t.kadenz("install ./app --instance a").ok();
    t.patch("cm/note", "data: {theirs: x}");
    t.kadenz("update --instance a -p B=off").ok();
    assert_eq!(t.get("cm/note")["data"], json!({"a": "x", "theirs": "x"}));
}

#[test]
fn toggle_applies_or_deletes_and_delete_waits_until_the_object_is_gone() {
    let t = Test::new();
    let absent = "---\n{apiVersion: example.org/v1, kind: Absent, metadata: {name: x}}\n";
    Package::new("app")
        .parameter("EXTRA", "default: true")
        .template("extra.yaml", &deployment("extra", ""))
        .template("absent.yaml", absent)
        .task("extra", "Toggle", "parameter: EXTRA, resources: [extra.yaml]")
        .apply("scaffold", &config_map("scaffold", ""))
        .task("clear", "Delete", "resources: [scaffold.yaml, absent.yaml]")
        .deploy("scaffold extra clear")
        .write(&t);
    t.kadenz("install ./app --instance a").ok();
    assert!(t.exists("deploy/extra") && !t.exists("cm/scaffold"));
    t.kadenz("update --instance a -p EXTRA=F").ok();
    assert!(!t.exists("deploy/extra") && t.names("pods").is_empty());
    t.kadenz("update --instance a -p EXTRA=yes").exits(2).err("EXTRA");
    t.kadenz("update --instance a -p EXTRA=1").ok();
    assert!(t.exists("deploy/extra"));
}

#[test]
fn a_task_neither_takes_nor_deletes_what_is_not_its_own() {
    let t = Test::new();
    let app = one_task(&config_map("note", "k: '{{ .Name }}'")).write(&t);
    t.kadenz("install ./app --instance a").ok();
    t.kadenz("install ./app --instance b")
        .exits(1)
        .err("Instance $NS/a".replace("$NS", &t.ns).as_str());
    app.task("all", "Delete", "resources: [all.yaml]").write(&t);
    t.kadenz("install ./app --instance c").exits(1).err("cannot delete");
    assert_eq!(t.get("cm/note").data("k"), "a");

    t.apply(
        config_map("theirs", "k: old").replace("metadata:", "metadata:\n  annotations: {a: b}"),
    );
    one_task(&config_map("theirs", "k: new")).write(&t);
    t.kadenz("install ./app --instance d").exits(1).err("--take-over");
    t.kadenz("install ./app --instance d --take-over").ok();
    assert_eq!(t.get("cm/theirs").data("k"), "new");
}

const OLD_CRD: &str = "---
apiVersion: apiextensions.k8s.io/v1beta1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.org}
spec:
  group: $NS.example.org
  version: v1
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
";

#[test]
fn files_go_in_order_a_crd_is_awaited_and_cluster_wide_objects_are_tracked() {
    let t = Test::new();
    let widget =
        "{apiVersion: $NS.example.org/v1, kind: Widget, metadata: {name: w}, spec: {size: 1}}";
    let role =
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}";
    Package::new("app")
        .template("z.yaml", &config_map("z", ""))
        .template("widget.yaml", widget)
        .template("crd.yaml", OLD_CRD)
        .template("role.yaml", role)
        .task("all", "Apply", "resources: [z.yaml, widget.yaml, crd.yaml, role.yaml]")
        .deploy("all")
        .write(&t);
    let crd = "crd/widgets.$NS.example.org";
    for flags in ["", "--purge"] {
        t.kadenz("install ./app --instance a").ok();
        assert_eq!(t.get("widget.$NS.example.org/w").at("/spec/size"), 1);
        t.audit().order(&["create cm/z", "create widget.$NS.example.org", "create clusterrole"]);
        for object in [crd, "clusterrole/$NS"] {
            assert!(t.get(object).items("/metadata/ownerReferences").is_empty());
        }
        t.kadenz(format!("uninstall --instance a {flags}")).ok();
        assert!(!t.exists("clusterrole/$NS"));
        assert_eq!(t.exists(crd), flags.is_empty());
    }
}

#[test]
fn jobs_and_sets_are_judged_by_their_real_status() {
    let t = Test::new();
    let thrice = job("thrice", "").replace("backoffLimit: 0", "completions: 3");
    let on_delete = stateful_set("manual") + "  updateStrategy: {type: OnDelete}\n";
    let daemon = deployment("daemon", "never-ready")
        .replace("Deployment", "DaemonSet")
        .replace("  replicas: 1\n", "");
    let hidden = deployment("slow", "never-ready") + &job("broken", "fail");
    let app = Package::new("app").apply("first", &(thrice + &on_delete)).apply("daemon", &daemon);
    app.apply("last", &hidden).deploy("first daemon last").write(&t);
    let mut install = t.spawn("install ./app --instance a");
    t.wait_for("daemonset/daemon", |it| it.at("/status/currentNumberScheduled") == 1);
    assert_eq!(t.get("job/thrice").at("/status/succeeded"), 3);
    t.wait_for("instance/a", |it| it.condition("Ready").text("/message").contains("DaemonSet"));
    assert!(!t.exists("deploy/slow"));
    t.release_pods("app=daemon");
    install.wait().exits(1).err("Job broken");
}

#[test]
fn dropped_api_versions_are_converted_with_a_warning_or_refused_with_their_successor() {
    let t = Test::new();
    let old = "---
{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: old},
 spec: {maxUnavailable: 1, selector: {matchLabels: {app: old}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1beta1, kind: Role, metadata: {name: old}}
---
{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: old}, spec: {schedule: '@yearly',
 jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}}
";
    one_task(&(deployment("old", "").replace("apps/v1", "extensions/v1beta1") + old)).write(&t);
    t.kadenz("install ./app --instance a").ok().err("warning").err("policy/v1beta1");
    assert!(["pdb/old", "role/old", "deploy/old"].iter().all(|it| t.exists(it)));
    assert_eq!(
        t.get("cronjob/old").at("/spec/jobTemplate/spec/template").label("heritage"),
        "kudo"
    );
    event(&t, "a", "APIVersionConverted", "policy/v1beta1");

    one_task("{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: $NS}}")
        .write(&t);
    t.kadenz("install ./app --instance b").exits(2).err("Pod Security");
    assert!(!t.exists("instance/b"));
}

#[test]
fn an_old_crd_in_a_group_of_kubernetes_states_its_approval() {
    const APPROVAL: &str = "api-approved.kubernetes.io";
    let t = Test::new();
    let in_group = |group| OLD_CRD.replace("example.org", group);
    let approved = format!("annotations: {{{APPROVAL}: 'https://example.org/1'}}, name:");
    let crds = ["k8s.io", "sigs.kubernetes.io", "x-k8s.io"].map(in_group).concat()
        + &in_group("own.k8s.io").replace("name:", &approved);
    Package::new("app").apply("all", &crds).deploy("all").write(&t);
    t.kadenz("install ./app --instance a").ok();

    let approval =
        |group| t.get(&format!("crd/widgets.$NS.{group}")).annotation(APPROVAL).to_owned();
    assert!(approval("k8s.io").starts_with("unapproved"));
    assert!(approval("sigs.kubernetes.io").starts_with("unapproved"));
    assert_eq!([approval("x-k8s.io"), approval("own.k8s.io")], ["", "https://example.org/1"]);
}
