//! Running a render off the async runtime's threads.

use kadenz_cluster::{Error, Result};
use kadenz_object::Problem;

/// A render, or why the package does not give one.
pub(crate) type Attempt<T> = std::result::Result<T, Problem>;

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let failed = |_| Error::refusal("rendering met an internal error").hint("please report it");
    tokio::task::spawn_blocking(work).await.map_err(failed)
}
