//! Secret parameters and outputs, and `parametersFrom`.

use super::*;

const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: '{{Name}}'}, stringData: {text: {{quote Params.TEXT}} }}";
const OUTPUT: &str = "outputs: [{name: text, from: {apiVersion: v1, kind: Secret, name: '{{Name}}', path: .data.text}}]";

/// Only the root declares its parameter secret. It goes down two levels, comes back up as an
/// output, and goes on to another namespace.
pub fn secret_chain(t: &Test) {
    t.package("vault", OUTPUT, &[("secret.yaml.hbs", SECRET)]);
    t.params("vault", "[{name: TEXT}]");
    t.package(
        "mid",
        "dependencies: [{name: db, package: ../vault, parameters: {TEXT: '{{Params.TEXT}}'}}]\n\
         outputs: [{name: url, value: 'pg://{{Deps.db.text}}@db'}, {name: host, value: db}]",
        &[],
    );
    t.params("mid", "[{name: TEXT}]");
    shop(
        t,
        &[
            "name: mid, package: ../mid, parameters: {TEXT: '{{Params.PASSWORD}}'}",
            "name: app, package: ../vault, namespace: $NS-b, parameters: {TEXT: '{{Deps.mid.url}}'}",
        ],
    );
    t.params("shop", "[{name: PASSWORD, secret: true}]");
}

/// Looks in every version of every Instance, and in all else that is not a Secret.
#[track_caller]
fn assert_hidden(t: &Test, value: &str) {
    let mut seen: Vec<_> = t.audit().requests.into_iter().map(|request| request.instance).collect();
    assert!(seen.iter().any(|it| it.is_ready()));
    for api in [t.within("$NS"), t.within("$NS-b")] {
        seen.extend(
            ["instances", "operatorversions", "events", "cm"].iter().flat_map(|it| api.list(it)),
        );
        seen.extend(api.list("secrets").iter().map(|it| it["metadata"].clone()));
    }
    for object in seen {
        assert!(!object.to_string().contains(value), "{value} is in {object}");
    }
}

fn state(api: &Api, prefix: &str) -> usize {
    api.names("secrets").iter().filter(|name| name.starts_with(prefix)).count()
}

under_each_driver! {
    fn secret_values_stay_in_secrets_all_the_way_down_and_up(t) {
        secret_chain(t);
        let there = t.within("$NS-b");
        t.kadenz("install ./shop --instance shop -p PASSWORD=walrus-one").ok().lacks("walrus");
        assert_eq!(there.get("secret/shop-app").data("text"), "pg://walrus-one@db");
        assert_eq!(t.get("instance/shop-mid").at("/status/outputs"), &json!({"host": "db"}));

        let mark = t.mark();
        t.kadenz("update --instance shop -p PASSWORD=walrus-one").ok();
        assert_untouched(&t.audit().since(mark));
        t.kadenz("update --instance shop -p PASSWORD=walrus-two").ok().lacks("walrus");
        assert_eq!(there.get("secret/shop-app").data("text"), "pg://walrus-two@db");
        t.kadenz("rollback --instance shop").ok().lacks("walrus");
        assert_eq!(there.get("secret/shop-app").data("text"), "pg://walrus-one@db");

        for verb in ["status", "status -o json", "why", "graph -o json", "history -o json"] {
            t.kadenz(format!("{verb} --instance shop")).ok().lacks("walrus");
        }
        assert_hidden(t, "walrus");
        wait_until("the old values are collected", || {
            let here = ["shop.values", "shop-mid.values", "shop-mid.outputs", "shop-mid-db.outputs"];
            here.iter().all(|it| state(t, &format!("kadenz.{it}")) == 1)
                && state(&there, "kadenz.shop-app.values") == 1
        });
        t.kadenz("uninstall --instance shop").ok();
        assert_clean(t);
        assert_clean(&there);
    }
}

fn instance(more: &str) -> String {
    format!(
        "{{apiVersion: kudo.dev/v1beta1, kind: Instance, metadata: {{name: shop}}, spec: {{operatorVersion: {{name: shop-1.0.0}}, {more} }}}}"
    )
}

fn password(value: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: mine}}, stringData: {{key: {value}}}}}"
    )
}

#[test]
fn an_instance_kept_in_git_follows_the_secret_that_it_names() {
    let t = Test::new();
    let mut controller = wide_controller(&t);
    secret_chain(&t);
    t.kadenz("install ./shop --skip-instance").ok();
    t.apply(instance("parametersFrom: [{name: PASSWORD, secretKeyRef: {name: mine, key: key}}]"));
    t.wait_for("instance/shop", |it| it.condition("Ready").text("/message").contains("mine"));
    assert_eq!(t.names("instances"), ["shop"]);

    let there = t.within("$NS-b");
    for value in ["walrus-one", "walrus-two"] {
        t.apply(password(value));
        there.wait_for("secret/shop-app", |it| it.data("text") == format!("pg://{value}@db"));
        t.wait_ready("shop");
    }
    assert_hidden(&t, "walrus");
    controller.output().lacks("walrus");

    t.kubectl("delete instance shop").ok();
    assert_eq!(t.names("secrets"), ["mine"]);
    assert!(t.exists("operatorversion/shop-1.0.0"));
}

#[test]
fn later_sources_win_and_plain_parameters_win_over_all() {
    let t = Test::new();
    let all = config_map("shop", "text: '{{Params.A}} {{Params.B}} {{Params.C}} {{Params.D}}'");
    t.package("shop", "", &[("all.yaml.hbs", &all)]);
    t.params("shop", "[{name: A}, {name: B}, {name: C}, {name: D, default: default}]");
    t.kadenz("install ./shop --skip-instance").ok();
    t.apply(config_map("base", "A: base, B: base, C: base") + &config_map("site", "key: site"));
    t.apply(instance(
        "parameters: {C: plain}, parametersFrom: [{configMapRef: {name: base}}, \
         {name: B, configMapKeyRef: {name: site, key: key}}, {secretRef: {name: absent, optional: true}}]",
    ));
    t.kadenz("resume --instance shop").ok();
    assert_eq!(text_of(&t, "shop"), "base site plain default");
    t.patch("cm/site", "data: {key: moved}");
    t.kadenz("resume --instance shop").ok();
    assert_eq!(text_of(&t, "shop"), "base moved plain default");
}

#[test]
fn a_secret_parameter_written_openly_in_an_instance_is_refused() {
    let t = Test::new();
    secret_chain(&t);
    t.kadenz("install ./shop --skip-instance").ok();
    t.apply(instance("parameters: {PASSWORD: walrus}"));
    let _controller = t.controller();
    let root = t.wait_stalled("shop");
    assert!(root.condition("Stalled").text("/message").contains("PASSWORD"), "{root}");
    assert!(!root["status"].to_string().contains("walrus"));
    assert_eq!(t.names("instances"), ["shop"]);
}

#[test]
fn a_server_error_that_quotes_a_secret_value_is_masked() {
    let t = Test::new();
    let labelled = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {x: {{quote Params.TEXT}} }}}";
    t.package("leaky", "", &[("a.yaml.hbs", labelled)]);
    t.params("leaky", "[{name: TEXT}]");
    shop(&t, &["name: a, package: ../leaky, parameters: {TEXT: '{{Params.PASSWORD}}'}"]);
    t.params("shop", "[{name: PASSWORD, secret: true}]");
    t.kadenz("install ./shop --instance shop -p PASSWORD=walrus! --dry-run")
        .exits(1)
        .err("metadata.labels")
        .lacks("walrus");
    let mut install = t.spawn("install ./shop --instance shop -p PASSWORD=walrus!");
    install.wait_says("metadata.labels");
    install.output().lacks("walrus");
    let seen = json!([t.list("instances"), t.list("events")]).to_string();
    assert!(seen.contains("metadata.labels") && !seen.contains("walrus"), "{seen}");
}
