//! The files of the stack. `operator.yaml` has each release as its first environment has it, and
//! an environment has only what differs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use kadenz_api::{Patch, names};
use kadenz_object::{Problem, yaml};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::layers::{self, Layers};
use super::release::{Chart, Release};
use super::withheld::Parameters;
use super::{Evaluated, marks};
use crate::format::{OPERATOR_FILE, PARAMS_FILE};
use crate::source::Kind;
use crate::{Error, Files, environment, files};

const API_VERSION: &str = "kadenz.dev/v1";

/// A mapping that is written in the order in which it was filled, without what is empty.
#[derive(Default)]
struct Ordered(Vec<(String, Field)>);

#[derive(Serialize)]
#[serde(untagged)]
enum Field {
    Value(Value),
    Map(Ordered),
    List(Vec<Ordered>),
}

impl Ordered {
    fn set(&mut self, key: &str, value: impl Serialize) {
        let value = json!(value);
        if ![Value::Null, json!(""), json!([]), json!({})].contains(&value) {
            self.put(key, Field::Value(value));
        }
    }

    fn put(&mut self, key: &str, field: Field) {
        self.0.push((key.into(), field));
    }

    /// Even if it is empty, since it then undoes what `base` says.
    fn set_if_other<T: Serialize + PartialEq>(&mut self, key: &str, value: T, base: T) {
        if value != base {
            self.put(key, Field::Value(json!(value)));
        }
    }
}

impl Serialize for Ordered {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, field)| (key, field)))
    }
}

/// One release, in each environment that has it.
struct Part<'a> {
    name: String,
    /// By the environment's place: the release's own place there, and the release.
    releases: BTreeMap<usize, (usize, &'a Release)>,
}

/// Gives the files, and the number of dependencies.
pub(super) fn files(
    helmfile: &Path,
    out: &Path,
    environments: &[Evaluated],
    parameters: &[Parameters],
    notes: &mut Vec<Problem>,
) -> Result<(Files, usize), Error> {
    let parts = parts(environments);
    if parts.is_empty() {
        let problem = Problem::new("it has no release that kadenz can install")
            .in_file(super::evaluate::near(helmfile));
        return Err(Error::Invalid([std::mem::take(notes), vec![problem]].concat()));
    }

    let mut writer =
        Writer { out, environments, parts: &parts, files: Files::new(), copies: BTreeMap::new() };
    let (mut dependencies, mut overrides) =
        (Vec::new(), Vec::from_iter(environments.iter().map(|_| Ordered::default())));
    for part in &parts {
        dependencies.push(writer.dependency(part, &mut overrides, notes)?);
    }

    let name = stack_name(helmfile, &parts);
    let mut operator = Ordered::default();
    operator.set("apiVersion", API_VERSION);
    operator.set("name", &name);
    operator.set("operatorVersion", "1.0.0");
    operator.put("dependencies", Field::List(dependencies));
    writer.add_yaml(OPERATOR_FILE, &operator)?;
    writer.add_params(parameters)?;

    for ((environment, overrides), parameters) in environments.iter().zip(overrides).zip(parameters)
    {
        let mut file = Ordered::default();
        file.set("apiVersion", API_VERSION);
        let is_default = environment.name == "default";
        file.set(
            "instance",
            if is_default { name.clone() } else { word(&format!("{name}-{}", environment.name)) },
        );
        file.set("context", &environment.context);
        let copies: Result<Vec<_>, _> = parameters.files.keys().map(|it| writer.copy(it)).collect();
        file.set("parameterFiles", Vec::from_iter(copies?.iter().map(|it| format!("../{it}"))));
        if !overrides.0.is_empty() {
            file.put("dependencies", Field::Map(overrides));
        }
        writer.add_yaml(&format!("{}/{}.yaml", environment::FOLDER, environment.name), &file)?;
    }

    refuse_marks(&writer.files)?;
    Ok((writer.files, parts.len()))
}

/// A release is the same in two environments if its name and its chart are.
fn parts(environments: &[Evaluated]) -> Vec<Part<'_>> {
    let mut parts = Vec::<Part>::new();
    for (number, environment) in environments.iter().enumerate() {
        for (place, release) in environment.releases.iter().enumerate() {
            let is_it = |part: &&mut Part| {
                let mut others = part.releases.values();
                !part.releases.contains_key(&number)
                    && others.any(|(_, it)| {
                        (&it.name, &it.chart, it.skips_crds)
                            == (&release.name, &release.chart, release.skips_crds)
                    })
            };
            if let Some(part) = parts.iter_mut().find(is_it) {
                part.releases.insert(number, (place, release));
                continue;
            }

            let plain = [
                release.name.clone(),
                format!("{}-{}", release.name, release.namespace),
                format!("{}-{}", release.name, environment.name),
            ];
            let mut names = plain
                .into_iter()
                .chain((2..).map(|it| format!("{}-{it}", release.name)))
                .map(|it| word(&it));
            let name =
                names.find(|name| parts.iter().all(|it| it.name != *name)).unwrap_or_default();
            parts.push(Part { name, releases: [(number, (place, release))].into() });
        }
    }
    parts
}

/// `text` as a name that an Instance may have.
fn word(text: &str) -> String {
    let text = text.to_lowercase();
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    words
        .collect::<Vec<_>>()
        .join("-")
        .chars()
        .take(53)
        .collect::<String>()
        .trim_end_matches('-')
        .into()
}

/// After the helmfile's folder. The root must not take a release's name.
fn stack_name(helmfile: &Path, parts: &[Part]) -> String {
    let is_project = helmfile.is_dir() && !helmfile.ends_with("helmfile.d");
    let folder = if is_project { Some(helmfile) } else { helmfile.parent() };
    let folder = folder.and_then(Path::file_name).unwrap_or_default();
    let name = word(&folder.to_string_lossy().chars().take(30).collect::<String>());
    let mut releases = parts.iter().flat_map(|part| part.releases.values());
    let is_taken = releases.any(|(_, it)| it.name.starts_with(&name));
    if is_taken || names::check_instance_name(&name).is_err() {
        word(&format!("{name}-stack"))
    } else {
        name
    }
}

fn refuse_marks(files: &Files) -> Result<(), Problem> {
    let marked = files.iter().find_map(|(name, bytes)| {
        Some((name, marks::marks_in(&String::from_utf8_lossy(bytes)).pop()?))
    });
    let Some((name, mark)) = marked else { return Ok(()) };
    Err(Problem::new(format!("its value {} would have to be written openly, in {name}", mark.pointer))
        .in_file(super::evaluate::near(&mark.file))
        .hint("an encrypted value can be a chart's value, but no name, label or version, and no part of a list that `set` changes"))
}

struct Writer<'a> {
    out: &'a Path,
    environments: &'a [Evaluated],
    parts: &'a [Part<'a>],
    files: Files,
    /// Where each encrypted file went.
    copies: BTreeMap<PathBuf, String>,
}

impl Writer<'_> {
    /// The entry of `operator.yaml`. What differs goes in the `overrides` of each environment.
    fn dependency(
        &mut self,
        part: &Part,
        overrides: &mut [Ordered],
        notes: &mut Vec<Problem>,
    ) -> Result<Ordered, Error> {
        let releases: Vec<_> = part.releases.values().map(|it| it.1).collect();
        let Some((&home, &(_, base))) = part.releases.first_key_value() else {
            return Ok(Ordered::default());
        };
        let (mut shared, mut own) = layers::split(&releases)?;
        if matches!(base.chart, Chart::Local(_, kind) if kind != Kind::Chart) {
            if releases.iter().any(|it| it.values != json!({})) {
                let message = format!(
                    "the values of the release {} are left out, since it is no chart",
                    base.name
                );
                notes.push(base.place.problem(message).hint("write the change under `patches`"));
            }
            (shared, own) =
                (Layers::default(), releases.iter().map(|_| Layers::default()).collect());
        }

        let mut labels = base.labels.clone();
        labels.retain(|key, value| releases.iter().all(|it| it.labels.get(key) == Some(value)));
        let (is_enabled, needs) = (home == 0, self.needs(home, base));

        let mut entry = Ordered::default();
        entry.set("name", &part.name);
        self.set_source(&mut entry, base);
        entry.set("version", &base.version);
        entry.set("instanceName", &base.name);
        entry.set("namespace", &base.namespace);
        entry.set_if_other("enabled", is_enabled, true);
        entry.set("needs", &needs);
        entry.set("labels", &labels);
        entry.set(
            "timeout",
            if releases.iter().all(|it| !it.timeout.is_empty()) { &base.timeout } else { "" },
        );
        self.set_values(&mut entry, &part.name, None, shared)?;
        entry.set("patches", &base.patches);
        let timeout =
            Some(&base.timeout).filter(|_| releases.iter().all(|it| !it.timeout.is_empty()));

        let mut own = own.into_iter();
        for (number, all) in overrides.iter_mut().enumerate() {
            let mut differing = Ordered::default();
            differing.set_if_other("enabled", part.releases.contains_key(&number), is_enabled);
            if let Some(&(_, release)) = part.releases.get(&number) {
                differing.set_if_other("version", &release.version, &base.version);
                differing.set_if_other("namespace", &release.namespace, &base.namespace);
                differing.set_if_other("needs", &self.needs(number, release), &needs);
                differing.set(
                    "labels",
                    BTreeMap::from_iter(
                        release.labels.iter().filter(|it| !labels.contains_key(it.0)),
                    ),
                );
                differing.set("timeout", Some(&release.timeout).filter(|it| Some(*it) != timeout));
                let environment = self.environments.get(number).map(|it| it.name.as_str());
                self.set_values(
                    &mut differing,
                    &part.name,
                    environment,
                    own.next().unwrap_or_default(),
                )?;
                differing.set_if_other::<&[Patch]>("patches", &release.patches, &base.patches);
            }
            if !differing.0.is_empty() {
                all.put(&part.name, Field::Map(differing));
            }
        }
        Ok(entry)
    }

    fn needs(&self, environment: usize, release: &Release) -> Vec<String> {
        let part_at = |place: &usize| {
            self.parts
                .iter()
                .find(|it| it.releases.get(&environment).is_some_and(|it| it.0 == *place))
        };
        release.needs.iter().filter_map(part_at).map(|part| part.name.clone()).collect()
    }

    fn set_source(&self, entry: &mut Ordered, release: &Release) {
        let mut helm = Ordered::default();
        match &release.chart {
            Chart::Remote { chart, repo } => {
                helm.set("chart", chart);
                helm.set("repo", repo);
            }
            Chart::Local(path, Kind::Chart) => helm.set("chart", relative(path, self.out)),
            Chart::Local(path, Kind::Manifests) => {
                return entry.set("manifests", relative(path, self.out));
            }
            Chart::Local(path, _) => return entry.set("kustomize", relative(path, self.out)),
        }
        helm.set("crds", release.skips_crds.then_some("skip"));
        entry.put("helm", Field::Map(helm));
    }

    fn set_values(
        &mut self,
        entry: &mut Ordered,
        name: &str,
        environment: Option<&str>,
        layers: Layers,
    ) -> Result<(), Error> {
        let folder = environment.map_or("values".into(), |it| format!("values/{it}"));
        let mut texts = layers.verbatim;
        texts.extend(
            (!layers.plain.is_empty()).then(|| yaml::to_string(&layers.plain)).transpose()?,
        );
        let plain: Vec<_> = texts
            .into_iter()
            .map(|text| self.add(&folder, name, ".yaml", text.into_bytes()))
            .collect();
        let secret =
            layers.secret_files.iter().map(|it| self.copy(it)).collect::<Result<Vec<_>, _>>()?;

        let paths = match environment {
            None => [plain, secret].concat(),
            Some(_) => [secret, plain].concat().iter().map(|path| format!("../{path}")).collect(),
        };
        entry.set("valuesFiles", paths);
        entry.set("values", layers.inline);
        Ok(())
    }

    /// Copies an encrypted file as it is, once.
    fn copy(&mut self, file: &Path) -> Result<String, Error> {
        if let Some(path) = self.copies.get(file) {
            return Ok(path.clone());
        }
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let (stem, extension) = name.split_at(name.find('.').unwrap_or(name.len()));
        // Each environment's folder may have a `secrets.yaml`.
        let folder = file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let stem =
            if stem.starts_with("secret") { format!("{folder}-{stem}") } else { stem.into() };

        let path = self.add("secrets", &stem, extension, files::read_one(file)?);
        self.copies.insert(file.into(), path.clone());
        Ok(path)
    }

    /// Under the first name that is free.
    fn add(&mut self, folder: &str, stem: &str, extension: &str, content: Vec<u8>) -> String {
        let suffixes = std::iter::once(String::new()).chain((2..).map(|it| format!("-{it}")));
        let mut paths = suffixes.map(|suffix| format!("{folder}/{stem}{suffix}{extension}"));
        let path = paths.find(|path| !self.files.contains_key(path)).unwrap_or_default();
        self.files.insert(path.clone(), content);
        path
    }

    fn add_yaml(&mut self, path: &str, content: &Ordered) -> Result<(), Problem> {
        self.files.insert(path.into(), yaml::to_string(content)?.into_bytes());
        Ok(())
    }

    /// One that only some environments have is not required.
    fn add_params(&mut self, all: &[Parameters]) -> Result<(), Problem> {
        let mut declared = BTreeMap::new();
        let of_files = all
            .iter()
            .flat_map(|it| it.files.values())
            .filter_map(Value::as_object)
            .flat_map(Map::iter);
        for (name, value) in of_files {
            let mut parameter = Ordered::default();
            parameter.set("name", name);
            parameter.set(
                "type",
                value.as_object().map(|_| "map").or(value.as_array().map(|_| "array")),
            );
            parameter.set("required", false);
            declared.insert(name, parameter);
        }

        let names: BTreeSet<_> = all.iter().flat_map(|it| &it.asked).collect();
        for (name, description) in names {
            let mut parameter = Ordered::default();
            parameter.set("name", name);
            parameter.set("description", description);
            parameter.set("secret", true);
            parameter.set_if_other(
                "required",
                all.iter().all(|it| it.asked.contains_key(name)),
                true,
            );
            declared.insert(name, parameter);
        }
        if declared.is_empty() {
            return Ok(());
        }

        let mut file = Ordered::default();
        file.set("apiVersion", API_VERSION);
        file.put("parameters", Field::List(declared.into_values().collect()));
        self.add_yaml(PARAMS_FILE, &file)
    }
}

/// The way from the folder `from` to `path`. Both are real paths.
fn relative(path: &Path, from: &Path) -> String {
    let shared = path.components().zip(from.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| "..".into());
    let down = path.components().skip(shared).map(|it| it.as_os_str().to_string_lossy());
    up.chain(down).collect::<Vec<_>>().join("/")
}
