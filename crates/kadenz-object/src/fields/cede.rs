//! Leaves fields to others, by giving a desired object the values that they set in the live one.
//!
//! Left out instead, such a field would be removed for as long as it is ours alone.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::compare::key;
use super::owners::Owners;
use crate::{group_kind, items, put};

/// Whether the object has a field that someone else may be meant to fill in.
pub fn has_placeholder(desired: &Value) -> bool {
    fn visit(value: &Value, in_secret: bool) -> bool {
        let mut fields = value.as_object().into_iter().flatten();
        fields.any(|(field, it)| is_blank(it, in_secret, field) || visit(it, in_secret))
            || items(value, "").iter().any(|item| visit(item, in_secret))
    }
    is_aggregated(desired) || visit(desired, is_secret(desired))
}

/// Keeps what others have put in the place of an empty string.
///
/// A CA bundle, a certificate and a Secret's value stay whoever filled them in. Any other string
/// stays only if a controller did, since an edit by hand is drift.
pub fn keep_filled(desired: &mut Value, live: &Value) {
    if is_aggregated(desired) && live["rules"].is_array() {
        put(desired, &["rules"], live["rules"].clone());
    }
    let owners = Owners::of(live);
    // Before our first apply, what others set was not put in the place of anything.
    let filling = Filling { in_secret: is_secret(desired), was_applied: owners.include_us() };
    filling.visit(desired, live, &owners, "");
}

struct Filling {
    in_secret: bool,
    was_applied: bool,
}

impl Filling {
    fn visit(&self, desired: &mut Value, live: &Value, owners: &Owners, parent: &str) {
        for (index, item) in desired.as_array_mut().into_iter().flatten().enumerate() {
            if let Some(held) = counterpart(parent, item, index, live) {
                self.visit(item, held, &owners.item(held), "");
            }
        }
        for (field, value) in desired.as_object_mut().into_iter().flatten() {
            let (held, owners) = (&live[field], owners.field(field));
            if !is_blank(value, self.in_secret, field) {
                self.visit(value, held, &owners, field);
                continue;
            }
            let is_credential = field == "caBundle"
                || (parent == "data" && self.in_secret)
                || [".crt", ".pem"].iter().any(|ending| field.ends_with(ending));
            let is_theirs = (is_credential && owners.include_others())
                || (self.was_applied && owners.include_a_controller());
            if held.is_string() && is_theirs {
                value.clone_from(held);
            }
        }
    }
}

fn is_secret(object: &Value) -> bool {
    group_kind(object) == ("", "Secret")
}

/// Kubernetes fills in the rules of such a ClusterRole.
fn is_aggregated(object: &Value) -> bool {
    object["aggregationRule"].is_object() && !object["rules"].is_null()
}

/// Where the server once demanded some base64, charts give that of a line break: `Cg==` or `XG4=`.
fn is_blank(value: &Value, in_secret: bool, field: &str) -> bool {
    let Some(text) = value.as_str() else { return false };
    let is_break = |bytes: Vec<u8>| bytes.trim_ascii().is_empty() || bytes == br"\n";
    let is_encoded = in_secret || field == "caBundle";
    text.trim().is_empty() || (is_encoded && BASE64_STANDARD.decode(text).is_ok_and(is_break))
}

/// Keeps the field at a JSON pointer as it is, or absent if it is. An index counts the items of
/// `desired`; one that the live object lacks is being created, and is applied as it is.
pub fn keep_ignored(desired: &mut Value, live: &Value, pointer: &str) {
    let mut tokens: Vec<_> =
        pointer.split('/').skip(1).map(|it| it.replace("~1", "/").replace("~0", "~")).collect();
    if let Some(first) = tokens.first_mut().filter(|it| *it == "stringData" && is_secret(desired)) {
        *first = "data".into();
    }
    if !tokens.is_empty() {
        keep(desired, live, &Owners::of(live), "", &tokens);
    }
}

fn keep(desired: &mut Value, live: &Value, owners: &Owners, parent: &str, tokens: &[String]) {
    let Some((token, rest)) = tokens.split_first() else {
        *desired = our_part(desired, live, owners);
        return;
    };
    match desired {
        Value::Array(list) => {
            let Ok(index) = token.parse::<usize>() else { return };
            if let Some(item) = list.get_mut(index)
                && let Some(held) = counterpart(parent, item, index, live)
            {
                keep(item, held, &owners.item(held), "", rest);
            }
        }
        Value::Object(fields) => {
            let (held, inner) = (&live[token], owners.field(token));
            let is_rendered = fields.contains_key(token);
            if !is_rendered && !inner.include_us() && !owners.is_whole() {
                return;
            }
            let value = fields.entry(token).or_insert_with(|| json!({}));
            keep(value, held, &inner, token, rest);
            if value.is_null() || (!is_rendered && *value == json!({})) {
                fields.remove(token);
            }
        }
        _ => {}
    }
}

/// The live value without the fields that others added, which must not become ours.
fn our_part(desired: &Value, live: &Value, owners: &Owners) -> Value {
    let Some(fields) = live.as_object().filter(|_| !owners.is_whole()) else { return live.clone() };
    let ours = fields.iter().filter_map(|(field, held)| {
        let owners = owners.field(field);
        (desired.get(field).is_some() || owners.include_us())
            .then(|| (field.clone(), our_part(&desired[field], held, &owners)))
    });
    Value::Object(ours.collect())
}

/// The item of the live list that stands for this one of the desired list.
fn counterpart<'a>(list: &str, item: &Value, index: usize, live: &'a Value) -> Option<&'a Value> {
    let (live, wanted) = (items(live, ""), key(list, item));
    let is_it = |held: &&Value| key(list, held) == wanted;
    live.get(index).filter(is_it).or_else(|| wanted.as_ref().and(live.iter().find(is_it)))
}

/// Whether a controller, such as an autoscaler, set `spec.replicas`.
pub fn is_scaled_by_a_controller(live: &Value) -> bool {
    Owners::of(live).field("spec").field("replicas").include_a_controller()
}
