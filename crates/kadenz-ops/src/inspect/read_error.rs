//! What could not be read, in an operation that goes on without it.

use std::io;

use kadenz_api::ObjectId;
use kadenz_cluster::explain;

/// A failed request that leaves a result incomplete.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read {id:#}: {source}")]
    Object { id: ObjectId, source: kadenz_cluster::Error },
    #[error("cannot list the pods of {workload:#}: {source}")]
    Pods { workload: ObjectId, source: kadenz_cluster::Error },
    #[error("cannot list the events of {namespace}: {source}")]
    Events { namespace: String, source: kadenz_cluster::Error },
    #[error("cannot read the inventory of {instance}: {source}")]
    Inventory { instance: String, source: kadenz_cluster::Error },
    #[error("{id} is judged without its CRD: {source}")]
    Schema { id: ObjectId, source: kadenz_cluster::Error },
    #[error("cannot look for controllers: {0}")]
    Controllers(#[source] kadenz_cluster::Error),
    #[error("cannot read {file}: {source}")]
    Log { file: String, source: LogError },
}

/// Why a container's log could not be had.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("{}", explain(.0))]
    Request(#[from] kube::Error),
    #[error(transparent)]
    Stream(#[from] io::Error),
    #[error("no answer")]
    TimedOut,
}
