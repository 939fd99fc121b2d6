//! The KudoOperator task: order, parameters, failures and ownership.

use super::*;

/// The package `db`, whose Deployment behaves as `outcome` says.
fn db(outcome: &str) -> Package {
    Package::new("db")
        .parameter("SIZE", "default: small")
        .apply("server", &(echo("db", &["SIZE"]) + &deployment("db", outcome)))
        .deploy("server")
}

/// The package `app`: the child `db`, then a ConfigMap.
fn app(parameter_file: &str) -> Package {
    Package::new("app")
        .child("db", parameter_file)
        .apply("web", &config_map("web", ""))
        .deploy("db web")
}

#[test]
fn a_parameter_reaches_a_grandchild_and_each_level_waits_for_the_one_below() {
    let t = Test::new();
    db("").write(&t);
    app("SIZE: {{ .Params.DB }}").parameter("DB", "required: true").write(&t);
    let shop = Package::new("shop").parameter("TIER", "default: bronze");
    let shop = shop.child("app", "DB: {{ .Params.TIER }}-{{ .Name }}");
    shop.apply("front", &config_map("front", "")).deploy("app front").write(&t);

    t.kadenz("install ./shop --instance s -p TIER=gold").ok();
    assert_eq!(t.get("cm/db").data("SIZE"), "gold-s");
    t.audit().order(&[
        "create instance/s-app",
        "create instance/s-app-db",
        "create deploy/db",
        "ready instance/s-app-db",
        "write cm/web",
        "ready instance/s-app",
        "write cm/front",
        "ready instance/s",
    ]);
    let (child, parent) = (t.get("instance/s-app-db"), t.get("instance/s-app"));
    assert_eq!(child["metadata"]["labels"], json!({"kudo.dev/operator": "db"}));
    assert_eq!(child.text("/metadata/ownerReferences/0/uid"), parent.uid());
    assert_ne!(child.at("/metadata/ownerReferences/0/controller"), true);

    let mark = t.mark();
    t.kadenz("update --instance s -p TIER=silver").ok();
    assert_eq!(t.get("cm/db").data("SIZE"), "silver-s");
    t.audit().since(mark).order(&["write cm/db", "ready instance/s-app-db", "ready instance/s"]);
}

#[test]
fn a_child_that_is_never_ready_blocks_its_parent_and_the_timeout_says_why() {
    let t = Test::new();
    db("never-ready").write(&t);
    app("").write(&t);
    let mut install = t.spawn("install ./app --instance a");
    t.wait_for("instance/a-db", |it| it.condition("Ready").text("/message").contains("Deployment"));
    install.signal("INT").wait().exits(1).err("kadenz resume");
    t.kadenz("resume --instance a --timeout 5s").exits(3).err("a waits for").err("Deployment db");
    assert!(!t.exists("cm/web") && !t.get("instance/a").is_ready());
}

#[test]
fn a_childs_failed_job_fails_the_root_at_once_with_its_cause() {
    let t = Test::new();
    Package::new("db").apply("migrate", &job("migrate", "fail")).deploy("migrate").write(&t);
    app("").write(&t);
    t.kadenz("install ./app --instance a").exits(1).err("a-db").err("BackoffLimitExceeded");
    for (name, cause) in [("a-db", "Job migrate"), ("a", "a-db")] {
        let deploy = plan(&t, name, "deploy");
        for part in ["", "/phases/0", "/phases/0/steps/0"] {
            assert_eq!(deploy.at(part)["status"], "FATAL_ERROR", "{deploy}");
        }
        let message = deploy.text("/phases/0/steps/0/message");
        assert!(message.contains(cause) && message.contains("BackoffLimitExceeded"), "{message}");
    }
    assert!(!t.exists("cm/web"));
    t.kadenz("plan status --instance a --wait").exits(1).out("FATAL_ERROR");
}

#[test]
fn a_parent_is_ready_only_while_its_child_is() {
    let t = Test::new();
    db("").write(&t);
    app("").write(&t);
    let _controller = t.controller();
    t.kadenz("install ./app --instance a").ok();
    let pod = format!("pod/{}", t.names("pods app=db")[0]);
    t.patch(&pod, "metadata: {annotations: {sandbox.kadenz.dev/outcome: never-ready}}");
    let parent = t.wait_for("instance/a", |it| it.condition("Ready")["status"] == "False");
    assert_eq!(parent.condition("Ready")["reason"], "ResourceNotReady");
    assert!(parent.condition("Ready").text("/message").contains("a-db"));
    t.release_pods("app=db");
    t.wait_ready("a");
    assert_eq!(runs(&t, "a"), ["deploy"]);
}

#[test]
fn nothing_starts_behind_a_child_that_is_being_deleted_or_is_missing() {
    let t = Test::new();
    db("").write(&t);
    app("").apply("gate", &deployment("gate", "never-ready")).deploy("db gate web").write(&t);
    let _controller = t.controller();
    t.kadenz("install ./app --instance a --no-wait").ok();
    t.wait_exists("deploy/gate");
    // The controller would put its own back, and write a status as it did so.
    let finalizers = [kadenz_api::names::FINALIZER, "example.org/hold"];
    t.patch("instance/a-db", json!({"metadata": {"finalizers": finalizers}}));
    let (first, mark) = (t.get("instance/a-db"), t.mark());
    t.delete("instance/a-db");
    t.wait_for("instance/a", |it| it.condition("Ready").text("/message").contains("a-db"));
    t.release_pods("app=gate");
    t.wait_for("deploy/gate", |it| it.at("/status/availableReplicas") == 1);
    t.wait_gone("deploy/db");
    assert!(!t.exists("cm/web"));

    t.try_patch("instance/a-db", "metadata: {finalizers: null}");
    t.wait_ready("a");
    assert_ne!(t.get("instance/a-db").uid(), first.uid());
    t.audit().since(mark).order(&["create instance/a-db", "ready instance/a-db", "write cm/web"]);
}

#[test]
fn a_key_that_leaves_the_parameter_file_leaves_the_child() {
    let t = Test::new();
    db("").write(&t);
    app("{{ if eq .Params.BIG \"true\" }}SIZE: big{{ end }}")
        .parameter("BIG", "default: true")
        .write(&t);
    t.kadenz("install ./app --instance a").ok();
    assert_eq!(t.get("cm/db").data("SIZE"), "big");
    t.kadenz("update --instance a -p BIG=false").ok();
    assert!(t.get("instance/a-db").at("/spec/parameters/SIZE").is_null());
    assert_eq!(t.get("cm/db").data("SIZE"), "small");
}

#[test]
fn an_instance_that_has_the_childs_name_is_left_alone() {
    let t = Test::new();
    db("").write(&t);
    app("SIZE: big").write(&t);
    t.kadenz("install ./db --instance a-db").ok();
    let before = t.get("instance/a-db");
    t.kadenz("install ./app --instance a").exits(1).err("a-db").err("--take-over");

    t.kadenz("install ./app --skip-instance").ok();
    t.apply(instance("a", "app-1.0.0", ""));
    t.kadenz("resume --instance a").exits(1).err("a-db");
    t.kadenz("uninstall --instance a").ok();
    assert_eq!(t.get("instance/a-db"), before);
}

#[test]
fn a_child_that_gains_a_required_parameter_runs_only_its_upgrade_plan() {
    let t = Test::new();
    let db = db("").plan("update", "server").plan("upgrade", "server").write(&t);
    app("SIZE: small").write(&t);
    t.kadenz("install ./app --instance a").ok();
    let db = db.version("2.0.0").parameter("ZONE", "required: true");
    db.apply("server", &echo("db", &["SIZE", "ZONE"])).write(&t);
    app("SIZE: big\nZONE: north").version("2.0.0").write(&t);
    t.kadenz("upgrade ./app --instance a").ok();
    assert_eq!(runs(&t, "a-db"), ["deploy", "upgrade"]);
    assert_eq!(t.get("cm/db")["data"], json!({"SIZE": "big", "ZONE": "north"}));
}

#[test]
fn a_parameter_file_passes_structures_and_keeps_the_text_of_numbers() {
    let t = Test::new();
    let body = "zone: {{ .Params.LABELS.zone.name }}, second: {{ (index .Params.USERS 1).name }}";
    Package::new("db")
        .parameter("LABELS", "type: map")
        .parameter("USERS", "type: array")
        .parameter("ROWS", "default: 1000000")
        .parameter("RELEASE", "required: true")
        .apply("server", &(config_map("shape", body) + &echo("db", &["ROWS", "RELEASE"])))
        .deploy("server")
        .write(&t);
    app("LABELS: {zone: {name: north}}\nUSERS:\n- name: a\n- name: b\nRELEASE: 1.10").write(&t);
    t.kadenz("install ./app --instance a").ok();
    assert_eq!(t.get("cm/shape")["data"], json!({"zone": "north", "second": "b"}));
    assert_eq!(t.get("cm/db")["data"], json!({"ROWS": "1000000", "RELEASE": "1.10"}));
}

#[test]
fn an_upgrade_prunes_a_dropped_object_and_child_once_it_has_succeeded() {
    let t = Test::new();
    db("").write(&t);
    app("").write(&t);
    t.kadenz("install ./app --instance a").ok();
    let next = Package::new("app").version("2.0.0");
    let next = next.apply("check", &job("check", "fail")).deploy("check").write(&t);
    t.kadenz("upgrade ./app --instance a").exits(1);
    assert!(t.exists("cm/web") && t.exists("instance/a-db"));
    next.version("2.0.1").apply("check", &job("check", "")).write(&t);
    t.kadenz("upgrade ./app --instance a").ok();
    assert!(!t.exists("cm/web") && !t.exists("instance/a-db") && !t.exists("deploy/db"));
}

#[test]
fn a_dependencys_missing_operator_version_is_installed_again() {
    let t = Test::new();
    db("").write(&t);
    app("").write(&t);
    t.kadenz("install ./app --skip-instance").ok();
    t.delete("operatorversion/db-1.0.0");
    t.kadenz("install app --in-cluster --instance a").exits(2).err("db").lacks("cycle");
    t.kadenz("install ./app --instance a").ok();
    assert!(t.get("instance/a-db").is_ready());
}
