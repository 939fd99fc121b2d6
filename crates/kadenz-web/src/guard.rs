//! Who is served, and what the browser may do with the answer.
//!
//! The token is the first segment of every path. A cookie would also be sent to every other server
//! on 127.0.0.1. The check of `Host` stops a site that has pointed its own name at that address.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use subtle::ConstantTimeEq;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

const REFUSAL: &str = "This address is not the one that `kadenz ui` printed. \
    Each run has an address of its own.\n";

pub struct Guard {
    host: String,
    token: String,
}

impl Guard {
    pub fn new(address: SocketAddr) -> Self {
        // Browsers leave the usual port out.
        let host =
            if address.port() == 80 { address.ip().to_string() } else { address.to_string() };
        Self { host, token: uuid::Uuid::new_v4().simple().to_string() }
    }

    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.host, self.token)
    }

    fn admits(&self, request: &Request) -> bool {
        let mut hosts = request.headers().get_all(header::HOST).iter();
        let is_own = hosts.next().is_some_and(|it| *it == self.host) && hosts.next().is_none();
        let is_named_own = request.uri().authority().is_none_or(|it| *it == *self.host);

        let token = request.uri().path().split('/').nth(1).unwrap_or_default();
        is_own && is_named_own && bool::from(token.as_bytes().ct_eq(self.token.as_bytes()))
    }
}

pub async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = if !guard.admits(&request) {
        (StatusCode::FORBIDDEN, REFUSAL).into_response()
    } else if request.uri().path().matches('/').count() == 1 {
        // The page's own addresses are relative, so they need the slash after the token.
        Redirect::temporary(&guard.url()).into_response()
    } else {
        next.run(request).await
    };

    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
