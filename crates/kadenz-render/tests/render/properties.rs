//! Seeded properties: values survive every trip through YAML, and no input causes a panic.

use kadenz_api::ParameterType;
use kadenz_object::yaml;
use kadenz_object::yaml::Node;
use kadenz_render::{params, references, render, render_parameter};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::context;

const YAML_PIECES: &[&str] = &[
    "1.10", "1000000", "0644", "0x1F", "0o7", "0X1", "1e3", "1_0", "_", "+", "no", "Y", "null",
    "~", "<<", "=", "---", "...", "- ", ": ", ":", "? ", "#", " ", "  ", "\n", "\r", "\t", "'",
    "\"", "\\", "[", "]", "{", "}", ",", "&a ", "*a", "!!int ", "|", ">", "%", "a", "é", "😀",
    "\u{85}", "\u{2028}", "\u{FEFF}", "\u{7f}", "\u{a0}", "\0", "{{Name}}",
];

const TEMPLATE_PIECES: &[&str] = &[
    "{{",
    "}}",
    "{{~",
    "~}}",
    "{",
    "}",
    "{{#if Name}}",
    "{{/if}}",
    "{{else}}",
    "{{else if 1}}",
    "{{#each Params as |a b|}}",
    "{{/each}}",
    "{{{{raw}}}}",
    "{{{{/raw}}}}",
    "{{!",
    "--",
    "(",
    ")",
    "[",
    "]",
    "\"",
    "'",
    "\\",
    " ",
    "\n",
    "add ",
    "lookup ",
    "this",
    "../",
    "@",
    "key",
    ".",
    "a",
    "1",
    "é",
    "=",
    "^",
    "Params",
    "{{Name}}",
];

fn joined(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

fn text() -> impl Strategy<Value = String> {
    prop_oneof![8 => joined(YAML_PIECES, 5), 2 => any::<String>(), 1 => "[a ]{1100}"]
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        6 => text().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<i32>().prop_map(|n| json!(f64::from(n) + 0.25)),
        1 => any::<Option<bool>>().prop_map(|flag| json!(flag)),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(joined(YAML_PIECES, 4), inner, 0..4)
                .prop_map(|map| json!(map)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_reads_back(value in value()) {
        let node = Node::from(&value);
        for written in [node.to_yaml(), node.to_json(), yaml::to_string(&value).unwrap()] {
            prop_assert_eq!(yaml::value(&written), Ok(value.clone()), "{}", written);
        }
    }

    #[test]
    fn any_yaml_is_refused_with_a_line_or_is_stable_once_written(text in joined(YAML_PIECES, 12)) {
        match yaml::document(&text) {
            Ok(node) => {
                let written = node.to_yaml();
                prop_assert_eq!(yaml::document(&written).unwrap().to_yaml(), written);
            }
            Err(problem) => prop_assert!(problem.line.is_some()),
        }
    }

    #[test]
    fn text_reaches_a_child_and_an_object_unchanged(text in text()) {
        let context = context(&[("X", ParameterType::String, &text)]);
        let file = render("p.hbs", "X: {{quote Params.X}}\n", &context).unwrap().text;
        prop_assert_eq!(&params::read_file(&file).unwrap()["X"], &text);
        prop_assert_eq!(&yaml::objects(&file).unwrap(), &[(1, json!({"X": text}))]);
        prop_assert_eq!(&render_parameter(&json!("{{Params.X}}"), &context).unwrap(), &text);
        let nested = render_parameter(&json!(["<{{Params.X}}>"]), &context).unwrap();
        prop_assert_eq!(yaml::value(&nested).unwrap(), json!([format!("<{text}>")]));
    }

    #[test]
    fn a_structure_reaches_a_grandchild_unchanged(value in value(), number in "[0-9]{1,7}(\\.[0-9]0)?") {
        let mut text = format!("[{number}, {}]", Node::from(&value).to_json());
        for template in ["X: {{toJson Params.X}}", "X:{{nindent 2 (toYaml Params.X)}}"] {
            let context = context(&[("X", ParameterType::Array, &text)]);
            let file = render("p.hbs", template, &context).unwrap().text;
            let passed = params::read_file(&file).unwrap().remove("X").unwrap();
            prop_assert_eq!(yaml::value(&passed).unwrap(), json!([yaml::value(&number).unwrap(), value]));
            if template.contains("toYaml") {
                prop_assert!(passed.starts_with(&format!("- {number}\n")), "{}", passed);
            }
            text = format!("- {number}\n{}", passed.split_once('\n').unwrap().1);
        }
    }

    #[test]
    fn any_template_renders_or_is_refused_with_its_file(text in joined(TEMPLATE_PIECES, 10)) {
        let rendered = render("t.hbs", &text, &context(&[("X", ParameterType::Integer, "1")]));
        prop_assert!(rendered.is_err() || references::of("t.hbs", &text).is_ok());
        if let Err(problem) = rendered {
            prop_assert_eq!(problem.file.as_deref(), Some("t.hbs"));
        }
    }
}
