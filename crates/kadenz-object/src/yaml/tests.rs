//! Reading and writing YAML.

use std::process::Command;

use serde_json::{Value, json};

use crate::yaml;

const SCALARS: &[(&str, &str)] = &[
    ("0644", "420"),
    ("0o17", "15"),
    ("-0x1F", "-31"),
    ("0b101", "5"),
    ("089", "89"),
    ("1_000", "1000"),
    ("+7", "7"),
    ("1000000", "1000000"),
    ("1e3", "1000"),
    ("1.0", "1"),
    ("1.10", "1.1"),
    (".5", "0.5"),
    ("-9223372036854775808", "-9223372036854775808"),
    ("yes", "true"),
    ("N", "false"),
    ("Off", "false"),
    ("yEs", r#""yEs""#),
    ("~", "null"),
    ("", "null"),
    ("'no'", r#""no""#),
    ("!!str 5", r#""5""#),
    ("!!int '5'", "5"),
    ("!!binary aGk=", r#""hi""#),
    ("1:30", r#""1:30""#),
    ("1.2.3", r#""1.2.3""#),
    ("2001-12-14", r#""2001-12-14""#),
    ("1e999", r#""1e999""#),
    ("0x", r#""0x""#),
    ("+inf", r#""+inf""#),
    ("._5", r#""._5""#),
    ("_1", r#""_1""#),
    ("{on: a, 0x10: b, 1.50: c}", r#"{"true": "a", "16": "b", "1.5": "c"}"#),
    ("{a: 1, a: 2}", r#"{"a": 2}"#),
    ("[&x {a: 1}, *x]", r#"[{"a": 1}, {"a": 1}]"#),
    ("{<<: {a: 1, b: 1}, a: 2}", r#"{"a": 2, "b": 1}"#),
    ("{a: 2, <<: {a: 1}}", r#"{"a": 1}"#),
    ("{<<: [{a: 1}, {a: 2, b: 2}]}", r#"{"a": 1, "b": 2}"#),
    ("{'<<': 1}", r#"{"<<": 1}"#),
];

#[test]
fn values_read_as_kubernetes_reads_them() {
    for (written, expected) in SCALARS {
        let expected: Value = serde_json::from_str(expected).unwrap();
        assert_eq!(yaml::value(&format!("v: {written}\n")).unwrap()["v"], expected, "{written}");
    }
}

#[test]
fn kubectl_reads_the_same_values() {
    let items: String = SCALARS.iter().map(|(written, _)| format!("- {written}\n")).collect();
    let text = format!("apiVersion: a.example/v1\nkind: A\nmetadata: {{name: a}}\nspec:\n{items}");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.yaml"), &text).unwrap();
    let output = Command::new("kubectl")
        .args(["label", "--local", "-f", "a.yaml", "a=b", "-o", "json"])
        .current_dir(folder.path())
        .env("KUBECONFIG", folder.path().join("none"))
        .output()
        .expect("kubectl must be on PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let theirs: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(yaml::value(&text).unwrap()["spec"], theirs["spec"]);
}

#[test]
fn nodes_keep_their_text_and_place_and_notice_repeated_keys() {
    let node = yaml::document("a: 1\nb:\n  - 1.10\na: 0644\nc:\n").unwrap();
    let item = &node.get("b").unwrap().as_list().unwrap()[0];
    assert_eq!((item.text(), item.line, item.column), (Some("1.10"), 3, 5));
    let (key, value) = &node.as_map().unwrap()[0];
    assert_eq!((key.line, key.repeats, value.text()), (4, Some(1), Some("0644")));
    assert_eq!(node.get("c").unwrap().text(), Some(""));
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let (clean, windows) = ("a: |\n  é😀\n  b\n", "a: |\r\n  é😀\r\n  b\r\n");
    let marked = format!("\u{FEFF}{windows}");
    for text in [windows, &marked] {
        let little = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes().to_vec(), little, big] {
            assert_eq!(yaml::decode(&bytes).unwrap(), clean);
        }
        assert_eq!(yaml::value(text).unwrap(), json!({"a": "é😀\nb\n"}));
    }
    assert_eq!(yaml::decode(b"a: 1\nb: caf\xE9\n").unwrap_err().line, Some(2));
    assert!(yaml::decode(b"\xFF\xFEa\0b").is_err());
}

#[test]
fn bad_yaml_is_refused_with_its_line() {
    let deep = format!("a: 1\nb: {}", "[".repeat(150) + &"]".repeat(150));
    let by_alias = format!("a: &a {0}1{1}\nb: {0}*a{1}", "[".repeat(60), "]".repeat(60));
    let level = |n: usize| format!(", &a{} [{}]", n + 1, format!("*a{n}, ").repeat(9));
    let bomb = format!("#\n[&a0 x{}]", (0..30).map(level).collect::<String>());
    for (text, message) in [
        ("a: 1\nb: c: d\n", "invalid YAML"),
        ("a: 1\nb: *nothing\n", "invalid YAML"),
        ("a: 1\nb: &b [*b]\n", "its own anchor"),
        ("a: 1\nb: {{x}}\n", "a key must be text"),
        ("a: 1\n<<: 3\n", "takes a map"),
        ("a: 1\nb: !!int x\n", "!!int"),
        ("a: 1\n\0b: 2\n", "NUL"),
        ("a: 1\n--- {b: 2}\n", "a second one"),
        (&deep, "100 levels"),
        (&by_alias, "100 levels"),
        (&bomb, "aliases expand"),
    ] {
        let problem = yaml::value(text).unwrap_err();
        assert!(problem.message.contains(message) && problem.line == Some(2), "{text}: {problem}");
    }
}

#[test]
fn a_manifest_gives_its_objects_with_their_lines() {
    let text = "---\n# none\n---\nkind: A\n-----\nkind: List\nitems:\n- kind: B\n---kind: C\n---\n\
                kind: List\n--- # last\nkind: AllowList\n";
    let found = yaml::objects(text).unwrap();
    let found: Vec<_> =
        found.iter().map(|(line, v)| (*line, v["kind"].as_str().unwrap())).collect();
    assert_eq!(found, [(4, "A"), (8, "B"), (9, "C"), (13, "AllowList")]);
    let problem = yaml::objects("kind: A\n----\nhunter2\n").unwrap_err();
    assert_eq!(problem.to_string(), "line 3: expected a Kubernetes object, found text");
}

#[test]
fn written_yaml_has_sorted_keys_and_keeps_spellings() {
    let node = yaml::document("{b: [1.10, {z: 0644, a: []}, [x]], a: {c: 'no', d: ~}}").unwrap();
    assert_eq!(
        node.to_yaml(),
        "a:\n  c: \"no\"\n  d: null\nb:\n- 1.10\n- a: []\n  z: 0644\n- - x\n"
    );
    assert_eq!(node.to_json(), r#"{"a":{"c":"no","d":null},"b":[1.10,{"a":[],"z":420},["x"]]}"#);
}

#[test]
fn a_key_too_long_for_the_simple_form_reads_back() {
    let value = json!([{"k".repeat(2000): {"a": [1]}, "z": 1}]);
    assert_eq!(yaml::value(&yaml::Node::from(&value).to_yaml()).unwrap(), value);
}

#[test]
fn a_long_line_is_written_as_one_line() {
    let value = json!({"a": "word ".repeat(40) + "end"});
    assert_eq!(yaml::to_string(&value).unwrap().lines().count(), 1);
}
