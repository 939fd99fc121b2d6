//! A Secret as the server stores it: with its `stringData` folded into `data`.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::{put, take};

/// A value that is not a string stays in `stringData`, for the server to refuse.
pub(crate) fn fold_string_data(secret: &mut Value) {
    for encoded in secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
        if let Value::String(encoded) = encoded.1 {
            encoded.retain(|character| !matches!(character, '\r' | '\n'));
        }
    }
    if !secret["stringData"].is_object()
        || !(secret["data"].is_object() || secret["data"].is_null())
    {
        return;
    }

    let Some(Value::Object(plain)) = take(secret, &["stringData"]) else { return };
    for (key, value) in plain {
        match value {
            Value::String(text) => {
                put(secret, &["data", &key], BASE64_STANDARD.encode(text).into())
            }
            other => put(secret, &["stringData", &key], other),
        }
    }
}

/// The entries of a live Secret or ConfigMap that are text.
pub fn entries(object: &Value) -> BTreeMap<String, String> {
    let encoded = object["kind"] == "Secret";
    let decode = |text: &str| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok();
    let read = |(key, value): (&String, &Value)| {
        let text = value.as_str()?;
        Some((key.clone(), if encoded { decode(text)? } else { text.into() }))
    };
    object["data"].as_object().into_iter().flatten().filter_map(read).collect()
}
