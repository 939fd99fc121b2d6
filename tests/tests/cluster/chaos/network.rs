//! A server that loses replies, refuses, stalls, spoils watches or restarts. The command must succeed all the same.

use std::collections::HashMap;

use kadenz_tests::*;

use super::proxy::{Call, Fault};
use super::run_all;
use super::scenario::{Scene, UNDISTURBED};

/// Runs every verb once, under a fresh plan.
fn weather<Plan>(flags: &str, plan: impl Fn() -> Plan) -> usize
where
    Plan: FnMut(&Call) -> Fault + Send + 'static,
{
    let scene = Scene::new(Test::new());
    scene.play(|verb| {
        scene.proxy.follow(plan());
        scene.start(&format!("{} {flags}", verb.command())).wait().ok();
        scene.proxy.struck()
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
    run_all("lost replies", vec![(0, 2), (1, 2), (0, 3), (1, 3), (2, 3)], |&turn| {
        weather("", || every(turn, Fault::LoseReply, |call| call.write.is_some()))
    });
}

#[test]
#[ignore = "make chaos runs it"]
fn refused_requests_are_tried_again() {
    let (writes, reads) =
        ([409, 429, 500, 503].map(|it| (it, true)), [429, 500, 503].map(|it| (it, false)));
    run_all("refusals", [&writes[..], &reads].concat(), |&(code, of_writes)| {
        let picks: fn(&Call) -> bool = if of_writes {
            |call| call.write.is_some()
        } else {
            |call| call.line.starts_with("GET")
        };
        weather("", || every((0, if of_writes { 2 } else { 4 }), Fault::Refuse(code), picks))
    });
}

#[test]
#[ignore = "make chaos runs it"]
fn a_stalled_connection_is_given_up() {
    let cases =
        [Fault::HoldRequest, Fault::HoldReply].map(|fault| [1, 14].map(|first| (fault, first)));
    run_all("stalls", cases.concat(), |&(fault, first)| {
        weather("--request-timeout 2", || {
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
    run_all("watch faults", cases, |&fault| {
        weather("", || every((0, 1), fault, |call| call.is_watch))
    });
}

#[test]
#[ignore = "make chaos runs it"]
fn a_command_outlasts_a_restart_of_the_api_server_and_etcd() {
    run_all("restarts", vec!["halfway through each verb"], |_| {
        let scene = Scene::new(Test::private());
        scene.play(|verb| {
            let at = UNDISTURBED.writes[verb as usize] / 2;
            scene.proxy.follow(
                move |call| if call.write == Some(at) { Fault::HoldReply } else { Fault::None },
            );
            let mut process = scene.start(verb.command());
            wait_until("the write is made", || scene.proxy.struck() > 0 || !process.is_running());
            scene.sandbox().run("pause").ok();
            scene.proxy.release();
            scene.sandbox().run("up").ok();
            process.wait().ok();
            scene.proxy.struck()
        })
    });
}
