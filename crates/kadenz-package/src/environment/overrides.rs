//! Gives a package's dependencies their values files, and what an environment says of them.

use std::sync::Arc;

use kadenz_api::{Dependency, ValuesLayer, build};
use kadenz_object::Problem;

use super::FOLDER;
use crate::error::listed;
use crate::format::{Edge, OPERATOR_FILE, Override, Overrides, Request};
use crate::location::Location;
use crate::values::{self, NamedFile};
use crate::{Error, HostEnv, Package, Part};

fn unknown_dependencies(overrides: &Overrides, package: &Package) -> Vec<Problem> {
    let known = || package.spec.dependencies.iter().map(|it| it.name.as_str());
    let unknown = overrides.entries.iter().filter(|(name, _)| known().all(|it| it != *name));
    let entries = unknown.flat_map(|(name, entries)| entries.iter().map(move |it| (name, &it.1)));
    let problem = |(name, entry): (&String, &Override)| {
        let problem =
            entry.place("").problem(format!("{} has no dependency {name}", package.name()));
        problem.hint(format!("its dependencies: {}", listed(known()))).suggesting(name, known())
    };
    entries.map(problem).collect()
}

/// Completes the dependencies of the package at `location`, and drops the requests of those that
/// are disabled, so that nothing of them is fetched or decrypted.
pub(crate) fn apply(
    overrides: &Overrides,
    package: &mut Package,
    requests: &mut Vec<Request>,
    location: Option<&Location>,
    host: &HostEnv,
) -> Result<(), Error> {
    let mut problems = unknown_dependencies(overrides, package);
    let mut dependencies = std::mem::take(&mut package.spec.dependencies);

    for (index, dependency) in dependencies.iter_mut().enumerate() {
        let entries = overrides.of(&dependency.name);
        entries.iter().for_each(|(file, entry)| set_keys(dependency, file, entry, package));
        let place = requests.iter().position(|it| it.edge == Edge::Dependency(index));
        if dependency.disabled {
            place.into_iter().for_each(|place| drop(requests.remove(place)));
            // It would otherwise stay as it was written, perhaps with a login.
            dependency.package.clear();
            continue;
        }
        let Some(request) = place.and_then(|place| requests.get_mut(place)) else {
            let place = entries.last().map(|(_, it)| it.place("enabled")).unwrap_or_default();
            let problem = place.problem(format!("the archive does not carry {}", dependency.name));
            problems.push(problem.hint("make it without --with-dependencies"));
            continue;
        };

        request.additions.overrides = overrides.beneath(&dependency.name);
        let mut versions =
            entries.iter().filter_map(|(_, it)| Some((it.version.as_ref()?, it.place("version"))));
        if let Some((version, place)) = versions.next_back() {
            problems.extend(request.want(dependency, version, place).err());
        }

        let mut layers = Layers { dependency, package, host };
        let added =
            layers.add_own(request, location).and_then(|()| layers.add_overrides(overrides));
        problems.extend(added.err().iter().flat_map(Error::problems));
    }

    package.spec.dependencies = dependencies;
    Error::unless_empty(problems)
}

/// Sets the keys of which the later simply wins. `file` is the environment's path.
fn set_keys(dependency: &mut Dependency, file: &str, entry: &Override, package: &mut Package) {
    let mut note = |key: &str, at: &str| {
        package
            .places
            .insert(Part::DependencyKey(dependency.name.clone(), key.into()), entry.place(at));
    };
    if let Some(enabled) = entry.enabled {
        dependency.disabled = !enabled;
        dependency.when.clear();
    }
    if let Some(namespace) = &entry.namespace {
        dependency.namespace.clone_from(namespace);
        note("namespace", "namespace");
    }
    if let Some(needs) = &entry.needs {
        dependency.needs.clone_from(needs);
        note("needs", "needs");
    }
    if let Some(patches) = &entry.patches {
        dependency.patches.clone_from(patches);
        note("patches", "patches");
    }
    if let Some(timeout) = &entry.timeout {
        dependency.timeout.clone_from(timeout);
    }
    dependency.labels.extend(entry.labels.clone());

    for (name, value) in &entry.parameters {
        if value.is_null() {
            dependency.parameters.remove(name);
            dependency.origins.remove(name);
        } else {
            dependency.parameters.insert(name.clone(), value.clone());
            dependency.origins.insert(name.clone(), file.into());
            note(&format!("parameters.{name}"), &format!("parameters/{name}"));
        }
    }
}

/// Adds to the layers of a chart's values. A dependency that has only its own `values` needs none.
struct Layers<'a> {
    dependency: &'a mut Dependency,
    package: &'a mut Package,
    host: &'a HostEnv,
}

impl Layers<'_> {
    fn add_own(&mut self, request: &Request, location: Option<&Location>) -> Result<(), Error> {
        let Some(location) = location.filter(|_| !request.values_files.is_empty()) else {
            return Ok(());
        };
        for (path, place) in &request.values_files {
            self.add_file(&NamedFile::beside(location, "", path, place)?)?;
        }
        self.add_own_values();
        Ok(())
    }

    fn add_own_values(&mut self) {
        self.dependency.values_layers.push(build!(ValuesLayer { origin: OPERATOR_FILE }));
    }

    fn add_overrides(&mut self, overrides: &Overrides) -> Result<(), Error> {
        let Some(root) = &overrides.root else { return Ok(()) };
        for (file, entry) in overrides.of(&self.dependency.name) {
            let has_values = entry.values.is_some() || !entry.values_files.is_empty();
            if has_values && self.dependency.values_layers.is_empty() {
                self.add_own_values();
            }
            for (index, path) in entry.values_files.iter().enumerate() {
                let place = entry.place(&format!("valuesFiles/{index}"));
                self.add_file(&NamedFile::beside(root, FOLDER, path, &place)?)?;
            }
            if let Some(values) = &entry.values {
                self.add(
                    build!(ValuesLayer { origin: file, values: values.clone() }),
                    entry.place("values"),
                );
            }
        }
        Ok(())
    }

    fn add_file(&mut self, named: &NamedFile) -> Result<(), Error> {
        let layer = named.values(self.host)?;
        if !layer.secret.is_empty() {
            self.package.encrypted.push(named.shown());
        }

        let file = format!(
            "{}{}.json",
            values::folder_of(&self.dependency.name),
            self.dependency.values_layers.len()
        );
        let mut content = serde_json::json!(layer);
        content.sort_all_objects();
        Arc::make_mut(&mut self.package.files)
            .insert(file.clone(), content.to_string().into_bytes());
        self.add(build!(ValuesLayer { origin: &named.origin, file }), named.named_at.clone());
        Ok(())
    }

    fn add(&mut self, layer: ValuesLayer, place: crate::Place) {
        let key = ValuesLayer::key(self.dependency.values_layers.len());
        self.package.places.insert(Part::DependencyKey(self.dependency.name.clone(), key), place);
        self.dependency.values_layers.push(layer);
    }
}
