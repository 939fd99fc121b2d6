//! Charts, kustomizations, folders and Flux applications as Instances and as dependencies.

mod charts;
mod conformance;
mod dependencies;
mod flux;
mod hooks;
mod registries;

use kadenz_tests::*;

use crate::apply::*;

/// Writes version 1.0.0 of a chart named after its folder, with one template.
fn chart(t: &Test, folder: &str, template: &str) {
    let name = folder.rsplit('/').next().unwrap();
    let about = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n");
    t.files(folder, &[("Chart.yaml", &about), ("templates/all.yaml", template)]);
}

/// Makes a fixture a hook. An empty `policy` is Helm's default.
fn hook(manifest: &str, events: &str, weight: i32, policy: &str) -> String {
    let name = manifest.lines().find_map(|line| line.strip_prefix("  name: ")).unwrap();
    let mut marks = format!(r#"helm.sh/hook: "{events}", helm.sh/hook-weight: "{weight}""#);
    if !policy.is_empty() {
        marks += &format!(r#", helm.sh/hook-delete-policy: "{policy}""#);
    }
    annotated(manifest, name, &marks)
}
