//! A commit as the content of an archive. Each link that stays inside becomes a copy of its target.

use std::collections::BTreeMap;

use kadenz_fetch::git::{Checkout, Entry};
use kadenz_object::Problem;

use crate::Files;
use crate::archive::{self, Budget};
use crate::location::{ArchiveContent, beneath, lies_in};

/// How many links are followed on the way to one file.
const LINKS: usize = 16;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\n";

/// Why a path of a commit gives no files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unusable {
    LeadsOutside,
    Dangles,
    Loops,
    Submodule,
    Misnamed { is_folder: bool },
    InLfs,
    TooLarge,
}

impl Unusable {
    pub(crate) fn problem(self) -> Problem {
        let (message, hint) = match self {
            Self::LeadsOutside => {
                ("this link leads outside the repository", "commit the file itself")
            }
            Self::Dangles => ("this link leads to nothing", "commit its target, or remove it"),
            Self::Loops => ("this link leads in a circle", "remove it"),
            Self::Submodule => (
                "this is a submodule, and kadenz fetches none",
                "make its address a dependency in an operator.yaml",
            ),
            Self::Misnamed { .. } => {
                ("this name is not UTF-8, or cannot be part of a path", "rename it")
            }
            Self::InLfs => (
                "this file is kept in Git LFS, which kadenz does not fetch",
                "commit the file itself",
            ),
            Self::TooLarge => (
                "the repository's links lead to more than a package may hold",
                "replace this link by a path",
            ),
        };
        Problem::new(message).hint(hint)
    }

    /// Whether what is at `path` could be a folder. A link's name is all that tells.
    pub(crate) fn may_be_folder(self, path: &str) -> bool {
        match self {
            Self::Submodule | Self::TooLarge => true,
            Self::Misnamed { is_folder } => is_folder,
            Self::InLfs => false,
            Self::LeadsOutside | Self::Dangles | Self::Loops => {
                !crate::files::file_name(path).contains('.')
            }
        }
    }

    /// Of anything but a link.
    fn of(entry: &Entry) -> Option<Self> {
        match *entry {
            Entry::File(ref content)
                if content.len() < 1024 && content.starts_with(LFS_POINTER) =>
            {
                Some(Self::InLfs)
            }
            Entry::Submodule => Some(Self::Submodule),
            Entry::Misnamed { is_folder } => Some(Self::Misnamed { is_folder }),
            Entry::File(_) | Entry::Link(_) => None,
        }
    }
}

/// `origin` names the repository in messages.
pub(crate) fn content(checkout: Checkout, origin: &str, commit: &str) -> ArchiveContent {
    let (mut files, mut unusable) = linked(&checkout);
    for (path, entry) in checkout {
        match (Unusable::of(&entry), entry) {
            (Some(why), _) => drop(unusable.insert(path, why)),
            (None, Entry::File(content)) => drop(files.insert(path, content)),
            (None, _) => {}
        }
    }
    files.retain(|path, _| !archive::is_resource_fork(path));

    // So that a file shows as `repository//path`, which is its address. The commit is left out,
    // because the origin of a value is stored, and must not change with each commit.
    let (identity, origin) = (format!("{origin} {commit}"), format!("{origin}/"));
    ArchiveContent { files, origin, identity, is_checkout: true, unusable }
}

/// All that is reached through a link.
fn linked(checkout: &Checkout) -> (Files, BTreeMap<String, Unusable>) {
    let (mut files, mut unusable, mut budget) = (Files::new(), BTreeMap::new(), Budget::default());
    let links = checkout.iter().filter(|(_, entry)| matches!(entry, Entry::Link(_)));
    // Where each link appears, where it is, and through how many others it was reached.
    let mut pending: Vec<_> = links.map(|(path, _)| (path.clone(), path, 0)).collect();

    while let Some((shown, link, depth)) = pending.pop() {
        let target = real(checkout, link).and_then(|target| {
            match depth < LINKS && !lies_in(link, &target) {
                true => Ok(target),
                false => Err(Unusable::Loops),
            }
        });
        let target = match target {
            Ok(target) => target,
            Err(why) => {
                unusable.insert(shown, why);
                continue;
            }
        };

        for (path, entry) in beneath(checkout, &target) {
            let copy = format!("{shown}{}", path.get(target.len()..).unwrap_or_default());
            let size = if let Entry::File(content) = entry { content.len() } else { 0 };
            if budget.spend((size + copy.len()) as u64).is_err() {
                unusable.insert(shown, Unusable::TooLarge);
                break;
            }
            match (Unusable::of(entry), entry) {
                (Some(why), _) => drop(unusable.insert(copy, why)),
                (None, Entry::File(content)) => drop(files.insert(copy, content.clone())),
                (None, _) => pending.push((copy, path, depth + 1)),
            }
        }
    }
    (files, unusable)
}

/// `path` without links, `.` and `..`, as a file system would find it.
fn real(checkout: &Checkout, path: &str) -> Result<String, Unusable> {
    let (mut found, mut followed) = (Vec::new(), 0);
    let mut ahead: Vec<_> = path.rsplit('/').collect();

    while let Some(part) = ahead.pop() {
        match part {
            "" | "." => continue,
            ".." => _ = found.pop().ok_or(Unusable::LeadsOutside)?,
            name => found.push(name),
        }
        match checkout.get(&found.join("/")) {
            Some(Entry::Link(target)) if target.starts_with('/') => {
                return Err(Unusable::LeadsOutside);
            }
            Some(Entry::Link(target)) if followed == LINKS || target.len() > 4096 => {
                return Err(Unusable::Loops);
            }
            Some(Entry::Link(target)) => {
                followed += 1;
                found.pop();
                ahead.extend(target.rsplit('/'));
            }
            Some(Entry::Submodule) => return Err(Unusable::Submodule),
            _ => {}
        }
    }

    let found = found.join("/");
    if beneath(checkout, &found).next().is_some() { Ok(found) } else { Err(Unusable::Dangles) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_followed_only_while_it_stays_inside() {
        let links = [
            ("app/base", "../shared"),
            ("shared/b.yaml", "a.yaml"),
            ("app/etc", "/etc"),
            ("app/up", "../../x"),
            ("app/through", "base/../.."),
            ("app/gone", "nothing"),
            ("app/self", "."),
            ("ping", "pong"),
            ("pong", "ping"),
        ];
        let mut checkout: Checkout =
            links.map(|(at, to)| (at.into(), Entry::Link(to.into()))).into();
        checkout.insert("shared/a.yaml".into(), Entry::File(b"a".into()));

        let ArchiveContent { files, unusable, .. } = content(checkout, "repo", "");
        let copies = ["app/base/a.yaml", "app/base/b.yaml", "shared/a.yaml", "shared/b.yaml"];
        assert_eq!(files, copies.map(|path| (path.into(), b"a".into())).into());
        let refused = [
            ("app/etc", Unusable::LeadsOutside),
            ("app/up", Unusable::LeadsOutside),
            ("app/through", Unusable::LeadsOutside),
            ("app/gone", Unusable::Dangles),
            ("app/self", Unusable::Loops),
            ("ping", Unusable::Loops),
            ("pong", Unusable::Loops),
        ];
        assert_eq!(unusable, refused.map(|(path, why)| (path.into(), why)).into());
    }
}
