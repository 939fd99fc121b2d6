//! Charts, kustomizations, folders and Flux applications as Instances and as dependencies.

mod ahead;
mod capabilities;
mod charts;
mod conformance;
mod crds;
mod dependencies;
mod flux;
mod hooks;
mod notes;
mod records;
pub mod registries;
mod take_over;

use kadenz_tests::*;

use crate::apply::*;

const LOOKED_UP: &str = r#"---
{{- $old := lookup "v1" "Secret" .Release.Namespace "auth" }}
apiVersion: v1
kind: Secret
metadata: {name: auth}
data:
  password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) $old }}
"#;

/// Data for a ConfigMap that shows what the chart sees.
const SHOWS: &str = "values: {{ toJson .Values | quote }}, \
    release: '{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}'";

/// Writes version 1.0.0 of a chart named after its folder, with one template.
fn chart(t: &Test, folder: &str, template: &str) {
    let name = folder.rsplit('/').next().unwrap();
    let about = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n");
    t.files(folder, &[("Chart.yaml", &about), ("templates/all.yaml", template)]);
}

/// Has each run of Helm add its arguments to the file `helm.log`.
fn log_helm(t: &Test) {
    let (helm, path) = (t.sh("command -v helm").ok().stdout, t.sh("echo $PATH").ok().stdout);
    let dir = t.dir.display();
    t.write(
        "bin/helm",
        format!("#!/bin/sh\necho \"$@\" >> '{dir}/helm.log'\nexec '{}' \"$@\"\n", helm.trim()),
    );
    t.env("PATH", format!("{dir}/bin:{}", path.trim()));
}

/// How many renders [`log_helm`] has seen.
fn helm_runs(t: &Test) -> usize {
    t.read("helm.log").matches("template --").count()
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

/// What `helm history` lists for the release `a`, each as `2 deployed`.
#[track_caller]
fn helm_history(t: &Test) -> Vec<String> {
    let history = t.run("helm", "history a -o json").ok().json();
    history
        .items("")
        .iter()
        .map(|it| format!("{} {}", it["revision"], it.text("/status")))
        .collect()
}
