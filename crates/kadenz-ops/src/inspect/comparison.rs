//! What differs between two revisions of a tree, in versions and in values.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kadenz_api::{Dependency, Instance, Patch, Revision, names, task_kind};
use kadenz_cluster::connect::Connection;
use kadenz_engine::RevisionRecord;
use kadenz_object::leaves::{self, Layer, SecretLeaves};
use kadenz_object::redact::HIDDEN;
use kadenz_object::{PublishedVersion, hash};
use kadenz_render::limits::GRAPH_NODES;
use serde_json::json;

use super::censor::{Censor, leaf_text};
use super::part::dotted;
use super::{KnownSecrets, values};
use crate::Result;
use crate::error::Refusal;
use crate::published::{self, Content};
use crate::tree::{Node, Tree};

/// Parts are named by their path from the root, such as `data/db`. The root's is empty.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Comparison {
    pub parts: Vec<PartChange>,
    pub values: Vec<ValueChange>,
}

/// A part that came, went, or has another package.
#[derive(Debug, PartialEq, Eq)]
pub struct PartChange {
    pub part: String,
    /// Such as `kafka 1.0.0`. Both are the same if only the files differ.
    pub before: Option<String>,
    pub after: Option<String>,
}

/// A leaf that differs. If either side is secret, both are hidden.
#[derive(Debug, PartialEq, Eq)]
pub struct ValueChange {
    pub part: String,
    pub key: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// A part as one revision has it.
struct Configured {
    package: String,
    /// Differs if the package's own files do.
    content: String,
    values: Layer,
}

type Parts = BTreeMap<String, Configured>;

/// Compares two of the revisions that the root keeps.
pub async fn read(
    connection: &Connection,
    known: &KnownSecrets,
    tree: &Tree,
    (from, to): (u32, u32),
) -> Result<Comparison> {
    let Some(root) = tree.root().instance.as_deref() else { return Ok(Comparison::default()) };
    let history = root.status.as_ref().map_or(&[][..], |status| &status.history);
    let kept = |number: u32| {
        let lost = || Refusal::NoSuchRevision { instance: root.into(), revision: number };
        history.iter().find(|it| it.revision == number).ok_or_else(lost)
    };
    let (from, to) = (kept(from)?, kept(to)?);

    let (before, after, present) = tokio::try_join!(
        parts_of(connection, root, from),
        parts_of(connection, root, to),
        parts_of(connection, root, history.last().unwrap_or(to)),
    )?;
    let sides = [&before, &after, &present];

    let changed: BTreeSet<_> =
        compare(sides, &str::to_owned).values.into_iter().map(|it| it.part).collect();
    let nodes: Vec<_> = changed.iter().filter_map(|path| node_at(tree, path)).collect();
    let mut censor = Censor::learn(connection, known, tree, &nodes).await;
    for part in sides.iter().flat_map(|parts| changed.iter().filter_map(|path| parts.get(path))) {
        censor.scrubber.learn(&json!({"values": part.values.values}));
    }

    // A bundle's value may end up in the Secret of any part beneath it.
    let shown = |text: &str| censor.pass(text).filter(|_| censor.knows_whole_tree);
    Ok(compare(sides, &|text| shown(text).unwrap_or_else(|| HIDDEN.into())))
}

fn node_at<'a>(tree: &'a Tree, path: &str) -> Option<&'a Node> {
    path.split_terminator('/').try_fold(tree.root(), |bundle, name| {
        let (_, place) = tree.listed_by(bundle).find(|(record, _)| record.name == name)?;
        tree.nodes().get(place)
    })
}

async fn parts_of(connection: &Connection, root: &Instance, revision: &Revision) -> Result<Parts> {
    let (namespace, number) = (root.namespace_name(), revision.revision);
    let record = kadenz_driver::read_revision(connection, namespace, root.name(), number).await?;
    let record = record.ok_or(Refusal::RevisionLost(number))?;
    let (top, below) =
        published::versions(connection, root, &revision.operator_version, Content::OfBundles)
            .await?;
    let by_name: HashMap<_, _> = below.iter().map(|it| (&it.name, it)).collect();

    let mut parts = Parts::new();
    let mut open = vec![(String::new(), &top, root_values(root, &top, record))];
    while let Some((path, version, values)) = open.pop().filter(|_| parts.len() <= GRAPH_NODES) {
        for (name, child, values) in children(version) {
            let path = if path.is_empty() { name.into() } else { format!("{path}/{name}") };
            open.extend(by_name.get(&child).map(|child| (path, *child, values)));
        }
        parts.insert(path, configured(version, values));
    }
    Ok(parts)
}

/// The name of each child, its OperatorVersion, and what it is given.
fn children(version: &PublishedVersion) -> impl Iterator<Item = (&str, String, Layer)> {
    let declared = version.spec.dependencies.iter().filter(|it| !it.disabled);
    let tasks = version.spec.tasks.iter().filter(|task| task.kind == task_kind::KUDO_OPERATOR);
    let declared = declared.map(|it| (&*it.name, it.version_name(), given_to(version, it)));
    declared.chain(tasks.map(|it| (&*it.name, it.spec.version_name(), Layer::default())))
}

fn configured(version: &PublishedVersion, values: Layer) -> Configured {
    let spec = &version.spec;
    let app = if spec.app_version.is_empty() { None } else { Some(&spec.app_version) };
    let app = app.map(|app| format!(" (app {app})")).unwrap_or_default();

    // A bundle's digest covers its children too.
    let content = match spec.child_versions().next() {
        None => spec.digest.clone(),
        Some(_) => json!([spec.templates, spec.plans, spec.parameters, spec.outputs]).to_string(),
    };
    Configured { package: format!("{} {}{app}", spec.operator.name, spec.version), content, values }
}

fn root_values(root: &Instance, version: &PublishedVersion, record: RevisionRecord) -> Layer {
    let (mut stored, mut plain) = (record.referenced, record.spec.parameters);
    let mut listed = SecretLeaves::among(&stored).0;
    stored.remove(SecretLeaves::KEY);
    if version.spec.is_chart() {
        listed.entry(names::CHART_VALUES.into()).or_default();
    }

    // What the user's own ConfigMaps give is no secret, if it is still what they give.
    let accepted = root.status.as_ref().and_then(|status| status.accepted.as_ref());
    let is_open = |name: &String, text: &mut String| {
        accepted.is_some_and(|it| it.parameters.get(name) == Some(text))
    };
    plain.extend(stored.extract_if(.., is_open));
    with_patches(values::layer_of(version, &stored, &plain, listed), &record.spec.patches)
}

/// As the bundle writes them, so a template is shown as such.
fn given_to(version: &PublishedVersion, dependency: &Dependency) -> Layer {
    let mut parameters = dependency.parameters.clone();
    let values = parameters.remove(names::CHART_VALUES);
    let mut layers: Vec<_> = values::layers_of(version, dependency).map(|(_, it)| it).collect();

    match values {
        Some(values) if layers.is_empty() && values.is_object() => {
            layers.push(Layer::plain(values))
        }
        Some(other) if layers.is_empty() => {
            drop(parameters.insert(names::CHART_VALUES.into(), other))
        }
        _ => {}
    }
    layers.push(Layer::plain(json!(parameters)));
    with_patches(Layer::merged(&layers), &dependency.patches)
}

/// A patch may hold a Secret's data, so only its change is told.
fn with_patches(mut layer: Layer, patches: &[Patch]) -> Layer {
    const KEY: &str = "(patches)";
    if !patches.is_empty() {
        let digest = hash::of(None, json!(patches).to_string().as_bytes());
        leaves::merge(&mut layer.values, json!({KEY: digest}));
        layer.secret.insert(leaves::child("", KEY));
    }
    layer
}

/// The sides are the earlier revision, the later one, and the present one.
fn compare(sides: [&Parts; 3], redact: &dyn Fn(&str) -> String) -> Comparison {
    let mut comparison = Comparison::default();
    for path in BTreeSet::from_iter(sides[0].keys().chain(sides[1].keys())) {
        let [before, after, present] = sides.map(|parts| parts.get(path));
        let [was, is] = [before, after].map(|it| it.map(|it| (&it.package, &it.content)));
        if was != is {
            let [before, after] = [was, is].map(|it| it.map(|(package, _)| package.clone()));
            comparison.parts.push(PartChange { part: path.clone(), before, after });
        }

        if let Some((before, after)) = before.zip(after) {
            let present = present.map(|it| &it.values);
            comparison.values.extend(changes(path, &before.values, &after.values, present, redact));
        }
    }
    comparison
}

/// Of a part that is gone, no Secret is left to tell which values were secret.
fn changes(
    part: &str,
    before: &Layer,
    after: &Layer,
    present: Option<&Layer>,
    redact: &dyn Fn(&str) -> String,
) -> Vec<ValueChange> {
    let mut pointers = leaves::differing(&before.values, &after.values);
    pointers.extend(leaves::differing(&after.values, &before.values));

    let change = |at: &String| {
        let leaf = |layer: &Layer| {
            let leaf = layer.values.pointer(at)?;
            let is_leaf = leaves::of(leaf).first().is_some_and(|(within, _)| within.is_empty());
            is_leaf.then(|| leaf.clone())
        };
        let is_secret_in = |layer: &Layer| {
            let is_known =
                leaf(layer).is_some_and(|it| leaf_text(at, &it, redact) != leaves::text(&it));
            is_known || layer.secret.contains(at)
        };

        let is_secret =
            is_secret_in(before) || is_secret_in(after) || present.is_none_or(is_secret_in);
        let shown =
            |layer| leaf(layer).map(|it| if is_secret { HIDDEN.into() } else { leaves::text(&it) });
        ValueChange {
            part: part.into(),
            key: dotted(at),
            before: shown(before),
            after: shown(after),
        }
    };
    pointers.iter().filter(|at| !at.is_empty()).map(change).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn parts<const N: usize>(all: [(&str, &str, Value); N]) -> Parts {
        let part = |(path, package, values): (&str, &str, Value)| {
            let (package, content) = (package.to_owned(), String::new());
            (path.into(), Configured { package, content, values: Layer::plain(values) })
        };
        all.into_iter().map(part).collect()
    }

    fn lines(comparison: &Comparison) -> Vec<String> {
        let side = |it: &Option<String>| it.clone().unwrap_or("-".into());
        let parts = comparison.parts.iter().map(|it| (&it.part, "", &it.before, &it.after));
        let values = comparison.values.iter().map(|it| (&it.part, &*it.key, &it.before, &it.after));
        let line = |(part, key, a, b)| format!("{part}:{key} {} > {}", side(a), side(b));
        parts.chain(values).map(line).collect()
    }

    #[test]
    fn parts_come_go_and_move_and_each_leaf_is_told_alone() {
        let before = parts([
            ("db", "pg 1", json!({"a": {"b": 1, "c": 2}})),
            ("old", "x 1", json!({"k": 1})),
        ]);
        let after =
            parts([("db", "pg 2", json!({"a": {"b": 3, "d": [4]}})), ("new", "y 1", json!({}))]);
        assert_eq!(
            lines(&compare([&before, &after, &after], &str::to_owned)),
            [
                "db: pg 1 > pg 2",
                "new: - > y 1",
                "old: x 1 > -",
                "db:a.b 1 > 3",
                "db:a.c 2 > -",
                "db:a.d.0 - > 4"
            ]
        );
    }

    #[test]
    fn an_earlier_value_is_hidden_if_its_key_is_secret_now_or_its_part_is_gone() {
        let [first, second, third] =
            ["one-1", "two-2", "three-3"].map(|it| parts([("db", "pg 1", json!({"dsn": it}))]));
        let redact = |text: &str| text.replace("three-3", HIDDEN);
        for present in [&third, &Parts::new()] {
            let compared = compare([&first, &second, present], &redact);
            assert_eq!(lines(&compared), ["db:dsn [redacted] > [redacted]"]);
        }
    }
}
