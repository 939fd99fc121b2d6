//! Addresses as people write them, which may hold a login.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::{Host, Url};

pub use crate::login::{Login, lacks_scheme, masked, redacted, split_login};
use crate::{Cause, Error};

/// Whether `text` is an `http` or `https` address.
pub fn is_http(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

/// The URL without its login, and the login.
pub fn parse(text: &str) -> Result<(Url, Option<Login>), Error> {
    let (bare, login) = split_login(text);
    Ok((Url::parse(&bare).map_err(|why| Cause::BadUrl(why).at(text))?, login))
}

/// An address without the `//folder` at its end, and that folder.
pub fn split_folder(text: &str) -> (&str, &str) {
    let start = text.find("://").map_or(0, |scheme| scheme + 3);
    // A password may hold two slashes.
    let start = start + text.get(start..).and_then(crate::login::login_length).unwrap_or(0);
    let split = text.get(start..).and_then(|rest| rest.find("//"));
    let parts = split.and_then(|at| text.split_at_checked(start + at));
    parts.map_or((text, ""), |(address, folder)| (address, folder.trim_matches('/')))
}

/// The reverse of [`split_folder`].
pub fn with_folder(address: &str, folder: &str) -> String {
    const SPECIAL: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    format!("{}//{}", address.trim_end_matches('/'), utf8_percent_encode(folder, SPECIAL))
}

/// A part of an address, without its percent-encoding.
pub fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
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
