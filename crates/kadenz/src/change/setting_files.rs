//! Reads the files of `--patch`, `--ignore-fields` and `--health`.
//!
//! Each document of a patch file is a patch (`target`, and `merge` or `json`), a list of patches, the same under
//! `patches`, or a partial object, which is merged into the object of its kind and name.

use std::path::PathBuf;

use kadenz_api::{HealthRule, IgnoredFields, Patch, PatchTarget, build};
use kadenz_object::yaml::Node;
use kadenz_object::{Problem, health, patch, text, yaml};

use super::values::read_file;
use crate::failure::{self, Failure, Result};

const FORM: &str = "a patch has `target: {kind, name}`, and `merge` or `json`";
const IGNORED_FORM: &str = "write `{target: {kind: Deployment}, paths: [/spec/replicas]}`";
const RULE_FORM: &str =
    "write `{apiVersion: example.org/v1, kind: Widget, ready: \"self.status.phase == 'Up'\"}`";
const TARGET_KEYS: &[&str] = &["apiVersion", "kind", "name", "namespace"];

/// A sort of file: documents that are each an entry, a list of entries, or such a list under `key`.
struct Listing<T> {
    key: &'static str,
    entry: fn(&Node) -> Result<T, Problem>,
    /// What an empty file lacks.
    noun: &'static str,
    form: &'static str,
}

const PATCHES: Listing<Patch> = Listing { key: "patches", entry: one, noun: "patch", form: FORM };
const IGNORED: Listing<IgnoredFields> =
    Listing { key: "ignoreFields", entry: ignored, noun: "entry", form: IGNORED_FORM };
const RULES: Listing<HealthRule> =
    Listing { key: "health", entry: health_rule, noun: "rule", form: RULE_FORM };

/// The patches of all files, in order.
pub fn read_patches(paths: &[PathBuf]) -> Result<Vec<Patch>> {
    let patches = PATCHES.read(paths)?;
    if patches.iter().any(|patch| patch.target.kind == "Secret") {
        failure::warn("patches are kept in the Instance as written, so put no secret data in them");
    }
    Ok(patches)
}

/// The ignored fields of all files, in order.
pub fn read_ignored(paths: &[PathBuf]) -> Result<Vec<IgnoredFields>> {
    IGNORED.read(paths)
}

/// The rules of all files. Of two for one kind, the later stands.
pub fn read_health_rules(paths: &[PathBuf]) -> Result<Vec<HealthRule>> {
    let mut rules = Vec::new();
    for rule in RULES.read(paths)? {
        rules.retain(|old| !health::replaces(&rule, old));
        rules.push(rule);
    }
    Ok(rules)
}

impl<T> Listing<T> {
    fn read(&self, paths: &[PathBuf]) -> Result<Vec<T>> {
        let (mut entries, mut problems) = (Vec::new(), Vec::new());
        for path in paths {
            let text = read_file(path).and_then(|bytes| yaml::decode(&bytes));
            for result in text.map_or_else(|problem| vec![Err(problem)], |text| self.parse(&text)) {
                match result {
                    Ok(entry) => entries.push(entry),
                    Err(problem) => problems.push(problem.in_file(path.display().to_string())),
                }
            }
        }
        if problems.is_empty() { Ok(entries) } else { Err(Failure::from(problems)) }
    }

    fn parse(&self, text: &str) -> Vec<Result<T, Problem>> {
        let documents = match yaml::documents(text) {
            Ok(documents) => documents,
            Err(problem) => return vec![Err(problem)],
        };
        let nodes = documents.iter().filter(|document| !document.is_null()).flat_map(|document| {
            let list = document.get(self.key).unwrap_or(document).as_list();
            list.unwrap_or(std::slice::from_ref(document))
        });
        let entries: Vec<_> = nodes.map(self.entry).collect();
        if entries.is_empty() {
            return vec![Err(Problem::new(format!("it holds no {}", self.noun)).hint(self.form))];
        }
        entries
    }
}

fn ignored(node: &Node) -> Result<IgnoredFields, Problem> {
    only_keys(node, &["target", "paths"], IGNORED_FORM)?;
    node.get("target").map(|target| only_keys(target, TARGET_KEYS, IGNORED_FORM)).transpose()?;
    let misshapen = "`target` must hold text, and `paths` must be a list of text";
    let fields: IgnoredFields = serde_json::from_value(node.to_value())
        .map_err(|_| node.problem(misshapen).hint(IGNORED_FORM))?;
    fields.check().map_err(|why| node.problem(why.to_string()).hint(IGNORED_FORM))?;
    Ok(fields)
}

fn health_rule(node: &Node) -> Result<HealthRule, Problem> {
    only_keys(node, &["apiVersion", "kind", "ready", "failed"], RULE_FORM)?;
    // As written, since YAML takes `ready: true` for a boolean.
    let field = |key: &str| match node.get(key).filter(|value| !value.is_null()) {
        Some(value) => value
            .text()
            .ok_or_else(|| value.problem(format!("`{key}` must be text")).hint(RULE_FORM)),
        None => Ok(""),
    };
    let rule = build!(HealthRule {
        api_version: field("apiVersion")?,
        kind: field("kind")?,
        ready: field("ready")?,
        failed: field("failed")?,
    });
    if rule.api_version.contains('.') && !rule.api_version.contains('/') {
        let hint =
            format!("add a version, as in {}/v1; the rule covers the others too", rule.api_version);
        return Err(node.problem("`apiVersion` names only a group").hint(hint));
    }
    health::check_rule(&rule).map_err(|why| node.problem(why.to_string()).hint(RULE_FORM))?;
    Ok(rule)
}

fn one(node: &Node) -> Result<Patch, Problem> {
    let value = node.to_value();
    let parsed = if node.get("kind").is_some() {
        let target = build!(PatchTarget {
            kind: text(&value, "/kind"),
            name: text(&value, "/metadata/name"),
            namespace: text(&value, "/metadata/namespace"),
        });
        if target.kind.is_empty() || target.name.is_empty() {
            return Err(node.problem("a partial object needs `kind` and `metadata.name`"));
        }
        let mut changes = value;
        changes.as_object_mut().map(|fields| fields.remove("apiVersion"));
        build!(Patch { target, merge: changes })
    } else {
        only_keys(node, &["target", "merge", "json"], FORM)?;
        let target = node.get("target");
        let target = target.ok_or_else(|| node.problem("the patch has no `target`").hint(FORM))?;
        only_keys(target, TARGET_KEYS, FORM)?;
        // Serde's own message would quote the value.
        let misshapen = "`target` must hold text, and `json` must be a list";
        serde_json::from_value(value).map_err(|_| node.problem(misshapen).hint(FORM))?
    };
    patch::check(&parsed).map_err(|why| node.problem(why.to_string()))?;
    Ok(parsed)
}

fn only_keys(node: &Node, known: &[&str], form: &str) -> Result<(), Problem> {
    let entries = node.as_map().ok_or_else(|| node.problem("expected a mapping").hint(form))?;
    match entries.iter().find(|(key, _)| !known.contains(&key.text.as_str())) {
        None => Ok(()),
        Some((key, _)) => Err(Problem::new(format!("unknown key `{}`", key.text))
            .at(key.line, key.column)
            .hint(form)
            .suggesting(&key.text, known.iter().copied())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_a_patch_of_the_same_object() {
        for text in [
            "target: {kind: Deployment, name: web}\nmerge: {spec: {replicas: 2}}",
            "- target: {kind: Deployment, name: web}\n  json: [{op: remove, path: /spec/x}]",
            "---\npatches: [{target: {kind: Deployment, name: web}, merge: {}}]\n---\n",
            "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 2}",
        ] {
            let targets: Vec<_> = PATCHES
                .parse(text)
                .into_iter()
                .map(|it| patch::describe(&it.unwrap().target))
                .collect();
            assert_eq!(targets, ["Deployment web"], "{text}");
        }
    }

    #[test]
    fn a_fault_has_its_line() {
        for (text, line, part) in [
            ("", None, "no patch"),
            ("target: {kind: A}\nmerg: {}", Some(2), "unknown key `merg`"),
            ("merge: {}\ntarget:\n  nme: a", Some(3), "unknown key `nme`"),
            ("merge: {}", Some(1), "no `target`"),
            ("\ntarget: {kind: A}", Some(2), "needs `merge` or `json`"),
            ("kind: Deployment", Some(1), "metadata.name"),
        ] {
            let problem = PATCHES.parse(text).remove(0).unwrap_err();
            assert!(problem.message.contains(part), "{text}: {problem}");
            assert_eq!(problem.line, line, "{text}");
        }
    }

    #[test]
    fn ignored_fields_are_json_pointers_beneath_an_objects_identity() {
        let entry = "{target: {kind: Deployment}, paths: [/spec/replicas]}";
        for text in [entry.into(), format!("- {entry}"), format!("ignoreFields: [{entry}]")] {
            assert_eq!(IGNORED.parse(&text).remove(0).unwrap().paths, ["/spec/replicas"], "{text}");
        }
        for (text, part) in [
            ("paths: [spec.replicas]", "not a JSON pointer"),
            ("paths: [/metadata/name]", "cannot be ignored"),
            ("target: {kind: A}", "`paths` is empty"),
            ("path: [/a]", "unknown key `path`"),
        ] {
            let problem = IGNORED.parse(text).remove(0).unwrap_err();
            assert!(problem.message.contains(part), "{text}: {problem}");
        }
    }
}
