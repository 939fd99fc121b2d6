//! Starts a package, and adds to one while keeping its comments and layout.

use std::path::Path;
use std::str::FromStr;

use kadenz_api::{Maintainer, Plan, Task, names};
use kadenz_object::yaml::Node;
use kadenz_object::{Problem, yaml};
use kadenz_render::version;
use serde::Serialize;
use serde_json::{Value, json};
use yaml_edit::{Document, YamlFile};

use crate::error::shown;
use crate::format::{self, OPERATOR_FILE, PARAMS_FILE};
pub use crate::format::{TASK_KINDS, TYPES};
use crate::{Error, Files, Package, folder};

/// What a new package says of itself. Empty text is left out.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewPackage {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    pub operator_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub app_version: String,
}

/// An entry of `params.yaml`. Empty text is left out.
#[derive(Debug, Default, Serialize)]
pub struct NewParameter {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(rename = "type", skip_serializing_if = "String::is_empty")]
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required: Option<bool>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub trigger: String,
}

/// Something to add to a package.
#[derive(Debug)]
pub enum Addition {
    Maintainer(Maintainer),
    Parameter(NewParameter),
    Plan(String, Plan),
    /// The templates that it names are made, empty, if they are missing.
    Task(Box<Task>),
}

const PLANS: &str = "
tasks:
  - name: app
    kind: Apply
    spec:
      resources: [app.yaml.hbs]

plans:
  deploy:
    strategy: serial
    phases:
      - name: main
        strategy: serial
        steps:
          - name: app
            tasks: [app]
";

const PARAMS: &str = "apiVersion: kadenz.dev/v1
parameters:
  - name: GREETING
    description: What the ConfigMap says.
    default: hello
";

const TEMPLATE: &str = "apiVersion: v1
kind: ConfigMap
metadata:
  name: {{quote Name}}
data:
  greeting: {{quote Params.GREETING}}
";

/// Writes a small package that installs into `folder`, and gives the paths written.
pub fn create(folder: &Path, package: &NewPackage, overwrite: bool) -> Result<Vec<String>, Error> {
    if let Err(why) = names::check_instance_name(&package.name) {
        return Err(Problem::new(format!("the name {:?} {why}", package.name)).into());
    }
    let is_bad = |text: &&String| !text.is_empty() && version::parse(text).is_none();
    if let Some(bad) = [&package.operator_version, &package.app_version].into_iter().find(is_bad) {
        return Err(Problem::new(format!("{bad:?} is not a version"))
            .hint("write it as 1.2.3")
            .into());
    }

    let operator = format!("apiVersion: kadenz.dev/v1\n{}{PLANS}", yaml::to_string(package)?);
    let files = [
        (OPERATOR_FILE, operator.as_str()),
        (PARAMS_FILE, PARAMS),
        ("templates/app.yaml.hbs", TEMPLATE),
    ];
    if let Some((name, _)) = files.iter().find(|(name, _)| !overwrite && folder.join(name).exists())
    {
        let problem = Problem::new("the file exists").in_file(shown(&folder.join(name)));
        return Err(problem.hint("--overwrite replaces it").into());
    }
    write(folder, files.into_iter().map(|(name, text)| (name.into(), text.into())).collect())
}

/// Adds to the package in `folder`, and gives the paths written. Nothing is written unless the
/// package loads afterwards.
pub fn add(folder: &Path, addition: &Addition) -> Result<Vec<String>, Error> {
    let mut files = folder::read_some(folder, &[OPERATOR_FILE, PARAMS_FILE, "templates"])?;
    check(&format::parse(&files, &shown(folder))?.package, addition)?;

    let (file, key, piece) = match addition {
        Addition::Maintainer(maintainer) => {
            (OPERATOR_FILE, "maintainers", yaml::to_string(&[maintainer]))
        }
        Addition::Parameter(parameter) => {
            (PARAMS_FILE, "parameters", yaml::to_string(&[parameter]))
        }
        Addition::Task(task) => (OPERATOR_FILE, "tasks", yaml::to_string(&[task])),
        Addition::Plan(name, plan) => (
            OPERATOR_FILE,
            "plans",
            yaml::to_string(&std::collections::BTreeMap::from([(name, plan)])),
        ),
    };

    let before = files.get(file).map(Vec::as_slice).unwrap_or_default();
    let after = extended(before, key, &piece?)
        .map_err(|problem| problem.in_file(shown(&folder.join(file))))?;
    let mut changed = Files::from([(file.to_owned(), after.into_bytes())]);
    if let Addition::Task(task) = addition {
        for name in format::templates_of(task) {
            let path = crate::archive::join("templates", name)
                .filter(|path| path.starts_with("templates/"));
            let path = path
                .ok_or_else(|| Problem::new(format!("{name} is not a path inside templates/")))?;
            changed.extend((!files.contains_key(&path)).then_some((path, Vec::new())));
        }
    }

    files.extend(changed.clone());
    // The lines of the new text mean nothing to someone who looks at the old.
    format::parse(&files, &shown(folder))
        .map_err(|error| error.each_explained(|problem| problem.line = None))?;
    write(folder, changed)
}

/// Writes templates before the file that names them.
fn write(folder: &Path, files: Files) -> Result<Vec<String>, Error> {
    let write = |(name, content): (&String, &Vec<u8>)| {
        let path = folder.join(name);
        folder::write_file(&path, content).map(|()| shown(&path))
    };
    files.iter().rev().map(write).collect()
}

fn check(package: &Package, addition: &Addition) -> Result<(), Problem> {
    let spec = &package.spec;
    let (what, name, exists) = match addition {
        Addition::Maintainer(new) => {
            ("maintainer", &new.name, package.operator.maintainers.contains(new))
        }
        Addition::Task(new) => ("task", &new.name, spec.task(&new.name).is_some()),
        Addition::Parameter(new) => {
            let value_type =
                serde_json::from_value::<Option<kadenz_api::ParameterType>>(json!(new.kind))
                    .unwrap_or_default();
            let declared =
                kadenz_api::build!(kadenz_api::Parameter { name: &new.name, value_type });
            kadenz_render::params::check(&declared, new.default.as_deref().unwrap_or_default())
                .map_err(Problem::new)?;
            (
                "parameter",
                &new.name,
                spec.parameters.iter().any(|old| old.name.eq_ignore_ascii_case(&new.name)),
            )
        }
        Addition::Plan(name, plan) => {
            if let Some(task) = plan
                .steps()
                .flat_map(|(_, step)| &step.tasks)
                .find(|task| spec.task(task).is_none())
            {
                let problem = Problem::new(format!("there is no task {task}"))
                    .hint("`kadenz package add task` adds one");
                return Err(
                    problem.suggesting(task, spec.tasks.iter().map(|task| task.name.as_str()))
                );
            }
            // A bundle's deploy plan is implied, and has no place.
            ("plan", name, package.places.contains_key(&crate::Part::Plan(name.clone())))
        }
    };
    if exists {
        Err(Problem::new(format!("the package has the {what} {name} already")))
    } else {
        Ok(())
    }
}

/// A file with the items or entries of the YAML `piece` added under its top-level `key`.
fn extended(bytes: &[u8], key: &str, piece: &str) -> Result<String, Problem> {
    let text = yaml::decode(bytes)?;
    let root = yaml::document(&text)?;
    let found =
        root.as_map().into_iter().flatten().find(|(found, _)| found.text.eq_ignore_ascii_case(key));
    let key = found.map_or(key, |(found, _)| &found.text);

    let edited = if found.is_some() {
        edit(&text, key, piece)
    } else {
        let indented: String = piece.lines().map(|line| format!("  {line}\n")).collect();
        let newline = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        Some(format!("{text}{newline}{key}:\n{indented}"))
    };

    let expected = merged(&root, key, yaml::value(piece)?);
    match edited.filter(|edited| yaml::value(edited).ok() == Some(expected)) {
        Some(edited) if bytes.contains(&b'\r') => Ok(edited.replace('\n', "\r\n")),
        Some(edited) => Ok(edited),
        None => Err(Problem::new(format!(
            "`{key}` is laid out in a way that cannot be extended safely"
        ))
        .hint(format!("add this under it by hand:\n{piece}"))),
    }
}

fn edit(text: &str, key: &str, piece: &str) -> Option<String> {
    let (file, piece) = (YamlFile::from_str(text).ok()?, Document::from_str(piece).ok()?);
    let root = file.documents().find_map(|document| document.as_mapping())?;
    match (
        root.get_sequence(key).filter(|list| !list.is_empty()),
        root.get_mapping(key).filter(|map| !map.is_empty()),
    ) {
        (Some(list), _) => list.push(piece.as_sequence()?.first()?),
        (_, Some(map)) => piece.as_mapping()?.iter().for_each(|(name, value)| map.set(name, value)),
        _ => root.set(key, &piece),
    }
    Some(file.to_string())
}

/// What the file must mean after the edit.
fn merged(root: &Node, key: &str, piece: Value) -> Value {
    let mut root = root.to_value().as_object().cloned().unwrap_or_default();
    match (root.entry(key).or_insert(Value::Null), piece) {
        (Value::Array(list), Value::Array(items)) => list.extend(items),
        (Value::Object(map), Value::Object(entries)) => map.extend(entries),
        (empty, piece) => *empty = piece,
    }
    root.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_addition_keeps_comments_and_layout() {
        let piece = "- name: b\n  spec:\n    done: true\n";
        for (before, kept) in [
            ("# top\ntasks:\n  - name: a # why\n\n# next\nplans: {}\n", "  - name: a # why\n"),
            ("tasks:\n- name: a\nplans: {}", "tasks:\n- name: a\n"),
            ("---\nTasks:\n    -   name: a\r\n", "    -   name: a\r\n"),
            ("tasks: []\nplans: {} # none\n", "plans: {} # none\n"),
            ("tasks:\nplans: {} # none\n", "plans: {} # none\n"),
            ("tasks: [{name: a}]\n", "tasks: [{name: a}"),
            ("name: 'x' # no newline", "name: 'x' # no newline\n"),
            ("", "tasks:\n"),
        ] {
            let after = extended(before.as_bytes(), "tasks", piece)
                .unwrap_or_else(|problem| panic!("{before}: {problem}"));
            assert!(after.contains(kept), "{after}");
            let value = yaml::value(&after.to_lowercase()).unwrap();
            assert_eq!(
                value["tasks"].as_array().unwrap().last().unwrap()["spec"]["done"],
                true,
                "{after}"
            );
        }
    }
}
