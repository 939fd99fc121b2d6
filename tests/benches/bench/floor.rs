//! The floor: a bare client that makes four writes for each node, and nothing else.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use kadenz_tests::{Api, Value, json};

/// As many requests as kadenz's driver has Instances under way.
const AT_ONCE: usize = 16;

pub fn side_by_side(count: usize, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < count);
    thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| std::iter::from_fn(take).for_each(&work));
        }
    });
}

pub fn create(api: &Api, kind: &str, object: &Value) {
    api.request("POST", api.path(&format!("{kind}/")).trim_end_matches('/'), Some(object)).ok();
}

pub fn create_instance(api: &Api, name: &str, version: &str) {
    let (metadata, spec) = (json!({"name": name}), json!({"operatorVersion": {"name": version}}));
    let instance = json!({"apiVersion": "kudo.dev/v1beta1", "kind": "Instance", "metadata": metadata, "spec": spec});
    create(api, "instance", &instance);
}

/// Creates the Instance, writes its status, applies its ConfigMap, and writes its status again.
pub fn node(api: &Api, index: usize) {
    let name = format!("n{index}");
    let status = |state| {
        let patch = json!({"status": {"planStatus": {"deploy": {"status": state}}}});
        api.request("PATCH", &api.path(&format!("instance/{name}/status")), Some(&patch)).ok();
    };
    create_instance(api, &name, "leaf-1.0.0");
    status("IN_PROGRESS");
    api.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": "value"}}));
    status("COMPLETE");
}
