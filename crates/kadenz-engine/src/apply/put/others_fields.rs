//! The fields of an existing object that are left to others: ignored ones, placeholders that were
//! filled in, and autoscaled replicas.

use std::sync::Arc;

use kadenz_api::InventoryEntry;
use kadenz_api::names::label;
use kadenz_object::{self as object, Observed, fields, is_config, patch};
use serde_json::Value;

use crate::apply::Applier;
use crate::inputs::Inputs;
use crate::manifests::Desired;
use crate::pass::{Reads, Subject};
use crate::stop::Flow;

/// The JSON pointers that `ignoreFields` gives for this object.
pub(crate) fn ignored_paths(subject: &Subject, object: &Value) -> Vec<String> {
    let rules = subject.spec().policy.ignore_fields.iter();
    let rules = rules.filter(|rule| patch::matches(&rule.target, object));
    rules.flat_map(|rule| &rule.paths).cloned().collect()
}

/// Whether the entry's fingerprint may cover a change that is no longer to be ignored.
pub(crate) fn ignores_less(subject: &Subject, entry: &InventoryEntry, live: &Observed) -> bool {
    let paths = ignored_paths(subject, &live.value);
    entry.ignored.iter().any(|path| !paths.contains(path))
}

pub(super) fn ignores_replicas(subject: &Subject, desired: &Desired) -> bool {
    let paths = ignored_paths(subject, &desired.object);
    paths.iter().any(|path| path == "/spec" || path == "/spec/replicas")
}

/// The live object with its data and its managers, if it takes those to tell the others' fields.
pub(super) fn whole_if_needed(
    subject: &Subject,
    reads: &Reads,
    desired: &Desired,
) -> Flow<Option<Arc<Observed>>> {
    // Keys that others added count towards the digest that a rehearsal must foretell.
    let is_foretold = !subject.driver().writes_to_server && is_config(&desired.target.id);
    let is_needed = is_foretold
        || fields::has_placeholder(&desired.object)
        || !ignored_paths(subject, &desired.object).is_empty();
    if is_needed { reads.fresh(&desired.target) } else { Ok(None) }
}

impl Applier<'_, '_> {
    /// The desired object, with the live values of the fields that are left to others.
    pub(crate) fn keep_others_fields(
        &mut self,
        inputs: &Inputs,
        desired: &Desired,
        live: &Observed,
        siblings: &[Desired],
    ) -> Flow<Value> {
        let mut object = desired.object.clone().into_whole();
        self.findings.hide_data(&live.value);
        fields::keep_filled(&mut object, &live.value);
        for path in ignored_paths(self.subject, &desired.object) {
            fields::keep_ignored(&mut object, &live.value, &path);
        }
        // Watches find the object by this label, whatever is ignored.
        object::set_label(&mut object, label::MANAGED, "true");

        if object["spec"].is_object()
            && !ignores_replicas(self.subject, desired)
            && self.is_autoscaled(inputs, desired, live, siblings)?
        {
            object["spec"]["replicas"] = live.replicas().into();
            if let Some(entry) = self.inventory.get_mut(&desired.target.id) {
                entry.carries_replicas = desired.replicas().is_none();
            }
        }
        Ok(object)
    }
}
