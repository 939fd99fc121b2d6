//! The popular charts of the corpus, and five of them as one bundle.

use std::path::Path;

use serde_json::json;

use crate::{Test, yaml};

/// A path in the folder that `KADENZ_CORPUS` names.
pub fn corpus(path: &str) -> String {
    format!("{}/{path}", std::env::var("KADENZ_CORPUS").expect("set KADENZ_CORPUS"))
}

pub fn archive(chart: &str) -> String {
    corpus(&format!("popular/{chart}.tgz"))
}

pub fn values_file(chart: &str) -> Option<String> {
    Some(corpus(&format!("popular/{chart}.values.yaml"))).filter(|file| Path::new(file).exists())
}

/// Each chart, with those that it needs. Dependants come first, so that only `needs` gives order.
pub const PARTS: [(&str, &[&str]); 5] = [
    ("postgresql", &["cloudnative-pg", "kube-prometheus-stack"]),
    ("kube-prometheus-stack", &["ingress-nginx"]),
    ("cloudnative-pg", &["cert-manager"]),
    ("ingress-nginx", &["cert-manager"]),
    ("cert-manager", &[]),
];

/// Each part has a namespace of its own name.
pub fn write_bundle(t: &Test) {
    let dependencies = PARTS.map(|(name, needs)| {
        let chart = format!("{name}.tgz");
        t.write(&format!("platform/{chart}"), std::fs::read(archive(name)).unwrap());
        let mut part = json!({
            "name": name,
            "helm": {"chart": format!("./{chart}")},
            "namespace": name,
            "needs": needs,
        });
        if let Some(file) = values_file(name) {
            part["values"] = yaml(&std::fs::read_to_string(file).unwrap()).remove(0);
        }
        if name == "kube-prometheus-stack" {
            // Their operator does not run in a sandbox.
            part["assumeReady"] = json!(["Alertmanager", "Prometheus"]);
        }
        part
    });
    t.package("platform", &format!("dependencies: {}", json!(dependencies)), &[]);
}
