//! Listing the objects of a kind, a page at a time.

use std::time::Duration;

use kadenz_api::ObjectId;
use kadenz_object::text;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Result;
use crate::connect::Connection;
use crate::error::found;
use crate::request::{METADATA_LIST, Request};
use crate::resource::Resource;

const PAGE: &str = "250";
/// A page is held twice over while it is read, and one CRD may be a megabyte.
const PAGE_OF_CRDS: &str = "10";
const LIST_TIMEOUT: Duration = Duration::from_secs(60);

/// Which objects of a kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selection {
    /// Empty for all.
    pub namespace: String,
    pub labels: String,
    /// Empty for any.
    pub name: String,
    pub metadata_only: bool,
}

impl Selection {
    pub fn labelled(namespace: &str, labels: &str) -> Self {
        Self { namespace: namespace.into(), labels: labels.into(), ..Self::default() }
    }

    pub fn named(id: &ObjectId) -> Self {
        Self { namespace: id.namespace.clone(), name: id.name.clone(), ..Self::default() }
    }

    pub fn field_selector(&self) -> Option<String> {
        let name = self.name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        (!name.is_empty()).then(|| format!("metadata.name={name}"))
    }
}

/// The selected objects. A kind that has ceased to be served has none.
pub(crate) async fn all(
    connection: &Connection,
    resource: &Resource,
    selection: &Selection,
) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    found(each(connection, resource, selection, |object| objects.push(object)).await)?;
    Ok(objects)
}

/// Visits the selected objects a page at a time, and gives the list's `resourceVersion`.
pub(crate) async fn each(
    connection: &Connection,
    resource: &Resource,
    selection: &Selection,
    mut visit: impl FnMut(Value),
) -> Result<String> {
    #[derive(Deserialize)]
    struct Page {
        #[serde(default)]
        metadata: Value,
        items: Option<Vec<Box<RawValue>>>,
    }

    let is_heavy = resource.kind == "CustomResourceDefinition" && !selection.metadata_only;
    let mut first = Request::get(resource.collection(&selection.namespace)?)
        .query("labelSelector", &selection.labels)
        .query("fieldSelector", &selection.field_selector().unwrap_or_default())
        .query("limit", if is_heavy { PAGE_OF_CRDS } else { PAGE })
        .timeout(LIST_TIMEOUT);
    if selection.metadata_only {
        first = first.accept(METADATA_LIST);
    }

    let mut next = String::new();
    loop {
        let page: Page = first.clone().query("continue", &next).json(connection).await?;
        for item in page.items.into_iter().flatten() {
            match serde_json::from_str(item.get()) {
                Ok(Value::Object(mut object)) => {
                    object.insert("apiVersion".into(), resource.api_version.as_str().into());
                    object.insert("kind".into(), resource.kind.as_str().into());
                    visit(object.into());
                }
                _ => tracing::warn!(kind = resource.kind, "passing over an unreadable object"),
            }
        }

        next = text(&page.metadata, "/continue").into();
        if next.is_empty() {
            return Ok(text(&page.metadata, "/resourceVersion").into());
        }
    }
}
