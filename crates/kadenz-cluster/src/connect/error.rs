//! Why a cluster could not be reached, or logged in to.
//!
//! No error quotes a credential. That is why some causes are dropped: a parser's message quotes
//! its input, and a URL may hold a password.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use kube::config::KubeconfigError;

use crate::error::{explain, root_cause};

const LOG_IN_AGAIN: &str = "log in again, and check that `kubectl version` works";

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("no cluster is configured: {0}")]
    NotConfigured(#[source] Unconfigured),
    #[error("cannot use the kubeconfig {path}: {source}")]
    Kubeconfig { path: String, source: ConfigError },
    #[error("the kubeconfig has no context named {name:?}")]
    UnknownContext { name: String, known: Vec<String> },
    #[error("cannot load the credentials of context {context}: {source}")]
    Credentials { context: String, source: Arc<LoginError> },
    #[error("cannot reach the cluster at {server}: {}", explain(source))]
    Unreachable { server: String, source: Box<kube::Error> },
    #[error("cannot reach the cluster at {server}: it is not a Kubernetes API server")]
    NotKubernetes { server: String },
    #[error("the cluster at {server} refused the credentials of context {context}")]
    Unauthorized { server: String, context: String },
    #[error("cannot write a kubeconfig to {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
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
            Self::Credentials { source, .. } => source.hint(),
            Self::Unauthorized { .. } => LOG_IN_AGAIN,
            Self::Unreachable { .. } | Self::NotKubernetes { .. } => {
                "check that the cluster is running, and that --kubeconfig and --context name it"
            }
            Self::Write { .. } => "check that the folder exists and has room",
        }
        .into()
    }
}

/// Why no context was found.
#[derive(Debug, thiserror::Error)]
pub enum Unconfigured {
    #[error("KUBECONFIG is not set, and there is no ~/.kube/config")]
    NoFile,
    #[error("KUBECONFIG is {0}, which does not exist")]
    MissingFiles(String),
    #[error("{0} has no current context")]
    NoCurrentContext(String),
}

/// What is wrong with a kubeconfig.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    Read(io::Error),
    #[error("line {0} is not valid there")]
    InvalidLine(u64),
    #[error("it is not a kubeconfig")]
    Invalid,
    #[error(transparent)]
    Other(Box<KubeconfigError>),
    #[error("context {context} names the cluster {cluster:?}, which is not there")]
    UnknownCluster { context: String, cluster: String },
    #[error("the cluster of context {context}: {source}")]
    Cluster { context: String, source: SettingError },
}

impl From<KubeconfigError> for ConfigError {
    fn from(error: KubeconfigError) -> Self {
        match error {
            KubeconfigError::ReadConfig(cause, _) => Self::Read(cause),
            KubeconfigError::Parse(cause) => {
                cause.location().map_or(Self::Invalid, |place| Self::InvalidLine(place.line()))
            }
            other => Self::Other(other.into()),
        }
    }
}

/// What is wrong with one field of a cluster or a user, or with the file that it names.
#[derive(Debug, thiserror::Error)]
pub enum SettingError {
    #[error("it has no `server`")]
    NoServer,
    #[error("`server` is not an http or https URL, nor a host and port")]
    ServerScheme,
    #[error("`server`: {0}")]
    ServerUrl(#[source] http::uri::InvalidUri),
    #[error("`proxy-url`: {0}")]
    ProxyUrl(#[source] url::ParseError),
    #[error("the proxy is not an http, https or socks5 URL")]
    ProxyScheme,
    #[error("`tls-server-name` is not a name or an address")]
    TlsServerName,

    #[error("`{0}-data` is not base64")]
    NotBase64(&'static str),
    /// It leaves the path out, which may be a key that was pasted amiss.
    #[error("cannot read the file that `{field}` names: {source}")]
    Unreadable { field: &'static str, source: io::Error },

    #[error("the certificate authority is not PEM")]
    AuthorityNotPem,
    #[error(transparent)]
    Authority(rustls::Error),
    #[error("{}", explain(.0))]
    Tls(#[source] Box<kube::Error>),
    #[error("the client certificate is not PEM")]
    CertificateNotPem,
    #[error("the client certificate has no `client-key`")]
    NoKey,
    #[error("the client key is not PEM, or is encrypted")]
    KeyNotPem,
    #[error("the client key is not RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")]
    KeyType(#[source] rustls::Error),
    #[error("the client key does not belong to the client certificate")]
    KeyMismatch,

    #[error("the `tokenFile` {0} is empty")]
    EmptyTokenFile(String),
    #[error("the token holds a control character")]
    ControlCharacter,
    #[error("`exec` has no `{0}`")]
    ExecLacks(&'static str),
    #[error("cannot impersonate: {}", explain(.0))]
    Impersonation(#[source] Box<kube::Error>),
}

/// Why there is no credential.
#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error("logging in was broken off")]
    Aborted(#[source] tokio::task::JoinError),
    #[error("the auth-provider {0} is not supported")]
    UnknownProvider(String),
    #[error("the credential plugin {command} is not installed")]
    PluginMissing { command: String, install_hint: Option<String> },
    #[error("the credential plugin {command} {source}")]
    Plugin { command: String, source: PluginError },
    #[error("cannot refresh the OIDC token: {0}")]
    Refresh(#[from] RefreshError),
    #[error("cannot store the refreshed OIDC tokens in {file}: {source}")]
    Store { file: String, source: TokenStoreError },
}

impl LoginError {
    /// What to try.
    pub fn hint(&self) -> &str {
        match self {
            Self::Setting(_) | Self::Aborted(_) => {
                "check the context's user; a kubeconfig's paths start at its own folder"
            }
            Self::UnknownProvider(_) => {
                "kubectl has dropped it too; use the provider's exec plugin"
            }
            Self::PluginMissing { install_hint: Some(hint), .. } => hint.trim(),
            Self::PluginMissing { .. } => "install it, or put it on PATH",
            Self::Plugin { .. } | Self::Refresh(_) => LOG_IN_AGAIN,
            Self::Store { .. } => "make the kubeconfig and its folder writable",
        }
    }
}

/// Each message ends a sentence that names the plugin.
#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    #[error("needs a terminal, and standard input is not one")]
    NoTerminal,
    #[error("cannot be run: {0}")]
    Spawn(#[source] io::Error),
    #[error("cannot be read: {0}")]
    Read(#[source] io::Error),
    #[error("failed with {0}")]
    Failed(ExitStatus),
    #[error("did not print an ExecCredential")]
    Unparsable,
    #[error("did not answer in {0}, as the kubeconfig asks")]
    ApiVersion(String),
    #[error("gave what cannot be used: {0}")]
    Unusable(#[from] SettingError),
    #[error("gave neither a token nor a certificate")]
    NoCredential,
    #[error("gave only one of a certificate and its key")]
    HalfCertificate,
}

/// Why an OIDC issuer gave no new token.
#[derive(Debug, thiserror::Error)]
pub enum RefreshError {
    #[error("the auth-provider has no `{0}`")]
    Lacks(&'static str),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error("{}", root_cause(.0))]
    Client(#[source] reqwest::Error),
    #[error("cannot reach the `idp-issuer-url`: {}", root_cause(.0))]
    Unreachable(#[source] reqwest::Error),
    #[error("the issuer's discovery ({0}) names no token_endpoint")]
    NoEndpoint(http::StatusCode),
    /// `code` is OAuth's, such as `invalid_grant`.
    #[error("the issuer answered {status}{}", in_brackets(code.as_deref()))]
    Refused { status: http::StatusCode, code: Option<String> },
    #[error("the issuer's answer has no id_token")]
    NoIdToken,
}

fn in_brackets(text: Option<&str>) -> String {
    text.map(|text| format!(" ({text})")).unwrap_or_default()
}

/// Why new OIDC tokens could not be written to the kubeconfig.
#[derive(Debug, thiserror::Error)]
pub enum TokenStoreError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Parse(#[from] ConfigError),
    #[error(transparent)]
    Serialize(#[from] serde_saphyr::ser::Error),
    #[error("the user is no longer there")]
    UserGone,
    #[error("{} is in the way", .0.display())]
    Locked(PathBuf),
}

/// Why one try of a request brought no reply.
#[derive(Debug, thiserror::Error)]
pub(super) enum SendError {
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    /// To the caller it is a lost request, since an earlier try may have been carried out.
    #[error("the Lease was lost before the write could be sent")]
    Fenced,
    /// Not a `source`, so that [`explain`] ends with the whole of this message.
    #[error("{0}")]
    Login(Arc<LoginError>),
    #[error(transparent)]
    Request(#[from] hyper_util::client::legacy::Error),
    #[error(transparent)]
    Body(#[from] hyper::Error),
}

/// Names the proxy, since the user may not know that a variable set one.
#[derive(Debug, thiserror::Error)]
#[error("the proxy {address} failed: {}", root_cause(&**cause))]
pub(super) struct ProxyError {
    pub address: String,
    /// Not a `source`, so that [`explain`] ends with the whole of this message.
    pub cause: tower::BoxError,
}
