//! Drift, as a controller sees it and as `diff` shows it.

use kadenz_tests::*;

use super::*;

#[test]
fn a_controller_reports_drift_as_it_happens_and_diff_shows_it() {
    let t = Test::new();
    let _controller = t.controller();
    t.write("m/a.yaml", config_map("c", "k: wanted") + &secret("s", "k: wanted-secret"));
    apply(&t, "").ok();
    t.kadenz("diff --instance a").ok();
    let mark = t.mark();
    t.patch("cm/c", "data: {k: edited}");
    t.patch("secret/s", "stringData: {k: edited-secret}");
    let names_both =
        |message: &str| message.contains("ConfigMap c: data.k") && message.contains("Secret s");
    t.wait_for("instance/a", |it| {
        it.is("Drifted") && names_both(it.condition("Drifted").text("/message"))
    });
    t.audit().since(mark).by_kadenz().never("change cm").never("change secret/s").never("list cm");
    t.kadenz("diff --instance a")
        .exits(4)
        .out("edited")
        .out("wanted")
        .out("Secret")
        .lacks("-secret");

    t.patch("cm/c", "data: {k: wanted}");
    t.patch("secret/s", "stringData: {k: wanted-secret}");
    t.wait_for("instance/a", |it| !it.is("Drifted") && it.is_ready());
}

#[test]
fn repair_undoes_edits_and_deletions_and_keeps_what_others_added() {
    let t = Test::new();
    let _controller = t.controller();
    t.write("m/a.yaml", config_map("c", "k: wanted") + &config_map("gone", ""));
    apply(&t, "--drift repair").ok();
    let mark = t.mark();
    for _ in 0..2 {
        t.patch("cm/c", "data: {k: edited, theirs: added}");
        assert_eq!(t.wait_for("cm/c", |it| it.data("k") == "wanted").data("theirs"), "added");
    }
    t.delete("cm/gone");
    t.wait_exists("cm/gone");
    wait_until("the repair is logged", || t.audit().since(mark).count("write cm/gone") > 0);
    t.wait_for("instance/a", |it| !it.is("Drifted") && it.is_ready());
    t.audit().since(mark).by_kadenz().times("write cm/c", 2).times("write cm/gone", 1);
}

#[test]
fn ignore_neither_reports_nor_repairs() {
    let t = Test::new();
    let _controller = t.controller();
    t.write("m/a.yaml", config_map("c", "k: wanted"));
    apply(&t, "--drift ignore").ok();
    t.patch("cm/c", "data: {k: edited}");
    // A new generation shows that the controller has looked since the edit.
    t.patch("instance/a", "spec: {policy: {prune: false}}");
    assert!(!t.wait_ready("a").is("Drifted"));
    t.kadenz("diff --instance a").exits(4).out("edited");
    assert_eq!(t.get("cm/c").data("k"), "edited");

    t.kadenz("update --instance a --drift repair").ok();
    assert_eq!(t.get("cm/c").data("k"), "wanted");
}
