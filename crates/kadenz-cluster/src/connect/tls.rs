//! Whom a connection trusts, and the certificate that it shows.

use std::path::PathBuf;
use std::sync::Arc;

use kadenz_fetch::tls::{Others, provider, trusting};
use kube::client::ConfigExt;
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::pem::{PemObject, SectionKind};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use super::error::SettingError;

/// Whose word to take for a server's identity.
pub(super) enum Trust<'a> {
    System,
    /// The authorities in this PEM, and no others.
    Only(&'a [u8]),
    /// The authorities in a pod's file, which is read again as the cluster rotates them.
    Rotating(PathBuf),
    Anyone,
}

pub(super) fn config(trust: Trust) -> Result<ClientConfig, SettingError> {
    // kube uses the process's provider. This fails only if there is one already.
    let _ = provider().install_default();

    let mut by_kube = kube::Config::new(http::Uri::default());
    by_kube.root_cert = Some(Vec::new());
    match trust {
        Trust::System => {
            return trusting(Vec::new(), Others::System).map_err(SettingError::Authority);
        }
        Trust::Only(pem) => {
            let roots = certificates(pem).ok_or(SettingError::AuthorityNotPem)?;
            return trusting(roots, Others::Nobody).map_err(SettingError::Authority);
        }
        Trust::Rotating(file) => by_kube.root_cert_file = Some(file),
        // kube's verifier reads nothing of the certificate, so it may be X.509 v1 too.
        Trust::Anyone => by_kube.accept_invalid_certs = true,
    }
    by_kube.rustls_client_config().map_err(|error| SettingError::Tls(error.into()))
}

/// `config`, for a client that shows `certificate`.
pub(super) fn showing(
    config: &ClientConfig,
    certificate: Option<Arc<CertifiedKey>>,
) -> ClientConfig {
    let mut config = config.clone();
    if let Some(certificate) = certificate {
        config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certificate));
    }
    // A resumed session would speak for the certificate before.
    config.resumption = Resumption::default();
    config
}

/// A client certificate and its key, both in PEM.
///
/// The certificate is the server's to judge. rustls would parse it and refuse X.509 v1, which is
/// what `openssl x509 -req` makes.
pub(super) fn identity(certificate: &[u8], key: &[u8]) -> Result<CertifiedKey, SettingError> {
    let chain = certificates(certificate).ok_or(SettingError::CertificateNotPem)?;
    let key = private_key(key).ok_or(SettingError::KeyNotPem)?;
    let key = provider().key_provider.load_private_key(key).map_err(SettingError::KeyType)?;

    let is_named = |public: &[u8]| {
        chain.first().is_some_and(|leaf| leaf.windows(public.len()).any(|part| part == public))
    };
    if key.public_key().is_some_and(|public| !is_named(&public)) {
        return Err(SettingError::KeyMismatch);
    }
    Ok(CertifiedKey::new(chain, key))
}

fn certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
    (!found.is_empty()).then_some(found)
}

/// As in Go, the content tells the encoding, whichever kind of private key the label names.
fn private_key(pem: &[u8]) -> Option<PrivateKeyDer<'static>> {
    use SectionKind::{EcPrivateKey, PrivateKey, RsaPrivateKey};
    let mut sections = <(SectionKind, Vec<u8>)>::pem_slice_iter(pem).flatten();
    let (_, der) =
        sections.find(|(kind, _)| matches!(kind, PrivateKey | RsaPrivateKey | EcPrivateKey))?;
    der.try_into().ok()
}
