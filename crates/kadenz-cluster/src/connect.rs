//! Reaching a cluster, by kubectl's conventions.
//!
//! Opening a connection logs in, and asks the cluster nothing. Each request has a deadline, so a
//! silent server cannot hold a caller forever.
//!
//! kube reads the kubeconfig. Credentials, proxies and retries are our own, since kube's differ from
//! kubectl's: it runs a plugin several times at the start and never after a 401, and refuses X.509
//! v1 certificates and much of what `NO_PROXY` may hold.

mod busy;
mod dial;
mod kubeconfig;
mod login;
mod pool;
mod retry;
mod server;
mod tls;
mod transport;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::version::Info;
use kadenz_fetch::proxy::Rules;

use self::kubeconfig::Profile;
use self::login::Login;
pub use self::login::LoginError;
use self::pool::Pool;
pub use self::retry::retried;
use self::server::Server;
use self::tls::Trust;
pub use self::transport::Counters;
pub(crate) use self::transport::Terms;
use self::transport::Transport;
use crate::discovery::Discovery;

/// How long the first request may take, unless the user says otherwise.
const GREETING_TIMEOUT: Duration = Duration::from_secs(8);
const LOG_IN_AGAIN: &str = "log in again, and check that `kubectl version` works";

/// Which cluster to reach. Whatever is absent comes from the environment, as with kubectl.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConnectOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    /// How long a request may go unanswered. Zero is no limit; absent is 75 s, past the server's own.
    pub request_timeout: Option<Duration>,
}

/// A client for one cluster and one identity. Clones share their sockets.
#[derive(Clone)]
pub struct Connection {
    pub client: kube::Client,
    /// The kubeconfig context, or `in-cluster`.
    pub context: String,
    pub namespace: String,
    /// The server's URL, for messages.
    pub server: String,
    pub(crate) request_timeout: Option<Duration>,
    pub(crate) gate: Option<Gate>,
    /// A request is tried again for a moment if the server is busy.
    pub(crate) patient: bool,
    pub(crate) discovery: Arc<Discovery>,
    profile: Arc<Profile>,
    transport: Arc<Transport>,
}

/// Says, just before each write, whether this process may still make it.
pub type Gate = Arc<dyn Fn() -> bool + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("no cluster is configured: {0}")]
    NotConfigured(String),
    #[error("cannot use the kubeconfig {path}: {cause}")]
    Kubeconfig { path: String, cause: String },
    #[error("the kubeconfig has no context named {name:?}")]
    UnknownContext { name: String, known: Vec<String> },
    #[error("cannot load the credentials of context {context}: {cause}")]
    Credentials { context: String, cause: LoginError },
    #[error("cannot reach the cluster at {server}: {cause}")]
    Unreachable { server: String, cause: String },
    #[error("the cluster at {server} refused the credentials of context {context}")]
    Unauthorized { server: String, context: String },
    #[error("cannot write a kubeconfig to {}: {source}", path.display())]
    Write { path: PathBuf, source: std::io::Error },
}

impl ConnectError {
    /// Whether the fault is in what the user passed, and not in the cluster.
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Kubeconfig { .. } | Self::UnknownContext { .. })
    }

    /// What to try.
    pub fn hint(&self) -> String {
        match self {
            Self::NotConfigured(_) => {
                "pass --kubeconfig or --context, or start a local cluster with `kadenz sandbox up`"
            }
            Self::Kubeconfig { .. } => "check --kubeconfig and KUBECONFIG",
            Self::UnknownContext { known, .. } if known.is_empty() => "it has no contexts at all",
            Self::UnknownContext { known, .. } => {
                return format!("its contexts are {}", known.join(", "));
            }
            Self::Credentials { cause, .. } => cause.hint(),
            Self::Unauthorized { .. } => LOG_IN_AGAIN,
            Self::Unreachable { .. } => {
                "check that the cluster is running, and that --kubeconfig and --context name it"
            }
            Self::Write { .. } => "check that the folder exists and has room",
        }
        .into()
    }
}

impl Connection {
    /// Reads the kubeconfig, or else a pod's service account, and runs any credential plugin.
    pub async fn open(target: &ConnectOptions) -> Result<Self, ConnectError> {
        let profile = kubeconfig::load(target)?;
        let context = profile.context.clone();
        let unusable = |cause| ConnectError::Kubeconfig {
            path: profile.files.clone().unwrap_or_else(|| "of this pod".into()),
            cause: format!("the cluster of context {context}: {cause}"),
        };
        let server = Server::new(&profile.cluster, &Rules::from_env()).map_err(unusable)?;
        let pool = Pool::new(&server, trust(&profile, &server)).map_err(unusable)?;
        let url = server.address().parse().map_err(|why| unusable(format!("`server`: {why}")))?;

        let refused = |cause| ConnectError::Credentials { context: context.clone(), cause };
        let login = Login::of(&profile, &server).map_err(refused)?;
        login.credential().await.map_err(refused)?;

        let transport = Arc::new(Transport::new(url, pool, login, target.request_timeout));
        Ok(Self {
            client: client(&transport, &profile)?,
            context,
            namespace: profile.namespace.clone(),
            server: server.address().into(),
            request_timeout: target.request_timeout,
            gate: None,
            patient: true,
            discovery: Arc::default(),
            profile: Arc::new(profile),
            transport,
        })
    }

    /// The same cluster, as `user`, such as `system:serviceaccount:shop:deployer`.
    pub fn impersonating(&self, user: &str) -> Result<Self, ConnectError> {
        let mut profile = Profile::clone(&self.profile);
        let identity = &mut profile.user;
        identity.impersonate = Some(user.into());
        identity.impersonate_uid = None;
        identity.impersonate_groups = None;
        identity.impersonate_user_extra = None;
        let client = client(&self.transport, &profile)?;
        Ok(Self { client, profile: Arc::new(profile), ..self.clone() })
    }

    /// A connection for a driver: it writes only while `gate` agrees, and leaves retries to its user.
    #[must_use]
    pub fn gated(&self, gate: Gate) -> Self {
        Self { gate: Some(gate), patient: false, ..self.clone() }
    }

    pub(crate) fn patiently(&self) -> Self {
        Self { patient: true, ..self.clone() }
    }

    /// A connection that sends no write.
    #[must_use]
    pub fn read_only(&self) -> Self {
        Self { gate: Some(Arc::new(|| false)), ..self.clone() }
    }

    /// The requests of this connection, and of all that were made from it.
    pub fn counters(&self) -> &Counters {
        &self.transport.counters
    }

    /// Writes a kubeconfig with this connection's identity, readable only by its owner.
    pub fn write_kubeconfig(&self, path: &Path) -> Result<(), ConnectError> {
        kubeconfig::write(&self.profile, path)
            .map_err(|source| ConnectError::Write { path: path.into(), source })
    }

    /// The server's version. Fails within seconds if the server is down or silent.
    pub async fn version(&self) -> Result<Info, ConnectError> {
        let limit = self.request_timeout.filter(|time| !time.is_zero()).unwrap_or(GREETING_TIMEOUT);
        let ask = || {
            let mut request = http::Request::new(Vec::new());
            *request.uri_mut() = http::Uri::from_static("/version");
            request.extensions_mut().insert(Terms { limit, streams: false, gate: None });
            self.client.request::<Info>(request)
        };
        let server = self.server.clone();
        let cause = match retry::unless_silent(ask).await {
            Ok(version) => return Ok(version),
            Err(kube::Error::Api(status)) if status.code == 401 => {
                return Err(ConnectError::Unauthorized { server, context: self.context.clone() });
            }
            Err(kube::Error::SerdeError(_)) => "it is not a Kubernetes API server".into(),
            Err(error) => explain(&error),
        };
        Err(ConnectError::Unreachable { server, cause })
    }
}

fn trust<'a>(profile: &Profile, server: &'a Server) -> Trust<'a> {
    let pod_file =
        profile.cluster.certificate_authority.as_ref().filter(|_| profile.files.is_none());
    match (pod_file, &server.authority) {
        _ if server.insecure => Trust::Anyone,
        (Some(file), _) => Trust::Rotating(file.into()),
        (None, Some(pem)) => Trust::Only(pem),
        (None, None) => Trust::System,
    }
}

fn client(transport: &Arc<Transport>, profile: &Profile) -> Result<kube::Client, ConnectError> {
    transport.client(profile).map_err(|error| ConnectError::Credentials {
        context: profile.context.clone(),
        cause: LoginError::Settings(format!("cannot impersonate: {}", explain(&error))),
    })
}

/// An error of the client in plain words: the server's own message, or else the root cause.
pub fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) if !status.message.is_empty() => status.message.trim().into(),
        kube::Error::Api(status) => format!("the server answered with status {}", status.code),
        _ => root_cause(error),
    }
}

fn root_cause(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn target_for(folder: &Path, listener: &TcpListener) -> ConnectOptions {
        let server = format!("http://{}", listener.local_addr().unwrap());
        let path = folder.join("config");
        let text = format!(
            "current-context: a\n\
             clusters: [{{name: c, cluster: {{server: '{server}'}}}}]\n\
             users: [{{name: u, user: {{token: t0ken, as-groups: [admins]}}}}]\n\
             contexts: [{{name: a, context: {{cluster: c, user: u, namespace: shop}}}}]\n"
        );
        std::fs::write(&path, text).unwrap();
        ConnectOptions { kubeconfig: Some(path), ..ConnectOptions::default() }
    }

    fn listener() -> (tempfile::TempDir, TcpListener) {
        (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap())
    }

    #[tokio::test]
    async fn a_silent_server_is_named_once_the_deadline_passes() {
        let (folder, listener) = listener();
        let request_timeout = Some(Duration::from_millis(50));
        let target = ConnectOptions { request_timeout, ..target_for(folder.path(), &listener) };
        let connection = Connection::open(&target).await.unwrap();
        let expected = format!("cannot reach the cluster at {}: no answer", connection.server);
        assert!(connection.version().await.unwrap_err().to_string().starts_with(&expected));
        let other = connection.client.list_api_groups().await.unwrap_err();
        assert_eq!(explain(&other), "no answer within 50ms");
    }

    #[tokio::test]
    async fn an_unknown_context_lists_the_known_ones() {
        let (folder, listener) = listener();
        let target =
            ConnectOptions { context: Some("b".into()), ..target_for(folder.path(), &listener) };
        let error = Connection::open(&target).await.err().unwrap();
        assert_eq!((error.is_usage(), error.hint().as_str()), (true, "its contexts are a"));
    }

    #[tokio::test]
    async fn a_written_kubeconfig_is_private_and_keeps_the_impersonation() {
        let (folder, listener) = listener();
        let connection = Connection::open(&target_for(folder.path(), &listener)).await.unwrap();
        let path = folder.path().join("copy");
        connection.impersonating("deployer").unwrap().write_kubeconfig(&path).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

        let target = ConnectOptions { kubeconfig: Some(path), ..ConnectOptions::default() };
        let copy = Connection::open(&target).await.unwrap();
        assert_eq!((&copy.server, copy.namespace.as_str()), (&connection.server, "shop"));
        let identity = serde_json::json!(copy.profile.user);
        assert_eq!(identity, serde_json::json!({"token": "t0ken", "as": "deployer"}));
    }
}
