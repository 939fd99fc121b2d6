//! A graph in which only some parts are new, and the rest are those that are installed.
//!
//! It is a package like any other. So the history tells what really ran, and a rollback returns to
//! that. If no other part differs, it has the very digest of the new graph.

use std::collections::BTreeSet;

use kadenz_api::{Dependency, Scope, build};
use kadenz_object::Problem;

use crate::{Error, Graph, Package, graph, values};

/// The `installed` graph, with the parts in `scope` as they are `wanted`. Without an installed
/// graph, the other parts are disabled.
pub fn splice(installed: Option<&Graph>, wanted: &Graph, scope: &Scope) -> Result<Graph, Error> {
    let mut splicer = Splicer { installed, wanted, children: Vec::new() };
    let root = splicer.package(installed.map(|it| &**it.root()), wanted.root(), scope)?;
    let mut spliced = Graph::new(splicer.children, root);
    spliced.environment.clone_from(&wanted.environment);
    Ok(spliced)
}

struct Splicer<'a> {
    installed: Option<&'a Graph>,
    wanted: &'a Graph,
    /// Each after its own children, as [`Graph::new`] takes them.
    children: Vec<Package>,
}

impl<'a> Splicer<'a> {
    fn package(
        &mut self,
        old: Option<&Package>,
        new: &Package,
        scope: &Scope,
    ) -> Result<Package, Error> {
        let mut package = old.unwrap_or(new).clone();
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
        for task in &mut package.spec.tasks {
            if let Some(child) = own.by_name(&task.spec.version_name()) {
                task.spec.resolved = self.take(own, child);
            }
        }

        let olds = old.map_or(&[][..], |old| &old.spec.dependencies);
        let gone = olds.iter().filter(|it| find(&new.spec.dependencies, &it.name).is_none());
        let mut dependencies = Vec::new();
        for name in new.spec.dependencies.iter().chain(gone).map(|it| &it.name) {
            let (old, wanted) = (find(olds, name), find(&new.spec.dependencies, name));
            match scope.within(name) {
                None => dependencies.extend(old.map(|old| self.held(old))),
                Some(within) => {
                    move_files(&mut package, new, name);
                    dependencies
                        .extend(wanted.map(|it| self.changed(old, it, &within)).transpose()?);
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
    ) -> Result<Dependency, Error> {
        let mut dependency = new.clone();
        let Some(child) = self.wanted.child(new) else { return Ok(dependency) };
        if !scope.is_limited() {
            dependency.resolved = self.take(self.wanted, child);
            return Ok(dependency);
        }

        let installed = self.installed.zip(old).and_then(|(graph, old)| graph.child(old));
        let child = self.package(installed, child, scope)?;
        dependency.operator_version.clone_from(&child.spec.version);
        dependency.app_version.clone_from(&child.spec.app_version);
        dependency.resolved.clone_from(&child.spec.digest);
        self.add(child);
        Ok(dependency)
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
    package.files.retain(|path, _| !path.starts_with(&folder));
    let files = new.files.iter().filter(|(path, _)| path.starts_with(&folder));
    package.files.extend(files.map(|(path, content)| (path.clone(), content.clone())));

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
