//! A published OperatorVersion, together with its content.

use std::collections::BTreeMap;

use kadenz_api::OperatorVersionSpec;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PublishedVersion {
    pub namespace: String,
    pub name: String,
    /// With all its templates, wherever they were stored.
    pub spec: OperatorVersionSpec,
    /// A chart's archive, or manifests.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl PublishedVersion {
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
