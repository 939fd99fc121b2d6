//! The sockets to one server, and the credential that goes with each request.
//!
//! Short requests share one HTTP/2 connection, where the server offers that, since a new socket
//! costs two round trips more. A server limits the streams of a connection, and a request beyond
//! that would wait for any other to end. So watches, and whatever overflows, get HTTP/1 sockets.
//! So does the renewal of a Lease, which cannot wait until a dead connection is noticed.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::header::{AUTHORIZATION, PROXY_AUTHORIZATION};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Builder, Client, ResponseFuture};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::Body;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::dial::{Dialer, Route};
use super::error::SettingError;
use super::login::Credential;
use super::server::Server;
use super::tls::{self, Trust};
use crate::lock;

/// RFC 9113 recommends that a server allow no fewer than 100.
const STREAMS: usize = 96;
/// As in client-go.
const PING_AFTER: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(15);

type Sockets = Client<HttpsConnector<Dialer>, Body>;

pub(super) struct Pool {
    route: Route,
    tls: ClientConfig,
    tls_name: Option<ServerName<'static>>,
    /// A socket shows its certificate once, so a new certificate needs new sockets.
    open: Mutex<Option<Open>>,
    streams: Semaphore,
}

struct Open {
    shown: Arc<Credential>,
    shared: Option<Sockets>,
    single: Option<Sockets>,
}

/// A place on the shared connection, which is kept until the reply has been read.
pub(super) type Stream<'a> = SemaphorePermit<'a>;

impl Pool {
    pub fn new(server: &Server, trust: Trust) -> Result<Self, SettingError> {
        let tls_name = server.tls_name.clone().map(ServerName::try_from).transpose();
        Ok(Self {
            route: Route::new(&server.url, server.proxy.as_ref())?,
            tls: tls::config(trust)?,
            tls_name: tls_name.map_err(|_| SettingError::TlsServerName)?,
            open: Mutex::default(),
            streams: Semaphore::new(STREAMS),
        })
    }

    pub fn free_stream(&self) -> Option<Stream<'_>> {
        self.streams.try_acquire().ok()
    }

    /// Without a `stream`, the request has a socket to itself.
    pub fn send(
        &self,
        mut request: http::Request<Body>,
        credential: &Arc<Credential>,
        stream: Option<&Stream>,
    ) -> ResponseFuture {
        let headers = request.headers_mut();
        headers.extend(credential.authorization.clone().map(|value| (AUTHORIZATION, value)));
        headers.extend(self.route.authorization().map(|value| (PROXY_AUTHORIZATION, value)));

        let mut open = lock(&self.open);
        open.take_if(|open| !open.shown.has_certificate_of(credential));
        let fresh = || Open { shown: Arc::clone(credential), shared: None, single: None };
        let open = open.get_or_insert_with(fresh);

        let sockets = if stream.is_some() { &mut open.shared } else { &mut open.single };
        sockets
            .get_or_insert_with(|| self.sockets_for(credential, stream.is_some()))
            .request(request)
    }

    /// Sends nothing more over the shared connection, which may have gone silent. What is under
    /// way on it goes on.
    pub fn distrust(&self) {
        lock(&self.open).iter_mut().for_each(|open| open.shared = None);
    }

    fn sockets_for(&self, credential: &Credential, offers_http2: bool) -> Sockets {
        let tls = tls::showing(&self.tls, credential.certificate.clone());
        let dialer = self.route.dialer(&tls);
        let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        if let Some(name) = self.tls_name.clone() {
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let connector = match offers_http2 {
            true => https.enable_all_versions().wrap_connector(dialer),
            false => https.enable_http1().wrap_connector(dialer),
        };

        Builder::new(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .timer(TokioTimer::new())
            .http2_keep_alive_interval(PING_AFTER)
            .http2_keep_alive_timeout(PING_TIMEOUT)
            .build(connector)
    }
}
