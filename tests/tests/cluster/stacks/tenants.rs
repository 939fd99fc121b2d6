//! Stacks under `--multi-tenant` and `--allow-source`.

use super::registries::push_artifact;
use super::*;
use crate::sources::registries::registry;
use crate::tenants::granted_account;

/// What the manual lists for a Stack's account, and what the test's repository makes.
const RIGHTS: &str = "
- {apiGroups: [kudo.dev], resources: [instances, operators, operatorversions], verbs: [get, list, create, update, patch, delete]}
- {apiGroups: [''], resources: [secrets, configmaps], verbs: [get, list, create, update, patch, delete]}";

#[test]
fn a_stack_acts_as_its_account() {
    let site = Site::with("--multi-tenant --allow-source $GIT");
    let t = &site.t;
    site.create("").exits(1).err("only Stacks that name a ServiceAccount");
    assert!(site.server.log().is_empty());

    t.kubectl("create secret generic login --from-literal bearerToken=hunter2").ok();
    t.account("nobody", "[]");
    t.patch(
        STACK,
        "{spec: {serviceAccountName: nobody, source: {git: {secretRef: {name: login}}}}}",
    );
    site.sync().exits(1).err("cannot read the Secret login").err("nobody");
    t.patch(STACK, "{spec: {source: {git: {secretRef: {name: ../../$NS-b/secrets/login}}}}}");
    site.sync().exits(1).err("not the name of a Secret");

    granted_account(t, "deployer", RIGHTS);
    t.patch(
        STACK,
        "{spec: {serviceAccountName: deployer, source: {git: {secretRef: {name: login}}}}}",
    );
    site.sync().ok();
    let made = t.audit().writes().matching("create instance/shop").requests;
    assert_eq!(
        Vec::from_iter(made.iter().map(|it| it.user.rsplit(':').next().unwrap())),
        ["deployer"]
    );

    let neighbour = t.namespace("$NS-b");
    t.write(
        "repo/shop/b.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: $NS-b}}",
    );
    t.push("repo");
    t.kadenz("stack sync shop --no-wait").ok();
    t.wait_for("instance/shop", |it| it["status"].to_string().contains("deployer\\\" cannot"));
    assert!(!neighbour.exists("cm/b"));
}

#[test]
fn with_no_source_listed_a_tenant_fetches_nothing() {
    let site = Site::with("--multi-tenant");
    granted_account(&site.t, "deployer", RIGHTS);
    site.create("--service-account deployer").exits(1).err("--allow-source");
    assert!(site.server.log().is_empty());
}

#[test]
fn redirects_charts_and_dependencies_must_be_listed_too() {
    let site = Site::with(
        "--multi-tenant --allow-source $GIT/repo --allow-source $GIT/www --allow-source $GIT/moved",
    );
    let (t, url) = (&site.t, &site.server.url);
    let other = GitServer::start(t);
    granted_account(t, "deployer", RIGHTS);
    publish_chart(t);
    site.server.set(|rules| rules.redirects.push(("/moved".into(), format!("{}/www", other.url))));
    site.create("--service-account deployer").ok();
    let first = t.git("repo", "rev-parse HEAD");

    t.git("repo", "rm -r --quiet shop");
    let host = other.url.trim_start_matches("http://");
    for source in [
        format!("helm: {{chart: web, repo: '{}/www'}}", other.url),
        format!("helm: {{chart: web, repo: '{url}/moved'}}"),
        format!("helm: {{chart: 'oci://{host}/web'}}"),
        format!("package: '{}/www/web-1.0.0.tgz'", other.url),
        format!("package: 'git+{url}/repo-b'"),
        format!("package: 'git+{url}/moved'"),
        format!("package: 'ssh://git@{host}/repo?commit={first}'"),
    ] {
        bundle(t, "repo/shop", &format!("- {{name: web, {source}}}"));
        site.refuses().err("is not among the sources that the controller allows");
    }

    // The index is allowed, and lists an archive that is not.
    t.run("helm", format!("repo index www --url {}/www", other.url)).ok();
    bundle(t, "repo/shop", &format!("- {{name: web, helm: {{chart: web, repo: '{url}/www'}}}}"));
    site.refuses().err("is not among the sources");
    assert!(other.log().is_empty(), "{:?}", other.log());
}

#[test]
fn a_registry_may_not_send_its_client_on_to_another_server() {
    let t = Test::new();
    let storage = GitServer::start(&t);
    let redirect = format!(
        "middleware: {{storage: [{{name: redirect, options: {{baseurl: '{}'}}}}]}}",
        storage.url
    );
    let (_registry, host) = registry(&t, &redirect);
    t.write("files/app.yaml", config_map("app", ""));
    push_artifact(&t, &host, "files", "latest");

    let _controller =
        t.controller_with(format!("--watch-namespace $NS --allow-source oci://{host}/team"));
    t.kadenz(format!("stack create shop oci://{host}/team/shop"))
        .exits(1)
        .err(&storage.url)
        .err("is not among the sources");
    t.kadenz(format!("stack create other oci://{host}/others/shop"))
        .exits(1)
        .err("is not among the sources");
    assert!(storage.log().is_empty());
}
