use kadenz_api::{PipeEntry, TaskSite, build};
use serde_json::Value;

use super::{object, yaml};
use crate::pipe::{MAX_FILE, WAITER, artifact, object_name, pod};

fn template() -> Value {
    object(
        "v1 Pod",
        "spec: {volumes: [{name: v, emptyDir: {}}], initContainers: [{name: i, volumeMounts: [{name: v, mountPath: /tmp}]}]}",
    )
}

fn entry(text: &str) -> PipeEntry {
    serde_json::from_value(yaml(&format!("{{{text}}}"))).unwrap()
}

#[test]
fn the_pod_gains_its_name_and_a_waiter_with_the_same_mount() {
    let site = build!(TaskSite { plan: "deploy", phase: "Phase-1", step: "s_1", task: "gen" });
    let name = object_name("my-app", &site, "pipepod");
    assert_eq!(name, "myapp.deploy.phase1.s1.gen.pipepod");
    let made = pod(template(), &name, &[entry("file: /tmp/a, kind: Secret, key: k")]).unwrap();
    assert_eq!(
        made["metadata"],
        yaml(&format!("{{name: {name}, annotations: {{kudo.dev/pipepod: 'true'}}}}"))
    );
    assert_eq!(made["spec"]["restartPolicy"], "OnFailure");
    assert_eq!(made["spec"]["containers"][0]["name"], WAITER);
    assert_eq!(made["spec"]["containers"][0]["volumeMounts"], yaml("[{name: v, mountPath: /tmp}]"));
}

#[test]
#[rustfmt::skip]
fn a_pod_or_entry_that_breaks_the_contract_is_refused() {
    let good = "file: /tmp/a, kind: Secret, key: k";
    for (spec, entries, cause) in [
        ("containers: [{}]", &[good][..], "no `containers`"),
        ("initContainers: []", &[good], "one init container"),
        ("initContainers: [{name: i}]", &[good], "must mount volume v"),
        ("volumes: []", &[good], "one emptyDir"),
        ("restartPolicy: Never", &[good], "restartPolicy"),
        ("", &[], "at least one entry"),
        ("", &[good, "file: /tmp/b, kind: Secret, key: K_"], "same name"),
        ("", &["file: /tmp/a, envFile: /tmp/b"], "exactly one of"),
        ("", &["file: /tmp/a, kind: Pod"], "`kind`"),
        ("", &["file: /tmp/a, kind: Secret, key: a.b"], "`key`"),
        ("", &["file: /tmp2/a, kind: Secret, key: k"], "not under /tmp"),
        ("", &["file: /tmp/../etc/a, kind: Secret, key: k"], "not under /tmp"),
    ] {
        let mut rendered = template();
        json_patch::merge(&mut rendered["spec"], &yaml(&format!("{{{spec}}}")));
        let entries: Vec<_> = entries.iter().map(|text| entry(text)).collect();
        let fault = pod(rendered, "p", &entries).unwrap_err().to_string();
        assert!(fault.contains(cause), "{fault}");
    }
}

#[test]
#[rustfmt::skip]
fn an_artifact_keeps_a_file_whole_or_line_by_line() {
    for (text, content, field, expected) in [
        ("file: /tmp/d/a.key, kind: Secret", &b"\xff"[..], "data", "{a.key: /w==}"),
        ("file: /tmp/a, kind: ConfigMap", b"hi", "binaryData", "{a: aGk=}"),
        ("envFile: /tmp/e, kind: Secret", b"A=hi", "data", "{A: aGk=}"),
        ("envFile: /tmp/e, kind: ConfigMap", b"\xEF\xBB\xBF# c\r\n\n  A=\"b=c\" \r\nB=", "data", "{A: '\"b=c\" ', B: ''}"),
    ] {
        assert_eq!(artifact(&entry(text), "n", content).unwrap()[field], yaml(expected));
    }
    let env = entry("envFile: /tmp/e, kind: Secret");
    assert_eq!(artifact(&env, "n", b"A=1\nmarker").unwrap_err().to_string(), "/tmp/e: line 2 is not KEY=VALUE");
    assert!(artifact(&env, "n", &vec![b'\n'; MAX_FILE as usize + 1]).unwrap_err().to_string().contains("limit"));
}
