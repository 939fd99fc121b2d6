//! Tests that need real pods. `make e2e-kind` makes their cluster, and runs them one at a time.
//!
//! | Variable | Value |
//! |---|---|
//! | `KADENZ_E2E_KUBECONFIG` | The kubeconfig of that cluster |
//! | `KADENZ_E2E_IMAGE` | The controller's image |
//! | `KADENZ_E2E_GIT_IMAGE` | That of a git server |
//! | `KADENZ_E2E_KAFKA_IMAGE`, `KADENZ_E2E_REGISTRY_IMAGE` | If set, these replace the packages' defaults |

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod controller;
mod kafka;
mod pods;
mod registry;
mod stacks;

use std::env;
use std::sync::Once;
use std::time::Duration;

use kadenz_tests::*;

/// A new namespace in the cluster, whose controller is running.
fn cluster() -> Test {
    static INIT: Once = Once::new();
    set_deadline(Duration::from_secs(1800));
    let required = |name| env::var(name).unwrap_or_else(|_| panic!("no {name}: run make e2e-kind"));
    let t = Test::in_cluster(required("KADENZ_E2E_KUBECONFIG").as_ref());
    INIT.call_once(|| show(t.kadenz(["init", "--wait", "--image", &required("KADENZ_E2E_IMAGE")])));
    t
}

/// Prints a command that must have succeeded, so that the suite's output tells what happened.
#[track_caller]
fn show(output: Output) {
    println!("{}", output.ok());
}

/// Writes a file for `-P`. `IMAGE` is set too, if the variable names a replacement.
fn parameter_file(t: &Test, path: &str, image_variable: &str, mut parameters: Value) {
    if let Some(image) = env::var(image_variable).ok().filter(|image| !image.is_empty()) {
        parameters["IMAGE"] = image.into();
    }
    t.write(path, parameters.to_string());
}

/// A Deployment of one busybox pod that runs `script`.
fn busybox(name: &str, script: &str) -> Value {
    let mut deployment = yaml(&deployment(name, "")).remove(0);
    deployment["spec"]["template"]["spec"] = json!({
        "terminationGracePeriodSeconds": 1,
        "containers": [{"name": "app", "image": "busybox:stable", "command": ["sh", "-c", script]}],
    });
    deployment
}

/// What the successful pod of a Job printed.
fn job_log(t: &Test, name: &str) -> String {
    let job = t.get(&format!("job/{name}"));
    let pods = t.list(&format!("pods batch.kubernetes.io/controller-uid={}", job.uid()));
    let pod = pods.iter().find(|pod| pod.at("/status/phase") == "Succeeded");
    let pod = pod.unwrap_or_else(|| panic!("no pod of Job {name} succeeded: {job}"));
    let log = t.kubectl(["logs", pod.name()]).ok().stdout;
    println!("Job {name} printed:\n{log}");
    log
}
