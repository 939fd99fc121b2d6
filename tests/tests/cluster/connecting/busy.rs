//! A server that answers 429, and says in `Retry-After` when to come back.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::*;
use crate::chaos::proxy::{Call, Fault, Proxy};

/// Longer than any pause that kadenz would choose itself, and than the tests' `--request-timeout`.
const PAUSE: u64 = 4;

/// Requests of which kadenz has only one under way at a time.
fn sort_of(call: &Call) -> Option<&'static str> {
    match call.line.split_once(' ')? {
        ("GET", "/version") => Some("greeting"),
        ("PATCH", path) if call.write.is_some() && path.ends_with("/deployments/web") => {
            Some("write")
        }
        ("GET", path) if call.is_watch && path.ends_with("/deployments") => Some("watch"),
        _ => None,
    }
}

#[test]
fn a_command_its_driver_and_its_watches_come_back_no_sooner_than_they_are_told() {
    let t = Test::new();
    let proxy = Proxy::start(&t);
    let arrivals = Arc::new(Mutex::new(HashMap::<_, Vec<Instant>>::new()));
    let noted = arrivals.clone();
    proxy.inject(move |call| {
        let Some(sort) = sort_of(call) else { return Fault::None };
        let mut noted = noted.lock().unwrap();
        let times = noted.entry(sort).or_default();
        times.push(Instant::now());
        if times.len() == 1 { Fault::Throttle(PAUSE) } else { Fault::None }
    });

    t.env("KUBECONFIG", &proxy.kubeconfig);
    t.kadenz("get instances --request-timeout 3s").ok();
    t.write("app/web.yaml", deployment("web", "never-ready"));
    let _command = t.spawn("apply ./app --instance a --request-timeout 3s");
    for sort in ["greeting", "write", "watch"] {
        let gap = eventually(|| match arrivals.lock().unwrap().get(sort).map(Vec::as_slice) {
            Some([first, second, ..]) => Ok(*second - *first),
            _ => Err(format!("the {sort} has not come back")),
        });
        assert!(gap >= Duration::from_secs(PAUSE), "the {sort} came back after {gap:?}");
    }
}
