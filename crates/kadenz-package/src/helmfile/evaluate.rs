//! Runs the user's `helmfile`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use kadenz_object::{Problem, items, text, yaml};
use serde_json::Value;
use tempfile::TempDir;

use super::stand_in::{self, Call};
use crate::error::shown;
use crate::program::{self, Limits, RunError};
use crate::{Error, HostEnv, Place, folder};

const TIME: Duration = Duration::from_secs(600);
/// helmfile's exit code when no release matches.
const NO_RELEASES: i32 = 3;
/// Without it, newer versions of helmfile take the files of a folder side by side, in any order.
const IN_TURN: &str = "--sequential-helmfiles";

/// Those that take the place of the user's own.
type Variables = BTreeMap<String, String>;

/// One state file, with its templates, bases and environment resolved.
pub(super) struct State {
    pub file: PathBuf,
    /// As it is written.
    pub text: String,
    pub built: Value,
    /// helmfile has downloaded it, and the download does not last.
    pub is_remote: bool,
}

impl State {
    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    /// Whether helmfile may call Helm in `folder` for this file's releases.
    pub fn runs_in(&self, folder: &Path) -> bool {
        folder == self.folder() || whole_path(&self.built).is_some()
    }

    pub fn has_secret_files(&self, environment: &str) -> bool {
        let own = &self.built["environments"][environment];
        let mut all = items(&self.built, "/releases").iter().chain([own]);
        all.any(|it| !items(it, "/secrets").is_empty())
    }

    /// Where `key` is written: of a release, or else at the top. What a base or a template gave has
    /// the line of its release, or none.
    pub fn place(&self, release: Option<&str>, key: &str) -> Place {
        let lines = || self.text.lines().zip(1..);
        let names = |line: &str, name: &str| {
            let value = line
                .split("name:")
                .skip(1)
                .map(|rest| rest.split([',', '}', '#']).next().unwrap_or_default());
            value.into_iter().any(|it| it.trim().trim_matches(['"', '\'']) == name)
        };
        let start = release.map(|name| lines().find(|(line, _)| names(line, name)).map(|it| it.1));
        let key = format!("{key}:");

        let line = match start {
            None => lines().find(|(line, _)| line.starts_with(&key)).map(|it| it.1),
            Some(None) => None,
            Some(Some(start)) => {
                let indent = |line: &str| line.len() - line.trim_start().len();
                let first = lines().nth(start - 1).map_or(0, |(line, _)| indent(line));
                let own = lines()
                    .skip(start)
                    .take_while(|(line, _)| line.trim().is_empty() || indent(line) > first);
                Some(
                    own.into_iter()
                        .find(|(line, _)| line.trim_start().starts_with(&key))
                        .map_or(start, |it| it.1),
                )
            }
        };
        Place { file: near(&self.file), line }
    }
}

/// The files of a folder are evaluated from outside it. They have their whole path here, and a
/// wrong one as their `Source`.
fn whole_path(built: &Value) -> Option<&Path> {
    Some(Path::new(text(built, "/filepath"))).filter(|it| it.is_absolute())
}

/// A real path as the user would type it.
pub(super) fn near(path: &Path) -> String {
    let here = folder::real(Path::new(".")).unwrap_or_default();
    shown(path.strip_prefix(&here).ok().filter(|_| path != here).unwrap_or(path))
}

pub(super) struct Helmfile<'a> {
    file: &'a Path,
    host: &'a HostEnv,
    /// Its cache and its temporary files, which would otherwise keep the stand-in's charts.
    work: TempDir,
    knows_in_turn: bool,
}

impl<'a> Helmfile<'a> {
    pub fn new(file: &'a Path, stand_in: &Path, host: &'a HostEnv) -> Result<Self, Error> {
        let work = folder::private_folder().map_err(Error::failed)?;
        let plugin = work.path().join("plugins/secrets");
        // helmfile has an environment's secrets decrypted by the real Helm's plugin.
        let manifest = format!(
            "name: secrets\nversion: 4.6.0\ncommand: \"$HELM_PLUGIN_DIR/{} secrets\"\n",
            stand_in::NAME
        );
        folder::write_file(&plugin.join("plugin.yaml"), manifest.as_bytes())?;
        std::os::unix::fs::symlink(stand_in, plugin.join(stand_in::NAME))
            .map_err(|cause| Error::unwritable(&plugin, cause))?;

        let help = output("helmfile", &["--help"], "https://helmfile.readthedocs.io/", host)?;
        // helmfile would tell of a missing Helm as a fault of the stand-in.
        output("helm", &["version"], "https://helm.sh/docs/intro/install/", host)?;
        Ok(Self { file, host, work, knows_in_turn: help.contains(IN_TURN) })
    }

    /// In the order in which helmfile installs them.
    pub fn states(
        &self,
        environment: &str,
        run: &str,
        variables: &Variables,
    ) -> Result<Vec<State>, Error> {
        let helmfile = |verb| self.run(environment, run, variables, &[verb]);
        // A release with `dependencies` is built only once their repositories have been added.
        let printed = helmfile("build")
            .or_else(|error| helmfile("repos").and_then(|_| helmfile("build")).or(Err(error)))?;
        let work = folder::real(self.work.path())?;

        let mut states = Vec::new();
        for document in format!("\n{printed}").split("\n---\n#  Source: ").skip(1) {
            let (path, text) = document.split_once('\n').unwrap_or_default();
            let built = yaml::value(text).map_err(|problem| {
                Error::failed(Problem::new(format!(
                    "cannot read what `helmfile build` printed for {path}: {problem}"
                )))
            })?;
            let file = folder::real(whole_path(&built).unwrap_or(Path::new(path)))?;
            let text = String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).into_owned();
            states.push(State { is_remote: file.starts_with(&work), file, text, built });
        }
        Ok(states)
    }

    /// What helmfile asks Helm to render. `run` is the letter of the marks.
    pub fn calls(
        &self,
        environment: &str,
        run: &str,
        variables: &Variables,
    ) -> Result<Vec<Call>, Error> {
        let verb = ["template", "--skip-deps", "--concurrency=1"];
        let printed = self.run(environment, run, variables, &verb)?;
        let lines = printed.lines().filter_map(|line| line.strip_prefix(stand_in::PREFIX));
        let unreadable =
            |_| Error::failed(Problem::new("cannot read what `helmfile template` printed"));
        lines.map(|line| serde_json::from_str(line).map_err(unreadable)).collect()
    }

    fn run(
        &self,
        environment: &str,
        run: &str,
        variables: &Variables,
        verb: &[&str],
    ) -> Result<String, Error> {
        let work = self.work.path();
        let stand_in = work.join("plugins/secrets").join(stand_in::NAME);
        let mut command = Command::new("helmfile");
        command.env_clear().envs(self.host.all()).envs(variables).env(stand_in::RUN_VARIABLE, run);
        command.envs([
            ("HELM_PLUGINS", work.join("plugins")),
            ("HELMFILE_CACHE_HOME", work.join("cache")),
            (stand_in::REPOSITORIES_VARIABLE, work.join("repositories")),
        ]);
        command.envs(["TMPDIR", "HELMFILE_TEMPDIR"].map(|name| (name, work)));
        command.arg("--file").arg(self.file).arg(format!("--environment={environment}"));
        command.arg("--helm-binary").arg(&stand_in).arg("--kustomize-binary").arg(&stand_in);
        command.arg("--no-color").args(self.knows_in_turn.then_some(IN_TURN)).args(verb);

        let limits = Limits { time: TIME, ..Limits::default() };
        let finished = program::run(&mut command, Vec::new(), limits).map_err(|error| {
            Error::failed(Problem::new(format!("cannot evaluate the helmfile: helmfile {error}")))
        })?;
        if finished.success {
            return Ok(finished.stdout);
        }

        let problem = match finished.code {
            Some(NO_RELEASES) => {
                Problem::new(format!("it has no releases in the environment {environment}"))
                    .hint("name one of its `environments` with -e")
            }
            _ => Problem::new(format!(
                "helmfile cannot evaluate it for {environment}: {}",
                last_error(&finished.stderr)
            ))
            .hint(format!("`helmfile -e {environment} template` shows the whole message")),
        };
        Err(problem.in_file(near(self.file)).into())
    }
}

/// What `name` prints. `site` tells how to install it.
fn output(name: &str, arguments: &[&str], site: &str, host: &HostEnv) -> Result<String, Error> {
    let mut command = Command::new(name);
    command.env_clear().envs(host.all()).args(arguments);
    let finished = program::run(&mut command, Vec::new(), Limits::default()).map_err(|error| {
        let problem = Problem::new(format!("cannot evaluate the helmfile: {name} {error}"));
        Error::failed(match error {
            RunError::Missing => problem.hint(format!("install it: see {site}")),
            _ => problem,
        })
    })?;
    Ok(finished.stdout)
}

/// One line only, since helmfile goes on to quote what it rendered, and that may be secret.
fn last_error(stderr: &str) -> String {
    let lines = || stderr.lines().filter(|line| !line.trim().is_empty());
    let line = lines().find(|line| line.starts_with("in ")).or(lines().next_back());
    line.unwrap_or("it ended without saying why").chars().take(500).collect()
}
