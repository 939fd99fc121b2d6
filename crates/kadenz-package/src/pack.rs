//! Makes the archive of a package.

use std::path::Path;

use kadenz_render::Problem;

use crate::archive::Budget;
use crate::error::shown;
use crate::format::{self, Source};
use crate::{Error, Options, Package, archive, folder, resolve, vendor};

/// A package's archive.
#[derive(Debug)]
pub struct Packed {
    pub package: Package,
    /// KUDO's name for it.
    pub file_name: String,
    pub bytes: Vec<u8>,
    pub warnings: Vec<Problem>,
}

/// Archives the package in `path`. With `dependencies`, its whole graph is resolved and goes in too.
pub fn pack(path: &Path, dependencies: Option<&Options>) -> Result<Packed, Error> {
    let mut files = folder::read(path)?;
    let format::Loaded { package, requests, .. } = format::parse(&files, &shown(path))?;
    let (name, spec) = (package.name(), &package.spec);
    let file_name = match spec.app_version.as_str() {
        "" => format!("{name}-{}.tgz", spec.version),
        app => format!("{name}-{app}_{}.tgz", spec.version),
    };
    // An earlier run may have left it in the folder.
    files.retain(|path, _| path.rsplit('/').next() != Some(&file_name));
    let mut warnings = Vec::new();
    if let Some(options) = dependencies {
        let graph = resolve::resolve_folder(path, options, false)?;
        files.retain(|path, _| path.split('/').next() != Some(vendor::FOLDER));
        files.extend(vendor::files(&graph)?);
        let mut budget = Budget::default();
        let spent = files.values().try_for_each(|content| budget.spend(content.len() as u64));
        spent.map_err(|problem| problem.in_file(&file_name))?;
    } else {
        for request in &requests {
            if let Source::Path(path, _) = &request.source
                && archive::join("", path).is_none()
            {
                let problem = request.place.problem(format!(
                    "{path} is outside the package, so the archive will not install"
                ));
                warnings.push(problem.hint("add --with-dependencies"));
            }
        }
    }
    Ok(Packed { bytes: archive::write(&files)?, package, file_name, warnings })
}
