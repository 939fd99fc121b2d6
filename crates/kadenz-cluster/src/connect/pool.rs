//! The sockets to one server, and the credential that goes with each request.

use std::sync::{Arc, Mutex};

use http::header::{AUTHORIZATION, PROXY_AUTHORIZATION};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Builder, Client, ResponseFuture};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::Body;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;

use super::dial::{Dialer, Route};
use super::error::SettingError;
use super::login::Credential;
use super::server::Server;
use super::tls::{self, Trust};
use crate::lock;

type Sockets = Client<HttpsConnector<Dialer>, Body>;

pub(super) struct Pool {
    route: Route,
    tls: ClientConfig,
    tls_name: Option<ServerName<'static>>,
    /// A socket shows its certificate once, so a new certificate needs new sockets.
    sockets: Mutex<Option<(Arc<Credential>, Sockets)>>,
}

impl Pool {
    pub fn new(server: &Server, trust: Trust) -> Result<Self, SettingError> {
        let tls_name = server.tls_name.clone().map(ServerName::try_from).transpose();
        Ok(Self {
            route: Route::new(&server.url, server.proxy.as_ref())?,
            tls: tls::config(trust)?,
            tls_name: tls_name.map_err(|_| SettingError::TlsServerName)?,
            sockets: Mutex::default(),
        })
    }

    pub fn send(
        &self,
        mut request: http::Request<Body>,
        credential: &Arc<Credential>,
    ) -> ResponseFuture {
        let headers = request.headers_mut();
        headers.extend(credential.authorization.clone().map(|value| (AUTHORIZATION, value)));
        headers.extend(self.route.authorization().map(|value| (PROXY_AUTHORIZATION, value)));

        let mut sockets = lock(&self.sockets);
        sockets.take_if(|(shown, _)| !shown.has_certificate_of(credential));
        let (_, sockets) =
            sockets.get_or_insert_with(|| (Arc::clone(credential), self.sockets_for(credential)));
        sockets.request(request)
    }

    fn sockets_for(&self, credential: &Credential) -> Sockets {
        let tls = tls::showing(&self.tls, credential.certificate.clone());
        let dialer = self.route.dialer(&tls);
        let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        if let Some(name) = self.tls_name.clone() {
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let connector = https.enable_http1().wrap_connector(dialer);
        Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector)
    }
}
