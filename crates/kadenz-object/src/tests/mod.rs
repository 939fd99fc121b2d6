//! Tables for each file of the module, and the helpers that they share.

mod conventions;
mod convert;
mod fields;
mod health;
mod identity;
mod odd_shapes;
mod patch;
mod pipe;
mod pods;
mod redact;
mod refusal;
mod replace;
mod schema;
mod tidy;

use serde_json::Value;

fn yaml(text: &str) -> Value {
    crate::yaml::value(text).unwrap()
}

/// An object from `"apps/v1 Deployment"` and the rest of its fields in YAML's flow style.
fn object(header: &str, fields: &str) -> Value {
    let (api_version, kind) = header.split_once(' ').unwrap();
    let mut object = yaml(&format!("{{{}}}", fields.replace('\n', " ")));
    object["apiVersion"] = api_version.into();
    object["kind"] = kind.into();
    object
}
