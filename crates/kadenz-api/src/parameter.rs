//! Parameters that a package declares.

use serde::{Deserialize, Serialize};

use crate::wire::api_struct;

api_struct! {
    /// A value that users of a package may set.
    pub struct Parameter {
        pub name: String,
        pub display_name: String,
        pub description: String,
        /// The default as text; arrays and maps are YAML.
        pub default: Option<String>,
        /// The plan that a change of this parameter runs.
        pub trigger: String,
        /// `string` (or absent), `integer`, `number`, `boolean`, `array` or `map`.
        #[serde(rename = "value-type")]
        #[schemars(with = "Option<String>")]
        pub value_type: Option<ParameterType>,
        pub required: Option<bool>,
        pub immutable: Option<bool>,
        /// The values allowed.
        #[serde(rename = "enum")]
        pub allowed: Option<Vec<String>>,
        /// The value is kept in a Secret, never in an Instance.
        pub secret: bool,
    }
}

impl Parameter {
    pub fn kind(&self) -> ParameterType {
        self.value_type.unwrap_or_default()
    }

    pub fn is_required(&self) -> bool {
        self.required == Some(true)
    }

    pub fn is_immutable(&self) -> bool {
        self.immutable == Some(true)
    }
}

/// The type of a parameter. A name that is not listed here reads as `string`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ParameterType {
    Integer,
    Number,
    Boolean,
    Array,
    Map,
    #[default]
    #[serde(other)]
    String,
}

impl ParameterType {
    /// The name that `params.yaml` uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Array => "array",
            Self::Map => "map",
            Self::String => "string",
        }
    }
}

/// Reads the value of a boolean parameter.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}
