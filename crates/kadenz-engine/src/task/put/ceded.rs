//! The fields of an existing object that are left to others: ignored ones, placeholders that were
//! filled in, and autoscaled replicas.

use std::sync::Arc;

use kadenz_api::InventoryEntry;
use kadenz_api::names::label;
use kadenz_object as object;
use kadenz_object::{Observed, fields, is_config, patch};
use serde_json::Value;

use crate::inputs::Inputs;
use crate::pass::{Flow, Pass};
use crate::task::Desired;

impl Pass<'_> {
    /// The JSON pointers that `ignoreFields` gives for this object.
    pub(crate) fn ignored_paths(&self, object: &Value) -> Vec<String> {
        let rules = self.instance.spec.policy.ignore_fields.iter();
        let rules = rules.filter(|rule| patch::matches(&rule.target, object));
        rules.flat_map(|rule| &rule.paths).cloned().collect()
    }

    /// Whether the entry's fingerprint may cover a change that is no longer to be ignored.
    pub(crate) fn ignores_less(&self, entry: &InventoryEntry, live: &Observed) -> bool {
        let paths = self.ignored_paths(&live.value);
        entry.ignored.iter().any(|path| !paths.contains(path))
    }

    pub(super) fn ignores_replicas(&self, desired: &Desired) -> bool {
        let paths = self.ignored_paths(&desired.object);
        paths.iter().any(|path| path == "/spec" || path == "/spec/replicas")
    }

    /// The live object with its data and its managers, if [`cede`](Self::cede) needs them.
    pub(super) fn whole_to_cede(&mut self, desired: &Desired) -> Flow<Option<Arc<Observed>>> {
        // Keys that others added count towards the digest that a rehearsal must foretell.
        let is_foretold = self.rehearsing() && is_config(&desired.target.id);
        let is_needed = is_foretold
            || fields::has_placeholder(&desired.object)
            || !self.ignored_paths(&desired.object).is_empty();
        if is_needed { self.glance(&desired.target) } else { Ok(None) }
    }

    /// The desired object, with the live values of the fields that are left to others.
    pub(crate) fn cede(
        &mut self,
        inputs: &Inputs,
        desired: &Desired,
        live: &Observed,
        siblings: &[Desired],
    ) -> Flow<Value> {
        let mut object = desired.object.clone();
        self.redactor.add_object(&live.value);
        fields::keep_filled(&mut object, &live.value);
        for path in self.ignored_paths(&desired.object) {
            fields::keep_ignored(&mut object, &live.value, &path);
        }
        // Watches find the object by this label, whatever is ignored.
        object::set_label(&mut object, label::MANAGED, "true");

        if object["spec"].is_object()
            && !self.ignores_replicas(desired)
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
