//! The HTTP stack beneath a client: no Nagle delay, deadlines, and `Retry-After`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::header::{HeaderValue, USER_AGENT};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ClientBuilder, ConfigExt};
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder, ServiceExt};

use super::{Gate, busy};
use crate::lock;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than the 60 s after which an API server gives up on a request itself.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(75);
/// Finds a peer that vanished during a quiet watch.
const KEEPALIVE: Duration = Duration::from_secs(30);
const AGENT: &str = concat!("kadenz/", env!("CARGO_PKG_VERSION"));

/// How many requests were made, by verb and HTTP status. The status 0 stands for no reply.
#[derive(Debug, Default)]
pub struct Counters(Mutex<BTreeMap<(&'static str, u16), u64>>);

impl Counters {
    pub fn read(&self) -> BTreeMap<(&'static str, u16), u64> {
        lock(&self.0).clone()
    }
}

fn verb(request: &http::Request<Body>) -> &'static str {
    match request.method().as_str() {
        "GET" if request.uri().query().is_some_and(|query| query.contains("watch=true")) => "watch",
        "GET" => "get",
        "POST" => "create",
        "PUT" => "update",
        "PATCH" => "patch",
        "DELETE" => "delete",
        _ => "other",
    }
}

pub(super) fn client(
    config: &Config,
    timeout: Option<Duration>,
    counters: Arc<Counters>,
) -> kube::Result<Client> {
    prefer_cheap_handshakes();
    let mut config = config.clone();
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
    let namespace = config.default_namespace.clone();
    // kube's own stack speaks to proxies, but cannot set socket options.
    let inner = match config.proxy_url {
        Some(_) => ClientBuilder::try_from(config)?.build(),
        None => direct(&config)?,
    };
    let limit = timeout.unwrap_or(ANSWER_TIMEOUT);
    let limit = if limit.is_zero() { Duration::MAX } else { limit };
    let transport = Transport { inner, limit, counters };
    let service = tower::service_fn(move |request| transport.clone().send(request));
    Ok(Client::new(service, namespace))
}

/// What holds for each try of one request. It travels in the request's extensions.
#[derive(Clone)]
pub(crate) struct Terms {
    /// How long the server may take over its answer.
    pub limit: Duration,
    /// A good answer goes on and on, so the limit holds only for its start.
    pub streams: bool,
    pub gate: Option<Gate>,
}

impl Terms {
    pub fn is_fenced(&self) -> bool {
        self.gate.as_ref().is_some_and(|is_open| !is_open())
    }
}

#[derive(Clone)]
struct Transport {
    inner: Client,
    limit: Duration,
    counters: Arc<Counters>,
}

impl Transport {
    async fn send(self, request: http::Request<Body>) -> Result<http::Response<Body>, BoxError> {
        let (head, body) = request.into_parts();
        let body = body.collect_bytes().await?;
        let terms = head.extensions.get::<Terms>().cloned();
        let terms = terms.unwrap_or(Terms { limit: self.limit, streams: true, gate: None });
        let once =
            || self.once(http::Request::from_parts(head.clone(), body.clone().into()), &terms);
        busy::obeying(once, &terms).await
    }

    async fn once(
        &self,
        request: http::Request<Body>,
        terms: &Terms,
    ) -> Result<http::Response<Body>, BoxError> {
        let verb = verb(&request);
        tracing::trace!(method = %request.method(), uri = %request.uri(), "request");
        let exchange = async {
            let response = self.inner.send(request).await?;
            if terms.streams && response.status().as_u16() < 300 {
                return Ok(response);
            }
            let (head, body) = response.into_parts();
            Ok::<_, BoxError>(http::Response::from_parts(head, body.collect_bytes().await?.into()))
        };
        let answer = tokio::time::timeout(terms.limit, exchange).await;
        let answer = answer.unwrap_or_else(|_| Err(Silence(terms.limit).into()));
        let code = answer.as_ref().map_or(0, |response| response.status().as_u16());
        *lock(&self.counters.0).entry((verb, code)).or_default() += 1;
        answer
    }
}

/// rustls offers P-384 first, which costs both ends many times what X25519 does. Each watch and each
/// request that runs beside another has a connection of its own, so a command shakes hands often.
fn prefer_cheap_handshakes() {
    #[expect(deprecated, reason = "ring is the one provider that kadenz links")]
    let mut provider = rustls::crypto::ring::default_provider();
    provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
    // Fails only if the process has chosen a provider already.
    let _ = provider.install_default();
}

fn direct(config: &Config) -> kube::Result<Client> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_keepalive_interval(Some(KEEPALIVE / 3));
    tcp.set_keepalive_retries(Some(3));
    let http = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build::<_, Body>(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service(http.map_err(BoxError::from));
    Ok(Client::new(service, config.default_namespace.clone()))
}

#[derive(Debug, thiserror::Error)]
#[error("no answer within {0:?}")]
pub(super) struct Silence(Duration);
