//! Commits of git repositories, each fetched once.

use std::process::Command;
use std::sync::{Mutex, PoisonError};

use kadenz_fetch::git::{Address, Ref, Remote, Tip};
use kadenz_fetch::{Access, Login};
use kadenz_render::version::{self, Range};

use super::Downloads;
use crate::format::parse_range;
use crate::location::Location;
use crate::program::{self, Limits};
use crate::{Error, checkout, limits};

impl Downloads {
    /// The commit that the address stands for now.
    pub(crate) fn tip(&self, address: &Address) -> Result<Tip, Error> {
        let Ref::Semver(range) = &address.reference else {
            return self.ask_git(address, |remote| remote.tip(&address.reference));
        };
        let range = parse_range(range)?;
        self.ask_git(address, |remote| {
            let tags = remote.tags()?;
            highest(tags, &range, |tag| &tag.name).ok_or_else(|| remote.lacks(&address.reference))
        })
    }

    pub(crate) fn git_tags(&self, address: &Address) -> Result<Vec<Tip>, Error> {
        self.ask_git(address, Remote::tags)
    }

    /// The address's folder in one commit.
    pub(crate) fn checkout(&self, address: &Address, commit: &str) -> Result<Location, Error> {
        let archive = self.checkouts.get((address.url.clone(), commit.into()), || {
            let files = self.ask_git(address, |it| it.checkout(commit, limits::PACKAGE_FILES))?;
            Ok(checkout::content(files, &address.repository(), commit))
        })?;
        Ok(Location::Packed { archive, path: String::new() }.at_folder(&address.folder)?)
    }

    /// As git does, it turns to the user's credential helpers only once a server has refused.
    fn ask_git<T>(
        &self,
        address: &Address,
        ask: impl Fn(&mut Remote) -> Result<T, kadenz_fetch::Error>,
    ) -> Result<T, Error> {
        let access = self.settings.access(&address.url, None);
        let open = |access| Remote::new(&self.client, address, access);
        let remote = self
            .git_remotes
            .get(address.url.clone(), || Ok(open(access.clone()).map(Mutex::new)?))?;
        let mut remote = remote.lock().unwrap_or_else(PoisonError::into_inner);

        match ask(&mut remote) {
            Err(error) if error.cause.is_about_the_login() => {
                let login = self.stored_login(address).ok_or(error)?;
                *remote = open(Access { login: Some(login), ..access })?;
                Ok(ask(&mut remote)?)
            }
            answer => Ok(answer?),
        }
    }

    fn stored_login(&self, address: &Address) -> Option<Login> {
        let variables = &self.settings.user.as_ref().filter(|_| address.login.is_none())?.0;
        let mut git = Command::new("git");
        git.env_clear()
            .envs(variables)
            .env("GIT_TERMINAL_PROMPT", "0")
            .args(["credential", "fill"]);
        let question = format!("url={}\n\n", address.url);
        let answer = program::run(&mut git, question.into(), Limits::default()).ok()?.stdout;

        let field = |key| answer.lines().find_map(|line| line.strip_prefix(key)).map(String::from);
        Some(Login { user: field("username=")?, password: field("password=")? })
    }
}

/// The tag with the highest version in `range`. A pre-release counts only if the range names one.
pub(crate) fn highest<T>(tags: Vec<T>, range: &Range, name: impl Fn(&T) -> &str) -> Option<T> {
    let version_of = |tag: &T| {
        let version = version::parse(name(tag))?;
        let counts = range.matches(name(tag)) && (version.pre.is_empty() || !range.is_any());
        // `v1` is mostly an alias, and a tag of digits alone a date or a commit.
        (counts && name(tag).contains('.')).then_some(version)
    };
    let versioned = tags.into_iter().filter_map(|tag| Some((version_of(&tag)?, tag)));
    versioned.max_by(|a, b| a.0.cmp(&b.0)).map(|(_, tag)| tag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_takes_the_highest_release() {
        let tags = ["v1.9.0", "1.10.0", "v2.0.0-rc.1", "latest", "20260101", "v1"];
        for (range, expected) in [
            ("^1", Some("1.10.0")),
            ("*", Some("1.10.0")),
            ("~1.9", Some("v1.9.0")),
            (">=2.0.0-0", Some("v2.0.0-rc.1")),
            ("^3", None),
        ] {
            assert_eq!(
                highest(tags.to_vec(), &parse_range(range).unwrap(), |it| it),
                expected,
                "{range}"
            );
        }
    }
}
