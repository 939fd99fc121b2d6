use std::sync::Arc;

use kadenz_object::PublishedVersion;
use kadenz_render::Context;
use serde_json::{from_value, json};

use super::*;
use crate::ChartInput;

fn job(source: Renderable, text: &str, continuity: Continuity) -> RenderJob {
    let spec = from_value(json!({"templates": {"s.yaml": text}})).unwrap();
    let version = Arc::new(PublishedVersion { spec, ..PublishedVersion::default() });
    let lineage =
        Lineage { continuity, adopts: true, in_force: Some("last".into()), ..Lineage::default() };
    RenderJob::new(version, source, Context::default(), true, lineage)
}

/// Renders a Secret with these `stringData` after `past`.
fn template(data: &str, past: &Past) -> Rendered {
    let text = format!(
        "{{{{ $a := randAlphaNum 16 }}}}\napiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\nstringData:\n{data}"
    );
    let job = job(Renderable::Template("s.yaml".into()), &text, Continuity::Keep);
    job.carry_over(job.run().unwrap(), past).unwrap()
}

fn value(rendered: &Rendered, key: &str) -> String {
    rendered.objects[0]["stringData"][key].as_str().unwrap().into()
}

/// With the stored render, and with only the live objects.
fn pasts(first: &Rendered) -> [Past; 2] {
    let stored = Rendered { stored: Some("last".into()), ..first.clone() };
    [vec![stored], Vec::new()].map(|renders| Past { live: first.objects.clone(), renders })
}

#[test]
fn an_edited_template_keeps_each_value_in_its_place() {
    let first = template(
        "  url: db://u:{{ $a }}@old/x\n  id: {{ uuidv4 }}\n  sum: x{{ randAlpha 9 | sha256sum }}\n",
        &Past::default(),
    );
    let password = &value(&first, "url")[7..23];
    for past in pasts(&first) {
        let next = template(
            "  added: {{ randAlpha 16 }}\n  sum: x{{ randAlpha 9 | sha256sum }}\n  id: {{ uuidv4 }}\n  url: db://u:{{ $a }}@new/x\n  copy: x{{ $a }}\n",
            &past,
        );
        assert_eq!(value(&next, "url"), format!("db://u:{password}@new/x"));
        assert_eq!(value(&next, "copy"), format!("x{password}"));
        assert_eq!(
            [value(&next, "id"), value(&next, "sum")],
            [value(&first, "id"), value(&first, "sum")]
        );
        assert_ne!(value(&next, "added"), password);
        assert_eq!(next.redrawn, []);
    }
}

#[test]
fn a_value_follows_its_renamed_key_and_yields_to_one_that_was_set_by_hand() {
    let first = template("  old: '{{ $a }}'\n", &Past::default());
    let [mut past, _] = pasts(&first);
    assert_eq!(value(&template("  new: '{{ $a }}'\n", &past), "new"), value(&first, "old"));

    past.live[0]["stringData"]["old"] = "rotated".into();
    assert_eq!(value(&template("  old: '{{ $a }}'\n", &past), "old"), "rotated");
}

#[test]
fn a_value_with_several_parts_keeps_each_and_takes_its_new_text() {
    let first =
        template("  conf: db={{ $a }}\n  key: old {{ randAlpha 16 | b64enc }}\n", &Past::default());
    let [past, _] = pasts(&first);
    let next = template(
        "  conf: cache={{ randAlpha 16 }} db={{ $a }}\n  key: new {{ randAlpha 16 | b64enc }}\n",
        &past,
    );
    assert!(value(&next, "conf").ends_with(&format!(" {}", value(&first, "conf"))));
    assert_eq!(value(&next, "key"), value(&first, "key").replace("old ", "new "));
}

#[test]
fn a_value_that_cannot_be_found_again_is_named() {
    let first = template("  conf: a {{ $a }} {{ repeat 16 \"b\" }}\n", &Past::default());
    let [_, lost] = pasts(&first);
    let next = template("  conf: c {{ $a }}\n", &lost);
    assert_eq!(next.redrawn, [("s".into(), "conf".into())]);
}

#[test]
fn a_certificate_stays_until_its_names_change() {
    let data = |name: &str| {
        format!(
            "{{{{ $c := genCA {name:?} 9 }}}}\n  crt: {{{{ $c.Cert | quote }}}}\n  key: {{{{ $c.Key | quote }}}}\n"
        )
    };
    let first = template(&data("one"), &Past::default());
    let [stored, lost] = pasts(&first);
    for past in [&stored, &lost] {
        assert_eq!(template(&data("one"), past).objects, first.objects);
    }
    let renamed = template(&data("two"), &stored);
    assert_ne!(value(&renamed, "crt"), value(&first, "crt"));
    assert_eq!(renamed.redrawn.len(), 2);
}

#[test]
fn a_chart_keeps_what_it_generated_or_names_the_keys_that_it_draws_anew() {
    let render = |password: &str, host: &str| {
        let data = json!({"password": password, "url": format!("{password}@{host}"), "host": host});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": data});
        Rendered { objects: vec![secret], ..Rendered::default() }
    };
    let past = Past { live: render("first", "old").objects, renders: Vec::new() };
    let after = |continuity| {
        let input = ChartInput {
            values: json!({}),
            is_upgrade: true,
            release_revision: 2,
            installs_crds: true,
            rendered_in: 2,
        };
        let job = job(Renderable::Chart(input), "", continuity);
        assert!(job.may_redraw(&render("second", "new"), &past));
        assert!(!job.may_redraw(&render("first", "old"), &past));
        job.reconcile(render("second", "new"), &render("thirdd", "new"), &past)
    };
    assert_eq!(after(Continuity::Keep), render("first", "new"));

    let redrawn = after(Continuity::Redraw);
    assert_eq!(redrawn.objects, render("second", "new").objects);
    assert_eq!(redrawn.redrawn, ["password", "url"].map(|key| ("s".into(), key.into())));
}
