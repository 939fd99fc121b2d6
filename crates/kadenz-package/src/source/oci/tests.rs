//! Registries: a scripted one for tokens and faults, and the real `docker-registry`.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::*;
use crate::source::testing::{folder, output_of, serve};

/// `me:hunter2`, in base64 and as a line of an htpasswd file.
const LOGIN: &str = "bWU6aHVudGVyMg==";
const HTPASSWD: &str = "me:$2a$10$1qPit.RvpINSot.yw8BNpOBibII3DoYe9F778XnSDTDHI4cY3I9Zm";
const HELPER: &str =
    "#!/bin/sh\n[ \"$1\" = get ] && echo '{\"Username\": \"me\", \"Secret\": \"hunter2\"}'";

/// A Docker configuration, beside a credential helper called `test`.
fn docker(config: &Value) -> (Store, TempDir) {
    let root = folder(&[("config.json", &config.to_string()), ("docker-credential-test", HELPER)]);
    let executable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(root.path().join("docker-credential-test"), executable).unwrap();
    (Store { folder: Some(root.path().into()), helpers: Some(root.path().into()) }, root)
}

/// A registry that wants a token, pages its tags, and sends `blob` from another server.
fn scripted(blob: &'static [u8]) -> String {
    let tokens = serve(|request| {
        let is_known = request.contains(LOGIN) || request.contains("refresh_token=refresh");
        match is_known && request.contains("scope=repository%3Ateam%2Fshop%3Apull&service=a%2Cb") {
            true => ("200 OK".into(), br#"{"access_token": "granted"}"#.into()),
            false => ("401 Unauthorized".into(), Vec::new()),
        }
    });
    let storage = serve(move |request| match request.contains("granted") {
        true => ("400 Bad Request".into(), Vec::new()),
        false => ("200 OK".into(), blob.into()),
    });
    serve(move |request| {
        let ok = |headers: &str, body: Value| {
            (format!("200 OK{headers}"), body.to_string().into_bytes())
        };
        let challenge =
            format!("www-authenticate: Bearer realm=\"http://{tokens}/token\",service=\"a,b\"");
        match request.split(' ').nth(1).unwrap().trim_start_matches("/v2/team/shop/") {
            _ if !request.contains("Bearer granted") => {
                (format!("401 Unauthorized\r\n{challenge}"), Vec::new())
            }
            "tags/list" => {
                ok("\r\nlink: <list?last=a>; rel=\"next\"", json!({"tags": ["1.9.0", "latest"]}))
            }
            "tags/list?last=a" => ok("", json!({"tags": ["1.10.0_b1", "2.0.0-rc.1"]})),
            "manifests/1.10.0_b1" => {
                ok("", json!({"layers": [{"mediaType": PACKAGE, "digest": digest_of(b"archive")}]}))
            }
            "manifests/image" => ok("", json!({"layers": []})),
            path if path.starts_with("blobs/") => {
                (format!("307 Moved\r\nlocation: http://{storage}/blob"), Vec::new())
            }
            _ => ("404 Not Found".into(), Vec::new()),
        }
    })
}

#[test]
fn each_kind_of_login_pulls_the_newest_release() {
    let host = scripted(b"archive");
    for config in [
        json!({"auths": {&host: {"auth": LOGIN}}}),
        json!({"auths": {format!("https://{host}/v2/"): {"username": "me", "password": "hunter2"}}}),
        json!({"auths": {&host: {"identitytoken": "refresh"}}}),
        json!({"auths": {&host: {}}, "credsStore": "test"}),
        json!({"credHelpers": {&host: "test"}, "credsStore": "absent"}),
    ] {
        let (store, _folder) = docker(&config);
        assert_eq!(
            pull_with(&format!("oci://{host}/team/shop"), None, store).unwrap(),
            b"archive",
            "{config}"
        );
    }
}

#[test]
fn a_failed_pull_says_why() {
    let host = scripted(b"tampered");
    let known = json!({"auths": {&host: {"auth": LOGIN}}});
    for (config, version, cause) in [
        (&known, "1.10.0+b1", "does not have the digest"),
        (&known, "3.0.0", "HTTP 404"),
        (&known, "image", "neither a kadenz package nor a Helm chart"),
        (&json!({"auths": {"other.example": {"auth": LOGIN}}}), "1.9.0", "docker login"),
        (&json!({"credsStore": "absent"}), "1.9.0", "docker-credential-absent is not on PATH"),
    ] {
        let (store, _folder) = docker(config);
        let error = format!(
            "{:?}",
            pull_with(&format!("oci://{host}/team/shop"), Some(version), store).unwrap_err()
        );
        assert!(error.contains(cause) && !error.contains(LOGIN), "{error}");
    }
}

struct Registry {
    host: String,
    process: Child,
    _storage: TempDir,
}

impl Registry {
    fn start() -> Self {
        let config = "version: 0.1\nhttp: {addr: '127.0.0.1:0'}\nstorage: {filesystem: {rootdirectory: data}}\n\
            auth: {htpasswd: {realm: test, path: htpasswd}}";
        let storage = folder(&[("config.yaml", config), ("htpasswd", HTPASSWD)]);
        let mut command = Command::new("docker-registry");
        command
            .args(["serve", "config.yaml"])
            .current_dir(storage.path())
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let mut process = command.spawn().expect("docker-registry is on PATH");
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let host = log.find_map(|line| {
            Some(line.split_once("listening on ")?.1.split('"').next()?.to_owned())
        });
        std::thread::spawn(move || log.count());
        Self { host: host.unwrap(), process, _storage: storage }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn a_real_registry_takes_and_gives_packages_and_charts() {
    let registry = Registry::start();
    let host = &registry.host;
    let (store, home) = docker(&json!({"auths": {host: {"auth": LOGIN}}}));
    let shop = format!("oci://{host}/team/shop");
    let refused = push_with(&shop, "1.0.0", b"old", Store::default()).unwrap_err();
    assert!(refused.to_string().contains("HTTP 401"), "{refused}");

    let old = push_with(&shop, "1.0.0", b"old", store.clone()).unwrap();
    let new = push_with(&shop, "1.1.0+b7", b"new", store.clone()).unwrap();
    assert_eq!(new.reference, format!("{shop}:1.1.0_b7"));
    assert_eq!(pull_with(&shop, None, store.clone()).unwrap(), b"new");
    assert_eq!(pull_with(&shop, Some("1.0.0"), store.clone()).unwrap(), b"old");
    assert_eq!(pull_with(&format!("{shop}@{}", old.digest), None, store.clone()).unwrap(), b"old");

    let chart = folder(&[("web/Chart.yaml", "apiVersion: v2\nname: web\nversion: 2.0.0")]);
    let helm = |arguments: &[&str]| {
        let config = home.path().join("config.json");
        output_of(
            Command::new("helm")
                .args(arguments)
                .env("HELM_REGISTRY_CONFIG", config)
                .current_dir(chart.path()),
        )
    };
    helm(&["package", "web"]);
    helm(&["push", "--plain-http", "web-2.0.0.tgz", &format!("oci://{host}/charts")]);
    let pulled = pull_with(&format!("oci://{host}/charts/web"), None, store).unwrap();
    assert_eq!(pulled, std::fs::read(chart.path().join("web-2.0.0.tgz")).unwrap());
}
