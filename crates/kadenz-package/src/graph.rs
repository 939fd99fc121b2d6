//! A package with everything that it depends on, each identified by a digest of its content.

use std::sync::Arc;

use kadenz_api::FORMAT_REVISION;
use kadenz_render::Problem;
use ring::digest::{Context, SHA256};

use crate::Package;

/// The packages of one install.
///
/// Every spec has its `digest` and `format_revision`, and each child's `resolved` field holds the
/// child's digest.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Graph {
    /// Dependencies first and the root last, each once. Never empty.
    pub packages: Vec<Arc<Package>>,
    root: Arc<Package>,
}

impl Graph {
    /// The graph of a package that has no children.
    pub fn single(mut package: Package) -> Self {
        seal(&mut package);
        Self::new(Vec::new(), Arc::new(package))
    }

    pub(crate) fn new(mut packages: Vec<Arc<Package>>, root: Arc<Package>) -> Self {
        packages.push(Arc::clone(&root));
        Self { packages, root }
    }

    /// The package that was asked for.
    pub fn root(&self) -> &Arc<Package> {
        &self.root
    }

    /// The package that a child's `resolved` field names.
    pub fn by_digest(&self, digest: &str) -> Option<&Arc<Package>> {
        self.packages.iter().find(|package| package.spec.digest == digest)
    }

    /// The warnings of every package.
    pub fn warnings(&self) -> impl Iterator<Item = &Problem> {
        self.packages.iter().flat_map(|package| &package.warnings)
    }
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
    for (name, content) in &package.files {
        add(name.as_bytes());
        add(content);
    }
    hex::encode(context.finish())
}

/// Gives a package whose children are resolved its identity.
pub(crate) fn seal(package: &mut Package) {
    package.spec.digest = digest(package);
    package.spec.format_revision = FORMAT_REVISION;
}

/// The SHA-256 of `bytes`, in hex.
pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&SHA256, bytes))
}
