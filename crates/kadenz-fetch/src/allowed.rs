//! The addresses that a client may ask, and those that a login is meant for.

use std::fmt;
use std::str::FromStr;

use url::Url;

use crate::{Cause, address};

/// A server, or a path on one and all beneath it.
///
/// It is written `[scheme://][*.]host[:port][/path]`, or as `*` for every address. Without a scheme
/// it stands for any, and without a port for that scheme's usual one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prefix {
    scheme: Option<String>,
    host: String,
    port: Option<u16>,
    path: Vec<String>,
}

impl FromStr for Prefix {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const MALFORMED: &str =
            "write a host or a URL, such as git.example.org or https://git.example.org/team";
        let text = crate::git::as_url(text);
        let (scheme, rest) = text.split_once("://").map_or((None, &*text), |(a, b)| (Some(a), b));
        if scheme.is_some_and(|it| !["https", "http", "ssh", "oci"].contains(&it)) {
            return Err("the scheme must be https, http, ssh or oci");
        }

        // A scheme that `Url` does not know, so that it keeps the port 443.
        let url = Url::parse(&format!("any://{rest}")).map_err(|_| MALFORMED)?;
        let host = url.host_str().ok_or(MALFORMED)?.to_lowercase();
        let is_pattern = |host: &str| host.strip_prefix("*.").unwrap_or(host).contains('*');
        if host != "*" && is_pattern(&host) || url.path().contains('*') {
            return Err("`*` stands alone, or in front of a domain; a path covers all beneath it");
        }
        let path = segments(&url).ok_or(MALFORMED)?;
        Ok(Self { scheme: scheme.map(Into::into), host, port: url.port(), path })
    }
}

impl Prefix {
    pub fn covers(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default().to_lowercase();
        let usual = match url.scheme() {
            "http" => 80,
            "ssh" => 22,
            _ => 443,
        };
        let is_any_port = self.host == "*" && self.port.is_none();

        self.scheme.as_ref().is_none_or(|scheme| scheme == url.scheme())
            && self.host.strip_prefix('*').map_or(host == self.host, |end| host.ends_with(end))
            && (is_any_port || self.port.unwrap_or(usual) == url.port().unwrap_or(usual))
            && (self.path.is_empty() || segments(url).is_some_and(|it| it.starts_with(&self.path)))
    }

    pub fn scheme(&self) -> Option<&str> {
        self.scheme.as_deref()
    }

    /// Its host, with any port.
    pub fn server(&self) -> String {
        self.port.map_or_else(|| self.host.clone(), |port| format!("{}:{port}", self.host))
    }

    pub fn names_one_server(&self) -> bool {
        self.scheme.is_some() && !self.host.starts_with('*')
    }

    /// Of two that cover an address, the deeper one is meant.
    pub fn depth(&self) -> usize {
        self.path.len()
    }
}

/// None if a server might read the path as one that climbs, as some do with `..%2f` and `..;`.
fn segments(url: &Url) -> Option<Vec<String>> {
    let path = address::decoded(url.path());
    let parts = path.split(['/', '\\']).filter(|part| !part.is_empty());
    parts.map(|part| (!part.starts_with("..")).then(|| part.to_owned())).collect()
}

impl fmt::Display for Prefix {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.scheme.iter().try_for_each(|scheme| write!(out, "{scheme}://"))?;
        out.write_str(&self.server())?;
        self.path.iter().try_for_each(|part| write!(out, "/{part}"))
    }
}

#[derive(Clone, Debug, Default)]
pub enum Allowed {
    #[default]
    Everything,
    Only(Vec<Prefix>),
}

impl Allowed {
    pub(crate) fn check(&self, url: &Url) -> Result<(), Cause> {
        match self {
            Self::Only(all) if !all.iter().any(|prefix| prefix.covers(url)) => {
                Err(Cause::NotAllowed(address::redacted(url.as_str())))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn is_limited(&self) -> bool {
        matches!(self, Self::Only(_))
    }

    /// These, and all of one `host:port`.
    pub(crate) fn with_server(&self, server: &str) -> Self {
        match self {
            Self::Everything => Self::Everything,
            Self::Only(all) => Self::Only(all.iter().cloned().chain(server.parse()).collect()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_covers_whole_names_and_whole_folders() {
        for (prefix, url, is_covered) in [
            ("https://a.example/team", "https://A.example:443/team/repo/info/refs?x=1", true),
            ("https://a.example/team/", "https://a.example/team", true),
            ("https://a.example/team", "https://a.example/team-b/repo", false),
            ("https://a.example/team", "https://a.example/team/../b", false),
            ("https://a.example/team", "https://a.example/team/..%2fb", false),
            ("https://a.example/team", "https://a.example/team/..;/b", false),
            ("https://a.example", "http://a.example/", false),
            ("https://a.example", "https://a.example:8443/", false),
            ("https://a.example", "https://a.example.b.example/", false),
            ("https://a.example", "https://a.example@b.example/", false),
            ("a.example", "ssh://git@a.example:22/repo", true),
            ("a.example:5000", "oci://a.example:5000/web", true),
            ("git@a.example:team", "ssh://git@a.example/team/repo", true),
            ("*.a.example", "https://cdn.a.example/", true),
            ("*.a.example", "https://cdna.example/", false),
            ("*", "http://127.0.0.1:1/", true),
        ] {
            let prefix: Prefix = prefix.parse().unwrap();
            assert_eq!(prefix.covers(&url.parse().unwrap()), is_covered, "{prefix} {url}");
            assert_eq!(prefix.to_string().parse(), Ok(prefix));
        }
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for text in ["", "file:///a", "https://", "a.example/team*", "git*.example", "a:b"] {
            assert!(text.parse::<Prefix>().is_err(), "{text}");
        }
    }
}
