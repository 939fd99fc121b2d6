//! Parameter values from the command line. No message here quotes a value.

use std::path::{Path, PathBuf};

use kadenz_object::{Problem, yaml};
use kadenz_ops::change::ValueChanges;
use kadenz_package::Place;
use kadenz_render::{limits, params};

use crate::failure::{Failure, Result};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Values")]
pub struct ValueArgs {
    /// Set a parameter; beats -P
    #[arg(short, long, value_name = "NAME=VALUE")]
    parameter: Vec<String>,

    /// Set parameters from a YAML mapping
    #[arg(short = 'P', long, value_name = "FILE")]
    parameter_file: Vec<PathBuf>,

    /// A chart's values file
    #[arg(short = 'f', long = "values", value_name = "FILE")]
    values_file: Vec<PathBuf>,

    /// Set one value of a chart, as in image.tag=1.2 or hosts[0]=a; beats -f
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,

    /// As --set, and the value is always text
    #[arg(long, value_name = "PATH=VALUE")]
    set_string: Vec<String>,

    /// Return a parameter to its default
    #[arg(long, value_name = "NAME")]
    unset: Vec<String>,

    /// Forget the values that were set before
    #[arg(long)]
    reset_values: bool,
}

fn add_file(values: &mut ValueChanges, file: &str, bytes: &[u8]) -> Result<(), Problem> {
    let text = yaml::decode(bytes)?;
    values.parameters.extend(params::read_file(&text)?);
    for document in yaml::documents(&text)? {
        for (key, _) in document.as_map().unwrap_or_default() {
            let place = Place { file: file.into(), line: Some(key.line) };
            values.places.insert(key.text.clone(), place);
        }
    }
    Ok(())
}

/// `number` counts the `-p` flags from 1.
fn add_assignment(
    values: &mut ValueChanges,
    number: usize,
    assignment: &str,
) -> Result<(), Problem> {
    let form = "write it as -p NAME=VALUE";
    let (name, value) = match assignment.split_once('=') {
        None => return Err(Problem::new(format!("-p number {number} has no `=`")).hint(form)),
        Some(("", _)) => {
            return Err(Problem::new(format!("-p number {number} has no name")).hint(form));
        }
        Some((name, "")) => {
            let hint = format!("--unset {name} restores its default; -P can set empty text");
            return Err(Problem::new(format!("parameter {name} has no value")).hint(hint));
        }
        Some(parts) => parts,
    };
    values.places.remove(name);
    values.parameters.insert(name.into(), value.into());
    Ok(())
}

impl ValueArgs {
    /// Reads the files, and reports all faults together.
    pub fn read(&self) -> Result<ValueChanges> {
        let mut given = ValueChanges {
            unset: self.unset.clone(),
            reset: self.reset_values,
            sets: self.set.clone(),
            set_strings: self.set_string.clone(),
            ..ValueChanges::default()
        };
        let mut problems = Vec::new();
        for path in &self.parameter_file {
            let file = path.display().to_string();
            let added = read_file(path).and_then(|bytes| add_file(&mut given, &file, &bytes));
            problems.extend(added.err().map(|problem| problem.in_file(file)));
        }
        for (assignment, number) in self.parameter.iter().zip(1..) {
            problems.extend(add_assignment(&mut given, number, assignment).err());
        }
        for path in &self.values_file {
            match read_file(path) {
                Ok(bytes) => given.files.push((path.display().to_string(), bytes)),
                Err(problem) => problems.push(problem),
            }
        }
        if problems.is_empty() { Ok(given) } else { Err(Failure::from(problems)) }
    }
}

/// Reads a file that the user named. It may be a pipe, so its size is known only by reading.
pub fn read_file(path: &Path) -> Result<Vec<u8>, Problem> {
    use std::io::Read;
    let fault = |message: String| Problem::new(message).in_file(path.display().to_string());
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(limits::PACKAGE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| fault(format!("cannot read it: {error}")))?;
    if bytes.len() as u64 > limits::PACKAGE_BYTES {
        return Err(fault(format!("it is larger than {} MiB", limits::PACKAGE_BYTES >> 20)));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(assignments: &[&str], files: &[&str]) -> Result<ValueChanges> {
        let folder = tempfile::tempdir().unwrap();
        let write = |(number, text): (usize, &&str)| {
            let path = folder.path().join(format!("{number}.yaml"));
            std::fs::write(&path, text).unwrap();
            path
        };
        let parameter_file = files.iter().enumerate().map(write).collect();
        let parameter = assignments.iter().map(ToString::to_string).collect();
        ValueArgs { parameter, parameter_file, ..ValueArgs::default() }.read()
    }

    #[test]
    fn later_beats_earlier_and_a_flag_beats_a_file() {
        let files = ["A: 1\nB: 1\nC: 1\n", "\u{feff}D: no\r\nB: 1.10\r\n"];
        let given = read(&["A=first", "A=x=y,z"], &files).unwrap();
        let pairs: Vec<_> = given.parameters.iter().map(|(k, v)| format!("{k}:{v}")).collect();
        assert_eq!(pairs, ["A:x=y,z", "B:1.10", "C:1", "D:no"]);
        assert_eq!(given.places["B"].line, Some(2));
        assert!(!given.places.contains_key("A"));
    }

    #[test]
    fn all_faults_are_reported_and_none_quotes_a_value() {
        let failure = read(&["hunter2", "=hunter2", "A="], &["B:\n"]).err().unwrap();
        assert_eq!(failure.problems.len(), 4, "{failure}");
        assert!(!format!("{failure:?}").contains("hunter2"));
    }
}
