//! What a Go template is found to read.

use crate::references::{References, of};

fn read(template: &str) -> References {
    of("t.yaml", template).unwrap_or_else(|problem| panic!("{template}: {problem}"))
}

#[test]
fn parameters_are_followed_through_blocks_and_variables() {
    for (template, names, all) in [
        (
            "{{ if .Params.A }}{{ .Params.B.x }}{{ else }}{{ 1 | add $.Params.C }}{{ end }}",
            "A B C",
            false,
        ),
        ("{{ with .Params }}{{ .A }}{{ else }}{{ .Params.B }}{{ end }}", "A B", false),
        (
            "{{ range $v := .Params.A }}{{ .Params.X }}{{ $v.Y }}{{ $.Params.B }}{{ end }}",
            "A B",
            false,
        ),
        ("{{ $p := .Params }}{{ $p.A }}{{ (.Params).B }}", "A B", false),
        (r#"{{ index .Params "a-b" }}{{ index . "Params" "c" 0 }}"#, "a-b c", false),
        (r#"{{ define "t" }}{{ .A }}{{ $.B }}{{ end }}{{ template "t" .Params }}"#, "A B", false),
        (
            r#"{{ define "t" }}{{ .Params.A }}{{ end }}{{ template "t" . }}{{ template "t" 1 }}"#,
            "A",
            false,
        ),
        (r#"{{ hasKey .Params "A" }}"#, "", false),
        ("{{ range .Params }}{{ end }}", "", true),
        ("{{ .Params | toYaml }}", "", true),
        ("{{ index .Params .Params.A }}", "A", true),
    ] {
        let found = read(template);
        assert_eq!(Vec::from_iter(found.params).join(" "), names, "{template}");
        assert_eq!(found.all_params, all, "{template}");
    }
}

#[test]
fn lines_and_pipes_are_recorded() {
    let found = read("{{ .Pipes.key }}\n{{ .Params.A }}\n{{ .Params.A }}");
    assert_eq!(found.param_lines["A"], 2);
    assert_eq!(Vec::from_iter(found.pipes), ["key"]);
}

#[test]
fn an_output_is_safe_only_behind_a_test() {
    for (template, safe) in [
        ("{{ .Deps.db.uri }}", false),
        (r#"{{ index .Deps "db" "uri" }}"#, false),
        (r#"{{ if hasKey .Deps "db" }}{{ .Deps.db.uri }}{{ end }}"#, true),
        (r#"{{ if hasKey .Deps "db" }}{{ else }}{{ .Deps.db.uri }}{{ end }}"#, false),
        (r#"{{ if hasKey .Deps "other" }}{{ .Deps.db.uri }}{{ end }}"#, false),
        (r#"{{ with index .Deps "db" }}{{ .uri }}{{ end }}"#, true),
        (r#"{{ if and 1 (eq .Params.DB "true") }}{{ .Deps.db.uri }}{{ end }}"#, true),
        // The first fails on the absent key, and in the second the string "false" is true.
        ("{{ if .Deps.db }}{{ .Deps.db.uri }}{{ end }}", false),
        ("{{ if .Params.DB }}{{ .Deps.db.uri }}{{ end }}", false),
    ] {
        let outputs = read(template).outputs;
        assert!(outputs.iter().any(|r| r.dependency == "db" && r.output.as_deref() == Some("uri")));
        assert_eq!(outputs.iter().all(|r| r.is_safe("DB")), safe, "{template}");
    }
}
