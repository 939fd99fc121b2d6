//! How many requests a node costs. Unlike a time, this figure is nearly free of noise.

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
