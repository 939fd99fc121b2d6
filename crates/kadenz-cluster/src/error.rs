//! Why something asked of a cluster did not happen.

use std::error::Error as StdError;
use std::sync::Arc;

use http::{Method, StatusCode};
use kadenz_api::FORMAT_REVISION;
use kadenz_object::refusal::{self, Refusal};
use kadenz_object::{RequestError, text};
use kube::core::Status;
use serde_json::{Value, json};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An [`ErrorKind`], with what was being done and what to try.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    hint: Option<String>,
    kind: Arc<ErrorKind>,
}

#[derive(Debug, thiserror::Error)]
pub enum ErrorKind {
    /// The server refused, or would have. `status` is its `Status`, and null if it sent none.
    #[error("{}", message_of(*code, status))]
    Api { code: u16, status: Value },
    /// The write was never sent, because the connection's gate was shut.
    #[error("this process does not hold the Lease")]
    Fenced,

    // No answer, or none that settles anything.
    #[error("cannot reach the cluster at {server}: {}", explain(source))]
    Unreachable { server: String, source: kube::Error },
    /// It keeps no cause: the parser's message may quote the reply, and that may be a Secret.
    #[error("the cluster at {server} sent an unreadable reply")]
    UnreadableReply { server: String },
    /// A create lost a race for something else, such as a quota. Its name is not taken.
    #[error("{}", message_of(409, status))]
    CreateRaced { status: Value },
    #[error(transparent)]
    Watch(#[from] WatchError),
    /// See [`Error::transient`].
    #[error("{0}")]
    Transient(String),

    // kadenz will not go on, and trying again at once changes nothing.
    #[error("cannot make a request: {0}")]
    InvalidRequest(#[from] kube::core::request::Error),
    #[error("kadenz needs Kubernetes {}.{} or later, and the cluster runs {found}", oldest.0, oldest.1)]
    OldCluster { oldest: (u32, u32), found: String },
    #[error("{what} has format revision {revision}, and this kadenz knows only {FORMAT_REVISION}")]
    NewerFormat { what: String, revision: u32 },
    #[error("{what} is malformed: {source}")]
    Malformed { what: String, source: serde_json::Error },
    #[error("the server does not serve the resources of {0}")]
    ContentsNotServed(String),
    #[error("the schema of {0} is not published yet")]
    NoSchema(String),
    #[error("it has an unknown field, and its schema is not published yet")]
    NoSchemaToPruneBy,
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Publish(#[from] PublishError),
    #[error("cannot run a command in the pod {pod}: {source}")]
    Exec { pod: String, source: ExecError },
    #[error("the pod {pod} did not tell the size of {path}")]
    NoFileSize { pod: String, path: String },
    /// See [`Error::refusal`].
    #[error("{0}")]
    Refused(String),
}

/// Why a watch ended before its time.
#[derive(Debug, thiserror::Error)]
pub enum WatchError {
    #[error("a watch stalled")]
    Stalled,
    #[error("a watch broke: {}", root_cause(.0))]
    Broke(#[source] std::io::Error),
    /// It keeps no cause, as [`ErrorKind::UnreadableReply`].
    #[error("a watch sent an unreadable event")]
    Unreadable,
    #[error("the server ended it early")]
    EndedEarly,
    #[error("the kind is not served")]
    NotServed,
}

/// What is wrong with something that kadenz keeps in Secrets.
#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error("the Secret {0} is not kadenz's")]
    Foreign(String),
    #[error("the Secret {secret} is no state of the Instance {instance}")]
    OfAnotherInstance { secret: String, instance: String },
    #[error("the Secret {0} is damaged")]
    Damaged(String),
    #[error("the key {key} of the Secret {secret} is not text")]
    NotText { secret: String, key: String },
    #[error("the Secret {0}, which holds an inventory, is missing")]
    NoInventory(String),
    #[error("the content of {0} is too large to store")]
    TooLarge(String),
    #[error("cannot compress state: {0}")]
    Compress(#[source] std::io::Error),
    #[error("the system gives no random numbers")]
    NoRandomness,
}

/// Why an OperatorVersion cannot be read or published.
#[derive(Debug, thiserror::Error)]
pub enum PublishError {
    #[error("there is no package to publish")]
    NoPackage,
    #[error("the OperatorVersion {0} is gone")]
    Gone(String),
    #[error("the OperatorVersion {0} does not exist")]
    Missing(String),
    #[error("the content of {version}, the Secret {secret}, is missing or damaged")]
    ContentLost { version: String, secret: String },
    #[error("other content is published as {} in {namespace}", names.join(" and "))]
    NamesTaken { namespace: String, names: Vec<String> },
}

/// Why a command did not run to its end in a container.
#[derive(Debug, thiserror::Error)]
pub enum ExecError {
    #[error("its name is not valid")]
    InvalidName,
    #[error("{}", explain(.0))]
    Start(#[source] kube::Error),
    #[error("the connection broke")]
    Broke,
    /// In the kubelet's words.
    #[error("{0}")]
    Failed(String),
    #[error("it took too long")]
    Timeout,
}

impl<K: Into<ErrorKind>> From<K> for Error {
    fn from(kind: K) -> Self {
        let kind = kind.into();
        Self { message: kind.to_string(), hint: None, kind: Arc::new(kind) }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.kind.source()
    }
}

impl Error {
    /// A caller's own reason not to go on. Trying again at once changes nothing.
    pub fn refusal(message: impl Into<String>) -> Self {
        ErrorKind::Refused(message.into()).into()
    }

    /// A caller's own fault that may well be gone at the next try.
    pub fn transient(message: impl Into<String>) -> Self {
        ErrorKind::Transient(message.into()).into()
    }

    /// `what` was stored by a later release of kadenz.
    pub fn newer_format(what: &str, revision: u32) -> Self {
        Self::from(ErrorKind::NewerFormat { what: what.into(), revision }).hint("upgrade kadenz")
    }

    /// What the server would answer, had it been worth asking.
    pub(crate) fn as_if(code: u16, reason: &str, message: String) -> Self {
        Self::api(&Status { code, reason: reason.into(), message, ..Status::default() })
    }

    pub(crate) fn api(status: &Status) -> Self {
        ErrorKind::Api { code: status.code, status: json!(status) }.into()
    }

    /// `body` may be a `Status`, or anything that a proxy sends.
    pub(crate) fn reply(code: u16, body: &[u8]) -> Self {
        let status = serde_json::from_slice(body).ok().filter(Value::is_object).unwrap_or_default();
        ErrorKind::Api { code, status }.into()
    }

    pub(crate) fn reply_to(method: &Method, code: StatusCode, body: &[u8]) -> Self {
        let error = Self::reply(code.as_u16(), body);
        if method == Method::POST && error.reason() == "Conflict" {
            return ErrorKind::CreateRaced { status: error.status().clone() }.into();
        }
        error
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Says what was being done.
    #[must_use]
    pub fn context(mut self, doing: impl std::fmt::Display) -> Self {
        self.message = format!("{doing}: {}", self.message);
        self
    }

    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    /// The HTTP status; 0 if there was no reply, or if kadenz itself refused.
    pub fn code(&self) -> u16 {
        if let ErrorKind::Api { code, .. } = self.kind() { *code } else { 0 }
    }

    /// The server's `Status`; null if it sent none.
    pub fn status(&self) -> &Value {
        if let ErrorKind::Api { status, .. } = self.kind() { status } else { &Value::Null }
    }

    /// The reason in the server's `Status`, such as `AlreadyExists`; empty if there is none.
    pub(crate) fn reason(&self) -> &str {
        text(self.status(), "/reason")
    }

    /// What to try.
    pub fn hint_text(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == 404
    }

    /// A failed precondition, or an object that already exists.
    pub fn is_conflict(&self) -> bool {
        self.code() == 409
    }

    pub fn is_forbidden(&self) -> bool {
        self.code() == 403
    }

    /// Admission refused the object for want of another, as it does a pod whose service account is
    /// yet to be made. The server says so only in its message.
    pub fn names_something_missing(&self) -> bool {
        self.is_forbidden() && text(self.status(), "/message").contains("not found")
    }

    /// The write was never sent, because the connection's gate was shut.
    pub fn is_fenced(&self) -> bool {
        matches!(self.kind(), ErrorKind::Fenced)
    }

    /// No reply, or a server that is busy or unwell.
    pub fn is_transient(&self) -> bool {
        let may_pass = || refusal::classify(self.code(), self.status()) == Refusal::Passing;
        self.is_unheard() || (self.code() >= 500 && may_pass())
    }

    /// No reply, or a server that is too busy to look. Any other request would fare the same.
    pub fn is_unheard(&self) -> bool {
        use ErrorKind::{Api, CreateRaced, Transient, Unreachable, UnreadableReply, Watch};
        matches!(
            self.kind(),
            Unreachable { .. }
                | UnreadableReply { .. }
                | CreateRaced { .. }
                | Watch(_)
                | Transient(_)
                | Api { code: 429, .. }
        )
    }

    /// The path leads to no resource at all. A missing object's 404 names that object.
    pub(crate) fn is_unserved(&self) -> bool {
        self.is_not_found() && text(self.status(), "/details/name").is_empty()
    }

    /// Nothing can be created, because the namespace is going or gone.
    pub fn is_namespace_gone(&self) -> bool {
        let causes = self.status()["details"]["causes"].as_array();
        causes.into_iter().flatten().any(|cause| cause["reason"] == "NamespaceTerminating")
            || (self.is_not_found() && self.status()["details"]["kind"] == "namespaces")
    }
}

impl From<Error> for RequestError {
    fn from(error: Error) -> Self {
        let message = match error.hint_text() {
            Some(hint) => format!("{error}; hint: {hint}"),
            None => error.to_string(),
        };
        Self { code: error.code(), message, status: error.status().clone() }
    }
}

fn message_of(code: u16, status: &Value) -> String {
    match text(status, "/message").trim() {
        "" => format!("the server answered with status {code}"),
        message => message.into(),
    }
}

/// An error of kube's client in plain words: the server's own message, or else the root cause.
pub fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => message_of(status.code, &json!(status)),
        _ => root_cause(error),
    }
}

pub(crate) fn root_cause(error: &dyn StdError) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

/// Turns "not found" into `None`.
pub(crate) fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_busy_or_unwell_server_is_worth_another_try() {
        for (code, body, transient) in [
            (429, "", true),
            (503, "<html>", true),
            (500, r#"{"message": "etcdserver: leader changed"}"#, true),
            (500, r#"{"message": "failed to create typed patch object: .spec.x"}"#, false),
            (403, "{}", false),
            (409, "[]", false),
        ] {
            assert_eq!(
                Error::reply(code, body.as_bytes()).is_transient(),
                transient,
                "{code} {body}"
            );
        }
        assert!(
            !Error::refusal("no").is_transient() && !Error::from(ErrorKind::Fenced).is_transient()
        );
    }

    #[test]
    fn a_missing_resource_is_told_from_a_missing_object() {
        assert!(Error::reply(404, b"404 page not found").is_unserved());
        assert!(!Error::reply(404, br#"{"details": {"name": "web"}}"#).is_unserved());
    }
}
