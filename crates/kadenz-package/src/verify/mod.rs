//! Finds the faults of a package that loading lets pass. Installing does not run this.

mod parameters;
mod plans;
mod templates;

use std::collections::HashSet;
use std::path::Path;

use kadenz_object::Problem;
use kadenz_render::version;

pub use self::parameters::StyleCheck;
use crate::location::Location;
use crate::{Error, Options, Package, Part, format, resolve};

/// What [`verify`] found.
#[derive(Debug, Default)]
pub struct Report {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The package, if it loads.
    pub package: Option<Package>,
}

/// Verifies the package in a folder or an archive.
///
/// Children at a path are always resolved and checked against it. Those in a repository are only
/// `with_dependencies`.
///
/// # Errors
/// Only if nothing is at `path`, or a download fails. Faults of the package are in the report.
pub fn verify(
    path: &Path,
    style: &[StyleCheck],
    options: &Options,
    with_dependencies: bool,
) -> Result<Report, Error> {
    std::fs::metadata(path).map_err(|cause| Error::unreadable(path, cause))?;
    let loaded =
        match Location::Disk(path.to_owned()).opened().and_then(|location| format::load(&location))
        {
            Ok(loaded) => loaded,
            Err(error) => return Ok(Report { errors: error.problems(), ..Report::default() }),
        };

    let package = &loaded.package;
    let mut report = Report { warnings: package.warnings.clone(), ..Report::default() };
    check_versions(package, &mut report);
    plans::check(package, &mut report);
    parameters::check(package, &loaded.presentation, &mut report);
    parameters::check_style(package, &loaded.presentation, style, &mut report);
    templates::check(package, &mut report);

    match resolve::resolve_folder(path, options, !with_dependencies) {
        Ok(graph) => report.warnings.extend(graph.root().warnings.iter().cloned()),
        Err(error) if error.is_usage() => report.errors.extend(error.problems()),
        Err(error) => return Err(error),
    }

    // Two checks can meet the same fault.
    for list in [&mut report.errors, &mut report.warnings] {
        let mut seen = HashSet::new();
        list.retain(|problem| seen.insert(problem.to_string()));
    }
    Ok(Report { package: Some(loaded.package), ..report })
}

fn check_versions(package: &Package, report: &mut Report) {
    for (key, text) in [
        ("operatorVersion", &package.spec.version),
        ("appVersion", &package.spec.app_version),
        ("kudoVersion", &package.operator.kudo_version),
    ] {
        if !text.is_empty() && version::parse(text).is_none() {
            let problem = package
                .place(&Part::Key(key.into()))
                .problem(format!("{key} {text:?} is not a semantic version"));
            report.errors.push(problem.hint("write it as 1.2.3"));
        }
    }
}
