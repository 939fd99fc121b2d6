//! Runs `helm template`, cut off from the user's own Helm, and reads what it wrote.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use kadenz_object::redact::Redactor;
use kadenz_object::{Problem, size, yaml};
use kadenz_render::version;
use serde_json::Value;

use super::{Request, as_problem, output};
use crate::HostEnv;
use crate::folder::private_folder;
use crate::helm::chart::Chart;
use crate::helm::{CHART_FILE, values};
use crate::program::{self, Limits, RunError};

const INSTALL_HINT: &str = "install Helm 4, or Helm 3.16 or later: see \
    https://helm.sh/docs/intro/install/, or run `micromamba install kubernetes-helm`";

/// What Helm needs in order to download a schema.
const NETWORK_VARIABLES: [&str; 8] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Major {
    Three,
    Four,
}

/// Each object with the name of its template, in Helm's order.
pub(super) fn template(
    chart: Chart,
    request: &Request,
    validates: bool,
    host: &HostEnv,
) -> Result<Vec<(String, Value)>, Problem> {
    let home = private_folder()?;
    let major = installed(home.path(), host)?;
    output::prepare(home.path(), &chart)
        .map_err(|cause| Problem::new(format!("cannot make a folder for helm: {cause}")))?;
    let (archive, chart) = (chart.pack().map_err(as_problem)?, home.path().join(CHART_FILE));
    fs::write(&chart, archive)
        .map_err(|cause| Problem::new(format!("cannot write the chart for helm: {cause}")))?;

    let mut command = isolated(home.path(), host);
    command.envs(request.kubeconfig.as_ref().map(|path| ("KUBECONFIG", path)));
    if request.follows_schema_refs {
        command.envs(host.only(&NETWORK_VARIABLES));
    }
    command.args(arguments(request, major, validates)).arg(&chart);
    let finished = program::run(&mut command, values_file(&request.values), Limits::default());
    let finished = finished.map_err(not_run)?;
    if !finished.success {
        return Err(refusal(&finished.stderr, request));
    }

    let documents = output::documents(home.path(), &finished.stdout).map_err(as_problem)?;
    // Parsing may outlast a command that has no more use for this render.
    drop(home);

    let (mut found, mut held) = (Vec::new(), 0);
    for (source, text) in documents {
        let objects = yaml::objects(&text).map_err(|problem| {
            let cause = hide(&problem.message, request);
            Problem::new(format!("cannot read what helm rendered from {source}: {cause}"))
        })?;
        held += objects.iter().map(|(_, object)| size::weight(object)).sum::<usize>();
        size::check_package(held)?;
        found.extend(objects.into_iter().map(|(_, object)| (source.clone(), object)));
    }
    Ok(found)
}

/// The Helm on `PATH`. It is asked until it has once been found good.
fn installed(home: &Path, host: &HostEnv) -> Result<Major, Problem> {
    static KNOWN: Mutex<Option<Major>> = Mutex::new(None);
    let mut known = KNOWN.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    if let Some(major) = *known {
        return Ok(major);
    }
    let mut command = isolated(home, host);
    command.args(["version", "--template={{.Version}}"]);
    let finished = program::run(&mut command, Vec::new(), Limits::default()).map_err(not_run)?;
    Ok(*known.insert(supported(finished.stdout.trim())?))
}

fn supported(said: &str) -> Result<Major, Problem> {
    match version::parse(said).map(|version| (version.major, version.minor)) {
        Some((3, 16..)) => Ok(Major::Three),
        Some((4, _)) => Ok(Major::Four),
        Some(_) => Err(format!("the helm on PATH is {said}, which kadenz does not support")),
        None => Err("the helm on PATH does not tell its version".into()),
    }
    .map_err(|cause| Problem::new(format!("cannot render the chart: {cause}")).hint(INSTALL_HINT))
}

fn arguments(request: &Request, major: Major, validates: bool) -> Vec<String> {
    let mut arguments = vec![
        "template".into(),
        "--values=-".into(),
        format!("--output-dir={}", output::FOLDER),
        format!("--namespace={}", request.namespace),
    ];
    if !request.kube_version.is_empty() {
        arguments.push(format!("--kube-version={}", request.kube_version));
    }
    arguments
        .extend(request.api_versions.iter().map(|version| format!("--api-versions={version}")));

    let has_cluster = request.kubeconfig.is_some();
    let flags = [
        ("--is-upgrade", request.is_upgrade),
        ("--skip-schema-validation", !validates),
        ("--dry-run=server", has_cluster),
        // Without it, Helm 3 lists the APIs that it was built with, and not the server's.
        ("--validate", has_cluster && major == Major::Three),
    ];
    arguments.extend(flags.into_iter().filter(|(_, wanted)| *wanted).map(|(flag, _)| flag.into()));
    arguments.extend(["--".into(), request.release.clone()]);
    arguments
}

fn isolated(home: &Path, host: &HostEnv) -> Command {
    let folders = ["HOME", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"];
    let mut command = Command::new("helm");
    command
        .env_clear()
        .envs(host.only(&["PATH"]))
        .envs(folders.map(|name| (name, home)))
        .env("KUBECONFIG", home.join("no-kubeconfig"))
        .current_dir(home);
    command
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

fn not_run(error: RunError) -> Problem {
    let problem = Problem::new(format!("cannot render the chart: helm {error}"));
    match error {
        RunError::Missing => problem.hint(INSTALL_HINT),
        _ => problem,
    }
}

fn refusal(stderr: &str, request: &Request) -> Problem {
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
    // The check of a schema writes a large number as in `9.87×10⁰⁸`.
    let numbers = message.split([' ', ',']).filter(|word| word.contains("×10")).map(String::from);
    Redactor::from_iter(texts.chain(numbers)).redact_words(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn helm_is_supported_from_3_16_to_4() {
        assert_eq!(supported("v3.16.4+conda-forge").unwrap(), Major::Three);
        assert_eq!(supported("v4.2").unwrap(), Major::Four);
        for other in ["v2.17.0", "v3.15.4", "v5.0.0", ""] {
            let problem = supported(other).unwrap_err();
            assert!(problem.message.contains(other) && problem.hint.is_some(), "{problem}");
        }
    }
}
