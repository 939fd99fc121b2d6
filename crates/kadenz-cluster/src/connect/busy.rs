//! `Retry-After`: a busy server says when to come back, and no request comes back sooner.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{Response, StatusCode};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

/// As many as kubectl makes.
const RETRIES: usize = 10;

/// Sends a request, and again each time that the server asks for that.
pub(super) async fn obeying<B, E, F>(send: impl Fn() -> F) -> Result<Response<B>, E>
where
    F: Future<Output = Result<Response<B>, E>>,
{
    let mut retries = 0;
    loop {
        let response = send().await?;
        let Some(pause) = pause_asked(&response, Timestamp::now()) else { return Ok(response) };
        tracing::info!(
            "the server answered {}, and asks for a pause of {pause:?}",
            response.status()
        );

        // Also after the last try, since the caller may have tries of its own.
        tokio::time::sleep(pause).await;
        if retries == RETRIES {
            return Ok(response);
        }
        retries += 1;
    }
}

fn pause_asked<B>(response: &Response<B>, now: Timestamp) -> Option<Duration> {
    let status = response.status();
    if status != StatusCode::TOO_MANY_REQUESTS && !status.is_server_error() {
        return None;
    }
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = value.parse::<u32>() {
        return Some(Duration::from_secs(seconds.into()));
    }
    let time = DateTimeParser::new().parse_timestamp(value).ok()?;
    // A time that has passed says nothing, which leaves the caller to its own back-off.
    time.duration_since(now).try_into().ok()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    fn answer(status: u16, retry_after: &str) -> Response<()> {
        Response::builder().status(status).header(RETRY_AFTER, retry_after).body(()).unwrap()
    }

    #[test]
    fn a_busy_or_unwell_server_may_ask_for_seconds_or_a_date() {
        let now = "2026-03-01T12:00:00Z".parse().unwrap();
        for (status, value, seconds) in [
            (429, "2", Some(2)),
            (503, "0", Some(0)),
            (504, "Sun, 01 Mar 2026 12:00:07 GMT", Some(7)),
            (429, "Sun, 01 Mar 2026 11:00:00 GMT", None),
            (429, "-1", None),
            (429, "soon", None),
            (403, "2", None),
            (200, "2", None),
        ] {
            let pause = pause_asked(&answer(status, value), now);
            assert_eq!(pause, seconds.map(Duration::from_secs), "{status} {value}");
        }
    }

    #[tokio::test]
    async fn a_server_that_is_always_busy_is_given_up_on() {
        let sent = AtomicUsize::new(0);
        let send = || async {
            sent.fetch_add(1, Ordering::SeqCst);
            Ok::<_, ()>(answer(429, "0"))
        };
        assert_eq!(obeying(send).await.unwrap().status(), 429);
        assert_eq!(sent.into_inner(), 1 + RETRIES);
    }
}
