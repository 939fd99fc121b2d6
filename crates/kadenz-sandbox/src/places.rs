//! The user's state and cache folders, by the XDG convention.

use std::env;
use std::path::PathBuf;

use crate::error::{Error, Result};

/// The folder of the sandbox that is meant when none is named.
pub fn default_dir() -> Result<PathBuf> {
    Ok(base("XDG_STATE_HOME", ".local/state")?.join("kadenz/sandbox"))
}

pub(crate) fn cache() -> Result<PathBuf> {
    Ok(base("XDG_CACHE_HOME", ".cache")?.join("kadenz"))
}

/// The path in an environment variable; an empty variable counts as unset.
pub(crate) fn from_env(variable: &str) -> Option<PathBuf> {
    env::var_os(variable)
        .filter(|value| !value.is_empty())
        .and_then(|value| std::path::absolute(value).ok())
}

fn base(variable: &'static str, under_home: &str) -> Result<PathBuf> {
    from_env(variable)
        .or_else(|| Some(from_env("HOME")?.join(under_home)))
        .ok_or(Error::NoHome(variable))
}
