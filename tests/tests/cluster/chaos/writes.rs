//! One fault at one write of each verb: a kill before it, a kill after it, or the loss of its reply.

use kadenz_tests::*;

use super::proxy::Fault;
use super::run_all;
use super::scenario::{Scenario, UNDISTURBED, Verb};

#[derive(Clone, Copy, Debug)]
enum WriteFault {
    KillBefore,
    KillAfter,
    LoseReply,
}

/// Runs a verb with a fault at its write number `at`. Gives 0 if it makes too few writes for that.
fn run_with_fault(scenario: &Scenario, verb: Verb, fault: WriteFault, at: usize) -> usize {
    let generation =
        || scenario.try_get("instance/shop").map(|it| it["metadata"]["generation"].clone());
    let before = generation();
    let mut is_dead = false;
    scenario.proxy.inject(move |call| match fault {
        // Nothing more gets through while the kill is on its way.
        _ if is_dead => Fault::Ignore,
        _ if call.write != Some(at) => Fault::None,
        WriteFault::LoseReply => Fault::LoseReply,
        WriteFault::KillBefore | WriteFault::KillAfter => {
            is_dead = true;
            if let WriteFault::KillBefore = fault { Fault::HoldRequest } else { Fault::HoldReply }
        }
    });
    let mut process = scenario.start(verb.command());
    let is_hit = || scenario.proxy.injected() > 0;
    let is_killed = || !matches!(fault, WriteFault::LoseReply) && is_hit();
    wait_until("the fault or the end", || is_killed() || !process.is_running());
    if !is_killed() {
        process.wait().ok();
        return is_hit().into();
    }
    drop(process);
    scenario.proxy.stop_injecting();
    // Once the change is stored, `resume` must do as well as the same command.
    let now = generation();
    let resumes = at % 2 == 1 && now.is_some() && now != before;
    scenario.accept(
        verb,
        scenario.start(if resumes { "resume --instance shop" } else { verb.command() }).wait(),
    );
    1
}

#[test]
#[ignore = "make chaos runs it"]
fn the_reply_to_each_write_in_turn_may_be_lost() {
    let most = *UNDISTURBED.writes.iter().max().unwrap();
    run_all("single lost replies", Vec::from_iter(0..most), |&at| {
        let scenario = Scenario::new(Test::new());
        scenario.run_verbs(|verb| run_with_fault(&scenario, verb, WriteFault::LoseReply, at))
    });
}

/// To the server, a kill after one write and a kill before the next are the same thing.
#[test]
#[ignore = "make chaos runs it"]
fn a_command_that_is_killed_before_or_after_any_write_can_be_resumed() {
    // The number of status writes depends a little on timing.
    let most = UNDISTURBED.writes.iter().max().unwrap() + 1;
    let points = std::env::var("KADENZ_CHAOS_POINTS").map_or(Vec::from_iter(0..=most), |list| {
        list.split(',').map(|point| point.parse().unwrap()).collect()
    });
    println!("the writes of {:?} are {:?}", Verb::ALL, UNDISTURBED.writes);
    run_all("kills", points, |made: &usize| {
        let (fault, at) = made
            .checked_sub(1)
            .map_or((WriteFault::KillBefore, 0), |at| (WriteFault::KillAfter, at));
        let scenario = Scenario::new(Test::new());
        scenario.run_verbs(|verb| run_with_fault(&scenario, verb, fault, at))
    });
}

#[test]
fn a_few_seeded_kills_and_lost_replies_change_nothing() {
    run_all("seeded faults", vec![1, 2], |seed: &usize| {
        let scenario = Scenario::new(Test::new());
        scenario.run_verbs(|verb| {
            let index = verb as usize;
            let fault = [WriteFault::KillBefore, WriteFault::KillAfter, WriteFault::LoseReply]
                [(seed + index) % 3];
            run_with_fault(
                &scenario,
                verb,
                fault,
                (seed * 7919 + index * 104_729) % UNDISTURBED.writes[index],
            )
        })
    });
}
