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

const LONGEST_PAGE: usize = 250;
/// A list of CRDs starts with this, since one may be a megabyte.
const SHORTEST_PAGE: usize = 10;
/// What a page should come to. It is held twice over while it is read.
const PAGE_BYTES: usize = 4 << 20;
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

    let mut first = Request::get(resource.collection(&selection.namespace)?)
        .query("labelSelector", &selection.labels)
        .query("fieldSelector", &selection.field_selector().unwrap_or_default())
        .timeout(LIST_TIMEOUT);
    if selection.metadata_only {
        first = first.accept(METADATA_LIST);
    }

    let is_heavy = resource.kind == "CustomResourceDefinition" && !selection.metadata_only;
    let mut limit = if is_heavy { SHORTEST_PAGE } else { LONGEST_PAGE };
    let mut next = String::new();
    loop {
        let request = first.clone().query("limit", &limit.to_string()).query("continue", &next);
        let page: Page = request.json(connection).await?;
        let items = page.items.unwrap_or_default();
        limit = next_limit(items.len(), items.iter().map(|it| it.get().len()).sum());

        for item in items {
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

/// The length of the page after one of so many `items` and `bytes`.
fn next_limit(items: usize, bytes: usize) -> usize {
    let fitting = PAGE_BYTES.saturating_mul(items).checked_div(bytes);
    fitting.unwrap_or(LONGEST_PAGE).clamp(SHORTEST_PAGE, LONGEST_PAGE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_of_large_objects_are_shorter() {
        let after = |each: usize| next_limit(10, 10 * each);
        assert_eq!([1 << 10, 64 << 10, 1 << 20].map(after), [250, 64, 10]);
        assert_eq!(next_limit(0, 0), 250);
    }
}
