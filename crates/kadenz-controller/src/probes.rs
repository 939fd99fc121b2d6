//! `/healthz`, `/readyz` and `/metrics`.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{Error, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::metrics::Metrics;

const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) struct Probes {
    pub metrics: Arc<Metrics>,
    connection: Connection,
    /// It has stood by, or has led with its watches filled.
    ready: AtomicBool,
}

impl Probes {
    pub fn new(connection: &Connection) -> Self {
        Self {
            metrics: Arc::default(),
            connection: connection.clone(),
            ready: AtomicBool::new(false),
        }
    }

    pub fn set_ready(&self) {
        self.ready.store(true, Ordering::Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed)
    }

    /// Serves until the result is dropped.
    pub async fn serve(self: &Arc<Self>, address: SocketAddr) -> Result<JoinSet<()>> {
        let unusable = |error| {
            Error::refusal(format!("cannot listen on {address}: {error}"))
                .hint("pass another --listen")
        };
        let listener = TcpListener::bind(address).await.map_err(unusable)?;
        tracing::info!(address = %listener.local_addr().map_err(unusable)?, "listening");
        let (probes, mut server) = (Arc::clone(self), JoinSet::new());
        server.spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => drop(tokio::spawn(Arc::clone(&probes).converse(stream))),
                    // Out of file descriptors, most likely.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        });
        Ok(server)
    }

    async fn converse(self: Arc<Self>, stream: TcpStream) {
        let service = service_fn(|request: Request<_>| {
            std::future::ready(Ok::<_, Infallible>(self.respond(request.uri().path())))
        });
        let conversation =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        let _ = tokio::time::timeout(CONNECTION_TIMEOUT, conversation).await;
    }

    fn respond(&self, path: &str) -> Response<String> {
        let (status, body) = match path {
            "/readyz" if !self.is_ready() => (StatusCode::SERVICE_UNAVAILABLE, "starting\n".into()),
            "/healthz" | "/readyz" => (StatusCode::OK, "ok\n".into()),
            "/metrics" => (StatusCode::OK, self.metrics.encode(self.connection.counters())),
            _ => (StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n".into()),
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        let kind = if path == "/metrics" { OPEN_METRICS } else { "text/plain" };
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        response
    }
}
