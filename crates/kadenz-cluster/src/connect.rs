//! Reaching a cluster, by kubectl's conventions.
//!
//! Opening a connection logs in, and asks the cluster nothing. Each request has a deadline, so a
//! silent server cannot hold a caller forever.
//!
//! kube reads the kubeconfig. Credentials, proxies and retries are our own, since kube's differ from
//! kubectl's: it runs a plugin several times at the start and never after a 401, and refuses X.509
//! v1 certificates and much of what `NO_PROXY` may hold.

mod dial;
mod error;
mod kubeconfig;
mod login;
mod pool;
mod retry;
mod server;
mod tls;
mod transport;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::version::Info;
use kadenz_fetch::proxy::Rules;
use tokio::time::Instant;

pub use self::error::{
    ConfigError, ConnectError, LoginError, PluginError, RefreshError, SettingError,
    TokenStoreError, Unconfigured,
};
use self::kubeconfig::Profile;
use self::login::Login;
use self::pool::Pool;
pub(crate) use self::retry::Retry;
use self::server::Server;
use self::tls::Trust;
pub(crate) use self::transport::RequestOptions;
use self::transport::Transport;
pub use self::transport::{Counters, Gate};
use crate::discovery_cache::DiscoveryCache;
use crate::lock;

/// How long the first request, for the server's version, may take unless the user says otherwise.
const VERSION_TIMEOUT: Duration = Duration::from_secs(8);

const VERSION_SHELF_LIFE: Duration = Duration::from_secs(30);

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
    /// For kube's typed API. It shares the login, retries and counters, but no [gate](Self::gated).
    pub client: kube::Client,
    /// The kubeconfig context, or `in-cluster`.
    pub context: String,
    pub namespace: String,
    /// The server's URL, for messages.
    pub server: String,
    pub(crate) discovery: Arc<DiscoveryCache>,
    request_timeout: Option<Duration>,
    gate: Option<Gate>,
    retry: Retry,
    is_apart: bool,
    profile: Arc<Profile>,
    transport: Arc<Transport>,
}

impl ConnectOptions {
    /// Whether the kubeconfig has the context. It neither logs in nor contacts the cluster.
    pub fn check(&self) -> Result<(), ConnectError> {
        kubeconfig::load(self).map(drop)
    }
}

impl Connection {
    /// Reads the kubeconfig, or else a pod's service account, and runs any credential plugin.
    pub async fn open(options: &ConnectOptions) -> Result<Self, ConnectError> {
        let profile = kubeconfig::load(options)?;
        let context = profile.context.clone();

        let unusable = |source| ConnectError::Kubeconfig {
            path: profile.files.clone().unwrap_or_else(|| "of this pod".into()),
            source: ConfigError::Cluster { context: context.clone(), source },
        };
        let server = Server::new(&profile.cluster, &Rules::from_env()).map_err(unusable)?;
        let pool = Pool::new(&server, trust(&profile, &server)).map_err(unusable)?;
        let url = server.address().parse().map_err(SettingError::ServerUrl).map_err(unusable)?;

        let refused = |source| ConnectError::Credentials { context: context.clone(), source };
        let login = Login::of(&profile, &server).map_err(Arc::new).map_err(refused)?;
        login.credential().await.map_err(refused)?;

        let transport = Arc::new(Transport::new(url, pool, login, options.request_timeout));
        Ok(Self {
            client: client(&transport, &profile)?,
            context,
            namespace: profile.namespace.clone(),
            server: server.address().into(),
            request_timeout: options.request_timeout,
            gate: None,
            retry: Retry::Unreachable,
            is_apart: false,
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
        Self { gate: Some(gate), retry: Retry::Never, ..self.clone() }
    }

    /// For work that must not be cut short by a passing fault, even in a driver.
    pub(crate) fn with_retries(&self) -> Self {
        Self { retry: Retry::Unreachable, ..self.clone() }
    }

    /// For requests that must not wait behind others, or share their fate.
    pub(crate) fn apart(&self) -> Self {
        Self { is_apart: true, ..self.clone() }
    }

    /// How to send a request that `writes` or not, and that usually gets `timeout`.
    pub(crate) fn options(&self, timeout: Duration, writes: bool) -> RequestOptions {
        RequestOptions {
            timeout: self.transport.timeout_or(timeout),
            streams: false,
            is_apart: self.is_apart,
            retry: self.retry,
            gate: self.gate.clone().filter(|_| writes),
        }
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
        let timeout = self.request_timeout.filter(|it| !it.is_zero()).unwrap_or(VERSION_TIMEOUT);
        let options = RequestOptions {
            timeout,
            streams: false,
            is_apart: false,
            retry: Retry::Interrupted,
            gate: None,
        };
        let mut request = http::Request::new(Vec::new());
        *request.uri_mut() = http::Uri::from_static("/version");
        request.extensions_mut().insert(options);

        let server = self.server.clone();
        let info: Info = self.client.request(request).await.map_err(|error| match error {
            kube::Error::Api(status) if status.code == 401 => {
                ConnectError::Unauthorized { server, context: self.context.clone() }
            }
            kube::Error::SerdeError(_) => ConnectError::NotKubernetes { server },
            error => ConnectError::Unreachable { server, source: error.into() },
        })?;
        *lock(&self.discovery.server) = Some((Instant::now(), info.clone()));
        Ok(info)
    }

    /// As [`version`](Self::version), with no request if the server has just told it.
    pub async fn recent_version(&self) -> Result<Info, ConnectError> {
        let known = lock(&self.discovery.server).clone();
        match known.filter(|(told, _)| told.elapsed() < VERSION_SHELF_LIFE) {
            Some((_, info)) => Ok(info),
            None => self.version().await,
        }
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
        source: Arc::new(SettingError::Impersonation(error.into()).into()),
    })
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn options_for(folder: &Path, listener: &TcpListener) -> ConnectOptions {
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
        let options = ConnectOptions { request_timeout, ..options_for(folder.path(), &listener) };
        let connection = Connection::open(&options).await.unwrap();
        let expected = format!("cannot reach the cluster at {}: no answer", connection.server);
        assert!(connection.version().await.unwrap_err().to_string().starts_with(&expected));
        let other = connection.client.list_api_groups().await.unwrap_err();
        assert_eq!(crate::explain(&other), "no answer within 50ms");
    }

    #[tokio::test]
    async fn an_unknown_context_lists_the_known_ones() {
        let (folder, listener) = listener();
        let options =
            ConnectOptions { context: Some("b".into()), ..options_for(folder.path(), &listener) };
        let error = Connection::open(&options).await.err().unwrap();
        assert_eq!((error.is_usage(), error.hint().as_str()), (true, "its contexts are a"));
    }

    #[tokio::test]
    async fn a_written_kubeconfig_is_private_and_keeps_the_impersonation() {
        let (folder, listener) = listener();
        let connection = Connection::open(&options_for(folder.path(), &listener)).await.unwrap();
        let path = folder.path().join("copy");
        connection.impersonating("deployer").unwrap().write_kubeconfig(&path).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

        let options = ConnectOptions { kubeconfig: Some(path), ..ConnectOptions::default() };
        let copy = Connection::open(&options).await.unwrap();
        assert_eq!((&copy.server, copy.namespace.as_str()), (&connection.server, "shop"));
        let identity = serde_json::json!(copy.profile.user);
        assert_eq!(identity, serde_json::json!({"token": "t0ken", "as": "deployer"}));
    }
}
