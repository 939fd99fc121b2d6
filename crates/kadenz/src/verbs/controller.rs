//! `kadenz controller`: serves every Instance and Stack of a cluster, or of a part of it.

use std::net::SocketAddr;

use kadenz_cluster::crds::{self, CrdError};
use kadenz_cluster::kudo;
use kadenz_cluster::lease::{self, Share};
use kadenz_controller::Options;
use kadenz_fetch::Prefix;
use kadenz_fetch::proxy::Rules;

use crate::failure::{Failure, Result};
use crate::global::{self, Global, LogFormat};
use crate::stop;

/// Run the controller, in the cluster or beside it
///
/// It installs the CRDs if they are missing. Several may run at once: one leads, and the others
/// stand by. POD_NAME, if set, is the name under which it leads.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Serve /healthz, /readyz and /metrics here, such as 127.0.0.1:8080 or :8080
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    listen: Option<SocketAddr>,

    /// How to write the log
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub(crate) log_format: LogFormat,

    /// Serve only Instances and Stacks that name a ServiceAccount
    #[arg(long)]
    multi_tenant: bool,

    /// Let Stacks fetch only from this host or URL; repeat it for several [default: any, or none with --multi-tenant]
    #[arg(long, value_name = "ADDRESS")]
    allow_source: Vec<Prefix>,

    /// Serve only the Instances of this namespace; repeat it for several
    #[arg(long, value_name = "NAME", value_parser = global::namespace, value_delimiter = ',')]
    watch_namespace: Vec<String>,

    /// Serve only trees whose root has the label kadenz.dev/shard with this value
    #[arg(long, value_name = "NAME", value_parser = global::instance_name)]
    shard: Option<String>,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let shutdown = stop::on_signal()?;
        tokio::pin!(shutdown);

        let prepare = async {
            let connection = global.connect().await?;
            kadenz_cluster::check_supported(&connection.version().await?.git_version)?;
            crds::ensure(&connection).await?;
            if let Err(error) = crds::ensure_stacks(&connection).await {
                tracing::info!("the CRD of Stacks is left as it is: {error}");
            }
            // A controller with rights in a few namespaces cannot look, and relies on `init`.
            match kudo::remains(&connection).await {
                Ok(remnants) if !remnants.is_empty() => Err(CrdError::KudoRemains(remnants).into()),
                _ => Ok::<_, Failure>(connection),
            }
        };
        let connection = tokio::select! {
            connection = prepare => connection?,
            () = &mut shutdown => return Ok(()),
        };

        let pod = std::env::var("POD_NAME").ok().filter(|name| !name.is_empty());
        let options = Options {
            listen: self.listen,
            multi_tenant: self.multi_tenant,
            allowed_sources: self.allow_source,
            caches: global.home().ok().map(|home| home.join("stack-cache")),
            proxies: Rules::from_env(),
            path: std::env::var_os("PATH").unwrap_or_default(),
            share: Share {
                namespaces: self.watch_namespace,
                shard: self.shard.unwrap_or_default(),
            },
            identity: pod.unwrap_or_else(lease::identity),
        };
        Ok(kadenz_controller::run(&connection, &options, shutdown).await?)
    }
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let whole = if text.starts_with(':') { format!("0.0.0.0{text}") } else { text.into() };
    whole
        .parse()
        .map_err(|_| "expected an IP address and a port, such as 127.0.0.1:8080, or :8080".into())
}
