//! The revisions of a tree.

use kadenz_api::{ObjectId, Revision};
use kadenz_cluster::connect::Connection;

use crate::tree::fetch;

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    /// Only roots have revisions.
    #[error("{name} is a child of {}, and has no history of its own", parent.name)]
    NotARoot { name: String, parent: ObjectId },
    #[error(transparent)]
    Other(#[from] crate::Error),
}

/// The revisions that the root of this name keeps, oldest first.
pub async fn read(connection: &Connection, name: &str) -> Result<Vec<Revision>, HistoryError> {
    let instance = fetch::instance(connection, name).await?;
    let instance = kadenz_engine::as_recovered(&instance).unwrap_or(instance);

    if let Some((namespace, parent)) = instance.parent() {
        let parent = ObjectId::instance(namespace, parent);
        return Err(HistoryError::NotARoot { name: name.into(), parent });
    }
    Ok(instance.status.map(|status| status.history).unwrap_or_default())
}
