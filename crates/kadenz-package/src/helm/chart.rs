//! What kadenz needs to know of a chart without rendering it: its name, subcharts and `crds/`.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_object::{Problem, items, size, text, yaml};
use kadenz_render::version;
use serde::Deserialize;
use serde_json::Value;

use crate::archive::{self, Budget};
use crate::plain::{self, Located, identity};
use crate::{Error, Files, files};

pub(super) const METADATA: &str = "Chart.yaml";
/// How deep subcharts may nest.
pub(super) const DEPTH: usize = 16;

pub(super) struct Chart {
    pub name: String,
    pub version: String,
    pub app_version: String,
    pub metadata: Value,
    /// Every file, those of subcharts included.
    pub files: Files,
    origin: String,
    pub dependencies: Vec<Value>,
    pub subcharts: Vec<Chart>,
}

/// The objects in the `crds/` folders of a chart and its subcharts.
#[derive(Default)]
pub(super) struct Crds {
    /// Those that are installed whatever the values.
    pub fixed: Vec<Located>,
    /// Those of subcharts that a condition or a tag can turn off.
    pub switched: Vec<Located>,
    /// The memory that both take.
    bytes: usize,
}

/// The prefix of the chart's files: empty, or their only folder with a slash.
pub(super) fn root(files: &Files) -> Option<String> {
    if files.contains_key(METADATA) {
        return Some(String::new());
    }
    let root = format!("{}/", files.keys().next()?.split_once('/')?.0);
    let is_only = files.keys().all(|name| name.starts_with(&root));
    (is_only && files.contains_key(&format!("{root}{METADATA}"))).then_some(root)
}

/// `files` with `Chart.yaml` at the root, if they have one.
pub(super) fn at_root(files: Files) -> Files {
    let root = root(&files).unwrap_or_default();
    let moved =
        |(name, content): (String, _)| Some((name.strip_prefix(&root)?.to_owned(), content));
    files.into_iter().filter_map(moved).collect()
}

impl Chart {
    /// Reads a chart's archive.
    pub(super) fn unpack(bytes: &[u8]) -> Result<Self, Error> {
        Self::read(at_root(archive::read(bytes, super::CHART_FILE)?), super::CHART_FILE)
    }

    /// The chart as an archive. The same files give the same bytes.
    pub(super) fn pack(self) -> Result<Vec<u8>, Error> {
        let files =
            self.files.into_iter().map(|(name, content)| (format!("chart/{name}"), content));
        archive::write(&files.collect())
    }

    pub(super) fn read(files: Files, origin: &str) -> Result<Self, Error> {
        Self::nested(files, origin.trim_end_matches('/'), 0, &mut Budget::default())
    }

    fn nested(
        files: Files,
        origin: &str,
        depth: usize,
        budget: &mut Budget,
    ) -> Result<Self, Error> {
        if depth > DEPTH {
            return Err(Problem::new(format!("subcharts nest deeper than the limit of {DEPTH}"))
                .in_file(origin)
                .into());
        }

        let file = format!("{origin}/{METADATA}");
        let missing = || Problem::new(format!("not a chart: it has no {METADATA}")).in_file(origin);
        let bytes = files.get(METADATA).ok_or_else(missing)?;
        let metadata = files::document(bytes, &file)?;
        let [name, version, app_version] =
            ["name", "version", "appVersion"].map(|key| scalar(&metadata, key));

        let dependencies = match files.get("requirements.yaml") {
            Some(bytes) => files::document(bytes, &format!("{origin}/requirements.yaml"))?,
            None => metadata.clone(),
        };
        let dependencies = items(&dependencies, "/dependencies").to_vec();

        let mut subcharts = Vec::new();
        for (entry, files) in subchart_files(&files, origin, budget)? {
            subcharts.push(Self::nested(
                files,
                &format!("{origin}/charts/{entry}"),
                depth + 1,
                budget,
            )?);
        }

        let origin = origin.to_owned();
        Ok(Self { name, version, app_version, metadata, files, origin, dependencies, subcharts })
    }

    /// Reports what would stop Helm from installing the chart, whatever the values.
    pub(super) fn check_installable(&self) -> Result<(), Error> {
        let fault =
            |message: String| Problem::new(message).in_file(format!("{}/{METADATA}", self.origin));
        let mut problems = Vec::new();
        if !self.name.contains(|c: char| c.is_ascii_alphanumeric()) {
            problems.push(fault("the chart has no name".into()).hint("add `name: my-chart`"));
        }
        if version::parse(&self.version).is_none() {
            let message =
                format!("the chart's version {:?} is not a semantic version", self.version);
            problems.push(fault(message).hint("write it as `version: 1.0.0`"));
        }
        if text(&self.metadata, "/type") == "library" {
            problems.push(
                fault("a library chart cannot be installed".into())
                    .hint("install a chart that uses it"),
            );
        }

        let wanted: BTreeSet<_> =
            self.dependencies.iter().map(|entry| text(entry, "/name")).collect();
        for name in
            wanted.into_iter().filter(|name| self.subcharts.iter().all(|chart| chart.name != *name))
        {
            let message = format!("the subchart {name:?} is missing from charts/");
            problems.push(fault(message).hint("put it there, or give it a `repository`"));
        }
        Error::unless_empty(problems)
    }

    /// Whether any of `words` occurs in a template or in default values, subcharts included.
    pub(super) fn mentions(&self, words: &[&str]) -> bool {
        let read = |name: &str| name.starts_with("templates/") || name == "values.yaml";
        let mut texts = self
            .files
            .iter()
            .filter(|(name, _)| read(name))
            .map(|(_, bytes)| String::from_utf8_lossy(bytes));
        texts.any(|text| words.iter().any(|word| text.contains(word)))
            || self.subcharts.iter().any(|chart| chart.mentions(words))
    }

    pub(super) fn crds(&self) -> Result<Crds, Error> {
        let mut crds = Crds::default();
        let mut problems = Vec::new();
        self.collect_crds(false, &mut crds, &mut problems);
        Error::unless_empty(problems)?;
        // Of two definitions with one name, Helm creates the first.
        let mut seen = BTreeSet::new();
        crds.fixed.retain(|crd| seen.insert(identity(&crd.object).map(str::to_owned)));
        Ok(crds)
    }

    fn collect_crds(&self, switched: bool, crds: &mut Crds, problems: &mut Vec<Problem>) {
        for (name, bytes) in self
            .files
            .iter()
            .filter(|(name, _)| name.starts_with("crds/") && files::is_manifest(name))
        {
            let file = format!("{}/{name}", self.origin);
            let text = yaml::decode(bytes).map_err(|problem| problem.in_file(&file));
            let objects = text.and_then(|text| plain::parse(&text, &file)).and_then(|objects| {
                crds.bytes += plain::size_of_all(&objects);
                size::check_package(crds.bytes).map_err(|problem| problem.in_file(&file))?;
                Ok(objects)
            });
            match objects {
                Ok(objects) if switched => crds.switched.extend(objects),
                Ok(objects) => crds.fixed.extend(objects),
                Err(problem) => problems.push(problem),
            }
        }
        for chart in &self.subcharts {
            let mut entries =
                self.dependencies.iter().filter(|entry| text(entry, "/name") == chart.name);
            let has_switch = entries.any(|entry| {
                !text(entry, "/condition").is_empty() || !items(entry, "/tags").is_empty()
            });
            chart.collect_crds(switched || has_switch, crds, problems);
        }
    }
}

/// A field that Helm reads as text, though it may be written as a number.
pub(super) fn scalar(mapping: &Value, key: &str) -> String {
    match mapping.get(key) {
        Some(Value::Number(number)) => number.to_string(),
        other => other.and_then(|value| String::deserialize(value).ok()).unwrap_or_default(),
    }
}

/// The files of each folder and archive in `charts/`.
fn subchart_files(
    files: &Files,
    origin: &str,
    budget: &mut Budget,
) -> Result<BTreeMap<String, Files>, Error> {
    let mut subcharts = BTreeMap::<String, Files>::new();
    for (name, content) in files {
        let Some(path) = name.strip_prefix("charts/").filter(|path| !path.starts_with(['_', '.']))
        else {
            continue;
        };
        if let Some((folder, inner)) = path.split_once('/') {
            subcharts.entry(folder.into()).or_default().insert(inner.into(), content.clone());
        } else if path.ends_with(".tgz") {
            let inner = archive::read(content, &format!("{origin}/{name}"))?;
            for content in inner.values() {
                budget.spend(content.len() as u64).map_err(|problem| problem.in_file(origin))?;
            }
            subcharts.insert(path.into(), at_root(inner));
        }
    }
    Ok(subcharts)
}
