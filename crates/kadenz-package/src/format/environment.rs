//! Reads one file of `environments/`.

use std::collections::BTreeMap;

use kadenz_api::{Patch, names};
use kadenz_object::{Problem, leaves};
use serde::Deserialize;
use serde_json::Value;

use super::read::{self, Document, Mode};
use super::shape;
use crate::{Error, Place};

/// A value, and where it was written.
pub(crate) type Placed<T> = (T, Place);

/// What one file says, without what it extends.
pub(crate) struct EnvironmentFile {
    pub extends: Option<Placed<String>>,
    pub instance: Option<String>,
    pub namespace: Option<String>,
    /// A `context` is one wave of one cluster.
    pub waves: Option<Placed<Vec<Vec<String>>>>,
    pub parameter_files: Vec<Placed<String>>,
    /// `None` removes the value that an earlier layer gave.
    pub parameters: BTreeMap<String, Placed<Option<String>>>,
    pub dependencies: BTreeMap<String, Override>,
    pub warnings: Vec<Problem>,
}

/// What one file says of one dependency.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Override {
    pub enabled: Option<bool>,
    pub version: Option<String>,
    pub namespace: Option<String>,
    pub timeout: Option<String>,
    pub needs: Option<Vec<String>>,
    pub patches: Option<Vec<Patch>>,
    pub labels: BTreeMap<String, String>,
    pub parameters: BTreeMap<String, Value>,
    pub values_files: Vec<String>,
    pub values: Option<Value>,
    pub dependencies: BTreeMap<String, Override>,
    /// Of the entry itself under `""`, and of its keys, such as `version` and `parameters/X`.
    #[serde(skip)]
    places: BTreeMap<String, Place>,
}

impl Override {
    pub(crate) fn place(&self, key: &str) -> Place {
        self.places.get(key).or(self.places.get("")).cloned().unwrap_or_default()
    }
}

/// Values files may lie beside the environments, and have no such `apiVersion`.
pub(crate) fn is_environment(bytes: &[u8]) -> bool {
    let declared = read::root("", bytes).ok().and_then(|root| read::peek(&root, "apiVersion"));
    declared.is_some_and(|(version, _)| version == shape::KADENZ_V1)
}

pub(crate) fn read_environment(file: &str, bytes: &[u8]) -> Result<EnvironmentFile, Error> {
    let root = read::root(file, bytes)?;
    if root.get("sops").is_some() {
        return Err(Problem::new("an environment cannot itself be encrypted")
            .in_file(file)
            .hint("move its secret values to a file that `parameterFiles` or `valuesFiles` names")
            .into());
    }
    let document = Document::read(file, &root, shape::ENVIRONMENT, Mode::Strict);
    Error::unless_empty(document.errors.clone())?;

    let placed =
        |pointer: String| Ok::<_, Problem>((document.get(&pointer)?, document.place(&pointer)));
    let files = 0..document.get::<Vec<String>>("/parameterFiles")?.len();
    let mut parameters = BTreeMap::new();
    for (name, at) in document.keys("/parameters") {
        parameters.insert(name, (document.get(&at)?, document.place(&at)));
    }
    let mut dependencies = document.get("/dependencies")?;
    locate(&mut dependencies, &document, "/dependencies");

    Ok(EnvironmentFile {
        extends: document
            .get::<Option<String>>("/extends")?
            .map(|it| (it, document.place("/extends"))),
        instance: name(&document, "instance", names::check_instance_name)?,
        namespace: name(&document, "namespace", names::check_namespace_name)?,
        waves: waves(&document)?,
        parameter_files: files
            .map(|index| placed(format!("/parameterFiles/{index}")))
            .collect::<Result<_, _>>()?,
        parameters,
        dependencies,
        warnings: document.warnings.clone(),
    })
}

fn name(
    document: &Document,
    key: &str,
    check: fn(&str) -> Result<(), String>,
) -> Result<Option<String>, Problem> {
    let pointer = format!("/{key}");
    let name: Option<String> = document.get(&pointer)?;
    match name.as_deref().map(|name| (name, check(name))) {
        Some((name, Err(why))) => Err(document
            .place(&pointer)
            .problem(format!("the {key} {name:?} {why}"))
            .hint("choose another name")),
        _ => Ok(name),
    }
}

fn waves(document: &Document) -> Result<Option<Placed<Vec<Vec<String>>>>, Problem> {
    let (context, waves): (Option<String>, Option<Vec<Vec<String>>>) =
        (document.get("/context")?, document.get("/waves")?);
    let place = document.place(if waves.is_some() { "/waves" } else { "/context" });
    let waves = match (context, waves) {
        (None, None) => return Ok(None),
        (Some(context), None) => vec![vec![context]],
        (None, Some(waves)) => waves,
        (Some(_), Some(_)) => {
            return Err(place.problem("both `context` and `waves` are set").hint("keep one"));
        }
    };

    let form = "write `context: prod`, or `waves: [[canary], [eu, us]]`";
    let all = waves.concat();
    if waves.is_empty() || waves.iter().any(Vec::is_empty) || all.iter().any(String::is_empty) {
        return Err(place.problem("a wave names no context").hint(form));
    }
    if let Some(twice) = super::repeated(all.iter()).into_iter().next() {
        return Err(place
            .problem(format!("the context {twice} is named twice"))
            .hint("remove one"));
    }
    Ok(Some((waves, place)))
}

fn locate(overrides: &mut BTreeMap<String, Override>, document: &Document, pointer: &str) {
    for (name, entry) in overrides {
        let at = leaves::child(pointer, name);
        let parameters = document.keys(&format!("{at}/parameters")).into_iter();
        let parameters = parameters.map(|(name, at)| (format!("parameters/{name}"), at));
        let files = (0..entry.values_files.len()).map(|index| format!("valuesFiles/{index}"));
        let files = files.map(|key| (format!("{at}/{key}"), key)).map(|(at, key)| (key, at));

        let keys = document.keys(&at).into_iter().chain(parameters).chain(files);
        entry.places = keys
            .chain([(String::new(), at.clone())])
            .map(|(key, at)| (key, document.place(&at)))
            .collect();
        locate(&mut entry.dependencies, document, &format!("{at}/dependencies"));
    }
}
