//! The controller's image pulls from a git server in the cluster.

use std::env;

use kadenz_tests::*;

use crate::{busybox, cluster, show};

const SSHD_CONFIG: &str = "Port 2222
HostKey /keys/host_key
AuthorizedKeysFile /keys/identity.pub
StrictModes no
PidFile none
SetEnv PATH=/usr/local/bin
";

/// Serves the empty repository `/tmp/repo` at `git:2222`, and makes the Secret `login` for it.
fn git_server(t: &Test) {
    for key in ["host_key", "identity"] {
        t.run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", key]).ok();
    }
    t.write("sshd_config", SSHD_CONFIG);
    t.write("known_hosts", format!("[git.$NS.svc]:2222 {}", t.read("host_key.pub")));
    t.kubectl("create secret generic keys --from-file host_key,identity.pub,sshd_config").ok();
    t.kubectl("create secret generic login --from-file identity,known_hosts").ok();

    let mut server = busybox("git", "");
    server["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "keys", "secret": {"secretName": "keys"}}]);
    server["spec"]["template"]["spec"]["containers"] = json!([{
        "name": "git",
        "image": env::var("KADENZ_E2E_GIT_IMAGE").unwrap(),
        "args": ["-f", "/keys/sshd_config"],
        "volumeMounts": [{"name": "keys", "mountPath": "/keys"}],
        "readinessProbe": {"tcpSocket": {"port": 2222}, "periodSeconds": 1},
    }]);
    t.apply(server);
    t.kubectl("expose deployment git --port 2222").ok();
    t.kubectl("rollout status deployment/git --timeout 3m").ok();
    t.kubectl("exec deploy/git -- git init --bare --initial-branch main /tmp/repo").ok();
}

#[test]
#[ignore = "needs real pods: make e2e-kind"]
fn the_image_pulls_a_stack_over_ssh_and_follows_a_second_commit() {
    let t = cluster();
    git_server(&t);
    let push = |greeting: &str| {
        t.write(
            "repo/web/web.yaml",
            busybox("web", &format!("echo {greeting}; sleep 3600")).to_string(),
        );
        let commit = t.push("repo");
        let through_kubectl = "'ext::kubectl exec -i deploy/git -- git %s /tmp/repo'";
        t.git("repo", &format!("-c protocol.ext.allow=always push {through_kubectl} main"));
        format!("main@sha1:{commit}")
    };
    let wait_applied = |revision: &str| {
        show(t.kubectl(format!(
            "wait stack/shop --timeout 3m --for jsonpath={{.status.appliedRevision}}={revision}"
        )));
    };

    t.write("repo/web/kustomization.yaml", "resources: [web.yaml]");
    t.write("repo/chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\n");
    t.write("repo/chart/templates/a.yaml", config_map("after", ""));
    let parts =
        "[{name: web, kustomize: ../web}, {name: after, helm: {chart: ../chart}, needs: [web]}]";
    t.package("repo/shop", &format!("dependencies: {parts}"), &[]);
    let first = push("first");
    // The Service may take a moment to lead anywhere, which the controller waits out.
    show(t.kadenz("stack create shop ssh://git@git.$NS.svc:2222/tmp/repo//shop --secret login --interval 2s --no-wait"));
    wait_applied(&first);
    assert!(t.exists("cm/after"));

    wait_applied(&push("second"));
    wait_until("the new pod speaks", || t.kubectl("logs deploy/web").stdout.contains("second"));
    show(t.kadenz("history --instance shop"));
    show(t.kadenz("stack delete shop --deletion-policy uninstall"));
    assert!(!t.exists("deploy/web"));
}
