//! The Operators, OperatorVersions and Instances of a cluster.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use kadenz_api::{Instance, Operator, OperatorVersion};
use kadenz_cluster::connect::Connection;
use kube::api::ListParams;
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use crate::{Result, paged};

/// Which kinds to list, and where.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub operators: bool,
    pub versions: bool,
    pub instances: bool,
    /// Every namespace, and not only the connection's.
    pub all_namespaces: bool,
}

/// The resources, without their `managedFields`. A kind that was not asked for has none.
#[derive(Clone, Debug)]
pub struct Resources {
    pub operators: Vec<Operator>,
    pub versions: Vec<OperatorVersion>,
    pub instances: Vec<Instance>,
}

/// A cluster without the CRDs has no resources, which is no error.
pub async fn list(connection: &Connection, request: Request) -> Result<Resources> {
    let (operators, versions, instances) = tokio::try_join!(
        of_kind(connection, request.operators, request.all_namespaces),
        of_kind(connection, request.versions, request.all_namespaces),
        of_kind(connection, request.instances, request.all_namespaces),
    )?;
    Ok(Resources { operators, versions, instances })
}

async fn of_kind<K>(connection: &Connection, is_wanted: bool, everywhere: bool) -> Result<Vec<K>>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
        + Clone
        + DeserializeOwned
        + Debug,
{
    if !is_wanted {
        return Ok(Vec::new());
    }

    let client = connection.client.clone();
    let api = match everywhere {
        true => Api::<K>::all(client),
        false => Api::namespaced(client, &connection.namespace),
    };
    let mut all = paged::list(&api, ListParams::default()).await?;
    all.iter_mut().for_each(|item| item.meta_mut().managed_fields = None);
    Ok(all)
}
