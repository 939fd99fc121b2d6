//! Takes secrets out of the releases' values, and puts parameters in their place.
//!
//! An encrypted value of an environment is known by its mark, and is then read from that same file.
//! A value that was made from a secret is known by changing with it, in a second evaluation. The
//! rest are known to `lookups`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use kadenz_object::{Problem, leaves};
use serde_json::Value;

use super::layers::{self, TEMPLATE};
use super::lookups::{Lookups, is_lookup};
use super::release::Release;
use super::{Evaluated, marks};
use crate::Error;

/// The parameters that one environment needs.
#[derive(Default)]
pub(super) struct Parameters {
    /// Encrypted files, all of whose top-level keys become parameters.
    pub files: BTreeMap<PathBuf, Value>,
    /// Those that the user must give, each with what it is.
    pub asked: BTreeMap<String, String>,
}

/// `again` is the same environment, evaluated with other secrets.
pub(super) fn take_out(
    environment: &mut Evaluated,
    again: Option<&Evaluated>,
    lookups: &Lookups,
    notes: &mut Vec<Problem>,
) -> Result<Parameters, Error> {
    let mut parameters = Parameters::default();

    for (place, release) in environment.releases.iter_mut().enumerate() {
        let own = layers::of_secret_files(&release.secret_files)?;
        let again = again.and_then(|it| it.releases.get(place));
        let other = again.map(|it| &it.values);
        let mut replaced = Vec::new();
        for (at, leaf) in leaves::of(&release.values) {
            if own.pointer(&at) == Some(leaf) {
                continue;
            }
            let (text, twin) = (leaves::text(leaf), other.and_then(|it| it.pointer(&at)));
            let is_marked = !marks::marks_in(&text).is_empty();
            let is_computed = other.is_some() && twin != Some(leaf);
            if !(is_marked || is_computed || lookups.gave(&at, &text)) {
                continue;
            }

            let traced = match is_marked && !lookups.gave(&at, &text) {
                true => traced(&text, twin, &mut parameters)?,
                false => None,
            };
            let template = traced.unwrap_or_else(|| ask(release, &at, &mut parameters, notes));
            replaced.push((at, format!("{TEMPLATE}{template}")));
        }
        for (at, template) in replaced {
            release
                .values
                .pointer_mut(&at)
                .into_iter()
                .for_each(|leaf| *leaf = template.as_str().into());
        }
        drop_secret_patches(release, again, lookups, notes);
    }
    Ok(parameters)
}

/// `text` as Handlebars that reads each mark from its file. `None` if more was done to the secrets
/// than to copy them, or if two files would give one parameter.
fn traced(
    text: &str,
    twin: Option<&Value>,
    parameters: &mut Parameters,
) -> Result<Option<String>, Error> {
    let (mut template, mut other, mut done) = (String::new(), String::new(), 0);
    for mark in marks::marks_in(text) {
        let values = marks::marked(&mark.file, marks::FIRST)?;
        let keys = |it: &Value| {
            it.as_object().into_iter().flat_map(|it| it.keys().cloned()).collect::<BTreeSet<_>>()
        };
        if parameters
            .files
            .iter()
            .any(|(file, it)| *file != mark.file && !keys(it).is_disjoint(&keys(&values)))
        {
            return Ok(None);
        }
        parameters.files.insert(mark.file, values);

        let before = text.get(done..mark.span.start).unwrap_or_default();
        let is_word = |key: &str| {
            key.starts_with(char::is_alphabetic)
                && key.chars().all(|it| it.is_alphanumeric() || it == '_')
        };
        let path: Vec<_> = leaves::keys(&mark.pointer)
            .map(|key| if is_word(&key) { key } else { format!("[{key}]") })
            .collect();
        template += &format!("{}{{{{Params.{}}}}}", layers::escaped(before), path.join("."));
        other += &format!(
            "{before}{}{}",
            marks::SECOND,
            text.get(mark.span.start + 1..mark.span.end).unwrap_or_default()
        );
        done = mark.span.end;
    }

    let rest = text.get(done..).unwrap_or_default();
    let is_copy = twin.is_none_or(|twin| *twin == other + rest);
    Ok(is_copy.then(|| template + &layers::escaped(rest)))
}

fn ask(
    release: &Release,
    pointer: &str,
    parameters: &mut Parameters,
    notes: &mut Vec<Problem>,
) -> String {
    let path = leaves::keys(pointer).collect::<Vec<_>>().join(".");
    let name = format!("{}_{path}", release.name)
        .to_uppercase()
        .replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    let mut name = if name.starts_with(char::is_numeric) { format!("_{name}") } else { name };
    // `a-b` and `a.b`, or one release's name in two namespaces, are two secrets.
    let (stem, mut number) = (name.clone(), 1);
    while parameters.asked.contains_key(&name) {
        number += 1;
        name = format!("{stem}_{number}");
    }
    parameters.asked.insert(name.clone(), format!("The value {path} of {}", release.name));

    let message = format!(
        "the value {path} of the release {} is looked up, or made from a secret, so it is not written",
        release.name
    );
    notes.push(release.place.problem(message).hint(format!(
        "give it as the parameter {name}, with -p or in an encrypted file under `parameterFiles`"
    )));
    format!("{{{{Params.{name}}}}}")
}

fn drop_secret_patches(
    release: &mut Release,
    again: Option<&Release>,
    lookups: &Lookups,
    notes: &mut Vec<Problem>,
) {
    let count = release.patches.len();
    release.patches.retain(|patch| {
        let is_computed = again.is_some_and(|it| !it.patches.contains(patch));
        let patch = serde_json::json!(patch);
        let is_secret = |(at, leaf): &(String, &Value)| {
            let text = leaves::text(leaf);
            lookups.gave(at, &text) || !marks::marks_in(&text).is_empty() || is_lookup(&text)
        };
        !is_computed && !leaves::of(&patch).iter().any(is_secret)
    });
    if release.patches.len() < count {
        let message =
            format!("a patch of the release {} holds a secret, and is left out", release.name);
        notes.push(
            release
                .place
                .problem(message)
                .hint("patches are stored as they are written; pass it as a value"),
        );
    }
}
