//! Flux applications: a kustomization that lists folders, each with a `helmrelease.yaml`.

mod bundle;
mod edit;
mod prepare;
#[cfg(test)]
mod tests;

use std::path::Path;

use kadenz_object::{Problem, items, text};
use serde::Serialize;
use serde_json::Value;

pub use self::bundle::{Bundle, load};
pub(super) use self::prepare::ORIGINAL_KUSTOMIZATION;
pub use self::prepare::{Preparation, Prepared, disabled_by_mode, prepare};
use super::kustomize;
use crate::error::shown;
use crate::plain::{self, Located};
use crate::{Error, Place, files};

/// The namespace of a release when nothing names one.
pub const FALLBACK_NAMESPACE: &str = "default";
const RELEASE_FILE: &str = "helmrelease.yaml";
const RELEASE_KIND: &str = "HelmRelease";
/// The keys of a kustomization that list folders.
const LISTS: [&str; 2] = ["resources", "bases"];

/// One HelmRelease of an application.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HelmRelease {
    pub name: String,
    pub namespace: String,
    /// As the top kustomization lists it.
    pub folder: String,
    /// Each as `name`, or as `namespace/name` if it is in another namespace.
    pub depends_on: Vec<String>,
    #[serde(skip)]
    place: Place,
}

/// The releases of an application, in the order of its kustomization.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub releases: Vec<HelmRelease>,
    pub warnings: Vec<Problem>,
}

/// The releases that the application in `folder` lists now.
pub fn list(folder: &Path, fallback_namespace: &str) -> Result<Listing, Error> {
    list_from(folder, &kustomize::required_file_in(folder)?, fallback_namespace)
}

/// Whether the kustomization in `folder` lists a folder with a `helmrelease.yaml`.
pub(super) fn is_application(folder: &Path) -> bool {
    let top = kustomize::file_in(folder).and_then(|file| kustomization(&file).ok());
    top.is_some_and(|top| release_folders(folder, &top).next().is_some())
}

fn release_folders<'a>(folder: &'a Path, top: &'a Value) -> impl Iterator<Item = &'a str> {
    let entries =
        LISTS.iter().flat_map(|key| items(top, &format!("/{key}"))).filter_map(Value::as_str);
    entries.filter(|entry| folder.join(entry).join(RELEASE_FILE).is_file())
}

fn kustomization(file: &Path) -> Result<Value, Error> {
    let value = files::document(&files::read_one(file)?, &shown(file))?;
    let is_list = |key| match value.get(key).unwrap_or(&Value::Null) {
        Value::Array(entries) => entries.iter().all(Value::is_string),
        other => other.is_null(),
    };
    let fault = if !value.is_object() {
        "a kustomization must be a mapping".into()
    } else if let Some(key) = LISTS.into_iter().find(|key| !is_list(*key)) {
        format!("`{key}` must be a list of paths")
    } else if value
        .get("namespace")
        .is_some_and(|namespace| !namespace.is_string() && !namespace.is_null())
    {
        "`namespace` must be a string".into()
    } else {
        return Ok(value);
    };
    Err(Problem::new(fault).in_file(shown(file)).into())
}

/// As [`list`], with `file` as the top kustomization.
fn list_from(folder: &Path, file: &Path, fallback: &str) -> Result<Listing, Error> {
    let top = kustomization(file)?;
    let mut listing = Listing::default();
    let mut problems = Vec::new();
    for entry in release_folders(folder, &top) {
        let path = folder.join(entry);
        let own = kustomize::file_in(&path).map_or(Ok(Value::Null), |file| kustomization(&file));
        match (own, helm_releases(&path.join(RELEASE_FILE))) {
            (Ok(own), Ok(found)) => {
                for located in found {
                    let namespaces = Namespaces {
                        own: text(&own, "/namespace"),
                        top: text(&top, "/namespace"),
                        fallback,
                    };
                    problems.extend(listing.add(entry, located, &namespaces).err());
                }
            }
            (own, found) => problems.extend(
                [own.err(), found.err()].into_iter().flatten().flat_map(|error| error.problems()),
            ),
        }
    }
    Error::unless_empty(problems).map(|()| listing)
}

fn helm_releases(file: &Path) -> Result<Vec<Located>, Error> {
    let name = shown(file);
    let content = kadenz_object::yaml::decode(&files::read_one(file)?)
        .map_err(|problem| problem.in_file(&name))?;
    let mut found = plain::parse(&content, &name)?;
    found.retain(|located| text(&located.object, "/kind") == RELEASE_KIND);
    if found.is_empty() {
        return Err(Problem::new("it holds no HelmRelease")
            .in_file(name)
            .hint("check its `kind`")
            .into());
    }
    Ok(found)
}

/// The namespaces that the files around a release name; empty where they name none.
struct Namespaces<'a> {
    own: &'a str,
    top: &'a str,
    fallback: &'a str,
}

impl Listing {
    fn add(
        &mut self,
        folder: &str,
        Located { object, place, .. }: Located,
        around: &Namespaces,
    ) -> Result<(), Problem> {
        let name = text(&object, "/metadata/name");
        if name.is_empty() {
            return Err(place.problem("the HelmRelease has no metadata.name"));
        }
        if let Some(first) = self.releases.iter().find(|release| release.name == name) {
            let message = format!("the release {name:?} is in both {} and {folder}", first.folder);
            return Err(place
                .problem(message)
                .hint("give each release its own name, and list each folder once"));
        }
        let named = [around.own, text(&object, "/metadata/namespace"), around.top];
        let namespace =
            named.into_iter().find(|namespace| !namespace.is_empty()).unwrap_or(around.fallback);
        let built = if around.top.is_empty() { namespace } else { around.top };
        if built != namespace {
            let message = format!(
                "{name} is listed in the namespace {namespace:?}, but `kustomize build` puts it in {built:?}"
            );
            self.warnings.push(
                place.problem(message).hint(
                    "the top kustomization's `namespace` overrides the others; make them agree",
                ),
            );
        }
        let dependency = |entry: &Value| match (text(entry, "/namespace"), text(entry, "/name")) {
            (_, "") => None,
            (other, name) if !["", namespace, built].contains(&other) => {
                Some(format!("{other}/{name}"))
            }
            (_, name) => Some(name.to_owned()),
        };
        let depends_on = match object.pointer("/spec/dependsOn").unwrap_or(&Value::Null) {
            Value::Array(entries) => entries.iter().map(dependency).collect(),
            other => other.is_null().then(Vec::new),
        };
        let malformed = || {
            place.problem(format!(
                "spec.dependsOn of {name} must be a list of entries such as `- name: mariadb`"
            ))
        };
        let depends_on = depends_on.ok_or_else(malformed)?;
        self.releases.push(HelmRelease {
            name: name.into(),
            namespace: namespace.into(),
            folder: folder.into(),
            depends_on,
            place,
        });
        Ok(())
    }

    /// The releases of this application that `release` depends on.
    fn dependencies_of<'a>(
        &'a self,
        release: &'a HelmRelease,
    ) -> impl Iterator<Item = &'a HelmRelease> {
        self.releases.iter().filter(|other| {
            release.depends_on.contains(&other.name)
                || release.depends_on.contains(&format!("{}/{}", other.namespace, other.name))
        })
    }

    /// Checks that the releases in `disable` exist and can go, and warns of those that others need.
    fn check_disabled(&self, disable: &[String], origin: &Path) -> Result<Vec<Problem>, Error> {
        let names = || self.releases.iter().map(|release| release.name.as_str());
        let unknown =
            disable.iter().filter(|name| names().all(|known| known != *name)).map(|name| {
                Problem::new(format!("there is no release {name:?} to disable"))
                    .in_file(shown(origin))
                    .hint(format!("the releases are: {}", names().collect::<Vec<_>>().join(", ")))
                    .suggesting(name, names())
            });
        let mut problems: Vec<_> = unknown.collect();
        let mut warnings = Vec::new();
        let is_off = |release: &&HelmRelease| disable.contains(&release.name);
        for on in self.releases.iter().filter(|release| !is_off(release)) {
            for off in self.releases.iter().filter(is_off).filter(|off| off.folder == on.folder) {
                let message = format!(
                    "{} cannot be disabled without {}, which shares its folder",
                    off.name, on.name
                );
                problems.push(
                    off.place.problem(message).hint("disable both, or give each its own folder"),
                );
            }
            for off in self.dependencies_of(on).filter(is_off) {
                let message = format!("{} depends on {}, which is disabled", on.name, off.name);
                warnings.push(
                    on.place
                        .problem(message)
                        .hint(format!("Flux will not install {} without it", on.name)),
                );
            }
        }
        Error::unless_empty(problems).map(|()| warnings)
    }
}
