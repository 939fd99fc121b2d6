//! A user's surroundings and slips: credential plugins, terminals, and the wrong kind of input.

use kadenz_tests::*;
use serde_json::{Value, json};

use crate::tenants::granted_account;

#[test]
fn manifests_cannot_replace_a_package_of_the_instances_name() {
    let t = Test::new();
    t.package("app", "", &[("data.yaml.hbs", &config_map("data", "k: v"))]);
    t.write("extra.yaml", config_map("extra", "k: v"));
    t.kadenz("install ./app --instance app").ok();
    t.kadenz("apply extra.yaml --instance app").exits(2).err("not of plain manifests");
    assert!(t.exists("cm/data") && !t.exists("cm/extra"));
}

#[test]
fn a_chart_refuses_parameters() {
    let t = Test::offline();
    t.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    t.write("web/templates/map.yaml", config_map("web", "k: v"));
    t.kadenz("render ./web -p replicas=7").exits(2).err("no parameter replicas").err("--set");
}

#[test]
fn an_exec_plugin_supplies_the_credentials() {
    let t = Test::new();
    t.write("map.yaml", config_map("a", "k: v"));
    t.kadenz("apply map.yaml --instance seen").ok();
    let rules = "[{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}]";
    let path = granted_account(&t, "reader", rules);
    let mut config: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let user = &mut config["users"][0]["user"];
    let version = "client.authentication.k8s.io/v1";
    let status = json!({"token": user["token"]});
    let answer = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
    let file = t.write("credential.json", answer.to_string());
    *user = json!({"exec": {
        "apiVersion": version, "command": "cat", "args": [file], "interactiveMode": "Never",
    }});
    t.write("config", config.to_string());
    t.kadenz("get instances --kubeconfig config").ok().out("seen");
    t.write("credential.json", "");
    let refusal = t.kadenz("get instances --kubeconfig config").lacks("seen");
    assert!(refusal.stderr.contains("error:"), "{}", refusal.all());
}

#[test]
fn a_terminal_gets_a_live_tree_in_colour_unless_no_color_is_set() {
    let t = Test::new();
    t.env("TERM", "xterm");
    t.env("SHELL", "/bin/sh");
    let on_terminal = |prefix: &str, name: &str| {
        t.package(name, "", &[("web.yaml.hbs", &deployment(name, "2s"))]);
        let line = format!("stty rows 24 cols 100; {prefix} kadenz install ./{name}");
        t.run("script", ["-qec", line.as_str(), "/dev/null"]).ok().stdout
    };
    let has_colour = |text: &str| (31..=36).any(|code| text.contains(&format!("\x1b[{code}m")));
    for (prefix, name, coloured) in [("", "bright", true), ("NO_COLOR=1", "plain", false)] {
        let screen = on_terminal(prefix, name);
        let erases_lines = screen.contains("\x1b[2K");
        assert!(erases_lines && screen.contains(&format!("{name}-instance")), "{screen:?}");
        assert_eq!(has_colour(&screen), coloured, "{screen:?}");
    }
}
