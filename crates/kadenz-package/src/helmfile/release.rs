//! The releases of one environment: what their state files say, with what Helm was asked.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use kadenz_api::Patch;
use kadenz_fetch::address;
use kadenz_object::leaves::{self, Layer};
use kadenz_object::{Problem, items, text, yaml};
use serde_json::Value;

use super::evaluate::State;
use super::stand_in::Call;
use super::{Evaluated, marks, notes, patches, sets};
use crate::source::{self, Kind};
use crate::{Error, Place, folder};

/// Where a release's objects come from.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Chart {
    /// A name in `repo`, or an address.
    Remote { chart: String, repo: Option<String> },
    /// A chart, a kustomization or manifests.
    Local(PathBuf, Kind),
}

/// A release that is installed. Its values may be secret, so it has no `Debug`.
#[derive(Clone)]
pub(super) struct Release {
    pub name: String,
    pub namespace: String,
    pub chart: Chart,
    pub version: String,
    pub labels: BTreeMap<String, String>,
    /// Places among the environment's releases.
    pub needs: Vec<usize>,
    pub timeout: String,
    pub skips_crds: bool,
    pub patches: Vec<Patch>,
    /// All that Helm gets, with a mark for each encrypted leaf.
    pub values: Value,
    /// The text of its first values files, for as long as Helm gets them as they are written.
    pub verbatim: Vec<String>,
    /// Its `secrets`.
    pub secret_files: Vec<PathBuf>,
    pub place: Place,
}

/// An entry of a state file's `releases`.
pub(super) struct Entry<'a> {
    pub state: &'a State,
    pub fields: &'a Value,
}

impl Entry<'_> {
    pub fn name(&self) -> &str {
        text(self.fields, "/name")
    }

    /// A `namespace` at the top of the state file wins.
    fn namespace(&self) -> &str {
        Some(text(&self.state.built, "/namespace"))
            .filter(|it| !it.is_empty())
            .unwrap_or(text(self.fields, "/namespace"))
    }

    pub fn place(&self, key: &str) -> Place {
        self.state.place(Some(self.name()), key)
    }

    /// Its own, or else that of `helmDefaults`.
    fn setting(&self, key: &str) -> &Value {
        self.fields.get(key).unwrap_or(&self.state.built["helmDefaults"][key])
    }

    fn is_rendered_by(&self, call: &Call) -> bool {
        let context = text(self.fields, "/kubeContext");
        call.release == self.name()
            && self.state.runs_in(&call.folder)
            && self.fields["installed"] != false
            && call.last("--namespace").unwrap_or_default() == self.namespace()
            && (context.is_empty() || call.last("--kube-context") == Some(context))
    }
}

pub(super) fn read(
    name: &str,
    states: &[State],
    mut calls: Vec<Call>,
    notes: &mut Vec<Problem>,
) -> Result<Evaluated, Error> {
    let context = commonest_context(&calls);
    let mut found = Vec::new();
    for (number, state) in states.iter().enumerate() {
        notes.extend(notes::of_state(state));
        for fields in items(&state.built, "/releases") {
            let entry = Entry { state, fields };
            let Some(call) =
                calls.iter().position(|it| entry.is_rendered_by(it)).map(|at| calls.remove(at))
            else {
                notes.push(notes::not_installed(&entry, name));
                continue;
            };
            if call.last("--kube-context") != context.as_deref() {
                notes.push(notes::in_another_cluster(&entry, &call, name));
            } else if let Some(release) = release(&entry, &call, states, notes)? {
                found.push((number, entry, release));
            }
        }
    }
    if let Some(call) = calls.first() {
        let problem = Problem::new(format!(
            "helmfile renders the release {}, but `helmfile build` does not list it",
            call.release
        ));
        return Err(Error::failed(problem));
    }

    let needs = needs(&found);
    let releases =
        found.into_iter().zip(needs).map(|((_, _, it), needs)| Release { needs, ..it }).collect();
    let mut secret_files: Vec<_> =
        states.iter().flat_map(|it| marks::files_in(&it.built["renderedvalues"])).collect();
    secret_files.sort();
    secret_files.dedup();
    Ok(Evaluated { name: name.into(), context, releases, secret_files })
}

fn commonest_context(calls: &[Call]) -> Option<String> {
    let contexts: Vec<_> = calls.iter().map(|call| call.last("--kube-context")).collect();
    let count = |context: &&Option<&str>| contexts.iter().filter(|it| it == context).count();
    contexts.iter().rev().max_by_key(count).copied().flatten().map(Into::into)
}

/// What each release needs. State files run in turn, so the first releases of one also need the
/// last of the one before.
fn needs(found: &[(usize, Entry, Release)]) -> Vec<Vec<usize>> {
    let named = |need: &Value| {
        let mut parts = need.as_str()?.rsplit('/');
        let (name, namespace) = (parts.next()?, parts.next().unwrap_or_default());
        let with_name = || found.iter().enumerate().filter(|(_, (_, _, it))| it.name == name);
        let exact = with_name().find(|(_, (_, _, it))| it.namespace == namespace);
        exact.or_else(|| with_name().find(|_| namespace.is_empty())).map(|it| it.0)
    };
    let own: Vec<Vec<_>> = found
        .iter()
        .map(|(_, entry, _)| items(entry.fields, "/needs").iter().filter_map(named).collect())
        .collect();
    let state_of = |place: usize| found.get(place).map(|it| it.0);

    let with_earlier = |(place, needs): (usize, &Vec<usize>)| {
        let before =
            found.iter().map(|it| it.0).filter(|state| Some(*state) < state_of(place)).max();
        let is_first = needs.iter().all(|need| state_of(*need) != state_of(place));
        let is_last = |other: &usize| {
            !own.iter()
                .enumerate()
                .any(|(user, needs)| state_of(user) == before && needs.contains(other))
        };
        let earlier = (0..found.len())
            .filter(|other| is_first && before.is_some() && state_of(*other) == before);
        needs
            .iter()
            .copied()
            .chain(earlier.filter(is_last).filter(|it| !needs.contains(it)))
            .collect()
    };
    own.iter().enumerate().map(with_earlier).collect()
}

/// `None` if kadenz cannot get its chart.
fn release(
    entry: &Entry,
    call: &Call,
    states: &[State],
    notes: &mut Vec<Problem>,
) -> Result<Option<Release>, Error> {
    let Some(chart) = chart(entry, states)? else {
        notes.push(notes::unreachable_chart(entry));
        return Ok(None);
    };
    notes.extend(notes::of_release(entry, call));

    let mut layers = Vec::new();
    for file in call.all("--values") {
        let unreadable = |problem: Problem| {
            entry.place("values").problem(format!(
                "the values of {} are not YAML: {}",
                entry.name(),
                problem.message
            ))
        };
        // Helm lays the documents of a file over each other.
        let documents = yaml::documents(file).map_err(unreadable)?;
        layers.extend(documents.iter().map(|it| Layer::plain(it.to_value())));
    }
    let mut secret_files = Vec::new();
    for layer in &layers {
        if let [file] = marks::files_in(&layer.values).as_slice()
            && [marks::FIRST, marks::SECOND]
                .iter()
                .any(|run| marks::marked(file, run).is_ok_and(|it| it == layer.values))
        {
            secret_files.push(file.clone());
        }
    }

    let labels = entry.fields["labels"].as_object().into_iter().flatten();
    let labels = labels.filter(|(key, _)| !["name", "namespace", "chart"].contains(&key.as_str()));
    // Without `wait`, Helm's timeout is only for hooks, while kadenz always waits.
    let seconds =
        entry.setting("timeout").as_u64().filter(|it| *it > 0 && *entry.setting("wait") == true);
    Ok(Some(Release {
        name: entry.name().into(),
        namespace: entry.namespace().into(),
        version: if let Chart::Remote { .. } = chart {
            leaves::text(entry.fields.get("version").unwrap_or(&"".into()))
        } else {
            String::new()
        },
        chart,
        labels: labels.map(|(key, value)| (key.clone(), leaves::text(value))).collect(),
        needs: Vec::new(),
        timeout: seconds.map(|it| format!("{it}s")).unwrap_or_default(),
        skips_crds: call.last("--skip-crds").is_some() || *entry.setting("skipCRDs") == true,
        patches: patches::of(entry, notes),
        values: sets::apply(Layer::merged(&layers).values, call)?,
        verbatim: verbatim(entry, call),
        secret_files,
        place: entry.place("name"),
    }))
}

fn verbatim(entry: &Entry, call: &Call) -> Vec<String> {
    let paths = items(entry.fields, "/values").iter().filter_map(Value::as_str);
    let read = |path: &str| yaml::decode(&fs::read(entry.state.folder().join(path)).ok()?).ok();
    let written: Vec<_> = paths.filter_map(read).collect();
    call.all("--values")
        .take_while(|it| written.iter().any(|text| text == it) && yaml::value(it).is_ok())
        .map(Into::into)
        .collect()
}

fn chart(entry: &Entry, states: &[State]) -> Result<Option<Chart>, Error> {
    let chart = text(entry.fields, "/chart");
    let remote =
        |chart: &str, repo: Option<String>| Ok(Some(Chart::Remote { chart: chart.into(), repo }));
    if chart.starts_with("oci://")
        || address::is_http(chart) && crate::archive::has_archive_name(chart)
    {
        return remote(&address::redacted(chart), None);
    }

    let path = entry.state.folder().join(chart);
    let repositories =
        [entry.state].into_iter().chain(states).flat_map(|it| items(&it.built, "/repositories"));
    let listed = chart.split_once('/').and_then(|(name, rest)| {
        Some((repositories.into_iter().find(|it| it["name"] == name)?, rest))
    });
    match (listed, chart.split_once('/')) {
        _ if chart.contains("::") || chart.contains("://") => Ok(None),
        _ if path.exists() && entry.state.is_remote => Ok(None),
        _ if path.exists() => local(&folder::real(&path)?),
        (Some((repository, name)), _) => {
            let url = text(repository, "/url").trim_end_matches('/');
            if repository["oci"] == true || url.starts_with("oci://") {
                remote(
                    &address::redacted(&format!(
                        "oci://{}/{name}",
                        url.trim_start_matches("oci://")
                    )),
                    None,
                )
            } else if address::is_http(url) {
                remote(name, Some(address::redacted(url)))
            } else {
                Ok(None)
            }
        }
        // One that `helm repo add` has added.
        (None, Some((repository, name))) if !chart.starts_with(['.', '/']) => {
            remote(name, Some(format!("@{repository}")))
        }
        (None, _) => Ok(None),
    }
}

fn local(path: &Path) -> Result<Option<Chart>, Error> {
    Ok(match source::kind(path)? {
        Kind::Flux | Kind::Kustomization => Some(Chart::Local(path.into(), Kind::Kustomization)),
        Kind::Package => None,
        kind @ (Kind::Chart | Kind::Manifests) => Some(Chart::Local(path.into(), kind)),
    })
}
