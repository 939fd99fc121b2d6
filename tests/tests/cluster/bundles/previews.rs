//! `diff` and `--dry-run` of a whole tree.

use std::collections::BTreeSet;

use super::*;

/// The changes in a report, such as `created ConfigMap a`.
fn changes(report: &Value) -> BTreeSet<String> {
    let rows = report.items("/actions").iter().filter(|row| row["action"] != "unchanged");
    rows.map(|row| ["/action", "/kind", "/name"].map(|key| row.text(key)).join(" ")).collect()
}

/// A dry run writes nothing, and predicts what the real one then reports.
#[track_caller]
fn preview_then_run(t: &Test, command: &str) -> BTreeSet<String> {
    let mark = t.mark();
    let said = changes(&t.kadenz(format!("{command} --dry-run -o json")).ok().json());
    t.audit().since(mark).no_writes();
    assert_eq!(said, changes(&t.kadenz(format!("{command} -o json")).ok().json()), "{command}");
    said.into_iter().filter(|change| change.contains(" ConfigMap ")).collect()
}

fn stack(t: &Test) {
    note(t, "note", "");
    note(t, "queue", "");
    shop(
        t,
        &[
            "name: db, package: ../note, parameters: {TEXT: '{{Params.TEXT}}'}",
            "name: app, package: ../note, parameters: {TEXT: 'at {{Deps.db.text}}'}",
            "name: extra, package: ../note, when: EXTRA",
            "name: queue, package: ../queue, shared: true, namespace: $NS-b",
        ],
    );
    t.params("shop", "[{name: TEXT, default: one}, {name: EXTRA, type: boolean, default: true}]");
}

#[test]
fn a_dry_run_of_each_verb_predicts_the_whole_tree_and_writes_nothing() {
    let t = Test::new();
    stack(&t);
    let expect = |command: &str, changes: &[(&str, &str)]| {
        let expected = changes.iter().map(|(action, name)| format!("{action} ConfigMap {name}"));
        assert_eq!(preview_then_run(&t, command), expected.collect(), "{command}");
    };
    expect(
        "install ./shop --instance shop",
        &["shop-db", "shop-app", "shop-extra", "queue"].map(|it| ("created", it)),
    );
    expect(
        "update --instance shop -p TEXT=two -p EXTRA=false",
        &[("configured", "shop-db"), ("configured", "shop-app"), ("deleted", "shop-extra")],
    );
    set_version(&t, "queue", "1.1.0");
    t.edit("shop/operator.yaml", "name: app,", "name: web,");
    expect(
        "upgrade ./shop --instance shop",
        &[("configured", "queue"), ("created", "shop-web"), ("deleted", "shop-app")],
    );
    expect("rollback --instance shop", &[("created", "shop-app"), ("deleted", "shop-web")]);
    expect(
        "uninstall --instance shop",
        &["shop-db", "shop-app", "queue"].map(|it| ("deleted", it)),
    );
}

#[test]
fn diff_shows_fields_that_change_through_outputs_and_what_goes() {
    let t = Test::new();
    stack(&t);
    t.kadenz("install ./shop --instance shop").ok();
    let mark = t.mark();
    assert_eq!(t.kadenz("diff ./shop --instance shop").ok().stdout, "");
    t.kadenz("diff ./shop --instance shop -p TEXT=two -p EXTRA=false")
        .exits(4)
        .out("-  text: at one")
        .out("+  text: at two")
        .out("ConfigMap $NS/shop-extra: will be deleted")
        .lacks("ConfigMap $NS-b/queue");
    t.audit().since(mark).no_writes();
}

#[test]
fn the_server_checks_a_childs_object_in_a_dry_run() {
    let t = Test::new();
    t.package(
        "db",
        "",
        &[("db.yaml", &deployment("db", "").replace("replicas: 1", "replicas: -1"))],
    );
    shop(&t, &["name: db, package: ../db"]);
    t.kadenz("install ./shop --instance shop --dry-run")
        .exits(1)
        .err("Deployment $NS/db")
        .err("spec.replicas");
    t.audit().no_writes();
}

#[test]
fn a_diff_says_which_secrets_change_and_shows_no_value() {
    let t = Test::new();
    super::secrets::secret_chain(&t);
    // "walrus" in base64, as it starts a value.
    let masked = |output: Output| output.lacks("walrus").lacks("d2FscnVz").lacks("cGc6Ly93YWxy");
    masked(t.kadenz("diff ./shop --instance shop -p PASSWORD=walrus-one")).exits(4);
    t.kadenz("install ./shop --instance shop -p PASSWORD=walrus-one").ok();
    let mark = t.mark();
    t.kadenz("diff ./shop --instance shop -p PASSWORD=walrus-one").ok();
    masked(t.kadenz("diff ./shop --instance shop -p PASSWORD=walrus-two"))
        .exits(4)
        .out("Secret $NS/shop-mid-db: will be configured")
        .out("Secret $NS-b/shop-app: will be configured");
    masked(t.kadenz("update --instance shop -p PASSWORD=walrus-two --dry-run")).ok();
    masked(t.kadenz("uninstall --instance shop --dry-run")).ok().out("Secret $NS-b/shop-app");
    t.audit().since(mark).no_writes();
}
