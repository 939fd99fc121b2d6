//! Why work was cut short.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Interruption {
    /// It holds the time that was allowed.
    #[error("timed out after {}", duration_text(*.0))]
    TimedOut(Duration),
    #[error("interrupted")]
    Cancelled,
}

/// Such as `1m30s`, as messages and specs write it; empty for zero.
pub fn duration_text(time: Duration) -> String {
    match jiff::SignedDuration::try_from(time) {
        Ok(time) if !time.is_zero() => format!("{time:#}").replace(' ', ""),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_timeout_reads_back_the_same() {
        for time in [250, 90_000, 7_200_500].map(Duration::from_millis) {
            assert_eq!(kadenz_api::parse_duration(&duration_text(time)), Some(time));
        }
        assert_eq!(duration_text(Duration::from_secs(90)), "1m30s");
        assert_eq!(duration_text(Duration::ZERO), "");
    }
}
