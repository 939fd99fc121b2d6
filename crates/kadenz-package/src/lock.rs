//! `kadenz.lock`: the version and digest of each dependency that is not part of the package's folder.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use kadenz_object::{Problem, yaml};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::listed;
use crate::format::{self, FileKind};
use crate::location::{Location, lies_in};

pub const LOCK_FILE: &str = "kadenz.lock";
/// The source of what came from the repository in use, whichever that was.
pub(crate) const IN_USE: &str = "repository";
/// What stands before the id of a commit.
pub(crate) const COMMIT: &str = "sha1:";
const LOCK_VERSION: i64 = 1;

/// What a graph took from repositories, registries and URLs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lock {
    #[serde(skip_serializing_if = "is_zero")]
    lock_version: i64,
    pub packages: BTreeSet<Pin>,
    /// The version of each dependency, by its path, whose package is pinned in several.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    dependencies: BTreeMap<String, String>,
    /// The same for each environment. The rest is for the package without one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub environments: BTreeMap<String, Lock>,
}

/// Which locked versions give way to the newest that fit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Update {
    #[default]
    Nothing,
    /// Those of these dependencies, by their paths, and of all beneath them.
    Only(Vec<String>),
    Everything,
}

impl Update {
    pub(crate) fn covers(&self, path: &str) -> bool {
        match self {
            Self::Nothing => false,
            Self::Only(paths) => paths.iter().any(|it| lies_in(path, it)),
            Self::Everything => true,
        }
    }
}

/// One version of one package.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pin {
    pub name: String,
    /// `builtin`, `repository` for the one in use, or an address without credentials.
    pub source: String,
    pub version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub app_version: String,
    /// The SHA-256 of its archive, or of its files if it has none. From git, `sha1:` and its commit.
    pub digest: String,
}

impl Pin {
    /// The commit of a package from git.
    pub(crate) fn commit(&self) -> Option<&str> {
        self.digest.strip_prefix(COMMIT)
    }

    /// Whether the two are versions of one package.
    fn is_of(&self, other: &Self) -> bool {
        (&self.name, &self.source) == (&other.name, &other.source)
    }
}

/// Only the top of the file has a version.
fn is_zero(version: &i64) -> bool {
    *version == 0
}

impl Lock {
    /// Each pin with the path of the dependency that it serves, which is empty for a subchart.
    pub(crate) fn new(chosen: Vec<(String, Pin)>) -> Self {
        let packages: BTreeSet<_> = chosen.iter().map(|(_, pin)| pin.clone()).collect();
        let has_rival =
            |pin: &Pin| packages.iter().any(|it| it.is_of(pin) && it.version != pin.version);
        let contested = chosen.into_iter().filter(|(path, pin)| !path.is_empty() && has_rival(pin));
        let dependencies = contested.map(|(path, pin)| (path, pin.version)).collect();
        Self { packages, dependencies, ..Self::default() }
    }

    /// What is locked for an environment, or for none.
    pub(crate) fn section(&self, environment: Option<&str>) -> Self {
        match environment {
            Some(name) => self.environments.get(name).cloned().unwrap_or_default(),
            None => Self { lock_version: 0, environments: BTreeMap::new(), ..self.clone() },
        }
    }

    pub(crate) fn set_section(&mut self, environment: Option<&str>, section: Self) {
        self.lock_version = LOCK_VERSION;
        match environment {
            Some(name) => drop(self.environments.insert(name.into(), section)),
            None => (self.packages, self.dependencies) = (section.packages, section.dependencies),
        }
    }

    /// The versions to prefer in an environment: its own, and for other packages those of none.
    pub(crate) fn preferred_in(&self, environment: Option<&str>) -> Self {
        let mut section = self.section(environment);
        let is_new = |pin: &&Pin| section.packages.iter().all(|own| !own.is_of(pin));
        let others: Vec<_> = self.packages.iter().filter(is_new).cloned().collect();
        section.packages.extend(others);
        section
    }

    /// What is locked for the dependency at `path`.
    pub(crate) fn for_dependency(&self, path: &str) -> Cow<'_, Self> {
        let Some(version) = self.dependencies.get(path) else { return Cow::Borrowed(self) };
        let packages =
            self.packages.iter().filter(|pin| pin.version == *version).cloned().collect();
        Cow::Owned(Self { packages, ..Self::default() })
    }

    /// The lock file of the package at `location`, if it has one.
    pub(crate) fn read(location: &Location) -> Result<Option<Self>, Error> {
        let Some(bytes) = location.read(&[LOCK_FILE])?.remove(LOCK_FILE) else { return Ok(None) };
        let file = location.join(LOCK_FILE)?.origin();
        let lock: Self = format::read_file(FileKind::Lock, &file, &bytes)
            .map_err(|error| error.each_explained(|problem| problem.hint = Some(REWRITE.into())))?;
        if lock.lock_version != LOCK_VERSION {
            let message = format!("lockVersion {} is not known to this kadenz", lock.lock_version);
            return Err(Problem::new(message).in_file(file).hint("upgrade kadenz").into());
        }
        Ok(Some(lock))
    }

    pub(crate) fn text(&self) -> Result<String, Problem> {
        Ok(format!(
            "# Written by `kadenz lock`. Keep it with the package.\n{}",
            yaml::to_string(self)?
        ))
    }

    /// The entry for the same version as `pin`, whatever its digest.
    pub(crate) fn find(&self, pin: &Pin) -> Option<&Pin> {
        let bare = |pin: &Pin| Pin { digest: String::new(), ..pin.clone() };
        self.packages.range(bare(pin)..).next().filter(|found| bare(found) == bare(pin))
    }

    /// Refuses content that is not what was locked for its version.
    pub(crate) fn verify(&self, pin: &Pin) -> Result<(), Error> {
        match self.find(pin).filter(|locked| locked.digest != pin.digest) {
            None => Ok(()),
            Some(locked) => Err(Problem::new(format!(
                "{} {} has the digest {}, but {LOCK_FILE} lists {}",
                pin.name, pin.version, pin.digest, locked.digest
            ))
            .hint("its content changed under the same version; to accept that, run `kadenz lock --update`")
            .into()),
        }
    }

    /// How this lock differs from what the graph `needed`, if it does.
    pub(crate) fn staleness(&self, needed: &Self) -> Option<Problem> {
        let only = |these: &Self, others: &Self, what: &str| {
            let pins = these.packages.difference(&others.packages);
            let titles: Vec<_> = pins.map(|pin| format!("{} {}", pin.name, pin.version)).collect();
            (!titles.is_empty()).then(|| format!("{what} {}", listed(titles)))
        };
        let parts = [only(needed, self, "it lacks"), only(self, needed, "nothing uses")];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        let message = format!("the lock file is stale: {}", parts.join("; "));
        (!parts.is_empty()).then(|| Problem::new(message).hint("run `kadenz lock`"))
    }
}

const REWRITE: &str = "`kadenz lock --update` writes the file anew";
