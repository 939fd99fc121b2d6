//! What a kind's schema and printer columns say about the status that its objects will get.

use serde_json::Value;

use super::general;
use crate::{items, schema, text};

/// Columns under these headings show how an object is doing.
const HEADINGS: [&str; 6] = ["status", "phase", "state", "health", "ready", "healthy"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StatusSchema {
    /// The schema has `status.conditions`.
    pub has_conditions: bool,
    /// Other fields of the status that tell of health, as dotted paths.
    pub fields: Vec<String>,
    /// The types of the conditions that columns show.
    pub printed_conditions: Vec<String>,
    /// The fields that columns show under a heading such as `Status`, as dotted paths.
    pub printed_fields: Vec<String>,
    /// The status of an object that no controller has seen.
    pub default: Value,
}

impl StatusSchema {
    /// What a CRD promises for one of its versions, or for its first if it lacks that one.
    pub fn of_crd(crd: &Value, version: &str) -> Self {
        let versions = items(crd, "/spec/versions");
        let served = versions.iter().find(|it| it["name"] == version);
        let served = served.or(versions.first()).unwrap_or(&Value::Null);
        // The fallbacks are where `apiextensions.k8s.io/v1beta1` keeps these.
        let of_version = |own, shared| served.pointer(own).or_else(|| crd.pointer(shared));
        let root = of_version("/schema/openAPIV3Schema", "/spec/validation/openAPIV3Schema");
        let columns = of_version("/additionalPrinterColumns", "/spec/additionalPrinterColumns");

        let mut status_schema =
            Self::of_status(&root.unwrap_or(&Value::Null)["properties"]["status"]);
        for column in columns.and_then(Value::as_array).into_iter().flatten() {
            status_schema.add_column(column);
        }
        status_schema
    }

    /// As [`Self::of_crd`], without columns; `None` if the OpenAPI document lacks the kind.
    pub fn of_openapi(document: &Value, group: &str, version: &str, kind: &str) -> Option<Self> {
        schema::of_status(document, group, version, kind).map(Self::of_status)
    }

    fn of_status(schema: &Value) -> Self {
        let properties = schema["properties"].as_object().into_iter().flatten();
        let telling = properties.filter(|(name, schema)| general::tells_of_health(name, schema));
        Self {
            has_conditions: schema["properties"]["conditions"].is_object(),
            fields: telling.map(|(name, _)| name.clone()).collect(),
            default: schema["default"].clone(),
            ..Self::default()
        }
    }

    fn add_column(&mut self, column: &Value) {
        let path = column["jsonPath"].as_str().unwrap_or_else(|| text(column, "/JSONPath"));
        let Some(path) = path.strip_prefix(".status.") else { return };

        // As in `conditions[?(@.type=="Ready")].status`.
        if let Some(filter) = path.strip_prefix("conditions[?(@.type") {
            let name = filter.split(['"', '\'']).nth(1).filter(|_| filter.ends_with(".status"));
            self.printed_conditions.extend(name.map(String::from));
        } else if !path.contains('[') && HEADINGS.contains(&&*text(column, "/name").to_lowercase())
        {
            self.printed_fields.push(path.into());
        }
    }
}
