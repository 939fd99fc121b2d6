//! Logins, certificates, SSH keys and age keys, and where they never go.

use super::*;
use crate::environments::{KEY, encrypt};

#[test]
fn https_takes_an_authority_and_a_login_and_notices_a_new_password() {
    let t = Test::new();
    let (server, mut controller) =
        (GitServer::start_tls(&t), t.controller_with("--watch-namespace $NS -v 9"));
    server.set(|rules| rules.demand_login("me:hunter2"));
    release(&t, "1");
    let secret = |keys: &str| {
        t.sh(&format!("kubectl create secret generic login {keys} --dry-run=client -o yaml | kubectl replace --force -f -")).ok();
    };

    let create =
        format!("stack create shop {}/repo//shop --secret login --interval 1s", server.url);
    t.kadenz(create).exits(1).err("there is no Secret login");
    secret("--from-literal username=me --from-literal password=hunter2");
    t.kadenz("stack sync shop").exits(1).err("not trusted").err("ca.crt");
    secret("--from-file ca.crt --from-literal username=me --from-literal password=hunter3");
    t.kadenz("stack sync shop").exits(1).err("HTTP 401").err("secretRef");
    t.write("password", "hunter2\n");
    secret("--from-file ca.crt --from-literal username=me --from-file password");
    t.kadenz("stack sync shop").ok();

    secret("--from-file ca.crt --from-literal bearerToken=hunter4");
    server.set(|rules| rules.demand_token("hunter4"));
    wait_applied(&t, &on_main(&release(&t, "2")));
    for secret in ["hunter", "bWU6aHVudGVy"] {
        assert_never_told(&t, &mut controller, secret);
    }

    let inline = server.url.replace("://", "://me:hunter2@");
    t.kadenz(format!("stack create other {inline}/repo")).exits(2).err("Secret").lacks("hunter2");
}

#[test]
fn a_login_goes_only_to_its_own_address() {
    let site = Site::new();
    let t = &site.t;
    let (mirror, charts) = (GitServer::start(t), GitServer::start(t));
    publish_chart(t);
    site.server.set(|rules| {
        rules.demand_login("me:git");
        rules.redirects.push(("/repo".into(), format!("{}/repo.git", mirror.url)));
    });
    t.git("repo", "rm -r --quiet shop");
    bundle(
        t,
        "repo/shop",
        &format!("- {{name: web, helm: {{chart: web, repo: '{}/www'}}}}", charts.url),
    );
    t.push("repo");
    for name in ["git", "charts"] {
        t.kubectl(format!(
            "create secret generic {name} --from-literal username=me --from-literal password={name}"
        ))
        .ok();
    }

    charts.set(|rules| rules.demand_login("me:charts"));
    site.create("--secret git").exits(1).err("HTTP 401").err("spec.repositories");
    assert!(
        !mirror.log().is_empty()
            && mirror.log().iter().chain(&charts.log()).all(|it| !it.has_login)
    );

    let login = json!({"url": format!("{}/www", charts.url), "secretRef": {"name": "charts"}});
    t.patch(STACK, json!({"spec": {"repositories": [login]}}));
    site.sync().ok();
    assert!(t.exists("cm/shop-web"));
}

#[test]
fn ssh_checks_the_host_and_uses_only_the_secrets_key() {
    for passes_version in [true, false] {
        let t = Test::new();
        let (server, mut controller) = (SshServer::start(&t, passes_version), t.controller());
        release(&t, "1");
        t.run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", "stranger"]).ok();
        let known = t.read("known_hosts");
        let secret = |identity: &str, known_hosts: &str| {
            let data = json!({"identity": identity, "known_hosts": known_hosts});
            t.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": data}));
            t.kadenz("stack sync shop")
        };

        t.kadenz(format!("stack create shop {}/repo.git//shop", server.url))
            .exits(1)
            .err("known_hosts");
        t.patch(STACK, "{spec: {source: {git: {secretRef: {name: key}}}}}");
        let identity = t.read("identity");
        secret(&identity, "").exits(1).err("no key known_hosts");
        let changed = known.replace(&t.read("host_key.pub"), &t.read("stranger.pub"));
        for hosts in [changed, format!("elsewhere {}", t.read("host_key.pub"))] {
            secret(&identity, &hosts).exits(1).err("host key is not among the known hosts");
        }
        secret(&t.read("stranger"), &known).exits(1).err("Permission denied");
        secret("nonsense", &known).exits(1).err("private key cannot be read");
        assert!(!t.exists("instance/shop"));

        secret(identity.trim().replace('\n', "\r\n").as_str(), &known).ok();
        release(&t, "2");
        t.kadenz("stack sync shop").ok();
        assert_eq!(running(&t), "2");
        assert_never_told(&t, &mut controller, identity.lines().nth(3).unwrap());
    }
}

#[test]
fn the_controller_decrypts_sops_files_with_the_stacks_key_alone() {
    let t = Test::new();
    // The controller's own key is not the Stack's.
    t.env("SOPS_AGE_KEY_FILE", project(KEY));
    let mut site = Site { controller: t.controller(), server: GitServer::start(&t), t };
    let t = &site.t;
    let secret =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: plain}\nstringData: {key: hunter2}";
    encrypt(t, "repo/keys/secret.yaml", secret, "--encrypted-regex stringData");
    encrypt(t, "repo/shop/values.sops.yaml", "key: hunter3", "");
    chart(
        t,
        "repo/web",
        "1.0.0",
        &secret.replace("plain", "web").replace("hunter2", " {{ .Values.key }} "),
    );
    bundle(
        t,
        "repo/shop",
        "- {name: keys, manifests: ../keys}\n- {name: web, helm: {chart: ../web}, valuesFiles: [values.sops.yaml]}",
    );
    let commit = t.push("repo");

    site.create("--approval manual").exits(1).err("is encrypted for age1").err("spec.decryption");
    t.kubectl(format!("create secret generic age --from-file identity.agekey={}", project(KEY)))
        .ok();
    t.patch(STACK, "{spec: {decryption: {secretRef: {name: age}}}}");
    site.sync().exits(4);
    for secret in ["hunter", "aHVudGVy", "AGE-SECRET"] {
        assert_never_told(t, &mut site.controller, secret);
    }

    t.kadenz(format!("stack approve shop {commit}")).ok();
    assert_eq!(
        [t.get("secret/plain").data("key"), t.get("secret/web").data("key")],
        ["hunter2", "hunter3"]
    );
    assert_never_told(t, &mut site.controller, "hunter");
}

#[test]
fn a_new_age_key_does_not_end_the_hold_of_a_rollback() {
    let site = Site::new();
    let t = &site.t;
    t.git("repo", "rm -r --quiet shop");
    t.package(
        "repo/shop",
        "",
        &[("app.yaml.hbs", &config_map("app", "version: {{quote Params.V}} "))],
    );
    t.params("repo/shop", "[{name: V}]");
    t.write(
        "repo/shop/environments/prod.yaml",
        "apiVersion: kadenz.dev/v1\nparameterFiles: [prod/v.yaml]",
    );
    let release = |version: &str| {
        encrypt(t, "repo/shop/environments/prod/v.yaml", &format!("V: {version}"), "");
        t.push("repo");
    };
    t.kubectl(format!("create secret generic age --from-file a.agekey={}", project(KEY))).ok();
    release("first");
    site.create("--env prod --decryption-secret age").ok();
    release("second");
    site.sync().ok();
    assert_eq!(running(t), "second");

    t.kadenz("rollback --instance shop").ok();
    wait_reason(t, "RolledBack");
    t.patch("secret/age", "{stringData: {b.agekey: '# To come.'}}");
    site.refuses().err("rolled back");
}
