//! Turns a helmfile into a stack.
//!
//! The user's own `helmfile` evaluates it, once for each environment, with [`stand_in`] in the place
//! of Helm. So templates, bases and nested helmfiles mean just what they mean there. `release`
//! reads what it asked of Helm, `withheld` takes the secrets out, `layers` finds what the
//! environments have in common, and `stack` writes the files.

mod evaluate;
mod layers;
mod marks;
mod notes;
mod patches;
mod release;
mod sets;
mod stack;
pub mod stand_in;
mod withheld;

use std::fs;
use std::path::{Path, PathBuf};

use kadenz_object::Problem;

use self::evaluate::Helmfile;
use self::release::Release;
use crate::error::shown;
use crate::{Error, Files, HostEnv, folder};

pub struct Import {
    /// A state file, or a folder of them.
    pub file: PathBuf,
    /// A folder that does not exist, or is empty.
    pub out: PathBuf,
    /// `default` if there is none.
    pub environments: Vec<String>,
    /// A program that runs [`stand_in::run`] when it is called by the name [`stand_in::NAME`].
    pub stand_in: PathBuf,
}

#[derive(Debug)]
pub struct Imported {
    pub releases: usize,
    pub environments: Vec<String>,
    /// Whatever has no equivalent, or must be given by hand, with its place.
    pub notes: Vec<Problem>,
}

/// One environment, as helmfile sees it.
struct Evaluated {
    name: String,
    context: Option<String>,
    releases: Vec<Release>,
    /// The encrypted files of the environment itself.
    secret_files: Vec<PathBuf>,
}

/// Writes the stack whole, or nothing. It runs the helmfile's `prepare` hooks and `exec` calls.
pub fn import(request: &Import, host: &HostEnv) -> Result<Imported, Error> {
    let file = folder::real(&request.file)?;
    let out = free_folder(&request.out)?;
    let names = environment_names(&request.environments)?;
    let helmfile = Helmfile::new(&file, &request.stand_in, host)?;

    let (mut environments, mut notes, mut parameters) = (Vec::new(), Vec::new(), Vec::new());
    for name in &names {
        let states = helmfile.states(name)?;
        let mut evaluated =
            release::read(name, &states, helmfile.calls(name, marks::FIRST)?, &mut notes)?;
        // A value that was computed from an encrypted one shows only by changing with it.
        let again = match evaluated.secret_files.is_empty() {
            true => None,
            false => Some(release::read(
                name,
                &states,
                helmfile.calls(name, marks::SECOND)?,
                &mut Vec::new(),
            )?),
        };
        parameters.push(withheld::take_out(
            &mut evaluated,
            again.as_ref(),
            &states,
            host,
            &mut notes,
        )?);
        environments.push(evaluated);
    }

    let (files, releases) = stack::files(&file, &out, &environments, &parameters, &mut notes)?;
    write(&out, &files)?;
    let mut seen = std::collections::HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    Ok(Imported { releases, environments: names, notes })
}

fn environment_names(asked: &[String]) -> Result<Vec<String>, Problem> {
    let mut names = Vec::new();
    for name in asked {
        if name.is_empty() || name.starts_with('.') || name.contains(['/', '\\']) {
            return Err(Problem::new(format!(
                "the environment {name:?} cannot be the name of a file"
            )));
        }
        names.extend((!names.contains(name)).then(|| name.clone()));
    }
    Ok(if names.is_empty() { vec!["default".into()] } else { names })
}

/// The real path that `out` will have.
fn free_folder(out: &Path) -> Result<PathBuf, Error> {
    let is_empty = fs::read_dir(out).is_ok_and(|mut entries| entries.next().is_none());
    if out.exists() && !is_empty {
        let problem = Problem::new("it exists, and is not an empty folder").in_file(shown(out));
        return Err(problem.hint("name another with --out").into());
    }

    let out = std::path::absolute(out).map_err(|cause| Error::unwritable(out, cause))?;
    let existing = out.ancestors().find(|it| it.exists()).unwrap_or(&out);
    let rest = out.strip_prefix(existing).unwrap_or(&out).components();
    Ok(rest.fold(folder::real(existing)?, |path, part| path.join(part)))
}

/// Beside `out` first, so that a failure leaves no half of a stack.
fn write(out: &Path, files: &Files) -> Result<(), Error> {
    let unwritable = |cause| Error::unwritable(out, cause);
    let parent = out.parent().unwrap_or(out);
    fs::create_dir_all(parent).map_err(unwritable)?;
    let temporary =
        tempfile::Builder::new().prefix(".kadenz-").tempdir_in(parent).map_err(unwritable)?;

    let stack = temporary.path().join("stack");
    for (name, content) in files {
        folder::write_file(&stack.join(name), content)?;
    }
    fs::rename(stack, out).map_err(unwritable)
}
