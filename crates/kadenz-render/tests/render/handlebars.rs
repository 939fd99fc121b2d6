//! Handlebars: variables, blocks, helpers, errors and limits.

use kadenz_api::ParameterType::{Array, Boolean, Integer, Map, Number, String as Text};
use kadenz_object::Problem;
use kadenz_render::{Output, Site, render};

use crate::context;

fn run(text: &str) -> Result<Output, Problem> {
    let context = context(&[
        ("COUNT", Integer, "3"),
        ("MODE", Integer, "0644"),
        ("UNSET", Integer, ""),
        ("VERSION", Number, "1.10"),
        ("OFF", Boolean, "F"),
        ("WORD", Text, "false"),
        ("TOKEN", Text, "<hunter2&\">"),
        ("LIST", Array, "[{name: a, size: 1.50}, {name: b, Name: own}]"),
        ("NONE", Array, "null\n"),
        ("MAP", Map, "{z: 0644, a.b: no}"),
    ]);
    render("t.yaml.hbs", text, &context)
}

fn assert_renders(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(run(text).map(|output| output.text).as_deref(), Ok(*expected), "{text}");
    }
}

#[test]
fn parameters_have_their_type_and_print_as_written() {
    assert_renders(&[
        ("{{Name}}.{{Namespace}} {{Deps.db.host}}", "shop.prod db.prod"),
        (
            "{{Params.VERSION}} {{Params.MODE}} {{Params.OFF}}<{{Params.UNSET}}>",
            "1.10 0644 false<>",
        ),
        ("{{Params.TOKEN}}{{{Params.COUNT}}}", "<hunter2&\">3"),
        ("{{Params.MAP.[a.b]}} {{Params.LIST.[0].size}}", "no 1.50"),
        ("{{#if Params.OFF}}a{{else if Params.UNSET}}b{{else if Params.WORD}}c{{/if}}", "c"),
    ]);
}

#[test]
fn blocks_loop_and_change_scope() {
    assert_renders(&[
        (
            "{{#each Params.MAP}}{{@key}}={{this}}{{#unless @last}},{{/unless}}{{/each}}",
            "a.b=no,z=0644",
        ),
        (
            "{{#each Params.LIST}}{{@index}}{{name}}-{{Name}}-{{../Name}} {{/each}}",
            "0a-shop-shop 1b-own-shop ",
        ),
        (
            "{{#each (list 7 8) as |n i|}}{{#each (range 1)}}{{i}}{{n}}{{@../first}}{{/each}}{{/each}}",
            "07true18false",
        ),
        ("{{#each Params.LIST}}{{#if size}}{{size}}{{else}}-{{/if}}{{/each}}", "1.50-"),
        ("{{#each Params.NONE}}a{{else}}none{{/each}}", "none"),
        ("{{#with Deps.db}}{{host}}{{/with}}{{#with Deps.off}}{{host}}{{/with}}", "db.prod"),
        ("{{#if Deps.silent}}on{{/if}}{{#if Deps.off.host}}off{{/if}}", "on"),
        (
            "a:\n  {{#if true}}\n  b: 1\n  {{/if}}\n  {{! }} is {{!-- {{/if}} --}}\nc",
            "a:\n  b: 1\n   is \nc",
        ),
        (
            "\\{{ $labels.job }} {{{{raw}}}}{{#a}}{{{{/raw}}}}  {{~Name~}}  .",
            "{{ $labels.job }} {{#a}}shop.",
        ),
    ]);
}

#[test]
fn helpers_compute() {
    assert_renders(&[
        (
            "{{quote Params.TOKEN}} {{quote Params.VERSION}} {{quote Params.UNSET}}",
            r#""<hunter2&\">" "1.10" """#,
        ),
        ("{{toJson Params.LIST.[0]}}", r#"{"name":"a","size":1.50}"#),
        ("m:{{nindent 2 (toYaml Params.MAP)}}", "m:\n  a.b: no\n  z: 0644"),
        (r#"{{indent 1 "a\n\nb\rc\n"}}"#, " a\n\n b\r c\n"),
        (
            "{{default 1 Params.UNSET}} {{default 1 Params.OFF}} {{default 1 Params.MAP.q}}",
            "1 false 1",
        ),
        (r#"{{required "}} is needed" Params.COUNT}}"#, "3"),
        (
            "{{add 1 (div 7 Params.COUNT) (mod 7 4)}} {{sub 1 \"3\"}} {{mul 1.5 2}} {{div 1 4.5E0}}",
            "6 -2 3 0.2222222222222222",
        ),
        ("{{max 1 (min Params.COUNT 2)}} {{ternary 1 2 Params.OFF}}", "2 2"),
        (
            "{{eq Params.COUNT \"3\"}} {{ne 1 1}} {{gt 10 9}} {{lt 1.5 1}} {{gte 1 1}} {{lte 2 1}}",
            "true false true false true false",
        ),
        ("{{and Deps.off (gt Deps.off.n 1)}} {{or 0 Name}} {{not (list)}}", "false true true"),
        (
            r#"{{join "," (range 3)}} {{join "" (range 1 3)}} {{join "" (range 5 0 -2)}}"#,
            "0,1,2 12 531",
        ),
        (
            r#"{{len (split "," "a,b")}} {{contains "z" Params.MAP}} {{contains 2 (list 1)}}"#,
            "2 true false",
        ),
        (r#"{{lookup (dict "shop" 1) Name}} {{upper (trunc 2 (trim " éab"))}}"#, "1 ÉA"),
        (r#"{{replace "o" "0" (lower (concat "A" Name 1))}}"#, "ash0p1"),
        (r#"{{b64enc "hi"}} {{b64dec "aGk="}} {{trunc 8 (sha256 "abc")}}"#, "aGk= hi ba7816bf"),
    ]);
}

#[test]
fn only_a_random_helper_that_ran_makes_a_render_unrepeatable() {
    let (first, second) =
        (run("{{randAlphaNum 300}}").unwrap(), run("{{randAlphaNum 300}}").unwrap());
    assert!(!first.repeatable && first.text != second.text && first.text.len() == 300);
    assert!(first.text.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    assert!(run("{{#if false}}{{randAlphaNum 8}}{{/if}}").unwrap().repeatable);
}

#[test]
fn a_task_sees_its_place_in_the_plan() {
    let mut context = context(&[]);
    let pipes = [("cert".into(), "shop.cert".into())].into();
    context.site = Some(Site { plan: "a".into(), phase: "b".into(), step: "c".into(), pipes });
    let output = render("t.hbs", "{{PlanName}}{{PhaseName}}{{StepName}} {{Pipes.cert}}", &context);
    assert_eq!(output.unwrap().text, "abc shop.cert");
}

#[test]
fn errors_give_the_file_the_line_the_name_and_a_hint_but_no_value() {
    for (text, message, hint) in [
        ("{{Params.CUONT}}", "unknown parameter `CUONT`", "`COUNT`"),
        ("{{#if Params.OF}}{{/if}}", "unknown parameter `OF`", "`OFF`"),
        ("{{#if false}}{{Nmae}}{{/if}}", "unknown variable `Nmae`", "`Name`"),
        ("{{PlanName}}", "not available here", "tasks"),
        ("{{Deps.db.hots}}", "`Deps.db.hots` does not exist", "`host`"),
        ("{{quote Deps.cache.host}}", "`cache` is unknown or switched off", "#if Deps.cache"),
        ("{{qoute Name}}", "unknown helper `qoute`", "`quote`"),
        ("{{indent Name}}", "cannot take 1", "indent width text"),
        ("{{add 1 Params.TOKEN}}", "`add 1 Params.TOKEN`: expected a number", "add a b"),
        ("{{div 1 0}}", "divides by zero", "div a b"),
        ("{{Params.MAP}}", "is a map", "toJson"),
        ("{{#each Params.TOKEN}}{{/each}}", "needs a list", "range"),
        ("{{required \"set it\" Params.UNSET}}", "set it", "Params.UNSET"),
        ("{{#if eq 1 1}}{{/if}}", "takes one argument", "parentheses"),
        ("{{#if Name}}\n\n", "never closed", "{{/if}}"),
        ("{{Name\n", "never closed", "literal"),
        ("{{ .Params.COUNT }}", "invalid Handlebars", "not a Go template"),
        ("{{> other}}", "partials", "alone"),
        ("{{../Name}}", "too far", "#each"),
    ] {
        let problem = run(&format!("a: 1\n{text}")).unwrap_err();
        let all = format!("{problem} | {}", problem.hint.as_deref().unwrap_or_default());
        assert!(all.starts_with("t.yaml.hbs:2:") && !all.contains("hunter2"), "{text}: {all}");
        assert!(problem.message.contains(message) && all.contains(hint), "{text}: {all}");
    }
    let chained = run("{{#if false}}\n\n{{else if Params.NO}}\na\n{{/if}}").unwrap_err();
    assert_eq!(chained.line, Some(3));
}

#[test]
fn templates_past_a_limit_are_refused() {
    let nested = |open: &str, close: &str, n| open.repeat(n) + &close.repeat(n);
    let doubling = nested("{{#with (concat this this)}}", "{{/with}}", 40);
    for (text, message) in [
        (nested("{{#if 1}}", "{{/if}}", 2000), "64 levels"),
        (nested("{{#if 1}}{{!-- {{/if}} --}}", "{{/if}}", 1000), "64 levels"),
        (format!("{{{{not {}}}}}", nested("(and \")\" ", ")", 5000)), "64 levels"),
        (format!("{{{{#if 1}}}}{}{{{{/if}}}}", "{{else if 1}}".repeat(2000)), "64 levels"),
        (format!("{{{{len {}}}}}", nested("[", "]", 5000)), "brackets"),
        ("{{Name}}".repeat(20_000), "too large"),
        (nested("{{#each (range 200)}}", "{{/each}}", 4), "steps"),
        (format!("{{{{#with Name}}}}{doubling}{{{{/with}}}}"), "MiB"),
        (format!("{{{{#each (range 9999)}}}}{}{{{{/each}}}}", "x".repeat(9999)), "32 MiB"),
        ("{{len (range 9999999999)}}".into(), "100000 items"),
        ("{{indent 9999999999 Name}}".into(), "32 MiB"),
        ("{{randAlphaNum 9999999999}}".into(), "32 MiB"),
    ] {
        let problem = run(&text).unwrap_err();
        assert!(problem.message.contains(message), "{text:.60}: {problem}");
    }
    assert!(run(&nested("{{#with Name}}", "{{/with}}", 64)).is_ok());
    assert!(run(&format!("{{{{not {}1{}}}}}", "(not ".repeat(64), ")".repeat(64))).is_ok());
}
