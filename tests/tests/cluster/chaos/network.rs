//! A server that loses replies, refuses, stalls, spoils watches or restarts, to a command and to a
//! controller. The command must succeed all the same.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kadenz_tests::*;

use super::proxy::{Call, Fault};
use super::run_all;
use super::scenario::{Scene, UNDISTURBED, Verb};

/// Who drives the tree, and so meets the faults.
#[derive(Clone, Copy, Debug)]
enum Driver {
    Command,
    Controller,
}

impl Driver {
    /// Runs the verb to its end, and gives the number of faults that struck.
    fn run(
        self,
        scene: &Scene,
        verb: Verb,
        flags: &str,
        meanwhile: impl FnOnce(&mut Process),
    ) -> usize {
        let (mut command, controller) = match self {
            Self::Command => (scene.start(&format!("{} {flags}", verb.command())), None),
            Self::Controller => {
                let controller = scene.start_controller(&scene.proxy, flags, "leading");
                (scene.spawn(verb.command()), Some(controller))
            }
        };
        meanwhile(&mut command);
        command.wait().ok();
        let struck = scene.proxy.struck();
        if let Some(mut controller) = controller {
            scene.proxy.behave();
            controller.signal("TERM").wait().ok();
        }
        struck
    }
}

fn both_ways<Case: Copy>(cases: &[Case]) -> Vec<(Driver, Case)> {
    let drivers = [Driver::Command, Driver::Controller].into_iter();
    drivers.flat_map(|driver| cases.iter().map(move |case| (driver, *case))).collect()
}

/// Runs every verb once, under a fresh plan.
fn weather<Plan>(driver: Driver, flags: &str, plan: impl Fn() -> Plan) -> usize
where
    Plan: FnMut(&Call) -> Fault + Send + 'static,
{
    let scene = Scene::new(Test::new());
    scene.play(|verb| {
        scene.proxy.follow(plan());
        let struck = driver.run(&scene, verb, flags, |_| ());
        if let Driver::Controller = driver {
            // The command, which meets no faults, has not done the work in its place.
            scene.audit().never("write lease/kadenz.shop");
        }
        struck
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
        both_ways(&[(0, 2), (1, 2), (0, 3), (1, 3), (2, 3)]),
        |&(driver, turn)| {
            weather(driver, "", || every(turn, Fault::LoseReply, |call| call.write.is_some()))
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
        both_ways(&[&writes[..], &reads].concat()),
        |&(driver, (code, of_writes))| {
            let picks: fn(&Call) -> bool = if of_writes {
                |call| call.write.is_some()
            } else {
                |call| call.line.starts_with("GET")
            };
            weather(driver, "", || {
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
    run_all("stalls", both_ways(&cases.concat()), |&(driver, (fault, first))| {
        weather(driver, "--request-timeout 2", || {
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
    run_all("watch faults", both_ways(&cases), |&(driver, fault)| {
        weather(driver, "", || every((0, 1), fault, |call| call.is_watch))
    });
}

#[test]
#[ignore = "make chaos runs it"]
fn a_driver_outlasts_a_restart_of_the_api_server_and_etcd() {
    run_all("restarts", both_ways(&["midway"]), |&(driver, _)| {
        let scene = Scene::new(Test::private());
        if let Driver::Controller = driver {
            scene.kadenz("init --crd-only").ok();
        }
        scene.play(|verb| {
            let at = UNDISTURBED.writes[verb as usize] / 2;
            let has_stopped = Arc::new(AtomicBool::new(false));
            let seen = has_stopped.clone();
            scene.proxy.follow(move |call| match call.write {
                Some(count) if count == at => Fault::HoldReply,
                Some(count) if count > at && !seen.load(Ordering::SeqCst) => Fault::HoldRequest,
                _ => Fault::None,
            });
            let struck = driver.run(&scene, verb, "", |command| {
                // A write that is under way when the server dies may be made, and miss the audit log.
                let is_held = || scene.proxy.struck() > 0 && scene.proxy.is_calm();
                wait_until("the write is made", || is_held() || !command.is_running());
                scene.sandbox().run("pause").ok();
                has_stopped.store(true, Ordering::SeqCst);
                scene.proxy.release();
                scene.sandbox().run("up").ok();
            });
            struck.min(1)
        })
    });
}
