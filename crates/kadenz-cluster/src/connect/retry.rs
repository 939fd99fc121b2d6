//! The one loop that sends a request again.
//!
//! A busy server may say in `Retry-After` when to come back, and every request obeys that. After
//! any other fault that may pass, the request's [`Retry`] decides.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};
use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{Method, Response, StatusCode};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use tokio::time::{Instant, sleep};

use super::error::SendError;
use crate::Error;

/// How often in a row `Retry-After` is obeyed: as often as by kubectl.
const RETRIES: usize = 10;
/// The pauses that we choose ourselves.
const BACKOFF: [Duration; 3] =
    [Duration::from_millis(50), Duration::from_millis(250), Duration::from_secs(1)];
/// No back-off begins later than this after the first try.
const BACKOFF_WINDOW: Duration = Duration::from_secs(45);

/// After which faults a request is sent again unasked. Each covers those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Retry {
    /// None: the caller has a back-off of its own.
    Never,
    /// The server is busy or unwell, or the connection broke.
    Interrupted,
    /// The server did not answer in time.
    TimedOut,
    /// The server could not be reached, or there was no credential to show it.
    Unreachable,
}

/// Sends a request until its outcome is final. The body of a refusal must have been read.
pub(super) async fn send<B: AsRef<[u8]>, F>(
    retry: Retry,
    method: &Method,
    try_once: impl Fn() -> F,
) -> Result<Response<B>, SendError>
where
    F: Future<Output = Result<Response<B>, SendError>>,
{
    let start = Instant::now();
    let (mut backoff, mut obeyed) = (BACKOFF.into_iter(), 0);
    loop {
        let outcome = try_once().await;

        let asked = outcome.as_ref().ok().and_then(|response| {
            pause_asked(response, Timestamp::now()).map(|pause| (response.status(), pause))
        });
        if let Some((status, pause)) = asked {
            tracing::info!("the server answered {status}, and asks for a pause of {pause:?}");
            // Also after the last try, since the caller may have tries of its own.
            sleep(pause).await;
            if obeyed < RETRIES {
                obeyed += 1;
                continue;
            }
        }

        let may_pass = fault_of(method, &outcome).is_some_and(|fault| fault <= retry);
        match backoff.next() {
            Some(pause) if may_pass && start.elapsed() < BACKOFF_WINDOW => sleep(pause).await,
            _ => return outcome,
        }
        obeyed = 0;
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
    // A time that has passed says nothing, which leaves the request to the back-off.
    time.duration_since(now).try_into().ok()
}

/// The first [`Retry`] that covers this outcome; `None` if another try would change nothing.
fn fault_of<B: AsRef<[u8]>>(
    method: &Method,
    outcome: &Result<Response<B>, SendError>,
) -> Option<Retry> {
    match outcome {
        Ok(response) if response.status().is_success() => None,
        Ok(response) => Error::reply_to(method, response.status(), response.body().as_ref())
            .is_transient()
            .then_some(Retry::Interrupted),
        Err(SendError::Fenced) => None,
        Err(SendError::Timeout(_)) => Some(Retry::TimedOut),
        Err(SendError::Login(_)) => Some(Retry::Unreachable),
        Err(SendError::Request(error)) if error.is_connect() && !is_cut(error) => {
            Some(Retry::Unreachable)
        }
        Err(SendError::Request(_) | SendError::Body(_)) => Some(Retry::Interrupted),
    }
}

/// Whether a peer was there and hung up, as in the middle of a TLS handshake.
fn is_cut(error: &(dyn StdError + 'static)) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    std::iter::successors(Some(error), |&cause| cause.source())
        .filter_map(|cause| cause.downcast_ref::<io::Error>().map(io::Error::kind))
        .any(|kind| {
            matches!(kind, BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
        })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    type Outcome = Result<Response<&'static str>, SendError>;

    fn answer(status: u16, retry_after: &str) -> Response<&'static str> {
        Response::builder().status(status).header(RETRY_AFTER, retry_after).body("").unwrap()
    }

    async fn tries(retry: Retry, method: Method, outcome: impl Fn() -> Outcome) -> usize {
        let sent = AtomicUsize::new(0);
        let try_once = || async {
            sent.fetch_add(1, Ordering::SeqCst);
            outcome()
        };
        let _ = send(retry, &method, try_once).await;
        sent.into_inner()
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
        let try_once = || async {
            sent.fetch_add(1, Ordering::SeqCst);
            Ok(answer(429, "0"))
        };
        assert_eq!(send(Retry::Never, &Method::GET, try_once).await.unwrap().status(), 429);
        assert_eq!(sent.into_inner(), 1 + RETRIES);
    }

    #[tokio::test]
    async fn only_a_fault_that_the_request_names_is_backed_off_from() {
        let refusal = |code, body| move || Ok(Response::builder().status(code).body(body).unwrap());
        let timeout = || Err(SendError::Timeout(Duration::ZERO));
        let (race, taken) = (r#"{"reason": "Conflict"}"#, r#"{"reason": "AlreadyExists"}"#);

        let repeated = tokio::join!(
            tries(Retry::Interrupted, Method::GET, refusal(503, "")),
            tries(Retry::Interrupted, Method::POST, refusal(409, race)),
            tries(Retry::TimedOut, Method::GET, timeout),
        );
        assert_eq!(<[usize; 3]>::from(repeated), [1 + BACKOFF.len(); 3]);

        let once = tokio::join!(
            tries(Retry::Never, Method::GET, refusal(503, "")),
            tries(Retry::Interrupted, Method::GET, timeout),
            tries(Retry::Unreachable, Method::PUT, refusal(409, race)),
            tries(Retry::Unreachable, Method::POST, refusal(409, taken)),
            tries(Retry::Unreachable, Method::PUT, || Err(SendError::Fenced)),
        );
        assert_eq!(<[usize; 5]>::from(once), [1; 5]);
    }
}
