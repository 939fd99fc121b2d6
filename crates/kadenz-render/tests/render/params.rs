//! Checking parameter values, reading them from files, and passing them to children.

use kadenz_api::Parameter;
use kadenz_api::ParameterType::{Array, Boolean, Integer, Map, Number, String as Text};
use kadenz_render::{params, render, render_parameter, render_value};
use serde_json::json;

use crate::context;

fn declared(fields: serde_json::Value) -> Parameter {
    serde_json::from_value(fields).unwrap()
}

#[test]
fn values_must_fit_their_type() {
    for (kind, good, bad) in [
        (Integer, &["", "-3", "+3", "0644"][..], &["1.0", "0x1", " 1", "9223372036854775808"][..]),
        (Number, &["1.10", "1e3", "7"], &["one", "NaN", "1,5"]),
        (Boolean, &["t", "0", "FALSE"], &["yes", "tRue"]),
        (Array, &["[a]", "- a\n", "null\n"], &["a", "{}", "[a"]),
        (Map, &["a: b", "{}"], &["a", "[]"]),
    ] {
        let parameter = declared(json!({"value-type": kind}));
        good.iter().for_each(|text| assert_eq!(params::check(&parameter, text), Ok(())));
        bad.iter().for_each(|text| assert!(params::check(&parameter, text).is_err(), "{text}"));
    }
}

#[test]
fn an_enum_suggests_a_choice_unless_the_parameter_is_secret() {
    let mut parameter = declared(json!({"name": "MODE", "enum": ["fast", "safe"]}));
    assert_eq!(
        params::check(&parameter, "Fast").unwrap_err(),
        r#"parameter MODE must be one of "fast", "safe", not "Fast"; did you mean "fast"?"#
    );
    parameter.secret = true;
    assert!(!params::check(&parameter, "Fast").unwrap_err().contains("ast"));
    parameter.value_type = Some(Integer);
    assert_eq!(params::check(&parameter, "Fast").unwrap_err(), "parameter MODE must be an integer");
}

#[test]
fn an_enum_of_lists_ignores_their_layout() {
    let parameter = declared(json!({"value-type": "array", "enum": ["- a\n"]}));
    assert!(params::check(&parameter, "[a]").is_ok() && params::check(&parameter, "[b]").is_err());
}

#[test]
fn a_parameter_file_keeps_what_was_written() {
    let read =
        params::read_file("---\nN: 1.10\nB: no\nC: ''\nD: [{b: 1000000, a: 0644}]\n").unwrap();
    assert_eq!(
        json!(read),
        json!({"N": "1.10", "B": "no", "C": "", "D": "- a: 0644\n  b: 1000000\n"})
    );
    assert!(params::read_file("# nothing\n").unwrap().is_empty());
    let problem = params::read_file("A: 1\nB:\nC: null\n").unwrap_err();
    assert_eq!(problem.to_string(), "line 2: no value is given for B, C");
    assert!(params::read_file("A=1").unwrap_err().message.contains("expected a map"));
}

#[test]
fn values_reach_a_child_unchanged() {
    let context = context(&[
        ("V", Number, "1.10"),
        ("S", Text, "no"),
        ("B", Boolean, "T"),
        ("L", Array, "[0644]"),
        ("T", Text, "{{Name}}\n---"),
    ]);
    for (value, expected) in [
        (json!("{{Params.B}}"), "T"),
        (json!("{{Params.L}}"), "[0644]"),
        (json!("v{{Params.V}}"), "v1.10"),
        (json!(3), "3"),
        (json!(null), ""),
        (json!(["{{Params.V}}", "{{Params.S}}", "{{Params.B}}"]), "- 1.10\n- \"no\"\n- true\n"),
        (json!({"a": "{{Params.L}}", "b": "{{Deps.db.host}}"}), "a:\n- 0644\nb: db.prod\n"),
        (json!({"a": "{{Params.T}}"}), "a: \"{{Name}}\\n---\"\n"),
    ] {
        assert_eq!(render_parameter(&value, &context).unwrap(), expected, "{value}");
    }
}

#[test]
fn a_rendered_value_is_a_string_unless_it_is_a_list_or_a_map() {
    let context = context(&[("N", Integer, "3"), ("E", Integer, ""), ("M", Map, "a: 1")]);
    for (text, expected) in [
        ("{{Params.N}}", json!("3")),
        ("{{Params.E}}", json!("")),
        ("{{Params.M}}", json!({"a": 1})),
        ("{{Name}}-auth", json!("shop-auth")),
        (" a ", json!(" a ")),
    ] {
        assert_eq!(render_value(text, &context).unwrap(), expected, "{text}");
    }
    let problem = render_value("{{#if false}}{{randAlphaNum 4}}{{/if}}", &context).unwrap_err();
    assert_eq!(problem.to_string(), "`randAlphaNum` cannot be used in operator.yaml");
}

#[test]
fn go_templates_get_strings_except_for_arrays_and_maps() {
    let context = context(&[("B", Boolean, "false"), ("L", Array, "[a, b]"), ("E", Map, "")]);
    let text = "{{ .Name }} {{ .Deps.db.host }} {{ if .Params.B }}true{{ end }} \
                {{ index .Params.L 1 }}{{ if .Params.E }}!{{ end }}";
    assert_eq!(render("t.yaml", text, &context).unwrap().text, "shop db.prod true b");
    assert!(render("t.yaml", "{{ .PlanName }}", &context).is_err());
}
