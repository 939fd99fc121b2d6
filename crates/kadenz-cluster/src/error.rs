//! Why something asked of a cluster did not happen.

use kadenz_api::FORMAT_REVISION;
use kadenz_object::refusal::Refusal;
use kadenz_object::{RequestError, refusal, text};
use serde_json::{Value, json};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The HTTP status; 0 if there was no reply, or if kadenz itself refused.
    pub code: u16,
    pub message: String,
    /// The server's `Status`, if it sent one.
    pub status: Value,
    pub hint: Option<String>,
    cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    Reply,
    NoReply,
    Refusal,
    Fenced,
}

impl Error {
    fn new(cause: Cause, code: u16, message: String) -> Self {
        Self { code, message, status: Value::Null, hint: None, cause }
    }

    /// kadenz will not go on, and trying again at once changes nothing.
    pub fn refusal(message: impl Into<String>) -> Self {
        Self::new(Cause::Refusal, 0, message.into())
    }

    /// Something that may well work at the next try.
    pub fn transient(message: impl Into<String>) -> Self {
        Self::new(Cause::NoReply, 0, message.into())
    }

    /// `what` was stored by a later release.
    pub fn newer_format(what: &str, revision: u32) -> Self {
        let known = format!("this kadenz knows only {FORMAT_REVISION}");
        Self::refusal(format!("{what} has format revision {revision}, and {known}"))
            .hint("upgrade kadenz")
    }

    pub(crate) fn fenced() -> Self {
        Self::new(Cause::Fenced, 0, "this process does not hold the Lease".into())
    }

    /// What the server would answer, had it been worth asking.
    pub(crate) fn as_if(code: u16, reason: &str, message: String) -> Self {
        let status = json!({"code": code, "reason": reason, "message": message});
        Self { status, ..Self::new(Cause::Reply, code, message) }
    }

    pub(crate) fn reply(code: u16, body: &[u8]) -> Self {
        let status = serde_json::from_slice(body).ok().filter(Value::is_object).unwrap_or_default();
        let message = match text(&status, "/message").trim() {
            "" => format!("the server answered with status {code}"),
            message => message.into(),
        };
        Self { status, ..Self::new(Cause::Reply, code, message) }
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

    /// The HTTP status; 0 if there was no reply, or if kadenz itself refused.
    pub fn code(&self) -> u16 {
        self.code
    }

    /// The server's `Status`; null if it sent none.
    pub fn status(&self) -> &Value {
        &self.status
    }

    /// What to try.
    pub fn hint_text(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    pub fn is_not_found(&self) -> bool {
        self.code == 404
    }

    /// A failed precondition, or an object that already exists.
    pub fn is_conflict(&self) -> bool {
        self.code == 409
    }

    pub fn is_forbidden(&self) -> bool {
        self.code == 403
    }

    /// The write was never sent, because the connection's gate was shut.
    pub fn is_fenced(&self) -> bool {
        self.cause == Cause::Fenced
    }

    /// No reply, or a server that is busy or unwell.
    pub fn is_transient(&self) -> bool {
        let may_pass = || refusal::classify(self.code, &self.status) == Refusal::Passing;
        self.is_unheard() || (self.code >= 500 && may_pass())
    }

    /// No reply, or a server that is too busy to look. Any other request would fare the same.
    pub fn is_unheard(&self) -> bool {
        self.cause == Cause::NoReply || self.code == 429
    }

    /// The path leads to no resource at all. A missing object's 404 names that object.
    pub(crate) fn is_unserved(&self) -> bool {
        self.is_not_found() && text(&self.status, "/details/name").is_empty()
    }

    /// Nothing can be created, because the namespace is going or gone.
    pub fn is_namespace_gone(&self) -> bool {
        let causes = self.status["details"]["causes"].as_array();
        causes.into_iter().flatten().any(|cause| cause["reason"] == "NamespaceTerminating")
            || (self.is_not_found() && self.status["details"]["kind"] == "namespaces")
    }
}

impl From<Error> for RequestError {
    fn from(error: Error) -> Self {
        let message = match error.hint {
            Some(hint) => format!("{}; hint: {hint}", error.message),
            None => error.message,
        };
        Self { code: error.code, message, status: error.status }
    }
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
        assert!(!Error::refusal("no").is_transient() && !Error::fenced().is_transient());
    }

    #[test]
    fn a_missing_resource_is_told_from_a_missing_object() {
        assert!(Error::reply(404, b"404 page not found").is_unserved());
        assert!(!Error::reply(404, br#"{"details": {"name": "web"}}"#).is_unserved());
    }
}
