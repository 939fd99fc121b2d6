//! What every request goes through: its deadline, a new credential after a 401, and `Retry-After`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::StatusCode;
use http::header::{HeaderValue, USER_AGENT};
use http::request::Parts;
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Bytes, Incoming};
use kube::Client;
use kube::client::{Body, ConfigExt};
use tower::{BoxError, ServiceBuilder};

use super::kubeconfig::Profile;
use super::login::{Credential, Login};
use super::pool::Pool;
use super::{Gate, busy};
use crate::lock;

/// Longer than the 60 s after which an API server gives up on a request itself.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(75);
const AGENT: &str = concat!("kadenz/", env!("CARGO_PKG_VERSION"));

/// Its body is still on its way, or has been read.
type Response = http::Response<Either<Incoming, Full<Bytes>>>;

/// How many requests were made, by verb and HTTP status. The status 0 stands for no reply.
#[derive(Debug, Default)]
pub struct Counters(Mutex<BTreeMap<(&'static str, u16), u64>>);

impl Counters {
    pub fn read(&self) -> BTreeMap<(&'static str, u16), u64> {
        lock(&self.0).clone()
    }
}

fn verb(request: &Parts) -> &'static str {
    match request.method.as_str() {
        "GET" if request.uri.query().is_some_and(|query| query.contains("watch=true")) => "watch",
        "GET" => "get",
        "POST" => "create",
        "PUT" => "update",
        "PATCH" => "patch",
        "DELETE" => "delete",
        _ => "other",
    }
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

#[derive(Debug, thiserror::Error)]
#[error("no answer within {0:?}")]
pub(super) struct Silence(Duration);

/// One server and one login, shared by everyone whom that login impersonates.
pub(super) struct Transport {
    url: http::Uri,
    pool: Pool,
    login: Arc<Login>,
    /// For a request that brings no [`Terms`].
    limit: Duration,
    pub counters: Counters,
}

impl Transport {
    pub fn new(url: http::Uri, pool: Pool, login: Arc<Login>, timeout: Option<Duration>) -> Self {
        let limit = timeout.unwrap_or(ANSWER_TIMEOUT);
        let limit = if limit.is_zero() { Duration::MAX } else { limit };
        Self { url, pool, login, limit, counters: Counters::default() }
    }

    /// A client in the namespace of `profile`, which impersonates whomever that does.
    pub fn client(self: &Arc<Self>, profile: &Profile) -> kube::Result<Client> {
        let mut config = kube::Config::new(self.url.clone());
        config.auth_info = profile.user.clone();
        config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));

        let transport = Arc::clone(self);
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .layer(config.extra_headers_layer()?)
            .service_fn(move |request| Arc::clone(&transport).send(request));
        Ok(Client::new(service, &profile.namespace))
    }

    async fn send(self: Arc<Self>, request: http::Request<Body>) -> Result<Response, BoxError> {
        let (head, body) = request.into_parts();
        let body = body.collect_bytes().await?;
        let terms = head.extensions.get::<Terms>().cloned();
        let terms = terms.unwrap_or(Terms { limit: self.limit, streams: true, gate: None });

        let request = Replayable { head, body, terms };
        busy::obeying(|| self.authenticated(&request)).await
    }

    /// A 401 means that nothing was done, so any request may be repeated with a new credential.
    async fn authenticated(&self, request: &Replayable) -> Result<Response, BoxError> {
        let credential = self.login.credential().await?;
        let response = self.once(request, &credential).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        let renewed = self.login.instead_of(&credential).await?;
        if renewed.is_same_as(&credential) {
            Ok(response)
        } else {
            self.once(request, &renewed).await
        }
    }

    async fn once(
        &self,
        request: &Replayable,
        credential: &Arc<Credential>,
    ) -> Result<Response, BoxError> {
        let Replayable { head, body, terms } = request;
        // A Lease can be lost while a plugin runs, or during a pause that the server asked for.
        if terms.is_fenced() {
            return Err(Fenced.into());
        }
        tracing::trace!(method = %head.method, uri = %head.uri, "request");

        let exchange = async {
            let request = http::Request::from_parts(head.clone(), body.clone().into());
            let response = self.pool.send(request, credential).await?;
            if terms.streams && response.status() < StatusCode::MULTIPLE_CHOICES {
                return Ok(response.map(Either::Left));
            }
            let (head, body) = response.into_parts();
            let whole = Full::new(body.collect().await?.to_bytes());
            Ok::<_, BoxError>(Response::from_parts(head, Either::Right(whole)))
        };
        let answer = tokio::time::timeout(terms.limit, exchange).await;
        let answer = answer.unwrap_or_else(|_| Err(Silence(terms.limit).into()));

        let code = answer.as_ref().map_or(0, |response| response.status().as_u16());
        *lock(&self.counters.0).entry((verb(head), code)).or_default() += 1;
        answer
    }
}

struct Replayable {
    head: Parts,
    body: Bytes,
    terms: Terms,
}

/// It passes for a lost request, and the caller's next try finds the gate shut.
#[derive(Debug, thiserror::Error)]
#[error("the Lease was lost before the write could be sent")]
struct Fenced;
