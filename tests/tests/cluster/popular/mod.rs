//! Widely used charts from the corpus: each beside the real Helm, and five of them as one bundle.

mod bundle;
mod charts;
mod compare;
mod footprint;
mod lifecycle;
mod random;
mod records;

use std::time::Duration;

use kadenz_tests::{Test, set_deadline};

/// An empty cluster. One command here may write megabytes of CRDs while other tests do the same,
/// so waits get as long as kadenz gives itself.
fn cluster() -> Test {
    set_deadline(Duration::from_secs(600));
    Test::private()
}
