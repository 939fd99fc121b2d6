//! Writes `docs/crds.md` from the schemas of the CRDs.

use serde_json::Value;

use crate::markdown::{anchor, code, codes, sentences, table, text};

const INTRODUCTION: &str = "\
Every field of the CRDs that kadenz installs. [Concepts](concepts.md) says what each resource is for.
The commands write all of them. To write an Instance yourself, see
[Instances in git](bundles.md#instances-in-git). Only a driver writes a `status`.";

pub fn page(crds: &[Value]) -> String {
    let rows: Vec<_> = crds.iter().map(overview_row).collect();
    let mut blocks = vec!["# Custom resources".to_owned(), INTRODUCTION.to_owned()];
    blocks.push(table(["Kind", "`apiVersion`", "Scope", "Is"], &rows));
    blocks.extend(crds.iter().flat_map(resource));
    blocks.join("\n\n") + "\n"
}

fn kind(crd: &Value) -> &str {
    string(&crd["spec"]["names"]["kind"])
}

fn schema(crd: &Value) -> &Value {
    let [version] = list(&crd["spec"]["versions"]) else {
        panic!("this page can show only one version of {}", kind(crd));
    };
    &version["schema"]["openAPIV3Schema"]
}

fn overview_row(crd: &Value) -> [String; 4] {
    let spec = &crd["spec"];
    [
        format!("[{}](#{})", kind(crd), anchor(kind(crd))),
        code(&format!("{}/{}", string(&spec["group"]), string(&spec["versions"][0]["name"]))),
        text(string(&spec["scope"])),
        description(schema(crd)),
    ]
}

/// An object with named fields, which gets a section of its own.
struct Section<'a> {
    /// Such as `Instance.spec.policy`.
    path: String,
    schema: &'a Value,
}

/// The sections of one kind, outer objects first. Fields of one type share the first one's section.
fn resource(crd: &Value) -> Vec<String> {
    let mut sections = vec![Section { path: kind(crd).to_owned(), schema: schema(crd) }];
    let mut blocks = Vec::new();
    let mut done = 0;
    while let Some(&Section { ref path, schema }) = sections.get(done) {
        let path = path.clone();
        let fields = schema["properties"].as_object().into_iter().flatten();
        let rows: Vec<_> = fields
            .map(|(name, field)| {
                let is_required = list(&schema["required"]).iter().any(|it| it == name);
                let type_name = type_name(field, &format!("{path}.{name}"), &mut sections);
                [code(name), type_name, meaning(field, is_required)]
            })
            .collect();

        blocks.push(format!("{} {path}", if done == 0 { "##" } else { "###" }));
        blocks.push(table(["Field", "Type", "Meaning"], &rows));
        done += 1;
    }
    blocks
}

/// Such as `list of string`. An object's name links to its section, which is added if it is new.
fn type_name<'a>(schema: &'a Value, path: &str, sections: &mut Vec<Section<'a>>) -> String {
    if let Some(item) = schema.get("items") {
        return format!("list of {}", type_name(item, path, sections));
    }
    if let Some(entry) = schema.get("additionalProperties").filter(|it| it.is_object()) {
        return format!("map of {}", type_name(entry, path, sections));
    }
    if schema["properties"].as_object().is_some_and(|fields| !fields.is_empty()) {
        let is_alike = |it: &&Section| {
            ["properties", "required"].iter().all(|key| it.schema[key] == schema[key])
        };
        let known = sections.iter().find(is_alike).map(|section| anchor(&section.path));
        if known.is_none() {
            sections.push(Section { path: path.to_owned(), schema });
        }
        return format!("[object](#{})", known.unwrap_or_else(|| anchor(path)));
    }

    match (string(&schema["type"]), string(&schema["format"])) {
        (_, "date-time") => "time".into(),
        ("", _) => "any".into(),
        ("object", _) if schema["x-kubernetes-preserve-unknown-fields"] == true => {
            "free-form object".into()
        }
        (name, _) => name.into(),
    }
}

fn meaning(field: &Value, is_required: bool) -> String {
    let mut parts = vec![description(field)];
    if is_required {
        parts.push("Required".into());
    }
    let choices = codes(list(&field["enum"]).iter().filter_map(Value::as_str));
    if !choices.is_empty() {
        parts.push(format!("One of {choices}"));
    }
    if let Some(default) = field.get("default") {
        parts.push(format!("Default: {}", code(&default.to_string())));
    }
    for rule in list(&field["x-kubernetes-validations"]) {
        parts.push(format!("The server checks: {}", text(string(&rule["message"]))));
    }
    sentences(&parts)
}

/// A list or a map that has no description takes that of its entries.
fn description(schema: &Value) -> String {
    let places = [schema, &schema["items"], &schema["additionalProperties"]];
    places.iter().find_map(|it| it["description"].as_str()).map(text).unwrap_or_default()
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
