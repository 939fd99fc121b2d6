//! Addresses that may hold a login, as people write them: percent-encoded or not.

use std::fmt;

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::{Cause, Error};

/// A user name and password.
#[derive(Clone, PartialEq, Eq)]
pub struct Login {
    pub user: String,
    pub password: String,
}

impl fmt::Debug for Login {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Login(***)")
    }
}

/// Whether `text` is an `http` or `https` address.
pub fn is_http(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

/// The URL without its login, and the login.
pub fn parse(text: &str) -> Result<(Url, Option<Login>), Error> {
    let (bare, login) = split_login(text);
    Ok((Url::parse(&bare).map_err(|why| Cause::BadUrl(why).at(text))?, login))
}

/// `text` without the `user:password@` after its scheme, and that login.
pub fn split_login(text: &str) -> (String, Option<Login>) {
    let split = || {
        let (scheme, rest) = text.split_once("://")?;
        let (login, rest) = rest.split_at_checked(login_length(rest)?)?;
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let [user, password] =
            [user, password].map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
        Some((format!("{scheme}://{}", rest.get(1..)?), Some(Login { user, password })))
    };
    split().unwrap_or_else(|| (text.to_owned(), None))
}

/// The position of the `@` that ends the login of what follows `scheme://`.
///
/// By the standard, the first `/`, `?` or `#` ends the host. But generated passwords hold these too,
/// and then what stands before one is no host.
fn login_length(rest: &str) -> Option<usize> {
    let end = rest.find(['/', '?', '#']).unwrap_or(rest.len());
    let (authority, path) = rest.split_at_checked(end)?;
    let standard = authority.rfind('@');
    let server = authority.rsplit('@').next()?;
    let looks_like_login = match server.rsplit_once(':') {
        Some((_, port)) if port.ends_with(']') => false,
        Some((_, port)) if port.parse::<u16>().is_err() => true,
        // `me:12/34@host`, but not `nexus:8081/@scope` or `registry:5000/chart@sha256:…`.
        Some((name, _)) => {
            let is_host = name.contains(['.', '[']) || name == "localhost" || standard.is_some();
            !is_host && !path.contains("/@") && !path.contains("@sha256:")
        }
        None => false,
    };
    let Some(first) = path.find('@').filter(|_| looks_like_login) else { return standard };
    let further = path.get(first..)?.split(['/', '?', '#']).next()?.rfind('@')?;
    Some(end + first + further)
}

/// An address as messages and lock files show it: without a login, or a query, which may hold a token.
pub fn redacted(text: &str) -> String {
    let (bare, login) = split_login(text);
    match Url::parse(&bare) {
        Ok(mut url) if login.is_some() || url.query().is_some() => {
            url.set_query(None);
            url.into()
        }
        _ => bare,
    }
}

/// Any text, with `***` for the login and the query of each address in it.
pub fn masked(text: &str) -> String {
    let mut shown = String::new();
    let mut rest = text;
    // An address that was taken for a path has lost one of its slashes.
    while let Some((before, after)) = rest.split_once(":/") {
        let (slashes, after) = after.strip_prefix('/').map_or((":/", after), |it| ("://", it));
        let word = after.split(char::is_whitespace).next().unwrap_or_default();
        let login = login_length(word);
        shown.extend([before, slashes, if login.is_some() { "***" } else { "" }]);
        rest = after.get(login.unwrap_or(0)..).unwrap_or_default();

        let end = rest.find(|c: char| c.is_whitespace() || "\"'`,})".contains(c));
        let (address, beyond) = rest.split_at(end.unwrap_or(rest.len()));
        if let Some((path, _)) = address.split_once('?').filter(|(_, query)| query.contains('=')) {
            shown.extend([path, "?***"]);
            rest = beyond;
        }
    }
    shown + rest
}

/// Whether `text` starts like an address with a password, but with no scheme: `me:password@host`.
pub fn lacks_scheme(text: &str) -> bool {
    let first = text.split('/').next().unwrap_or_default();
    first
        .rsplit_once('@')
        .is_some_and(|(login, host)| login.contains(':') && !host.starts_with("sha256:"))
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    })
}

/// Whether a login for `from` may go to `to`: the same server, or its move from HTTP to HTTPS.
pub fn is_same_server(from: &Url, to: &Url) -> bool {
    let is_upgrade = (from.scheme(), to.scheme()) == ("http", "https")
        && (from.port(), to.port()) == (None, None)
        && from.host() == to.host();
    is_upgrade || from.origin() == to.origin()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_read_encoded_or_not() {
        for (written, user, password) in [
            ("me:pw", "me", "pw"),
            ("token", "token", ""),
            ("me%40corp.org:a%2Fb%25", "me@corp.org", "a/b%"),
            ("me@corp.org:p@ss:w=", "me@corp.org", "p@ss:w="),
            ("me:ab/c+d==", "me", "ab/c+d=="),
            ("me:12/34", "me", "12/34"),
            ("me@corp.org:/a#b?c@d", "me@corp.org", "/a#b?c@d"),
        ] {
            let text = format!("https://{written}@a.example:8443/x");
            let (url, login) = parse(&text).unwrap();
            assert_eq!(url.as_str(), "https://a.example:8443/x");
            assert_eq!(login, Some(Login { user: user.into(), password: password.into() }));
            assert_eq!(redacted(&text), url.as_str());
            assert_eq!(masked(&format!("a: '{text}' b")), "a: 'https://***@a.example:8443/x' b");
        }
    }

    #[test]
    fn an_at_sign_in_a_path_is_no_login() {
        for text in [
            "https://a.example/web@1.0.tgz",
            "http://127.0.0.1:80/a@b",
            "http://[::1]/a@b",
            "http://nexus:8081/@scope/charts",
            "oci://registry:5000/web:1@sha256:00",
            "./a@b",
        ] {
            assert_eq!(split_login(text), (text.into(), None));
            assert_eq!([redacted(text), masked(text)], [text, text]);
        }
    }

    #[test]
    fn nothing_shows_a_password_or_a_token() {
        let error = parse("https://me:hunter2@a.example:port/").unwrap_err();
        assert_eq!(
            error.to_string(),
            "https://a.example:port/: not a valid URL: invalid port number"
        );
        assert_eq!(masked("./a/ftp:/me:hunter2@b/c"), "./a/ftp:/***@b/c");
        assert_eq!(redacted("https://a.example/x?sig=hunter2"), "https://a.example/x");
        assert_eq!(
            masked("[http://a:hunter2@b/?sig=hunter2, oci://c:hunter2@d/e]"),
            "[http://***@b/?***, oci://***@d/e]"
        );
    }

    #[test]
    fn a_login_stays_with_its_server() {
        for (from, to, same) in [
            ("https://a.example/x", "https://a.example:443/y", true),
            ("http://a.example", "https://a.example", true),
            ("https://a.example", "http://a.example", false),
            ("https://a.example", "https://a.example:8443", false),
            ("https://a.example", "https://b.a.example", false),
        ] {
            assert_eq!(is_same_server(&from.parse().unwrap(), &to.parse().unwrap()), same, "{to}");
        }
    }
}
