//! The Instance that a message is about.

use std::fmt;

use kadenz_api::Instance;

/// An Instance's namespace and name. It is shown as the name alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstanceRef {
    pub namespace: String,
    pub name: String,
}

impl InstanceRef {
    /// A command on this Instance, quoted for a hint.
    pub fn command(&self, verb: &str) -> String {
        format!("`kadenz {verb} --instance {} -n {}`", self.name, self.namespace)
    }
}

impl From<&Instance> for InstanceRef {
    fn from(instance: &Instance) -> Self {
        Self { namespace: instance.namespace_name().into(), name: instance.name().into() }
    }
}

impl fmt::Display for InstanceRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)
    }
}
