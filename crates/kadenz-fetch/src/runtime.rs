//! Runs the async HTTP libraries for callers that block.

use std::sync::LazyLock;
use std::time::Duration;
use std::{io, thread};

use tokio::runtime::{Builder, Runtime};

use crate::Cause;

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    // oci-client builds its HTTP client with the process's provider. Another part may have set it.
    let _ = crate::tls::provider().install_default();
    Builder::new_multi_thread().worker_threads(1).thread_name("fetch").enable_all().build()
});

/// Waits for `work`. It runs on a thread of its own, because the caller's may belong to a runtime.
pub(crate) fn block_on<T: Send>(
    limit: Duration,
    work: impl Future<Output = Result<T, Cause>> + Send,
) -> Result<T, Cause> {
    let unable = |why: &io::Error| Cause::Unreachable(format!("cannot start a thread: {why}"));
    let runtime = RUNTIME.as_ref().map_err(unable)?;
    thread::scope(|scope| {
        let run = || runtime.block_on(within(limit, work));
        let thread = thread::Builder::new().spawn_scoped(scope, run).map_err(|why| unable(&why))?;
        thread.join().map_err(|_| Cause::Malformed("the server's answer is malformed".into()))?
    })
}

pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Cause>>,
) -> Result<T, Cause> {
    let late = |_| Cause::Unreachable(format!("it took more than {} seconds", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)?
}
