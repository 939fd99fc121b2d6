//! The names of stored state that both the engine and the cluster's store must know.

use kadenz_api::names;

/// The Secret in which a removed Instance leaves what it generated, as a list of renders.
pub fn bequest_secret(instance: &str) -> String {
    names::state_secret(instance, "generated")
}
