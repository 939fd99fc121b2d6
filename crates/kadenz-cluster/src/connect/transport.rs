//! The HTTP stack beneath a client: no Nagle delay, no retries, and deadlines.

use std::time::Duration;

use futures::TryFutureExt;
use http::header::{HeaderValue, USER_AGENT};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ClientBuilder, ConfigExt};
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder, ServiceExt};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than the 60 s after which an API server gives up on a request itself.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(75);
/// Finds a peer that vanished during a quiet watch.
const KEEPALIVE: Duration = Duration::from_secs(30);
const AGENT: &str = concat!("kadenz/", env!("CARGO_PKG_VERSION"));

pub(super) fn client(config: &Config, timeout: Option<Duration>) -> kube::Result<Client> {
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
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let inner = inner.clone();
        async move {
            tracing::trace!(method = %request.method(), uri = %request.uri(), "request");
            let answer = tokio::time::timeout(limit, inner.send(request).err_into::<BoxError>());
            answer.await.map_err(|_| silence(limit))?
        }
    });
    Ok(Client::new(service, namespace))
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

pub(super) fn silence(limit: Duration) -> String {
    format!("no answer within {limit:?}")
}
