//! Takes secrets out of the releases' values, and puts parameters in their place.
//!
//! An encrypted value of an environment is known by its mark, and is then read from that same file.
//! A value that helmfile looked up has no mark. It is known by the key on whose line the lookup is
//! written, and from then on by its text.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use kadenz_object::redact::sounds_secret;
use kadenz_object::{Problem, items, leaves, text};
use regex::Regex;
use serde_json::Value;

use super::evaluate::State;
use super::layers::{self, TEMPLATE};
use super::release::Release;
use super::{Evaluated, marks};
use crate::{Error, HostEnv, files};

/// A shorter secret is looked for only as a whole value.
const RECOGNISABLE: usize = 6;

static LOOKUP: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"ref\+\w+://|\{\{.*\b(exec|envExec|fetchSecretValue|expandSecretRefs)\b").ok()
});
static VARIABLE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"\b(?:env|requiredEnv)\s+"(\w+)""#).ok());
static KEY: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"([\w./-]+)["']?:(?:\s|$)"#).ok());

/// The parameters that one environment needs.
#[derive(Default)]
pub(super) struct Parameters {
    /// Encrypted files, all of whose top-level keys become parameters.
    pub files: BTreeMap<PathBuf, Value>,
    /// Those that the user must give, each with what it is.
    pub asked: BTreeMap<String, String>,
}

/// `again` is the same environment, evaluated with other marks.
pub(super) fn take_out(
    environment: &mut Evaluated,
    again: Option<&Evaluated>,
    states: &[State],
    host: &HostEnv,
    notes: &mut Vec<Problem>,
) -> Result<Parameters, Error> {
    let lookups = Lookups::find(states, environment, host);
    let mut parameters = Parameters::default();

    for (place, release) in environment.releases.iter_mut().enumerate() {
        let own = layers::of_secret_files(&release.secret_files)?;
        let other = again.and_then(|it| it.releases.get(place)).map(|it| &it.values);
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
        drop_secret_patches(release, &lookups, notes);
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
    let name = if name.starts_with(char::is_numeric) { format!("_{name}") } else { name };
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

fn drop_secret_patches(release: &mut Release, lookups: &Lookups, notes: &mut Vec<Problem>) {
    let count = release.patches.len();
    release.patches.retain(|patch| {
        let patch = serde_json::json!(patch);
        let is_secret = |(at, leaf): &(String, &Value)| {
            let text = leaves::text(leaf);
            lookups.gave(at, &text) || !marks::marks_in(&text).is_empty() || is_lookup(&text)
        };
        !leaves::of(&patch).iter().any(is_secret)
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

fn is_lookup(line: &str) -> bool {
    LOOKUP.as_ref().is_some_and(|pattern| pattern.is_match(line))
}

/// What helmfile has looked up.
#[derive(Default)]
struct Lookups {
    /// The keys on whose lines a lookup is written.
    keys: BTreeSet<String>,
    has_any: bool,
    /// All other lines. What they hold is in the repository already.
    written: String,
    texts: BTreeSet<String>,
}

impl Lookups {
    fn find(states: &[State], environment: &Evaluated, host: &HostEnv) -> Self {
        let (mut lookups, variables) = (Self::default(), host.variables());
        for source in sources(states) {
            lookups.read(&source, &variables);
        }
        let sets = states.iter().flat_map(|it| items(&it.built, "/releases"));
        let sets = sets.flat_map(|it| items(it, "/set").iter().chain(items(it, "/setString")));
        let looked_up =
            sets.filter(|set| is_lookup(&set.to_string()) || lookups.is_unwritten_set(set));
        let names: Vec<_> =
            looked_up.filter_map(|set| text(set, "/name").rsplit('.').next()).collect();
        lookups.keys.extend(
            names.into_iter().map(|name| name.split('[').next().unwrap_or(name).to_owned()),
        );

        let all = states
            .iter()
            .map(|it| &it.built["renderedvalues"])
            .chain(environment.releases.iter().map(|it| &it.values));
        let leaves = all.flat_map(leaves::of).map(|(at, leaf)| (at, leaves::text(leaf)));
        let texts: Vec<_> =
            leaves.filter(|(at, text)| lookups.is_at_a_lookup(at, text)).map(|it| it.1).collect();
        lookups.texts.extend(texts);
        let encoded: Vec<_> = lookups.texts.iter().map(|it| BASE64_STANDARD.encode(it)).collect();
        lookups.texts.extend(encoded);
        lookups
    }

    fn read(&mut self, source: &str, variables: &BTreeMap<String, String>) {
        let mut last_key = String::new();
        for line in source.lines().filter(|line| !line.trim_start().starts_with('#')) {
            let keys: Vec<_> = KEY
                .iter()
                .flat_map(|it| it.captures_iter(line))
                .map(|it| it[1].to_owned())
                .collect();
            last_key = keys.last().cloned().unwrap_or(last_key);

            let named =
                VARIABLE.iter().flat_map(|it| it.captures_iter(line)).map(|it| it[1].to_owned());
            let secret = named.filter(|name| {
                sounds_secret(name) || name.ends_with("_KEY") || sounds_secret(&last_key)
            });
            let values: Vec<_> = secret
                .filter_map(|name| variables.get(&name))
                .filter(|it| !it.is_empty())
                .collect();
            self.texts.extend(values.iter().map(|it| (*it).clone()));

            if is_lookup(line) {
                self.has_any = true;
                self.keys.extend(keys.into_iter().chain([last_key.clone()]));
            } else {
                self.written += &format!("{line}\n");
            }
        }
    }

    /// A `set` has its lookup on the line of `value`.
    fn is_unwritten_set(&self, set: &Value) -> bool {
        self.keys.contains("value") && !self.written.contains(text(set, "/value"))
    }

    /// A lookup may also reach another line through a variable, where only its key can tell.
    fn is_at_a_lookup(&self, pointer: &str, text: &str) -> bool {
        let keys: Vec<_> =
            leaves::keys(pointer).filter(|key| key.parse::<usize>().is_err()).collect();
        let is_suspect = keys
            .last()
            .is_some_and(|key| self.keys.contains(key) || self.has_any && sounds_secret(key));
        let is_written = || text.lines().all(|line| self.written.contains(line.trim()));
        (is_suspect || text.contains("PRIVATE KEY-----"))
            && !is_written()
            && marks::marks_in(text).is_empty()
    }

    fn gave(&self, pointer: &str, text: &str) -> bool {
        let holds = |secret: &String| {
            text == secret || secret.len() >= RECOGNISABLE && text.contains(secret.as_str())
        };
        self.texts.iter().any(holds) || self.is_at_a_lookup(pointer, text)
    }
}

/// The text of the state files, and of the YAML and templates that they may read.
fn sources(states: &[State]) -> Vec<String> {
    let mut paths = BTreeSet::new();
    for state in states {
        let wanted = |path: &str, is_folder: bool| match is_folder {
            true => {
                !files::file_name(path).starts_with('.')
                    && !state.folder().join(path).join("Chart.yaml").exists()
            }
            false => {
                files::is_manifest(path) || path.ends_with(".gotmpl") || path.ends_with(".tpl")
            }
        };
        paths.extend(
            files::list(state.folder(), &wanted).unwrap_or_default().into_iter().map(|it| it.1),
        );
        // Those in other folders are named somewhere in what was built.
        let named = leaves::of(&state.built).into_iter().filter_map(|(_, leaf)| leaf.as_str());
        paths.extend(named.filter(|it| wanted(it, false)).map(|it| state.folder().join(it)));
        paths.insert(state.file.clone());
    }
    paths
        .iter()
        .filter_map(|path| fs::read(path).ok())
        .map(|it| String::from_utf8_lossy(&it).into_owned())
        .collect()
}
