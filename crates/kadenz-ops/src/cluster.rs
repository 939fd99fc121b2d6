//! A cluster that a change is for, which need not have been reached yet.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use kadenz_cluster::connect::{ConnectError, Connection};

type Connect = dyn Fn() -> BoxFuture<'static, Result<Connection, ConnectError>> + Send + Sync;

/// A cluster, and the namespace in it that holds the Instance.
///
/// A caller that has a [`Connection`] converts it with `into`. One that has only a kubeconfig uses
/// [`Cluster::on_demand`], so that connecting counts against the deadline, and a cluster that
/// cannot be reached is reported beside the others.
#[derive(Clone)]
pub struct Cluster {
    context: Option<String>,
    namespace: Option<String>,
    connect: Arc<Connect>,
}

impl Cluster {
    /// `context` and `namespace` are what is known of the cluster before `connect` has run.
    pub fn on_demand<F>(
        context: Option<String>,
        namespace: Option<String>,
        connect: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Connection, ConnectError>> + Send + 'static,
    {
        Self { context, namespace, connect: Arc::new(move || connect().boxed()) }
    }

    /// The name of its kubeconfig context; empty if only connecting can tell.
    pub fn context(&self) -> &str {
        self.context.as_deref().unwrap_or_default()
    }

    /// The namespace to assume for as long as the cluster has not been reached.
    pub fn assumed_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    /// Logs in, and asks the cluster nothing.
    pub async fn connect(&self) -> Result<Connection, ConnectError> {
        (self.connect)().await
    }
}

impl From<Connection> for Cluster {
    fn from(connection: Connection) -> Self {
        let (context, namespace) = (connection.context.clone(), connection.namespace.clone());
        Self::on_demand(Some(context), Some(namespace), move || {
            std::future::ready(Ok(connection.clone()))
        })
    }
}
