//! A chart's `NOTES.txt`.

use kadenz_tests::*;

use super::*;

const NOTES: &str = r#"
Visit {{ .Values.host }}, revision {{ .Release.Revision }}.
Given: {{ .Values.adminPassword }}
Found: {{ dig "data" "pin" "" (lookup "v1" "Secret" .Release.Namespace "theirs") | b64dec }}
Stored: {{ .Values.phrase | b64enc }}
"#;

#[test]
fn notes_follow_a_change_and_are_in_the_status_without_secrets() {
    let t = Test::new();
    t.apply(secret("theirs", "pin: looked-up"));
    chart(&t, "m", &secret("ours", "phrase: '{{ .Values.phrase }}'"));
    t.write("m/templates/NOTES.txt", NOTES);
    let values = "--set host=shop.example --set adminPassword=hunter2 --set phrase=sesame";
    let shown = "  Given: [redacted]\n  Found: [redacted]\n  Stored: [redacted]\n";

    t.kadenz(format!("apply m --instance a {values}"))
        .ok()
        .out("shop.example, revision 1.")
        .out(shown);
    t.kadenz("apply m --instance a").ok().lacks("Visit");
    apply(&t, "--set host=new.example").ok().err("new.example, revision 2.").json();
    t.kadenz("status --instance a").ok().out("Notes of a:\n  Visit new.example").out(shown);
    t.kubectl("get instances,events -o yaml")
        .ok()
        .lacks("hunter2")
        .lacks("looked-up")
        .lacks("c2VzYW1l");
    t.run("helm", "get notes a").ok().out("Given: hunter2");
}

#[test]
fn a_secret_that_a_parent_passes_stays_out_of_its_childs_notes() {
    let t = Test::new();
    let values = r#"{motto: "{{Params.WORD}}", host: shop.example}"#;
    t.package(
        "m",
        &format!("dependencies: [{{name: web, helm: {{chart: ./web}}, values: {values} }}]"),
        &[],
    );
    t.params("m", "[{name: WORD, secret: true}]");
    chart(&t, "m/web", &config_map("c", "host: '{{ .Values.host }}'"));
    t.write("m/web/templates/NOTES.txt", "{{ .Values.host }} {{ .Values.motto }}");
    let _controller = t.controller();
    let output = t.kadenz("apply m --instance a -p WORD=sesame").ok();
    output.out("Notes of a-web:\n  shop.example [redacted]");
}

#[test]
fn a_looked_up_word_that_the_objects_show_anyway_stays_in_the_notes() {
    let t = Test::new();
    t.apply(secret("theirs", "user: admin, pin: looked-up"));
    chart(&t, "m", &config_map("settings", "key: admin-pin"));
    let pin =
        r#"{{ dig "data" "pin" "" (lookup "v1" "Secret" .Release.Namespace "theirs") | b64dec }}"#;
    t.write("m/templates/NOTES.txt", format!("The admin-pin is {pin}."));

    t.kadenz("apply m --instance a").ok().out("The admin-pin is [redacted].");
    t.run("helm", "get notes a").ok().out("The admin-pin is [redacted].");
}
