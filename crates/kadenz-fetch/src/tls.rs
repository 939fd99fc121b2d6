//! Whom a download trusts, and how it identifies itself.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme};

use crate::Cause;

/// The default trusts the system's authorities, and has no client certificate. Files are PEM.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tls {
    /// Authorities to trust beside the system's.
    pub ca_files: Vec<PathBuf>,
    /// The files of a client certificate and of its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// Trust any server.
    pub insecure: bool,
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, and is the only provider")]
pub(crate) fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

impl Tls {
    pub(crate) fn authorities(&self) -> Result<Vec<CertificateDer<'static>>, Cause> {
        let each = self.ca_files.iter().map(|file| certificates(file));
        Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub(crate) fn config(&self) -> Result<ClientConfig, Cause> {
        let provider = Arc::new(provider());
        let verifier = Verifier {
            authorities: self.authorities()?,
            insecure: self.insecure,
            provider: Arc::clone(&provider),
            platform: OnceLock::new(),
        };
        let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_safe_default_protocol_versions()
            .map_err(|why| Cause::Unreachable(why.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key_file)) = &self.identity else {
            return Ok(builder.with_no_client_auth());
        };

        let key = PrivateKeyDer::from_pem_file(key_file).map_err(|why| bad(key_file, why))?;
        let key = provider.key_provider.load_private_key(key).map_err(|why| bad(key_file, why))?;
        // `with_client_auth_cert` would parse the certificate, and refuse X.509 v1, which Helm takes.
        let identity = SingleCertAndKey::from(CertifiedKey::new(certificates(certificate)?, key));
        Ok(builder.with_client_cert_resolver(Arc::new(identity)))
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, Cause> {
    let found =
        CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let found = found.map_err(|why| bad(file, why))?;
    if found.is_empty() { Err(bad(file, "it holds no certificate")) } else { Ok(found) }
}

fn bad(file: &Path, why: impl ToString) -> Cause {
    Cause::BadTlsFile { file: file.to_owned(), why: why.to_string() }
}

/// The platform's verifier, which also trusts a server that shows one of the given authorities as
/// its own certificate. `openssl req -x509` makes such, and Helm accepts them.
#[derive(Debug)]
struct Verifier {
    authorities: Vec<CertificateDer<'static>>,
    insecure: bool,
    provider: Arc<CryptoProvider>,
    /// Made at the first handshake, so that plain HTTP works on a system with no authorities.
    platform: OnceLock<Result<rustls_platform_verifier::Verifier, rustls::Error>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.insecure {
            return Ok(ServerCertVerified::assertion());
        }
        let platform = self.platform.get_or_init(|| {
            let (roots, provider) = (self.authorities.clone(), Arc::clone(&self.provider));
            rustls_platform_verifier::Verifier::new_with_extra_roots(roots, provider)
        });
        let platform = platform.as_ref().map_err(Clone::clone)?;
        match platform.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // The dates are checked before an authority is refused as a server, and fail otherwise.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if self.authorities.contains(certificate) =>
            {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signed, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signed, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
