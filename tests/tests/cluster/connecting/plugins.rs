//! Credentials from an `exec` plugin.

use super::certificates::{Gateway, Identity};
use super::*;
use crate::chaos::proxy::{Fault, Proxy};

const VERSION: &str = "client.authentication.k8s.io/v1";

/// Writes a plugin that gives each of `statuses` in turn, and the last from then on. It adds a
/// line to the file `runs` each time. Gives the user who calls it.
fn plugin(t: &Test, statuses: &[Value]) -> Value {
    let answer = |status| {
        format!("{}\n", json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status}))
    };
    t.write("answers", statuses.iter().map(answer).collect::<String>());
    t.write("runs", "");
    let script = "#!/bin/sh\nprintf '%s' \"$KUBERNETES_EXEC_INFO\" > info\necho \"$1 $TEAM\" >> runs\n\
                  head -n \"$(wc -l < runs)\" answers | tail -n 1\n";
    t.write("kube/bin/login", script);
    json!({"exec": {
        "apiVersion": VERSION, "command": "./bin/login", "args": ["two words"],
        "env": [{"name": "TEAM", "value": "shop"}], "interactiveMode": "IfAvailable",
    }})
}

fn runs(t: &Test) -> usize {
    t.read("runs").lines().count()
}

#[test]
fn a_plugin_runs_once_for_a_command_and_is_told_what_kubectl_tells_it() {
    let t = Test::new();
    let config = Kubeconfig::of(&t);
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(10);
    let mut user = plugin(&t, &[json!({"token": config.token(), "expirationTimestamp": soon})]);
    user["exec"]["provideClusterInfo"] = true.into();
    let extension =
        json!({"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}});
    config.write(json!({"tls-server-name": "localhost", "extensions": [extension]}), user);

    apply(&t, "--wait-for-namespace").ok();
    assert_eq!(t.read("runs"), "two words shop\n");
    let told = || serde_json::from_str::<Value>(&t.read("info")).unwrap();
    let by_kadenz = told();
    kubectl_get(&t).ok();
    assert_eq!(by_kadenz, told());
}

#[test]
fn a_plugin_runs_again_once_its_credential_has_expired() {
    let t = Test::new();
    let config = Kubeconfig::of(&t);
    let expired = json!({"token": config.token(), "expirationTimestamp": "2020-01-01T00:00:00Z"});
    config.write(Value::Null, plugin(&t, &[expired, json!({"token": config.token()})]));
    get(&t).ok();
    assert_eq!(runs(&t), 2);
}

#[test]
fn a_write_that_meets_a_401_is_sent_again_with_a_new_token() {
    let t = Test::new();
    let (config, proxy) = (Kubeconfig::of(&t), Proxy::start(&t));
    let account = t.account("first", "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");
    let account: Value = serde_json::from_slice(&std::fs::read(account).unwrap()).unwrap();
    let tokens = [account.text("/users/0/user/token"), config.token()];
    let user = plugin(&t, &tokens.map(|token| json!({"token": token})));
    config.write(json!({"server": format!("http://{}", proxy.address)}), user);

    proxy.inject(|call| if call.write == Some(0) { Fault::Refuse(401) } else { Fault::None });
    apply(&t, "").ok();
    assert_eq!((proxy.injected(), runs(&t)), (1, 2));
}

#[test]
fn a_new_certificate_from_a_plugin_is_shown_on_new_connections() {
    let t = Test::new();
    let (config, gateway) = (Kubeconfig::of(&t), Gateway::start(&t));
    let [old, new] = [(); 2].map(|()| Identity::new(&rcgen::PKCS_ECDSA_P256_SHA256));
    let status = |it: &Identity, token| json!({"token": token, "clientCertificateData": it.certificate, "clientKeyData": it.key});
    let user = plugin(&t, &[status(&old, "revoked"), status(&new, config.token())]);
    config.write(gateway.cluster.clone(), user);
    get(&t).ok();
    assert_eq!((gateway.relay.seen(), runs(&t)), (vec![old.noted, new.noted], 2));
}

#[test]
fn a_plugin_that_cannot_help_is_explained_and_one_that_is_not_needed_is_not_run() {
    let t = Test::new();
    let config = Kubeconfig::of(&t);
    let user = plugin(&t, &[json!({"token": "revoked"})]);
    let with = |field: &str, value: &str| {
        let mut user = user.clone();
        user["exec"][field] = value.into();
        user["exec"]["installHint"] = "ask the platform team".into();
        config.write(Value::Null, user);
    };
    with("command", "no-such-plugin");
    get(&t).exits(1).err("no-such-plugin is not installed").err("hint: ask the platform team");
    with("interactiveMode", "Always");
    get(&t).exits(1).err("needs a terminal");

    config.write(Value::Null, json!({"token": config.token(), "exec": user["exec"]}));
    both_connect(&t);
    assert_eq!(runs(&t), 0);

    with("interactiveMode", "Never");
    get(&t).exits(1).err("refused the credentials");
    assert_eq!(runs(&t), 2);
}
