//! Takes the place of Helm, helm-secrets and kustomize while helmfile evaluates.
//!
//! It downloads, decrypts and renders nothing. Asked to render a release, it prints what it was
//! asked, which helmfile passes on.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kadenz_object::{Problem, yaml};
use serde::{Deserialize, Serialize};

use super::marks;
use crate::program::{self, Limits};
use crate::{Error, HostEnv, files, folder};

/// The name under which a program is to [`run`] this.
pub const NAME: &str = "kadenz-stand-in";
/// Holds the letter of the marks.
pub(super) const RUN_VARIABLE: &str = "KADENZ_IMPORT_RUN";
/// Names the file that keeps the rows of `helm repo list`.
pub(super) const REPOSITORIES_VARIABLE: &str = "KADENZ_IMPORT_REPOSITORIES";
/// Starts the line of a [`Call`].
pub(super) const PREFIX: &str = "# kadenz-call ";

const CHART: &str = "apiVersion: v2\nname: stand-in\nversion: 0.0.0\n";
const OBJECT: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: stand-in\n";

/// One `helm template` of a release. It may hold secrets that helmfile has looked up.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Call {
    /// That of the release's state file.
    pub folder: PathBuf,
    pub release: String,
    /// In order. For `--values` the text of the file, and for `--set-file` that of `KEY=TEXT`.
    pub flags: Vec<(String, String)>,
}

impl Call {
    pub fn all<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        self.flags.iter().filter(move |(name, _)| name == flag).map(|(_, value)| value.as_str())
    }

    pub fn last<'a>(&'a self, flag: &'a str) -> Option<&'a str> {
        self.all(flag).last()
    }
}

/// Answers one call, and gives what to print.
pub fn run(arguments: &[String], host: &HostEnv) -> Result<String, Error> {
    let (words, flags) = split(arguments);
    let flag = |names: &[&str]| {
        flags.iter().find(|(name, _)| names.contains(&name.as_str())).map(|it| Path::new(&it.1))
    };
    let words: Vec<_> = words.iter().map(String::as_str).collect();

    match words.as_slice() {
        // Helm is always asked with a flag.
        ["version"] if flags.is_empty() => Ok("v5.4.0\n".into()),
        ["version"] => helm(arguments, host),
        ["secrets", _, file, ..] => {
            let run = host.variables().remove(RUN_VARIABLE).unwrap_or_default();
            Ok(marks::marked(&folder::real(Path::new(file))?, &run)?.to_string())
        }
        ["repo", verb, rest @ ..] => {
            let file = host.variables().remove(REPOSITORIES_VARIABLE).unwrap_or_default();
            let rows = fs::read_to_string(&file).unwrap_or_else(|_| "NAME\tURL\n".into());
            if let ("add", [name, ..]) = (*verb, rest) {
                // Not its address, which may hold a password.
                let rows = format!("{rows}{name}\thttps://stand-in.invalid\n");
                folder::write_file(Path::new(&file), rows.as_bytes())?;
            }
            Ok(if *verb == "list" { rows } else { String::new() })
        }
        ["show", "chart", ..] => Ok(CHART.into()),
        ["pull" | "fetch", ..] => {
            let chart = flag(&["--destination", "-d", "--untardir"])
                .unwrap_or(Path::new("."))
                .join("stand-in");
            folder::write_file(&chart.join("templates/stand-in.yaml"), OBJECT.as_bytes())?;
            folder::write_file(&chart.join("Chart.yaml"), CHART.as_bytes()).map(|()| String::new())
        }

        // To patch a chart, helmfile first has it rendered, and then built by kustomize.
        ["template", ..] if let Some(into) = flag(&["--output-dir"]) => {
            let file = into.join("stand-in/templates/stand-in.yaml");
            folder::write_file(&file, OBJECT.as_bytes())
                .map(|()| format!("wrote {}\n", file.display()))
        }
        ["build", ..] if let Some(file) = flag(&["--output", "-o"]) => {
            folder::write_file(file, OBJECT.as_bytes()).map(|()| String::new())
        }

        ["template", release, ..] => {
            let flags = flags.iter().map(with_content).collect::<Result<_, _>>()?;
            let call =
                Call { folder: folder::real(Path::new("."))?, release: (*release).into(), flags };
            Ok(format!("{PREFIX}{}\n", serde_json::json!(call)))
        }
        _ => Ok(String::new()),
    }
}

/// The words, and the flags with their values.
fn split(arguments: &[String]) -> (Vec<String>, Vec<(String, String)>) {
    const TAKES_VALUE: [&str; 23] = [
        "--values",
        "-f",
        "--set",
        "--set-string",
        "--set-file",
        "--set-json",
        "--set-literal",
        "--namespace",
        "-n",
        "--kube-context",
        "--kubeconfig",
        "--version",
        "--kube-version",
        "--api-versions",
        "--post-renderer",
        "--post-renderer-args",
        "--output-dir",
        "--output",
        "-o",
        "--destination",
        "-d",
        "--untardir",
        "--keyring",
    ];

    let (mut words, mut flags) = (Vec::new(), Vec::new());
    let mut rest = arguments.iter().cloned();
    while let Some(argument) = rest.next() {
        match argument.split_once('=') {
            _ if !argument.starts_with('-') => words.push(argument),
            Some((name, value)) => flags.push((name.into(), value.into())),
            None if TAKES_VALUE.contains(&argument.as_str()) => {
                flags.push((argument, rest.next().unwrap_or_default()))
            }
            None => flags.push((argument, String::new())),
        }
    }
    (words, flags)
}

/// The files are helmfile's temporary ones, and are gone when it ends.
fn with_content((name, value): &(String, String)) -> Result<(String, String), Error> {
    let text = |path: &str| -> Result<String, Error> {
        let bytes = fs::read(path).map_err(|cause| Error::unreadable(Path::new(path), cause))?;
        Ok(yaml::decode(&bytes).map_err(|problem| problem.in_file(path))?)
    };
    Ok(match (name.as_str(), value.split_once('=')) {
        ("--values" | "-f", _) => ("--values".into(), text(value)?),
        ("--set-file", Some((key, path))) => {
            let bytes = files::read_one(Path::new(path))?;
            (name.clone(), format!("{key}={}", String::from_utf8_lossy(&bytes)))
        }
        _ => (name.clone(), value.clone()),
    })
}

fn helm(arguments: &[String], host: &HostEnv) -> Result<String, Error> {
    let mut helm = Command::new("helm");
    helm.env_clear().envs(host.all()).args(arguments);
    let finished = program::run(&mut helm, Vec::new(), Limits::default());
    Ok(finished.map_err(|error| Error::failed(Problem::new(format!("helm {error}"))))?.stdout)
}
