//! Finds the login in an address, percent-encoded or not, and keeps it out of what is shown.

use std::fmt;

use url::Url;

use crate::address::decoded;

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

/// A secret, which `Debug` does not show.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Hidden<T>(pub T);

impl<T> fmt::Debug for Hidden<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("***")
    }
}

/// `text` without the `user:password@` after its scheme, and that login.
pub fn split_login(text: &str) -> (String, Option<Login>) {
    let split = || {
        let (scheme, rest) = text.split_once("://")?;
        let (login, rest) = rest.split_at_checked(login_length(rest)?)?;
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let [user, password] = [user, password].map(decoded);
        Some((format!("{scheme}://{}", rest.get(1..)?), Some(Login { user, password })))
    };
    split().unwrap_or_else(|| (text.to_owned(), None))
}

/// The position of the `@` that ends the login of what follows `scheme://`.
///
/// By the standard, the first `/`, `?` or `#` ends the host. But generated passwords hold these too,
/// and then what stands before one is no host.
pub(crate) fn login_length(rest: &str) -> Option<usize> {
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
