//! `kadenz.lock`: the version and digest of each dependency that is not part of the package's folder.

use std::collections::BTreeSet;

use kadenz_object::{Problem, yaml};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::listed;
use crate::format::{self, FileKind};
use crate::location::Location;

pub const LOCK_FILE: &str = "kadenz.lock";
/// The source of what came from the repository in use, whichever that was.
pub(crate) const IN_USE: &str = "repository";
const LOCK_VERSION: i64 = 1;

/// What a graph took from repositories, registries and URLs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lock {
    lock_version: i64,
    pub packages: BTreeSet<Pin>,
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
    /// The SHA-256 of its archive, or of its files if it has none.
    pub digest: String,
}

impl Lock {
    pub(crate) fn new(packages: BTreeSet<Pin>) -> Self {
        Self { lock_version: LOCK_VERSION, packages }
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
