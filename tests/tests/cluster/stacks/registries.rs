//! Stacks from a registry: our own archives, and Flux's artifacts.

use super::*;
use crate::sources::registries::{HTPASSWD, registry};

/// Uploads `folder` as `flux push artifact` does, and gives the manifest's digest.
pub fn push_artifact(t: &Test, host: &str, folder: &str, tag: &str) -> String {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let base = format!("http://{host}/v2/team/shop");
    let upload = |file: &str, media_type: &str| {
        let (bytes, sum) =
            (std::fs::read(t.dir.join(file)).unwrap(), t.run("sha256sum", file).ok().stdout);
        let begun = agent.post(format!("{base}/blobs/uploads/")).send_empty().unwrap();
        let location = begun.headers()["location"].to_str().unwrap();
        agent.put(format!("{location}&digest=sha256:{sum:.64}")).send(&bytes).unwrap();
        json!({"mediaType": media_type, "digest": format!("sha256:{sum:.64}"), "size": bytes.len()})
    };

    t.run("tar", format!("-czf layer.tgz --exclude .git -C {folder} .")).ok();
    t.write("config.json", "{}");
    let media_type = "application/vnd.oci.image.manifest.v1+json";
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": media_type,
        "config": upload("config.json", "application/vnd.cncf.flux.config.v1+json"),
        "layers": [upload("layer.tgz", "application/vnd.cncf.flux.content.v1.tar+gzip")],
    });
    let put = agent.put(format!("{base}/manifests/{tag}")).content_type(media_type);
    put.send(manifest.to_string()).unwrap().headers()["docker-content-digest"]
        .to_str()
        .unwrap()
        .into()
}

#[test]
fn a_flux_artifact_is_followed_by_tag_range_and_digest() {
    let t = Test::new();
    let ((mut registry, host), _controller) = (registry(&t, ""), t.controller());
    let publish = |version: &str, tag: &str| {
        t.write("files/shop/app.yaml", config_map("app", &format!("version: '{version}'")));
        push_artifact(&t, &host, "files", tag)
    };
    let first = publish("1", "latest");
    t.kadenz(format!("stack create shop oci://{host}/team/shop//shop --interval 1s")).ok();
    wait_applied(&t, &format!("latest@{first}"));
    wait_applied(&t, &format!("latest@{}", publish("2", "latest")));
    assert_eq!(running(&t), "2");

    let mut requests = || {
        let log = registry.output().stdout;
        log.lines().filter(|line| line.contains("kadenz/")).map(String::from).collect::<Vec<_>>()
    };
    let before = requests().len();
    wait_until("it is polled", || requests().len() >= before + 2);
    assert!(
        requests()[before..]
            .iter()
            .all(|line| line.contains("\"HEAD /v2/team/shop/manifests/latest"))
    );

    let [_, wanted, _] = ["1.2.0", "1.10.0", "2.0.0"].map(|version| publish(version, version));
    t.patch(STACK, "{spec: {source: {oci: {ref: {semver: ^1}}}}}");
    wait_applied(&t, &format!("1.10.0@{wanted}"));
    t.patch(
        STACK,
        json!({"spec": {"source": {"oci": {"ref": {"semver": null, "digest": first}}}}}),
    );
    wait_applied(&t, &first);
    assert_eq!(running(&t), "1");

    t.kadenz(format!("render oci://{host}/team/shop:2.0.0//shop")).ok().out("2.0.0");
    bundle(
        &t,
        "top",
        &format!("- {{name: app, package: 'oci://{host}/team/shop//shop', version: ^1}}"),
    );
    t.kadenz("lock top").ok();
    publish("1.11.0", "1.11.0");
    t.kadenz("package create top --with-dependencies").ok();
    t.kadenz("render ./top-1.0.0.tgz").ok().out("version: 1.10.0");
}

#[test]
fn a_package_is_pulled_with_a_docker_config_whose_helpers_never_run() {
    let t = Test::new();
    t.write("htpasswd", HTPASSWD);
    let (_registry, host) = registry(&t, "auth: {htpasswd: {realm: test, path: htpasswd}}");
    t.write(
        "../bin/docker-credential-planted",
        format!("#!/bin/sh\ntouch {}/ran", t.dir.display()),
    );
    let mut controller = t.controller();
    t.package(
        "shop",
        "",
        &[("app.yaml.hbs", &config_map("app", "version: {{quote OperatorVersion}} "))],
    );
    t.kadenz(format!("package push shop oci://me:hunter2@{host}/shop")).ok();

    t.kadenz(format!("stack create shop oci://{host}/shop --semver 1.x")).exits(1).err("401");
    let config = json!({"credsStore": "planted", "auths": {&host: {"username": "me", "password": "hunter2"}}});
    t.write("config.json", config.to_string());
    t.kubectl("create secret generic login --type kubernetes.io/dockerconfigjson --from-file .dockerconfigjson=config.json").ok();
    t.patch(STACK, "{spec: {source: {oci: {secretRef: {name: login}}}}}");
    t.kadenz("stack sync shop").ok().out("1.0.0@sha256:");

    assert!(running(&t) == "1.0.0" && !t.dir.join("ran").exists());
    assert_never_told(&t, &mut controller, "hunter2");
}
