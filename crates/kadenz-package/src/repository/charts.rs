//! The `index.yaml` of a Helm repository.
//!
//! Public indexes run to tens of megabytes, past what the YAML reader accepts. So a large one is
//! cut into one section for each chart, and only the sections that are asked for are read.

use std::collections::BTreeMap;

use kadenz_object::yaml::Node;
use kadenz_object::{Problem, yaml};
use kadenz_render::version;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Entry;
use crate::files::field;

/// From this size on, an index is read in sections.
const LARGE: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct ChartIndex {
    file: String,
    charts: BTreeMap<String, Section>,
}

/// The versions of one chart.
#[derive(Debug)]
enum Section {
    Read(Node),
    Json(Box<RawValue>),
    /// The chart's key and all beneath it, which follow `lines_before` lines of the file.
    Yaml {
        lines_before: usize,
        text: String,
    },
}

impl ChartIndex {
    /// Reads an index; none if it lists no charts, as one of kadenz or KUDO does.
    pub(super) fn parse(file: &str, bytes: &[u8]) -> Result<Option<Self>, Problem> {
        let charts = yaml::decode(bytes).and_then(|text| sections(&text));
        let charts = charts.map_err(|problem| problem.in_file(file))?;
        // Helm passes over entries that are empty or have no version.
        let is_chart = |entry: &Node| match entry.get("operatorVersion") {
            Some(_) => Some(false),
            None => entry.get("version").map(|_| true),
        };
        let first =
            charts.values().find_map(|it| it.read().ok()?.as_list()?.iter().find_map(is_chart));
        Ok((first == Some(true)).then(|| Self { file: file.into(), charts }))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.charts.keys().map(String::as_str)
    }

    /// The versions of a chart, newest first. Those that differ only in their build keep their order.
    /// As in Helm, an entry with no address or no valid version is passed over.
    pub(super) fn versions(&self, name: &str) -> Result<Vec<Entry>, Problem> {
        let Some(section) = self.charts.get(name) else { return Ok(Vec::new()) };
        let list = section.read().map_err(|problem| problem.in_file(&self.file))?;
        let entries = list.as_list().into_iter().flatten().map(|node| entry(name, node));
        let offered = entries.filter(|entry| !entry.urls.is_empty() && !entry.removed);
        Ok(version::newest_first(offered, |entry| &entry.operator_version))
    }
}

fn entry(name: &str, node: &Node) -> Entry {
    let urls = node.get("urls").and_then(Node::as_list).into_iter().flatten();
    Entry {
        name: name.into(),
        operator_version: field(node, "version").into(),
        app_version: field(node, "appVersion").into(),
        description: field(node, "description").into(),
        urls: urls.filter_map(Node::text).map(Into::into).collect(),
        digest: field(node, "digest").into(),
        removed: field(node, "removed") == "true",
        ..Entry::default()
    }
}

impl Section {
    fn read(&self) -> Result<Node, Problem> {
        match self {
            Self::Read(node) => Ok(node.clone()),
            Self::Json(raw) => serde_json::from_str::<Value>(raw.get())
                .map(|value| Node::from(&value))
                .map_err(|why| Problem::new(why.to_string())),
            Self::Yaml { lines_before, text } => {
                let moved = |problem: Problem| Problem {
                    line: problem.line.map(|line| line + lines_before),
                    ..problem
                };
                let section = yaml::document(text).map_err(moved)?;
                let versions = section.as_map().and_then(<[_]>::first).map(|(_, it)| it.clone());
                Ok(versions.unwrap_or(section))
            }
        }
    }
}

fn sections(text: &str) -> Result<BTreeMap<String, Section>, Problem> {
    /// What `helm repo index --json` writes.
    #[derive(Deserialize)]
    struct Json {
        entries: BTreeMap<String, Box<RawValue>>,
    }
    if let Ok(Json { entries }) = serde_json::from_str(text) {
        return Ok(entries.into_iter().map(|(name, raw)| (name, Section::Json(raw))).collect());
    }
    if let Some(sections) = (text.len() >= LARGE).then(|| cut(text)).flatten() {
        return Ok(sections);
    }
    let document = yaml::document(text)?;
    let charts = document.get("entries").and_then(Node::as_map).into_iter().flatten();
    Ok(charts.map(|(key, node)| (key.text.clone(), Section::Read(node.clone()))).collect())
}

/// Cuts block YAML at the keys of `entries`, which are the lines indented like its first.
fn cut(text: &str) -> Option<BTreeMap<String, Section>> {
    let lines = text.lines().enumerate().skip_while(|(_, line)| line.trim_end() != "entries:");
    let (mut sections, mut key_indent) = (Vec::<(String, usize, String)>::new(), None);
    for (number, line) in lines.skip(1) {
        let content = line.trim_start_matches(' ');
        let indent = line.len() - content.len();
        if !content.is_empty() && !content.starts_with(['#', '-']) {
            if indent == 0 {
                break;
            } else if indent == *key_indent.get_or_insert(indent) {
                let name = content.split_once(':')?.0.trim().trim_matches(['"', '\'']);
                sections.push((name.into(), number, String::new()));
            }
        }
        if let Some((_, _, text)) = sections.last_mut() {
            text.extend([line, "\n"]);
        }
    }
    let section = |(name, lines_before, text)| (name, Section::Yaml { lines_before, text });
    (!sections.is_empty()).then(|| sections.into_iter().map(section).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn versions(text: &str, chart: &str) -> Result<Vec<String>, String> {
        let index = ChartIndex::parse("index.yaml", text.as_bytes()).unwrap().unwrap();
        let entries = index.versions(chart).map_err(|problem| problem.to_string())?;
        Ok(entries
            .into_iter()
            .map(|it| format!("{} {}", it.operator_version, it.urls[0]))
            .collect())
    }

    #[test]
    fn a_chart_is_found_in_a_very_large_index_of_any_layout() {
        for (key, item) in [("  ", "  "), ("    ", "      ")] {
            let chart = |n| {
                format!(
                    "{key}chart-{n}:\n{item}- version: 1.10\n{item}  description: |\n{item}    a\n\n{item}    b: c\n{item}  urls:\n{item}  - {n}.tgz\n"
                )
            };
            let charts: String = (0..20_000).map(chart).collect();
            let text = format!(
                "apiVersion: v1\nentries:\n{charts}{key}broken: [\"\\q\"]\ngenerated: now\n"
            );
            assert_eq!(versions(&text, "chart-777").unwrap(), ["1.10 777.tgz"]);
            assert!(versions(&text, "broken").unwrap_err().starts_with("index.yaml:160003:"));
        }
        let json = r#"{"entries":{"web":[{"version":"1.0.0","description":"\ud83d\ude00","urls":["a"]}]}}"#;
        assert_eq!(versions(json, "web").unwrap(), ["1.0.0 a"]);
    }

    #[test]
    fn entries_that_cannot_be_installed_are_passed_over() {
        let text = "entries:\n  bad: [null, {name: bad}]\n  none: []\n  web:
  - {version: 1.9, urls: [a]}
  -
  - {version: nightly, urls: [b]}
  - {version: 3.0.0}
  - {version: v1.10.0, urls: [c]}";
        assert_eq!(versions(text, "web").unwrap(), ["v1.10.0 c", "1.9 a"]);
    }
}
