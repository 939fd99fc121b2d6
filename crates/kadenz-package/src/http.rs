//! Downloads, with the platform's certificate roots, deadlines and a limit on size.

use std::sync::Arc;
use std::time::Duration;

use kadenz_render::Problem;
use ureq::tls::{RootCerts, TlsConfig};
use url::{Host, Url};

use crate::{Error, limits};

/// Whether `text` is an `http` or `https` address.
pub(crate) fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

/// A client for `url`. It obeys the proxy variables, except towards loopback.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, and is the only provider in the build"
)]
pub(crate) fn agent(url: &str) -> ureq::Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build();
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .user_agent(concat!("kadenz/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(Some(Duration::from_secs(10)))
        .timeout_connect(Some(Duration::from_secs(10)))
        .timeout_recv_response(Some(Duration::from_secs(30)))
        .timeout_global(Some(Duration::from_secs(600)));
    if is_loopback(url) { config.proxy(None) } else { config }.build().into()
}

pub(crate) fn is_loopback(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    })
}

/// `url` as messages show it: without credentials or a query, which may hold a token.
pub(crate) fn redacted(url: &str) -> String {
    match Url::parse(url) {
        Ok(mut parsed)
            if !parsed.username().is_empty()
                || parsed.password().is_some()
                || parsed.query().is_some() =>
        {
            parsed.set_query(None);
            // Both fail only for an address that cannot hold credentials.
            let _ = parsed.set_username("");
            let _ = parsed.set_password(None);
            parsed.into()
        }
        _ => url.to_owned(),
    }
}

/// The body at `url`.
pub(crate) fn get(url: &str) -> Result<Vec<u8>, Error> {
    let fault = |message: String| Problem::new(message).in_file(redacted(url));
    Url::parse(url).map_err(|cause| Problem::new(format!("not a valid URL: {cause}")))?;
    let body = agent(url).get(url).call().and_then(|response| {
        response.into_body().into_with_config().limit(limits::PACKAGE_BYTES).read_to_vec()
    });
    body.map_err(|cause| match cause {
        ureq::Error::BodyExceedsLimit(_) => Error::input(fault(format!(
            "the download is larger than the limit of {} MiB",
            limits::PACKAGE_BYTES >> 20
        ))),
        ureq::Error::StatusCode(status) => Error::failed(
            fault(format!("cannot download it: the server answered HTTP {status}"))
                .hint("check the address, and any credentials in it"),
        ),
        other => Error::failed(
            fault(format!("cannot download it: {other}"))
                .hint("check the address, the network and HTTPS_PROXY"),
        ),
    })
}
