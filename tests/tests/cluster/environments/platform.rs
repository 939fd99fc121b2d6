//! `examples/platform`, as it is.

use super::*;

#[test]
fn the_example_runs_in_each_of_its_environments() {
    let (t, main) = (Test::private(), Test::private());
    t.add_context("prod-canary", &t);
    t.add_context("prod-main", &main);
    let run = |line: &str| {
        t.kadenz(line.replace("STACK", &format!("'{}'", project("examples/platform"))))
    };

    run("apply STACK --env dev --create-namespace").ok();
    assert_eq!(t.within("shop-dev").names("deploy"), ["adminer", "shop-api", "shop-web"]);
    run("apply STACK --env staging --create-namespace")
        .exits(2)
        .err("db.sops.yaml")
        .err("SOPS_AGE_KEY_FILE");

    use_key(&t);
    run("apply STACK --env staging --create-namespace").ok();
    let staging = t.within("shop-staging");
    assert_eq!(staging.get("secret/shop-db").data("password"), "example-password-of-staging");
    assert!(staging.get("cm/shop-monitoring").data("rules.yml").contains("{{ $labels.instance }}"));
    run("get values --instance shop-db -n shop-staging --origin")
        .ok()
        .out("shop_staging")
        .lacks("example-password");

    run("apply STACK --env prod --create-namespace").ok();
    for prod in [t.within("shop"), main.within("shop")] {
        assert_eq!(prod.names("deploy"), ["shop-api", "shop-monitoring", "shop-web"]);
        assert_eq!(prod.get("deploy/shop-api").at("/spec/replicas"), 3);
        assert_eq!(prod.get("secret/shop-db").data("password"), "example-password-of-prod");
    }
    run("diff STACK --env prod -o markdown").ok().out("nothing would change");
}
