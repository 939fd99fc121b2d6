//! A failed request, as pure code sees it.

use serde_json::Value;

/// A request that did not succeed.
#[derive(Clone, Debug, Default)]
pub struct RequestError {
    /// The HTTP status; 0 if there was no reply.
    pub code: u16,
    pub message: String,
    /// The server's `Status`, if it sent one.
    pub status: Value,
}
