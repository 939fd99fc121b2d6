//! Opens a socket to the server: directly, or through an HTTP, HTTPS or SOCKS5 proxy.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use http::{HeaderValue, Uri};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};
use url::Url;

use super::error::{ProxyError, SettingError};
use super::login;
use super::server::login_of;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Finds a peer that vanished during a quiet watch.
const KEEPALIVE: Duration = Duration::from_secs(30);
const SOCKS_PORT: u16 = 1080;

pub(super) type Dialer = BoxCloneSyncService<Uri, Socket, BoxError>;
type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;

/// The way to one server.
#[derive(Clone)]
pub(super) enum Route {
    Direct,
    /// An HTTP proxy that is asked to `CONNECT`.
    Tunnel(Proxy),
    /// An HTTP proxy that is sent the requests themselves, as it is for a server without TLS.
    Forward(Proxy),
    Socks(Proxy),
}

#[derive(Clone)]
pub(super) struct Proxy {
    /// It holds no login, so it may be shown.
    address: Uri,
    login: Option<(String, String)>,
}

impl Proxy {
    fn authorization(&self) -> Option<HeaderValue> {
        self.login.as_ref().and_then(|(name, password)| login::basic(name, password).ok())
    }
}

impl Route {
    pub fn new(server: &Url, proxy: Option<&Url>) -> Result<Self, SettingError> {
        let Some(proxy) = proxy else { return Ok(Self::Direct) };
        let (route, scheme): (fn(Proxy) -> Self, _) = match (proxy.scheme(), server.scheme()) {
            // Go lets the proxy resolve names under either spelling.
            ("socks5" | "socks5h", _) => (Self::Socks, "http"),
            (scheme @ ("http" | "https"), "https") => (Self::Tunnel, scheme),
            (scheme @ ("http" | "https"), _) => (Self::Forward, scheme),
            _ => return Err(SettingError::ProxyScheme),
        };

        let host = proxy.host_str().ok_or(SettingError::ProxyScheme)?;
        let port = proxy.port_or_known_default().unwrap_or(SOCKS_PORT);
        let address =
            format!("{scheme}://{host}:{port}").parse().map_err(|_| SettingError::ProxyScheme)?;
        Ok(route(Proxy { address, login: login_of(proxy) }))
    }

    /// The `Proxy-Authorization` that each request must carry.
    pub fn authorization(&self) -> Option<HeaderValue> {
        if let Self::Forward(proxy) = self { proxy.authorization() } else { None }
    }

    /// As with kubectl, an `https` proxy is trusted by the cluster's own `tls` settings.
    pub fn dialer(&self, tls: &ClientConfig) -> Dialer {
        let to_proxy = || HttpsConnector::from((tcp(), tls.clone()));
        match self {
            Self::Direct => {
                let socket = |stream| Socket { stream: Stream::Http(stream), forwards: false };
                Dialer::new(tcp().map_response(socket).map_err(BoxError::from))
            }
            Self::Tunnel(proxy) => {
                let tunnel = Tunnel::new(proxy.address.clone(), to_proxy());
                let tunnel = proxy.authorization().into_iter().fold(tunnel, Tunnel::with_auth);
                through(proxy, tunnel, false)
            }
            Self::Forward(proxy) => {
                let address = proxy.address.clone();
                through(proxy, to_proxy().map_request(move |_: Uri| address.clone()), true)
            }
            Self::Socks(proxy) => {
                let mut socks = SocksV5::new(proxy.address.clone(), tcp());
                if let Some((name, password)) = proxy.login.clone() {
                    socks = socks.with_auth(name, password);
                }
                through(proxy, socks.map_response(Stream::Http), false)
            }
        }
    }
}

fn tcp() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_keepalive_interval(Some(KEEPALIVE / 3));
    tcp.set_keepalive_retries(Some(3));
    tcp
}

/// A dialer whose errors name the proxy.
fn through<S>(proxy: &Proxy, connector: S, forwards: bool) -> Dialer
where
    S: tower::Service<Uri, Response = Stream, Error: Into<BoxError>, Future: Send>,
    S: Clone + Send + Sync + 'static,
{
    let address = proxy.address.authority().map(ToString::to_string).unwrap_or_default();
    let blame = move |error: S::Error| BoxError::from(ProxyError { address, cause: error.into() });
    Dialer::new(connector.map_response(move |stream| Socket { stream, forwards }).map_err(blame))
}

/// A stream that tells hyper whether to write whole URLs, as a forwarding proxy needs.
pub(super) struct Socket {
    stream: Stream,
    forwards: bool,
}

impl Connection for Socket {
    fn connected(&self) -> Connected {
        self.stream.connected().proxy(self.forwards)
    }
}

impl Read for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl Write for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
