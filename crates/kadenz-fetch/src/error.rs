//! Why a download or an upload failed.

use std::path::PathBuf;

use rustls::CertificateError;
use rustls::Error::InvalidCertificate;

/// A cause, and the address that met it.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    /// An address without its login, or a file.
    pub place: String,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("not a valid URL: {0}")]
    BadUrl(url::ParseError),
    #[error("not a valid oci:// address: {0}")]
    BadReference(String),
    #[error("cannot use {}: {why}", .file.display())]
    BadTlsFile { file: PathBuf, why: String },
    #[error("cannot download it: {0}")]
    Unreachable(String),
    #[error("cannot download it: the server's certificate is not trusted: {0}")]
    Untrusted(String),
    #[error("cannot download it: the server answered HTTP {0}")]
    Status(u16),
    #[error("the download is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(u64),
    #[error("cannot save it: {0}")]
    Unsaved(std::io::Error),
    #[error("cannot get the registry's login: {0}")]
    NoLogin(String),
    #[error("the registry answered HTTP {status}{}{said}", if .said.is_empty() { "" } else { ": " })]
    Refused { status: u16, said: String },
    /// The server broke its protocol.
    #[error("{0}")]
    Malformed(String),
    #[error("this is neither a kadenz package nor a Helm chart")]
    NotAnArchive,
}

impl Cause {
    pub(crate) fn at(self, place: impl ToString) -> Error {
        Error { place: crate::address::redacted(&place.to_string()), cause: self }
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
        )
    }

    /// What to try.
    pub fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::BadUrl(_) => "percent-encode a password's special characters, such as %2F for /",
            Self::BadReference(_) => "write it as oci://registry.example/team/name:1.0.0",
            Self::BadTlsFile { .. } => "name a file in PEM format",
            Self::Unreachable(_) => "check the address, the network and HTTPS_PROXY",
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
            Self::NotAnArchive => "upload one with `kadenz package push` or `helm push`",
            Self::TooLarge(_) | Self::Unsaved(_) | Self::Refused { .. } | Self::Malformed(_) => {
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
        while let Some(inner) = match innermost.downcast_ref::<std::io::Error>() {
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
            _ => Self::Unreachable(innermost.to_string()),
        }
    }
}
