//! The proxy variables, read as Go reads them, so that kadenz goes where kubectl and Helm go.
//!
//! `HTTPS_PROXY` serves `https` URLs, `HTTP_PROXY` serves `http` URLs, and `NO_PROXY` lists the
//! exceptions. Loopback is never proxied, and no name is resolved to decide.
//!
//! ```
//! use kadenz_fetch::proxy::Rules;
//!
//! let rules = Rules::from_vars([("HTTPS_PROXY", "proxy:3128"), ("NO_PROXY", ".corp")]);
//! let proxy = rules.for_url(&"https://example.org".parse()?);
//! assert_eq!(proxy, Some("http://proxy:3128".parse()?));
//! assert_eq!(rules.for_url(&"https://git.corp".parse()?), None);
//! # Ok::<(), url::ParseError>(())
//! ```

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

/// `NO_PROXY=*` for reqwest, whose `*` covers names but no addresses.
pub(crate) const EVERY_HOST: &str = "*,0.0.0.0/0,::/0";

/// Which proxy serves which URL. The default uses none.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Rules {
    http: Option<Url>,
    https: Option<Url>,
    exceptions: Vec<Exception>,
}

impl Rules {
    /// The rules of this process's environment, for a caller at the edge. Nothing here calls it.
    pub fn from_env() -> Self {
        Self::from_lookup(|name| std::env::var(name).ok())
    }

    /// The rules of the given variables. Those that are not about proxies are passed over.
    pub fn from_vars(
        variables: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Self {
        let variables: Vec<_> = variables.into_iter().collect();
        Self::from_lookup(|wanted| {
            let (_, value) = variables.iter().find(|(name, _)| name.as_ref() == wanted)?;
            Some(value.as_ref().to_owned())
        })
    }

    fn from_lookup(lookup: impl Fn(&str) -> Option<String>) -> Self {
        // Upper case wins, and an empty variable counts as unset.
        let read = |name: &str| {
            let spellings = [name.to_owned(), name.to_lowercase()];
            spellings.iter().find_map(|name| lookup(name).filter(|value| !value.is_empty()))
        };
        let exceptions = read("NO_PROXY").unwrap_or_default().to_lowercase();
        Self {
            http: read("HTTP_PROXY").as_deref().and_then(parse_proxy),
            https: read("HTTPS_PROXY").as_deref().and_then(parse_proxy),
            exceptions: exceptions.split(',').map(str::trim).filter_map(Exception::parse).collect(),
        }
    }

    /// The proxy through which to reach `url`, with any login that its variable gave.
    pub fn for_url(&self, url: &Url) -> Option<Url> {
        let proxy = match url.scheme() {
            "https" => self.https.as_ref()?,
            "http" => self.http.as_ref()?,
            _ => return None,
        };
        let destination = match url.host()? {
            Host::Domain(name) => Destination::Name(name),
            Host::Ipv4(address) => Destination::Address(address.into()),
            Host::Ipv6(address) => Destination::Address(address.to_canonical()),
        };
        let port = url.port_or_known_default()?;

        let direct = destination.is_loopback()
            || self.exceptions.iter().any(|exception| exception.covers(destination, port));
        (!direct).then(|| proxy.clone())
    }

    /// The proxy of `https` URLs that are no exception.
    pub(crate) fn usual(&self) -> Option<&Url> {
        self.https.as_ref()
    }

    /// The exceptions that hold for every port, for a library that reads `NO_PROXY` itself.
    pub(crate) fn exceptions(&self) -> impl Iterator<Item = String> {
        let for_every_port = self.exceptions.iter().filter(|exception| exception.port.is_none());
        for_every_port.map(|exception| match &exception.hosts {
            Hosts::All => EVERY_HOST.into(),
            Hosts::Network(network) => network.to_string(),
            Hosts::Domain(name) | Hosts::Subdomains(name) => name.clone(),
        })
    }
}

/// A proxy's URL may hold a password, so only its host is shown.
impl fmt::Debug for Rules {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Rules")
            .field("http", &self.http.as_ref().and_then(Url::host_str))
            .field("https", &self.https.as_ref().and_then(Url::host_str))
            .field("exceptions", &self.exceptions)
            .finish()
    }
}

/// A proxy with no scheme speaks HTTP. As in Go, a value that is no URL names no proxy.
fn parse_proxy(value: &str) -> Option<Url> {
    let scheme = if value.contains("://") { "" } else { "http://" };
    Url::parse(&format!("{scheme}{value}")).ok().filter(Url::has_host)
}

#[derive(Clone, Copy)]
enum Destination<'a> {
    Name(&'a str),
    Address(IpAddr),
}

impl Destination<'_> {
    fn is_loopback(self) -> bool {
        match self {
            Self::Name(name) => name == "localhost",
            Self::Address(address) => address.is_loopback(),
        }
    }
}

/// One entry of `NO_PROXY`.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Exception {
    hosts: Hosts,
    /// Absent is every port.
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Hosts {
    /// `*`
    All,
    /// `10.0.0.0/8`, or a single address.
    Network(IpNet),
    /// `example.org`: the name itself, and its subdomains.
    Domain(String),
    /// `.example.org` or `*.example.org`
    Subdomains(String),
}

impl Exception {
    /// Absent for an entry that is empty, or that could match nothing.
    fn parse(entry: &str) -> Option<Self> {
        if entry == "*" {
            return Some(Self { hosts: Hosts::All, port: None });
        }
        if let Ok(network) = entry.parse() {
            return Some(Self { hosts: Hosts::Network(network), port: None });
        }

        let (host, port) = split_port(entry);
        let port = if port.is_empty() { None } else { Some(port.parse().ok()?) };
        let hosts = if let Ok(address) = host.parse::<IpAddr>() {
            Hosts::Network(address.to_canonical().into())
        } else if let Some(parent) = host.strip_prefix("*.").or(host.strip_prefix('.')) {
            Hosts::Subdomains(ascii_name(parent)?)
        } else {
            Hosts::Domain(ascii_name(host)?)
        };
        Some(Self { hosts, port })
    }

    fn covers(&self, destination: Destination, port: u16) -> bool {
        let is_below = |name: &str, parent: &str| {
            name.strip_suffix(parent).is_some_and(|labels| labels.ends_with('.'))
        };
        let covers_host = match (&self.hosts, destination) {
            (Hosts::All, _) => true,
            (Hosts::Network(network), Destination::Address(address)) => network.contains(&address),
            (Hosts::Domain(domain), Destination::Name(name)) => {
                name == domain || is_below(name, domain)
            }
            (Hosts::Subdomains(parent), Destination::Name(name)) => is_below(name, parent),
            _ => false,
        };
        covers_host && self.port.is_none_or(|only| only == port)
    }
}

/// Splits `host:port` and `[IPv6]:port`. The colons of a bare IPv6 address name no port.
fn split_port(entry: &str) -> (&str, &str) {
    let bracketed = entry.strip_prefix('[').and_then(|rest| rest.split_once("]:"));
    let plain = entry.split_once(':').filter(|(_, port)| !port.contains(':'));
    bracketed.or(plain).unwrap_or((entry, ""))
}

/// A name as a URL holds it, which for an international one is Punycode.
fn ascii_name(name: &str) -> Option<String> {
    match Host::parse(name) {
        Ok(Host::Domain(name)) => Some(name),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy_for(variables: &[(&str, &str)], url: &str) -> Option<String> {
        let rules = Rules::from_vars(variables.iter().copied());
        rules.for_url(&url.parse().unwrap()).map(String::from)
    }

    /// `NO_PROXY`, a URL, and whether Go's `http.ProxyFromEnvironment` sends it to the proxy.
    const EXCEPTIONS: &[(&str, &str, bool)] = &[
        ("", "https://example.org", true),
        (",, ,", "https://example.org", true),
        ("other.org,", "https://example.org", true),
        ("*", "https://example.org", false),
        ("a.org, * ", "https://10.1.2.3", false),
        ("*:443", "https://example.org", true),
        ("example.org", "https://example.org", false),
        (" Example.ORG ", "https://API.example.org:6443", false),
        ("example.org", "https://badexample.org", true),
        ("example.org", "https://example.org.", true),
        (".example.org", "https://example.org", true),
        (".example.org", "https://a.b.example.org", false),
        ("*.example.org", "https://example.org", true),
        ("*.example.org", "https://a.example.org", false),
        ("*example.org", "https://a.example.org", true),
        ("a.org example.org", "https://example.org", true),
        ("https://example.org", "https://example.org", true),
        ("example.org:443", "https://example.org", false),
        ("example.org:443", "https://example.org:6443", true),
        (".example.org:6443", "https://a.example.org:6443", false),
        ("example.org:", "https://example.org:6443", false),
        ("example.org:https", "https://example.org", true),
        (":443", "https://example.org", true),
        ("bücher.example", "https://shop.xn--bcher-kva.example", false),
        ("my_host", "https://my_host", false),
        ("10.1.2.3", "https://10.1.2.3:6443", false),
        ("10.1.2.3", "https://10.1.2.30", true),
        ("10.1.2.3:443", "https://10.1.2.3:6443", true),
        ("10.1.2.3:6443", "https://10.1.2.3:6443", false),
        ("2.3", "https://10.1.2.3", true),
        ("10.*", "https://10.1.2.3", true),
        ("10.0.0.0/8", "https://10.1.2.3", false),
        ("10.9.9.9/8", "https://10.1.2.3", false),
        ("10.0.0.0/16", "https://10.1.2.3", true),
        ("10.0.0.0/33", "https://10.0.0.0", true),
        ("10.0.0.0/8", "https://[::ffff:10.1.2.3]", false),
        ("0.0.0.0/0", "https://example.org", true),
        ("0.0.0.0/0", "https://[fd00::1]", true),
        ("fd00::1", "https://[fd00:0::1]:6443", false),
        ("[fd00::1]:6443", "https://[fd00::1]:6443", false),
        ("[fd00::1]:443", "https://[fd00::1]:6443", true),
        ("[fd00::1]", "https://[fd00::1]", true),
        ("fd00::/8", "https://[fd12::1]", false),
        ("", "https://localhost:6443", false),
        ("", "https://127.8.9.1", false),
        ("", "https://[::1]:6443", false),
        ("", "https://app.localhost", true),
        ("", "https://0.0.0.0:6443", true),
    ];

    #[test]
    fn exceptions_are_read_as_go_reads_them() {
        for &(exceptions, url, proxied) in EXCEPTIONS {
            let variables = [("HTTPS_PROXY", "proxy:3128"), ("NO_PROXY", exceptions)];
            assert_eq!(proxy_for(&variables, url).is_some(), proxied, "{exceptions:?} {url}");
        }
    }

    #[test]
    fn each_scheme_has_its_own_variable_and_upper_case_wins_unless_it_is_empty() {
        let both = [("http_proxy", "a"), ("HTTP_PROXY", "b"), ("ALL_PROXY", "c")];
        assert_eq!(proxy_for(&both, "http://example.org").as_deref(), Some("http://b/"));
        assert_eq!(proxy_for(&both, "https://example.org"), None);

        let lower = [("HTTPS_PROXY", ""), ("https_proxy", "a"), ("no_proxy", "corp")];
        assert_eq!(proxy_for(&lower, "https://example.org").as_deref(), Some("http://a/"));
        assert_eq!(proxy_for(&lower, "https://corp"), None);
        assert_eq!(proxy_for(&lower, "http://example.org"), None);
    }

    #[test]
    fn a_proxy_keeps_its_scheme_and_login_and_speaks_http_by_default() {
        for (value, expected) in [
            ("10.0.0.1:3128", Some("http://10.0.0.1:3128/")),
            ("me:pw@proxy:3128", Some("http://me:pw@proxy:3128/")),
            ("https://proxy", Some("https://proxy/")),
            ("socks5://me:pw@proxy:1080", Some("socks5://me:pw@proxy:1080")),
            ("not a proxy", None),
        ] {
            let proxy = proxy_for(&[("HTTPS_PROXY", value)], "https://example.org");
            assert_eq!(proxy.as_deref(), expected);
        }
    }

    #[test]
    fn debug_output_holds_no_login() {
        let shown = format!("{:?}", Rules::from_vars([("HTTPS_PROXY", "me:s3cret@gate")]));
        assert!(shown.contains("gate") && !shown.contains("s3cret"), "{shown}");
    }
}
