//! What a kubeconfig's cluster says: where the server is, whom to trust, and the way there.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kadenz_fetch::address::decoded;
use kadenz_fetch::proxy::Rules;
use kube::config::Cluster;
use url::{Host, Position, Url};

use super::error::SettingError;

/// A cluster's settings, checked and with their files read.
#[derive(Clone)]
pub(super) struct Server {
    /// It holds no login, so it may be shown.
    pub url: Url,
    /// The name and password that were written in the URL.
    pub login: Option<(String, String)>,
    pub proxy: Option<Url>,
    /// PEM. Absent is the system's authorities.
    pub authority: Option<Vec<u8>>,
    pub insecure: bool,
    /// The name to ask for and to expect, in place of the URL's host.
    pub tls_name: Option<String>,
}

impl Server {
    pub fn new(cluster: &Cluster, proxies: &Rules) -> Result<Self, SettingError> {
        let (data, file) = (&cluster.certificate_authority_data, &cluster.certificate_authority);
        let authority = content("certificate-authority", data.as_deref(), file.as_deref())?;
        let insecure = cluster.insecure_skip_tls_verify == Some(true);

        let written = cluster.server.as_deref().ok_or(SettingError::NoServer)?;
        let mut url =
            parse(written, authority.is_some() || insecure).ok_or(SettingError::ServerScheme)?;
        let login = login_of(&url);
        // Either fails only for a URL with no host.
        let _ = (url.set_username(""), url.set_password(None));

        // The cluster's own proxy knows no exceptions, not even loopback.
        let proxy = match &cluster.proxy_url {
            Some(own) => Some(Url::parse(own).map_err(SettingError::ProxyUrl)?),
            None => proxies.for_url(&url),
        };
        Ok(Self {
            url,
            login,
            proxy,
            authority,
            insecure,
            tls_name: cluster.tls_server_name.clone(),
        })
    }

    /// The URL without a final slash, as a kubeconfig has it.
    pub fn address(&self) -> &str {
        self.url[..Position::AfterPath].trim_end_matches('/')
    }

    /// kubectl sends no credentials in the clear. Towards loopback nobody else could read them.
    pub fn takes_credentials(&self) -> bool {
        let is_loopback = match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            name => name == Some(Host::Domain("localhost")),
        };
        self.url.scheme() == "https" || (is_loopback && self.proxy.is_none())
    }
}

fn parse(server: &str, has_tls_settings: bool) -> Option<Url> {
    let scheme = match (server.contains("://"), has_tls_settings) {
        (true, _) => "",
        (false, true) => "https://",
        (false, false) => "http://",
    };
    let url = Url::parse(&format!("{scheme}{server}")).ok()?;
    matches!(url.scheme(), "http" | "https").then_some(url)
}

/// The name and password in a URL, decoded.
pub(super) fn login_of(url: &Url) -> Option<(String, String)> {
    (!url.username().is_empty() || url.password().is_some())
        .then(|| (decoded(url.username()), decoded(url.password().unwrap_or_default())))
}

/// What a kubeconfig gives either as base64 in `<field>-data`, or as the file `<field>`.
pub(super) fn content(
    field: &'static str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>, SettingError> {
    if let Some(data) = data {
        // Go passes over line breaks, such as those that `base64` puts in.
        let bytes = STANDARD.decode(data.replace(['\r', '\n'], ""));
        return bytes.map(Some).map_err(|_| SettingError::NotBase64(field));
    }
    file.map(|file| read(field, file)).transpose()
}

/// Reads the file that `field` names.
pub(super) fn read(field: &'static str, file: &str) -> Result<Vec<u8>, SettingError> {
    std::fs::read(file).map_err(|source| SettingError::Unreadable { field, source })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn server(cluster: Value) -> Result<Server, SettingError> {
        let proxies = Rules::from_vars([("HTTPS_PROXY", "gate"), ("NO_PROXY", ".corp,")]);
        Server::new(&serde_json::from_value(cluster).unwrap(), &proxies)
    }

    #[test]
    fn an_address_keeps_its_path_and_loses_its_login() {
        for (written, insecure, shown) in [
            ("https://k8s.example/clusters/c-1/?x=1", false, "https://k8s.example/clusters/c-1"),
            ("https://me:s3cret@k8s.example:6443", false, "https://k8s.example:6443"),
            ("localhost:8001", false, "http://localhost:8001"),
            ("[fd00::1]:6443", true, "https://[fd00::1]:6443"),
        ] {
            let cluster = json!({"server": written, "insecure-skip-tls-verify": insecure});
            assert_eq!(server(cluster).unwrap().address(), shown);
        }
        let login = server(json!({"server": "https://me:a%40b@k8s.example"})).unwrap().login;
        assert_eq!(login, Some(("me".into(), "a@b".into())));
    }

    #[test]
    fn the_variables_choose_the_proxy_unless_the_cluster_has_its_own() {
        for (written, own, proxy) in [
            ("https://k8s.example", None, Some("gate")),
            ("https://k8s.corp", None, None),
            ("https://127.0.0.1", None, None),
            ("http://k8s.example", None, None),
            ("https://k8s.corp", Some("socks5://own"), Some("own")),
            ("https://127.0.0.1", Some("http://own"), Some("own")),
        ] {
            let server = server(json!({"server": written, "proxy-url": own})).unwrap();
            assert_eq!(server.proxy.as_ref().and_then(Url::host_str), proxy, "{written}");
        }
    }

    #[test]
    fn credentials_cross_no_network_in_the_clear() {
        for (written, own, sent) in [
            ("https://k8s.example", None, true),
            ("http://k8s.example", None, false),
            ("http://127.0.0.1:8001", None, true),
            ("http://localhost:8001", Some("http://own"), false),
        ] {
            let server = server(json!({"server": written, "proxy-url": own})).unwrap();
            assert_eq!(server.takes_credentials(), sent, "{written}");
        }
    }

    #[test]
    fn base64_may_have_line_breaks() {
        assert_eq!(content("key", Some("aGVs\r\nbG8=\n"), None).unwrap(), Some(b"hello".into()));
    }
}
