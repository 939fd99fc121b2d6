//! A template that runs away gets an error, and the process lives.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{problem, run, text};
use crate::go::{functions, references};

#[test]
fn runaway_templates_are_refused() {
    let doubled = "{{ $l := list 1 }}{{ range 100 }}{{ $l = list $l $l }}{{ end }}";
    let cycle = r#"{{ $d := dict }}{{ $_ := set $d "self" $d }}"#;
    for (template, message) in [
        ("{{ range 9000000000000 }}{{ end }}", "steps"),
        ("{{ $l := until 9999 }}{{ range $l }}{{ range $l }}{{ end }}{{ end }}", "steps"),
        (r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#, "levels deep"),
        ("{{ until 9000000000000 }}", "would count more"),
        ("{{ untilStep -9223372036854775807 9223372036854775807 1 }}", "would count more"),
        (r#"{{ repeat 9000000000000000000 "abc" }}"#, "MiB of text"),
        (r#"{{ indent 9000000000000 "a" }}"#, "MiB of text"),
        (r#"{{ repeat 99999 "\n" | indent 99999 }}"#, "MiB of text"),
        (r#"{{ $s := repeat 99999 "a" }}{{ replace "a" $s $s }}"#, "MiB of text"),
        (r#"{{ $s := repeat 99999 "a" }}{{ wrapWith 1 $s $s }}"#, "MiB of text"),
        (r#"{{ $s := repeat 99999 "a" }}{{ join $s (until 9999) }}"#, "MiB of text"),
        (r#"{{ $s := repeat 99999 "a" }}{{ regexReplaceAllLiteral "a" $s $s }}"#, "MiB of text"),
        (r#"{{ $s := repeat 99999 "a" }}{{ range 9999 }}{{ $s }}{{ end }}"#, "MiB of text"),
        (r#"{{ regexReplaceAll ".+" (repeat 99999 "a") (repeat 9999 "$0") }}"#, "MiB of data"),
        (r#"{{ $s := "a" }}{{ range 99 }}{{ $s = cat $s $s }}{{ end }}"#, "MiB of"),
        ("{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}", "MiB of data"),
        ("{{ $l := list }}{{ range 99999 }}{{ $l = list $l }}{{ end }}", "levels deep"),
        ("{{ randAlpha 9000000000000 }}", "MiB of text"),
        (r#"{{ printf "%999999999999d" 1 }}"#, "width"),
        (r#"{{ regexMatch "((a{999}){999}){999}" "a" }}"#, "too large"),
        (r#"{{ range 99 }}{{ genPrivateKey "ecdsa" }}{{ end }}"#, "keys"),
        (&format!("{doubled}{{{{ toYaml $l }}}}"), "MiB of data"),
        (&format!("{doubled}{{{{ deepEqual $l $l }}}}"), "MiB of data"),
        (&format!("{cycle}{{{{ $d }}}}"), "levels deep"),
        (&format!("{cycle}{{{{ toJson $d }}}}"), "levels deep"),
        (&format!("{cycle}{{{{ deepCopy $d }}}}"), "levels deep"),
        (&format!("{cycle}{{{{ merge $d $d }}}}"), "levels deep"),
        (&"{{ if 1 }}".repeat(50_000), "levels deep"),
        (&format!("{{{{ {}1{} }}}}", "(".repeat(50_000), ")".repeat(50_000)), "depth"),
        (&format!("{{{{ if 0 }}}}{}{{{{ end }}}}", "{{ else if 0 }}".repeat(50_000)), "branches"),
        (&"{{ block \"a\" 1 }}".repeat(50), "levels deep"),
        (&"{{ 1234567890 }}".repeat(100_000), "MiB of actions"),
    ] {
        let problem = problem(template);
        assert!(problem.message.contains(message), "{template:.200}: {problem}");
    }
}

#[test]
fn the_deepest_templates_and_values_fit_the_stack() {
    let parentheses = format!("{}1{}", "(add ".repeat(95), ")".repeat(95));
    let recursion = format!(
        r#"{{{{ define "a" }}}}{{{{ range 1 }}}}{{{{ {parentheses} }}}}{{{{ template "a" }}}}{{{{ end }}}}{{{{ end }}}}{{{{ template "a" }}}}"#
    );
    assert!(problem(&recursion).message.contains("levels deep"));

    let branches =
        format!("{{{{ if 0 }}}}{}{{{{ else }}}}z{{{{ end }}}}", "{{ else if 0 }}".repeat(500));
    assert_eq!(text(&branches), "z");
    assert!(references("t.yaml", &branches).is_ok());

    let chain = r#"{{ $d := dict }}{{ range 100000 }}{{ $d = dict "next" $d }}{{ end }}dropped"#;
    assert_eq!(text(chain), "dropped");
}

/// A panic is caught, and reported as a bug.
fn survives(template: &str) -> bool {
    let bug = |problem: kadenz_object::Problem| problem.message.contains("a bug in kadenz");
    !run(template).is_err_and(bug) && !references("t.yaml", template).is_err_and(bug)
}

const PIECES: &[&str] = &[
    "{{",
    "{{",
    "{{- ",
    "}}",
    "}}",
    " -}}",
    " ",
    "if ",
    "else ",
    "end",
    "range ",
    "with ",
    "define ",
    "block ",
    "template ",
    "\"a\"",
    "\"",
    "'",
    "`",
    "\\",
    "/*",
    "*/",
    "(",
    ")",
    "|",
    "$x",
    ":=",
    "=",
    ",",
    ".",
    ".Params",
    "é",
    "1",
    "0x",
    "-",
    "\n",
    "nil",
    "index ",
    "\\u",
    "\\x",
];

const ARGUMENTS: &[&str] = &[
    "0",
    "1",
    "-1",
    "5",
    "8",
    "9223372036854775807",
    "-9223372036854775807",
    "1e308",
    "nil",
    "true",
    r#""""#,
    r#""é""#,
    r#""éa éB_é 1.2-é%é""#,
    r#""%[é]*.*d%.9999g%""#,
    r#""\\Qé[\\p{é\\""#,
    r#""2006-01-02 .000 Z07:00é__2""#,
    r#""1.x.é - 2""#,
    r#""9999999999h""#,
    r#"(b64dec "/+8=")"#,
    ".Params.LIST",
    ".Params.MAP",
    "(list)",
    "(toDate \"2006\" \"9999\")",
    "(semver \"1\")",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_text_panics(pieces in prop::collection::vec(select(PIECES), 0..12)) {
        let text = pieces.concat();
        prop_assert!(survives(&text));
        let action = format!("{{{{{text}}}}}");
        prop_assert!(survives(&action));
    }

    #[test]
    fn no_call_panics(
        name in select(functions::names().filter(|name| !name.starts_with("gen")).collect::<Vec<_>>()),
        arguments in prop::collection::vec(select(ARGUMENTS), 3),
    ) {
        for count in 1..=3 {
            let call = format!("{{{{ {name} {} }}}}", arguments[..count].join(" "));
            prop_assert!(survives(&call), "{}", call);
        }
    }
}
