//! Stacks: how soon a sync writes, and what many of them cost at rest.

use std::thread::sleep;
use std::time::Duration;

use kadenz_tests::{GitServer, Object, Test, config_map, json, wait_until};

use crate::fleet::{await_idle, work};
use crate::measure::{RUNS, cpu, median, memory, seconds};
use crate::{floor, stacks};

const CHARTS: usize = 10;
const STACKS: usize = 200;
/// A Stack's usual interval, so each polls once.
const AT_REST: Duration = Duration::from_secs(60);

pub fn run(t: &Test) {
    let server = GitServer::start_tls(t);
    t.kubectl("create secret generic git --from-file ca.crt").ok();
    sync(t, &server);
    at_rest(t, &server);
}

fn sync(t: &Test, server: &GitServer) {
    let write_chart = |index: usize, text: &str| {
        let about = format!("{{apiVersion: v2, name: n{index}, version: 1.0.0}}");
        let template = config_map("{{ .Release.Name }}", &format!("key: {text}"));
        t.files(
            &format!("charts/n{index}"),
            &[("Chart.yaml", &about), ("templates/map.yaml", &template)],
        );
    };
    (0..CHARTS).for_each(|index| write_chart(index, "first"));
    let part =
        |index| json!({"name": format!("n{index}"), "helm": {"chart": format!("../n{index}")}});
    t.package(
        "charts/all",
        &format!("dependencies: {}", json!(Vec::from_iter((0..CHARTS).map(part)))),
        &[],
    );
    t.push("charts");

    let controller = t.controller();
    t.kadenz(format!("stack create s {}/charts//all --secret git --interval 1h", server.url)).ok();
    for changed in [1, CHARTS] {
        let mut samples: [Vec<f64>; 3] = Default::default();
        for run in 0..RUNS {
            (0..changed).for_each(|index| write_chart(index, &format!("run-{changed}-{run}")));
            t.push("charts");
            await_idle(controller.pid());

            let mark = t.mark();
            let whole = seconds(|| drop(t.kadenz("stack sync s").ok()));
            let writes = t
                .audit()
                .since(mark)
                .writes()
                .filter(|it| !["stacks", "events"].contains(&&*it.resource));
            let [first, object] = [writes.requests[0].time, writes.first("write configmap").time]
                .map(|time| time.duration_since(mark).as_millis_f64());
            samples
                .iter_mut()
                .zip([first, object, whole * 1000.0])
                .for_each(|(all, one)| all.push(one));
        }
        let [first, object, whole] = samples.map(|all| median(&all));
        println!(
            "  {changed} of {CHARTS} charts changed: first write {first:.0} ms, first object {object:.0} ms, ready {whole:.0} ms"
        );
    }
    t.kadenz("stack delete s --deletion-policy uninstall").ok();
}

fn at_rest(t: &Test, server: &GitServer) {
    let parts = stacks::dependencies(&stacks::chain(2), json!({"package": "../leaf"}));
    t.package("fleet/leaf", "", &[("map.yaml.hbs", &config_map("{{Name}}", "key: value"))]);
    t.package("fleet/tree", &parts, &[]);
    t.push("fleet");

    let controller = t.controller();
    let source =
        json!({"git": {"url": format!("{}/fleet", server.url), "secretRef": {"name": "git"}}});
    let time = seconds(|| {
        floor::side_by_side(STACKS, |index| {
            let (metadata, spec) =
                (json!({"name": format!("s{index}")}), json!({"source": source, "path": "tree"}));
            floor::create(
                t,
                "stack",
                &json!({"apiVersion": "kadenz.dev/v1", "kind": "Stack", "metadata": metadata, "spec": spec}),
            );
        });
        wait_until("all are ready", || t.list("stacks").iter().all(Object::is_ready));
    });
    await_idle(controller.pid());
    println!(
        "  {STACKS} Stacks of 3 Instances: ready in {time:.1} s, peak memory {:.0} MiB",
        memory(controller.pid(), "VmHWM")
    );

    let (mark, served, cpu_before) = (t.mark(), server.log().len(), cpu(controller.pid()));
    sleep(AT_REST);
    let polls = server.log().split_off(served);
    println!(
        "    at rest for {AT_REST:?}: {:.0} MiB, {:.2} s of CPU, {} API requests, {} git requests of {} bytes at most",
        memory(controller.pid(), "VmRSS"),
        cpu(controller.pid()) - cpu_before,
        work(&t.audit().since(mark)).requests.len(),
        polls.len(),
        polls.iter().map(|it| it.bytes).max().unwrap_or(0),
    );
}
