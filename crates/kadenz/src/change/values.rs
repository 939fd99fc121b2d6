//! Parameter values from the command line. No message here quotes a value.

use std::io::Read;
use std::path::{Path, PathBuf};

use kadenz_object::Problem;
use kadenz_ops::change::ValueChanges;
use kadenz_package::source::manifests::STDIN;
use kadenz_package::{HostEnv, values};
use kadenz_render::limits;

use crate::failure::{Failure, Result};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Values")]
pub struct ValueArgs {
    /// Set a parameter; beats -P
    #[arg(short, long, value_name = "NAME=VALUE")]
    parameter: Vec<String>,

    /// Set parameters from a YAML mapping, which SOPS may have encrypted; - for standard input
    #[arg(short = 'P', long, value_name = "FILE")]
    parameter_file: Vec<PathBuf>,

    /// A chart's values file, which SOPS may have encrypted; - for standard input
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
    values.set(name, value.into());
    Ok(())
}

impl ValueArgs {
    /// As [`read`](Self::read), for a verb whose `paths` may name standard input too.
    pub fn read_beside(&self, paths: &[PathBuf]) -> Result<ValueChanges> {
        let mut files = self.parameter_file.iter().chain(&self.values_file);
        if paths.iter().any(|it| is_stdin(it)) && files.any(|it| is_stdin(it)) {
            return Err(stdin_twice());
        }
        self.read()
    }

    /// Reads the files, and reports all faults together.
    pub fn read(&self) -> Result<ValueChanges> {
        let mut given = ValueChanges {
            unset: self.unset.clone(),
            reset: self.reset_values,
            sets: self.set.clone(),
            set_strings: self.set_string.clone(),
            ..ValueChanges::default()
        };
        let piped = self.parameter_file.iter().chain(&self.values_file).filter(|it| is_stdin(it));
        if piped.count() > 1 {
            return Err(stdin_twice());
        }

        let (host, mut problems) = (HostEnv::from_process(), Vec::new());
        for path in &self.parameter_file {
            let read =
                |(file, bytes): (String, Vec<u8>)| values::read_parameters(&file, &bytes, &host);
            match read_named(path).and_then(read) {
                Ok(all) => all.into_iter().for_each(|(name, it)| given.add_from_file(&name, it)),
                Err(problem) => problems.push(problem),
            }
        }
        for (assignment, number) in self.parameter.iter().zip(1..) {
            problems.extend(add_assignment(&mut given, number, assignment).err());
        }
        for path in &self.values_file {
            let read = |(file, bytes): (String, Vec<u8>)| {
                Ok((file.clone(), values::read_values(&file, &bytes, &host)?))
            };
            match read_named(path).and_then(read) {
                Ok(file) => given.files.push(file),
                Err(problem) => problems.push(problem),
            }
        }
        if problems.is_empty() { Ok(given) } else { Err(Failure::from(problems)) }
    }
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new(STDIN)
}

fn stdin_twice() -> Failure {
    Failure::usage("`-` is given twice, and standard input can be read only once")
        .hint("put one of the two in a file")
}

/// A file, or standard input, with what messages call it.
fn read_named(path: &Path) -> Result<(String, Vec<u8>), Problem> {
    if is_stdin(path) {
        let name = "standard input";
        return Ok((name.into(), read_all(Ok(std::io::stdin()), name)?));
    }
    Ok((path.display().to_string(), read_file(path)?))
}

/// Reads a file that the user named.
pub fn read_file(path: &Path) -> Result<Vec<u8>, Problem> {
    read_all(std::fs::File::open(path), &path.display().to_string())
}

/// It may be a pipe, so its size is known only by reading.
fn read_all(stream: std::io::Result<impl Read>, name: &str) -> Result<Vec<u8>, Problem> {
    let fault = |message: String| Problem::new(message).in_file(name);
    let mut bytes = Vec::new();
    stream
        .and_then(|stream| stream.take(limits::PACKAGE_BYTES + 1).read_to_end(&mut bytes))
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
