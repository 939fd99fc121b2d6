//! Who is served, and how the command starts.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use url::Url;

use super::*;

/// The head of the reply, in lower case.
fn ask(url: &Url, request: &str, host: &str) -> String {
    let mut socket = TcpStream::connect(url.authority()).unwrap();
    write!(socket, "{request} HTTP/1.1\r\nHost: {host}\r\n\r\n").unwrap();
    let head = BufReader::new(socket).lines().map(Result::unwrap).take_while(|it| !it.is_empty());
    head.collect::<Vec<_>>().join("\n").to_lowercase()
}

#[test]
fn only_a_request_with_the_token_and_the_printed_host_is_served() {
    let t = Test::new();
    let (ui, other) = (t.ui(""), t.ui(""));
    let [url, other] = [&ui.url, &other.url].map(|it| Url::parse(it).unwrap());
    let (own, base, port) = (url.authority(), url.path(), url.port().unwrap());
    assert_eq!(url.host_str(), Some("127.0.0.1"));

    let events = format!("events?tree={}/shop", t.ns);
    for (request, host, code) in [
        (format!("GET {base}"), own, 200),
        (format!("GET {base}main.js"), own, 200),
        (format!("GET {base}{events}"), own, 200),
        (format!("GET {}", base.trim_end_matches('/')), own, 307),
        (format!("GET {base}events?tree=shop"), own, 400),
        (format!("GET {base}../Cargo.toml"), own, 404),
        (format!("POST {base}{events}"), own, 405),
        ("GET /".into(), own, 403),
        ("GET /main.js".into(), own, 403),
        (format!("GET /{events}"), own, 403),
        (format!("GET {}/", &base[..base.len() - 2]), own, 403),
        (format!("GET {}", other.path()), own, 403),
        (format!("GET {base}"), &format!("shop.example:{port}"), 403),
        (format!("GET {base}{events}"), &format!("localhost:{port}"), 403),
        (format!("GET {base}"), "127.0.0.1:1", 403),
    ] {
        let head = ask(&url, &request, host);
        assert!(head.starts_with(&format!("http/1.1 {code}")), "{request} for {host}: {head}");
        assert!(head.contains("content-security-policy: default-src 'none'; script-src 'self';"));
    }
}

#[test]
fn the_browser_is_opened_unless_asked_not_to_and_a_taken_port_is_an_error() {
    let t = Test::new();
    t.write("../bin/xdg-open", "#!/bin/sh\necho \"$1\" >>\"$HOME/opened\"\n");
    let quiet = t.ui("");
    let mut opening = t.spawn("ui --instance shop");
    let printed = opening.wait_says("Ctrl-C").out("/#/$NS/shop\n").stdout;

    let opened = || std::fs::read_to_string(t.dir.join("../home/opened")).unwrap_or_default();
    wait_until("the browser is opened", || opened().ends_with('\n'));
    assert_eq!(opened(), printed);

    let port = Url::parse(&quiet.url).unwrap().port().unwrap();
    let refused = t.kadenz(format!("ui --no-open --port {port}")).exits(1);
    refused.err(&format!("cannot listen on 127.0.0.1:{port}")).err("pass another --port");
}
