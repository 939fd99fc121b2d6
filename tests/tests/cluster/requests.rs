//! How many requests a node costs, and how many in a row. Unlike a time, these figures are nearly free of noise.

use std::time::Duration;

use kadenz_tests::*;

const NODES: usize = 10;

#[test]
fn a_node_costs_a_few_requests_and_an_unchanged_one_no_write() {
    let t = Test::new();
    t.package("leaf", "", &[("map.yaml.hbs", &config_map("{{Name}}", "key: value"))]);
    let node = |index| json!({"name": format!("n{index}"), "package": "../leaf"});
    t.package("fan", &format!("dependencies: {}", (0..NODES).map(node).collect::<Value>()), &[]);
    t.kadenz("apply ./fan --instance s").ok();
    // Each node's Instance, two statuses, a look for its object, the apply, and its checkpoint.
    let log = t.audit().by_kadenz();
    let of_nodes =
        log.filter(|request| request.name.starts_with("s-n") && request.resource != "events");
    assert!(of_nodes.requests.len() <= 6 * NODES, "{of_nodes}");
    // Timing decides how many children one status of the root tells of, and how often the Lease is
    // renewed.
    let is_roots = |request: &Request| request.name == "s" && request.subresource == "status";
    let is_renewal = |request: &Request| request.resource == "leases" && request.verb == "update";
    assert!(log.filter(is_roots).requests.len() <= NODES + 5, "{log}");
    let steady = log.filter(|request| !is_roots(request) && !is_renewal(request));
    assert!(steady.requests.len() <= 9 * NODES + 23, "{steady}");

    let mark = t.mark();
    t.kadenz("apply ./fan --instance s").ok();
    let log = t.audit().since(mark).by_kadenz();
    log.no_writes();
    assert!(log.requests.len() <= NODES + 10, "{log}");
}

#[test]
fn a_settled_child_with_a_secret_reads_its_key_and_writes_nothing() {
    let t = Test::new();
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: b}}";
    t.package("leaf", "", &[("secret.yaml", secret)]);
    t.package("shop", "dependencies: [{name: db, package: ../leaf}]", &[]);
    t.kadenz("apply ./shop --instance s").ok();

    let mark = t.mark();
    t.kadenz("apply ./shop --instance s").ok();
    t.audit().since(mark).by_kadenz().no_writes();
}

#[test]
fn quick_children_do_not_cost_their_parent_a_status_each() {
    let t = Test::new();
    t.package("leaf", "", &[("map.yaml.hbs", &config_map("{{Name}}", "key: value"))]);
    let node = |index: usize| {
        let needs = Vec::from_iter(index.checked_sub(1).map(|last| format!("n{last}")));
        json!({"name": format!("n{index}"), "package": "../leaf", "needs": needs})
    };
    t.package("chain", &format!("dependencies: {}", (0..NODES).map(node).collect::<Value>()), &[]);
    t.kadenz("apply ./chain --instance s").ok();
    // However slow the machine is, a status that only tells of progress has waited for more.
    let log = t.audit();
    let end = log.first(&format!("ready instance/s-n{}", NODES - 1)).time;
    let statuses = log.matching("status instance/s").filter(|request| request.time < end);
    for pair in statuses.requests.windows(2) {
        assert!(pair[1].time.duration_since(pair[0].time).as_millis() >= 250, "{statuses}");
    }
    assert!(t.get("instance/s").items("/status/children").iter().all(|it| it["state"] == "Ready"));
}

/// How many of the requests came one after another. A request that waited for another's answer
/// came a round trip later at least, so a slow machine can only make this too high.
fn in_a_row(log: &Audit, link: &SlowLink) -> usize {
    let mut times: Vec<_> = log.requests.iter().map(|request| request.time).collect();
    times.sort();
    times.dedup_by(|later, first| later.duration_since(*first).unsigned_abs() < link.round_trip);
    times.len()
}

#[test]
fn the_objects_of_a_tier_share_their_round_trips_and_the_next_tier_waits() {
    const MAPS: usize = 100;
    let t = Test::new();
    let link = t.slow_link(Duration::from_millis(100));
    t.env("KUBECONFIG", &link.kubeconfig);
    let maps: String = (0..MAPS).map(|it| config_map(&format!("map-{it}"), "key: value")).collect();
    t.write("wide/all.yaml", deployment("web", "") + &maps);

    t.kadenz("apply ./wide --instance s").ok();
    let log = t.audit().by_kadenz();
    let of_maps = log.filter(|it| it.resource == "configmaps" && it.verb != "watch");
    assert!(of_maps.requests.len() <= MAPS + 6, "one list looks for all:\n{of_maps}");

    let writes = of_maps.writes();
    assert!(in_a_row(&writes, &link) <= MAPS / 3, "{writes}");
    let gap = log.first("write deployment/web").time.duration_since(writes.requests[MAPS - 1].time);
    assert!(gap.is_positive() && gap.unsigned_abs() >= link.round_trip, "{log}");

    let mark = t.mark();
    t.kadenz("uninstall --instance s").ok().out("101 deleted");
    let log = t.audit().since(mark).by_kadenz();
    let of_maps = log.filter(|it| it.resource == "configmaps" && it.verb != "watch");
    assert!(of_maps.requests.len() <= MAPS + 6, "a delete's reply is believed:\n{of_maps}");
    assert!(in_a_row(&of_maps.writes(), &link) <= MAPS / 3, "{of_maps}");
}

#[test]
fn one_list_does_not_hide_someone_elses_object_among_many_new_ones() {
    let t = Test::new();
    t.apply(config_map("map-17", "key: theirs"));
    let maps: String = (0..30).map(|it| config_map(&format!("map-{it}"), "key: ours")).collect();
    t.write("wide/all.yaml", maps);

    t.kadenz("apply ./wide --instance s").exits(1).err("map-17");
    assert_eq!(t.get("configmap/map-17")["data"]["key"], "theirs");
}

#[test]
fn a_link_of_a_chain_of_charts_takes_a_bounded_number_of_round_trips() {
    const LINKS: usize = 4;
    let t = Test::new();
    let link = t.slow_link(Duration::from_millis(50));
    t.env("KUBECONFIG", &link.kubeconfig);
    t.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    t.write("chart/templates/map.yaml", config_map("{{ .Release.Name }}", "key: value"));
    let node = |index: usize| {
        let needs = Vec::from_iter(index.checked_sub(1).map(|last| format!("n{last}")));
        json!({"name": format!("n{index}"), "helm": {"chart": "../chart"}, "needs": needs})
    };
    t.package("chain", &format!("dependencies: {}", (0..=LINKS).map(node).collect::<Value>()), &[]);
    t.kadenz("apply ./chain --instance s").ok();

    let log = t.audit().by_kadenz();
    for name in (1..LINKS).map(|index| format!("s-n{index}")) {
        let is_own = |it: &Request| it.name.contains(&name) || it.uri.contains(&name);
        let began = log.first(&format!("create instance/{name}")).time;
        let own = log.filter(|it| is_own(it) && it.time >= began && it.resource != "events");
        assert!(own.requests.len() <= 14, "{own}");

        let ready = log.first(&format!("ready instance/{name}")).time;
        assert!(in_a_row(&own.filter(|it| it.time <= ready), &link) <= 10, "{own}");
    }

    let mark = t.mark();
    t.kadenz("uninstall --instance s").ok();
    let log = t.audit().since(mark).by_kadenz();
    for name in (1..LINKS).map(|index| format!("s-n{index}")) {
        let is_own = |it: &Request| it.name.contains(&name) || it.uri.contains(&name);
        let began = log.first(&format!("write instance/{name}")).time;
        let own = log.filter(|it| is_own(it) && it.time >= began && it.resource != "events");
        assert!(own.requests.len() <= 14, "{own}");
        assert!(in_a_row(&own, &link) <= 10, "{own}");
    }
}
