//! The label and annotations by which Helm knows the objects of a release.

use kadenz_object as object;
use kadenz_object::guard::{RELEASE_NAME, RELEASE_NAMESPACE};
use serde_json::Value;

use crate::pass::Subject;

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// Whether `live` has the marks that `desired` has. They are no part of an object's hash, so that
/// turning records on or off runs no Job again.
pub(crate) fn has_marks(desired: &Value, live: &Value) -> bool {
    object::annotation(desired, RELEASE_NAME).is_none()
        || object::annotation(live, RELEASE_NAME).is_some()
}

/// Marks one of a chart's main objects as a part of the release.
pub(super) fn mark_for_helm(subject: &Subject, object: &mut Value) {
    if subject.is_recorded() {
        object::set_label(object, MANAGED_BY, "Helm");
        object::set_annotation(object, RELEASE_NAME, subject.name());
        object::set_annotation(object, RELEASE_NAMESPACE, subject.namespace());
    }
}
