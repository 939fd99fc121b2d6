//! What the other verbs accept, refuse and print before they reach a cluster.

use serde_json::{Value, json};

use crate::work_dir::WorkDir;

const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: local}}";

#[test]
fn a_bare_word_that_is_taken_as_a_path_is_pointed_out() {
    let dir = WorkDir::new();
    dir.write("kafka/map.yaml", MAP);
    let (out, err) = dir.run("render kafka", "", 0);
    assert!(out.contains("name: local") && err.contains("using ./kafka"), "{out}{err}");
    assert_eq!(dir.run("render ./kafka", "", 0).1, "");
}

#[test]
fn values_and_names_that_cannot_work_are_refused() {
    let dir = WorkDir::new();
    dir.refuses("render registry -p NODE_PORT=30000", "NODE_PORT needs SERVICE_TYPE");
    let out = dir.ok("render registry -p NODE_PORT=30000 -p SERVICE_TYPE=NodePort");
    assert!(out.contains("nodePort: 30000"));
    dir.refuses("render kafka -p BROKER_COUNT=-1", "must not be negative");
    assert!(dir.ok("render kafka -p BROKER_COUNT=0").contains("replicas: 0"));
    for name in ["a.b", &"a".repeat(50)] {
        dir.refuses(&format!("render kafka --instance {name}"), "has an invalid name");
    }
}

#[test]
fn kudos_forms_of_flags_are_accepted() {
    let dir = WorkDir::new();
    for flag in ["--kudo-image", "--service-account"] {
        let (_, err) = dir.run(&format!("init --dry-run --crd-only {flag} x"), "", 0);
        assert!(err.contains("has no effect"), "{err}");
    }
    dir.ok("init --dry-run --image x --wait=false");
    dir.refuses("install ./absent --skip-instance=true", "absent");
    dir.refuses("plan status --instance a --wait=true --kubeconfig absent", "absent");
}

#[test]
fn bad_input_still_gives_programs_a_report() {
    let dir = WorkDir::new();
    dir.write("broken/a.yaml", "a: [");
    for verb in ["apply ./broken", "install ./broken", "upgrade ./broken", "update -P absent"] {
        let (out, _) = dir.run(&format!("{verb} --instance a -o json"), "", 2);
        let report: Value = serde_json::from_str(&out).unwrap();
        assert_eq!(report, json!({"changed": false, "actions": []}), "{verb}");
    }
}

#[test]
fn an_object_outside_any_plan_is_headed_by_its_instance_alone() {
    let dir = WorkDir::new();
    dir.write("shop/maps/map.yaml", MAP);
    dir.write(
        "shop/operator.yaml",
        "apiVersion: kadenz.dev/v1\nname: shop\noperatorVersion: 1.0.0\n\
         dependencies: [{name: maps, manifests: ./maps, namespace: other}]\n",
    );
    let out = dir.ok("render ./shop --instance a");
    assert!(out.contains("# a\n"), "{out}");
}

#[test]
fn the_version_is_printed_for_people_and_for_programs() {
    let (dir, version) = (WorkDir::new(), env!("CARGO_PKG_VERSION"));
    assert!(dir.ok("version").starts_with(&format!("kadenz {version} ")));
    assert_eq!(dir.json("version -o json")["version"], version);
}

#[test]
fn completions_are_for_the_name_that_was_called() {
    let dir = WorkDir::new();
    assert!(dir.ok("completion bash").contains("--instance"));
    let link = dir.0.path().join("kubectl-kadenz");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_kadenz"), &link).unwrap();
    let output = std::process::Command::new(link).args(["completion", "fish"]).output().unwrap();
    assert!(String::from_utf8(output.stdout).unwrap().contains("complete -c kubectl-kadenz"));
}

#[test]
fn a_lost_connection_is_tried_again_a_few_times() {
    use std::io::Read;
    use std::net::{TcpListener, TcpStream};
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    // Hangs up on each request, until a caller sends none.
    let server = std::thread::spawn(move || {
        let sizes = listener.incoming().map(|it| it.unwrap().read(&mut [0; 4096]).unwrap());
        sizes.take_while(|size| *size > 0).count()
    });
    let dir = WorkDir::new();
    let config = json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": format!("http://{address}")}}],
        "users": [{"name": "a", "user": {}}],
    });
    dir.write("config", &config.to_string());
    dir.run("status --instance a --kubeconfig config", "", 1);
    drop(TcpStream::connect(address));
    assert_eq!(server.join().unwrap(), 4);
}
