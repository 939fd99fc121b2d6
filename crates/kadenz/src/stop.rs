//! The end of a verb that serves until it is told to stop.

use tokio::signal::unix::{SignalKind, signal};

use crate::failure::{Failure, Result};

/// Completes at SIGINT or SIGTERM. The handlers are in place when this returns.
pub fn on_signal() -> Result<impl Future<Output = ()>> {
    let listen = |kind| {
        signal(kind).map_err(|error| Failure::failed(format!("cannot handle signals: {error}")))
    };
    let (mut terminate, mut interrupt) =
        (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);

    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
