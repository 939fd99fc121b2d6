//! Bad input is refused with its place and a hint, before anything is written.

use super::*;

fn app() -> Package {
    Package::new("app")
        .parameter("SIZE", "type: integer, default: 1")
        .apply("note", &echo("note", &["SIZE"]))
        .deploy("note")
}

#[track_caller]
fn refuses(t: &Test, flags: &str, words: &[&str]) {
    let refusal = t.kadenz(format!("install ./app {flags}"));
    words.iter().chain(&["hint:"]).fold(refusal.exits(2), |refusal, word| refusal.err(word));
}

#[test]
fn a_broken_package_is_refused_with_its_file_and_line() {
    let t = Test::new();
    let late = |text: &str| app().apply("late", text).deploy("note late");
    let cases = [
        (late("apiVersion: v1\nkind: ConfigMap\nmetadata: name: x\n"), "late.yaml:3"),
        (late(&config_map("late", "k: {{ .Params.SIZ }}")), "late.yaml:6"),
        (late(&config_map("late", "k: {{ quot 1 }}")), "late.yaml:6"),
        (app().task("other", "Aply", "resources: [note.yaml]"), "operator.yaml:5"),
        (app().task("other", "Apply", "resources: [nope.yaml]"), "nope.yaml"),
        (app().deploy("note nope"), "operator.yaml:6"),
        (app().child("absent", "").deploy("note absent"), "absent"),
    ];
    for (package, words) in cases {
        package.write(&t);
        refuses(&t, "", &[words]);
        std::fs::remove_dir_all(t.dir.join("app")).unwrap();
    }
    app().write(&t);
    t.write("app/params.yaml", "parameters:\n  - name: A\n   default: 1\n");
    refuses(&t, "", &["params.yaml:3"]);
    t.audit().no_writes();
}

#[test]
fn unknown_missing_and_ill_typed_values_are_refused() {
    let t = Test::new();
    app().parameter("MODE", "default: a, enum: [a, b]").write(&t);
    refuses(&t, "-p SIZ=1", &["SIZ", "did you mean"]);
    refuses(&t, "-p SIZE=1.5 -p MODE=c", &["SIZE", "MODE"]);
    refuses(&t, "-p SIZE=", &["SIZE"]);
    t.write("values.yaml", "MODE: a\nSIZE: many\n");
    refuses(&t, "-P values.yaml", &["values.yaml:2"]);
    app().parameter("OWNER", "description: who").write(&t);
    refuses(&t, "", &["OWNER", "required"]);
    t.audit().no_writes();
}

#[test]
fn an_unknown_key_of_a_parameter_file_stops_an_install_but_not_an_archive() {
    let t = Test::new();
    Package::new("db").apply("note", &config_map("db", "")).deploy("note").write(&t);
    app().child("db", "NOPE: 1").deploy("note db").write(&t);
    for verb in ["verify ./app", "create ./app", "create ./app -w --with-dependencies"] {
        t.kadenz(format!("package {verb}")).ok().err("warning:").err("has no parameter NOPE");
    }
    refuses(&t, "", &["NOPE"]);
    t.audit().no_writes();
}

#[test]
fn a_bad_child_name_a_childs_bad_parameter_and_a_cycle_are_refused() {
    let t = Test::new();
    let db = Package::new("db").apply("note", &config_map("db", "")).deploy("note").write(&t);
    let parent = app().child("db", "").deploy("note db").write(&t);
    refuses(&t, &format!("--instance {}", "a".repeat(62)), &["63", "operator.yaml:5"]);
    parent.clone().task("db", "KudoOperator", "package: ../db, instanceName: My_DB").write(&t);
    refuses(&t, "", &["My_DB", "operator.yaml:5"]);
    parent.clone().child("db", "NOPE: 1").write(&t);
    refuses(&t, "", &["NOPE"]);
    parent.write(&t);
    db.child("app", "").write(&t);
    refuses(&t, "", &["app -> db -> app"]);
    t.audit().no_writes();
}

#[test]
fn a_server_that_is_too_old_for_the_package_is_refused() {
    let t = Test::new();
    app().write(&t);
    t.edit("app/operator.yaml", "1.16.0", "v1.99");
    t.kadenz("install ./app").exits(1).err("1.99").err("hint:");
    t.audit().no_writes();
}

#[test]
fn an_unreachable_cluster_is_named_by_every_verb() {
    let t = Test::offline();
    // The port stays ours, so that nothing else can answer on it. It takes no request.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
        "users": [{"name": "c", "user": {}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
    });
    std::fs::write(&t.kubeconfig, config.to_string()).unwrap();
    for verb in ["install kafka", "update -p A=1", "uninstall", "resume", "status", "plan status"] {
        t.kadenz(format!("{verb} --instance a")).exits(1).err(&server);
    }
}
