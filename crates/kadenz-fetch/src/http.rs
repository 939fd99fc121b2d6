//! Downloads over HTTP, with deadlines and a limit on size.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::git::Ssh;
use crate::proxy::Rules;
use crate::runtime::{block_on, within};
use crate::{Allowed, Cache, Cause, Error, Hidden, Login, ProtocolError, Tls, address};

pub(crate) const USER_AGENT: &str = concat!("kadenz/", env!("CARGO_PKG_VERSION"));
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server may take to start its answer, once connected.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a server may pause in the middle of its answer.
pub(crate) const READ_TIMEOUT: Duration = Duration::from_secs(60);
const REDIRECTS: usize = 10;
/// How many times the limit of a download a compressed document may unpack to.
const EXPANSION: u64 = 4;
/// How many settings of TLS keep their connections. A long-lived process meets ever new ones.
const POOLS: usize = 64;

/// What one download may take.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: u64,
    pub time: Duration,
}

/// What a server needs of us.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// Sent to the server that is asked, and to no other that it redirects to.
    pub login: Option<Login>,
    /// A bearer token, in place of the login.
    pub token: Option<Hidden<String>>,
    pub tls: Tls,
    /// For git.
    pub ssh: Option<Ssh>,
}

impl Access {
    /// What may go with a request for `to`, of what is meant for the server of `own`.
    #[must_use]
    pub fn passed(&self, own: &Url, to: &Url) -> Self {
        if address::is_same_server(own, to) {
            return self.clone();
        }
        let mut tls = self.tls.clone();
        tls.identity.take_if(|_| !self.tls.identity_travels);
        Self { tls, ..Self::default() }
    }
}

/// Open connections. Clients that have the same proxies may share them.
#[derive(Clone, Debug, Default)]
pub struct Pools(Arc<Mutex<HashMap<Tls, reqwest::Client>>>);

/// Downloads, and keeps its connections between them.
#[derive(Clone, Debug)]
pub struct Client {
    pub cache: Cache,
    pub(crate) limits: Limits,
    pub(crate) proxies: Rules,
    pub(crate) allowed: Allowed,
    https_only: bool,
    pools: Pools,
}

/// The copy of a document that the cache holds, and how to ask whether it still holds.
#[derive(Serialize, Deserialize)]
struct Stored {
    digest: String,
    gzipped: bool,
    etag: Option<String>,
    last_modified: Option<String>,
}

impl Client {
    pub fn new(limits: Limits, proxies: Rules, cache: Cache) -> Self {
        let (allowed, pools) = Default::default();
        Self { cache, limits, proxies, allowed, https_only: false, pools }
    }

    /// Asks only these addresses, also after a redirect.
    #[must_use]
    pub fn within(self, allowed: Allowed) -> Self {
        Self { allowed, ..self }
    }

    #[must_use]
    pub fn sharing(self, pools: Pools) -> Self {
        Self { pools, ..self }
    }

    /// Refuses plain HTTP, also after a redirect.
    #[must_use]
    pub fn https_only(self) -> Self {
        Self { https_only: true, ..self }
    }

    /// The bytes at `url`, as the server stores them.
    pub fn get(&self, url: &Url, access: &Access) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        self.save(url, access, &mut body).map(|()| body)
    }

    /// As [`Self::get`], into `out`.
    pub fn save(
        &self,
        url: &Url,
        access: &Access,
        out: &mut (impl Write + Send),
    ) -> Result<(), Error> {
        let download =
            async { self.copy(self.request(url, access, HeaderMap::new()).await?, out).await };
        block_on(self.limits.time, download).map_err(|cause| cause.at(url))
    }

    /// A text that may change, such as an index. It travels compressed, and not at all if the server
    /// says that the cached copy still holds.
    pub fn document(&self, url: &Url, access: &Access) -> Result<Vec<u8>, Error> {
        block_on(self.limits.time, self.revalidated(url, access)).map_err(|cause| cause.at(url))
    }

    async fn revalidated(&self, url: &Url, access: &Access) -> Result<Vec<u8>, Cause> {
        let stored: Option<Stored> = self.cache.record(url.as_str());
        let cached = stored.and_then(|stored| Some((self.cache.content(&stored.digest)?, stored)));
        let mut headers =
            cached.as_ref().map(|(_, stored)| stored.conditions()).unwrap_or_default();
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        let response = self.request(url, access, headers).await?;
        if response.status() == StatusCode::NOT_MODIFIED
            && let Some((body, stored)) = cached
        {
            return self.decoded(body, stored.gzipped);
        }

        let (headers, mut body) = (response.headers().clone(), Vec::new());
        self.copy(response, &mut body).await?;
        let stored = Stored::of(&headers, self.cache.keep(&body));
        self.cache.keep_record(url.as_str(), &stored);
        if let Some((_, old)) = cached.filter(|(_, old)| old.digest != stored.digest) {
            self.cache.forget(&old.digest);
        }
        self.decoded(body, stored.gzipped)
    }

    fn decoded(&self, body: Vec<u8>, gzipped: bool) -> Result<Vec<u8>, Cause> {
        if !gzipped {
            return Ok(body);
        }
        let (limit, mut text) = (EXPANSION * self.limits.bytes, Vec::new());
        let read = flate2::read::MultiGzDecoder::new(&*body).take(limit + 1).read_to_end(&mut text);
        read.map_err(ProtocolError::BadGzip)?;
        if text.len() as u64 > limit { Err(Cause::TooLarge(limit)) } else { Ok(text) }
    }

    /// The answer at the end of any redirects, whatever its status.
    pub(crate) async fn request(
        &self,
        first: &Url,
        access: &Access,
        headers: HeaderMap,
    ) -> Result<Response, Cause> {
        self.follow(Method::GET, first, access, headers).await
    }

    /// As [`Self::request`], for any method that has no body.
    pub(crate) async fn follow(
        &self,
        method: Method,
        first: &Url,
        access: &Access,
        mut headers: HeaderMap,
    ) -> Result<Response, Cause> {
        let mut url = first.clone();
        for _ in 0..=REDIRECTS {
            if !address::is_same_server(first, &url) {
                headers.remove(header::AUTHORIZATION);
            }
            let request = self.begin(method.clone(), &url, &access.passed(first, &url))?;
            let response = send(request.headers(headers.clone())).await?;
            let location = text(response.headers(), header::LOCATION);
            let Some(location) = location.filter(|_| response.status().is_redirection()) else {
                return Ok(response);
            };
            url = url.join(&location).map_err(ProtocolError::BadRedirect)?;
        }
        Err(ProtocolError::TooManyRedirects(REDIRECTS).into())
    }

    /// Writes the body of a successful answer to `out`.
    pub(crate) async fn copy(
        &self,
        mut response: Response,
        out: &mut impl Write,
    ) -> Result<(), Cause> {
        if !response.status().is_success() {
            return Err(Cause::Status(response.status().as_u16()));
        }
        let mut room = self.limits.bytes;
        while let Some(chunk) = response.chunk().await? {
            room =
                room.checked_sub(chunk.len() as u64).ok_or(Cause::TooLarge(self.limits.bytes))?;
            out.write_all(&chunk).map_err(Cause::Unsaved)?;
        }
        Ok(())
    }

    /// Every request starts here.
    pub(crate) fn begin(
        &self,
        method: Method,
        url: &Url,
        access: &Access,
    ) -> Result<RequestBuilder, Cause> {
        self.allowed.check(url)?;
        if self.https_only && url.scheme() != "https" {
            return Err(Cause::NotHttps(address::redacted(url.as_str())));
        }

        let request = self.pool(&access.tls)?.request(method, url.clone());
        Ok(match (&access.token, &access.login) {
            (Some(Hidden(token)), _) => request.bearer_auth(token),
            (None, Some(login)) => request.basic_auth(&login.user, Some(&login.password)),
            (None, None) => request,
        })
    }

    fn pool(&self, tls: &Tls) -> Result<reqwest::Client, Cause> {
        let mut pools = self.pools.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pool) = pools.get(tls) {
            return Ok(pool.clone());
        }
        let proxies = self.proxies.clone();
        let pool = reqwest::Client::builder()
            .tls_backend_preconfigured(tls.config()?)
            .tls_info(true)
            .proxy(reqwest::Proxy::custom(move |url| proxies.for_url(url)))
            .redirect(reqwest::redirect::Policy::none())
            // Some servers label a .tgz as gzip-encoded, and unpacking it would change its digest.
            .no_gzip()
            .user_agent(USER_AGENT)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .build()?;
        if pools.len() >= POOLS {
            pools.clear();
        }
        pools.insert(tls.clone(), pool.clone());
        Ok(pool)
    }
}

impl Stored {
    fn of(headers: &HeaderMap, digest: String) -> Self {
        // A date tells no two versions of one second apart, so it counts once that second is over.
        let is_past = |date: &String| Some(date) != text(headers, header::DATE).as_ref();
        let encoding = text(headers, header::CONTENT_ENCODING);
        Self {
            digest,
            gzipped: encoding.is_some_and(|encoding| encoding.eq_ignore_ascii_case("gzip")),
            etag: text(headers, header::ETAG),
            last_modified: text(headers, header::LAST_MODIFIED).filter(is_past),
        }
    }

    fn conditions(&self) -> HeaderMap {
        let all =
            [(header::IF_NONE_MATCH, &self.etag), (header::IF_MODIFIED_SINCE, &self.last_modified)];
        all.into_iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?.parse().ok()?)))
            .collect()
    }
}

/// Waits for the start of the answer.
pub(crate) async fn send(request: RequestBuilder) -> Result<Response, Cause> {
    within(CONNECT_TIMEOUT + RESPONSE_TIMEOUT, async { Ok(request.send().await?) }).await
}

pub(crate) fn text(headers: &HeaderMap, name: HeaderName) -> Option<String> {
    Some(headers.get(name)?.to_str().ok()?.to_owned())
}
