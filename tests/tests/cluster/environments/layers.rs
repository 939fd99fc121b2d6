//! Which layer sets a value, and what stays when it is no longer given.

use super::*;

fn layered(t: &Test) {
    chart(
        t,
        "shop/echo",
        ECHO,
        "{a: chart, b: chart, c: chart, d: chart, e: chart, gone: chart, list: [1, 2]}",
    );
    shop(
        t,
        &[
            "name: db, helm: {chart: ./echo}, valuesFiles: [db.yaml], values: {c: '{{Params.C}}', d: own}",
        ],
    );
    t.params("shop", "[{name: C, default: default}]");
    t.write("shop/db.yaml", "b: '{{ $labels.job }}'\nc: file\nlist: [3]\n");
    environment(t, "base", "instance: shop\ndependencies: {db: {valuesFiles: [base/db.yaml]}}");
    t.write("shop/environments/base/db.yaml", "{d: base, e: base}");
    environment(
        t,
        "prod",
        "extends: base\nparameters: {C: prod}\ndependencies: {db: {values: {e: prod, gone: null}}}",
    );
    environment(t, "other", "dependencies: {db: {values: {a: only-in-other}}}");
}

#[test]
fn later_layers_win_and_each_value_names_its_own() {
    let t = Test::new();
    layered(&t);
    t.kadenz("package verify ./shop --env prod").ok();
    t.kadenz("apply ./shop --env prod").ok();

    let expected = json!({"a": "chart", "b": "{{ $labels.job }}", "c": "prod", "d": "base", "e": "prod", "list": [3]});
    assert_eq!(values_of(&t.get("cm/shop-db")), expected);
    assert_eq!(values_of(&t.kadenz("render ./shop --env prod").ok().yaml()[0]), expected);
    let merged = t.kadenz("get values --instance shop-db --origin -o json").ok().json();
    assert_eq!(merged["values"], expected);
    let origins = json!({"/a": "the chart's default", "/b": "db.yaml", "/c": "operator.yaml", "/d": "environments/base/db.yaml",
        "/e": "environments/prod.yaml", "/list/0": "db.yaml"});
    assert_eq!(merged["origins"], origins);
    t.kadenz("get values --instance shop --origin").ok().out("environments/prod.yaml");

    let published = json!(t.list("operatorversions")).to_string();
    assert!(!published.contains("only-in-other") && !published.contains("$labels"), "{published}");
    let mark = t.mark();
    t.kadenz("apply ./shop --env prod").ok();
    t.audit().since(mark).no_writes();
}

#[test]
fn with_an_environment_the_files_are_the_whole_truth() {
    let t = Test::new();
    layered(&t);
    t.kadenz("apply ./shop --env prod -p C=flag").ok();
    assert_eq!(values_of(&t.get("cm/shop-db"))["c"], "flag");

    let mark = t.mark();
    t.kadenz("apply ./shop --instance shop").exits(2).err("--env prod");
    t.audit().since(mark).no_writes();

    environment(&t, "prod", "extends: base");
    t.kadenz("apply ./shop --env prod").ok();
    let values = values_of(&t.get("cm/shop-db"));
    assert_eq!([&values["c"], &values["e"], &values["gone"]], ["default", "base", "chart"]);

    environment(&t, "prod", "extends: base\ndependencies: {db: {enabled: false}}");
    t.kadenz("apply ./shop --env prod").ok();
    assert_eq!(t.names("instances"), ["shop"]);
    t.kadenz("apply ./shop --instance shop --reset-values").ok();
    assert_eq!(values_of(&t.get("cm/shop-db"))["d"], "own");
}

#[test]
fn without_one_values_stay_and_are_named() {
    let t = Test::new();
    chart(&t, "echo", ECHO, "");
    t.sh("echo '{size: 3, tls: {mode: strict}}' | kadenz apply ./echo --instance a -f -").ok();
    for verb in ["diff", "apply"] {
        t.kadenz(format!("{verb} ./echo --instance a --set size=3"))
            .ok()
            .err("tls.mode")
            .lacks("size");
    }
    assert_eq!(values_of(&t.get("cm/a")), json!({"size": 3, "tls": {"mode": "strict"}}));
}

#[test]
fn a_nested_bundle_takes_overrides_for_each_use() {
    let t = Test::new();
    chart(&t, "shop/echo", ECHO, "size: 1");
    t.package("shop/site", "dependencies: [{name: db, helm: {chart: ../echo}}]", &[]);
    shop(&t, &["name: eu, package: ./site", "name: us, package: ./site"]);
    environment(
        &t,
        "prod",
        "instance: shop\ndependencies: {us: {dependencies: {db: {values: {size: 2}}}}}",
    );
    t.kadenz("apply ./shop --env prod").ok();
    let size = |name: &str| values_of(&t.get(&format!("cm/shop-{name}-db")))["size"].clone();
    assert_eq!([size("eu"), size("us")], [1, 2]);
}
