//! No Instance removes a version or a field from a CRD that someone else uses.

use kadenz_api::names::annotation;
use kadenz_object::{self as object, Observed};
use serde_json::{Value, json};

use crate::action_id::Purpose;
use crate::apply::{Applier, put};
use crate::manifests::{Desired, crds};
use crate::ownership;
use crate::stop::Flow;
use crate::tree::Tree;

const KEEPS_ALL: &str = "x-kubernetes-preserve-unknown-fields";

impl Applier<'_, '_> {
    /// Whether the live CRD stays as it is. We then count among its users all the same.
    pub(super) fn leaves_crd_alone(&mut self, desired: &Desired, live: &Observed) -> Flow<bool> {
        let Desired { target, object, hash, .. } = desired;
        if live.annotation(annotation::HASH) == Some(hash) {
            return Ok(false);
        }
        let whole = self.reads.fresh(target)?;
        let object = &*object.whole();
        let Some(whole) = whole.filter(|whole| narrows(object, &whole.value)) else {
            return Ok(false);
        };
        let mut sharing = ownership::users_of(self.subject, self.inventory, &target.id, Some(live));
        let user = match ownership::other_users(self.subject, self.reads, &sharing)?.first() {
            Some(_) => Some("another Instance".into()),
            None => resource_at_risk(&self.tree(), object, &whole.value)?,
        };
        let Some(user) = user else { return Ok(false) };

        let reason = format!(
            "is left as it is: {user} uses it, and this copy lacks some of its versions or fields"
        );
        crds::note_left_alone(self.subject, self.findings, &target.id, &reason);
        if sharing.users.iter().all(|user| !self.subject.is_us(user)) {
            sharing.users.push(self.subject.user());
            let changes = json!({"annotations": {annotation::USERS: sharing.to_annotation()}});
            self.writes.patch_metadata(target, live, changes, Purpose::StartUsing)?;
        }
        put::note(self.subject, self.inventory, desired, live);
        Ok(true)
    }
}

/// A resource of someone else's that would lose data, or its API version, to the CRD `new`.
fn resource_at_risk(tree: &Tree, new: &Value, old: &Value) -> Flow<Option<String>> {
    let Some(kind) = kadenz_object::Kind::defined_by(old).into_iter().next() else {
        return Ok(None);
    };
    if !tree.reads.may_list(&kind.api_version, &kind.kind, "") {
        return Ok(Some("perhaps a resource that may not be listed".into()));
    }
    let resources = tree.reads.list(&kind.api_version, &kind.kind, "")?;
    let hurt = resources.iter().filter(|resource| would_lose(resource, new));
    for resource in hurt {
        let id = object::id_of(resource);
        let is_of_the_tree =
            match ownership::owner(tree.subject, &id, &Observed::whole(resource.clone())) {
                crate::ownership::Owner::Instance(other) => tree.holder(&other, &id)?.is_some(),
                owner => owner.is_ours(),
            };
        if !is_of_the_tree {
            return Ok(Some(format!("{id:#}")));
        }
    }
    Ok(None)
}

fn version<'a>(crd: &'a Value, api_version: &str) -> Option<&'a Value> {
    let name = object::split_api_version(api_version).1;
    crd["spec"]["versions"].as_array()?.iter().find(|it| it["name"] == name && it["served"] == true)
}

/// Whether someone writes the resource in a version that `crd` lacks, or it has a field that does.
fn would_lose(resource: &Value, crd: &Value) -> bool {
    let managers = resource["metadata"]["managedFields"].as_array().into_iter().flatten();
    let mut writers = managers.filter(|entry| entry["subresource"].is_null());
    if writers.any(|entry| version(crd, object::text(entry, "/apiVersion")).is_none()) {
        return true;
    }
    let Some(version) = version(crd, object::text(resource, "/apiVersion")) else { return false };
    // Its controller writes the status again.
    let mut content = resource.clone();
    if let Some(fields) = content.as_object_mut() {
        fields.retain(|key, _| !["apiVersion", "kind", "metadata", "status"].contains(&&**key));
    }
    is_pruned(&content, &version["schema"]["openAPIV3Schema"])
}

fn is_pruned(value: &Value, schema: &Value) -> bool {
    let is_lost = |(name, inner): (&String, &Value)| {
        let others = Some(&schema["additionalProperties"]).filter(|it| !it.is_null());
        match schema["properties"].get(name).or(others) {
            Some(known) => known.is_object() && is_pruned(inner, known),
            None => schema[KEEPS_ALL] != true,
        }
    };
    match value {
        Value::Object(fields) => fields.iter().any(is_lost),
        Value::Array(items) => {
            schema["items"].is_object() && items.iter().any(|it| is_pruned(it, &schema["items"]))
        }
        _ => false,
    }
}

/// Whether the CRD `new` lacks a version or a field that `old` has.
fn narrows(new: &Value, old: &Value) -> bool {
    let versions = |crd: &'_ Value| crd["spec"]["versions"].as_array().cloned().unwrap_or_default();
    let new = versions(new);
    versions(old).iter().any(|old| {
        let is_same = |it: &&Value| {
            it["name"] == old["name"] && (it["served"] == true || old["served"] != true)
        };
        new.iter().find(is_same).is_none_or(|new| {
            lacks_field(&new["schema"]["openAPIV3Schema"], &old["schema"]["openAPIV3Schema"])
        })
    })
}

fn lacks_field(new: &Value, old: &Value) -> bool {
    let mut fields = old["properties"].as_object().into_iter().flatten();
    let is_lost = |(name, field): (&String, &Value)| match new["properties"].get(name) {
        Some(counterpart) => lacks_field(counterpart, field),
        None => new[KEEPS_ALL] != true,
    };
    let mut nested =
        ["items", "additionalProperties"].into_iter().filter(|key| old[key].is_object());
    (old[KEEPS_ALL] == true && new[KEEPS_ALL] != true)
        || fields.any(is_lost)
        || nested.any(|key| !new[key].is_object() || lacks_field(&new[key], &old[key]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crd_narrows_when_a_version_or_a_field_at_any_depth_goes() {
        let crd = |version: &str, item: Value| {
            let schema = json!({"properties": {"list": {"items": item}}});
            json!({"spec": {"versions": [{"name": version, "served": true, "schema": {"openAPIV3Schema": schema}}]}})
        };
        let old = crd("v1", json!({"properties": {"a": {}}}));
        for (new, expected) in [
            (crd("v1", json!({"properties": {"a": {"description": "new"}, "b": {}}})), false),
            (crd("v1", json!({"x-kubernetes-preserve-unknown-fields": true})), false),
            (crd("v1", json!({"properties": {"b": {}}})), true),
            (crd("v2", json!({"properties": {"a": {}}})), true),
        ] {
            assert_eq!(narrows(&new, &old), expected, "{new}");
        }
    }
}
