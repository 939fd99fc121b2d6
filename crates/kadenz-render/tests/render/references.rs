//! What Handlebars templates read.

use kadenz_render::references::{of, of_value};
use serde_json::json;

#[test]
fn parameters_are_found_in_every_branch_and_scope() {
    let text = "{{#if Params.A}}{{else}}\n{{quote (lookup Params \"B\")}}{{/if}}\n\
                {{#each Params.C}}{{x}}{{../Params.D}}{{@root.Params.E.f}}{{this.Params.NO}}{{/each}}\
                {{#with Params as |p|}}{{p.F}}{{G}}{{/with}}{{Pipes.cert}}{{! Params.NO }}";
    let found = of("a.hbs", text).unwrap();
    assert_eq!(Vec::from_iter(&found.params), ["A", "B", "C", "D", "E", "F", "G"]);
    assert_eq!((found.param_lines["B"], found.all_params), (2, false));
    assert_eq!(Vec::from_iter(&found.pipes), ["cert"]);
    assert!(of("a.hbs", "{{toJson Params}}").unwrap().all_params);
}

#[test]
fn an_output_is_safe_only_behind_a_test_of_its_dependency_or_switch() {
    for (text, safe) in [
        ("{{Deps.db.host}}", false),
        ("{{#if Deps.db}}{{Deps.db.host}}{{/if}}", true),
        ("{{#if Deps.db}}{{else}}{{Deps.db.host}}{{/if}}", false),
        ("{{#if Deps.db}}{{/if}}{{Deps.db.host}}", false),
        ("{{#if Deps.other}}{{Deps.db.host}}{{/if}}", false),
        ("{{#with Deps.db}}{{host}}{{/with}}", true),
        ("{{default \"a\" Deps.db.host}}", true),
        ("{{#if (and Deps.db (eq Deps.db.host \"a\"))}}{{/if}}", true),
        ("{{#if Params.DB}}{{Deps.db.host}}{{/if}}", true),
        ("{{#unless Params.DB}}{{Deps.db.host}}{{/unless}}", false),
        ("{{#unless Params.DB}}{{else}}{{Deps.db.host}}{{/unless}}", true),
        ("{{#if (not Params.DB)}}{{else}}{{Deps.db.host}}{{/if}}", true),
        ("{{#if (and Params.A Params.DB)}}{{Deps.db.host}}{{/if}}", true),
        ("{{#if (or Params.A Params.DB)}}{{Deps.db.host}}{{/if}}", false),
    ] {
        let last = of_value(&json!({"a": [1, text]})).unwrap().outputs.pop().unwrap();
        let found = (last.dependency.as_str(), last.output.as_deref(), last.is_safe("DB"));
        assert_eq!(found, ("db", Some("host"), safe), "{text}");
    }
}
