//! A package with everything that it depends on, each identified by a digest of its content.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kadenz_api::{Dependency, FORMAT_REVISION, OperatorVersionSpec};
use kadenz_object::{Problem, PublishedVersion, hash};
use ring::digest::{Context, SHA256};

use crate::values::Parameter;
use crate::{Package, Place};

/// The packages of one install.
///
/// Each child's `resolved` field holds the [name](Package::version_name) of its OperatorVersion.
/// Digests cover the children's content, and do not depend on those names.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Graph {
    /// Dependencies first and the root last, each once. Never empty.
    pub packages: Vec<Arc<Package>>,
    /// What the chosen environment says of the root Instance.
    pub environment: Option<Environment>,
    root: Arc<Package>,
    by_name: HashMap<String, Arc<Package>>,
}

impl Graph {
    /// The graph of a package that has no children.
    pub fn single(mut package: Package) -> Self {
        set_digest(&mut package);
        Self::new(Vec::new(), package)
    }

    /// Names packages that have their digests, and whose `resolved` fields hold digests. Published ones stay as they are.
    pub(crate) fn new(mut children: Vec<Package>, mut root: Package) -> Self {
        let names = choose_names(children.iter().chain([&root]));
        for package in
            children.iter_mut().chain([&mut root]).filter(|package| package.published.is_none())
        {
            package.graph_name = names.get(&package.spec.digest).cloned();
            for resolved in resolved_fields(&mut package.spec) {
                if let Some(name) = names.get(resolved) {
                    resolved.clone_from(name);
                }
            }
        }

        let root = Arc::new(root);
        let packages: Vec<_> =
            children.into_iter().map(Arc::new).chain([Arc::clone(&root)]).collect();
        let by_name =
            packages.iter().map(|package| (package.version_name(), Arc::clone(package))).collect();
        Self { packages, environment: None, root, by_name }
    }

    /// The graph of OperatorVersions that are in a cluster.
    pub fn published(root: PublishedVersion, children: Vec<PublishedVersion>) -> Self {
        let package = |PublishedVersion { name, spec, files, .. }| Package {
            origin: format!("OperatorVersion {name}"),
            published: Some(name),
            spec,
            files,
            ..Package::default()
        };
        Self::new(children.into_iter().map(package).collect(), package(root))
    }

    /// The package that was asked for.
    pub fn root(&self) -> &Arc<Package> {
        &self.root
    }

    /// The package whose OperatorVersion has this name, as a child's `version_name()` gives it.
    pub fn by_name(&self, name: &str) -> Option<&Arc<Package>> {
        self.by_name.get(name)
    }

    /// The package of a dependency, unless that is disabled.
    pub fn child(&self, dependency: &Dependency) -> Option<&Package> {
        self.by_name(&dependency.version_name()).filter(|_| !dependency.disabled).map(|it| &**it)
    }

    /// The warnings of every package.
    pub fn warnings(&self) -> impl Iterator<Item = &Problem> {
        self.packages.iter().flat_map(|package| &package.warnings)
    }
}

/// The fields that name a package's children.
pub(crate) fn resolved_fields(spec: &mut OperatorVersionSpec) -> impl Iterator<Item = &mut String> {
    let dependencies = spec.dependencies.iter_mut().map(|child| &mut child.resolved);
    dependencies.chain(spec.tasks.iter_mut().map(|task| &mut task.spec.resolved))
}

/// A name for each digest: KUDO's, with a suffix where that is contested or not a valid name.
fn choose_names<'a>(
    packages: impl Iterator<Item = &'a Package> + Clone,
) -> HashMap<String, String> {
    let mut claims: HashMap<String, usize> = HashMap::new();
    for package in packages.clone() {
        *claims.entry(package.spec.conventional_name()).or_default() += 1;
    }
    let name = |package: &Package| {
        if let Some(name) = &package.published {
            return name.clone();
        }
        let conventional = package.spec.conventional_name();
        let [plain, suffixed] = PublishedVersion::names(&package.spec);
        if plain == conventional && claims.get(&conventional) == Some(&1) {
            plain
        } else {
            suffixed
        }
    };
    packages.map(|package| (package.spec.digest.clone(), name(package))).collect()
}

/// The SHA-256 of a package's spec and files, in hex. Where the package came from plays no part.
pub(crate) fn digest(package: &Package) -> String {
    let mut context = Context::new(&SHA256);
    let mut add = |bytes: &[u8]| {
        context.update(&(bytes.len() as u64).to_be_bytes());
        context.update(bytes);
    };
    let mut spec = serde_json::json!(package.spec);
    if let Some(fields) = spec.as_object_mut() {
        fields.remove("digest");
        fields.remove("formatRevision");
    }
    spec.sort_all_objects();
    add(spec.to_string().as_bytes());
    for (name, content) in package.files.iter() {
        add(name.as_bytes());
        add(content);
    }
    hex::encode(context.finish())
}

/// Gives a package whose children are resolved its digest and format revision.
pub(crate) fn set_digest(package: &mut Package) {
    package.spec.digest = digest(package);
    package.spec.format_revision = FORMAT_REVISION;
}

/// The SHA-256 of files and their paths, in hex.
pub(crate) fn files_digest(files: &crate::Files) -> String {
    let listing =
        files.iter().map(|(path, content)| format!("{}  {path}\n", hash::of(None, content)));
    hash::of(None, listing.collect::<String>().as_bytes())
}

/// Where the root Instance goes, and its parameters.
#[derive(Clone, Default)]
pub struct Environment {
    pub name: String,
    pub instance: Option<String>,
    pub namespace: Option<String>,
    /// Kubeconfig contexts, wave by wave. With none, any context will do.
    pub waves: Vec<Vec<String>>,
    /// Where they are named.
    pub waves_place: Place,
    pub parameters: BTreeMap<String, Parameter>,
}

/// A parameter may be secret.
impl std::fmt::Debug for Environment {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Environment").field("name", &self.name).finish_non_exhaustive()
    }
}
