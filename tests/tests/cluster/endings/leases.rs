//! A Lease is its holder's while it is renewed, and free soon after, whatever time it shows.

use jiff::SignedDuration;
use kadenz_tests::*;

use super::holder::{AHEAD, BEHIND, Holder};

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
