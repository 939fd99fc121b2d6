//! The variables that a template names, as both template languages report them.

use std::collections::{BTreeMap, BTreeSet};

/// The parameters, pipes and outputs that a template names, in every branch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct References {
    pub params: BTreeSet<String>,
    /// The line on which each parameter is first named.
    pub param_lines: BTreeMap<String, usize>,
    /// `Params` is used as a whole, so any parameter may be read.
    pub all_params: bool,
    pub pipes: BTreeSet<String>,
    pub outputs: Vec<OutputReference>,
    /// `Deps` is used as a whole, so any output may be read.
    pub all_deps: bool,
}

/// One use of `Deps.<dependency>` or `Deps.<dependency>.<output>`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OutputReference {
    pub dependency: String,
    pub output: Option<String>,
    /// It tests whether the dependency is on, or is reached only when such a test passed.
    pub guarded: bool,
    /// The parameters that must be true for it to be reached.
    pub when: BTreeSet<String>,
    pub line: usize,
}

impl References {
    /// Records a use of `Params.<name>`.
    pub fn add_param(&mut self, name: &str, line: usize) {
        self.params.insert(name.to_owned());
        self.param_lines.entry(name.to_owned()).or_insert(line);
    }

    /// Adds what another template reads.
    pub fn extend(&mut self, other: Self) {
        self.params.extend(other.params);
        for (name, line) in other.param_lines {
            self.param_lines.entry(name).or_insert(line);
        }
        self.pipes.extend(other.pipes);
        self.outputs.extend(other.outputs);
        self.all_params |= other.all_params;
        self.all_deps |= other.all_deps;
    }
}

impl OutputReference {
    /// Whether it does no harm while the dependency, switched by the parameter `when`, is off.
    pub fn is_safe(&self, when: &str) -> bool {
        self.guarded || self.when.contains(when)
    }
}
