//! The one path of every request, whether kube's typed API made it or [ours](crate::request).
//!
//! From the outside in: the [retry loop](retry), a new credential after a 401, the write gate, the
//! timeout, and the counters.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::StatusCode;
use http::header::{HeaderValue, UPGRADE, USER_AGENT};
use http::request::Parts;
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Bytes, Incoming};
use kube::Client;
use kube::client::{Body, ConfigExt};
use tower::{BoxError, ServiceBuilder};

use super::error::SendError;
use super::kubeconfig::Profile;
use super::login::{Credential, Login};
use super::pool::Pool;
use super::retry::{self, Retry};
use crate::lock;

/// Longer than the 60 s after which an API server gives up on a request itself.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(75);
const AGENT: &str = concat!("kadenz/", env!("CARGO_PKG_VERSION"));

/// Says, just before each write, whether this process may still make it.
pub type Gate = Arc<dyn Fn() -> bool + Send + Sync>;

type Response = http::Response<Content>;

enum Content {
    /// The body of a good reply that goes on and on.
    Streaming(Incoming),
    Whole(Bytes),
}

impl AsRef<[u8]> for Content {
    /// What has been read.
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Streaming(_) => &[],
            Self::Whole(bytes) => bytes,
        }
    }
}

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

/// How one request is sent. It travels in the request's extensions.
#[derive(Clone)]
pub(crate) struct RequestOptions {
    /// How long the server may take over its answer to each try.
    pub timeout: Duration,
    /// A good answer goes on and on, so the timeout holds only for its start.
    pub streams: bool,
    /// It shares no connection, so that the next try does not meet the same dead one.
    pub is_apart: bool,
    pub retry: Retry,
    pub gate: Option<Gate>,
}

impl RequestOptions {
    /// For a request of kube's typed API, which brings none.
    fn by_default(request: &Parts, timeout: Duration) -> Self {
        let mut segments = request.uri.path().rsplit('/');
        let is_log = segments.next() == Some("log") && segments.nth(1) == Some("pods");
        let streams = is_log || verb(request) == "watch" || request.headers.contains_key(UPGRADE);

        // A watcher has its own back-off, and a command in a pod may not be safe to repeat.
        let retry = if streams { Retry::Never } else { Retry::TimedOut };
        Self { timeout, streams, is_apart: false, retry, gate: None }
    }

    pub fn is_fenced(&self) -> bool {
        self.gate.as_ref().is_some_and(|is_open| !is_open())
    }
}

/// One server and one login, shared by everyone whom that login impersonates.
pub(super) struct Transport {
    url: http::Uri,
    pool: Pool,
    login: Arc<Login>,
    /// The user's `--request-timeout`.
    timeout: Option<Duration>,
    pub counters: Counters,
}

impl Transport {
    pub fn new(url: http::Uri, pool: Pool, login: Arc<Login>, timeout: Option<Duration>) -> Self {
        Self { url, pool, login, timeout, counters: Counters::default() }
    }

    /// The timeout for a request that would get `usual`, had the user not chosen one for all.
    pub fn timeout_or(&self, usual: Duration) -> Duration {
        match self.timeout {
            Some(Duration::ZERO) => Duration::MAX,
            chosen => chosen.unwrap_or(usual),
        }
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

    async fn send(
        self: Arc<Self>,
        request: http::Request<Body>,
    ) -> Result<http::Response<Either<Incoming, Full<Bytes>>>, BoxError> {
        let (head, body) = request.into_parts();
        let body = body.collect_bytes().await?;
        let options = head.extensions.get::<RequestOptions>().cloned();
        let options = options
            .unwrap_or_else(|| RequestOptions::by_default(&head, self.timeout_or(ANSWER_TIMEOUT)));
        let request = Replayable { head, body, options };

        let try_once = || self.authenticated(&request);
        let response = retry::send(request.options.retry, &request.head.method, try_once).await?;
        Ok(response.map(|content| match content {
            Content::Streaming(body) => Either::Left(body),
            Content::Whole(bytes) => Either::Right(Full::new(bytes)),
        }))
    }

    /// A 401 means that nothing was done, so any request may be repeated with a new credential.
    async fn authenticated(&self, request: &Replayable) -> Result<Response, SendError> {
        let credential = self.login.credential().await.map_err(SendError::Login)?;
        let response = self.once(request, &credential).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }

        let renewed = self.login.instead_of(&credential).await.map_err(SendError::Login)?;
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
    ) -> Result<Response, SendError> {
        let Replayable { head, body, options } = request;
        // A Lease can be lost while a plugin runs, or during a pause that the server asked for.
        if options.is_fenced() {
            return Err(SendError::Fenced);
        }
        tracing::trace!(method = %head.method, uri = %head.uri, "request");

        let stream =
            if options.streams || options.is_apart { None } else { self.pool.free_stream() };
        let exchange = async {
            let request = http::Request::from_parts(head.clone(), body.clone().into());
            let response = self.pool.send(request, credential, stream.as_ref()).await?;
            if options.streams && response.status() < StatusCode::MULTIPLE_CHOICES {
                return Ok(response.map(Content::Streaming));
            }
            let (head, body) = response.into_parts();
            let whole = body.collect().await?.to_bytes();
            Ok(Response::from_parts(head, Content::Whole(whole)))
        };
        let answer = tokio::time::timeout(options.timeout, exchange).await;
        if answer.is_err() && stream.is_some() {
            self.pool.distrust();
        }
        let answer = answer.unwrap_or(Err(SendError::Timeout(options.timeout)));

        let code = answer.as_ref().map_or(0, |response| response.status().as_u16());
        *lock(&self.counters.0).entry((verb(head), code)).or_default() += 1;
        answer
    }
}

struct Replayable {
    head: Parts,
    body: Bytes,
    options: RequestOptions,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typed_request_is_tried_again_unless_its_answer_is_a_stream() {
        let get = |uri| http::Request::get(uri);
        for (request, streams) in [
            (get("/api/v1/namespaces/n/pods/web"), false),
            (get("/api/v1/namespaces/n/pods/log"), false),
            (get("/api/v1/namespaces/n/pods/web/log?tailLines=5"), true),
            (get("/api/v1/pods?&watch=true"), true),
            (get("/api/v1/namespaces/n/pods/web/exec").header(UPGRADE, "websocket"), true),
        ] {
            let (head, ()) = request.body(()).unwrap().into_parts();
            let options = RequestOptions::by_default(&head, ANSWER_TIMEOUT);
            let actual = (options.streams, options.retry == Retry::Never);
            assert_eq!(actual, (streams, streams), "{}", head.uri);
        }
    }
}
