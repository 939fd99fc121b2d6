//! Renders a chart with the `helm` program.
//!
//! Values go through standard input. Helm sees none of the user's own configuration, plugins or
//! repositories, and no cluster but the one in the request.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kadenz_render::{Problem, yaml};
use serde_json::Value;

use super::chart::{Chart, Crds};
use super::{integers, values};
use crate::Error;
use crate::archive::Budget;
use crate::source::plain::identity;
use crate::source::program::{self, Fault, Limits};
use crate::source::{private_folder, tree};

/// One render of a chart.
#[derive(Clone, Default, PartialEq)]
pub struct Request {
    pub release: String,
    pub namespace: String,
    /// A mapping, or null for none.
    pub values: Value,
    /// Such as `v1.34.1`; Helm's own default if empty.
    pub kube_version: String,
    /// Such as `apps/v1` and `apps/v1/Deployment`. Helm adds them to those that it was built with.
    pub api_versions: Vec<String>,
    pub is_upgrade: bool,
    /// With it, `lookup` works, and Helm asks the cluster for its version and APIs.
    pub kubeconfig: Option<PathBuf>,
}

/// The folder that Helm renders into. Given a cluster, Helm would check whatever it printed, and
/// refuse kinds that come later in the plan and objects that belong to no release of its own.
const OUTPUT: &str = "rendered";

/// The chart's main objects and hooks.
///
/// `crds/` are left out, except those of subcharts that the values turned on: the package's own
/// task cannot know of these, so they count as main objects.
pub fn render(chart: &[u8], request: &Request) -> Result<Vec<Value>, Problem> {
    let (chart, crds) = prepared(chart, &request.values).map_err(as_problem)?;
    let home = private_folder()?;
    let archive = home.path().join(super::CHART_FILE);
    fs::write(&archive, chart)
        .map_err(|cause| Problem::new(format!("cannot write the chart for helm: {cause}")))?;

    let mut command = Command::new("helm");
    isolate(&mut command, home.path(), request)?;
    command.args(arguments(request, !crds.switched.is_empty())).arg(&archive);
    let finished = program::run(&mut command, values_file(&request.values), Limits::default());
    let finished = finished.map_err(not_run)?;
    if !finished.success {
        return Err(failure(&finished.stderr, request));
    }
    let text = rendered(&home.path().join(OUTPUT), &finished.stdout).map_err(as_problem)?;
    let objects = yaml::objects(&text).map_err(|problem| {
        Problem::new(format!("cannot read what helm rendered: {}", hide(&problem.message, request)))
    })?;
    Ok(without_repeated_crds(objects.into_iter().map(|(_, object)| object), &crds))
}

fn as_problem(error: Error) -> Problem {
    Problem::new(error.to_string())
}

fn prepared(bytes: &[u8], values: &Value) -> Result<(Vec<u8>, Crds), Error> {
    let mut chart = Chart::unpack(bytes)?;
    let crds = chart.crds()?;
    let Some((name, template)) = integers::template(values) else {
        return Ok((bytes.to_vec(), crds));
    };
    chart.files.insert(name, template.into_bytes());
    Ok((chart.pack()?, crds))
}

fn arguments(request: &Request, include_crds: bool) -> Vec<String> {
    let mut arguments = vec![
        "template".into(),
        "--values=-".into(),
        format!("--output-dir={OUTPUT}"),
        format!("--namespace={}", request.namespace),
    ];
    if !request.kube_version.is_empty() {
        arguments.push(format!("--kube-version={}", request.kube_version));
    }
    arguments
        .extend(request.api_versions.iter().map(|version| format!("--api-versions={version}")));
    let flags = [
        ("--is-upgrade", request.is_upgrade),
        ("--include-crds", include_crds),
        ("--dry-run=server", request.kubeconfig.is_some()),
    ];
    arguments.extend(flags.into_iter().filter(|(_, wanted)| *wanted).map(|(flag, _)| flag.into()));
    arguments.extend(["--".into(), request.release.clone()]);
    arguments
}

fn isolate(command: &mut Command, home: &Path, request: &Request) -> Result<(), Problem> {
    let kubeconfig = match &request.kubeconfig {
        Some(path) => {
            // A credential plugin needs the user's home, variables and proxy.
            let steers = |name: &OsString| {
                ["HELM_", "KUBERNETES_"]
                    .iter()
                    .any(|prefix| name.to_string_lossy().starts_with(prefix))
            };
            for name in std::env::vars_os().map(|(name, _)| name).filter(steers) {
                command.env_remove(name);
            }
            // Helm would take a missing file for a cluster on localhost.
            path.canonicalize().map_err(|cause| {
                Problem::new(format!("cannot read the kubeconfig for helm: {cause}"))
            })?
        }
        None => {
            command
                .env_clear()
                .env("HOME", home)
                .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
            home.join("no-kubeconfig")
        }
    };
    let folders = ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"];
    command.env("KUBECONFIG", kubeconfig).envs(folders.map(|name| (name, home))).current_dir(home);
    Ok(())
}

/// JSON that is also YAML, which forbids or folds some characters that JSON leaves bare.
fn values_file(values: &Value) -> Vec<u8> {
    let json = if values.is_null() { "{}".into() } else { values.to_string() };
    let mut text = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{ffff}' => text.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => text.push(character),
        }
    }
    text.into_bytes()
}

fn not_run(fault: Fault) -> Problem {
    let problem = Problem::new(format!("cannot render the chart: helm {fault}"));
    match fault {
        Fault::Missing => problem.hint(
            "install Helm 3.13 or later: see https://helm.sh/docs/intro/install/, or run `micromamba install kubernetes-helm`",
        ),
        _ => problem,
    }
}

/// The documents in `folder` as one text, in Helm's order: `log` has a line for each that it wrote.
fn rendered(folder: &Path, log: &str) -> Result<String, Error> {
    let files = if folder.exists() { tree::list(folder, &|_, _| true)? } else { Vec::new() };
    let mut budget = Budget::default();
    let mut documents = BTreeMap::<String, VecDeque<String>>::new();
    for (name, path) in files {
        let text = String::from_utf8_lossy(&tree::read(&path, &mut budget)?).into_owned();
        let parts = text
            .split(&format!("---\n# Source: {name}\n"))
            .skip_while(|part| part.is_empty())
            .map(str::to_owned)
            .collect();
        documents.insert(name, parts);
    }
    let prefix = format!("wrote {OUTPUT}/");
    let written = log.lines().filter_map(|line| line.strip_prefix(&prefix));
    let mut ordered: Vec<_> =
        written.filter_map(|name| documents.get_mut(name)?.pop_front()).collect();
    ordered.extend(documents.into_values().flatten());
    Ok(ordered.join("---\n"))
}

fn failure(stderr: &str, request: &Request) -> Problem {
    let lines = stderr.lines().skip_while(|line| !line.starts_with("Error: ")).map(str::trim);
    let said: Vec<_> =
        lines.filter(|line| !line.is_empty() && !line.starts_with("Use --debug")).collect();
    let said = said.join(" ");
    let said = said.strip_prefix("Error: ").unwrap_or("it ended without saying why");
    let said: String = hide(said, request).chars().take(2000).collect();
    Problem::new(format!("helm cannot render the chart: {said}"))
}

/// Any value may be a secret, so `message` loses them all, but not the paths of templates.
fn hide(message: &str, request: &Request) -> String {
    let texts = values::scalars(&request.values).filter_map(|value| match value {
        Value::String(text) if !message.contains(&format!("{text}/templates/")) => {
            Some(text.clone())
        }
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    });
    program::hide(message, texts.collect::<Vec<_>>().iter().map(String::as_str))
}

/// Drops the `crds/` that the package's own task applies, and those that aliases repeat.
fn without_repeated_crds(objects: impl Iterator<Item = Value>, crds: &Crds) -> Vec<Value> {
    if crds.switched.is_empty() {
        return objects.collect();
    }
    let id = |object: &Value| identity(object).map(str::to_owned);
    let mut seen: BTreeSet<_> = crds.fixed.iter().map(|crd| id(&crd.object)).collect();
    let known: BTreeSet<_> =
        crds.fixed.iter().chain(&crds.switched).map(|crd| id(&crd.object)).collect();
    objects.filter(|object| !known.contains(&id(object)) || seen.insert(id(object))).collect()
}
