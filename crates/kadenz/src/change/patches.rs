//! Reads `--patch` files.
//!
//! Each document is a patch (`target`, and `merge` or `json`), a list of patches, the same under
//! `patches`, or a partial object, which is merged into the object of its kind and name.

use std::path::PathBuf;

use kadenz_api::{Patch, PatchTarget, build};
use kadenz_engine::object::{patch, text};
use kadenz_render::Problem;
use kadenz_render::yaml::{self, Node};

use super::values::read_file;
use crate::failure::{self, Failure, Result};

const FORM: &str = "a patch has `target: {kind, name}`, and `merge` or `json`";

/// The patches of all files, in order.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Patch>> {
    let (mut patches, mut problems) = (Vec::new(), Vec::new());
    for path in paths {
        let parsed = read_file(path).and_then(|bytes| yaml::decode(&bytes)).map(|it| parse(&it));
        for result in parsed.unwrap_or_else(|problem| vec![Err(problem)]) {
            match result {
                Ok(patch) => patches.push(patch),
                Err(problem) => problems.push(problem.in_file(path.display().to_string())),
            }
        }
    }
    if patches.iter().any(|patch| patch.target.kind == "Secret") {
        failure::warn("patches are kept in the Instance as written, so put no secret data in them");
    }
    if problems.is_empty() { Ok(patches) } else { Err(Failure::from(problems)) }
}

fn parse(text: &str) -> Vec<Result<Patch, Problem>> {
    let documents = match yaml::documents(text) {
        Ok(documents) => documents,
        Err(problem) => return vec![Err(problem)],
    };
    let entries = documents.iter().filter(|document| !document.is_null()).flat_map(|document| {
        let list = document.get("patches").unwrap_or(document).as_list();
        list.unwrap_or(std::slice::from_ref(document))
    });
    let patches: Vec<_> = entries.map(one).collect();
    if patches.is_empty() {
        return vec![Err(Problem::new("it holds no patch").hint(FORM))];
    }
    patches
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
        only_keys(node, &["target", "merge", "json"])?;
        let target = node.get("target");
        let target = target.ok_or_else(|| node.problem("the patch has no `target`").hint(FORM))?;
        only_keys(target, &["apiVersion", "kind", "name", "namespace"])?;
        // Serde's own message would quote the value.
        let misshapen = "`target` must hold text, and `json` must be a list";
        serde_json::from_value(value).map_err(|_| node.problem(misshapen).hint(FORM))?
    };
    patch::check(&parsed).map_err(|why| node.problem(why))?;
    Ok(parsed)
}

fn only_keys(node: &Node, known: &[&str]) -> Result<(), Problem> {
    let entries = node.as_map().ok_or_else(|| node.problem("expected a mapping").hint(FORM))?;
    match entries.iter().find(|(key, _)| !known.contains(&key.text.as_str())) {
        None => Ok(()),
        Some((key, _)) => Err(Problem::new(format!("unknown key `{}`", key.text))
            .at(key.line, key.column)
            .hint(FORM)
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
            let targets: Vec<_> =
                parse(text).into_iter().map(|it| patch::describe(&it.unwrap().target)).collect();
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
            let problem = parse(text).remove(0).unwrap_err();
            assert!(problem.message.contains(part), "{text}: {problem}");
            assert_eq!(problem.line, line, "{text}");
        }
    }
}
