//! The server is called `cluster.test`, which only the proxy can find.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::relays::{Relay, closed_port};
use super::*;
use crate::chaos::proxy::Proxy;

const LOGIN: &str = "me:p%40ss";

fn sandbox(t: &Test) -> std::net::SocketAddr {
    t.server().trim_start_matches("https://").parse().unwrap()
}

fn behind(proxy_url: &str) -> Value {
    json!({"server": "https://cluster.test", "tls-server-name": "localhost", "proxy-url": proxy_url})
}

#[track_caller]
fn both_pass(t: &Test, proxy: &Relay, expected: &str) {
    kubectl_get(t).ok();
    assert_eq!(proxy.seen(), [expected]);
    get(t).ok();
    assert_eq!(proxy.seen(), [expected]);
}

#[test]
fn a_clusters_own_proxy_speaks_http_https_or_socks_and_knows_no_exceptions() {
    let t = Test::new();
    let config = Kubeconfig::of(&t);
    t.env("NO_PROXY", "*");
    let (http, socks) = (Relay::http_proxy(sandbox(&t)), Relay::socks_proxy(sandbox(&t)));

    config.write(behind(&format!("http://{LOGIN}@{}", http.address)), Value::Null);
    both_pass(&t, &http, "CONNECT cluster.test:443 me:p@ss");
    config.write(behind(&format!("socks5://{LOGIN}@{}", socks.address)), Value::Null);
    both_pass(&t, &socks, "SOCKS cluster.test:443 me:p@ss");
    apply(&t, "").ok();

    let (https, authority) = Relay::tls(http.address);
    let own = config.original.text("/clusters/0/cluster/certificate-authority-data");
    let authorities = STANDARD.encode([STANDARD.decode(own).unwrap(), authority.into()].concat());
    let proxy_url = format!("https://{LOGIN}@{}", https.address);
    config.write(
        json!({"proxy-url": proxy_url, "certificate-authority-data": authorities}),
        Value::Null,
    );
    both_pass(&t, &http, &format!("CONNECT {} me:p@ss", sandbox(&t)));
}

#[test]
fn the_variables_name_a_proxy_for_all_but_loopback() {
    let t = Test::new();
    let config = Kubeconfig::of(&t);
    t.env("NO_PROXY", "other.test, .cluster.test,cluster.test:80,10.0.0.0/8,[bad,");
    t.env("https_proxy", closed_port().to_string());
    both_connect(&t);

    let proxy = Relay::http_proxy(sandbox(&t));
    t.env("HTTPS_PROXY", format!("{LOGIN}@{}", proxy.address));
    config.write(behind(""), Value::Null);
    both_pass(&t, &proxy, "CONNECT cluster.test:443 me:p@ss");
}

#[test]
fn requests_to_a_server_without_tls_are_forwarded_and_carry_no_credentials() {
    let t = Test::new();
    let (config, plain) = (Kubeconfig::of(&t), Proxy::start(&t));
    let proxy = Relay::http_proxy(plain.address);
    t.env("HTTP_PROXY", format!("{LOGIN}@{}", proxy.address));
    config.write(json!({"server": "http://cluster.test:8001"}), Value::Null);
    kubectl_get(&t).exits(1).err("Unauthorized");
    assert_eq!(proxy.seen(), ["GET cluster.test:8001 me:p@ss"]);
    get(&t).exits(1).err("refused the credentials");
    assert_eq!(proxy.seen(), ["GET cluster.test:8001 me:p@ss"]);
}
