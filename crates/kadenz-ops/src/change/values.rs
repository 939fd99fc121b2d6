//! The values that a change sets or clears.

use std::collections::BTreeMap;

use kadenz_package::Place;

use crate::values_secret::Values;

/// They are laid over the values that the Instance has. Any may be secret, so there is no `Debug`.
#[derive(Clone, Default)]
pub struct ValueChanges {
    /// A package's parameters.
    pub parameters: Values,
    /// Where each parameter that came from a file was written, for messages.
    pub places: BTreeMap<String, Place>,
    /// The parameters that return to their defaults.
    pub unset: Vec<String>,
    /// Forget the values that were set before.
    pub reset: bool,
    /// A chart's values files, each with its name.
    pub files: Vec<(String, Vec<u8>)>,
    /// A chart's single values, as Helm's `--set` takes them.
    pub sets: Vec<String>,
    /// The same for `--set-string`.
    pub set_strings: Vec<String>,
}

impl ValueChanges {
    pub fn has_chart_values(&self) -> bool {
        !(self.files.is_empty() && self.sets.is_empty() && self.set_strings.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.parameters.is_empty()
            && self.unset.is_empty()
            && !self.reset
            && !self.has_chart_values()
    }
}
