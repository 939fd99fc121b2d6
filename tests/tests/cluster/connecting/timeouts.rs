//! `--timeout` ends a command wherever it is stuck.

use std::net::TcpListener;

use super::*;
use crate::chaos::proxy::{Fault, Proxy};

const LIMIT: &str = "--timeout 5s";

/// A program that hangs in a child of its own, and notes both processes in the file `pids`.
fn hanging(t: &Test) -> String {
    format!("sleep 600 >/dev/null 2>&1 & echo $$ $! > {}/pids; wait\n", t.dir.display())
}

#[track_caller]
fn wait_until_killed(t: &Test) {
    let pids = t.read("pids");
    assert_eq!(pids.split_whitespace().count(), 2);
    for pid in pids.split_whitespace() {
        let stat = || std::fs::read_to_string(format!("/proc/{pid}/stat"));
        wait_until("the process has ended", || stat().ok().is_none_or(|it| it.contains(") Z ")));
    }
}

#[test]
fn a_download_is_cut_short_and_the_report_is_still_printed() {
    let t = Test::offline();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/app-1.0.0.tgz", silent.local_addr().unwrap());
    let output = t.kadenz(format!("install {url} -o json --timeout 1s"));
    let output = output.exits(3).err("timed out after 1s: still loading");
    assert_eq!(output.json(), json!({"changed": false, "actions": []}));
}

#[test]
fn a_read_that_blocks_is_cut_short_and_a_shells_own_child_is_spared() {
    let t = Test::offline();
    let script = r#"
        mkfifo values
        (sleep 600 & echo $! > pid; exec kadenz update --instance a -P values --timeout 1s) || echo "exit $?"
        cat "/proc/$(cat pid)/stat"
        kill "$(cat pid)""#;
    t.sh(script).ok().err("timed out after 1s").out("exit 3").out("(sleep) S ");
}

#[test]
fn a_plugin_is_killed_with_its_children() {
    let t = Test::new();
    let exec = json!({"apiVersion": "v1", "command": "sh", "args": ["-c", hanging(&t)]});
    Kubeconfig::of(&t).write(Value::Null, json!({"exec": exec}));
    t.write("app/a.yaml", config_map("a", ""));
    for verb in ["apply ./app --instance a", "plan status a --wait"] {
        t.kadenz(format!("{verb} {LIMIT}")).exits(3).err("still connecting");
        wait_until_killed(&t);
    }
}

#[test]
fn helm_is_killed_during_the_check_and_nothing_is_written() {
    let t = Test::new();
    t.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    t.write("chart/templates/a.yaml", config_map("a", ""));
    let real = t.sh("command -v helm").ok().all();
    let script =
        format!("#!/bin/sh\n[ \"$1\" = version ] && exec {} \"$@\"\n{}", real.trim(), hanging(&t));
    let stub = t.write("bin/helm", script);
    let path = t.sh("printenv PATH").ok().all();
    t.env("PATH", format!("{}:{}", stub.parent().unwrap().display(), path.trim()));

    t.kadenz(format!("install ./chart --instance a {LIMIT}")).exits(3).err("still checking");
    wait_until_killed(&t);
    t.audit().no_writes();
    assert_eq!(t.sh("ls -A \"$TMPDIR\"").ok().all(), "");
}

#[test]
fn a_server_that_falls_silent_or_asks_for_a_long_pause_holds_nothing_up() {
    for fault in [Fault::Ignore, Fault::Throttle(600)] {
        let t = Test::new();
        let proxy = Proxy::start(&t);
        let mut has_lease = false;
        proxy.inject(move |call| {
            let takes_lease = call.write.is_some() && call.line.contains("/leases");
            let fault = if has_lease { fault } else { Fault::None };
            has_lease |= takes_lease;
            fault
        });
        t.env("KUBECONFIG", &proxy.kubeconfig);
        let output = apply(&t, &format!("-o json {LIMIT}")).exits(3).err("timed out after 5s");
        assert!(output.json()["actions"].is_array());
    }
}

#[test]
fn the_wait_for_anothers_lease_counts() {
    let t = Test::new();
    t.apply(json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "kadenz.a"},
        "spec": {
            "holderIdentity": "elsewhere", "leaseDurationSeconds": 600,
            "renewTime": format!("{:.6}", jiff::Timestamp::now()),
        },
    }));
    apply(&t, LIMIT).exits(3).err("timed out after 5s");
    assert!(!t.exists("deploy/web"));
}
