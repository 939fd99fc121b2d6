//! Reaching a cluster. Where kubectl takes a kubeconfig, it is run beside kadenz.

mod busy;
mod certificates;
mod oidc;
mod plugins;
mod proxies;
mod relays;
mod timeouts;

use kadenz_tests::*;

/// The test's kubeconfig as it was at first. Each `write` starts from that.
struct Kubeconfig<'a> {
    t: &'a Test,
    original: Value,
}

impl<'a> Kubeconfig<'a> {
    fn of(t: &'a Test) -> Self {
        Self {
            t,
            original: serde_json::from_slice(&std::fs::read(&t.kubeconfig).unwrap()).unwrap(),
        }
    }

    /// A token that the sandbox accepts.
    fn token(&self) -> &str {
        self.original.text("/users/0/user/token")
    }

    /// Makes `kube/config` the kubeconfig. `cluster` is laid over the sandbox's fields, and `user`
    /// replaces its user. Null leaves either as it is.
    fn write(&self, cluster: Value, user: Value) {
        let mut config = self.original.clone();
        for (field, value) in cluster.as_object().into_iter().flatten() {
            config["clusters"][0]["cluster"][field] = value.clone();
        }
        if !user.is_null() {
            config["users"][0]["user"] = user;
        }
        self.t.env("KUBECONFIG", self.t.write("kube/config", config.to_string()));
    }
}

/// A read that needs a working login.
#[track_caller]
fn get(t: &Test) -> Output {
    t.kadenz("get instances")
}

#[track_caller]
fn kubectl_get(t: &Test) -> Output {
    t.kubectl("get --raw /api/v1/namespaces/$NS/configmaps")
}

#[track_caller]
fn both_connect(t: &Test) {
    kubectl_get(t).ok();
    get(t).ok();
}

/// A command with writes, a Lease and watches.
#[track_caller]
fn apply(t: &Test, flags: &str) -> Output {
    t.write("app/web.yaml", deployment("web", ""));
    t.kadenz(format!("apply ./app --instance a {flags}"))
}

#[test]
fn a_token_file_may_be_relative_and_end_in_a_newline() {
    let t = Test::new();
    let config = Kubeconfig::of(&t);
    t.write("kube/secrets/token", format!("{}\n", config.token()));
    config.write(Value::Null, json!({"tokenFile": "secrets/token", "token": "stale"}));
    both_connect(&t);
}

#[test]
fn a_list_of_kubeconfigs_is_merged_and_each_has_its_own_folder() {
    let t = Test::new();
    let config = Kubeconfig::of(&t);
    t.write("user/token", config.token());
    t.write("user/config", "users: [{name: test, user: {tokenFile: token}}]");
    t.write("empty", "");
    config.write(Value::Null, json!({"token": "overridden"}));
    t.env("KUBECONFIG", "absent::empty:user/config:kube/config");
    both_connect(&t);
}

#[test]
fn a_user_may_act_as_another_in_groups() {
    let t = Test::new();
    let config = Kubeconfig::of(&t);
    let mut user = json!({"token": config.token(), "as": "jo", "as-uid": "7", "as-user-extra": {"a/b": ["c"]}});
    config.write(Value::Null, user.clone());
    get(&t).exits(1).err("\"jo\"");
    user["as-groups"] = json!(["system:masters"]);
    config.write(Value::Null, user);
    both_connect(&t);
}

#[test]
fn a_server_may_have_a_path_or_lack_a_scheme() {
    let t = Test::new();
    let config = Kubeconfig::of(&t);
    let flags = "proxy --address 127.0.0.1 --port 0 --api-prefix /clusters/c-1/";
    let mut gateway = Process::start(&mut t.command("kubectl", flags));
    let said = gateway.wait_says("\n").all();
    let address = said.split_whitespace().last().unwrap();
    config.write(json!({"server": format!("http://{address}/clusters/c-1/")}), Value::Null);
    t.kubectl("get configmaps").ok();
    apply(&t, "").ok();

    config.write(json!({"server": t.server().trim_start_matches("https://")}), Value::Null);
    get(&t).ok();
}

#[test]
fn no_error_or_log_shows_a_secret_of_the_kubeconfig() {
    let t = Test::new();
    let config = Kubeconfig::of(&t);
    let closed = relays::closed_port();
    let exec = |script: &str| {
        let variables = json!([{"name": "PASSWORD", "value": "s3cret"}]);
        json!({"exec": {"apiVersion": "v1", "command": "sh", "args": ["-c", script], "env": variables}})
    };
    let pem = "-----BEGIN PRIVATE KEY-----\ns3cret\n-----END PRIVATE KEY-----";
    let certificate = config.original.text("/clusters/0/cluster/certificate-authority-data");
    for (cluster, user, cause) in [
        (json!({"server": format!("https://me:s3cret@{closed}")}), Value::Null, "cannot reach"),
        (json!({"server": "https://me:s3cret@[bad"}), Value::Null, "`server` is not"),
        (json!({"proxy-url": format!("http://me:s3cret@{closed}")}), Value::Null, "the proxy 127"),
        (json!({"proxy-url": format!("ftp://me:s3cret@{closed}")}), Value::Null, "socks5"),
        (Value::Null, json!({"token": "s3cret"}), "refused the credentials"),
        (Value::Null, json!({"token": "s3cret\n\u{1}"}), "control character"),
        (Value::Null, json!({"token": ["s3cret"]}), "not valid there"),
        (Value::Null, json!({"username": "me", "password": "s3cret"}), "refused the credentials"),
        (
            Value::Null,
            json!({"client-certificate-data": certificate, "client-key-data": pem}),
            "not base64",
        ),
        (
            Value::Null,
            json!({"client-certificate-data": certificate, "client-key": pem}),
            "`client-key`",
        ),
        (
            Value::Null,
            json!({"auth-provider": {"name": "gcp", "config": {"access-token": "s3cret"}}}),
            "gcp",
        ),
        (Value::Null, exec("echo s3cret; exit 7"), "exit status: 7"),
        (Value::Null, exec("echo s3cret"), "ExecCredential"),
    ] {
        config.write(cluster, user);
        t.kadenz("get instances -v 9").err(cause).err("hint:").lacks("s3cret");
    }
}
