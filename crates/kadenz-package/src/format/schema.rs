//! JSON Schemas of `operator.yaml`, `params.yaml` and environments, for editors.

use serde_json::{Map, Value, json};

use super::shape::{self, Shape};

/// The schema of `operator.yaml`.
pub fn operator_schema() -> Value {
    document("operator.yaml", shape::OPERATOR)
}

/// The schema of `params.yaml`.
pub fn params_schema() -> Value {
    document("params.yaml", shape::PARAMS)
}

/// The schema of a file of `environments/`.
pub fn environment_schema() -> Value {
    let mut schema = document("An environment", shape::ENVIRONMENT);
    schema["definitions"] = json!({"overrides": describe(shape::OVERRIDES)});
    schema
}

fn document(file: &str, shape: Shape) -> Value {
    let mut schema = describe(shape);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!(format!("{file} of a kadenz package"));
    schema
}

fn describe(shape: Shape) -> Value {
    match shape {
        Shape::Text => json!({"type": ["string", "number", "boolean", "null"]}),
        Shape::Written | Shape::Passed => json!({}),
        Shape::Data | Shape::Values => json!({"type": ["object", "null"]}),
        Shape::Removable(inner) => describe(*inner),
        Shape::Overrides => json!({"allOf": [{"$ref": "#/definitions/overrides"}]}),
        Shape::Bool => json!({"type": "boolean"}),
        Shape::Integer => json!({"type": "integer"}),
        Shape::Word(words) => json!({"enum": words}),
        Shape::Duration => json!({"type": "string", "examples": ["90s", "5m", "1h30m"]}),
        Shape::List(item) => json!({"type": ["array", "null"], "items": describe(*item)}),
        Shape::Map(item) => {
            json!({"type": ["object", "null"], "additionalProperties": describe(*item)})
        }
        Shape::Record(fields) => {
            let mut properties = Map::new();
            for field in fields {
                let mut schema = describe(field.shape);
                schema["description"] = json!(field.about);
                properties.insert(field.name.into(), schema);
            }
            let required = fields.iter().filter(|field| field.required).map(|field| field.name);
            json!({
                "type": ["object", "null"],
                "properties": properties,
                "required": required.collect::<Vec<_>>(),
                "patternProperties": {"^x-": {}},
                "additionalProperties": false,
            })
        }
    }
}
