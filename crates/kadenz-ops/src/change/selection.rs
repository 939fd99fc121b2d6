//! Which parts of a stack `--only` and `--selector` mean. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use kadenz_api::{Dependency, Scope, build};
use kadenz_object::Problem;
use kadenz_package::{Graph, Package};

/// The parts that a change is limited to. The default is the whole tree.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Dependencies by name, and nested ones as `a/b`.
    pub only: Vec<String>,
    /// A part that matches any of these is meant too.
    pub selectors: Vec<Selector>,
    /// The parts do not wait for held ones that they need.
    pub ignore_needs: bool,
}

/// Such as `tier=data,team!=web`. Every term must hold.
#[derive(Clone, Debug)]
pub struct Selector(Vec<Term>);

#[derive(Clone, Debug)]
struct Term {
    key: String,
    value: String,
    is_negated: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("expected terms such as tier=data or tier!=data, with commas between them")]
pub struct SelectorError;

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let term = |text: &str| {
            let (key, value) = text.split_once('=').ok_or(SelectorError)?;
            let (key, is_negated) = key.strip_suffix('!').map_or((key, false), |key| (key, true));
            let (key, value) = (key.trim(), value.strip_prefix('=').unwrap_or(value).trim());
            let term = Term { key: key.into(), value: value.into(), is_negated };
            Some(term).filter(|_| !key.is_empty()).ok_or(SelectorError)
        };
        text.split(',').map(term).collect::<Result<_, _>>().map(Self)
    }
}

impl Selector {
    /// A part has the `name` of each bundle above it too.
    fn matches(&self, part: &Part) -> bool {
        self.0.iter().all(|Term { key, value, is_negated }| {
            let holds = part.labels.get(key) == Some(value)
                || key == "name" && part.path.split('/').any(|name| name == value);
            holds != *is_negated
        })
    }
}

/// A dependency, at any depth.
struct Part {
    path: String,
    /// Its own, over its `chart` and `namespace` and those of the bundles above it.
    labels: BTreeMap<String, String>,
    is_enabled: bool,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.only.is_empty() && self.selectors.is_empty()
    }

    /// The scope that it means, among the parts that are `wanted` and those that are `installed`.
    pub(super) fn scope(
        &self,
        wanted: &Graph,
        installed: Option<&Graph>,
        namespace: &str,
    ) -> Result<Scope, Problem> {
        let mut parts = BTreeMap::<String, Part>::new();
        let labels = [("namespace".into(), namespace.into())].into();
        let root = Part { path: String::new(), labels, is_enabled: true };
        for graph in [wanted].into_iter().chain(installed) {
            for part in parts_of(graph, graph.root(), &root) {
                let is_enabled = part.is_enabled;
                parts.entry(part.path.clone()).or_insert(part).is_enabled |= is_enabled;
            }
        }
        parts.retain(|_, part| part.is_enabled);

        let mut chosen = BTreeSet::new();
        for path in self.only.iter().map(|path| path.trim_matches('/')) {
            chosen.insert(
                parts.get(path).ok_or_else(|| unknown(path, wanted, &parts))?.path.as_str(),
            );
        }
        let matches = |part: &Part| self.selectors.iter().any(|it| it.matches(part));
        let all_beneath =
            |top: &Part| parts.values().filter(|it| is_beneath(&it.path, &top.path)).all(matches);
        let matched: Vec<_> = parts.values().filter(|it| matches(it) && all_beneath(it)).collect();
        if matched.is_empty() && !self.selectors.is_empty() {
            return Err(with_labels("--selector matches no part", &parts));
        }
        // With a misspelt key, `tier!=data` would mean the database too.
        let mut keys = self.selectors.iter().flat_map(|it| &it.0).map(|term| &term.key);
        let is_known =
            |key: &str| key == "name" || parts.values().any(|it| it.labels.contains_key(key));
        if let Some(key) = keys.find(|key| !is_known(key)) {
            return Err(with_labels(&format!("no part has the label {key}"), &parts));
        }
        chosen.extend(matched.iter().map(|part| part.path.as_str()));

        let tops = chosen.iter().filter(|path| !chosen.iter().any(|top| is_beneath(path, top)));
        let only: Vec<_> = tops.map(ToString::to_string).collect();
        Ok(build!(Scope { only, ignore_needs: self.ignore_needs }))
    }
}

fn is_beneath(path: &str, top: &str) -> bool {
    path.strip_prefix(top).is_some_and(|rest| rest.starts_with('/'))
}

fn parts_of(graph: &Graph, package: &Package, above: &Part) -> Vec<Part> {
    let mut parts = Vec::new();
    for dependency in &package.spec.dependencies {
        let Dependency { name, labels: own, .. } = dependency;
        let mut labels = above.labels.clone();
        let implied = [("chart", &dependency.package), ("namespace", &dependency.namespace)];
        labels.extend(
            implied
                .into_iter()
                .filter(|it| !it.1.is_empty())
                .map(|(key, it)| (key.into(), it.clone())),
        );
        labels.extend(own.clone());
        let path = format!("{}/{name}", above.path).trim_start_matches('/').into();
        let part = Part { path, labels, is_enabled: !dependency.disabled };

        // A shared part is a tree of its own, and changes only as a whole.
        let child = graph.child(dependency).filter(|_| !dependency.shared);
        parts.extend(child.iter().flat_map(|child| parts_of(graph, child, &part)));
        parts.push(part);
    }
    parts
}

fn unknown(path: &str, wanted: &Graph, parts: &BTreeMap<String, Part>) -> Problem {
    let known = || parts.keys().map(String::as_str);
    let hint = match known().collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "only a package with `dependencies` has parts".into(),
        all => format!("its parts: {all}"),
    };
    let problem =
        Problem::new(format!("{} has no part {path} that is enabled", wanted.root().name()));
    problem.hint(hint).suggesting(path, known())
}

fn with_labels(message: &str, parts: &BTreeMap<String, Part>) -> Problem {
    let labels =
        parts.values().flat_map(|it| &it.labels).map(|(key, value)| format!("{key}={value}"));
    let labels = Vec::from_iter(labels.collect::<BTreeSet<_>>()).join(", ");
    Problem::new(message).hint(format!("the labels in use: {labels}"))
}

#[cfg(test)]
mod tests {
    use kadenz_object::PublishedVersion;
    use serde_json::{Value, from_value, json};

    use super::*;

    fn stack() -> Graph {
        let version = |name: &str, dependencies: Value| PublishedVersion {
            name: name.into(),
            spec: from_value(json!({"operator": {"name": name}, "dependencies": dependencies}))
                .unwrap(),
            ..PublishedVersion::default()
        };
        let root = json!([
            {"name": "data", "resolved": "inner", "labels": {"team": "a"}},
            {"name": "web", "labels": {"tier": "front", "team": "a"}},
            {"name": "console", "disabled": true, "labels": {"tier": "front"}},
        ]);
        let inner = json!([{"name": "db", "labels": {"tier": "data"}}, {"name": "cache"}]);
        Graph::published(version("shop", root), vec![version("inner", inner)])
    }

    fn chosen(only: &[&str], selectors: &[&str]) -> Result<String, Problem> {
        let selection = Selection {
            only: only.iter().map(ToString::to_string).collect(),
            selectors: selectors.iter().map(|it| it.parse().unwrap()).collect(),
            ignore_needs: false,
        };
        Ok(selection.scope(&stack(), None, "shop")?.only.join(" "))
    }

    #[test]
    fn a_bundle_is_meant_whole_only_if_all_of_it_matches() {
        for (only, selectors, expected) in [
            (&["data/db", "web"][..], &[][..], "data/db web"),
            (&["data", "data/db"], &[], "data"),
            (&[], &["tier=data"], "data/db"),
            (&[], &["team=a"], "data web"),
            (&[], &["team=a,tier!=data"], "data/cache web"),
            (&[], &["tier=front", "name=cache"], "data/cache web"),
            (&["web"], &["name==data"], "data web"),
            (&[], &["namespace=shop"], "data web"),
        ] {
            assert_eq!(chosen(only, selectors).unwrap(), expected, "{only:?} {selectors:?}");
        }
    }

    #[test]
    fn a_selection_that_means_nothing_is_refused() {
        assert_eq!(chosen(&["wed"], &[]).unwrap_err().hint.unwrap(), "did you mean `web`?");
        assert!(chosen(&["console"], &[]).is_err() && chosen(&["web"], &["tier=none"]).is_err());
        assert_eq!(chosen(&[], &["teir!=data"]).unwrap_err().message, "no part has the label teir");
        assert!(["", "tier", "=a", "a=b,"].iter().all(|it| it.parse::<Selector>().is_err()));
    }
}
