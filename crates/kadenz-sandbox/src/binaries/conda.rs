//! Installing the servers from conda-forge, with whichever client the user has.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use super::{KUBERNETES_MINOR, NAMES, is_executable};
use crate::error::CondaError;

pub(super) struct Tool {
    pub name: &'static str,
    program: PathBuf,
}

impl Tool {
    /// The clients on PATH, quickest first.
    pub fn on_path() -> Vec<Self> {
        let path = env::var_os("PATH").unwrap_or_default();
        let find = |name| {
            let program = env::split_paths(&path)
                .map(|dir| dir.join(name))
                .find(|file| is_executable(file))?;
            Some(Self { name, program })
        };
        ["micromamba", "mamba", "conda", "pixi"].into_iter().filter_map(find).collect()
    }

    /// Puts the three programs in `target`. They need nothing else of their environment, which is discarded.
    pub fn install(&self, target: &Path) -> Result<(), CondaError> {
        // Not beside the target: conda refuses a prefix with a space in it.
        let scratch = tempfile::tempdir()?;
        let prefix = scratch.path().join("servers");
        let packages = [format!("kubernetes-server={KUBERNETES_MINOR}.*"), "etcd".to_owned()];

        let command = || Command::new(&self.program);
        let bin = if self.name == "pixi" {
            run(command().args(["init", "--channel", "conda-forge"]).arg(&prefix))?;
            run(command()
                .args(["add", "--manifest-path"])
                .arg(prefix.join("pixi.toml"))
                .args(packages))?;
            prefix.join(".pixi/envs/default/bin")
        } else {
            let create = [
                "create",
                "--yes",
                "--quiet",
                "--override-channels",
                "--channel",
                "conda-forge",
                "--prefix",
            ];
            run(command().args(create).arg(&prefix).args(packages))?;
            prefix.join("bin")
        };

        for name in NAMES {
            fs::copy(bin.join(name), target.join(name))
                .map_err(|source| CondaError::Copy { name, source })?;
        }
        Ok(())
    }
}

fn run(command: &mut Command) -> Result<(), CondaError> {
    let output = command.stdin(Stdio::null()).output()?;
    if output.status.success() {
        return Ok(());
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    let last = errors.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    Err(CondaError::Failed { last_line: last.trim().into(), status: output.status })
}
