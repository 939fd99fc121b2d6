//! Tells an object that nothing has attended to from one that is merely slow.

use serde_json::Value;

use super::condition::has_status;
use super::{StatusSchema, native};
use crate::{builtin, group_kind, items};

/// What should have answered for an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    Operator,
    LoadBalancer,
}

impl Missing {
    /// A clause that can follow the object's name.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Operator => {
                "has no status: its operator may not be installed, not be running, or not watch this namespace"
            }
            Self::LoadBalancer => {
                "has no address: the cluster may have nothing that provides load balancers, such as a cloud controller or MetalLB"
            }
        }
    }
}

pub(super) fn missing(object: &Value, status_schema: Option<&StatusSchema>) -> Option<Missing> {
    match group_kind(object) {
        ("", "Service") => native::lacks_load_balancer(object).then_some(Missing::LoadBalancer),
        (group, _) if builtin::is_builtin(group) => None,
        _ => {
            let status = &object["status"];
            let is_default =
                status_schema.is_some_and(|status_schema| status_schema.default == *status);
            (is_default || is_blank(status)).then_some(Missing::Operator)
        }
    }
}

/// Whether a status holds only what a schema's defaults or an empty struct would give.
pub(super) fn is_blank(status: &Value) -> bool {
    let is_unanswered = |condition: &Value| {
        has_status(condition, "Unknown") && condition["observedGeneration"].is_null()
    };
    match status {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_i64().is_some_and(|number| number <= 0),
        Value::String(text) => text.is_empty(),
        Value::Array(list) => list.is_empty(),
        Value::Object(fields) => fields.iter().all(|(name, value)| match name.as_str() {
            "conditions" => items(value, "").iter().all(is_unanswered),
            _ => is_blank(value),
        }),
    }
}
