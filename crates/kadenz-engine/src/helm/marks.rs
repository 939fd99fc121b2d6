//! The label and annotations by which Helm knows the objects of a release.

use kadenz_api::HelmRelease;
use kadenz_object as object;
use kadenz_object::guard::{RELEASE_NAME, RELEASE_NAMESPACE};
use kadenz_object::hooks;
use serde_json::Value;

use crate::pass::Pass;

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// Whether `live` has the marks that `desired` has. They are no part of an object's hash, so that
/// turning records on or off runs no Job again.
pub(crate) fn has_marks(desired: &Value, live: &Value) -> bool {
    object::annotation(desired, RELEASE_NAME).is_none()
        || object::annotation(live, RELEASE_NAME).is_some()
}

impl Pass<'_> {
    /// Whether Helm made the object for a release that is now this Instance's.
    pub(crate) fn is_from_our_helm_release(&self, live: &Value) -> bool {
        let helm = self.status.accepted.as_ref().map(|accepted| &accepted.helm);
        let Some(helm) = helm.filter(|helm| helm.owned) else { return false };
        match object::annotation(live, RELEASE_NAME) {
            Some(release) => {
                release == self.name()
                    && object::annotation(live, RELEASE_NAMESPACE) == Some(self.namespace())
            }
            None => {
                let id = object::id_of(live);
                hooks::is_hook(live)
                    && helm.helm_hooks.contains(&format!("{}/{}", id.kind, id.name))
            }
        }
    }

    /// The accepted revision as Helm counts it. Its number is 0 for anything but a chart.
    pub(crate) fn helm_release(&self) -> HelmRelease {
        self.status.accepted.as_ref().map(|accepted| accepted.helm.clone()).unwrap_or_default()
    }

    /// Whether the accepted revision has, or is to have, a Helm release record.
    pub(super) fn is_recorded(&self) -> bool {
        let helm = self.helm_release();
        let is_wanted = self.instance.spec.policy.helm.record != Some(false);
        is_wanted && helm.revision != 0 && helm.unrecorded.is_empty()
    }

    /// Marks one of a chart's main objects as a part of the release.
    pub(crate) fn mark_for_helm(&self, object: &mut Value) {
        if self.is_recorded() {
            object::set_label(object, MANAGED_BY, "Helm");
            object::set_annotation(object, RELEASE_NAME, self.name());
            object::set_annotation(object, RELEASE_NAMESPACE, self.namespace());
        }
    }
}
