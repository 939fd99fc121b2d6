//! Reads the files of objects that are to be judged.

use std::path::{Path, PathBuf};

use kadenz_object::{Problem, text, yaml};
use serde_json::Value;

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
