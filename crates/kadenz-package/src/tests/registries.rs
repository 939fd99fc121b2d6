//! Registries: a scripted one for tokens and faults, and the real `docker-registry`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::*;
use crate::testing::folder;

/// `me:hunter2`, in base64 and as a line of an htpasswd file.
const LOGIN: &str = "bWU6aHVudGVyMg==";
const HTPASSWD: &str = "me:$2a$10$1qPit.RvpINSot.yw8BNpOBibII3DoYe9F778XnSDTDHI4cY3I9Zm";
const PACKAGE: &str = "application/vnd.kadenz.package.content.v1.tar+gzip";

/// The archive of `shop`.
fn shop(version: &str) -> Vec<u8> {
    crate::pack(&Site::new().versioned("shop", "shop", version, "").path("shop"), None)
        .unwrap()
        .bytes
}

/// The title of what is at `address`, for a user whose Docker has `config`.
fn pull(address: &str, config: &Value) -> Result<String, String> {
    let site = Site::new();
    site.write(".docker/config.json", config.to_string());
    let loaded = crate::load(address, &site.options());
    loaded.map(|package| package.title()).map_err(|error| site.shown(&error.problems()))
}

/// A registry that wants a token, pages its tags, and sends `blob` from another server.
fn scripted(blob: Vec<u8>) -> String {
    let archive = shop("1.10.0+b1");
    let digest = format!("sha256:{}", hash::of(None, &archive));
    let layer = json!({"mediaType": PACKAGE, "digest": digest, "size": archive.len()});
    let tokens = serve(|request| {
        let is_known = request.contains(LOGIN) || request.contains("refresh_token=refresh");
        match is_known && request.contains("scope=repository%3Ateam%2Fshop%3Apull&service=a%2Cb") {
            true => ("200 OK".into(), br#"{"access_token": "granted"}"#.into()),
            false => ("401 Unauthorized".into(), Vec::new()),
        }
    });
    let storage = serve(move |request| match request.contains("granted") {
        true => ("400 Bad Request".into(), Vec::new()),
        false => ("200 OK".into(), blob.clone()),
    });
    serve(move |request| {
        let ok = |body: Value| ("200 OK".into(), body.to_string().into_bytes());
        let challenge =
            format!("www-authenticate: Bearer realm=\"http://{tokens}/token\",service=\"a,b\"");
        match request.split(' ').nth(1).unwrap().trim_start_matches("/v2/team/shop/") {
            _ if !request.contains("Bearer granted") => {
                (format!("401 Unauthorized\r\n{challenge}"), Vec::new())
            }
            "tags/list?n=1000" => ok(json!({"name": "", "tags": ["1.9.0", "latest"]})),
            "tags/list?n=1000&last=latest" => {
                ok(json!({"name": "", "tags": ["1.10.0_b1", "2.0.0-rc.1"]}))
            }
            path if path.starts_with("tags/") => ok(json!({"name": "", "tags": null})),
            "manifests/1.10.0_b1" => ok(json!({"layers": [layer]})),
            "manifests/image" => ok(json!({"layers": []})),
            path if path.starts_with("blobs/") => {
                (format!("307 Moved\r\nlocation: http://{storage}/blob"), Vec::new())
            }
            _ => ("404 Not Found".into(), Vec::new()),
        }
    })
}

#[test]
fn each_kind_of_login_pulls_the_newest_release() {
    let host = scripted(shop("1.10.0+b1"));
    for (login, config) in [
        ("", json!({"auths": {&host: {"auth": LOGIN, "identitytoken": ""}}, "credsStore": ""})),
        (
            "",
            json!({"auths": {format!("https://{host}/v2/"): {"username": "me", "password": "hunter2"}}}),
        ),
        ("", json!({"auths": {&host: {"identitytoken": "refresh"}}})),
        ("me:hunter2@", json!({})),
    ] {
        assert_eq!(
            pull(&format!("oci://{login}{host}/team/shop"), &config).unwrap(),
            "shop 1.10.0+b1",
            "{config}"
        );
    }
}

#[test]
fn a_failed_pull_says_why() {
    let known = |host: &str| json!({"auths": {host: {"auth": LOGIN}}});
    for blob in [b"tampered".to_vec(), vec![0; 1 << 20]] {
        let host = scripted(blob);
        assert_has(
            &pull(&format!("oci://{host}/team/shop"), &known(&host)).unwrap_err(),
            "does not have the digest",
        );
    }
    let host = scripted(Vec::new());
    for (config, tag, cause) in [
        (known(&host), "3.0.0", "HTTP 404"),
        (known(&host), "image", "neither a kadenz package, a Helm chart nor"),
        (known("other.example"), "1.9.0", "helm registry login"),
        (
            json!({"credsStore": "absent"}),
            "1.9.0",
            ".docker/config.json: cannot get the registry's login",
        ),
    ] {
        let error = pull(&format!("oci://{host}/team/shop:{tag}"), &config).unwrap_err();
        assert!(error.contains(cause) && !error.contains(LOGIN), "{error}");
    }
}

#[test]
fn a_login_never_goes_to_a_token_service_over_plain_http() {
    let challenge = "401 Unauthorized\r\nwww-authenticate: Bearer realm=\"http://tokens.invalid/\"";
    let host = serve(|_| (challenge.into(), Vec::new()));
    let error = pull(&format!("oci://me:hunter2@{host}/shop"), &json!({})).unwrap_err();
    assert!(
        error.contains("no token service that uses HTTPS") && !error.contains("hunter2"),
        "{error}"
    );
}

#[test]
fn a_version_is_pulled_from_a_registry_that_lists_no_tags() {
    let archive = shop("1.0.0");
    let digest = format!("sha256:{}", hash::of(None, &archive));
    let manifest =
        json!({"layers": [{"mediaType": PACKAGE, "digest": digest, "size": archive.len()}]});
    let host = serve(move |request| match request.split(' ').nth(1).unwrap() {
        "/v2/shop/manifests/1.0.0" => ("200 OK".into(), manifest.to_string().into_bytes()),
        path if path.contains("/tags/") => ("401 Unauthorized".into(), Vec::new()),
        _ => ("200 OK".into(), archive.clone()),
    });
    let site = Site::new();
    let load = |version: &str| {
        let options = Options { operator_version: Some(version.into()), ..site.options() };
        crate::load(&format!("oci://{host}/shop"), &options)
    };
    assert_eq!(load("1.0.0").unwrap().title(), "shop 1.0.0");
    assert_has(&load("^1").unwrap_err().to_string(), "HTTP 401");
}

struct Registry {
    host: String,
    process: Child,
    storage: TempDir,
}

impl Registry {
    fn start() -> Self {
        Self::serving("", &[])
    }

    /// With a certificate that is its own authority.
    fn self_signed() -> Self {
        let mut params = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        let key = rcgen::KeyPair::generate().unwrap();
        let pems = (params.self_signed(&key).unwrap().pem(), key.serialize_pem());
        Self::serving(
            "tls: {certificate: tls.crt, key: tls.key}",
            &[("tls.crt", &pems.0), ("tls.key", &pems.1)],
        )
    }

    fn serving(http: &str, files: &[(&str, &str)]) -> Self {
        let config = format!(
            "version: 0.1\nhttp: {{addr: '127.0.0.1:0', {http}}}\nstorage: {{filesystem: {{rootdirectory: data}}}}\n\
            auth: {{htpasswd: {{realm: test, path: htpasswd}}}}"
        );
        let storage =
            folder(&[files, &[("config.yaml", &config), ("htpasswd", HTPASSWD)]].concat());
        let mut command = Command::new("docker-registry");
        command
            .args(["serve", "config.yaml"])
            .current_dir(storage.path())
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let mut process = command.spawn().expect("docker-registry is on PATH");
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let host = log.find_map(|line| {
            Some(line.split_once("listening on ")?.1.split(['"', ',']).next()?.to_owned())
        });
        std::thread::spawn(move || log.count());
        Self { host: host.unwrap(), process, storage }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn a_real_registry_takes_and_gives_packages() {
    let registry = Registry::start();
    let config = json!({"auths": {&registry.host: {"auth": LOGIN}}});
    let (site, address) = (Site::new(), format!("oci://{}/team/shop", registry.host));
    let push = |version| site.options().downloads.push(&address, version, &shop(version));
    assert_has(&push("1.0.0").unwrap_err().to_string(), "HTTP 401");

    site.write(".docker/config.json", config.to_string());
    let old = push("1.0.0").unwrap();
    assert_eq!(push("1.1.0+b7").unwrap().reference, format!("{address}:1.1.0_b7"));
    for (suffix, expected) in
        [("", "1.1.0+b7"), (":1.0.0", "1.0.0"), (&format!("@{}", old.digest), "1.0.0")]
    {
        assert_eq!(
            pull(&format!("{address}{suffix}"), &config).unwrap(),
            format!("shop {expected}")
        );
    }
}

#[test]
fn a_registry_may_show_its_own_authority() {
    use crate::downloads::{Downloads, Settings};

    let (registry, site) = (Registry::self_signed(), Site::new());
    let ca_files = vec![registry.storage.path().join("tls.crt")];
    let trusting = || Options {
        downloads: Downloads::new(Settings { ca_files: ca_files.clone(), ..Settings::default() })
            .into(),
        ..site.options()
    };
    let address = format!("oci://me:hunter2@{}/team/shop", registry.host);
    let push = |version| trusting().downloads.push(&address, version, &shop(version)).unwrap();
    let (old, _) = (push("1.0.0"), push("1.1.0"));
    for (suffix, title) in [("", "shop 1.1.0"), (&format!("@{}", old.digest), "shop 1.0.0")] {
        assert_eq!(crate::load(&format!("{address}{suffix}"), &trusting()).unwrap().title(), title);
    }
    for (address, options, cause) in [
        (address.clone(), site.options(), "is not trusted"),
        (address.replace("hunter2", "other"), trusting(), "HTTP 401"),
    ] {
        assert_has(&crate::load(&address, &options).unwrap_err().to_string(), cause);
    }
}

#[test]
fn a_chart_is_pulled_with_helms_login_and_chosen_as_helm_chooses() {
    let (registry, site) = (Registry::start(), Site::new());
    let (host, versions) =
        (&registry.host, ["1.0.0+up1", "1.0.0+up2", "1.1.0", "v1.5.0", "2.0.0-rc.1"]);
    let charts = format!("oci://{host}/charts");
    site.publish_chart("web", &versions)
        .helm(&format!("registry login --plain-http {host} -u me -p hunter2"));
    for version in versions {
        site.helm(&format!("push --plain-http www/web-{version}.tgz {charts}"));
    }
    site.write(
        ".docker/config.json",
        json!({"auths": {host: {"username": "me", "password": "old"}}}).to_string(),
    );

    for range in ["", "^1", "~1.0", "1.0.0+up2", "v1.5.0", ">1.1.0-0", "^1.2"] {
        let helms = site.version_that_helm_takes(&format!("--plain-http {charts}/web"), range);
        assert_eq!(
            site.needing_web(&charts, &format!("version: '{range}'")).web().ok(),
            helms,
            "{range}"
        );
    }
    let options = Options { repo: Some(charts.clone()), ..site.options() };
    assert_eq!(crate::load("web", &options).unwrap().title(), "web 1.1.0");

    site.chart(
        "top",
        "1.0.0",
        &format!("dependencies: [{{name: web, version: ^1, repository: '{charts}'}}]"),
    );
    assert_eq!(site.subcharts("top").unwrap(), ["web-1.1.0.tgz"]);

    crate::lock(&site.needing_web(&charts, "").path("a"), &site.options(), &crate::Update::Nothing)
        .unwrap();
    drop(registry);
    assert_eq!(site.web().unwrap(), "1.1.0");
}
