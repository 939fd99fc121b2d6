//! Outputs, and who is updated when one changes.

use super::*;

/// `source` publishes `text` and `fixed`. `first` reads `text`, `second` reads `first`, and
/// `bystander` reads `fixed`.
fn chain(t: &Test, text: &str) {
    let outputs = format!("outputs: [{{name: fixed, value: same}}, {{name: text, {text} }}]");
    t.package("source", &outputs, &[("note.yaml.hbs", &config_map("'{{Name}}'", NOTE))]);
    t.params("source", "[{name: TEXT}]");
    note(t, "note", "");
    shop(
        t,
        &[
            "name: second, package: ../note, parameters: {TEXT: '{{Deps.first.text}}!'}",
            "name: first, package: ../note, parameters: {TEXT: 'at {{Deps.source.text}}'}",
            "name: bystander, package: ../note, parameters: {TEXT: '{{Deps.source.fixed}}'}",
            "name: follower, package: ../note, needs: [source]",
            "name: source, package: ../source, parameters: {TEXT: '{{Params.TEXT}}'}",
        ],
    );
    t.params("shop", "[{name: TEXT, default: one}]");
}

const LIVE: &str = "from: {apiVersion: v1, kind: ConfigMap, name: address, path: .data.host}";

under_each_driver! {
    fn a_changed_output_updates_exactly_its_readers_in_order(t) {
        chain(t, "value: '{{Params.TEXT}}'");
        t.kadenz("install ./shop --instance shop").ok();
        assert_eq!(t.get("instance/shop-source").text("/status/outputs/text"), "one");
        assert_eq!(text_of(t, "shop-second"), "at one!");

        let mark = t.mark();
        t.kadenz("update --instance shop -p TEXT=two").ok();
        assert_eq!(text_of(t, "shop-second"), "at two!");
        let log = t.audit().since(mark);
        assert_eq!(changed(&log, "cm"), ["shop-source", "shop-first", "shop-second"]);
        log.order(&["ready instance/shop-source", "write instance/shop-first"])
            .order(&["ready instance/shop-first", "write instance/shop-second"])
            .never("change instance/shop-bystander")
            .never("change instance/shop-follower");
    }

    fn readers_wait_until_a_live_object_has_the_field(t) {
        chain(t, LIVE);
        t.apply(config_map("address", "other: x"));
        let mut install = t.spawn("install ./shop --instance shop");
        t.wait_for("instance/shop-source", |it| {
            it.condition("Ready").text("/message").contains("no .data.host yet")
        });
        assert!(!t.exists("instance/shop-first"));
        t.patch("cm/address", "data: {host: a.test}");
        install.wait().ok();
        assert_eq!(text_of(t, "shop-second"), "at a.test!");
    }
}

#[test]
fn a_controller_passes_on_a_change_of_a_live_object() {
    let t = Test::new();
    let _controller = t.controller();
    chain(&t, LIVE);
    t.apply(config_map("address", "host: a.test"));
    t.kadenz("install ./shop --instance shop").ok();
    let mark = t.mark();
    t.patch("cm/address", "data: {host: b.test}");
    t.wait_for("cm/shop-second", |it| it.data("text") == "at b.test!");
    // The root's `Ready` may still be the old one, since its own spec has not changed.
    t.wait_ready("shop-second");
    t.wait_ready("shop");
    assert_eq!(changed(&t.audit().since(mark), "cm"), ["shop-first", "shop-second"]);
}

#[test]
fn with_no_controller_the_next_verb_passes_on_a_change_of_a_live_object() {
    let t = Test::new();
    chain(&t, LIVE);
    t.apply(config_map("address", "host: a.test"));
    t.kadenz("install ./shop --instance shop").ok();
    t.patch("cm/address", "data: {host: b.test}");
    let mark = t.mark();
    t.kadenz("diff --instance shop").exits(4).out("+  text: at b.test!");
    t.kadenz("resume --instance shop").ok();
    assert_eq!(text_of(&t, "shop-second"), "at b.test!");
    assert_eq!(changed(&t.audit().since(mark), "cm"), ["shop-first", "shop-second"]);
}

#[test]
fn a_parent_whose_own_template_reads_an_output_runs_its_plan_again() {
    let t = Test::new();
    let _controller = t.controller();
    t.package(
        "source",
        &format!("outputs: [{{name: host, {LIVE} }}]"),
        &[("a.yaml", &config_map("a", ""))],
    );
    let reads = config_map("app", "text: {{quote Deps.db.host}} ");
    t.package("app", "dependencies: [{name: db, package: ../source}]", &[("app.yaml.hbs", &reads)]);
    t.apply(config_map("address", "host: a.test"));
    t.kadenz("install ./app --instance app").ok();
    t.patch("cm/address", "data: {host: b.test}");
    t.wait_for("cm/app", |it| it.data("text") == "b.test");
    assert_eq!(t.wait_ready("app").items("/status/history").len(), 1);
}

#[test]
fn a_field_that_the_server_chose_climbs_through_a_nested_bundle() {
    let t = Test::new();
    let service =
        "{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {ports: [{port: 5432}]}}";
    t.write("db/service.yaml", service);
    let from = "{apiVersion: v1, kind: Service, name: db, path: .spec.clusterIP}";
    t.package(
        "data",
        &format!(
            "dependencies: [{{name: db, manifests: ../db, outputs: [{{name: ip, from: {from}}}]}}]\n\
             outputs: [{{name: url, value: 'pg://{{{{Deps.db.ip}}}}'}}]"
        ),
        &[],
    );
    note(&t, "note", "");
    shop(
        &t,
        &[
            "name: data, package: ../data",
            "name: app, package: ../note, parameters: {TEXT: '{{Deps.data.url}}'}",
        ],
    );
    t.kadenz("install ./shop --instance shop --dry-run").ok().out("ConfigMap $NS/shop-app");
    t.kadenz("install ./shop --instance shop").ok();
    assert_eq!(
        text_of(&t, "shop-app"),
        format!("pg://{}", t.get("svc/db").text("/spec/clusterIP"))
    );
}

#[test]
fn values_stay_values_on_their_way_through_parameters_and_outputs() {
    let t = Test::new();
    note(&t, "note", "");
    shop(
        &t,
        &[
            "name: a, package: ../note, parameters: {TEXT: '{{Params.TEXT}}'}",
            "name: b, package: ../note, parameters: {TEXT: '{{Deps.a.text}}'}",
        ],
    );
    t.params("shop", "[{name: TEXT}]");
    for value in ["1.10", "0644", "no", "it's \"é\"\n---\n{{Name}}: [x\n"] {
        t.kadenz(["apply", "./shop", "--instance", "shop", "-p", &format!("TEXT={value}")]).ok();
        assert_eq!(text_of(&t, "shop-b"), value);
    }
}

#[test]
fn a_guarded_reader_follows_a_dependency_that_is_switched_on_and_off() {
    let t = Test::new();
    note(&t, "note", "");
    shop(
        &t,
        &[
            "name: cache, package: ../note, when: CACHE, parameters: {TEXT: cached}",
            "name: web, package: ../note, parameters: {TEXT: '{{#if Deps.cache}}{{Deps.cache.text}}{{else}}alone{{/if}}'}",
        ],
    );
    t.params("shop", "[{name: CACHE, type: boolean, default: true}]");
    t.kadenz("install ./shop --instance shop").ok();
    assert_eq!(text_of(&t, "shop-web"), "cached");
    let mark = t.mark();
    t.kadenz("update --instance shop -p CACHE=false").ok();
    assert_eq!(text_of(&t, "shop-web"), "alone");
    t.audit().since(mark).order(&["ready instance/shop-web", "delete cm/shop-cache"]);
}
