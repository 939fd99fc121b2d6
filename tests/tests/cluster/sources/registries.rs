//! Installing from Helm repositories, and from `oci://` with a real registry on loopback.

use kadenz_tests::*;

use super::*;

/// `me`, with the password `hunter2`.
pub const HTPASSWD: &str = "me:$2a$10$1qPit.RvpINSot.yw8BNpOBibII3DoYe9F778XnSDTDHI4cY3I9Zm";

/// A registry, and its address. `more` ends its configuration.
pub fn registry(t: &Test, more: &str) -> (Process, String) {
    let base =
        "version: 0.1\nhttp: {addr: '127.0.0.1:0'}\nstorage: {filesystem: {rootdirectory: data}}";
    t.write("registry.yaml", format!("{base}\n{more}"));
    let mut registry = Process::start(&mut t.command("docker-registry", "serve registry.yaml"));
    let log = registry.wait_says("listening on ").all();
    let host = log.split_once("listening on ").unwrap().1.split('"').next().unwrap().to_owned();
    (registry, host)
}

#[test]
fn a_pushed_package_and_its_chart_install_from_a_registry() {
    let t = Test::new();
    let (_registry, host) = registry(&t, "");
    let push_chart = |version: &str| {
        t.run("helm", format!("package web --version {version}")).ok();
        t.run("helm", format!("push --plain-http web-{version}.tgz oci://{host}/charts")).ok();
    };
    chart(&t, "web", &config_map("{{ .Release.Name }}", "version: {{ .Chart.Version }}"));
    ["1.2.0", "2.0.0"].into_iter().for_each(push_chart);
    t.kadenz(format!("install oci://{host}/charts/web --instance newest")).ok();
    assert_eq!(t.get("cm/newest").data("version"), "2.0.0");

    let needs = format!(
        "dependencies: [{{name: web, helm: {{chart: 'oci://{host}/charts/web'}}, version: ^1.0}}]"
    );
    t.package("shop", &needs, &[("c.yaml.hbs", &config_map("\"{{Name}}\"", ""))]);
    t.kadenz("lock shop").ok();
    push_chart("1.3.0");
    t.kadenz("install ./shop --instance locked --locked").ok();
    assert_eq!(t.get("cm/locked-web").data("version"), "1.2.0");

    t.kadenz(format!("package push shop oci://{host}/stacks/shop")).ok();
    t.kadenz(format!("install oci://{host}/stacks/shop:1.0.0 --instance pulled")).ok();
    assert!(t.exists("cm/pulled"));
    assert_eq!(t.get("cm/pulled-web").data("version"), "1.2.0");
}

#[test]
fn a_credential_helper_gives_the_login() {
    let t = Test::offline();
    t.write("htpasswd", HTPASSWD);
    let (_registry, host) = registry(&t, "auth: {htpasswd: {realm: test, path: htpasswd}}");
    t.write(
        "../bin/docker-credential-good",
        "#!/bin/sh\ncat >/dev/null\necho '{\"Username\": \"me\", \"Secret\": \"hunter2\"}'",
    );
    t.write("../bin/docker-credential-bad", "#!/bin/sh\ncat >/dev/null\necho hunter2\nexit 1");
    t.package("shop", "", &[("c.yaml.hbs", &config_map("shop", ""))]);
    let push = |config: &str| {
        t.write("../home/.docker/config.json", config);
        t.kadenz(format!("package push shop oci://{host}/shop"))
    };
    push(r#"{"credsStore": "good"}"#).ok();
    push(&format!(r#"{{"credsStore": "bad", "credHelpers": {{"{host}": "good"}}}}"#)).ok();
    let said = push(r#"{"credsStore": "bad"}"#).all();
    assert!(said.contains("docker-credential-bad failed") && !said.contains("hunter2"), "{said}");
}

#[test]
fn a_chart_is_installed_and_upgraded_by_its_name_in_a_helm_repository() {
    let t = Test::new();
    chart(&t, "web", &config_map("{{ .Release.Name }}", "version: {{ .Chart.Version }}"));
    for version in ["1.2.0", "2.0.0", "3.0.0-rc.1"] {
        t.run("helm", format!("package web --version {version} -d www")).ok();
    }
    t.run("helm", "repo index www").ok();
    t.kadenz("repo add team ./www").ok();
    let found = t.kadenz("search --repo team").ok().all();
    assert!(found.contains("CHART VERSION") && found.contains("2.0.0"), "{found}");

    // The folder ./web, which has another version, is passed over.
    let rendered = t.kadenz("render web --repo team").ok().all();
    assert!(rendered.contains("version: 2.0.0"), "{rendered}");
    t.kadenz("install web --repo team --version 1.x --instance site").ok();
    assert_eq!(t.get("cm/site").data("version"), "1.2.0");
    t.kadenz("upgrade team/web --instance site").ok();
    assert_eq!(t.get("cm/site").data("version"), "2.0.0");
}
