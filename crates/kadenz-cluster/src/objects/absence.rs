//! Proves many objects absent with one list, where a look for each would cost a request.

use std::collections::{BTreeMap, HashSet};

use futures::future::join_all;
use kadenz_api::ObjectId;
use kadenz_object::{Target, builtin, items, text};
use serde_json::Value;

use crate::connect::Connection;
use crate::request::{METADATA_LIST, Request};
use crate::{Result, discovery};

/// Fewer than this, of one kind in one namespace, are cheaper to look for one by one.
const MANY: usize = 12;
/// A list that is longer than this for each object that is asked about is not worth reading.
const LISTED_FOR_EACH: usize = 8;

/// Those of `targets` that the server's list lacks. Of the rest nothing is known: they may be too
/// few, or their list too long or forbidden.
pub async fn absent_among(connection: &Connection, targets: &[&Target]) -> HashSet<ObjectId> {
    let groups = numerous(targets);
    let lists: Vec<_> = groups.iter().map(|group| absent_in(connection, group)).collect();
    join_all(lists).await.into_iter().flatten().flatten().collect()
}

/// The targets that are worth a list, by their kind and namespace.
pub(crate) fn numerous<'a>(targets: &[&'a Target]) -> Vec<Vec<&'a Target>> {
    let mut groups = BTreeMap::<_, Vec<&Target>>::new();
    // An extension server may leave out of a list what this user may not see.
    for target in targets.iter().filter(|target| builtin::is_builtin(&target.id.group)) {
        let ObjectId { group, kind, namespace, .. } = &target.id;
        groups.entry((group, kind, namespace)).or_default().push(target);
    }
    groups.into_values().filter(|group| group.len() >= MANY).collect()
}

async fn absent_in(connection: &Connection, group: &[&Target]) -> Result<Vec<ObjectId>> {
    let Some(first) = group.first() else { return Ok(Vec::new()) };
    let resource = discovery::nearest(connection, first).await?;
    let Some(resource) = resource.filter(|it| it.namespaced != first.id.namespace.is_empty())
    else {
        return Ok(Vec::new());
    };

    let request = Request::get(resource.collection(&first.id.namespace)?).accept(METADATA_LIST);
    let limit = (group.len() * LISTED_FOR_EACH).to_string();
    let page: Value = request.query("limit", &limit).json(connection).await?;
    if !text(&page, "/metadata/continue").is_empty() || !text(&page, "/kind").ends_with("List") {
        return Ok(Vec::new());
    }

    let listed = items(&page, "/items").iter().map(|item| text(item, "/metadata/name"));
    let listed: HashSet<_> = listed.collect();
    let absent = group.iter().filter(|target| !listed.contains(target.id.name.as_str()));
    Ok(absent.map(|target| target.id.clone()).collect())
}
