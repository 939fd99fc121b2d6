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
    unmarked(text) != text
        || text.starts_with("ssh://")
        || as_scp(text).is_some()
        || address::is_http(text) && split(text).0.trim_end_matches('/').ends_with(".git")
}

/// The repository, the folder and the query of an address, as they are written.
///
/// As with git, a login ends at the first slash. So a folder or a tag may hold `@`.
pub fn split(text: &str) -> (&str, &str, &str) {
    let server = text.find("://").map_or(0, |scheme| scheme + 3);
    let (from, ends) =
        if server == 0 { (text.len() - unmarked(text).len(), ':') } else { (server, '/') };
    let path = text.get(from..).and_then(|rest| rest.find(ends)).map_or(text.len(), |at| from + at);

    let cut =
        |text: &str, mark: &str| text.get(path..).and_then(|it| it.find(mark)).map(|at| path + at);
    let (place, query) = cut(text, "?").map_or((text, ""), |at| text.split_at(at));
    let (repository, folder) = cut(place, "//").map_or((place, ""), |at| place.split_at(at));
    (repository, folder.trim_matches('/'), query.strip_prefix('?').unwrap_or_default())
}

/// `text` without the `git+` or `git::` in front.
fn unmarked(text: &str) -> &str {
    let rest = MARKS.iter().find_map(|mark| text.strip_prefix(mark));
    rest.filter(|rest| rest.contains(':')).unwrap_or(text)
}

/// The two sides of `user@host:path`. After `git+`, the user may be left to ssh's configuration.
fn as_scp(text: &str) -> Option<(&str, &str)> {
    let (server, path) = unmarked(text).split_once(':')?;
    let is_server = (server.contains('@') || unmarked(text) != text)
        && !server.contains('/')
        && !server.ends_with("@sha256");
    // `me@corp.org:password@host` is a login that lacks its scheme.
    let is_path = !path.starts_with("//")
        && !path.starts_with(':')
        && !path.split(['/', '?']).next()?.contains('@');
    (is_server && is_path).then_some((server, path))
}

/// `text` without git's own marks and short form.
pub(crate) fn as_url(text: &str) -> Cow<'_, str> {
    match as_scp(text) {
        Some((server, path)) => format!("ssh://{server}/{}", path.trim_start_matches('/')).into(),
        None => unmarked(text).into(),
    }
}

/// A repository's address, in a form that [`is_address`] knows.
pub fn marked(repository: &str) -> String {
    if is_address(repository) { repository.into() } else { format!("git+{repository}") }
}

/// The same, as git itself takes it, unless that could be misread.
pub fn plain(repository: &str) -> &str {
    let plain = unmarked(repository);
    if plain.contains("://") || is_address(plain) { plain } else { repository }
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (repository, folder, query) = split(text);
        let is_from_home = as_scp(repository).is_some_and(|(_, path)| !path.starts_with('/'));
        // The whole of it, since a password with a slash shows as one only by what follows.
        let fail = |cause: Cause| cause.at(as_url(text));
        let fault = |why| fail(GitError::BadAddress(why).into());

        // What would pass for the path of `https://me:12/34@host` is half of a password.
        let path = unmarked(repository).splitn(4, '/').nth(3).unwrap_or_default();
        if address::is_http(unmarked(repository)) && path.contains('@') {
            let why = GitError::BadAddress(
                "write `/` in a login as %2F, and `@` in a repository's path as %40",
            );
            return Err(Cause::from(why).at(repository.rsplit('@').next().unwrap_or_default()));
        }

        let url = Url::parse(as_url(repository).trim_end_matches('/'));
        let mut url = url.map_err(|why| fail(Cause::BadUrl(why)))?;
        if !matches!(url.scheme(), "https" | "http" | "ssh") {
            return Err(fault("it must start with https://, http:// or ssh://"));
        }
        if url.query().is_some() || url.fragment().is_some() || folder.contains('#') {
            return Err(fault(
                "`?` and `#` must be percent-encoded, except in `?ref=` after the path",
            ));
        }

        let has_login =
            url.password().is_some() || url.scheme() != "ssh" && !url.username().is_empty();
        let [user, password] = [url.username(), url.password().unwrap_or_default()].map(decoded);
        let login = has_login.then_some(Login { user, password });
        if has_login && url.scheme() == "ssh" {
            return Err(fault("SSH takes a key, and no password"));
        }
        if has_login {
            url = without_login(url);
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
        without_login(self.url.clone()).as_str().trim_end_matches('/').into()
    }
}

fn without_login(mut url: Url) -> Url {
    // Either fails only for a URL that can have no login.
    let _ = (url.set_password(None), url.set_username(""));
    url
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
            ("git+http://gitea:3000/r//a@2?ref=a@1.0", "git+http://gitea:3000/r//a@2?ref=a@1.0"),
            ("me@lo:r?ref=web@1.0", "git+ssh://me@lo/r?ref=web@1.0"),
            ("git+alias:/srv/r//a", "git+ssh://alias/srv/r//a"),
            ("https://a.example/repo.git/", "git+https://a.example/repo.git"),
            ("git::https://a.example/r//b/c/?ref=v1", "git+https://a.example/r//b/c?ref=v1"),
            (
                "https://me:a%2Fb@a.example/r.git//c?tag=1+2",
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
            "git+https://me:hunter2/x@a.example/r",
            "git+https://me:hunter2?x@a.example/r",
            "ssh://me:hunter2@a.example/r",
            "https://me:123/hunter2@a.example/r.git",
            "git+https://to/hunter2@a.example/r",
        ] {
            assert!(!Address::parse(text).unwrap_err().to_string().contains("hunter2"), "{text}");
        }
    }
}
