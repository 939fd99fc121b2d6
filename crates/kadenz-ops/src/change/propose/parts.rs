//! The package of a change that is limited to some parts: those are new, and the rest as installed.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_api::{Instance, Scope};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::instances;
use kadenz_object::HeldParameters;
use kadenz_package::{Graph, Installed};

use crate::change::selection::Selection;
use crate::error::Refusal;
use crate::published::{self, Content};
use crate::{Error, Result, values_secret};

/// The graph that the Instance has now.
pub async fn installed_graph(connection: &Connection, live: &Instance) -> Result<Graph> {
    published::graph(connection, live, live.version_key().1, Content::OfBundles).await
}

/// A tree that exists, of which some parts are to change.
#[derive(Clone, Copy)]
pub struct Present<'a> {
    pub root: &'a Instance,
    pub graph: &'a Graph,
    /// Whether the change gives the root other values.
    pub has_new_values: bool,
}

pub async fn limit(
    connection: &Connection,
    selection: &Selection,
    present: Option<Present<'_>>,
    wanted: &Graph,
) -> Result<(Graph, Scope)> {
    let scope = selection.scope(wanted, present.map(|it| it.graph), &connection.namespace)?;
    let Some(Present { root, graph, has_new_values }) = present else {
        return Ok((kadenz_package::splice(None, wanted, &scope)?, scope));
    };

    let parameters = parameters_above(connection, root, &scope).await?;
    let installed = Installed { graph, parameters, has_new_values };
    Ok((kadenz_package::splice(Some(&installed), wanted, &scope)?, scope))
}

/// The installed graph, with each part reading its bundle's parameters again. `None` if they all do.
pub async fn released(connection: &Connection, live: &Instance) -> Result<Option<Graph>> {
    if live.status.iter().flat_map(|status| &status.children).all(|child| child.task) {
        return Ok(None);
    }
    match installed_graph(connection, live).await {
        Ok(graph) => Ok(kadenz_package::release_parameters(&graph)),
        // The rehearsal says what follows from that.
        Err(Error::Refused(Refusal::VersionMissing { .. })) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The parameters of the root, and of each bundle on the way to the selected parts, by its path.
async fn parameters_above(
    connection: &Connection,
    root: &Instance,
    scope: &Scope,
) -> Result<BTreeMap<String, HeldParameters>> {
    let above = |path: &'_ String| {
        Vec::from_iter(
            path.match_indices('/').filter_map(|(end, _)| path.get(..end).map(String::from)),
        )
    };
    let mut bundles = BTreeMap::from([(String::new(), root.clone())]);
    for path in scope.only.iter().flat_map(above).collect::<BTreeSet<_>>() {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", &path));
        let status = bundles.get(parent).and_then(|it| it.status.as_ref());
        let mut children = status.iter().flat_map(|it| &it.children);
        if let Some(child) = children.find(|it| !it.task && !it.dropped && it.name == name) {
            let found = instances::get(connection, &child.namespace, &child.instance).await?;
            bundles.extend(found.map(|it| (path.clone(), it)));
        }
    }

    let mut parameters = BTreeMap::new();
    for (path, bundle) in bundles {
        let secret = values_secret::read(connection, &bundle).await?.unwrap_or_default();
        let accepted = bundle.status.and_then(|status| status.accepted);
        let plain = accepted.map_or(bundle.spec.parameters, |it| it.parameters);
        let salt = if secret.is_empty() { String::new() } else { uuid::Uuid::new_v4().to_string() };
        parameters.insert(path, HeldParameters { plain, secret, salt });
    }
    Ok(parameters)
}
