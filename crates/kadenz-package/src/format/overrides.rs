//! The entries of an environment and of those that it extends, on their way down the graph.

use std::collections::BTreeMap;
use std::fmt;

use super::Override;
use crate::location::Location;

/// What an environment says of the dependencies of one package.
#[derive(Clone, Default)]
pub(crate) struct Overrides {
    /// The package that has the environments.
    pub root: Option<Location>,
    /// The names of the dependencies that lead from there to this one.
    path: Vec<String>,
    /// By dependency: the entry of each file that has one, the base first, with that file's path.
    pub entries: BTreeMap<String, Vec<(String, Override)>>,
}

/// It tells the variants of one package apart.
impl fmt::Debug for Overrides {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Some(&self.path).filter(|_| !self.is_empty()).fmt(out)
    }
}

impl Overrides {
    pub(crate) fn at(root: &Location) -> Self {
        Self { root: Some(root.clone()), ..Self::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn push(&mut self, file: &str, entries: BTreeMap<String, Override>) {
        for (name, entry) in entries {
            self.entries.entry(name).or_default().push((file.into(), entry));
        }
    }

    pub(crate) fn of(&self, name: &str) -> &[(String, Override)] {
        self.entries.get(name).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn beneath(&self, name: &str) -> Self {
        let path = [self.path.as_slice(), &[name.into()]].concat();
        let mut nested = Self { root: self.root.clone(), path, entries: BTreeMap::new() };
        self.of(name).iter().for_each(|(file, it)| nested.push(file, it.dependencies.clone()));
        nested
    }
}
