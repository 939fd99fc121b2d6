//! The parts of a tree that a change is limited to.

use crate::wire::api_struct;

api_struct! {
    /// Limits the Instance to some of its parts. The others, and its own plans, are held as they are.
    pub struct Scope {
        /// Dependencies by name, and nested ones as `a/b`. If absent, nothing is held.
        pub only: Vec<String>,
        /// These parts do not wait for held ones that they need.
        pub ignore_needs: bool,
    }
}

impl Scope {
    pub fn is_limited(&self) -> bool {
        !self.only.is_empty()
    }

    /// The scope of the dependency `name`, which is unlimited if all of it is meant. `None` if it
    /// is held.
    pub fn within(&self, name: &str) -> Option<Self> {
        if !self.is_limited() || self.only.iter().any(|path| path == name) {
            return Some(Self::default());
        }
        let beneath = |path: &String| Some(path.strip_prefix(name)?.strip_prefix('/')?.to_owned());
        let only: Vec<_> = self.only.iter().filter_map(beneath).collect();
        (!only.is_empty()).then_some(Self { only, ignore_needs: self.ignore_needs })
    }

    /// Whether all of the part at `path` is meant. The empty path is the whole tree.
    pub fn covers(&self, path: &str) -> bool {
        let leads_to = |top: &String| {
            path.strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        !self.is_limited() || self.only.iter().any(leads_to)
    }

    /// Whether nothing of the dependency `name` is meant.
    pub fn holds(&self, name: &str) -> bool {
        self.within(name).is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_selects_a_part_and_leads_through_those_above_it() {
        let scope = Scope { only: ["web", "data/db"].map(Into::into).into(), ignore_needs: true };
        assert_eq!(scope.within("web"), Some(Scope::default()));
        assert_eq!(
            scope.within("data"),
            Some(Scope { only: vec!["db".into()], ignore_needs: true })
        );
        assert!(scope.holds("db") && scope.holds("dat") && !Scope::default().holds("db"));
    }
}
