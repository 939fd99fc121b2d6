//! The simulated node: scheduler, kubelet, storage provisioner and load balancer in one process.
//!
//! It runs no container and stores no data. It reacts to watch events, and keeps no state outside
//! the cluster. What to write is decided by pure functions in `pods`, `storage` and `exec`.

mod api;
mod collector;
mod exec;
mod kubelet;
mod pods;
mod reconcile;
mod registration;
mod storage;

use std::net::Ipv4Addr;
use std::path::Path;

use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::net::TcpListener;

use crate::credentials::{self, NODE};
use crate::error::{BoxError, Error, Result};
use crate::folder::Folder;

/// The name of the Node object.
pub const NAME: &str = "sandbox";
/// The address of the node, of every pod and of every load balancer.
const ADDRESS: &str = "127.0.0.1";

/// Serves the sandbox in `dir` until the process is killed.
pub async fn run(dir: &Path) -> Result<()> {
    let folder = Folder::at(dir)?;
    let client = connect(&folder).await.map_err(Error::Connect)?;
    let tls = kubelet::tls(&folder)?;

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(Error::Listen)?;
    let port = listener.local_addr().map_err(Error::Listen)?.port();
    registration::register(&client, port).await.map_err(|error| Error::Register(error.into()))?;

    tokio::join!(
        kubelet::serve(listener, tls, client.clone()),
        reconcile::run(client.clone()),
        collector::keep_informed(client, folder),
    );
    Ok(())
}

async fn connect(folder: &Folder) -> std::result::Result<kube::Client, BoxError> {
    // Fails only if the process has chosen a provider already.
    let _ = credentials::crypto().as_ref().clone().install_default();
    let kubeconfig = Kubeconfig::read_from(folder.path(NODE.kubeconfig))?;
    let mut config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.headers.push((
        hyper::header::USER_AGENT,
        hyper::header::HeaderValue::from_static("simulated-node"),
    ));
    Ok(config.try_into()?)
}
