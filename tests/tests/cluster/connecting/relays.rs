//! What stands between a client and a server on loopback: proxies, and a gateway that ends TLS.
//!
//! Each leads to the one address that it was given, whatever a client asks for.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

type Seen = Arc<Mutex<Vec<String>>>;

pub struct Relay {
    pub address: SocketAddr,
    seen: Seen,
    _runtime: tokio::runtime::Runtime,
}

pub fn closed_port() -> SocketAddr {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

impl Relay {
    /// `serve` notes what it sees of each client.
    pub fn start<F>(serve: impl Fn(TcpStream, Seen) -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, seen) = (listener.local_addr().unwrap(), Seen::default());
        let noted = seen.clone();
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(client, noted.clone()));
            }
        });
        Self { address, seen, _runtime: runtime }
    }

    /// What it has noted since it was last asked, with no line twice in a row.
    pub fn seen(&self) -> Vec<String> {
        let mut seen = std::mem::take(&mut *self.seen.lock().unwrap());
        seen.dedup();
        seen
    }

    /// Notes the method, the host that is asked for, and the login.
    pub fn http_proxy(to: SocketAddr) -> Self {
        Self::start(move |client, seen| async move {
            let mut client = BufReader::new(client);
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
            let words: Vec<_> = head.split_whitespace().collect();
            let [method, target, ..] = words[..] else { return Ok(()) };
            let host = target.trim_start_matches("http://").split('/').next().unwrap();
            let login =
                words.windows(3).find(|it| it[0].eq_ignore_ascii_case("proxy-authorization:"));
            let login = String::from_utf8(STANDARD.decode(login.map_or("", |it| it[2])).unwrap());
            seen.lock().unwrap().push(format!("{method} {host} {}", login.unwrap()));

            if method == "CONNECT" {
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                return relay(client, to, "").await;
            }
            relay(client, to, &head).await
        })
    }

    /// Takes only a login and a name, and notes both.
    pub fn socks_proxy(to: SocketAddr) -> Self {
        async fn field(client: &mut TcpStream, skip: usize) -> io::Result<String> {
            client.read_exact(&mut vec![0; skip]).await?;
            let mut bytes = vec![0; client.read_u8().await?.into()];
            client.read_exact(&mut bytes).await?;
            Ok(String::from_utf8_lossy(&bytes).into())
        }
        Self::start(move |mut client, seen| async move {
            field(&mut client, 1).await?;
            client.write_all(&[5, 2]).await?;
            let (name, password) = (field(&mut client, 1).await?, field(&mut client, 0).await?);
            client.write_all(&[1, 0]).await?;
            let (host, port) = (field(&mut client, 4).await?, client.read_u16().await?);
            seen.lock().unwrap().push(format!("SOCKS {host}:{port} {name}:{password}"));
            client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).await?;
            relay(client, to, "").await
        })
    }

    /// Ends TLS, and notes each client certificate in base64. Also gives its own, in PEM, which is
    /// its own authority as one from `openssl req -x509` is.
    pub fn tls(to: SocketAddr) -> (Self, String) {
        let key = KeyPair::generate().unwrap();
        let mut params = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let certificate = params.self_signed(&key).unwrap();
        let config = ServerConfig::builder_with_provider(provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(Arc::new(AnyClient))
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            );
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));

        let relay = Self::start(move |client, seen| {
            let handshake = acceptor.accept(client);
            async move {
                let client = handshake.await?;
                let leaf = client.get_ref().1.peer_certificates().and_then(<[_]>::first);
                seen.lock().unwrap().extend(leaf.map(|leaf| STANDARD.encode(leaf)));
                relay(client, to, "").await
            }
        });
        (relay, certificate.pem())
    }
}

async fn relay(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    to: SocketAddr,
    first: &str,
) -> io::Result<()> {
    let mut server = TcpStream::connect(to).await?;
    server.write_all(first.as_bytes()).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

#[expect(deprecated, reason = "ring is the one provider that kadenz links")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Asks for a certificate, and judges none, since rustls cannot read X.509 v1.
#[derive(Debug)]
struct AnyClient;

type Verdict<T> = Result<T, rustls::Error>;

impl ClientCertVerifier for AnyClient {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Verdict<ClientCertVerified> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}
