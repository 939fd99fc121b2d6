//! `kadenz flux`: lists and prepares the releases of a Flux application, without a cluster.

use std::path::PathBuf;

use kadenz_api::names::check_namespace_name;
use kadenz_package::source::flux::{self, HelmRelease, Preparation};

use crate::failure::{Result, warn_about};
use crate::format::Format;
use crate::global::Global;
use crate::output;

/// List or prepare the releases of a Flux application
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// List each release with its namespace, folder and dependencies
    #[command(after_help = "Example:\n  kadenz flux list ./app -o json")]
    List(Application),
    /// Turn releases off and set the repository's host, starting from the saved originals
    #[command(
        after_help = "Example:\n  kadenz flux prepare ./app --disable ironic --repo-host fd00::1"
    )]
    Prepare(Prepare),
}

#[derive(Debug, clap::Args)]
struct Application {
    /// The folder that holds the top kustomization.yaml
    dir: PathBuf,
    /// The namespace of a release for which no file names one
    #[arg(long, value_name = "NAMESPACE", default_value = flux::FALLBACK_NAMESPACE, value_parser = namespace)]
    fallback_namespace: String,
    /// Print JSON or YAML
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Debug, clap::Args)]
struct Prepare {
    #[command(flatten)]
    application: Application,
    /// A release to drop; may repeat. Any release not named is enabled again
    #[arg(long, value_name = "NAME")]
    disable: Vec<String>,
    /// A file that maps each platform mode to the releases that it disables
    #[arg(long, value_name = "FILE", requires = "mode")]
    modes: Option<PathBuf>,
    /// The mode to look up in --modes
    #[arg(long, requires = "modes")]
    mode: Option<String>,
    /// The host name or IP address for base/helmrepository.yaml; port and path are kept
    #[arg(long, value_name = "HOST")]
    repo_host: Option<String>,
}

fn namespace(text: &str) -> Result<String, String> {
    check_namespace_name(text).map(|()| text.into()).map_err(|cause| format!("it {cause}"))
}

impl Args {
    pub async fn run(self, _: &Global) -> Result {
        match self.verb {
            Verb::List(application) => list(&application),
            Verb::Prepare(flags) => prepare(flags),
        }
    }
}

fn list(application: &Application) -> Result {
    let listing = flux::list(&application.dir, &application.fallback_namespace)?;
    listing.warnings.iter().for_each(warn_about);
    match application.output {
        Some(format) => return format.print(&listing.releases),
        None if listing.releases.is_empty() => {
            output::note("The kustomization lists no folder with a helmrelease.yaml.")
        }
        None => output::write(output::table(
            &["NAME", "NAMESPACE", "FOLDER", "DEPENDS ON"],
            listing.releases.into_iter().map(row),
        )),
    }
    Ok(())
}

fn row(release: HelmRelease) -> Vec<String> {
    vec![release.name, release.namespace, release.folder, release.depends_on.join(",")]
}

fn prepare(Prepare { application, mut disable, modes, mode, repo_host }: Prepare) -> Result {
    if let (Some(file), Some(mode)) = (modes, mode) {
        disable.extend(flux::disabled_by_mode(&file, &mode)?);
    }
    let request =
        Preparation { disable, repo_host, fallback_namespace: application.fallback_namespace };
    let prepared = flux::prepare(&application.dir, &request)?;
    prepared.warnings.iter().for_each(warn_about);
    if let Some(format) = application.output {
        return format.print(&prepared);
    }
    let names: Vec<_> = prepared.disabled.iter().map(|release| release.name.as_str()).collect();
    output::line(output::clean_line(&format!(
        "{} is {}. Enabled: {}. Disabled: {}.",
        application.dir.display(),
        if prepared.changed { "prepared" } else { "unchanged" },
        prepared.enabled.len(),
        if names.is_empty() { "none".into() } else { names.join(", ") },
    )));
    Ok(())
}
