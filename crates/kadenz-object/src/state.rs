//! The names of stored state that several crates must know.

use kadenz_api::names;

/// The Secret of a Helm release's record is named by this, the release and the revision.
pub const HELM_RECORD_PREFIX: &str = "sh.helm.release.v1.";

/// The Secret in which a removed Instance leaves what it generated, as a list of renders.
pub fn bequest_secret(instance: &str) -> String {
    names::state_secret(instance, "generated")
}
