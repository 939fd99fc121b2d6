//! `kadenz package create` and `push`: verify a package, archive it, and put the archive somewhere.

use std::path::{Path, PathBuf};

use kadenz_fetch::oci;
use kadenz_package::Packed;

use super::verify::{Dependencies, verified};
use crate::failure::{self, Failure, Result};
use crate::format::Format;
use crate::global::Global;
use crate::output::{self, clean_line};

/// Verify a package, and make its archive
#[derive(Debug, clap::Args)]
pub struct Create {
    /// The package's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// The folder to write the archive to
    #[arg(short, long, value_name = "DIR", default_value = ".")]
    destination: PathBuf,

    /// Replace an archive of the same name
    #[arg(short = 'w', long)]
    overwrite: bool,

    /// Print what verifying found, as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,

    #[command(flatten)]
    dependencies: Dependencies,
}

impl Create {
    pub(super) fn run(self, global: &Global) -> Result {
        let packed = packed(&self.folder, &self.dependencies, self.output, global)?;
        let path = self.destination.join(&packed.file_name);
        if path.exists() && !self.overwrite {
            return Err(Failure::usage(format!("{} exists", path.display()))
                .hint("--overwrite replaces it"));
        }
        kadenz_package::write_file(&path, &packed.bytes)?;
        let done = clean_line(&format!("Package created: {}", path.display()));
        if self.output.is_some() {
            output::note(done)
        } else {
            output::line(done)
        }
        Ok(())
    }
}

/// Verify a package, and upload its archive to an OCI registry
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  kadenz package push ./shop oci://registry.example/stacks/shop")]
pub struct Push {
    /// The package's folder or archive
    #[arg(value_name = "PACKAGE")]
    path: PathBuf,

    /// oci://host/repository; the tag is the package's version unless one is given
    reference: String,

    #[command(flatten)]
    dependencies: Dependencies,
}

impl Push {
    pub(super) fn run(self, global: &Global) -> Result {
        if !oci::is_reference(&self.reference) {
            return Err(Failure::usage("the destination is not a registry")
                .hint("write it as oci://host/repository"));
        }

        let (package, bytes) = if self.path.is_file() && !self.dependencies.with_dependencies {
            let package =
                verified(&self.path, &[], &self.dependencies.options(global)?, false, None)?;
            (
                package,
                std::fs::read(&self.path)
                    .map_err(|error| Failure::io("read", &self.path, error))?,
            )
        } else {
            let Packed { package, bytes, .. } =
                packed(&self.path, &self.dependencies, None, global)?;
            (package, bytes)
        };

        let downloads = self.dependencies.trust.downloads(global);
        let pushed = downloads.push(&self.reference, &package.spec.version, &bytes)?;
        output::line(clean_line(&format!("Pushed {}@{}", pushed.reference, pushed.digest)));
        Ok(())
    }
}

fn packed(
    folder: &Path,
    dependencies: &Dependencies,
    format: Option<Format>,
    global: &Global,
) -> Result<Packed> {
    if folder.is_file() {
        return Err(Failure::usage(format!("{} is a file", folder.display()))
            .hint("name the folder that holds operator.yaml"));
    }
    let options = dependencies.options(global)?;
    verified(folder, &[], &options, dependencies.with_dependencies, format)?;
    let packed = kadenz_package::pack(folder, dependencies.with_dependencies.then_some(&options))?;
    packed.warnings.iter().for_each(failure::warn_about);
    Ok(packed)
}
