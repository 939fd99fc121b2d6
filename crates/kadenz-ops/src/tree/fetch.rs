//! Reads Instances and their trees from a cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::instances;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::{Found, Tree};
use crate::paged::{code, list};
use crate::{Error, Result};

/// With more Instances than this wanted from a namespace, one list is cheaper.
const FEW: usize = 24;

/// The Instance of this name in the connection's namespace, or an error that suggests another.
pub async fn instance(connection: &Connection, name: &str) -> Result<Instance> {
    let api = Api::<Instance>::namespaced(connection.client.clone(), &connection.namespace);
    match api.get(name).await {
        Err(error) if code(&error) == Some(404) => {}
        answer => return Ok(answer?),
    }

    let others = api.list_metadata(&ListParams::default().limit(500)).await;
    let others: Vec<_> = others.into_iter().flatten().map(|other| other.name_any()).collect();
    let similar = kadenz_object::suggest(name, others.iter().map(String::as_str));
    Err(Error::NoSuchInstance {
        namespace: connection.namespace.clone(),
        name: name.into(),
        similar: similar.map(Into::into),
    })
}

/// The tree of the Instance of this name in the connection's namespace.
pub async fn tree(connection: &Connection, name: &str) -> Result<Tree> {
    tree_of(connection, instance(connection, name).await?).await
}

/// The tree beneath an Instance that has been read, level by level.
pub async fn tree_of(connection: &Connection, root: Instance) -> Result<Tree> {
    let id = ObjectId::instance(root.namespace_name(), root.name());
    let mut known = HashMap::from([(id.clone(), present(root))]);
    let mut asked = BTreeMap::<String, usize>::new();
    loop {
        let mut wanted = BTreeSet::new();
        let tree = Tree::build(&id, |id| {
            known.get(id).cloned().unwrap_or_else(|| {
                wanted.insert(id.clone());
                Found::Absent
            })
        });
        if wanted.is_empty() {
            return Ok(tree);
        }

        for id in &wanted {
            let count = asked.entry(id.namespace.clone()).or_default();
            *count += 1;
            if *count == FEW {
                known.extend(namespace(connection, &id.namespace).await?);
            }
        }

        wanted.retain(|id| !known.contains_key(id));
        let reads = stream::iter(wanted).map(|id| one(connection, id)).buffer_unordered(16);
        known.extend(reads.try_collect::<Vec<_>>().await?);
    }
}

/// An Instance that was restored from a backup is shown with what its checkpoint tells.
fn present(instance: Instance) -> Found {
    Found::Present(Arc::new(kadenz_engine::as_recovered(&instance).unwrap_or(instance)))
}

async fn namespace(connection: &Connection, name: &str) -> Result<Vec<(ObjectId, Found)>> {
    let api = Api::<Instance>::namespaced(connection.client.clone(), name);
    let all = match list(&api, ListParams::default()).await {
        Err(error) if code(&error) == Some(403) => Vec::new(),
        all => all?,
    };
    let entry = |it: Instance| (ObjectId::instance(name, it.name()), present(it));
    Ok(all.into_iter().map(entry).collect())
}

/// Looks one Instance up.
pub async fn one(connection: &Connection, id: ObjectId) -> Result<(ObjectId, Found)> {
    let names = [&id.namespace, &id.name];
    if names.iter().any(|name| name.is_empty() || name.contains(['/', '?', '#', '%', ' '])) {
        return Ok((id, Found::Absent));
    }

    let api = Api::<Instance>::namespaced(connection.client.clone(), &id.namespace);
    let found = match api.get(&id.name).await {
        Ok(instance) => present(instance),
        Err(error) if code(&error) == Some(404) => Found::Absent,
        Err(error) if code(&error) == Some(403) => Found::Forbidden,
        Err(error) => return Err(error.into()),
    };
    Ok((id, found))
}

/// The root above a private child. A child whose parent is gone has none.
pub async fn root_above(
    connection: &Connection,
    child: &Instance,
) -> kadenz_cluster::Result<Option<Instance>> {
    let mut top = None;
    for _ in 0..kadenz_render::limits::GRAPH_NODES {
        let Some((namespace, name)) = top.as_ref().unwrap_or(child).parent() else { break };
        let Some(parent) = instances::get(connection, namespace, name).await? else { break };
        top = Some(parent);
    }
    Ok(top)
}
