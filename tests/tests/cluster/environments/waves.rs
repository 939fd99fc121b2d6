//! An environment's contexts.

use super::*;

#[test]
fn a_wave_waits_for_the_one_before_and_a_failure_stops_the_rest() {
    let t = Test::new();
    let [eu, us] = ["eu", "us"].map(|name| {
        let api = t.namespace(&format!("$NS-{name}"));
        t.add_context(name, &api);
        api
    });
    t.write("shop/web/web.yaml", deployment("web", "never-ready"));
    shop(&t, &["name: web, manifests: ./web"]);
    environment(&t, "prod", "instance: shop\nwaves: [[test], [eu, us]]");

    let mut apply = t.spawn("apply ./shop --env prod");
    t.wait_exists("deploy/web");
    apply.wait_says("Deployment web");
    assert!(!eu.exists("instance/shop") && !us.exists("instance/shop"));
    t.release_pods("app=web");
    for api in [&eu, &us] {
        api.wait_exists("deploy/web");
    }
    [&eu, &us].into_iter().for_each(|api| api.release_pods("app=web"));
    apply.wait().ok();

    t.write("shop/web/job.yaml", job("migrate", "fail"));
    t.kadenz("apply ./shop --env prod").exits(1).says("[us] shop is left as it is");
    assert!(t.exists("job/migrate") && !eu.exists("job/migrate") && !us.exists("job/migrate"));
}

#[test]
fn another_context_is_refused() {
    let t = Test::new();
    t.add_context("prod", &t.namespace("$NS-prod"));
    t.write("shop/web/web.yaml", config_map("web", ""));
    shop(&t, &["name: web, manifests: ./web"]);
    environment(&t, "prod", "instance: shop\ncontext: prod");

    for verb in ["apply", "diff"] {
        t.kadenz(format!("{verb} ./shop --env prod --context test"))
            .exits(2)
            .err("environments/prod.yaml:3")
            .err("hint: ");
    }
    environment(&t, "misspelt", "instance: shop\nwaves: [[test], [prod, prdo]]");
    t.kadenz("apply ./shop --env misspelt").exits(2).err("prdo");
    t.audit().no_writes();
    t.kadenz("apply ./shop --env prod").ok();
    assert!(t.within("$NS-prod").exists("cm/web") && !t.exists("cm/web"));
}
