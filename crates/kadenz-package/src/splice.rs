//! A graph in which only some parts are new, and the rest are those that are installed.
//!
//! It is a package like any other. So the history tells what really ran, and a rollback returns to
//! that. Where a bundle's parameters change, its held parts keep the earlier ones in the package.
//! If no other part differs, it has the very digest of the new graph.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kadenz_api::{Dependency, Scope, build};
use kadenz_object::{HeldParameters, Problem};

use crate::{Error, Graph, Package, graph, values};

/// What a tree runs.
pub struct Installed<'a> {
    pub graph: &'a Graph,
    /// Those of the root, under `""`, and of the bundles above the selected parts, by their paths.
    pub parameters: BTreeMap<String, HeldParameters>,
    /// Whether the change gives the root other values.
    pub has_new_values: bool,
}

/// The `installed` graph, with the parts in `scope` as they are `wanted`. Without an installed
/// graph, the other parts are disabled.
pub fn splice(
    installed: Option<&Installed>,
    wanted: &Graph,
    scope: &Scope,
) -> Result<Graph, Error> {
    let (graph, parameters) = installed.map(|it| (it.graph, &it.parameters)).unzip();
    let mut splicer = Splicer { installed: graph, parameters, wanted, children: Vec::new() };
    let has_new_values = installed.is_some_and(|it| it.has_new_values);
    let bundle = Bundle { path: String::new(), has_new_values };

    let root = splicer.package(graph.map(|it| &**it.root()), wanted.root(), scope, bundle)?;
    let mut spliced = Graph::new(splicer.children, root);
    spliced.environment.clone_from(&wanted.environment);
    Ok(spliced)
}

/// The same graph with no held parameters. `None` if it has none.
pub fn release_parameters(installed: &Graph) -> Option<Graph> {
    let mut splicer =
        Splicer { installed: None, parameters: None, wanted: installed, children: Vec::new() };
    let root = splicer.released(installed.root())?;
    Some(Graph::new(splicer.children, root))
}

struct Splicer<'a> {
    installed: Option<&'a Graph>,
    parameters: Option<&'a BTreeMap<String, HeldParameters>>,
    wanted: &'a Graph,
    /// Each after its own children, as [`Graph::new`] takes them.
    children: Vec<Package>,
}

/// The root, or a bundle above a selected part.
struct Bundle {
    path: String,
    /// Whether its parameters may change.
    has_new_values: bool,
}

impl<'a> Splicer<'a> {
    fn package(
        &mut self,
        old: Option<&Package>,
        new: &Package,
        scope: &Scope,
        mut bundle: Bundle,
    ) -> Result<Package, Error> {
        let mut package = old.unwrap_or(new).clone();
        bundle.has_new_values |= package.spec.parameters != new.spec.parameters;
        let had = self.parameters.and_then(|it| it.get(&bundle.path));
        if let Some(had) = had.filter(|_| bundle.has_new_values) {
            hold_parameters(&mut package, had);
        }
        (package.published, package.graph_name) = (None, None);
        (package.operator, package.places) = (new.operator.clone(), new.places.clone());
        package.origin.clone_from(&new.origin);
        package.spec.content.clear();

        // A new part may read a new parameter, and a held one a parameter that is gone.
        let mut parameters =
            std::mem::replace(&mut package.spec.parameters, new.spec.parameters.clone());
        parameters.retain(|it| new.spec.parameter(&it.name).is_none());
        package.spec.parameters.extend(parameters);

        let own = self.installed.filter(|_| old.is_some()).unwrap_or(self.wanted);
        self.take_tasks(own, &mut package);

        let olds = std::mem::take(&mut package.spec.dependencies);
        let olds = if old.is_some() { olds.as_slice() } else { &[] };
        let gone = olds.iter().filter(|it| find(&new.spec.dependencies, &it.name).is_none());
        let mut dependencies = Vec::new();
        for name in new.spec.dependencies.iter().chain(gone).map(|it| &it.name) {
            let (old, wanted) = (find(olds, name), find(&new.spec.dependencies, name));
            match scope.within(name) {
                None => dependencies.extend(old.map(|old| self.held(old))),
                Some(within) => {
                    move_files(&mut package, new, name);
                    let changed = wanted.map(|it| self.changed(old, it, &within, &bundle));
                    dependencies.extend(changed.transpose()?);
                }
            }
        }

        declare_needs(&mut dependencies, new, scope)?;
        package.spec.dependencies = dependencies;
        graph::set_digest(&mut package);
        Ok(package)
    }

    fn held(&mut self, dependency: &Dependency) -> Dependency {
        let mut dependency = dependency.clone();
        if let Some((graph, child)) =
            self.installed.and_then(|it| Some((it, it.child(&dependency)?)))
        {
            dependency.resolved = self.take(graph, child);
        }
        dependency
    }

    fn changed(
        &mut self,
        old: Option<&Dependency>,
        new: &Dependency,
        scope: &Scope,
        above: &Bundle,
    ) -> Result<Dependency, Error> {
        let mut dependency = new.clone();
        let Some(child) = self.wanted.child(new) else { return Ok(dependency) };
        if !scope.is_limited() {
            dependency.resolved = self.take(self.wanted, child);
            return Ok(dependency);
        }

        let installed = self.installed.zip(old).and_then(|(graph, old)| graph.child(old));
        let is_given_the_same = |old: &Dependency| {
            old.parameters == new.parameters
                && [old, new]
                    .iter()
                    .all(|it| it.held_parameters.is_empty() && it.parameter_file.is_empty())
        };
        let bundle = Bundle {
            path: format!("{}/{}", above.path, new.name).trim_start_matches('/').into(),
            has_new_values: above.has_new_values && reads_parameters(new)
                || !old.is_some_and(is_given_the_same),
        };
        let child = self.package(installed, child, scope, bundle)?;
        dependency.operator_version.clone_from(&child.spec.version);
        dependency.app_version.clone_from(&child.spec.app_version);
        dependency.resolved.clone_from(&child.spec.digest);
        self.add(child);
        Ok(dependency)
    }

    /// `None` if neither it nor anything beneath it holds parameters.
    fn released(&mut self, original: &Package) -> Option<Package> {
        let (graph, mut package) = (self.wanted, original.clone());
        let mut is_changed = false;
        for dependency in &mut package.spec.dependencies {
            let file = std::mem::take(&mut dependency.held_parameters);
            is_changed |= Arc::make_mut(&mut package.files).remove(&file).is_some();
            let Some(child) = graph.child(dependency) else { continue };
            match self.released(child) {
                Some(released) => {
                    dependency.resolved.clone_from(&released.spec.digest);
                    self.add(released);
                    is_changed = true;
                }
                None => dependency.resolved = self.take(graph, child),
            }
        }
        self.take_tasks(graph, &mut package);

        (package.published, package.graph_name) = (None, None);
        package.spec.content.clear();
        graph::set_digest(&mut package);
        is_changed.then_some(package)
    }

    fn take_tasks(&mut self, graph: &'a Graph, package: &mut Package) {
        for task in &mut package.spec.tasks {
            if let Some(child) = graph.by_name(&task.spec.version_name()) {
                task.spec.resolved = self.take(graph, child);
            }
        }
    }

    /// Takes in a package as it is, with all beneath it, and gives what a digest knows it by.
    fn take(&mut self, graph: &'a Graph, package: &Package) -> String {
        let mut package = package.clone();
        let known_as = reference(&package);
        if package.published.is_none() && self.children.iter().all(|it| reference(it) != known_as) {
            for resolved in graph::resolved_fields(&mut package.spec) {
                if let Some(child) = graph.by_name(resolved) {
                    *resolved = self.take(graph, child);
                }
            }
        }
        self.add(package);
        known_as
    }

    fn add(&mut self, package: Package) {
        if self.children.iter().all(|it| reference(it) != reference(&package)) {
            self.children.push(package);
        }
    }
}

fn reads_parameters(dependency: &Dependency) -> bool {
    !dependency.when.is_empty()
        || !dependency.parameter_file.is_empty()
        || serde_json::json!(dependency).to_string().contains("Params")
}

/// Has each dependency keep the parameters that the package `had`, unless it keeps earlier ones.
fn hold_parameters(package: &mut Package, had: &HeldParameters) {
    let mut had = had.clone();
    for parameter in package.spec.parameters.iter().filter(|it| !had.secret.contains_key(&it.name))
    {
        let default = || parameter.default.clone().unwrap_or_default();
        had.plain.entry(parameter.name.clone()).or_insert_with(default);
    }
    let content = serde_json::json!(had).to_string().into_bytes();

    let dependencies = package.spec.dependencies.iter_mut();
    for dependency in
        dependencies.filter(|it| it.held_parameters.is_empty() && reads_parameters(it))
    {
        dependency.held_parameters = format!("{}held.json", values::folder_of(&dependency.name));
        Arc::make_mut(&mut package.files)
            .insert(dependency.held_parameters.clone(), content.clone());
    }
}

/// A hand-written OperatorVersion has no digest.
fn reference(package: &Package) -> String {
    if package.spec.digest.is_empty() {
        package.version_name()
    } else {
        package.spec.digest.clone()
    }
}

fn find<'d>(dependencies: &'d [Dependency], name: &str) -> Option<&'d Dependency> {
    dependencies.iter().find(|it| it.name == name)
}

/// Gives `package` the values files and the parameter file that `new` has for a dependency.
fn move_files(package: &mut Package, new: &Package, name: &str) {
    let folder = values::folder_of(name);
    Arc::make_mut(&mut package.files).retain(|path, _| !path.starts_with(&folder));
    let files = new.files.iter().filter(|(path, _)| path.starts_with(&folder));
    Arc::make_mut(&mut package.files)
        .extend(files.map(|(path, content)| (path.clone(), content.clone())));

    let file = find(&new.spec.dependencies, name).map(|it| &it.parameter_file);
    let template = file.and_then(|file| new.spec.templates.get_key_value(file));
    package.spec.templates.extend(template.map(|(name, text)| (name.clone(), text.clone())));
}

/// Refuses a part that needs one that is not installed, and declares what is needed and absent.
fn declare_needs(
    dependencies: &mut Vec<Dependency>,
    new: &Package,
    scope: &Scope,
) -> Result<(), Problem> {
    let is_on = |among: &[Dependency], name| find(among, name).is_some_and(|it| !it.disabled);
    for part in dependencies.iter().filter(|it| !scope.holds(&it.name) && !it.disabled) {
        let mut missing = part
            .needs
            .iter()
            .filter(|need| is_on(&new.spec.dependencies, need) && !is_on(dependencies, need));
        if let Some(need) = missing.next().filter(|_| !scope.ignore_needs) {
            return Err(Problem::new(format!(
                "{} needs {need}, which is not installed",
                part.name
            ))
            .hint(format!("select {need} too, or pass --ignore-needs")));
        }
    }

    let needed: BTreeSet<_> = dependencies.iter().flat_map(|it| it.needs.clone()).collect();
    for name in needed {
        if find(dependencies, &name).is_none() {
            dependencies.push(build!(Dependency { name, disabled: true }));
        }
    }
    Ok(())
}
