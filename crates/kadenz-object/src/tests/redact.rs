use super::object;
use crate::redact::{Redactor, strip_values};

#[test]
fn a_secret_is_hidden_in_each_form_that_programs_quote() {
    for (secret, message, expected) in [
        ("hunter2", "a hunter2 b aHVudGVyMg== c", "a [redacted] b [redacted] c"),
        ("a\"b<c", r#"a\"b<c a\"b\u003cc"#, "[redacted] [redacted]"),
        ("ab\x01cd", r"ab\x01cd", "[redacted]"),
        ("first line\n  second line\n", "near second line", "near [redacted]"),
        (
            "db: {password: hunter2, tls: true}",
            "password hunter2 is true",
            "password [redacted] is true",
        ),
        ("abc", "abc", "abc"),
    ] {
        let mut redactor = Redactor::default();
        redactor.add(secret);
        assert_eq!(redactor.redact(message), expected);
    }
}

#[test]
fn overlapping_values_of_a_secret_are_hidden_whole() {
    let mut redactor = Redactor::default();
    redactor.add_object(&object(
        "v1 Secret",
        "data: {a: aHVudGVyMg==}, stringData: {b: ter2-more, c: 123456}",
    ));
    redactor.add_object(&object("v1 ConfigMap", "data: {a: public}"));
    assert_eq!(redactor.redact("public hunter2-more 123456"), "public [redacted] [redacted]");
    assert_eq!(format!("{redactor:?}"), "Redactor { .. }");
}

#[test]
#[rustfmt::skip]
fn stripping_keeps_paths_and_causes() {
    for (message, expected) in [
        (r#"Secret "s" is invalid: [type: Invalid value: "x": field is immutable, data[k]: Required value]"#,
            r#"Secret "s" is invalid: [type: Invalid value: [redacted]: field is immutable, data[k]: Required value]"#),
        (".stringData.a: expected string, got &value.valueUnstructured{Value:123}", ".stringData.a: expected string, got [redacted]"),
        ("data: Invalid value: []byte{0x68, 0x69}: bad", "data: Invalid value: [redacted]: bad"),
        ("invalid character 'h' isn't a value", "invalid character [redacted] isn't a value"),
        ("cannot unmarshal number 1234 into Go value", "cannot unmarshal number [redacted] into Go value"),
        (r#"admission webhook "w" denied the request: hunter2 is weak"#, r#"admission webhook "w" denied the request: [redacted]"#),
        ("near \"hunter2", "near [redacted]"),
    ] {
        assert_eq!(strip_values(message), expected);
    }
}

#[test]
fn a_short_value_that_may_not_be_secret_is_hidden_only_as_a_word() {
    let message = r#"got "a\"b\nline two", aHVudGVyMg==, hunter2 and line two in a template"#;
    let hidden =
        Redactor::from_iter(["a\"b\nline two", "hunter2", "temp", "a"]).redact_words(message);
    assert_eq!(hidden, r#"got "***", ***, *** and *** in a template"#);
}
