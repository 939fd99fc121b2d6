//! Install, resume, upgrade and uninstall, from end to end.

use super::*;

#[test]
fn kafka_starts_after_zookeeper_is_ready_and_a_new_broker_restarts_no_other() {
    let t = Test::new();
    t.kadenz("install kafka --instance events").ok();
    assert_eq!(t.names("instances"), ["events", "events-zookeeper"]);
    let log = t.audit();
    let sets = log.matching("create sts");
    let brokers = sets.requests.iter().find(|it| !it.name.contains("zookeeper")).unwrap();
    log.order(&[
        "create sts/events-zookeeper*",
        "ready instance/events-zookeeper",
        &format!("create sts/{}", brokers.name),
        "ready instance/events",
    ]);

    let mark = t.mark();
    t.kadenz("install kafka --instance events").ok();
    t.audit().since(mark).no_writes();
    t.kadenz("update --instance events -p BROKER_COUNT=4").ok();
    t.audit().since(mark).never("delete pod").times("create pod", 1);
}

#[test]
fn an_install_that_is_killed_is_finished_by_resume_and_no_job_runs_twice() {
    let t = Test::new();
    let db = Package::new("db").apply("seed", &job("seed", ""));
    db.apply("server", &deployment("db", "never-ready")).deploy("seed server").write(&t);
    let app = Package::new("app").child("db", "").apply("web", &config_map("web", ""));
    app.deploy("db web").write(&t);
    let mut install = t.spawn("install ./app --instance a");
    t.wait_exists("deploy/db");
    install.kill();
    t.release_pods("app=db");
    assert!(!t.exists("cm/web"));
    t.kadenz("resume --instance a").ok();
    t.audit().order(&["ready instance/a-db", "write cm/web"]).times("create job", 1);
    assert_eq!([runs(&t, "a"), runs(&t, "a-db")], [["deploy"], ["deploy"]]);
}

#[test]
fn uninstall_goes_in_reverse_and_leaves_only_claims_unless_asked() {
    let t = Test::new();
    Package::new("db").apply("set", &stateful_set("db")).deploy("set").write(&t);
    Package::new("queue").apply("set", &deployment("queue", "")).deploy("set").write(&t);
    let app = Package::new("app").child("db", "").child("queue", "");
    app.apply("web", &deployment("web", "")).deploy("db queue web").write(&t);
    t.kadenz("install ./app --instance a").ok();
    t.kadenz("uninstall --instance a").ok().says("data-db-0");
    t.audit().order(&[
        "delete deploy/web",
        "delete deploy/queue",
        "delete instance/a-queue",
        "delete sts/db",
        "delete instance/a-db",
        "delete instance/a",
    ]);
    for kind in ["instances", "operatorversions", "deploy", "sts", "pods", "secrets", "leases"] {
        assert_eq!(t.names(kind), [""; 0], "{kind}");
    }
    let claim = t.get("pvc/data-db-0");

    t.kadenz("install ./app --instance a").ok();
    assert_eq!(t.get("pvc/data-db-0").uid(), claim.uid());
    t.kadenz("uninstall --instance a --delete-data").ok();
    assert_eq!(t.names("pvc"), [""; 0]);
    t.kadenz("uninstall --instance a").exits(1).err("hint");
}

#[test]
fn a_local_package_that_is_edited_without_a_new_version_is_upgraded() {
    let t = Test::new();
    Package::new("db").apply("note", &config_map("note", "k: old")).deploy("note").write(&t);
    Package::new("app").child("db", "").deploy("db").write(&t);
    t.kadenz("install ./app --instance a").ok();
    t.edit("db/templates/note.yaml", "old", "new");
    t.kadenz("install ./app --instance a").exits(1).err("upgrade");
    t.kadenz("upgrade ./app --instance a").ok();
    assert_eq!(t.get("cm/note").data("k"), "new");
    assert!(t.get("instance/a-db").text("/spec/operatorVersion/name").starts_with("db-1.0.0-"));
}

#[test]
fn versions_are_told_apart_by_their_app_version_also_in_the_cluster() {
    let t = Test::new();
    let note = config_map("{{ .Name }}", "app: '{{ .AppVersion }}'");
    Package::new("app").apply("note", &note).deploy("note").write(&t);
    t.edit("app/operator.yaml", "tasks: [", "appVersion: 5.7.0\ntasks: [");
    t.kadenz("install ./app --instance a").ok();
    t.edit("app/operator.yaml", "5.7.0", "8.0.0");
    t.kadenz("upgrade ./app --instance a").ok();
    assert_eq!(t.get("cm/a").data("app"), "8.0.0");
    assert_eq!(t.names("operatorversions"), ["app-5.7.0-1.0.0", "app-8.0.0-1.0.0"]);
    t.kadenz("install app --in-cluster --app-version 5.7.0 --operator-version 1.0.0 --instance b")
        .ok();
    t.kadenz("install app --in-cluster --instance c").ok();
    assert_eq!(["cm/b", "cm/c"].map(|it| t.get(it).data("app")), ["5.7.0", "8.0.0"]);
    t.edit("app/operator.yaml", "8.0.0", "5.6.0");
    t.kadenz("upgrade ./app --instance a").exits(2).err("lower");
}

#[test]
fn a_namespace_is_made_from_its_manifest_and_only_if_it_is_missing() {
    let t = Test::new();
    let manifest = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: ignored\n  \
                    labels: {team: '{{ .Params.TEAM }}', instance: '{{ .Name }}'}\n";
    let app = Package::new("app").parameter("TEAM", "required: true").template("ns.yaml", manifest);
    app.apply("note", &config_map("note", "")).deploy("note").write(&t);
    t.edit("app/operator.yaml", "tasks: [", "namespaceManifest: ns.yaml\ntasks: [");
    t.kadenz("install ./app -n $NS-new -p TEAM=red").exits(1).err("--create-namespace");
    t.kadenz("install ./app -n $NS-new -p TEAM=red --create-namespace").ok();
    let made = t.get("ns/$NS-new");
    assert_eq!([made.label("team"), made.label("instance")], ["red", "app-instance"]);
    assert_eq!(made.annotation("created-by"), "kudo-cli");
    assert!(t.within("$NS-new").exists("cm/note"));
    t.kadenz("install ./app -p TEAM=red --create-namespace").exits(1).err("already exists");
}
