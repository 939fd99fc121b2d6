//! Controllers that die or freeze, and several drivers that want one tree.

use std::sync::{Arc, Mutex};

use kadenz_tests::*;

use super::proxy::{Call, Fault, Proxy};
use super::run_all;
use super::scenario::{Scenario, UNDISTURBED, Verb};

/// A controller behind a proxy of its own.
struct ProxiedController {
    process: Process,
    proxy: Proxy,
}

impl ProxiedController {
    fn start(scenario: &Scenario, role: &str) -> Self {
        let proxy = Proxy::start(scenario);
        Self { process: scenario.start_controller(&proxy, "", role), proxy }
    }

    fn stop(mut self) {
        self.process.signal("TERM").wait().ok();
    }
}

fn is_work(call: &Call) -> bool {
    call.write.is_some() && !call.line.contains("/leases")
}

/// Starts the verb, and returns once `proxy` holds the reply to its write number `at`. Leases do
/// not count.
fn start_and_hold(scenario: &Scenario, verb: Verb, proxy: &Proxy, at: usize) -> Process {
    let mut count = 0;
    proxy.inject(move |call| {
        let counts = is_work(call);
        count += usize::from(counts);
        if counts && count == at + 1 { Fault::HoldReply } else { Fault::None }
    });
    let mut command = scenario.start(verb.command());
    wait_until("the write is made", || proxy.injected() > 0 || !command.is_running());
    command
}

/// The write that comes so many tenths into the verb.
fn write_at_tenths(count: usize, verb: Verb) -> usize {
    UNDISTURBED.writes[verb as usize] * count / 10
}

#[test]
#[ignore = "make chaos runs it"]
fn a_standby_carries_on_when_the_leader_is_killed() {
    run_all("killed leaders", vec![0, 1, 2, 4, 6], |&point| {
        let scenario = Scenario::new(Test::new());
        let mut leader = ProxiedController::start(&scenario, "leading");
        let faults = scenario.run_verbs(|verb| {
            let standby = ProxiedController::start(&scenario, "standing by");
            let mut command =
                start_and_hold(&scenario, verb, &leader.proxy, write_at_tenths(point, verb));
            let injected = leader.proxy.injected();
            std::mem::replace(&mut leader, standby).process.kill();
            command.wait().ok();
            leader.process.wait_says("leading");
            injected
        });
        leader.stop();
        faults
    });
}

#[test]
#[ignore = "make chaos runs it"]
fn a_leader_that_wakes_after_its_lease_has_run_out_does_no_harm() {
    run_all("frozen leaders", vec![1, 4], |&point| {
        let scenario = Scenario::new(Test::new());
        let mut leader = ProxiedController::start(&scenario, "leading");
        let faults = scenario.run_verbs(|verb| {
            let mut command =
                start_and_hold(&scenario, verb, &leader.proxy, write_at_tenths(point, verb));
            let injected = leader.proxy.injected();
            // While the standby starts, each of the leader's tasks comes to rest on a reply. One
            // that froze between its look at the Lease and its write would be allowed that write.
            leader.proxy.inject(|call| if is_work(call) { Fault::HoldReply } else { Fault::None });
            let standby = ProxiedController::start(&scenario, "standing by");
            let mut frozen = std::mem::replace(&mut leader, standby);
            frozen.process.signal("STOP");
            leader.process.wait_says("leading");
            command.wait().ok();
            let late = Arc::new(Mutex::new(Vec::new()));
            let seen = late.clone();
            frozen.proxy.inject(move |call| {
                seen.lock().unwrap().extend(is_work(call).then(|| call.line.clone()));
                Fault::None
            });
            frozen.proxy.release();
            frozen.process.signal("CONT").wait_says("the Lease was lost");
            assert_eq!(*late.lock().unwrap(), [""; 0], "it wrote after it woke");
            injected
        });
        leader.stop();
        faults
    });
}

#[test]
#[ignore = "make chaos runs it"]
fn a_second_command_or_a_controller_may_join_in_at_any_time() {
    let cases = [false, true].map(|is_controller| [0, 3, 6].map(|point| (is_controller, point)));
    run_all("second drivers", cases.concat(), |&(is_controller, point)| {
        let scenario = Scenario::new(Test::new());
        scenario.run_verbs(|verb| {
            let mut first =
                start_and_hold(&scenario, verb, &scenario.proxy, write_at_tenths(point, verb));
            if is_controller {
                let controller = ProxiedController::start(&scenario, "leading");
                scenario.proxy.release();
                first.wait().ok();
                controller.stop();
            } else {
                let proxy = Proxy::start(&scenario);
                let mut second = scenario.start_behind(&proxy, verb.command());
                wait_until("the second command writes", || {
                    proxy.writes() > 0 || !second.is_running()
                });
                scenario.proxy.release();
                scenario.accept(verb, first.wait());
                scenario.accept(verb, second.wait());
            }
            scenario.proxy.injected()
        })
    });
}

#[test]
fn two_commands_at_once_do_the_work_once() {
    let scenario = Scenario::new(Test::new());
    scenario.run_verbs(|verb| {
        for mut command in [scenario.start(verb.command()), scenario.start(verb.command())] {
            scenario.accept(verb, command.wait());
        }
        1
    });
}

#[test]
fn instances_that_are_malformed_fail_for_ever_or_hang_hold_up_no_other() {
    let scenario = Scenario::new(Test::new());
    let neighbours = scenario.namespace("$NS-neighbours");
    let plan =
        json!({"phases": [{"name": "main", "steps": [{"name": "only", "tasks": ["only"]}]}]});
    let patients = [
        ("failing", json!({"name": "only", "kind": "Dummy", "spec": {"wantErr": true}})),
        ("hanging", json!({"name": "only", "kind": "Apply", "spec": {"resources": ["only.yaml"]}})),
        ("malformed", json!({"name": "only", "kind": "Dummy"})),
    ];
    for (name, task) in patients {
        let object = |kind, spec| json!({"apiVersion": "kudo.dev/v1beta1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        let templates = json!({"only.yaml": config_map("hanging", "")});
        neighbours.apply(object(
            "OperatorVersion",
            json!({"tasks": [task], "plans": {"deploy": plan}, "templates": templates}),
        ));
        neighbours.apply(object("Instance", json!({"operatorVersion": {"name": name}})));
    }
    neighbours.patch("instance/malformed", "spec: {request: {rollbackTo: 99999999999}}");
    let proxy = Proxy::start(&scenario);
    let hangs = |line: &str| line.starts_with("PATCH") && line.ends_with("/configmaps/hanging");
    proxy.inject(move |call| if hangs(&call.line) { Fault::HoldRequest } else { Fault::None });
    let flags = "--watch-namespace $NS --watch-namespace $NS-neighbours --request-timeout 0";
    let mut controller = scenario.start_behind(&proxy, &format!("controller {flags}"));
    wait_until("a write hangs", || proxy.injected() > 0);
    neighbours.wait_for("instance/failing", |it| it.at("/status/waitingFor/0/error") == true);

    scenario.start(Verb::Install.command()).wait().ok();
    assert_eq!(proxy.injected(), 1, "the write has hung all along");
    scenario
        .audit()
        .never("write lease/kadenz.shop")
        .never("ready instance/failing")
        .never("ready instance/malformed");
    proxy.release();
    neighbours.wait_ready("hanging");
    controller.signal("TERM").wait().ok();
}
