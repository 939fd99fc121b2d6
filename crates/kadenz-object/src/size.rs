//! How much memory values take, and the limits that keep kadenz within 2 GiB.
//!
//! The size of a file says little: `{a: 1}` takes a hundred times its six bytes. Objects are copied
//! several times on their way to the cluster, so each limit is a small share of the whole.

use std::fmt::Display;

use serde_json::Value;

use crate::{Problem, id_of};

/// One object: about 50,000 small maps, or far more text than a cluster stores.
const OBJECT_BYTES: usize = 32 << 20;
/// The values of one YAML text, the objects of one package, and those of one render.
const PACKAGE_BYTES: usize = 128 << 20;
/// The objects of all the parts that one rehearsal renders.
const TREE_BYTES: usize = 256 << 20;

/// In the message of each refusal.
pub const OVER_THE_LIMIT: &str = "would take more than the limit";

/// Any value, a key too, beside its text.
pub(crate) const VALUE: usize = 48;
/// A map takes room for eleven entries at once.
pub(crate) const MAP: usize = 512;

/// Roughly the bytes of memory that `value` takes.
pub(crate) fn of(value: &Value) -> usize {
    let entry = |(key, value): (&String, &Value)| VALUE + key.len() + of(value);
    VALUE
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(of).sum(),
            Value::Object(map) => MAP + map.iter().map(entry).sum::<usize>(),
            Value::Null | Value::Bool(_) | Value::Number(_) => 0,
        }
}

/// What an object counts towards the limits of a package and of a tree. It is copied twice as often
/// as a CRD's schema, and has an identity, an inventory entry and a write besides.
pub fn weight(object: &Value) -> usize {
    2 * of(object) + (6 << 10)
}

pub(crate) fn check_object(object: &Value) -> Result<(), Problem> {
    check(of(object), OBJECT_BYTES, id_of(object), "split it into objects with fewer values")
}

pub(crate) fn check_text(bytes: usize) -> Result<(), Problem> {
    check(bytes, PACKAGE_BYTES, "the YAML's values", "split it into several files")
}

/// `bytes` is the [`weight`] so far of the objects of one package, or of one render.
pub fn check_package(bytes: usize) -> Result<(), Problem> {
    check(bytes, PACKAGE_BYTES, "the package's objects", "split it into dependencies")
}

pub fn check_tree(bytes: usize) -> Result<(), Problem> {
    check(bytes, TREE_BYTES, "the objects of all parts", "install some of them on their own")
}

fn check(bytes: usize, limit: usize, what: impl Display, hint: &str) -> Result<(), Problem> {
    if bytes <= limit {
        return Ok(());
    }
    let limit = limit >> 20;
    Err(Problem::new(format!("{what} {OVER_THE_LIMIT} of {limit} MiB of memory")).hint(hint))
}
