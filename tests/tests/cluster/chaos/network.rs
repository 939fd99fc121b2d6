//! A server that loses replies, refuses, stalls, spoils watches or restarts, to a command and to a
//! controller. The command must succeed all the same.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kadenz_tests::*;

use super::proxy::{Call, Fault};
use super::run_all;
use super::scenario::{Scenario, UNDISTURBED, Verb};

/// Who drives the tree, and so meets the faults.
#[derive(Clone, Copy, Debug)]
enum Driver {
    Command,
    Controller,
}

impl Driver {
    /// Runs the verb to its end, and gives the number of faults that were injected.
    fn run(
        self,
        scenario: &Scenario,
        verb: Verb,
        flags: &str,
        meanwhile: impl FnOnce(&mut Process),
    ) -> usize {
        let (mut command, controller) = match self {
            Self::Command => (scenario.start(&format!("{} {flags}", verb.command())), None),
            Self::Controller => {
                let controller = scenario.start_controller(&scenario.proxy, flags, "leading");
                (scenario.spawn(verb.command()), Some(controller))
            }
        };
        meanwhile(&mut command);
        command.wait().ok();
        let injected = scenario.proxy.injected();
        if let Some(mut controller) = controller {
            scenario.proxy.stop_injecting();
            controller.signal("TERM").wait().ok();
        }
        injected
    }
}

fn for_each_driver<Case: Copy>(cases: &[Case]) -> Vec<(Driver, Case)> {
    let drivers = [Driver::Command, Driver::Controller].into_iter();
    drivers.flat_map(|driver| cases.iter().map(move |case| (driver, *case))).collect()
}

/// Runs every verb once, under a fresh plan.
fn run_with_faults<Plan>(driver: Driver, flags: &str, plan: impl Fn() -> Plan) -> usize
where
    Plan: FnMut(&Call) -> Fault + Send + 'static,
{
    let scenario = Scenario::new(Test::new());
    scenario.run_verbs(|verb| {
        scenario.proxy.inject(plan());
        let injected = driver.run(&scenario, verb, flags, |_| ());
        if let Driver::Controller = driver {
            // The command, which meets no faults, has not done the work in its place.
            scenario.audit().never("write lease/kadenz.shop");
        }
        injected
    })
}

/// Of the requests to one path that `picks` takes, gives `fault` to number `first`, and then to one
/// in every `period`.
fn every(
    (first, period): (usize, usize),
    fault: Fault,
    picks: fn(&Call) -> bool,
) -> impl FnMut(&Call) -> Fault + use<> {
    let mut counts = HashMap::<String, usize>::new();
    move |call| {
        if !picks(call) {
            return Fault::None;
        }
        let count = counts.entry(format!("{} {}", call.line, call.is_watch)).or_default();
        *count += 1;
        if (*count - 1) % period == first { fault } else { Fault::None }
    }
}

#[test]
#[ignore = "make chaos runs it"]
fn the_reply_to_any_write_may_be_lost() {
    run_all(
        "lost replies",
        for_each_driver(&[(0, 2), (1, 2), (0, 3), (1, 3), (2, 3)]),
        |&(driver, turn)| {
            run_with_faults(driver, "", || {
                every(turn, Fault::LoseReply, |call| call.write.is_some())
            })
        },
    );
}

#[test]
#[ignore = "make chaos runs it"]
fn refused_requests_are_tried_again() {
    let (writes, reads) =
        ([409, 429, 500, 503].map(|it| (it, true)), [429, 500, 503].map(|it| (it, false)));
    run_all(
        "refusals",
        for_each_driver(&[&writes[..], &reads].concat()),
        |&(driver, (code, of_writes))| {
            let picks: fn(&Call) -> bool = if of_writes {
                |call| call.write.is_some()
            } else {
                |call| call.line.starts_with("GET")
            };
            run_with_faults(driver, "", || {
                every((0, if of_writes { 2 } else { 4 }), Fault::Refuse(code), picks)
            })
        },
    );
}

#[test]
#[ignore = "make chaos runs it"]
fn a_stalled_connection_is_given_up() {
    let cases =
        [Fault::HoldRequest, Fault::HoldReply].map(|fault| [1, 14].map(|first| (fault, first)));
    run_all("stalls", for_each_driver(&cases.concat()), |&(driver, (fault, first))| {
        run_with_faults(driver, "--request-timeout 2", || {
            let mut count = 0;
            move |call| {
                // A cluster that never answers its first question is reported at once, on purpose.
                let counts = call.line != "GET /version";
                count += usize::from(counts);
                if counts && count % 29 == first { fault } else { Fault::None }
            }
        })
    });
}

#[test]
#[ignore = "make chaos runs it"]
fn watches_may_be_late_break_or_expire() {
    let mut cases = vec![Fault::DelayEvents(30), Fault::DelayEvents(300)];
    cases.extend([0, 2].into_iter().flat_map(|it| [Fault::DropWatch(it), Fault::ExpireWatch(it)]));
    run_all("watch faults", for_each_driver(&cases), |&(driver, fault)| {
        run_with_faults(driver, "", || every((0, 1), fault, |call| call.is_watch))
    });
}

#[test]
#[ignore = "make chaos runs it"]
fn a_driver_outlasts_a_restart_of_the_api_server_and_etcd() {
    run_all("restarts", for_each_driver(&["midway"]), |&(driver, _)| {
        let scenario = Scenario::new(Test::private());
        if let Driver::Controller = driver {
            scenario.kadenz("init --crd-only").ok();
        }
        scenario.run_verbs(|verb| {
            let at = UNDISTURBED.writes[verb as usize] / 2;
            let has_stopped = Arc::new(AtomicBool::new(false));
            let seen = has_stopped.clone();
            scenario.proxy.inject(move |call| match call.write {
                Some(count) if count == at => Fault::HoldReply,
                Some(count) if count > at && !seen.load(Ordering::SeqCst) => Fault::HoldRequest,
                _ => Fault::None,
            });
            let injected = driver.run(&scenario, verb, "", |command| {
                // A write that is under way when the server dies may be made, and miss the audit log.
                let is_held = || scenario.proxy.injected() > 0 && scenario.proxy.is_idle();
                wait_until("the write is made", || is_held() || !command.is_running());
                scenario.sandbox().run("pause").ok();
                has_stopped.store(true, Ordering::SeqCst);
                scenario.proxy.release();
                scenario.sandbox().run("up").ok();
            });
            injected.min(1)
        })
    });
}
