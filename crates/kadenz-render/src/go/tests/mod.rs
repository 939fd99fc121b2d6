//! Go templates, tested from their text to their output.

mod conformance;
mod helm;
mod keys;
mod limits;
mod references;

use std::collections::BTreeMap;

use kadenz_object::Problem;
use serde_json::{Value, json};

use super::{Options, expand, render};
use crate::{Context, Output, Param};

fn data() -> Value {
    json!({
        "Name": "demo",
        "Params": {
            "COUNT": "3",
            "OFF": "false",
            "NONE": null,
            "LIST": ["a", 2, {"k": "v"}],
            "MAP": {"big": 999_999, "small": 8080, "inner": {"x": 0.5}},
        },
    })
}

fn run(template: &str) -> Result<Output, Problem> {
    render("t.yaml", template, &data(), Options::default())
}

fn text(template: &str) -> String {
    run(template).unwrap_or_else(|problem| panic!("{template}: {problem}")).text
}

fn problem(template: &str) -> Problem {
    match run(template) {
        Ok(output) => panic!("{template:.200} gave {:.200}", output.text),
        Err(problem) => problem,
    }
}

#[test]
fn sprig_2_and_kudo_win_where_helm_differs() {
    for (template, expected) in [
        ("{{ toYaml .Params.MAP.inner }}", "x: 0.5\n"),
        (r#"{{ int "010" }} {{ int "0x10" }} {{ int "1.0" }}"#, "10 0 0"),
        (r#"{{ semverCompare "^0.1.0" "0.2.0" }}"#, "true"),
        (r#"{{ semverCompare "!=1.2.3" "1.3.0-rc" }}"#, "true"),
        (r#"{{ semverCompare "1.2" "1.2.5" }} {{ semverCompare ">1" "1.5.0" }}"#, "false true"),
        (r#"{{ camelcase "GO_PATH" }}"#, "GoPath"),
    ] {
        assert_eq!(text(template), expected, "{template}");
    }
}

#[test]
fn a_whole_number_in_a_parameter_prints_as_one_and_is_still_a_float() {
    let data = json!({"N": [1_000_000, -9_007_199_254_740_993_i64, 1_000_000.5]});
    for (template, expected) in [
        ("{{ .N }}", "[1000000 -9007199254740993 1.0000005e+06]"),
        (
            r#"{{ first .N | quote }} {{ join "," .N }}"#,
            r#""1000000" 1000000,-9007199254740993,1.0000005e+06"#,
        ),
        (r#"{{ $n := first .N }}{{ printf "%v %d %.1f" $n $n $n }}"#, "1000000 1000000 1000000.0"),
        ("{{ initial .N | toJson }}", "[1000000,-9007199254740993]"),
        (
            "{{ $n := first .N }}{{ kindOf $n }} {{ eq $n 1e6 }} {{ has 1e6 .N }}",
            "float64 true true",
        ),
        ("{{ first .N | float64 }}", "1e+06"),
    ] {
        let output = render("t.yaml", template, &data, Options::default()).unwrap();
        assert_eq!(output.text, expected, "{template}");
    }
}

#[test]
fn errors_give_the_line_the_name_and_a_hint() {
    for (template, line, message, hint) in [
        (
            "a\n\n{{ .Params.CUONT }}",
            3,
            r#".Params.CUONT: map has no entry for key "CUONT""#,
            "`COUNT`",
        ),
        ("a\r\n{{ list 1\r\n $.name }}", 3, r#"$.name: map has no entry"#, "`Name`"),
        ("{{ define \"x\" }}\n{{ .Nme }}{{ end }}\n{{ template \"x\" . }}", 2, "Nme", "`Name`"),
        (
            "{{ range until 1 }}\n{{ .Params.X }}{{ end }}",
            2,
            "an integer has no field",
            "`$.Params`",
        ),
        ("{{ if false }}\n{{ qoute 1 }}{{ end }}", 2, "function `qoute` is not defined", "`quote`"),
        ("{{ $count := 1 }}\n{{ $cuont }}", 2, "undefined variable `$cuont`", "`$count`"),
        ("{{ if 1 }}{{ $x := 1 }}{{ end }}{{ $x }}", 1, "undefined variable `$x`", ""),
        ("\n{{ until .Params.COUNT }}", 2, "until: argument 1 must be an integer", "`int`"),
        ("{{ trunc 1 }}", 1, "trunc: takes 2 arguments, not 1", ""),
        ("{{ template \"absent\" }}", 1, "template `absent` is not defined", "rendered alone"),
        ("{{ getHostByName \"localhost\" }}", 1, "`getHostByName` is refused", "no network"),
        ("{{ env \"HOME\" }}", 1, "`env` is not defined", "no environment"),
        ("{{ base \"a/b\" }}", 1, "`base` is not defined", "no environment"),
        ("{{ include \"a\" . }}", 1, "`include` is not defined", "Helm"),
        ("\n{{ fail \"set SIZE\" }}", 2, "fail: set SIZE", ""),
        ("{{ b64dec \"/+8=\" }}", 1, "not UTF-8", "`b64enc`"),
        ("a\n{{ if 1 }}\n{{ with 1 }}{{ end }}", 2, "this `if` has no `{{ end }}`", ""),
        ("a\n{{- end }}\nb", 2, "unexpected `end`", ""),
        ("{{ if 1 }}{{ else }}\n{{ else }}{{ end }}", 2, "unexpected `else`", ""),
        ("\n{{ .Name }", 2, "unclosed action", "`}}`"),
        ("\n{{ }}", 2, "empty command", ""),
        ("{{ break }}", 1, "outside a `range`", ""),
        ("{{ define \"a\" }}1{{ end }}\n{{ define \"a\" }}2{{ end }}", 2, "defined twice", ""),
    ] {
        let problem = problem(template);
        assert_eq!(
            (problem.file.as_deref(), problem.line),
            (Some("t.yaml"), Some(line)),
            "{problem}"
        );
        assert!(problem.message.contains(message), "{template}: {problem}");
        assert!(problem.hint.as_deref().unwrap_or("").contains(hint), "{template}: {problem:?}");
    }
}

#[test]
fn errors_never_quote_a_value() {
    for call in [
        "until $s",
        "len $s | upper",
        "eq $s 1",
        "index $s $s",
        "semver $s",
        "semverCompare $s \"1\"",
        "regexFind $s $s",
        "urlParse $s",
        "decryptAES $s $s",
        "genPrivateKey $s",
        "genSelfSignedCert $s (list $s) nil 1",
        "$s.field",
    ] {
        let problem = problem(&format!("{{{{ $s := \"(hunter2%\" }}}}{{{{ {call} }}}}"));
        assert!(!format!("{problem:?}").contains("hunter2"), "{problem:?}");
    }
}

#[test]
fn a_render_is_repeatable_until_chance_or_the_clock_is_used() {
    for (action, repeatable) in [
        ("sha256sum .Name", true),
        ("date \"2006\" 0", true),
        ("toDate \"2006\" \"2020\" | unixEpoch", true),
        ("if false }}{{ uuidv4 }}{{ end", true),
        ("or 1 now", true),
        ("$_ := now", false),
        ("date \"2006\" \"not a time\"", false),
        ("ago 0", false),
        ("randAlphaNum 1", false),
        ("randAscii 1", false),
        ("uuidv4", false),
        ("shuffle \"ab\"", false),
        ("encryptAES \"k\" \"v\"", false),
        ("genPrivateKey \"ecdsa\"", false),
        ("genCA \"ca\" 1", false),
    ] {
        let output = run(&format!("{{{{ {action} }}}}"));
        assert_eq!(output.map(|output| output.repeatable), Ok(repeatable), "{action}");
    }
}

#[test]
fn expanded_files_read_the_environment_that_they_are_given() {
    let environment = BTreeMap::from([("WHO".to_owned(), "me".to_owned())]);
    for (template, expected) in [
        (r#"{{ env "WHO" }}|{{ env "PATH" | default "unset" }}"#, "me|unset"),
        (r#"{{ expandenv "$WHO ${WHO}x $WHOx $1 $ 5$" }}"#, "me mex   $ 5$"),
        (r#"{{ base "a/b/" }} {{ base "" }} {{ dir "a/b/c" }} {{ dir "a" }}"#, "b . a/b ."),
        (r#"{{ clean "/../a//b/../c" }} {{ clean "a/../.." }}"#, "/a/c .."),
        (r#"{{ ext "a.b/c.tar.gz" }} {{ ext "a.b/c" }}{{ isAbs "/a" }}"#, ".gz true"),
    ] {
        assert_eq!(expand("t.yaml", template, &environment).as_deref(), Ok(expected));
    }
}

#[test]
fn only_array_and_map_parameters_are_parsed() {
    use kadenz_api::ParameterType::{Array, Boolean, Map};
    let params = [("ON", "false", Boolean), ("LIST", "[1, a]", Array), ("MAP", "", Map)];
    let params = params.map(|(name, text, kind)| (name.to_owned(), Param::new(text, kind)));
    let context = Context { params: params.into(), ..Context::default() };
    let template = "{{ range .Params }}{{ kindOf . }} {{ end }}{{ first .Params.LIST | kindOf }}";
    let output = crate::render("t.yaml", template, &context).map(|output| output.text);
    assert_eq!(output.as_deref(), Ok("slice invalid string float64"));
}
