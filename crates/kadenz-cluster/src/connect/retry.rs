//! Repeats a call of kube's typed client whose connection was lost, or whose server was busy.

use std::error::Error;
use std::io::{self, ErrorKind};

use super::transport::Silence;
use crate::request::PAUSES;

/// `call` must be safe to repeat. A server that cannot be reached at all is not tried again.
pub async fn retried<T, F>(call: impl Fn() -> F) -> kube::Result<T>
where
    F: Future<Output = kube::Result<T>>,
{
    repeat(call, |error| is_lost(error) || is_silence(error)).await
}

/// As [`retried`], for a call that must fail soon if the server does not answer.
pub(super) async fn unless_silent<T, F>(call: impl Fn() -> F) -> kube::Result<T>
where
    F: Future<Output = kube::Result<T>>,
{
    repeat(call, is_lost).await
}

async fn repeat<T, F>(call: impl Fn() -> F, may_pass: fn(&kube::Error) -> bool) -> kube::Result<T>
where
    F: Future<Output = kube::Result<T>>,
{
    for pause in PAUSES {
        match call().await {
            Err(error) if may_pass(&error) => {}
            Err(kube::Error::Api(status)) if status.code == 429 || status.code >= 500 => {}
            other => return other,
        }
        tokio::time::sleep(pause).await;
    }
    call().await
}

fn is_silence(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Service(cause) if cause.is::<Silence>())
}

fn is_lost(error: &kube::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    let is_cut = |cause: &(dyn Error + 'static)| {
        let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
        let of_client = cause.downcast_ref::<hyper_util::client::legacy::Error>();
        matches!(kind, Some(BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof))
            || of_client.is_some_and(|error| !error.is_connect())
    };
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    matches!(error, kube::Error::HyperError(_)) || causes.any(is_cut)
}
