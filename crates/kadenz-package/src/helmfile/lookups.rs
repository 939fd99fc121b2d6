//! What helmfile has looked up, as far as its files tell.
//!
//! A value that a lookup gave is known by the key on whose line the lookup is written, and from
//! then on by its text. A secret variable is known by its name.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use kadenz_object::redact::sounds_secret;
use kadenz_object::{items, leaves, text};
use regex::Regex;

use super::evaluate::State;
use super::{Evaluated, marks};
use crate::{HostEnv, files};

/// A shorter secret is looked for only as a whole value.
const RECOGNISABLE: usize = 6;

type Pattern = LazyLock<Option<Regex>>;

static LOOKUP: Pattern = LazyLock::new(|| {
    Regex::new(r"(ref\+\w+://|\{\{.*\b(?:exec|envExec|fetchSecretValue|expandSecretRefs)\b)").ok()
});
static VARIABLE: Pattern =
    LazyLock::new(|| Regex::new(r#"\b(?:env|requiredEnv)\s+["`](\w+)["`]"#).ok());
static KEY: Pattern = LazyLock::new(|| Regex::new(r#"([\w./-]+)["']?:(?:\s|$)"#).ok());
static NAME: Pattern = LazyLock::new(|| Regex::new(r#"\bname:\s+["']?([\w./-]+)"#).ok());
/// A template's variable that is set, or one that is read. A field is read, too.
static ASSIGNED: Pattern = LazyLock::new(|| Regex::new(r"(\$\w+)\s*:?=").ok());
static READ: Pattern = LazyLock::new(|| Regex::new(r"([$.]\w+)").ok());
/// An action that prints whole keys of a document.
static DOCUMENT: Pattern = LazyLock::new(|| Regex::new(r"^\{\{-?\s*([$.(]?\w*)").ok());

fn all<'a>(pattern: &'a Pattern, line: &'a str) -> impl Iterator<Item = &'a str> {
    let found = pattern.iter().flat_map(|it| it.captures_iter(line));
    found.filter_map(|it| Some(it.get(1)?.as_str()))
}

pub(super) fn is_lookup(line: &str) -> bool {
    all(&LOOKUP, line).next().is_some()
}

/// A line of a state file, or of a file that it may read.
struct Line {
    file: String,
    text: String,
    /// The last key on it or above it. For the `value` of a `name`, as under `set`, that name.
    key: String,
}

pub(super) struct Sources(Vec<Line>);

impl Sources {
    pub fn read(states: &[State]) -> Self {
        let mut lines = Vec::new();
        for path in paths(states) {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            let bytes = fs::read(&path).unwrap_or_default();
            let (source, mut key, mut name) = (String::from_utf8_lossy(&bytes), "", "");
            for line in source.lines().filter(|line| !line.trim_start().starts_with('#')) {
                name = all(&NAME, line).last().unwrap_or(name);
                key = all(&KEY, line).last().unwrap_or(key);
                let key = if key == "value" && sounds_secret(name) { name } else { key };
                lines.push(Line { file: file.to_string(), text: line.into(), key: key.into() });
            }
        }
        Self(lines)
    }

    /// The variables that templates read, and whose name or key says that they are secret.
    pub fn secret_variables(&self, host: &HostEnv) -> BTreeMap<String, String> {
        let is_secret = |name: &str, key: &str| {
            sounds_secret(name)
                || sounds_secret(key)
                || ["_KEY", "_PASS", "_PWD"].iter().any(|it| name.ends_with(it))
                || name.starts_with("SECRET_") && !name.ends_with("_NAME")
        };
        let names: BTreeSet<_> = (self.0.iter())
            .flat_map(|line| all(&VARIABLE, &line.text).filter(|name| is_secret(name, &line.key)))
            .collect();

        let mut variables = host.variables();
        // `CREATE_SECRET=true` is a switch.
        variables.retain(|name, value| {
            names.contains(name.as_str()) && !["", "true", "false"].contains(&value.as_str())
        });
        variables
    }

    /// The lines that look something up, or read a variable or a field that such a line has set.
    fn lookups(&self) -> BTreeSet<usize> {
        let (mut found, mut names) = (BTreeSet::new(), BTreeSet::new());
        loop {
            let count = found.len();
            for (number, line) in self.0.iter().enumerate() {
                // A variable lasts only for its file.
                let scoped = |name: &str| match name.starts_with('$') {
                    true => format!("{}{name}", line.file),
                    false => name.to_owned(),
                };
                let action = line.text.split_once("{{").unwrap_or_default().1;
                if is_lookup(&line.text) || all(&READ, action).any(|it| names.contains(&scoped(it)))
                {
                    found.insert(number);
                    names.extend(all(&ASSIGNED, action).map(scoped));
                    names.extend(all(&KEY, &line.text).last().map(|key| format!(".{key}")));
                }
            }
            if found.len() == count {
                return found;
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Lookups {
    /// The keys on whose lines a lookup is written.
    keys: BTreeSet<String>,
    has_any: bool,
    /// A lookup prints keys of its own, so no key tells what it gave.
    gives_any_key: bool,
    /// All other lines. What they hold is in the repository already.
    written: String,
    texts: BTreeSet<String>,
}

impl Lookups {
    pub fn find(sources: &Sources, states: &[State], environment: &Evaluated) -> Self {
        let mut lookups = Self::default();
        let numbers = sources.lookups();
        let mut asked = String::new();
        for line in numbers.iter().filter_map(|it| sources.0.get(*it)) {
            lookups.add(line);
            asked += &line.text;
        }
        for (number, line) in sources.0.iter().enumerate() {
            // A file that a lookup reads is likely one that git ignores.
            if !numbers.contains(&number) && !asked.contains(&line.file) {
                lookups.written += &format!("{}\n", line.text);
            }
        }

        // A `set` has its lookup on the line of `value`.
        let sets = states.iter().flat_map(|it| items(&it.built, "/releases"));
        let sets = sets.flat_map(|it| items(it, "/set").iter().chain(items(it, "/setString")));
        let looked_up = sets.filter(|set| {
            is_lookup(&set.to_string())
                || lookups.keys.contains("value") && !lookups.written.contains(text(set, "/value"))
        });
        let names = looked_up.filter_map(|set| text(set, "/name").rsplit('.').next());
        let names: Vec<_> = names.filter_map(|name| name.split('[').next()).collect();
        lookups.keys.extend(names.into_iter().map(String::from));

        let of_states = states.iter().map(|it| &it.built["renderedvalues"]);
        let values = of_states.chain(environment.releases.iter().map(|it| &it.values));
        let leaves = values.flat_map(leaves::of).map(|(at, leaf)| (at, leaves::text(leaf)));
        let found: Vec<_> = leaves.filter(|(at, text)| lookups.is_at_a_lookup(at, text)).collect();
        found.iter().for_each(|(_, text)| lookups.know(text));
        lookups
    }

    fn add(&mut self, line: &Line) {
        self.has_any = true;
        if all(&ASSIGNED, &line.text).next().is_some() && all(&KEY, &line.text).next().is_none() {
            return;
        }
        let prints = |word: &str| !["if", "else", "range", "with"].contains(&word);
        self.gives_any_key |=
            all(&DOCUMENT, &line.text).any(prints) && !line.text.contains("indent");
        self.keys.insert(line.key.clone());
        // Of several keys on one line, each that comes straight before an action or a reference.
        let parts = line.text.split("{{").flat_map(|it| it.split("ref+"));
        self.keys.extend(parts.filter_map(|it| all(&KEY, it).last()).map(String::from));
    }

    /// A lookup may give a whole mapping, so the keys above a leaf count too.
    fn is_at_a_lookup(&self, pointer: &str, text: &str) -> bool {
        let keys: Vec<_> = leaves::keys(pointer).collect();
        let last = keys.iter().rfind(|key| key.parse::<usize>().is_err());
        let is_suspect = self.gives_any_key
            || keys.iter().any(|key| self.keys.contains(key))
            || self.has_any && last.is_some_and(|key| sounds_secret(key))
            || text.contains("PRIVATE KEY-----");
        let is_written = || text.lines().all(|line| self.written.contains(line.trim()));
        is_suspect && !is_written() && marks::marks_in(text).is_empty()
    }

    /// Takes `secret` for one that was looked up.
    pub fn know(&mut self, secret: &str) {
        self.texts.extend([secret.into(), BASE64_STANDARD.encode(secret)]);
    }

    pub fn gave(&self, pointer: &str, text: &str) -> bool {
        let holds = |secret: &String| {
            text == secret || secret.len() >= RECOGNISABLE && text.contains(secret.as_str())
        };
        self.texts.iter().any(holds) || self.is_at_a_lookup(pointer, text)
    }
}

/// The state files, and the YAML and templates that they may read.
fn paths(states: &[State]) -> BTreeSet<std::path::PathBuf> {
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
}
