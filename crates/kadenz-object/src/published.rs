//! A published OperatorVersion, together with its content.

use std::collections::BTreeMap;
use std::sync::Arc;

use kadenz_api::OperatorVersionSpec;
use serde::{Deserialize, Serialize};

use crate::leaves::{self, Layer};

/// The parameters of a bundle, as a dependency that is held last saw them.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HeldParameters {
    pub plain: BTreeMap<String, String>,
    /// As in a values Secret.
    pub secret: BTreeMap<String, String>,
    /// See [`Layer::salt`].
    pub salt: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PublishedVersion {
    pub namespace: String,
    pub name: String,
    /// With all its templates, wherever they were stored.
    pub spec: OperatorVersionSpec,
    /// A chart's archive, or manifests.
    pub files: Arc<BTreeMap<String, Vec<u8>>>,
}

impl PublishedVersion {
    /// The file that lists the encrypted leaves of the package's manifests, as JSON.
    pub const SECRET_TEXTS: &str = "secret-texts.json";

    /// The values that were encrypted in its manifests.
    pub fn secret_texts(&self) -> Vec<String> {
        let listed = self.files.get(Self::SECRET_TEXTS);
        listed.and_then(|bytes| serde_json::from_slice(bytes).ok()).unwrap_or_default()
    }

    /// The same, and those of its dependencies' values files.
    pub fn encrypted_texts(&self) -> Vec<String> {
        let mut texts = self.secret_texts();
        let layers = self.spec.dependencies.iter().flat_map(|it| &it.values_layers);
        for Layer { values, secret, .. } in layers.filter_map(|it| self.values_file(&it.file)) {
            let found = secret.iter().filter_map(|at| values.pointer(at));
            texts.extend(found.filter(|it| !it.is_boolean()).map(leaves::text));
        }
        texts
    }

    pub fn held_parameters(&self, file: &str) -> Option<HeldParameters> {
        serde_json::from_slice(self.files.get(file)?).ok()
    }

    /// A values file of one of its dependencies.
    pub fn values_file(&self, file: &str) -> Option<Layer> {
        serde_json::from_slice(self.files.get(file)?).ok()
    }

    /// The names under which `spec` is published: KUDO's, or if that holds other content, the
    /// same with a piece of the digest. What a name may not contain becomes `-`.
    pub fn names(spec: &OperatorVersionSpec) -> [String; 2] {
        let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' };
        let plain: String = spec.conventional_name().to_lowercase().chars().map(allowed).collect();
        let digest = spec.digest.rsplit(':').next().unwrap_or_default();
        let suffixed = format!("{plain}-{}", digest.get(..10).unwrap_or(digest));
        [plain, suffixed]
    }
}
