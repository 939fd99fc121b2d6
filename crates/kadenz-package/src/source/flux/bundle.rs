//! A Flux application as a bundle: one child for each release, and one for what they share.
//!
//! The whole application is built once, so the top kustomization's namespace, labels and patches
//! apply. Kustomize's record of each object's origin then says which release it belongs to.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use kadenz_api::{Dependency, HealthRule, plan_name};
use kadenz_object::{Problem, text, yaml};
use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use serde_json::{Value, json};

use super::prepare::ORIGINAL_KUSTOMIZATION;
use super::{FALLBACK_NAMESPACE, HelmRelease, Listing, RELEASE_KIND, list, list_from};
use crate::error::shown;
use crate::folder::private_folder;
use crate::plain::{self, Located};
use crate::source::kustomize;
use crate::{Error, HostEnv, Package, graph};

const ORIGIN: &str = "config.kubernetes.io/origin";
const READY: &str = "self.status.observedGeneration == self.metadata.generation \
    && self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')";
const STALLED: &str = "self.status.observedGeneration == self.metadata.generation \
    && self.status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True')";

/// A Flux application as packages.
#[derive(Clone, Debug)]
pub struct Bundle {
    /// It has no digest yet. Each of its dependencies has a child's digest as `resolved`.
    pub root: Package,
    /// Each with its digest.
    pub children: Vec<Package>,
}

/// Loads the application in `folder`, without the releases in `disable`, as a bundle called `name`.
pub fn load(
    folder: &Path,
    name: &str,
    disable: &[String],
    host: &HostEnv,
) -> Result<Bundle, Error> {
    let origin = shown(folder);
    let mut listing = list(folder, FALLBACK_NAMESPACE)?;
    // A release that `prepare` dropped may be named here as well.
    let original = folder.join(ORIGINAL_KUSTOMIZATION);
    let known = if original.is_file() {
        list_from(folder, &original, FALLBACK_NAMESPACE)?
    } else {
        Listing::default()
    };

    let has =
        |listing: &Listing, name: &str| listing.releases.iter().any(|release| release.name == name);
    let disable: Vec<_> =
        disable.iter().filter(|name| has(&listing, name) || !has(&known, name)).cloned().collect();
    if listing.releases.is_empty() && known.releases.is_empty() {
        let message = "not a Flux application: no folder that it lists has a helmrelease.yaml";
        return Err(Problem::new(message)
            .in_file(origin)
            .hint("use `kustomize` in place of `flux`")
            .into());
    }

    let mut root = plain::empty(name, &origin);
    root.warnings = listing.check_disabled(&disable, folder)?;
    root.warnings.append(&mut listing.warnings);
    root.spec.plans.insert(plan_name::DEPLOY.into(), plain::serial([]));

    let (shared, mut owned) = objects_by_release(folder, &listing, host)?;
    let mut base = String::from("base");
    while has(&listing, &base) {
        base.push_str("-objects");
    }
    listing
        .releases
        .retain(|release| !disable.contains(&release.name) && owned.contains_key(&release.name));
    check_order(&listing)?;

    let mut bundle = Bundle { root, children: Vec::new() };
    let base = (!shared.is_empty()).then_some(base);
    if let Some(base) = &base {
        bundle.add(base, &origin, shared, Vec::new());
    }
    for release in &listing.releases {
        let needs = base
            .iter()
            .cloned()
            .chain(listing.dependencies_of(release).map(|other| other.name.clone()));
        let objects = owned.remove(&release.name).unwrap_or_default();
        bundle.add(&release.name, &shown(&folder.join(&release.folder)), objects, needs.collect());
    }
    Ok(bundle)
}

impl Bundle {
    fn add(&mut self, name: &str, origin: &str, objects: Vec<Located>, needs: Vec<String>) {
        let mut health: Vec<HealthRule> = Vec::new();
        for rule in objects.iter().filter_map(|located| health_rule(&located.object)) {
            if !health.contains(&rule) {
                health.push(rule);
            }
        }
        let mut child = plain::phased(name, origin, vec![(plain::MAIN.into(), objects)], "");
        child.spec.health = health;
        graph::set_digest(&mut child);
        let mut dependency = Dependency::default();
        dependency.name = name.into();
        dependency.package = name.into();
        dependency.operator_version.clone_from(&child.spec.version);
        dependency.resolved.clone_from(&child.spec.digest);
        dependency.needs = needs;
        self.root.spec.dependencies.push(dependency);
        self.children.push(child);
    }
}

fn health_rule(object: &Value) -> Option<HealthRule> {
    let mut rule = HealthRule::default();
    (rule.api_version, rule.kind) =
        (text(object, "/apiVersion").into(), text(object, "/kind").into());
    match rule.kind.as_str() {
        RELEASE_KIND => (rule.ready, rule.failed) = (READY.into(), STALLED.into()),
        // Flux gives an OCI repository no status, and a release reports the faults of its source.
        "HelmRepository" => rule.ready = "true".into(),
        _ => return None,
    }
    Some(rule)
}

fn check_order(listing: &Listing) -> Result<(), Problem> {
    let mut graph = DiGraph::<&HelmRelease, ()>::new();
    let nodes: BTreeMap<_, _> =
        listing.releases.iter().map(|release| (&release.name, graph.add_node(release))).collect();
    for release in &listing.releases {
        let ends = listing
            .dependencies_of(release)
            .filter_map(|other| Some((*nodes.get(&release.name)?, *nodes.get(&other.name)?)));
        for (from, to) in ends {
            graph.add_edge(from, to, ());
        }
    }
    for mut group in tarjan_scc(&graph) {
        group.sort();
        if let Some(&first) =
            group.first().filter(|&&first| group.len() > 1 || graph.contains_edge(first, first))
        {
            let names: Vec<_> = group.iter().map(|&node| graph[node].name.as_str()).collect();
            let message = format!("`dependsOn` makes a cycle of {}", names.join(", "));
            return Err(graph[first].place.problem(message).hint("remove one of these entries"));
        }
    }
    Ok(())
}

type Owned = BTreeMap<String, Vec<Located>>;

/// The objects outside every release's folder, and those of each release by its name.
fn objects_by_release(
    folder: &Path,
    listing: &Listing,
    host: &HostEnv,
) -> Result<(Vec<Located>, Owned), Error> {
    let real = |path: &Path| path.canonicalize().map_err(|cause| Error::unreadable(path, cause));
    let scratch = private_folder().map_err(Error::failed)?;
    let outer = real(scratch.path())?;
    // Kustomize takes only relative paths.
    let climb = outer.components().skip(1).map(|_| Component::ParentDir);
    let path: PathBuf = climb.chain(real(folder)?.components().skip(1)).collect();
    let wrapper =
        json!({"resources": [path.to_string_lossy()], "buildMetadata": ["originAnnotations"]});
    let file = outer.join("kustomization.yaml");
    fs::write(&file, wrapper.to_string()).map_err(|cause| Error::unwritable(&file, cause))?;

    let folders =
        listing.releases.iter().map(|release| Ok((real(&folder.join(&release.folder))?, release)));
    let folders: Vec<_> = folders.collect::<Result<_, Error>>()?;
    let (mut shared, mut owned) = (Vec::new(), Owned::new());
    for mut located in kustomize::build(&outer, &kustomize::required_file_in(folder)?, host)? {
        let source =
            take_origin(&mut located.object).and_then(|path| outer.join(path).canonicalize().ok());
        let holds =
            |folder: &Path| source.as_ref().is_some_and(|source| source.starts_with(folder));
        let name = text(&located.object, "/metadata/name");
        // The innermost folder wins. Of its releases, the first gets all but the others' HelmReleases.
        let rank = |(folder, release): &&(PathBuf, &HelmRelease)| {
            (
                folder.components().count(),
                text(&located.object, "/kind") == RELEASE_KIND && release.name == name,
            )
        };
        match folders.iter().rev().filter(|(folder, _)| holds(folder)).max_by_key(rank) {
            Some((_, release)) => owned.entry(release.name.clone()).or_default().push(located),
            None => shared.push(located),
        }
    }
    Ok((shared, owned))
}

/// Removes kustomize's record of where an object came from, and gives that file.
fn take_origin(object: &mut Value) -> Option<String> {
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
    let origin = annotations.remove(ORIGIN)?;
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
    let origin = yaml::value(origin.as_str()?).ok()?;
    Some(origin.get("path").or(origin.get("configuredIn"))?.as_str()?.to_owned())
}
