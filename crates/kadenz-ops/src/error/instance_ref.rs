//! The Instance that a message is about.

use std::fmt;

use kadenz_api::{Instance, Stack};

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

    /// The same for the Stack of this name.
    pub fn stack_command(&self, verb: &str) -> String {
        format!("`kadenz stack {verb} {} -n {}`", self.name, self.namespace)
    }
}

impl From<&Stack> for InstanceRef {
    fn from(stack: &Stack) -> Self {
        Self { namespace: stack.namespace_name().into(), name: stack.name().into() }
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
