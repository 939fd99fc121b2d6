//! The Pipe task, against the sandbox's stub of the kubelet.

use super::*;

/// A task `gen` whose pod is found to hold `files`.
fn piping(files: &Value, entries: &str) -> Package {
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"annotations": {"sandbox.kadenz.dev/files": files.to_string()}},
        "spec": {
            "volumes": [{"name": "out", "emptyDir": {}}],
            "initContainers": [
                {"name": "init", "image": "a", "volumeMounts": [{"name": "out", "mountPath": "/tmp"}]},
            ],
        },
    });
    let spec = format!("pod: pod.yaml, pipe: [{entries}]");
    Package::new("app")
        .template("pod.yaml", &pod.to_string())
        .task("gen", "Pipe", &spec)
        .deploy("gen")
}

const KEY: &str = "{file: /tmp/key.pem, kind: Secret, key: Key}";

#[test]
fn files_become_secrets_and_config_maps_that_later_steps_can_name() {
    let t = Test::new();
    let files =
        json!({"/tmp/key.pem": "private", "/tmp/page": "hi", "/tmp/env": "# note\n A=b=c \n"});
    let entries = format!(
        "{KEY}, {{file: /tmp/page, kind: ConfigMap, key: page}}, {{envFile: /tmp/env, kind: ConfigMap, key: my_env}}"
    );
    let user = config_map("user", "secret: {{ .Pipes.Key }}");
    piping(&files, &entries).apply("user", &user).deploy("gen user").write(&t);
    t.kadenz("install ./app --instance my-a").ok();
    assert_eq!(t.get("cm/user").data("secret"), "mya.deploy.main.gen.gen.key");
    assert_eq!(t.get("secret/mya.deploy.main.gen.gen.key").data("key.pem"), "private");
    assert_eq!(t.get("cm/mya.deploy.main.gen.gen.page")["binaryData"], json!({"page": "aGk="}));
    assert_eq!(t.get("cm/mya.deploy.main.gen.gen.myenv")["data"], json!({"A": "b=c "}));
    t.wait_gone("pod/mya.deploy.main.gen.gen.pipepod");
    t.kadenz("plan trigger --instance my-a --name deploy").ok();
    t.audit().times("create pod", 2);
    t.kadenz("uninstall --instance my-a").ok();
    assert_eq!(t.names("secrets"), [""; 0]);
}

#[test]
fn a_pipe_beside_a_slower_task_runs_once() {
    let t = Test::new();
    let app = piping(&json!({"/tmp/key.pem": "private"}), KEY);
    app.apply("slow", &deployment("slow", "never-ready")).deploy("gen+slow").write(&t);
    let mut install = t.spawn("install ./app --instance a");
    t.wait_exists("secret/a.deploy.main.gen.gen.key");
    t.wait_gone("pod/a.deploy.main.gen.gen.pipepod");
    install.kill();
    t.release_pods("app=slow");
    t.kadenz("resume --instance a").ok();
    t.audit().by_kadenz().times("create pod", 1).times("write secret/a.deploy*", 1);
}

#[test]
fn a_missing_or_oversized_file_is_fatal() {
    let t = Test::new();
    for (name, files, words) in [
        ("missing", json!({"/tmp/other": ""}), "/tmp/key.pem"),
        ("large", json!({"/tmp/key.pem": {"size": 1_048_577}}), "the limit is 1048576"),
    ] {
        piping(&files, KEY).write(&t);
        t.kadenz(format!("install ./app --instance {name}")).exits(1).err(words);
        stalls(&t, name, "PipeTaskError", words);
    }
}

#[test]
fn an_exec_that_fails_is_tried_again() {
    let t = Test::private();
    piping(&json!({"/tmp/key.pem": "private"}), KEY).write(&t);
    // With another port on record, the API server cannot reach the kubelet.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let wrong = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let right = t.wait_exists("node/sandbox")["status"]["daemonEndpoints"].clone();
    t.patch_status(
        "node/sandbox",
        json!({"daemonEndpoints": {"kubeletEndpoint": {"Port": wrong}}}),
    );
    let mut install = t.spawn("install ./app --instance a");
    t.wait_for("instance/a", |it| {
        it.at("/status/planStatus/deploy/phases/0/steps/0/status") == "ERROR"
    });
    t.patch_status("node/sandbox", json!({"daemonEndpoints": right}));
    install.wait().ok();
    assert_eq!(t.get("secret/a.deploy.main.gen.gen.key").data("key.pem"), "private");
}

#[test]
fn a_duplicate_key_or_an_unreadable_default_is_fatal_and_says_so() {
    let t = Test::new();
    piping(&json!({}), &format!("{KEY}, {KEY}")).publish(&t);
    let list = Package::new("list").parameter("HOSTS", "value-type: array, default: '[a'");
    list.apply("note", &config_map("note", "")).deploy("note").publish(&t);
    let _controller = t.controller();
    t.apply(instance("twice", "app-1.0.0", "") + &instance("list", "list-1.0.0", ""));
    for (name, cause) in [("twice", "Key twice"), ("list", "HOSTS")] {
        assert!(wait_plan(&t, name, "deploy", "FATAL_ERROR").text("/message").contains(cause));
    }
}
