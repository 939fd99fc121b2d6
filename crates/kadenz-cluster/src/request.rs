//! One request in plain JSON, for kinds that are known only at run time.
//!
//! It is sent through the connection's client, as a typed request is. It differs in that it obeys
//! the connection's gate, hears warnings, and reads the reply itself: kube logs a body that it
//! cannot parse, and that may be a Secret.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE, HeaderMap, WARNING};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::DeleteOptions;
use kadenz_api::names::FIELD_MANAGER;
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::connect::Connection;
use crate::resource::escape;
use crate::{Error, ErrorKind, Result, lock};

const JSON: &str = "application/json";
pub(crate) const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
pub(crate) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

pub(crate) const READ_TIMEOUT: Duration = Duration::from_secs(20);
/// Past the 30 s that admission webhooks may take.
const WRITE_TIMEOUT: Duration = Duration::from_secs(35);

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

    pub fn delete(path: String, options: &DeleteOptions) -> Self {
        Self::write(Method::DELETE, path, JSON, &json!(options))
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
    pub fn with_warnings(self, warnings: &Warnings) -> Self {
        Self { warnings: Some(warnings.clone()), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub async fn json<T: DeserializeOwned>(self, connection: &Connection) -> Result<T> {
        let options = connection.options(self.timeout, self.writes);
        if options.is_fenced() {
            return Err(ErrorKind::Fenced.into());
        }
        let request = http::Request::builder()
            .method(&self.method)
            .uri(self.uri)
            .header(ACCEPT, self.accept)
            .header(CONTENT_TYPE, self.content_type)
            .extension(options)
            .body(Body::from(self.body))
            .map_err(kube::core::request::Error::BuildRequest)?;

        let server = || connection.server.clone();
        let unreachable = |source| ErrorKind::Unreachable { server: server(), source };
        let (head, body) = connection.client.send(request).await.map_err(unreachable)?.into_parts();
        let body = body.collect_bytes().await.map_err(unreachable)?;
        if !head.status.is_success() {
            return Err(Error::reply_to(&self.method, head.status, &body));
        }

        self.warnings.iter().for_each(|warnings| warnings.add(&head.headers));
        serde_json::from_slice(&body)
            .map_err(|_| ErrorKind::UnreadableReply { server: server() }.into())
    }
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
