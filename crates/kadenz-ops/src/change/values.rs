//! The values that a change sets or clears.

use std::collections::BTreeMap;

use kadenz_object::leaves::{Layer, Pointers};
use kadenz_package::values::Parameter;
use kadenz_package::{Environment, Place};

use crate::values_secret::Values;

/// They are laid over the values that the Instance has. Any may be secret, so there is no `Debug`.
#[derive(Clone, Default)]
pub struct ValueChanges {
    /// A package's parameters.
    pub parameters: Values,
    /// Where each parameter that came from a file was written, for messages.
    pub places: BTreeMap<String, Place>,
    /// The file of each, as `get values --origin` names it.
    pub origins: BTreeMap<String, String>,
    /// The leaves of each that were encrypted. The empty pointer is the whole value.
    pub secret: BTreeMap<String, Pointers>,
    /// The parameters that return to their defaults.
    pub unset: Vec<String>,
    /// Forget the values that were set before.
    pub reset: bool,
    /// A chart's values files, each with its name.
    pub files: Vec<(String, Layer)>,
    /// A chart's single values, as Helm's `--set` takes them.
    pub sets: Vec<String>,
    /// The same for `--set-string`.
    pub set_strings: Vec<String>,
}

impl ValueChanges {
    /// Sets a parameter to what a file gives.
    pub fn add_from_file(&mut self, name: &str, parameter: Parameter) {
        self.set(name, parameter.text);
        self.places.insert(name.into(), parameter.place);
        self.origins.insert(name.into(), parameter.origin);
        self.secret.extend(parameter.secret.map(|leaves| (name.into(), leaves)));
    }

    /// Sets a parameter as a flag does.
    pub fn set(&mut self, name: &str, text: String) {
        self.parameters.insert(name.into(), text);
        self.places.remove(name);
        self.origins.remove(name);
        self.secret.remove(name);
    }

    /// These over an environment's parameters. Its files are the whole truth, so no earlier value
    /// stays.
    pub(super) fn over(mut self, environment: Option<&Environment>) -> Self {
        for (name, parameter) in environment.iter().flat_map(|it| &it.parameters) {
            if !self.parameters.contains_key(name) && !self.unset.contains(name) {
                self.add_from_file(name, parameter.clone());
            }
        }
        self.reset |= environment.is_some();
        self
    }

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
