//! Turns a helmfile into a stack.
//!
//! The user's own `helmfile` evaluates it, once for each environment, with [`stand_in`] in the place
//! of Helm. So templates, bases and nested helmfiles mean just what they mean there. `release`
//! reads what it asked of Helm, `withheld` takes the secrets out, `layers` finds what the
//! environments have in common, and `stack` writes the files.

mod evaluate;
mod layers;
mod lookups;
mod marks;
mod notes;
mod patches;
mod release;
mod sets;
mod stack;
pub mod stand_in;
mod withheld;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use kadenz_object::Problem;

use self::evaluate::{Helmfile, State};
use self::lookups::{Lookups, Sources};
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

impl Evaluated {
    fn names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.releases.iter().map(|it| (it.namespace.as_str(), it.name.as_str()))
    }
}

/// Writes the stack whole, or nothing. It runs the helmfile's `prepare` hooks and `exec` calls.
pub fn import(request: &Import, host: &HostEnv) -> Result<Imported, Error> {
    let file = state_file(folder::real(&request.file)?);
    let out = free_folder(&request.out)?;
    let names = environment_names(&request.environments)?;
    let helmfile = Helmfile::new(&file, &request.stand_in, host)?;

    let (mut environments, mut notes, mut parameters) = (Vec::new(), Vec::new(), Vec::new());
    for name in &names {
        let states = helmfile.states(name, marks::FIRST, &BTreeMap::new())?;
        notes.extend(notes::other_environments(&states, &names));
        let calls = helmfile.calls(name, marks::FIRST, &BTreeMap::new())?;
        let mut evaluated = release::read(name, &states, calls, &mut notes)?;
        parameters.push(withhold(&helmfile, &states, &mut evaluated, host, &mut notes)?);
        environments.push(evaluated);
    }

    let (files, releases) = stack::files(&file, &out, &environments, &parameters, &mut notes)?;
    write(&out, &files)?;
    let mut seen = std::collections::HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    Ok(Imported { releases, environments: names, notes })
}

/// In a project's folder, what `helmfile` itself would pick there.
fn state_file(path: PathBuf) -> PathBuf {
    let usual = ["helmfile.yaml", "helmfile.yaml.gotmpl", "helmfile.d"].map(|it| path.join(it));
    usual.into_iter().find(|it| it.exists() && !path.ends_with("helmfile.d")).unwrap_or(path)
}

/// A value that was computed from a secret shows only by changing with it. So where there are
/// secrets, the environment is evaluated again with others.
fn withhold(
    helmfile: &Helmfile,
    states: &[State],
    evaluated: &mut Evaluated,
    host: &HostEnv,
    notes: &mut Vec<Problem>,
) -> Result<withheld::Parameters, Error> {
    let sources = Sources::read(states);
    let variables = sources.secret_variables(host);
    let mut lookups = Lookups::find(&sources, states, evaluated);

    let name = &evaluated.name;
    let evaluate = |variables: &BTreeMap<String, String>| {
        let calls = helmfile.calls(name, marks::SECOND, variables)?;
        let states = helmfile.states(name, marks::SECOND, variables)?;
        release::read(name, &states, calls, &mut Vec::new())
    };
    let others = variables.iter().map(|(name, it)| (name.clone(), marks::scrambled(it))).collect();
    let mut again = (!variables.is_empty()).then(|| evaluate(&others).ok()).flatten();
    again.take_if(|it| !it.names().eq(evaluated.names()));
    if again.is_none() {
        // A lookup may need the true variable, which then has to be known by its text.
        variables.values().for_each(|it| lookups.know(it));
        notes.extend((!variables.is_empty()).then(|| notes::untraced(variables.keys(), name)));
        let has_files = states.iter().any(|it| it.has_secret_files(name));
        again = has_files.then(|| evaluate(&BTreeMap::new())).transpose()?;
    }

    notes.extend(evaluated.secret_files.iter().filter_map(|it| notes::encrypted_switch(it)));
    withheld::take_out(evaluated, again.as_ref(), &lookups, notes)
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
