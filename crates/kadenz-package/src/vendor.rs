//! The dependencies that an archive carries, so that it installs with no network.
//!
//! They are stored as they were resolved: `.kadenz/dependencies.json` holds the spec of each
//! OperatorVersion, and `.kadenz/files/<its name>/` a chart or manifests.

use std::collections::BTreeMap;
use std::sync::Arc;

use kadenz_api::{FORMAT_REVISION, OperatorSpec, OperatorVersionSpec, task_kind};
use kadenz_object::Problem;
use serde::{Deserialize, Serialize};

use crate::format::{Additions, Edge, Locator, Request};
use crate::location::Location;
use crate::{Error, Files, Graph, Package};

pub(crate) const FOLDER: &str = ".kadenz";
const LISTING: &str = ".kadenz/dependencies.json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    format_revision: u32,
    /// The OperatorVersion of each dependency and task of the root, by name.
    dependencies: BTreeMap<String, String>,
    tasks: BTreeMap<String, String>,
    packages: BTreeMap<String, Stored>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    operator: OperatorSpec,
    spec: OperatorVersionSpec,
}

/// The files that carry everything beneath the root of `graph`.
pub(crate) fn files(graph: &Graph) -> Result<Files, Error> {
    let root = &graph.root().spec;
    let tasks = root.tasks.iter().filter(|task| task.kind == task_kind::KUDO_OPERATOR);
    let mut listing = Listing {
        format_revision: FORMAT_REVISION,
        dependencies: root
            .dependencies
            .iter()
            .filter(|child| !child.disabled)
            .map(|child| (child.name.clone(), child.version_name()))
            .collect(),
        tasks: tasks.map(|task| (task.name.clone(), task.spec.version_name())).collect(),
        packages: BTreeMap::new(),
    };

    let mut files = Files::new();
    for package in graph.packages.iter().filter(|package| package.spec.digest != root.digest) {
        if let Some(file) = package.encrypted.first() {
            return Err(Problem::new("an archive carries its dependencies as they are loaded, and this file is encrypted")
                .in_file(file)
                .hint("leave out --with-dependencies")
                .into());
        }

        let name = package.version_name();
        // In hex, because a package's keys for its content need not be paths.
        let path = |key: &String| format!("{FOLDER}/files/{name}/{}", hex::encode(key));
        files.extend(package.files.iter().map(|(key, content)| (path(key), content.clone())));
        listing.packages.insert(
            name,
            Stored { operator: package.operator.clone(), spec: package.spec.clone() },
        );
    }

    let text = serde_json::to_vec_pretty(&listing);
    let text = text.map_err(|cause| {
        Error::failed(Problem::new(format!("cannot list the dependencies: {cause}")))
    })?;
    files.insert(LISTING.into(), text);
    Ok(files)
}

/// The packages that the one at `location` carries, if any. Its `requests` are pointed at them.
pub(crate) fn adopt(
    location: &Location,
    root: &Package,
    requests: &mut [Request],
) -> Result<Option<BTreeMap<String, Package>>, Error> {
    let Some(text) = location.read(&[LISTING])?.remove(LISTING) else { return Ok(None) };
    let fault =
        |message: String| Problem::new(message).in_file(format!("{}/{LISTING}", location.origin()));
    let listing: Listing = serde_json::from_slice(&text).map_err(|cause| {
        fault(format!("it cannot be read: {cause}")).hint("make the archive again")
    })?;
    if listing.format_revision > FORMAT_REVISION {
        return Err(fault("a newer kadenz wrote it".into()).hint("upgrade kadenz").into());
    }

    for request in requests {
        let carried = match request.edge {
            Edge::Dependency(index) => root
                .spec
                .dependencies
                .get(index)
                .and_then(|child| listing.dependencies.get(&child.name)),
            Edge::Task(index) => {
                root.spec.tasks.get(index).and_then(|task| listing.tasks.get(&task.name))
            }
        };
        if let Some(name) = carried {
            request.locator = Locator::Resolved(name.clone());
            request.additions = Additions::default();
        }
    }

    let package = |(name, Stored { operator, spec })| {
        let origin = format!("{} ({name})", location.origin());
        (name, Package { operator, spec, origin, ..Package::default() })
    };
    let mut packages: BTreeMap<String, Package> =
        listing.packages.into_iter().map(package).collect();
    for (path, content) in location.read(&[&format!("{FOLDER}/files")])? {
        let mut parts = path.rsplit('/');
        let key = parts.next().and_then(|key| String::from_utf8(hex::decode(key).ok()?).ok());
        if let (Some(key), Some(package)) =
            (key, parts.next().and_then(|name| packages.get_mut(name)))
        {
            Arc::make_mut(&mut package.files).insert(key, content);
        }
    }
    Ok(Some(packages))
}
