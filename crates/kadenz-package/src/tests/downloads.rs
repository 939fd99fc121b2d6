//! Logins, redirects, the cache and digests, over HTTP.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

fn published() -> Site {
    let site = Site::new();
    site.publish_chart("web", &["1.0.0"]);
    site
}

/// A server that wants `login`, and redirects `/old/…` to `/…`.
fn guarded(site: &Site, login: &str) -> Server {
    let header = format!("Basic {}\r\n", BASE64_STANDARD.encode(login));
    Server::start(&site.path("www"), move |request| match path_of(request).strip_prefix("/old") {
        Some(moved) => Some(format!("302 Found\r\nlocation: {moved}")),
        None => (!request.contains(&header)).then(|| "401 Unauthorized".into()),
    })
}

fn have_logins(requests: &[String]) -> Vec<bool> {
    requests.iter().map(|request| request.contains("authorization")).collect()
}

#[test]
fn a_login_in_the_address_is_sent_and_never_kept() {
    let site = published();
    for (login, written) in
        [("me@corp:a/hunter2=", "me@corp:a/hunter2="), ("me:@hunter2%", "me:%40hunter2%25")]
    {
        let url = guarded(&site, login).url;
        assert_has(&site.needing_web(&url, "").web().unwrap_err(), "HTTP 401");
        site.needing_web(&format!("{}/old", url.replace("//", &format!("//{written}@"))), "");
        crate::lock(&site.path("a"), &site.options(), &crate::Update::Everything).unwrap();

        let packed = crate::pack(&site.path("a"), None).unwrap();
        assert_has(
            &site.shown(&packed.warnings),
            "a/operator.yaml: the login in an address is left out",
        );
        let files = crate::archive::read(&packed.bytes, "a").unwrap();
        assert_eq!(files.len(), 2);
        assert!(files.values().all(|file| !String::from_utf8_lossy(file).contains("hunter2")));
        let options = Options { locked: true, ..site.options() };
        crate::resolve(&site.write("a.tgz", packed.bytes).text("a.tgz"), &options).unwrap();
    }
}

#[test]
fn a_mistyped_address_does_not_show_its_password() {
    let site = Site::new();
    for address in [
        "htps://me:hunter2@127.0.0.1/a",
        "me:hunter2@127.0.0.1/a",
        "me:hunter2@127.0.0.1",
        "http://me:hunter2@127.0.0.1:port/a",
    ] {
        let options = Options { repo: Some(address.into()), ..site.options() };
        let said = [
            site.needing_web(address, "").refusal("a"),
            site.package("a", &format!("dependencies: [{{name: b, package: '{address}'}}]"))
                .refusal("a"),
            crate::load("web", &options).unwrap_err().to_string(),
        ];
        assert!(said.iter().all(|text| !text.contains("hunter2")), "{said:#?}");
    }
}

#[test]
fn a_login_does_not_follow_a_redirect_to_another_server() {
    let site = published();
    let other = guarded(&site, "me:pw");
    let target = other.url.clone();
    let first = Server::start(&site.path("www"), move |request| {
        Some(format!("307 Moved\r\nlocation: {target}/old{}", path_of(request)))
    });
    assert_has(
        &site.needing_web(&first.url.replace("//", "//me:pw@"), "").web().unwrap_err(),
        "HTTP 401",
    );
    assert_eq!(have_logins(&[first.requests(), other.requests()].concat()), [true, false, false]);
}

#[test]
fn the_login_of_helm_repo_add_reaches_other_servers_only_if_it_says_so() {
    let site = published();
    let (index, archives) = (guarded(&site, "me:0123"), guarded(&site, "me:0123"));
    site.helm(&format!("repo index www --url {}", archives.url));
    let add = format!("repo add team {} --username me --password 0123 --force-update", index.url);
    site.needing_web(&format!("{}/", index.url), "").helm(&add);
    assert_has(
        &site.web().unwrap_err(),
        "web-1.0.0.tgz: cannot download it: the server answered HTTP 401",
    );
    site.helm(&format!("{add} --pass-credentials"));
    assert_eq!(site.web().unwrap(), "1.0.0");
}

#[test]
fn an_index_is_fetched_once_and_a_locked_chart_not_at_all() {
    let site = published();
    let server = Server::start(&site.publish_chart("db", &["1.0.0"]).path("www"), |_| None);
    let url = &server.url;
    site.package(
        "a",
        &format!(
            "dependencies:
- {{name: web, helm: {{chart: web, repo: '{url}'}}}}
- {{name: db, helm: {{chart: db, repo: '{url}/'}}}}
- {{name: more, helm: {{chart: '{url}/db-1.0.0.tgz'}}}}"
        ),
    );
    let indexes = || server.requests().iter().filter(|it| path_of(it) == "/index.yaml").count();
    crate::lock(&site.path("a"), &site.options(), &crate::Update::Nothing).unwrap();
    assert_eq!(indexes(), 1);
    site.resolve("a").unwrap();
    assert_eq!(server.requests(), [""; 0]);

    std::fs::remove_dir_all(site.path("home/cache")).unwrap();
    site.resolve("a").unwrap();
    assert_eq!(indexes(), 1);
}

#[test]
fn an_index_travels_compressed_and_only_when_it_has_changed() {
    let site = published();
    let (www, sent) = (site.path("www"), Arc::new(Mutex::new(Vec::new())));
    let log = Arc::clone(&sent);
    let host = serve(move |request| {
        let file = std::fs::read(www.join(&path_of(request)[1..])).unwrap();
        let tag = format!("\"{}\"", hash::of(None, &file));
        if request.contains(&format!("if-none-match: {tag}")) {
            return ("304 Not Modified".into(), Vec::new());
        }
        log.lock().unwrap().push(path_of(request).to_owned());
        // Archives are labelled as encoded too, as some servers label them.
        let head = format!("200 OK\r\ncontent-encoding: gzip\r\netag: {tag}");
        if path_of(request).ends_with(".tgz") {
            return (head, file);
        }
        assert_has(request, "accept-encoding: gzip");
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        gzip.write_all(&file).unwrap();
        (head, gzip.finish().unwrap())
    });
    site.needing_web(&format!("http://{host}"), "");
    assert_eq!([site.web().unwrap(), site.web().unwrap()], ["1.0.0", "1.0.0"]);
    assert_eq!(site.publish_chart("web", &["1.1.0"]).web().unwrap(), "1.1.0");
    assert_eq!(
        *sent.lock().unwrap(),
        ["/index.yaml", "/web-1.0.0.tgz", "/index.yaml", "/web-1.1.0.tgz"]
    );
}

#[test]
fn a_digest_that_differs_from_the_index_is_refused_until_it_is_accepted() {
    let site = published();
    site.needing_web(&serve_folder(&site.path("www")), "");
    site.chart("web", "1.0.0", "description: replaced").helm("package web -d www");
    let digest = hash::of(None, &std::fs::read(site.path("www/web-1.0.0.tgz")).unwrap());
    assert_has(&site.web().unwrap_err(), &format!("add --accept-digest {digest}]"));

    let lock = |accepted: &str| {
        let settings = Settings { accepted_digests: vec![accepted.into()], ..site.settings() };
        let options = Options { downloads: Arc::new(Downloads::new(settings)), ..site.options() };
        crate::lock(&site.path("a"), &options, &crate::Update::Nothing)
    };
    assert!(lock(&"0".repeat(64)).is_err());
    lock(&digest).unwrap();
    std::fs::remove_dir_all(site.path("home/cache")).unwrap();
    assert_eq!(site.web().unwrap(), "1.0.0");
}

#[test]
fn a_download_goes_through_the_proxy_and_stops_at_its_limit() {
    let proxy = serve(|request| ("200 OK".into(), path_of(request).into()));
    let rules = kadenz_fetch::proxy::Rules::from_vars([("HTTP_PROXY", proxy)]);
    let limits = kadenz_fetch::Limits { bytes: 30, time: std::time::Duration::from_secs(60) };
    let client = kadenz_fetch::Client::new(limits, rules, Default::default());
    let get = |url: &str| client.get(&url.parse().unwrap(), &Default::default());
    assert_eq!(get("http://charts.invalid/a").unwrap(), b"http://charts.invalid/a");
    assert_has(
        &get("http://charts.invalid/a/longer/path").unwrap_err().to_string(),
        "larger than the limit",
    );
}
