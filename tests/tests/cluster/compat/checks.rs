//! What this build must do with the stacks that the released one left.

use std::collections::BTreeMap;

use kadenz_tests::*;

use super::stacks::{self, CHANGED, DRAWN, HOME, INSTALLED, NAMESPACES, PLATFORM, STACKS, UPDATED};

/// What must not change, by what it belongs to.
type Invariants = BTreeMap<String, String>;

fn all(t: &Test, query: &str) -> Vec<Value> {
    NAMESPACES.iter().flat_map(|name| t.within(name).list(query)).collect()
}

/// The passwords, the UIDs of the pods, and the templates whose change would replace those soon.
fn invariants(t: &Test, namespaces: &[&str]) -> Invariants {
    let mut invariants = Invariants::new();
    for api in namespaces.iter().map(|name| t.within(name)) {
        for secret in api.list("secrets kadenz.dev/managed=true,!kadenz.dev/state-of") {
            invariants.insert(format!("password {}", secret.name()), secret.data("password"));
        }
        for pod in api.list("pods !job-name") {
            invariants.insert(format!("pod {}", pod.name()), pod.uid().into());
        }
        for workload in [api.list("deployments"), api.list("statefulsets")].concat() {
            let template = workload.at("/spec/template").to_string();
            invariants.insert(format!("template {}", workload.name()), template);
        }
    }
    invariants.retain(|_, value| !value.is_empty());
    invariants
}

#[track_caller]
fn assert_kept(t: &Test, before: &Invariants, after: &str) {
    let now = invariants(t, &NAMESPACES);
    for (what, mark) in before {
        assert_eq!(now.get(what), Some(mark), "the {what} changed with {after}");
    }
}

/// Applies, changes, rolls back and uninstalls every stack. `driver` may start a controller.
pub fn carry_on<D>(t: &Test, driver: impl FnOnce() -> D) {
    let before = invariants(t, &NAMESPACES);
    let count = |sort: &str| before.keys().filter(|what| what.starts_with(sort)).count();
    assert_eq!((count("password"), count("pod")), (8, 11), "{:?}", before.keys());
    let without_drawn = || {
        let mut lasting = before.clone();
        lasting.remove(&format!("password {DRAWN}")).unwrap();
        lasting
    };
    let shared = invariants(t, &[PLATFORM]);
    let mark = t.mark();
    let _driver = driver();

    stacks::write(t, UPDATED);
    for stack in STACKS {
        let output = t.kadenz(stack.apply(UPDATED)).ok();
        assert_eq!(output.json()["changed"], false, "{output}");
        stack.assert_is_at(t, UPDATED);
    }
    assert_kept(t, &before, "an unchanged apply");
    let log = t.audit().since(mark).by_kadenz();
    for kind in ["deployments", "statefulsets", "services", "configmaps", "jobs"] {
        log.never(&format!("change {kind}"));
    }

    stacks::write(t, CHANGED);
    for stack in STACKS {
        t.kadenz(stack.apply(CHANGED)).ok();
        stack.assert_is_at(t, CHANGED);
    }
    assert_kept(t, &without_drawn(), "a changed apply");

    for (edition, kept) in [(UPDATED, before.clone()), (INSTALLED, without_drawn())] {
        for stack in STACKS {
            t.kadenz(stack.command(&format!("rollback --to {edition}"))).ok();
            stack.assert_is_at(t, edition);
        }
        assert_kept(t, &kept, &format!("a rollback to revision {edition}"));
    }

    let claims = t.within(HOME).names("pvc");
    for stack in STACKS {
        assert_kept(t, &shared, &format!("the uninstalls before that of {stack:?}"));
        t.kadenz(stack.command("uninstall")).ok();
    }
    let kinds = ["instances", "operatorversions", "deployments", "statefulsets", "services"];
    for kind in kinds.into_iter().chain(["secrets", "configmaps kadenz.dev/managed"]) {
        eventually(|| match all(t, kind).first() {
            Some(left) => Err(format!("{kind} {} is left", left.name())),
            None => Ok(()),
        });
    }
    assert_eq!(t.within(HOME).names("pvc"), claims);
}
