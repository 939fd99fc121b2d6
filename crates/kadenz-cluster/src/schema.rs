//! What the server publishes about the shape of a kind.

use std::sync::Arc;
use std::time::Duration;

use kadenz_object::health::StatusSchema;
use kadenz_object::{schema, split_api_version};
use serde_json::Value;
use tokio::time::Instant;

use crate::connect::Connection;
use crate::error::found;
use crate::request::Request;
use crate::resource::{base_path, escape};
use crate::{ErrorKind, Result, discovery, lock};

/// How long a schema is trusted that someone else might change.
const MAX_AGE: Duration = Duration::from_secs(300);

/// The schema of a custom kind's status: from its CRD, or else from OpenAPI.
pub async fn of_status(
    connection: &Connection,
    api_version: &str,
    kind: &str,
) -> Result<Arc<StatusSchema>> {
    let key = (api_version.to_owned(), kind.to_owned());
    let known = lock(&connection.discovery.status_schemas).get(&key).cloned();
    if let Some((status, _)) = known.filter(|(_, read)| read.elapsed() < MAX_AGE) {
        return Ok(status);
    }
    let Some(resource) = discovery::exact(connection, api_version, kind).await? else {
        return Ok(Arc::default());
    };

    let (group, version) = split_api_version(api_version);
    let name = escape(&format!("{}.{group}", resource.plural));
    let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}");
    let status = Arc::new(match Request::get(path).json(connection).await {
        Ok(crd) => StatusSchema::of_crd(&crd, version),
        Err(error) if error.is_not_found() || error.is_forbidden() => {
            let read = |document: &Value| StatusSchema::of_openapi(document, group, version, kind);
            match with_openapi(connection, api_version, read).await? {
                Some(status) => status,
                None if error.is_not_found() => StatusSchema::default(),
                None => return Err(ErrorKind::NoSchema(kind.into()).into()),
            }
        }
        Err(error) => return Err(error),
    });

    lock(&connection.discovery.status_schemas).insert(key, (status.clone(), Instant::now()));
    Ok(status)
}

/// Called when a CRD was written.
pub(crate) fn forget(connection: &Connection) {
    lock(&connection.discovery.status_schemas).clear();
}

/// Drops the fields that the object's kind lacks, and gives their paths.
pub(crate) async fn prune(
    connection: &Connection,
    api_version: &str,
    object: &mut Value,
) -> Result<Vec<String>> {
    let prune = |document: &Value| {
        schema::describes(document, object).then(|| schema::prune_unknown(object, document))
    };
    let dropped = with_openapi(connection, api_version, prune).await?;
    dropped.ok_or_else(|| ErrorKind::NoSchemaToPruneBy.into())
}

async fn with_openapi<T>(
    connection: &Connection,
    api_version: &str,
    read: impl FnOnce(&Value) -> T,
) -> Result<T> {
    let _turn = connection.discovery.openapi.lock().await;
    let request = Request::get(format!("/openapi/v3{}", base_path(api_version)));
    Ok(read(&found(request.json(connection).await)?.unwrap_or_default()))
}
