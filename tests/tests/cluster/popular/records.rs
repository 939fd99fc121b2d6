//! What Helm's own commands read from a release's records, whoever wrote them.

use kadenz_tests::*;

use super::charts::Chart;
use super::compare::{Objects, by_id};

/// What `helm get` says of the latest revision.
pub struct Contents {
    pub manifest: Objects,
    pub hooks: Objects,
    /// Under `values` and `notes`.
    pub rest: Objects,
}

pub fn contents(t: &Test, chart: &Chart) -> Contents {
    let get =
        |what| t.run("helm", format!("get {what} {} -n {}", chart.name, chart.namespace)).ok();
    let rest = [("values", get("values -o json").json()), ("notes", json!(get("notes").stdout))];
    Contents {
        manifest: parse(t, &get("manifest").stdout),
        hooks: parse(t, &get("hooks").stdout),
        rest: rest.map(|(key, value)| (key.into(), value)).into(),
    }
}

/// What `helm list` and `helm history` say, without the times.
pub fn listings(t: &Test, chart: &Chart) -> Objects {
    let commands = ["list".into(), format!("history {}", chart.name)];
    let listing = |command: String| {
        let mut rows =
            t.run("helm", format!("{command} -n {} -o json", chart.namespace)).ok().json();
        for row in rows.as_array_mut().unwrap() {
            row["updated"] = json!(!row.text("/updated").is_empty());
        }
        (command, rows)
    };
    commands.map(listing).into()
}

/// By kubectl, which reads YAML as Helm does. It needs some change to make, so it is given one
/// that changes nothing.
fn parse(t: &Test, manifest: &str) -> Objects {
    if manifest.trim().is_empty() {
        return Objects::new();
    }
    std::fs::write(t.dir.join("manifest.yaml"), manifest).unwrap();
    let json = t.kubectl("patch --local -f manifest.yaml --type merge -p {} -o json").ok().stdout;
    by_id(serde_json::Deserializer::from_str(&json).into_iter().map(Result::unwrap))
}
