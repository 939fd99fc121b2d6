//! Addresses of the form `[git+]URL[//folder][?ref=NAME]`, as kustomize and Terraform write them.

use std::borrow::Cow;
use std::fmt;

use url::Url;

use crate::address::decoded;
use crate::{Cause, Error, GitError, Login, address};

const MARKS: [&str; 2] = ["git+", "git::"];

/// Which commit of a repository is meant.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Ref {
    /// The branch that the server calls `HEAD`.
    #[default]
    Default,
    Branch(String),
    Tag(String),
    /// A tag, or else a branch, as with `git checkout`.
    Named(String),
    /// The highest tag in this range of versions.
    Semver(String),
    Commit(String),
}

/// It displays as a lock file names it: whole, but without a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// Of the repository. It has a user name only for SSH.
    pub url: Url,
    pub folder: String,
    pub reference: Ref,
    pub login: Option<Login>,
    /// It was written as `user@host:path`, so the path starts from that user's home.
    pub(super) is_from_home: bool,
}

/// Whether `text` names a git repository, and neither a file nor an archive on a web server.
pub fn is_address(text: &str) -> bool {
    let bare = address::split_folder(text.split('?').next().unwrap_or_default()).0;
    unmarked(text) != text
        || text.starts_with("ssh://")
        || as_scp(text).is_some()
        || address::is_http(text) && bare.trim_end_matches('/').ends_with(".git")
}

/// `text` without the `git+` or `git::` in front.
pub fn unmarked(text: &str) -> &str {
    let rest = MARKS.iter().find_map(|mark| text.strip_prefix(mark));
    rest.filter(|rest| rest.contains(':')).unwrap_or(text)
}

/// The two sides of `user@host:path`.
fn as_scp(text: &str) -> Option<(&str, &str)> {
    let (server, path) = text.split_once(':')?;
    let is_server = server.contains('@') && !server.contains('/') && !server.ends_with("@sha256");
    // `me@corp.org:password@host` is a login that lacks its scheme.
    (is_server && !path.split('/').next()?.contains('@')).then_some((server, path))
}

/// `text` without git's own marks and short form.
pub(crate) fn as_url(text: &str) -> Cow<'_, str> {
    let text = unmarked(text);
    match as_scp(text) {
        Some((server, path)) => format!("ssh://{server}/{}", path.trim_start_matches('/')).into(),
        None => text.into(),
    }
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let is_from_home = as_scp(unmarked(text)).is_some_and(|(_, path)| !path.starts_with('/'));
        let (text, mut login) = address::split_login(&as_url(text));
        let fault = |why| Cause::from(GitError::BadAddress(why)).at(&text);
        let (place, query) = text.split_once('?').unwrap_or((&text, ""));
        let (repository, folder) = address::split_folder(place);

        let url = Url::parse(repository.trim_end_matches('/'));
        let mut url = url.map_err(|why| Cause::BadUrl(why).at(&text))?;
        if !matches!(url.scheme(), "https" | "http" | "ssh") {
            return Err(fault("it must start with https://, http:// or ssh://"));
        }
        if place.contains('#') {
            return Err(fault("a branch or tag goes after `?ref=`, not after `#`"));
        }
        if let Some(Login { user, .. }) = login.take_if(|_| url.scheme() == "ssh") {
            url.set_username(&user).map_err(|()| fault("it names no host"))?;
        }
        // ssh would take these for options, or its configuration might hand them to a shell.
        let is_plain = |word: &str| {
            !word.starts_with('-')
                && decoded(word).chars().all(|c| c.is_ascii_alphanumeric() || "-._@[:]".contains(c))
        };
        let host = url.host_str().ok_or_else(|| fault("it names no host"))?;
        if url.scheme() == "ssh" && !(is_plain(host) && is_plain(url.username())) {
            return Err(fault("its user or host is malformed"));
        }

        let reference = Ref::of_query(query).map_err(fault)?;
        Ok(Self { url, folder: decoded(folder), reference, login, is_from_home })
    }

    /// The repository, as messages name it.
    pub fn repository(&self) -> String {
        address::redacted(self.url.as_str()).trim_end_matches('/').into()
    }
}

fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Ref {
    pub fn commit(id: &str) -> Result<Self, &'static str> {
        match is_commit(id) {
            true => Ok(Self::Commit(id.to_lowercase())),
            false => Err("a commit is named by all its 40 hex digits"),
        }
    }

    fn of_query(query: &str) -> Result<Self, &'static str> {
        const USAGE: &str = "after `?` comes one of ref=, branch=, tag=, semver= and commit=";
        if query.is_empty() {
            return Ok(Self::Default);
        }
        let pair = query.split_once('=').filter(|(_, it)| !it.is_empty() && !it.contains('&'));
        let (key, value) = pair.ok_or(USAGE)?;
        let value = decoded(value);
        match key {
            "ref" if !is_commit(&value) => Ok(Self::Named(value)),
            "ref" | "commit" => Self::commit(&value),
            "branch" => Ok(Self::Branch(value)),
            "tag" => Ok(Self::Tag(value)),
            "semver" => Ok(Self::Semver(value)),
            _ => Err(USAGE),
        }
    }
}

/// As in "the repository has no …".
impl fmt::Display for Ref {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => write!(out, "default branch"),
            Self::Branch(name) => write!(out, "branch {name}"),
            Self::Tag(name) => write!(out, "tag {name}"),
            Self::Named(name) => write!(out, "branch or tag {name}"),
            Self::Semver(range) => write!(out, "tag in the range {range}"),
            Self::Commit(id) => write!(out, "commit {id}"),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "git+{}", self.url.as_str().trim_end_matches('/'))?;
        if !self.folder.is_empty() {
            write!(out, "//{}", self.folder)?;
        }
        match &self.reference {
            Ref::Default => Ok(()),
            Ref::Branch(name) => write!(out, "?branch={name}"),
            Ref::Tag(name) => write!(out, "?tag={name}"),
            Ref::Named(name) | Ref::Commit(name) => write!(out, "?ref={name}"),
            Ref::Semver(range) => write!(out, "?semver={range}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_write_an_address_is_read() {
        for (written, shown) in [
            ("git+https://a.example/repo", "git+https://a.example/repo"),
            ("https://a.example/repo.git/", "git+https://a.example/repo.git"),
            ("git::https://a.example/r//b/c/?ref=v1", "git+https://a.example/r//b/c?ref=v1"),
            (
                "https://me:a//b@a.example/r.git//c?tag=1+2",
                "git+https://a.example/r.git//c?tag=1+2",
            ),
            (
                "ssh://git@a.example:2222/r?semver=%5E1.2",
                "git+ssh://git@a.example:2222/r?semver=^1.2",
            ),
            (
                "git@a.example:team/r.git//c?branch=a/b",
                "git+ssh://git@a.example/team/r.git//c?branch=a/b",
            ),
        ] {
            assert!(is_address(written), "{written}");
            assert_eq!(Address::parse(written).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn files_archives_and_logins_are_no_git_addresses() {
        for text in [
            "git+shop",
            "./a@b:c",
            "web@sha256:00",
            "me@corp.org:password@a.example/x",
            "https://a.example/r.git/archive/1.tgz",
            "https://a.example//raw?ref=main",
            "oci://a.example/r.git",
        ] {
            assert!(!is_address(text), "{text}");
        }
    }

    #[test]
    fn what_could_reach_the_disk_or_a_shell_is_refused() {
        for text in [
            "git+file:///etc",
            "git::ext::sh",
            "ssh://-oProxyCommand=x/r",
            "ssh://`id`@a.example/r",
            "git+https://me:hunter2@a.example/r?commit=abc",
            "git+https://a.example/r?ref=a&depth=1",
            "git+https://a.example/r#main",
        ] {
            assert!(!Address::parse(text).unwrap_err().to_string().contains("hunter2"), "{text}");
        }
    }
}
