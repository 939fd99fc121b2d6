//! `kadenz apply`, and what holds for every Instance: reports, patches, pruning, drift and expiry.

mod changes;
mod clusters;
mod conformance;
mod drift;
mod expiry;
mod order;
mod others;
mod patches;
mod phases;
mod policies;
mod prune;
mod registry;
mod replies;
mod reports;
mod secrets;
mod stateful_sets;
mod traps;
mod webhook;

use kadenz_tests::*;

/// Applies the folder `m` as the Instance `a`, and asks for a report.
pub const APPLY: &str = "apply m --instance a -o json";

#[track_caller]
pub fn apply(t: &Test, flags: &str) -> Output {
    t.kadenz(format!("{APPLY} {flags}"))
}

/// The report's actions, sorted, each as `created ConfigMap/a`.
#[track_caller]
pub fn actions(output: &Output) -> Vec<String> {
    let line = |it: &serde_json::Value| {
        format!("{} {}/{}", it.text("/action"), it.text("/kind"), it.text("/name"))
    };
    let mut lines: Vec<_> = output.json().items("/actions").iter().map(line).collect();
    lines.sort();
    lines
}

/// As [`actions`], without what is unchanged.
#[track_caller]
pub fn changes(output: &Output) -> Vec<String> {
    actions(output).into_iter().filter(|line| !line.starts_with("unchanged")).collect()
}

/// Asserts that the command succeeds, reports no change and tries no write.
#[track_caller]
pub fn assert_quiet(t: &Test, command: &str) {
    let mark = t.mark();
    let output = t.kadenz(command).ok();
    t.audit().since(mark).no_writes();
    assert_eq!(output.json()["changed"], false, "{}", output.all());
}

pub fn secret(name: &str, data: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, stringData: {{ {data} }} }}\n"
    )
}

pub fn claim(name: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}}},
  spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}} }} }} }}\n"
    )
}

/// Scales the Deployment of this name, and has that name itself.
pub fn autoscaler(name: &str) -> String {
    format!(
        "---\n{{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {{name: {name}}},
  spec: {{maxReplicas: 5, scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: {name}}} }} }}\n"
    )
}

/// The kind `Widget` in the group `$NS.example.org`, with any fields.
pub const WIDGET_CRD: &str = "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.org}
spec:
  group: $NS.example.org
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

pub fn widget(name: &str) -> String {
    format!("---\n{{apiVersion: $NS.example.org/v1, kind: Widget, metadata: {{name: {name}}} }}\n")
}

/// Adds an annotation, such as `a: b`, to the fixture that has this name.
pub fn annotated(manifest: &str, name: &str, annotation: &str) -> String {
    let line = format!("\n  name: {name}\n");
    assert!(manifest.contains(&line), "{manifest}");
    manifest.replacen(&line, &format!("{line}  annotations: {{ {annotation} }}\n"), 1)
}
