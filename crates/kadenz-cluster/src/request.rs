//! One JSON request, with a deadline for the whole of its answer.
//!
//! A command's requests are tried again for a moment if the server is busy. A driver's, which are
//! [gated](Connection::gated), are not: it has its own back-off. Both obey `Retry-After`.

use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE, HeaderMap, WARNING};
use kadenz_api::names::FIELD_MANAGER;
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;

use crate::connect::{Connection, Terms, explain};
use crate::{Error, Result, lock};

const JSON: &str = "application/json";
pub(crate) const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
pub(crate) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

const READ_TIMEOUT: Duration = Duration::from_secs(20);
/// Past the 30 s that admission webhooks may take.
const WRITE_TIMEOUT: Duration = Duration::from_secs(35);
pub(crate) const PAUSES: [Duration; 3] =
    [Duration::from_millis(50), Duration::from_millis(250), Duration::from_secs(1)];
/// No new try starts later than this after the first.
const PATIENCE: Duration = Duration::from_secs(45);

/// Gathers the `Warning` headers of replies.
#[derive(Clone, Default)]
pub(crate) struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0))
    }

    fn add(&self, headers: &HeaderMap) {
        for header in headers.get_all(WARNING) {
            lock(&self.0).extend(warning_texts(&String::from_utf8_lossy(header.as_bytes())));
        }
    }
}

/// A header reads `299 - "text"`, and a proxy may join several with commas. Other codes are about
/// HTTP caches.
fn warning_texts(mut header: &str) -> Vec<String> {
    let mut texts = Vec::new();
    while let Some((lead, quoted)) = header.split_once('"') {
        let (mut text, mut rest) = (String::new(), quoted.chars());
        while let Some(next) = rest.next().filter(|next| *next != '"') {
            text.extend(if next == '\\' { rest.next() } else { Some(next) });
        }
        texts.extend(lead.trim_start_matches([',', ' ']).starts_with("299 ").then_some(text));
        header = rest.as_str();
    }
    texts
}

#[derive(Clone)]
pub(crate) struct Request {
    method: Method,
    uri: String,
    accept: &'static str,
    content_type: &'static str,
    body: Vec<u8>,
    writes: bool,
    timeout: Duration,
    warnings: Option<Warnings>,
}

impl Request {
    pub fn get(path: impl Into<String>) -> Self {
        Self {
            method: Method::GET,
            uri: path.into(),
            accept: JSON,
            content_type: JSON,
            body: Vec::new(),
            writes: false,
            timeout: READ_TIMEOUT,
            warnings: None,
        }
    }

    fn write(method: Method, path: String, content_type: &'static str, body: &Value) -> Self {
        let body = body.to_string().into_bytes();
        Self { method, content_type, body, writes: true, timeout: WRITE_TIMEOUT, ..Self::get(path) }
    }

    fn managed(self) -> Self {
        self.query("fieldManager", FIELD_MANAGER)
    }

    pub fn post(path: String, object: &Value) -> Self {
        Self::write(Method::POST, path, JSON, object).managed()
    }

    pub fn put(path: String, object: &Value) -> Self {
        Self::write(Method::PUT, path, JSON, object).managed()
    }

    pub fn merge(path: String, patch: &Value) -> Self {
        Self::write(Method::PATCH, path, "application/merge-patch+json", patch).managed()
    }

    pub fn json_patch(path: String, patch: &Value) -> Self {
        Self::write(Method::PATCH, path, "application/json-patch+json", patch).managed()
    }

    pub fn apply(path: String, object: &Value) -> Self {
        let request = Self::write(Method::PATCH, path, "application/apply-patch+yaml", object);
        request.managed().query("force", "true")
    }

    pub fn delete(path: String, options: &Value) -> Self {
        Self::write(Method::DELETE, path, JSON, options)
    }

    /// Adds a parameter, unless its value is empty.
    pub fn query(mut self, key: &str, value: &str) -> Self {
        if !value.is_empty() {
            let separator = if self.uri.contains('?') { '&' } else { '?' };
            self.uri = format!("{}{separator}{key}={}", self.uri, escape(value));
        }
        self
    }

    pub fn dry_run(self, dry_run: bool) -> Self {
        if dry_run { Self { writes: false, ..self }.query("dryRun", "All") } else { self }
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Adds the warnings of a reply that tells of success to `warnings`.
    pub fn heeding(self, warnings: &Warnings) -> Self {
        Self { warnings: Some(warnings.clone()), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub async fn json<T: DeserializeOwned>(self, connection: &Connection) -> Result<T> {
        // The parser's own message may quote the reply, and that may be a Secret.
        serde_json::from_slice(&self.bytes(connection).await?).map_err(|_| {
            Error::transient(format!(
                "the cluster at {} sent an unreadable reply",
                connection.server
            ))
        })
    }

    pub async fn bytes(self, connection: &Connection) -> Result<Vec<u8>> {
        let start = Instant::now();
        for pause in PAUSES.into_iter().filter(|_| connection.patient) {
            match self.clone().once(connection).await {
                Err(error) if error.is_transient() && start.elapsed() < PATIENCE => {
                    tokio::time::sleep(pause).await;
                }
                other => return other,
            }
        }
        self.once(connection).await
    }

    async fn once(self, connection: &Connection) -> Result<Vec<u8>> {
        read(self.open(connection, false).await?, connection).await
    }

    /// The body of a reply that goes on and on. The deadline holds only for its start.
    pub async fn stream(self, connection: &Connection) -> Result<Body> {
        self.open(connection, true).await
    }

    fn limit(&self, connection: &Connection) -> Duration {
        match connection.request_timeout {
            Some(Duration::ZERO) => Duration::MAX,
            chosen => chosen.unwrap_or(self.timeout),
        }
    }

    async fn open(self, connection: &Connection, streams: bool) -> Result<Body> {
        let gate = connection.gate.clone().filter(|_| self.writes);
        let terms = Terms { limit: self.limit(connection), streams, gate };
        if terms.is_fenced() {
            return Err(Error::fenced());
        }
        let creates = self.method == Method::POST;
        let request = http::Request::builder().method(self.method).uri(self.uri).extension(terms);
        let request = request.header(ACCEPT, self.accept).header(CONTENT_TYPE, self.content_type);
        let request = request
            .body(Body::from(self.body))
            .map_err(|error| Error::refusal(format!("cannot make a request: {error}")))?;
        let response = connection.client.send(request).await;
        let response = response.map_err(|error| unreachable(connection, &explain(&error)))?;
        let code = response.status();
        if code.is_success() {
            self.warnings.iter().for_each(|warnings| warnings.add(response.headers()));
            return Ok(response.into_body());
        }
        let body = read(response.into_body(), connection).await?;
        match Error::reply(code.as_u16(), &body) {
            // The create lost a race for something else, such as a quota. Its name is not taken.
            error if creates && error.status["reason"] == "Conflict" => {
                Err(Error::transient(error.message))
            }
            error => Err(error),
        }
    }
}

async fn read(body: Body, connection: &Connection) -> Result<Vec<u8>> {
    let bytes = body.collect_bytes().await;
    bytes.map(Vec::from).map_err(|error| unreachable(connection, &explain(&error)))
}

pub(crate) fn unreachable(connection: &Connection, cause: &str) -> Error {
    Error::transient(format!("cannot reach the cluster at {}: {cause}", connection.server))
}

/// Percent-encodes a path segment or the value of a parameter.
pub(crate) fn escape(text: &str) -> String {
    text.bytes().fold(String::new(), |mut escaped, byte| {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "%{byte:02X}");
        }
        escaped
    })
}

/// Whether `text` stays one segment of a path, as the server reads it.
pub(crate) fn is_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(['/', '%'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_cannot_add_parameters_and_empty_ones_are_left_out() {
        let request = Request::get("/x").query("a", "").query("b", "k=v&é").query("c", "1");
        assert_eq!(request.uri, "/x?b=k%3Dv%26%C3%A9&c=1");
    }

    #[test]
    fn a_header_gives_the_text_of_each_of_the_servers_warnings() {
        let joined =
            r#"299 - "use \"os\", é", 110 cache "stale" "a date", 299 - "two", 299 - "open"#;
        assert_eq!(warning_texts(joined), [r#"use "os", é"#, "two", "open"]);
    }

    #[test]
    fn a_dry_run_is_no_write() {
        let request = Request::post("/x".into(), &Value::Null);
        assert!(request.clone().dry_run(false).writes && !request.dry_run(true).writes);
    }
}
