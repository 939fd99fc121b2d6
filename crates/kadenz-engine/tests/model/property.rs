//! Random graphs, event orders, failures and changes of spec, under the [rules](crate::rules).
//!
//! `KADENZ_SEEDS=100..5000` runs other seeds than the usual few.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use kadenz_api::ObjectId;
use kadenz_engine::Mode;

use crate::dice::seeds;
use crate::driver::Driver;
use crate::graphs::{self, Pins};
use crate::rules::Rules;
use crate::user::User;

const SEEDS: Range<u64> = 0..12;
const RARE: [u64; 3] = [
    60,   // An object is handed back to a part that has lost its render.
    145,  // An uninstall comes while a dependency that another needs is being renamed.
    2001, // The write that reclaims a restored Job is refused.
];

#[test]
fn random_graphs_keep_their_order_settle_and_leave_nothing_behind() {
    let failed: Vec<_> =
        seeds(SEEDS.chain(RARE)).into_iter().filter(|seed| !holds_for(*seed)).collect();
    assert!(failed.is_empty(), "it fails for the seeds {failed:?}");
}

fn holds_for(seed: u64) -> bool {
    let mut driver = Driver::new(seed, [Mode::Direct, Mode::Resident][(seed % 2) as usize]);
    let holds = catch_unwind(AssertUnwindSafe(|| play(&mut driver))).is_ok();
    if !holds {
        let last = &driver.log[driver.log.len().saturating_sub(400)..];
        println!("  {}\nseed {seed} ends here", last.join("\n  "));
    }
    holds
}

fn play(driver: &mut Driver) {
    let (second, shared_in) = if driver.dice.percent(50) { ("a", "a") } else { ("b", "common") };
    for spec in graphs::packages(&mut driver.dice, shared_in, Pins::Free) {
        for namespace in ["a", second] {
            driver.cluster.publish(namespace, &spec);
        }
    }
    let roots = [(ObjectId::instance("a", "one"), "p0"), (ObjectId::instance(second, "two"), "p1")];
    driver.rules = Some(Rules::default());
    let mut user = User::new(driver, roots);
    for round in 0..4 {
        let dice = &mut user.driver.dice;
        let (trouble, loses_a_render) = ([0, 5, 20][dice.below(3)], dice.percent(25));
        let turn = if round == 0 { 0 } else { dice.below(8) };
        user.driver.trouble = trouble;
        if loses_a_render {
            user.lose_a_render();
        }
        match turn {
            0..3 => change_in_haste(&mut user),
            3 | 4 => user.fail_and_revert(),
            5 => user.regenerate(),
            6 => user.restore(true),
            _ => user.restore_amid_a_change(),
        }
        user.check_at_rest();
    }
    user.change_something();
    user.run_a_while(150);
    for id in user.installed() {
        user.uninstall(&id);
    }
    user.check_at_rest();
}

/// Changes that do not wait for each other.
fn change_in_haste(user: &mut User) {
    let breaks = user.driver.dice.percent(20);
    user.driver.failing_jobs = breaks.into();
    for _ in 0..=user.driver.dice.below(4) {
        user.change_something();
        user.run_a_while(300);
    }
    user.driver.settle();
    user.driver.failing_jobs = 0;
    if breaks {
        user.resume();
    }
}
