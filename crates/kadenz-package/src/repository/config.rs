//! The repositories that a user has added: `<home>/repository/repositories.yaml`.

use std::path::{Path, PathBuf};

use kadenz_fetch::address;
use kadenz_object::{Problem, yaml};
use serde::{Deserialize, Serialize};

use super::BUILT_IN;
use crate::error::{listed, shown};
use crate::format::{self, FileKind};
use crate::{Error, folder};

/// The added repositories, and which one is in use.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    repo_version: String,
    context: String,
    pub repositories: Vec<Named>,
}

/// A repository that was added.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    /// An `http`, `https` or `file` URL, or a folder.
    pub url: String,
}

impl Named {
    /// The address without credentials.
    pub fn shown_url(&self) -> String {
        address::redacted(&self.url)
    }
}

fn file(home: &Path) -> PathBuf {
    home.join("repository").join("repositories.yaml")
}

impl Config {
    /// Reads the file in `home`. Without one, there are only the built-in packages.
    pub fn read(home: &Path) -> Result<Self, Error> {
        let path = file(home);
        if !path.exists() {
            return Ok(Self::default());
        }
        format::read_file(FileKind::Repositories, &shown(&path), &folder::read_file(&path)?)
    }

    /// Changes the file in `home`, one process at a time. Nothing is written if `change` fails.
    pub fn update(
        home: &Path,
        change: impl FnOnce(&mut Self) -> Result<(), Problem>,
    ) -> Result<(), Error> {
        let path = file(home);
        let guard = path.with_extension("lock");
        let take = || {
            std::fs::create_dir_all(home.join("repository"))?;
            std::fs::File::create(&guard).and_then(|file| file.lock().map(|()| file))
        };
        let _held = take().map_err(|cause| Error::unwritable(&path, cause))?;
        let mut config = Self::read(home)?;
        change(&mut config)?;
        config.repo_version = "v1".into();
        // An address may hold credentials.
        folder::write_with_mode(&path, yaml::to_string(&config)?.as_bytes(), 0o600)
    }

    /// The name of the repository in use.
    pub fn context(&self) -> &str {
        if self.context.is_empty() { BUILT_IN } else { &self.context }
    }

    pub fn get(&self, name: &str) -> Result<&Named, Problem> {
        self.repositories.iter().find(|repository| repository.name == name).ok_or_else(|| {
            let names = self
                .repositories
                .iter()
                .map(|repository| repository.name.as_str())
                .chain([BUILT_IN]);
            let known = format!(
                "the repositories are {}; `kadenz repo add` adds one",
                listed(names.clone())
            );
            Problem::new(format!("there is no repository {name}"))
                .hint(known)
                .suggesting(name, names)
        })
    }

    pub fn add(&mut self, name: &str, url: &str) -> Result<(), Problem> {
        let is_plain = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
        if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_plain) {
            return Err(Problem::new(format!("{name:?} cannot name a repository"))
                .hint("use letters, digits, '-', '_' and '.'"));
        }
        if name == BUILT_IN || self.get(name).is_ok() {
            return Err(Problem::new(format!("there is a repository {name} already"))
                .hint("choose another name, or remove it first"));
        }
        self.repositories.push(Named { name: name.into(), url: url.into() });
        Ok(())
    }

    /// Removes a repository. If it was in use, the built-in packages are from now on.
    pub fn remove(&mut self, name: &str) -> Result<(), Problem> {
        if name == BUILT_IN {
            return Err(Problem::new("the built-in packages cannot be removed")
                .hint("`kadenz repo context NAME` puts another repository before them"));
        }
        self.get(name)?;
        self.repositories.retain(|repository| repository.name != name);
        if self.context == name {
            self.context.clear();
        }
        Ok(())
    }

    pub fn set_context(&mut self, name: &str) -> Result<(), Problem> {
        self.context = if name == BUILT_IN { String::new() } else { self.get(name)?.name.clone() };
        Ok(())
    }
}
