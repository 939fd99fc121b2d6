//! Why a download or an upload failed.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use docker_credential::CredentialRetrievalError;
use oci_client::errors::OciDistributionError;
use rustls::Error::{AlertReceived, InvalidCertificate};
use rustls::pki_types::pem;
use rustls::{AlertDescription, CertificateError};

/// A cause, and the address that met it.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    /// An address without its login, or a file.
    pub place: String,
    #[source]
    pub cause: Cause,
}

/// What went wrong, without its address.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("not a valid URL: {0}")]
    BadUrl(#[source] url::ParseError),
    #[error("not a valid oci:// address: {0}")]
    BadReference(#[source] ReferenceError),
    #[error("cannot use {file}: {source}")]
    BadTlsFile { file: String, source: TlsFileError },
    /// With the words of the innermost cause alone: the outer ones may show a token.
    #[error("cannot download it: {0}")]
    Unreachable(String),
    #[error("cannot download it: it took more than {} seconds", .0.as_secs())]
    TimedOut(Duration),
    #[error("cannot download it: cannot start a thread: {0}")]
    NoThread(#[source] Arc<io::Error>),
    #[error("cannot download it: {0}")]
    Tls(#[source] rustls::Error),
    #[error("cannot download it: the server's certificate is not trusted: {0}")]
    Untrusted(String),
    #[error("cannot download it: the server wants a client certificate that it trusts")]
    NoClientCertificate,
    #[error("cannot download it: the server answered HTTP {0}")]
    Status(u16),
    #[error("the download is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(u64),
    #[error("cannot save it: {0}")]
    Unsaved(#[source] io::Error),
    #[error("cannot get the registry's login: {0}")]
    NoLogin(#[source] LoginError),
    #[error("the registry answered HTTP {status}{}{said}", if .said.is_empty() { "" } else { ": " })]
    Refused { status: u16, said: String },
    #[error(transparent)]
    Malformed(#[from] ProtocolError),
    #[error("this is neither a kadenz package, a Helm chart nor a Flux artifact")]
    NotAnArchive,
    /// With the address that was asked for, or that a server sent us on to.
    #[error("{0} is not among the sources that the controller allows")]
    NotAllowed(String),
    #[error("cannot download it: {0} does not use HTTPS")]
    NotHttps(String),
    #[error(transparent)]
    Git(#[from] GitError),
}

/// Why a git repository gives no files.
#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("not a valid git address: {0}")]
    BadAddress(&'static str),
    #[error("no git repository answers there, by the smart protocol")]
    NotARepository,
    #[error("the git server answered HTTP {0}")]
    LoginRefused(u16),
    #[error("it has moved to {0}, which needs a login")]
    MovedBehindLogin(String),
    #[error("the repository has no {0}")]
    NoSuchRef(String),
    #[error("the git server's answer is of no use: {0}")]
    Protocol(String),
    /// With what ssh said.
    #[error("cannot reach it over SSH: {0}")]
    Ssh(String),
    #[error("the SSH server's host key is not among the known hosts")]
    UnknownHostKey,
    #[error("cannot run ssh: {0}")]
    NoSsh(#[source] io::Error),
    #[error("SSH needs a key and known hosts, and none were given")]
    NoSshKey,
    #[error("the commit has more than the limit of {0} files")]
    TooManyFiles(usize),
}

impl GitError {
    fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::BadAddress(_) => {
                "write it as git+https://git.example.org/team/repo//folder?ref=main"
            }
            Self::NotARepository | Self::NoSuchRef(_) => "`git ls-remote URL` lists what is there",
            Self::LoginRefused(_) => {
                "check the login: it comes from the address, or from git's credential helpers"
            }
            Self::MovedBehindLogin(_) => "a login follows no redirect, so use that address",
            Self::Ssh(_) => "check the address, and that the server knows the key",
            Self::UnknownHostKey => "compare it with what `ssh-keyscan HOST` prints",
            Self::NoSsh(_) => "install the OpenSSH client, or use an https:// address",
            Self::NoSshKey => "name a Secret with the keys `identity` and `known_hosts`",
            Self::TooManyFiles(_) => "publish the folder as an OCI artifact, and use that",
            Self::Protocol(_) => return None,
        })
    }
}

/// Why a text is no `oci://` address, or cannot serve as one.
#[derive(Debug, thiserror::Error)]
pub enum ReferenceError {
    #[error("it does not start with oci://")]
    NoScheme,
    #[error("it names no repository")]
    NoRepository,
    #[error("its host is malformed")]
    BadHost,
    #[error("a repository is lowercase letters, digits, '.', '_', '-' and '/'")]
    BadRepository,
    #[error("a digest is `sha256:` and 64 hex digits")]
    BadDigest,
    #[error("{0:?} cannot be a tag")]
    BadTag(String),
    #[error("cannot push to a digest")]
    PushToDigest,
}

/// Why a file of certificates or of a key cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum TlsFileError {
    #[error(transparent)]
    Pem(#[from] pem::Error),
    #[error(transparent)]
    Key(#[from] rustls::Error),
    #[error("it holds no certificate")]
    NoCertificate,
    #[error("its BEGIN and END lines are malformed")]
    Unframed,
}

/// Why a file of logins gives none. A helper's output is never kept, since it may hold the secret.
#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("its credential helper took more than {} seconds", .0.as_secs())]
    HelperTimedOut(Duration),
    #[error("{0} failed")]
    HelperFailed(String),
    #[error("its credential helper is not on PATH, or cannot be run")]
    HelperMissing,
    #[error("{}", .0.to_string().to_lowercase())]
    Unusable(#[source] CredentialRetrievalError),
}

/// How a server broke its protocol.
#[derive(Debug, thiserror::Error)]
pub enum ProtocolError {
    #[error("cannot unpack the server's answer: {0}")]
    BadGzip(#[source] io::Error),
    #[error("it redirects to no valid URL: {0}")]
    BadRedirect(#[source] url::ParseError),
    #[error("it redirects more than {0} times")]
    TooManyRedirects(usize),
    /// A library panicked on it.
    #[error("the server's answer is malformed")]
    Unreadable,
    #[error("the registry's answer is malformed: {0}")]
    Registry(#[source] Box<OciDistributionError>),
    #[error("the registry's list of tags is not JSON")]
    BadTagList(#[source] serde_json::Error),
    #[error("the list of tags is longer than the limit of {0} pages")]
    TooManyPages(usize),
    #[error("the registry names no place to upload to")]
    NoUploadLocation,
    #[error("what the registry sent does not have the digest that it was asked for")]
    WrongDigest,
    #[error("the registry names no token service that uses HTTPS")]
    InsecureTokenService,
    #[error("the token service gave no token")]
    NoToken,
}

impl Cause {
    pub(crate) fn at(self, place: impl ToString) -> Error {
        Error { place: crate::login::redacted(&place.to_string()), cause: self }
    }

    /// Whether what the user gave is at fault, and not the network or the server.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Self::BadUrl(_)
                | Self::BadReference(_)
                | Self::BadTlsFile { .. }
                | Self::TooLarge(_)
                | Self::NotAnArchive
                | Self::Git(
                    GitError::BadAddress(_) | GitError::NoSuchRef(_) | GitError::TooManyFiles(_)
                )
        )
    }

    /// Whether the server wants another login.
    pub fn is_about_the_login(&self) -> bool {
        matches!(
            self,
            Self::Status(401 | 403)
                | Self::Refused { status: 401 | 403, .. }
                | Self::Git(GitError::LoginRefused(_))
        )
    }

    /// What to try.
    pub fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::BadUrl(_) => "percent-encode a password's special characters, such as %2F for /",
            Self::BadReference(_) => "write it as oci://registry.example/team/name:1.0.0",
            Self::BadTlsFile { .. } => "name a file in PEM format",
            Self::Unreachable(_) | Self::TimedOut(_) | Self::NoThread(_) | Self::Tls(_) => {
                "check the address, the network and HTTPS_PROXY"
            }
            Self::NoClientCertificate => "give one with `helm repo add --cert-file --key-file`",
            Self::Untrusted(_) => "name its authority with --ca-file",
            Self::Status(401 | 403) => {
                "check the login: it comes from the address, or from `helm repo add --username`"
            }
            Self::Status(_) => "check the address, and any credentials in it",
            Self::NoLogin(_) => "log in again, or repair the credential helper that the file names",
            Self::Refused { status: 401 | 403, .. } => {
                "check the name, and log in with `helm registry login` or `docker login`"
            }
            Self::Refused { status: 404, .. } => "check the repository's name and the version",
            Self::NotAnArchive => {
                "upload one with `kadenz package push`, `helm push` or `flux push artifact`"
            }
            Self::NotAllowed(_) => {
                "an administrator can list it with `kadenz init --upgrade --allow-source`"
            }
            Self::Git(error) => return error.hint(),
            Self::TooLarge(_)
            | Self::NotHttps(_)
            | Self::Unsaved(_)
            | Self::Refused { .. }
            | Self::Malformed(_) => {
                return None;
            }
        })
    }
}

/// Only the innermost cause is kept: the outer ones repeat the URL, whose query may hold a token.
impl From<reqwest::Error> for Cause {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut innermost: &(dyn std::error::Error + 'static) = &error;
        // An I/O error's `source` skips the error that it wraps.
        while let Some(inner) = match innermost.downcast_ref::<io::Error>() {
            Some(io) => io.get_ref().map(|inner| inner as _),
            None => innermost.source(),
        } {
            innermost = inner;
        }
        match innermost.downcast_ref() {
            Some(InvalidCertificate(CertificateError::Other(why))) => {
                Self::Untrusted(why.0.to_string())
            }
            Some(InvalidCertificate(why)) => Self::Untrusted(why.to_string()),
            Some(AlertReceived(
                AlertDescription::CertificateRequired | AlertDescription::UnknownCA,
            )) => Self::NoClientCertificate,
            _ => Self::Unreachable(innermost.to_string()),
        }
    }
}
