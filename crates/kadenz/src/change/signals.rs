//! SIGINT and SIGTERM. The first cancels the run, and a second ends the process at once.
//!
//! Until a run waits it holds no Lease, so the signals keep their usual effect until then.

use std::sync::Once;
use std::time::{Duration, Instant};

use kadenz_ops::change::CancellationToken;
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::Exit;
use crate::timeout::end_children;

/// Signals this close together are one: `timeout` sends to the process and then to its group.
const ECHO: Duration = Duration::from_millis(300);

/// The handlers are in place when this returns. Only the first call has an effect.
pub fn cancel_on_signal(cancellation: &CancellationToken) {
    static LISTENING: Once = Once::new();

    LISTENING.call_once(|| {
        let signals = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()));
        let (Ok(mut interrupt), Ok(mut terminate)) = signals else { return };
        let cancellation = cancellation.clone();
        tokio::spawn(async move {
            let mut first = None;
            loop {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
                cancellation.cancel();
                if first.get_or_insert_with(Instant::now).elapsed() > ECHO {
                    end_children();
                    std::process::exit(Exit::Failed as i32);
                }
            }
        });
    });
}
