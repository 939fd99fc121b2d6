//! Whom a client trusts, and how it identifies itself.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, OnceLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, NamedGroup, RootCertStore,
    SignatureScheme,
};

use crate::{Cause, Hidden, TlsFileError};

/// The default trusts the system's authorities, and has no client certificate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tls {
    /// Authorities to trust beside the system's.
    pub ca_files: Vec<Pem>,
    /// A client certificate and its key.
    pub identity: Option<(Pem, Pem)>,
    /// As in Helm, it is also shown to the servers that this one sends us on to.
    pub identity_travels: bool,
    /// Trust any server.
    pub insecure: bool,
}

/// Certificates or a key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pem {
    File(PathBuf),
    /// `name` stands for it in messages.
    Given {
        name: String,
        bytes: Hidden<Vec<u8>>,
    },
}

impl From<PathBuf> for Pem {
    fn from(file: PathBuf) -> Self {
        Self::File(file)
    }
}

impl Pem {
    fn read<T: PemObject>(&self) -> Result<Vec<T>, Cause> {
        let found = match self {
            Self::File(file) => T::pem_file_iter(file).and_then(Iterator::collect),
            Self::Given { bytes, .. } => T::pem_slice_iter(&bytes.0).collect(),
        };
        found.map_err(|why| match why {
            // These two quote a line, which may hold a key whose line ends were lost.
            pem::Error::MissingSectionEnd { .. } | pem::Error::IllegalSectionStart { .. } => {
                bad(self, TlsFileError::Unframed)
            }
            why => bad(self, why),
        })
    }
}

/// rustls offers P-384 first, which costs both ends many times what X25519 does. Each watch and each
/// request that runs beside another has a connection of its own, so a command shakes hands often.
pub fn provider() -> CryptoProvider {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, and is the only provider")]
    let mut provider = rustls::crypto::ring::default_provider();
    provider.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
    provider
}

/// Whom to trust beside the authorities that are given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Others {
    Nobody,
    System,
    Anyone,
}

/// A client that trusts `authorities` and `others`, and has no certificate of its own.
pub fn trusting(
    authorities: Vec<CertificateDer<'static>>,
    others: Others,
) -> Result<ClientConfig, rustls::Error> {
    let provider = Arc::new(provider());
    let verifier =
        Verifier { authorities, others, provider: Arc::clone(&provider), chains: OnceLock::new() };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

impl Tls {
    pub(crate) fn authorities(&self) -> Result<Vec<CertificateDer<'static>>, Cause> {
        let each = self.ca_files.iter().map(certificates);
        Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub(crate) fn config(&self) -> Result<ClientConfig, Cause> {
        let others = if self.insecure { Others::Anyone } else { Others::System };
        let mut config = trusting(self.authorities()?, others).map_err(Cause::Tls)?;
        let Some((certificate, key_file)) = &self.identity else { return Ok(config) };

        let key = key_file.read::<PrivateKeyDer<'_>>()?.into_iter().next();
        let key = key.ok_or_else(|| bad(key_file, pem::Error::NoItemsFound))?;
        let key =
            provider().key_provider.load_private_key(key).map_err(|why| bad(key_file, why))?;
        // `with_client_auth_cert` would parse the certificate, and refuse X.509 v1, which Helm takes.
        let identity = SingleCertAndKey::from(CertifiedKey::new(certificates(certificate)?, key));
        config.client_auth_cert_resolver = Arc::new(identity);
        Ok(config)
    }
}

fn certificates(file: &Pem) -> Result<Vec<CertificateDer<'static>>, Cause> {
    let found = file.read()?;
    if found.is_empty() { Err(bad(file, TlsFileError::NoCertificate)) } else { Ok(found) }
}

fn bad(pem: &Pem, why: impl Into<TlsFileError>) -> Cause {
    let file = match pem {
        Pem::File(file) => file.display().to_string(),
        Pem::Given { name, .. } => name.clone(),
    };
    Cause::BadTlsFile { file, source: why.into() }
}

/// Whether `certificate` is itself one of the system's authorities, which the system's verifier keeps
/// to itself. That verifier reads these two variables of the process, so this must read the same.
pub(crate) fn is_system_authority(certificate: &[u8]) -> bool {
    static ALL: LazyLock<Vec<CertificateDer<'static>>> = LazyLock::new(|| {
        let [file, folders] = ["SSL_CERT_FILE", "SSL_CERT_DIR"].map(std::env::var_os);
        system_authorities(file, folders)
    });
    ALL.iter().any(|authority| authority.as_ref() == certificate)
}

fn system_authorities(
    file: Option<OsString>,
    folders: Option<OsString>,
) -> Vec<CertificateDer<'static>> {
    const BUNDLES: [&str; 4] = [
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    ];
    let bundle = BUNDLES.into_iter().map(PathBuf::from).find(|path| path.is_file());
    let file = file.map(PathBuf::from).or(bundle.filter(|_| folders.is_none()));
    let entries = folders.iter().flat_map(std::env::split_paths).flat_map(std::fs::read_dir);
    let files = entries.flatten().flatten().map(|entry| entry.path()).chain(file);
    files
        .filter(|path| path.is_file())
        .flat_map(|path| certificates(&path.into()))
        .flatten()
        .collect()
}

/// The usual verifier, which also trusts a server that shows one of the authorities as its own
/// certificate. `openssl req -x509` makes such, and Helm and kubectl accept them.
#[derive(Debug)]
struct Verifier {
    authorities: Vec<CertificateDer<'static>>,
    others: Others,
    provider: Arc<CryptoProvider>,
    /// Made at the first handshake, so that plain HTTP works on a system with no authorities.
    chains: OnceLock<Result<Arc<dyn ServerCertVerifier>, rustls::Error>>,
}

impl Verifier {
    fn chain_verifier(&self) -> Result<Arc<dyn ServerCertVerifier>, rustls::Error> {
        let (roots, provider) = (self.authorities.clone(), Arc::clone(&self.provider));
        if self.others == Others::System {
            return Ok(Arc::new(rustls_platform_verifier::Verifier::new_with_extra_roots(
                roots, provider,
            )?));
        }
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots);
        let built = WebPkiServerVerifier::builder_with_provider(store.into(), provider).build();
        Ok(built.map_err(|why| rustls::Error::General(why.to_string()))?)
    }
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
        if self.others == Others::Anyone {
            return Ok(ServerCertVerified::assertion());
        }
        let chains = self.chains.get_or_init(|| self.chain_verifier()).clone()?;
        match chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // The dates are checked before an authority is refused as a server, and fail otherwise.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if self.authorities.contains(certificate)
                    || self.others == Others::System && is_system_authority(certificate) =>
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

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::time::Duration;

    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
    use rustls::server::WebPkiClientVerifier;
    use rustls::{ServerConfig, ServerConnection, StreamOwned};
    use tempfile::TempDir;

    use super::*;
    use crate::{Access, Client, Limits};

    /// A self-signed certificate and its key, in files.
    struct Pair(TempDir);

    impl Pair {
        fn new(name: &str, change: impl FnOnce(&mut CertificateParams)) -> Self {
            let (mut params, key) =
                (CertificateParams::new([name.into()]).unwrap(), KeyPair::generate().unwrap());
            change(&mut params);
            let pair = Self(tempfile::tempdir().unwrap());
            std::fs::write(pair.files().0, params.self_signed(&key).unwrap().pem()).unwrap();
            std::fs::write(pair.files().1, key.serialize_pem()).unwrap();
            pair
        }

        fn files(&self) -> (PathBuf, PathBuf) {
            (self.0.path().join("tls.crt"), self.0.path().join("tls.key"))
        }

        fn trusted(&self) -> Tls {
            Tls { ca_files: vec![self.files().0.into()], ..Tls::default() }
        }
    }

    fn authority(params: &mut CertificateParams) {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    }

    /// One download from a server that shows `server`, and asks for `client` if there is one.
    fn get(server: &Pair, client: Option<&Pair>, tls: Tls) -> Result<(), Cause> {
        let provider = Arc::new(provider());
        let clients = client.map_or(WebPkiClientVerifier::no_client_auth(), |client| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(&client.files().0.into()).unwrap());
            WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider))
                .build()
                .unwrap()
        });
        let (chain, key) = server.files();
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients)
            .with_single_cert(
                certificates(&chain.into()).unwrap(),
                PrivateKeyDer::from_pem_file(key).unwrap(),
            );
        let connection = ServerConnection::new(config.unwrap().into()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap()).parse().unwrap();
        std::thread::spawn(move || {
            let mut stream = StreamOwned::new(connection, listener.accept()?.0);
            BufReader::new(&mut stream).lines().map_while(Result::ok).find(String::is_empty);
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")
        });

        let limits = Limits { bytes: 0, time: Duration::from_secs(60) };
        let client = Client::new(limits, Default::default(), Default::default());
        client
            .get(&url, &Access { tls, ..Access::default() })
            .map(drop)
            .map_err(|error| error.cause)
    }

    #[test]
    fn a_server_is_trusted_by_a_ca_file_or_by_choice() {
        let other = Pair::new("127.0.0.1", authority);
        for server in [Pair::new("127.0.0.1", |_| {}), Pair::new("127.0.0.1", authority)] {
            get(&server, None, server.trusted()).unwrap();
            get(&server, None, Tls { insecure: true, ..Tls::default() }).unwrap();
            assert!(matches!(get(&server, None, other.trusted()), Err(Cause::Untrusted(_))));
        }
    }

    #[test]
    fn a_servers_own_authority_must_have_its_name_and_be_valid() {
        let expired = Pair::new("127.0.0.1", |params| {
            authority(params);
            params.not_after = rcgen::date_time_ymd(2000, 1, 1);
        });
        for server in [Pair::new("other.example", authority), expired] {
            assert!(matches!(get(&server, None, server.trusted()), Err(Cause::Untrusted(_))));
        }
    }

    #[test]
    fn the_variables_name_the_systems_authorities() {
        let pair = Pair::new("127.0.0.1", authority);
        let (file, folder) = (pair.files().0, pair.0.path());
        let expected = certificates(&file.clone().into()).unwrap();
        assert_eq!(system_authorities(Some(file.into()), None), expected);
        assert_eq!(system_authorities(None, Some(folder.into())), expected);
    }

    #[test]
    fn a_client_certificate_is_shown() {
        let (server, client) = (Pair::new("127.0.0.1", |_| {}), Pair::new("me", |_| {}));
        assert!(get(&server, Some(&client), server.trusted()).is_err());
        let with = |identity: (PathBuf, PathBuf)| {
            get(
                &server,
                Some(&client),
                Tls { identity: Some((identity.0.into(), identity.1.into())), ..server.trusted() },
            )
        };
        with(client.files()).unwrap();
        assert!(matches!(
            with((client.files().1, client.files().1)),
            Err(Cause::BadTlsFile { .. })
        ));
    }
}
