//! Loading a folder, and running its phases in order.

use std::fs;

use kadenz_tests::*;

use super::*;

#[test]
fn phases_run_in_numeric_order_and_each_is_healthy_before_the_next() {
    let t = Test::new();
    t.write("m/9-gate.yaml", deployment("gate", "never-ready"));
    t.write("m/deep/010-ten.yml", config_map("ten", ""));
    t.write("m/100-list.json", r#"{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "hundred"}}]}"#);
    t.write("m/a.yaml", config_map("last", ""));
    t.write("m/notes.txt", "not a manifest");
    let mut run = t.spawn(APPLY);
    t.wait_for("deploy/gate", |it| it.at("/status/replicas") == 1);
    let released = t.mark();
    t.release_pods("app=gate");
    run.wait().ok();
    t.audit().since(released).order(&["create cm/ten", "create cm/hundred", "create cm/last"]);
}

#[test]
fn namespaces_and_crds_go_first_within_a_phase() {
    let t = Test::new();
    let far = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: $NS-b}}\n";
    let namespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-b}}\n";
    t.write("m/all.yaml", widget("w") + far + WIDGET_CRD + namespace);
    let planned = apply(&t, "--dry-run").ok();
    assert_eq!(actions(&apply(&t, "").ok()), actions(&planned));
    assert!(t.exists("widget.$NS.example.org/w") && t.within("$NS-b").exists("cm/far"));
    assert_quiet(&t, APPLY);
}

#[test]
fn a_phase_timeout_names_the_phase_and_what_was_not_ready() {
    let t = Test::new();
    t.write("m/10-db.yaml", deployment("db", "never-ready"));
    t.write("m/20-web.yaml", config_map("web", ""));
    let failed = apply(&t, "--phase-timeout 2s").exits(3).err("phase 10").err("Deployment db");
    assert_eq!(actions(&failed), ["created Deployment/db", "skipped ConfigMap/web"]);

    t.release_pods("app=db");
    let second = apply(&t, "--phase-timeout 2m").ok();
    assert_eq!(changes(&second), ["created ConfigMap/web"]);
}

#[test]
fn standard_input_and_files_make_one_instance() {
    let t = Test::new();
    t.write("piped", config_map("piped", ""));
    t.write(
        "my files/00-é.yaml",
        format!("\u{feff}{}", config_map("filed", "").replace('\n', "\r\n")),
    );
    let output = t.sh("kadenz apply - 'my files/00-é.yaml' --instance a -o json < piped").ok();
    assert_eq!(actions(&output), ["created ConfigMap/filed", "created ConfigMap/piped"]);
}

#[test]
fn debug_keeps_expanded_templates_outside_the_users_folder() {
    let t = Test::new();
    let source = "# @TEMPLATE@\n".to_owned() + &config_map("c", r#"who: {{ env "WHO" | upper }}"#);
    t.write("m/c.yaml", &source);
    t.write("m/plain.yaml", config_map("plain", r#"text: "{{ left alone }}""#));
    t.env("WHO", "ops");
    let output = apply(&t, "--debug").ok();
    assert_eq!(t.get("cm/c").data("who"), "OPS");
    assert_eq!(t.get("cm/plain").data("text"), "{{ left alone }}");
    let folder = output.stderr.split_whitespace().find(|word| word.starts_with('/')).unwrap();
    t.run("grep", ["-r", "who: OPS", folder]).ok();
    assert_eq!((t.read("m/c.yaml"), fs::read_dir(t.dir.join("m")).unwrap().count()), (source, 2));
}

#[test]
fn all_faults_are_reported_together_and_nothing_is_written() {
    let t = Test::new();
    t.write("m/00-good.yaml", config_map("twice", ""));
    t.write("m/again.yaml", config_map("twice", ""));
    t.write("m/kindless.yaml", "{apiVersion: v1, metadata: {name: a}}");
    t.write("m/nameless.yaml", "{apiVersion: v1, kind: ConfigMap}");
    t.write("m/shouting.yaml", config_map("Not_Valid", ""));
    t.write(
        "m/long.yaml",
        deployment("web", "").replace("name: app", &format!("name: {}", "c".repeat(64))),
    );
    let output = t.kadenz("apply m --instance a").exits(2);
    ["again.yaml", "kindless.yaml", "nameless.yaml", "Not_Valid", "63"]
        .iter()
        .fold(output, |output, text| output.err(text));
    t.audit().no_writes();
}

#[test]
fn an_object_is_the_same_with_and_without_the_instances_namespace() {
    let t = Test::new();
    t.write("m/00-a.yaml", config_map("twice", "k: one"));
    t.write("m/b.yaml", config_map("twice\n  namespace: $NS", "k: two"));
    t.kadenz("apply m --instance a").exits(2).err("00-a.yaml").err("b.yaml");
    t.audit().no_writes();
}

#[test]
fn a_package_is_installed_updated_or_upgraded_as_needed() {
    let t = Test::new();
    t.package(
        "m",
        "",
        &[("c.yaml.hbs", &config_map("c", r#"is: "{{OperatorVersion}} {{Params.SIZE}}""#))],
    );
    t.params("m", "[{name: SIZE, default: 1}]");
    assert_eq!(actions(&apply(&t, "").ok()), ["created ConfigMap/c"]);
    assert_eq!(actions(&apply(&t, "-p SIZE=2").ok()), ["configured ConfigMap/c"]);
    assert_quiet(&t, &format!("{APPLY} -p SIZE=2"));
    t.edit("m/operator.yaml", "1.0.0", "1.1.0");
    apply(&t, "").ok();
    assert_eq!(t.get("cm/c").data("is"), "1.1.0 2");
}

#[test]
fn the_phased_example_does_what_its_manual_says() {
    let t = Test::new();
    let command = format!("apply '{}' --instance visits -o json", project("examples/phased"));
    t.kadenz(&command).ok();
    t.audit().order(&[
        "create cm/settings",
        "create deploy/store",
        "create job/seed",
        "create deploy/visitor",
    ]);
    assert_quiet(&t, &command);
    t.env("GREETING", "moin");
    let output = t.kadenz(&command).ok();
    assert_eq!(
        changes(&output),
        ["configured ConfigMap/settings", "configured Deployment/visitor"]
    );
    assert_eq!((t.names("rs app=visitor").len(), t.names("rs app=store").len()), (2, 1));
}

#[test]
fn what_only_the_server_can_refuse_fails_at_once_and_is_named() {
    let t = Test::new();
    for (input, cause) in [
        (deployment("web", "").replace("replicas: 1", "replicas: -1"), "spec.replicas"),
        (deployment("web", "").replace("replicas: 1", "replicaz: 1"), "replicaz"),
        (deployment("web", "").replace("kind: Deployment", "kind: Deploymint"), "Deploymint"),
    ] {
        t.write("m/a.yaml", input);
        assert_ne!(apply(&t, "--dry-run").err(cause).code, Some(0));
        assert_eq!(
            changes(&apply(&t, "").exits(1).err(cause))
                .iter()
                .find(|it| !it.starts_with("skipped")),
            None
        );
    }
}

#[test]
fn a_folder_may_declare_the_namespace_of_its_instance() {
    let t = Test::new();
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-b, labels: {a: b}}}\n";
    t.write("m/a.yaml", namespace.to_owned() + &config_map("c", ""));
    let expected = ["created ConfigMap/c".to_owned(), format!("created Namespace/{}-b", t.ns)];
    assert_eq!(actions(&apply(&t, "-n $NS-b").ok()), expected);
    assert_eq!(t.get("namespace/$NS-b").label("a"), "b");
    assert_quiet(&t, &format!("{APPLY} -n $NS-b"));
}
