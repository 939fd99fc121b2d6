//! Requests to one repository of a registry, logging in when it asks.
//!
//! Credentials go only to the registry and to the token service that it names, and never over
//! plain HTTP, except on loopback.

use std::collections::BTreeMap;

use kadenz_render::Problem;
use serde_json::Value;
use ureq::http::{HeaderMap, Method, Request};
use url::{Url, form_urlencoded};

use super::credentials::{Login, Store};
use super::reference::Reference;
use crate::source::plain::text;
use crate::{Error, http, limits};

#[derive(Clone, Copy)]
pub(super) enum Access {
    Pull,
    Push,
}

pub(super) struct Client {
    reference: Reference,
    access: Access,
    store: Store,
    /// The registry's `/v2/`, once its scheme is known.
    root: Option<Url>,
    authorization: Option<String>,
}

pub(super) struct Reply {
    status: u16,
    headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    /// Empty if absent.
    pub(super) fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }
}

impl Client {
    pub(super) fn new(reference: &Reference, access: Access, store: Store) -> Self {
        Self { reference: reference.clone(), access, store, root: None, authorization: None }
    }

    /// The address of `path` in the repository.
    pub(super) fn url(&mut self, path: &str) -> Result<Url, Error> {
        let root = self.root.take().map_or_else(|| self.find_root(), Ok)?;
        let url = self.root.insert(root).join(&format!("./{}/{path}", self.reference.repository));
        url.map_err(|cause| self.failure(cause))
    }

    /// HTTPS, except for a registry on loopback that speaks plain HTTP.
    fn find_root(&self) -> Result<Url, Error> {
        let host = if self.reference.host == "docker.io" {
            "registry-1.docker.io"
        } else {
            &self.reference.host
        };
        let root = |scheme| {
            Url::parse(&format!("{scheme}://{host}/v2/")).map_err(|cause| self.failure(cause))
        };
        let plain = root("http")?;
        let is_plain = http::is_loopback(plain.as_str())
            && self
                .exchange(Method::GET, &plain, None, "*/*", &[])
                .is_ok_and(|reply| reply.status != 400);
        if is_plain { Ok(plain) } else { root("https") }
    }

    /// Makes a request that must succeed. `media_type` is that of the body, or of a GET's reply.
    pub(super) fn send(
        &mut self,
        method: Method,
        url: &Url,
        media_type: &str,
        body: &[u8],
    ) -> Result<Reply, Error> {
        let is_registry = self.root.as_ref().is_some_and(|root| root.origin() == url.origin());
        let authorization = self.authorization.as_deref().filter(|_| is_registry);
        let mut reply = self.exchange(method.clone(), url, authorization, media_type, body)?;
        if reply.status == 401 && is_registry {
            self.authorization = self.log_in(reply.header("www-authenticate"))?;
            reply = self.exchange(method, url, self.authorization.as_deref(), media_type, body)?;
        }
        self.succeeded(reply)
    }

    /// A failure that names the repository.
    pub(super) fn failure(&self, message: impl ToString) -> Error {
        Error::failed(self.problem(message))
    }

    fn problem(&self, message: impl ToString) -> Problem {
        Problem::new(message.to_string()).in_file(self.reference.to_string())
    }

    fn succeeded(&self, reply: Reply) -> Result<Reply, Error> {
        if (200..300).contains(&reply.status) {
            return Ok(reply);
        }
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let said: String = text(&body, "/errors/0/message").chars().take(200).collect();
        let message = format!("the registry answered HTTP {}: {said}", reply.status);
        let problem = self.problem(message.trim_end_matches([':', ' ']));
        Err(Error::failed(match reply.status {
            401 | 403 => problem.hint(format!(
                "check the name, and log in with `docker login {}`",
                self.reference.host
            )),
            404 => problem.hint("check the repository's name and the version"),
            _ => problem,
        }))
    }

    /// The `Authorization` header that answers `challenge`.
    fn log_in(&self, challenge: &str) -> Result<Option<String>, Error> {
        let login = self.store.login(&self.reference.host)?;
        let basic = match &login {
            Some(Login::Basic(encoded)) => Some(format!("Basic {encoded}")),
            _ => None,
        };
        let Some(parameters) = bearer_parameters(challenge) else { return Ok(basic) };
        let is_local = self.root.as_ref().is_some_and(|root| http::is_loopback(root.as_str()));
        let is_private =
            |url: &Url| url.scheme() == "https" || (is_local && http::is_loopback(url.as_str()));
        let realm =
            parameters.get("realm").and_then(|realm| Url::parse(realm).ok()).filter(is_private);
        let mut realm = realm
            .ok_or_else(|| self.failure("the registry names no token service that uses HTTPS"))?;

        let actions = match self.access {
            Access::Pull => "pull",
            Access::Push => "pull,push",
        };
        let scope = format!("repository:{}:{actions}", self.reference.repository);
        let mut fields = vec![("scope", scope.as_str())];
        fields.extend(parameters.get("service").map(|service| ("service", *service)));
        let reply = if let Some(Login::Identity(token)) = &login {
            fields.extend([
                ("grant_type", "refresh_token"),
                ("client_id", "kadenz"),
                ("refresh_token", token),
            ]);
            let form =
                form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
            self.exchange(
                Method::POST,
                &realm,
                None,
                "application/x-www-form-urlencoded",
                form.as_bytes(),
            )
        } else {
            realm.query_pairs_mut().extend_pairs(fields);
            self.exchange(Method::GET, &realm, basic.as_deref(), "application/json", &[])
        };
        let answer: Value =
            serde_json::from_slice(&self.succeeded(reply?)?.body).unwrap_or_default();
        let token = ["/token", "/access_token"]
            .map(|key| text(&answer, key))
            .into_iter()
            .find(|token| !token.is_empty());
        token
            .map(|token| Some(format!("Bearer {token}")))
            .ok_or_else(|| self.failure("the token service gave no token"))
    }

    /// One request, whatever its status. A redirect is followed without the authorization.
    fn exchange(
        &self,
        method: Method,
        url: &Url,
        authorization: Option<&str>,
        media_type: &str,
        body: &[u8],
    ) -> Result<Reply, Error> {
        let is_get = method == Method::GET;
        let mut request = Request::builder().method(method).uri(url.as_str());
        request = request.header(if is_get { "accept" } else { "content-type" }, media_type);
        if let Some(authorization) = authorization {
            request = request.header("authorization", authorization);
        }
        let agent = http::agent(url.as_str());
        let run = || -> Result<Reply, ureq::Error> {
            let response = if is_get {
                agent.run(
                    agent.configure_request(request.body(())?).http_status_as_error(false).build(),
                )
            } else {
                agent.run(
                    agent
                        .configure_request(request.body(body)?)
                        .http_status_as_error(false)
                        .build(),
                )
            };
            let (head, body) = response?.into_parts();
            let body = body.into_with_config().limit(limits::PACKAGE_BYTES).read_to_vec()?;
            Ok(Reply { status: head.status.as_u16(), headers: head.headers, body })
        };
        run().map_err(|cause| match cause {
            ureq::Error::BodyExceedsLimit(_) => self.failure(format!(
                "the download is larger than the limit of {} MiB",
                limits::PACKAGE_BYTES >> 20
            )),
            other => Error::failed(
                self.problem(format!("cannot reach the registry: {other}"))
                    .hint("check the address, the network and HTTPS_PROXY"),
            ),
        })
    }
}

/// The parameters of a challenge such as `Bearer realm="…",service="…"`; none for another scheme.
fn bearer_parameters(challenge: &str) -> Option<BTreeMap<&str, &str>> {
    let (_, mut rest) =
        challenge.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let mut parameters = BTreeMap::new();
    while let Some((name, after)) = rest.split_once('=') {
        let (after, end) = after.strip_prefix('"').map_or((after, ','), |quoted| (quoted, '"'));
        let (value, after) = after.split_once(end).unwrap_or((after, ""));
        parameters.insert(name.trim_matches([',', ' ']), value);
        rest = after;
    }
    Some(parameters)
}
