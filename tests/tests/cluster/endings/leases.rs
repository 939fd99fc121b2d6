//! A Lease is its holder's while it is renewed, and free soon after, whatever time it shows.

use jiff::SignedDuration;
use kadenz_tests::*;

use super::holder::{AHEAD, BEHIND, Holder};
use crate::chaos::proxy::{Fault, Proxy};

const SKEWS: [(&str, SignedDuration); 2] = [("behind", BEHIND), ("ahead", AHEAD)];

under_both_drivers!(a_lock_is_taken_only_once_its_renewals_stop);

/// Writes a folder with one ConfigMap of this name, and gives the command that applies it.
fn folder(t: &Test, name: &str) -> String {
    t.write(&format!("{name}/map.yaml"), config_map(name, "k: v"));
    format!("apply ./{name} --instance {name}")
}

/// Runs `case` for both directions at once, since it mostly waits.
fn with_each_skew(case: impl Fn(&Test, SignedDuration) + Sync) {
    std::thread::scope(|scope| {
        for (_, skew) in SKEWS {
            let case = &case;
            scope.spawn(move || case(&Test::new(), skew));
        }
    });
}

fn a_lock_is_taken_only_once_its_renewals_stop(t: &Test) {
    let mut holders = SKEWS.map(|(name, skew)| Holder::of_tree(t, name, skew));
    let runs = SKEWS.map(|(name, _)| t.spawn(folder(t, name)));
    for (name, _) in SKEWS {
        t.wait_exists(&format!("instance/{name}"));
    }
    holders[0].keeps_it();
    t.audit().by_kadenz().never("status instance").never("write cm");
    holders.iter_mut().for_each(Holder::dies);
    for mut run in runs {
        run.wait().ok();
    }
}

#[test]
fn a_controller_is_followed_until_its_renewals_stop() {
    with_each_skew(|t, skew| {
        let mut leader = Holder::of_lead(t, "kadenz-controller-$NS", "$NS", skew);
        let apply = folder(t, "a");
        t.kadenz(format!("{apply} --no-wait")).ok().out("is with the controller");
        let mut run = t.spawn(&apply);
        leader.keeps_it();
        t.audit().by_kadenz().never("write lease").never("write cm");
        leader.dies();
        run.wait().ok().says("the controller elsewhere has stopped");
        wait_until("a later command sees no controller", || {
            t.kadenz(format!("{apply} --no-wait")).ok().stdout.contains("no controller is running")
        });
    });
}

#[test]
fn a_standby_leads_only_once_the_leaders_renewals_stop() {
    with_each_skew(|t, skew| {
        let lease = t.controller().lease.name().to_owned();
        stands_by_until_death(t, Holder::of_lead(t, &lease, "$NS", skew), "standing by");
    });
}

#[test]
fn a_controller_gives_way_to_one_of_an_overlapping_share_until_its_renewals_stop() {
    with_each_skew(|t, skew| {
        let other = Holder::of_lead(t, "kadenz-controller-$NS", "$NS,$NS-b", skew);
        stands_by_until_death(t, other, "elsewhere serves some of the same Instances");
    });
}

fn stands_by_until_death(t: &Test, mut leader: Holder, words: &str) {
    t.kadenz(format!("{} --no-wait", folder(t, "a"))).ok();
    let mut standby = t.spawn("controller --watch-namespace $NS");
    standby.wait_says(words);
    leader.keeps_it();
    t.audit().by_kadenz().never("status instance");
    leader.dies();
    t.wait_ready("a");
    standby.signal("TERM").wait().ok();
}

#[test]
fn an_uninstall_sweeps_the_locks_of_the_dead_and_no_others() {
    let t = Test::new();
    t.kadenz(folder(&t, "a")).ok();
    let _living = SKEWS.map(|(name, skew)| Holder::of_tree(&t, name, skew));
    let mut dead = SKEWS.map(|(name, skew)| Holder::of_tree(&t, &format!("dead-{name}"), skew));
    dead.iter_mut().for_each(Holder::dies);
    t.kadenz("uninstall --instance a").ok();
    assert_eq!(t.names("leases"), ["kadenz.ahead", "kadenz.behind"]);
}

#[test]
fn a_command_that_cannot_read_its_tree_releases_the_lock_that_it_asked_for() {
    let t = Test::new();
    t.package("leaf", "", &[("map.yaml", &config_map("leaf", "k: v"))]);
    t.package("shop", "dependencies: [{name: db, package: ../leaf}]", &[]);
    t.kadenz("apply ./shop --instance s").ok();

    let (proxy, mut has_written) = (Proxy::start(&t), false);
    proxy.inject(move |call| {
        let is_of_instances = call.line.contains("/instances");
        has_written |= is_of_instances && call.write.is_some();
        let is_refused = has_written && is_of_instances && call.line.starts_with("GET");
        if is_refused { Fault::Refuse(503) } else { Fault::None }
    });
    let mark = t.mark();
    t.kadenz(format!("suspend --instance s --kubeconfig {}", proxy.kubeconfig)).exits(1);
    t.audit().since(mark).by_kadenz().times("create lease", 1).times("delete lease", 1);
}
