//! Whether checking values against a chart's schemas would read something outside the chart.

use serde_json::Value;

use crate::helm::chart::Chart;

/// Whether a schema of the chart or of a subchart refers to a file, or to a server unless
/// `may_download`.
pub(super) fn leads_outside(chart: &Chart, may_download: bool) -> bool {
    // Helm refuses a schema that is no JSON before it follows anything.
    let schema = chart.files.get("values.schema.json");
    let schema: Option<Value> = schema.and_then(|bytes| serde_json::from_slice(bytes).ok());
    schema.is_some_and(|schema| refers_outside(&schema, may_download))
        || chart.subcharts.iter().any(|chart| leads_outside(chart, may_download))
}

fn refers_outside(schema: &Value, may_download: bool) -> bool {
    let is_outside = |key: &str, address: &str| {
        let remote = address.strip_prefix("https://").or_else(|| address.strip_prefix("http://"));
        match (key, remote) {
            // Helm has the standard drafts built in.
            ("$schema", Some(rest)) if rest.starts_with("json-schema.org/") => false,
            ("$schema" | "$ref" | "$dynamicRef" | "$recursiveRef", Some(_)) => !may_download,
            ("$schema" | "$ref" | "$dynamicRef" | "$recursiveRef", None) => {
                !address.is_empty() && !address.starts_with('#')
            }
            _ => false,
        }
    };
    match schema {
        Value::Array(items) => items.iter().any(|item| refers_outside(item, may_download)),
        Value::Object(fields) => fields.iter().any(|(key, value)| match value.as_str() {
            Some(address) => is_outside(key, address),
            None => refers_outside(value, may_download),
        }),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_command_may_download_and_nothing_may_read_a_file() {
        for (key, address, for_command, for_controller) in [
            ("$ref", "#/$defs/port", false, false),
            ("$schema", "http://json-schema.org/draft-07/schema#", false, false),
            ("description", "https://docs.example", false, false),
            ("$ref", "https://schemas.example/pod.json", false, true),
            ("$schema", "https://schemas.example/meta.json", false, true),
            ("$ref", "file:///etc/pod.json", true, true),
            ("$ref", "../pod.json", true, true),
        ] {
            let schema = json!({"properties": {"a": {"allOf": [{key: address}]}}});
            let found = [true, false].map(|may_download| refers_outside(&schema, may_download));
            assert_eq!(found, [for_command, for_controller], "{address}");
        }
    }
}
