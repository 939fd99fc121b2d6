//! Changes a child that exists.

use kadenz_api::Instance;
use kadenz_object::{Target, hash};
use serde_json::{Value, json};

use crate::action_id::ActionId;
use crate::decision::Write;
use crate::pass::Writes;
use crate::stop::{Flow, Retryable};

/// The RFC 7386 patch from `old` to `new`, in which a dropped key is null.
fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let dropped =
        old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let altered = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    let altered = altered.map(|(key, value)| {
        (key.clone(), merge_patch(old.get(key).unwrap_or(&Value::Null), value))
    });
    dropped.chain(altered).collect()
}

/// Merge-patches exactly the version of the child that was seen. Done if there is no difference.
pub(super) fn change_child(writes: &mut Writes, live: &Instance, changed: &Instance) -> Flow {
    if live.spec == changed.spec && live.metadata == changed.metadata {
        return Ok(());
    }
    let id = live.id();
    let part = |it: &Instance| json!({"metadata": it.metadata, "spec": it.spec});
    let mut patch = merge_patch(&part(live), &part(changed));
    let action = ActionId::ChangeChild { child: id.clone(), patch: hash::short(None, &patch) };
    patch["metadata"]["resourceVersion"] = live.metadata.resource_version.clone().into();
    let write = Write::Patch { target: Target::instance(&id.namespace, &id.name), patch };
    writes.perform(action, write)?;
    Err(Retryable::ChangeUndone(id).into())
}
