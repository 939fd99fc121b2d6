//! Makes the archive of a package.

use std::path::Path;

use kadenz_object::Problem;

use crate::archive::Budget;
use crate::error::shown;
use crate::format::{self, Locator};
use crate::{
    Error, Files, Options, Package, archive, files, folder, logins, resolve, sops, vendor,
};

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

    let leftovers = earlier_archives(&files, name);
    files.retain(|path, _| files::file_name(path) != file_name && !leftovers.contains(path));
    let keys: Vec<_> = files.extract_if(.., |_, content| sops::is_key_file(content)).collect();
    let mut warnings = Vec::from_iter(hidden_files(&files));
    warnings.extend(keys.into_iter().map(|(file, _)| {
        Problem::new("this is a private age key, so it is left out of the archive")
            .in_file(shown(&path.join(file)))
            .hint("keep it outside the package")
    }));
    warnings.extend(logins::remove(&mut files)?.into_iter().map(|file| {
        Problem::new("the login in an address is left out of the archive")
            .in_file(shown(&path.join(file)))
            .hint("whoever installs it logs in with `helm repo add` or `helm registry login`")
    }));

    if let Some(options) = dependencies {
        let graph = resolve::resolve_folder(path, options, false)?;
        files.retain(|path, _| path.split('/').next() != Some(vendor::FOLDER));
        files.extend(vendor::files(&graph)?);
        let mut budget = Budget::default();
        let spent = files.values().try_for_each(|content| budget.spend(content.len() as u64));
        spent.map_err(|problem| problem.in_file(&file_name))?;
    } else {
        for request in &requests {
            if let Locator::Path(path, _) = &request.locator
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

/// The archives that earlier runs left in the folder, apart from those that something depends on.
fn earlier_archives(files: &Files, name: &str) -> Vec<String> {
    let definitions = files.iter().filter(|(path, _)| files::file_name(path) == "operator.yaml");
    let definitions: Vec<_> =
        definitions.filter_map(|(_, bytes)| kadenz_object::yaml::decode(bytes).ok()).collect();
    let prefix = format!("{name}-");
    let is_leftover = |path: &&String| {
        let file = files::file_name(path);
        let version = file.strip_prefix(&prefix).and_then(|rest| rest.strip_suffix(".tgz"));
        let is_version = |text: &str| {
            text.contains('_') || text.trim_start_matches('v').starts_with(char::is_numeric)
        };
        version.is_some_and(is_version)
            && !path.split('/').any(|part| part == vendor::FOLDER || part == "charts")
            && !definitions.iter().any(|text| text.contains(file))
    };
    files.keys().filter(is_leftover).cloned().collect()
}

/// A warning about files such as `.env`, which are easily published by mistake.
fn hidden_files(files: &Files) -> Option<Problem> {
    let hidden = files.keys().filter_map(|path| path.split('/').find(|it| it.starts_with('.')));
    let names: std::collections::BTreeSet<_> =
        hidden.filter(|name| ![vendor::FOLDER, ".helmignore"].contains(name)).collect();
    let names = Vec::from_iter(names).join(", ");
    (!names.is_empty()).then(|| {
        Problem::new(format!("the archive holds hidden files: {names}"))
            .hint("move what must not be published out of the folder")
    })
}
