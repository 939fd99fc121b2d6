//! Runs the async HTTP libraries for callers that block.

use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;
use std::{io, thread};

use tokio::runtime::{Builder, Runtime};

use crate::{Cause, ProtocolError};

static RUNTIME: LazyLock<Result<Runtime, Arc<io::Error>>> = LazyLock::new(|| {
    // oci-client builds its HTTP client with the process's provider. Another part may have set it.
    let _ = crate::tls::provider().install_default();
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("fetch")
        .enable_all()
        .build()
        .map_err(Arc::new)
});

/// Waits for `work`. It runs on a thread of its own, because the caller's may belong to a runtime.
pub(crate) fn block_on<T: Send>(
    limit: Duration,
    work: impl Future<Output = Result<T, Cause>> + Send,
) -> Result<T, Cause> {
    let runtime = RUNTIME.as_ref().map_err(|why| Cause::NoThread(Arc::clone(why)))?;
    thread::scope(|scope| {
        let run = || runtime.block_on(within(limit, work));
        let thread = thread::Builder::new()
            .spawn_scoped(scope, run)
            .map_err(|why| Cause::NoThread(why.into()))?;
        thread.join().map_err(|_| ProtocolError::Unreadable)?
    })
}

pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Cause>>,
) -> Result<T, Cause> {
    tokio::time::timeout(limit, work).await.map_err(|_| Cause::TimedOut(limit))?
}

/// Runs blocking `work`. If it takes longer than `limit`, `stop` must make it end.
pub(crate) fn with_alarm<T>(
    limit: Duration,
    stop: impl FnOnce() + Send,
    work: impl FnOnce() -> Result<T, Cause>,
) -> Result<T, Cause> {
    thread::scope(|scope| {
        let (running, ended) = mpsc::channel::<()>();
        let ring = move || {
            let is_late = ended.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout);
            is_late.then(stop).is_some()
        };
        let alarm = thread::Builder::new().spawn_scoped(scope, ring);
        let alarm = alarm.map_err(|why| Cause::NoThread(why.into()))?;

        let result = work();
        drop(running);
        if alarm.join().unwrap_or(false) { Err(Cause::TimedOut(limit)) } else { result }
    })
}
