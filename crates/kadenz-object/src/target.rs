//! How an object is addressed at the server.

use kadenz_api::{InventoryEntry, ObjectId};
use serde_json::Value;

use crate::{id_of, is_crd, text};

/// An object, and the API version through which to reach it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Target {
    pub id: ObjectId,
    /// Without the group. If the server does not serve it, any version of the kind will do.
    pub version: String,
}

impl Target {
    pub fn new(id: ObjectId, version: &str) -> Self {
        Self { id, version: version.into() }
    }

    /// An object of the core API.
    pub fn core(kind: &str, namespace: &str, name: &str) -> Self {
        Self::new(ObjectId::new("", kind, namespace, name), "v1")
    }

    pub fn instance(namespace: &str, name: &str) -> Self {
        Self::new(ObjectId::instance(namespace, name), "v1beta1")
    }

    pub fn of(entry: &InventoryEntry) -> Self {
        Self::new(entry.object.clone(), &entry.version)
    }

    pub fn api_version(&self) -> String {
        match self.id.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }
}

/// A kind that the server serves.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Kind {
    pub api_version: String,
    pub kind: String,
    pub namespaced: bool,
}

impl Kind {
    /// The kind of a CRD, in each version that it serves. Any other object defines none.
    pub fn defined_by(crd: &Value) -> Vec<Self> {
        let (spec, is_crd) = (&crd["spec"], is_crd(&id_of(crd)));
        let listed = spec["versions"].as_array().into_iter().flatten();
        let served = listed.filter(|version| version["served"] != false).map(|it| &it["name"]);
        // A CRD of `v1beta1` may name its only version in another field.
        let versions =
            served.chain([&spec["version"]]).filter_map(Value::as_str).filter(|_| is_crd);
        let kind = |version| Self {
            api_version: format!("{}/{version}", text(spec, "/group")),
            kind: text(spec, "/names/kind").into(),
            namespaced: spec["scope"] != "Cluster",
        };
        versions.map(kind).collect()
    }
}
