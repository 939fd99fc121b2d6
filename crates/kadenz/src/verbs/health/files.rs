//! Judges objects in files. The CRDs and StorageClasses among them stand in for a cluster's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kadenz_object::health::{Hints, StatusSchema};
use kadenz_object::{Problem, health, id_of, is_crd, text, version_of, yaml};
use serde_json::Value;

use super::Row;
use crate::change::values::read_file;
use crate::failure::{self, Failure, Result};

const FORM: &str = "give objects as `kubectl get -o yaml` prints them";

/// The objects of all files, in order.
pub(super) fn read(paths: &[PathBuf]) -> Result<Vec<Value>> {
    let (mut objects, mut problems) = (Vec::new(), Vec::new());
    for path in paths {
        match read_one(if path == "-" { Path::new("/dev/stdin") } else { path }) {
            Ok(found) if found.is_empty() => {
                failure::warn(format!("{} holds no object", path.display()))
            }
            Ok(found) => objects.extend(found),
            Err(problem) => problems.push(problem.in_file(path.display().to_string())),
        }
    }
    if problems.is_empty() { Ok(objects) } else { Err(Failure::from(problems)) }
}

fn read_one(path: &Path) -> Result<Vec<Value>, Problem> {
    if path.is_dir() {
        return Err(Problem::new("it is a folder").hint("name its files, as in FOLDER/*.yaml"));
    }
    let objects = yaml::objects(&yaml::decode(&read_file(path)?)?)?;
    let check = |(line, object): (usize, Value)| match ["apiVersion", "kind"]
        .iter()
        .find(|key| text(&object[key], "").is_empty())
    {
        Some(key) => Err(Problem::new(format!("the object has no `{key}`")).at(line, 1).hint(FORM)),
        None => Ok(object),
    };
    objects.into_iter().map(check).collect()
}

pub(super) fn judge(objects: &[Value], hints: Hints) -> Vec<Row> {
    let by_id: HashMap<_, _> = objects.iter().map(|object| (id_of(object), object)).collect();
    let crds: HashMap<_, _> = (objects.iter())
        .filter(|it| is_crd(&id_of(it)))
        .map(|crd| ((text(crd, "/spec/group"), text(crd, "/spec/names/kind")), crd))
        .collect();

    let row = |object: &Value| {
        let id = id_of(object);
        let crd = crds.get(&(id.group.as_str(), id.kind.as_str()));
        let promise = crd.map(|crd| StatusSchema::of_crd(crd, version_of(object)));
        let class = health::class_of_unbound_claim(object).and_then(|class| by_id.get(&class));
        let waits_for_consumer = class.is_some_and(|class| health::binds_on_first_use(class));

        let hints = Hints { promise: promise.as_ref(), waits_for_consumer, ..hints };
        Row::new(id, health::judge(object, &hints))
    };
    objects.iter().map(row).collect()
}
