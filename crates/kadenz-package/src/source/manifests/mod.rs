//! Files and folders of plain manifests, as a package with one phase for each numeric prefix.
//!
//! The package depends only on the objects and their phases, so moving a folder or editing a
//! comment keeps its digest. The user's files are only read.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use kadenz_object::redact::Redactor;
use kadenz_object::{Problem, size, yaml};
use kadenz_render::go;

use super::check;
use crate::archive::Budget;
use crate::error::shown;
use crate::plain::{self, Located};
use crate::{Error, HostEnv, Package, files, sops};

/// The path that means standard input.
pub const STDIN: &str = "-";
/// A file that contains this is a Go template.
const MARKER: &str = "@TEMPLATE@";

/// How to load manifests.
#[derive(Clone, Default)]
pub struct Options {
    /// The operator's name.
    pub name: String,
    /// What `env` gives in templates.
    pub env: BTreeMap<String, String>,
    /// What encrypted files are opened with.
    pub host: HostEnv,
    /// The files came in an archive, so a template that reads a variable is refused.
    pub confined: bool,
    /// How long each phase may take, such as `5m`; empty for no limit.
    pub phase_timeout: String,
    /// A folder to keep the expanded templates in, also when loading fails.
    pub debug_folder: Option<PathBuf>,
}

/// Loads files and folders, and reports all their faults together.
pub fn load(paths: &[PathBuf], options: &Options) -> Result<Package, Error> {
    let mut problems = Vec::new();
    let inputs = inputs(paths, &mut problems);
    let (mut budget, mut held) = (Budget::default(), 0);
    let mut phases = BTreeMap::<Phase, Vec<Located>>::new();
    for input in &inputs {
        let bytes = match input.open() {
            Ok(stream) => files::read_from(stream, &input.name(), &mut budget),
            Err(cause) => {
                problems.extend(Error::unreadable(&input.path, cause).problems());
                continue;
            }
        }?;
        match objects(input, &bytes, options, &mut budget) {
            Ok(objects) if objects.is_empty() => {}
            Ok(objects) => {
                held += plain::size_of_all(&objects);
                size::check_package(held)
                    .map_err(|problem| problem.in_file(name_of(&input.path)))?;
                phases.entry(Phase::of(&input.relative)).or_default().extend(objects);
            }
            Err(problem) => problems.push(problem),
        }
    }
    problems.extend(check::objects(phases.values().flatten()));
    problems.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    Error::unless_empty(problems)?;

    let origin = paths.iter().map(|path| name_of(path)).collect::<Vec<_>>().join(", ");
    if phases.is_empty() {
        return Err(Problem::new(format!("there are no objects in {origin}"))
            .hint("folders are searched for .yaml, .yml and .json files; to remove everything, use `kadenz uninstall`")
            .into());
    }
    let phases = phases.into_iter().map(|(phase, objects)| (phase.name(), objects)).collect();
    let mut package = plain::phased(&options.name, &origin, phases, &options.phase_timeout);
    package.warnings.extend(inputs.iter().find_map(Input::numbered_folder));
    Ok(package)
}

/// When a file is applied. Numbers compare by their length, then their digits, so any size will do.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Numbered(usize, String),
    Last,
}

impl Phase {
    fn of(path: &str) -> Self {
        match files::file_name(path).split_once('-') {
            Some((digits, _))
                if !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit()) =>
            {
                let number = digits.trim_start_matches('0');
                Self::Numbered(number.len(), format!("{number:0>1}"))
            }
            _ => Self::Last,
        }
    }

    fn name(self) -> String {
        match self {
            Self::Numbered(_, number) => number,
            Self::Last => plain::MAIN.into(),
        }
    }
}

/// One file to read.
struct Input {
    path: PathBuf,
    /// Its path beneath the folder that was given, or its name.
    relative: String,
    /// Which of several arguments it came from, counted from 1.
    argument: Option<usize>,
}

impl Input {
    fn name(&self) -> PathBuf {
        name_of(&self.path).into()
    }

    fn open(&self) -> io::Result<Box<dyn io::Read>> {
        Ok(if self.path == Path::new(STDIN) {
            Box::new(io::stdin())
        } else {
            Box::new(fs::File::open(&self.path)?)
        })
    }

    fn numbered_folder(&self) -> Option<Problem> {
        let mut folders = crate::archive::parent(&self.relative).split('/');
        let folder = folders.find(|folder| Phase::of(folder) != Phase::Last)?;
        (Phase::of(&self.relative) == Phase::Last).then(|| {
            Problem::new(format!(
                "this file runs last: the number of its folder {folder:?} sets no phase"
            ))
            .in_file(shown(&self.path))
            .hint("put the number in front of the file's own name")
        })
    }
}

fn name_of(path: &Path) -> String {
    if path == Path::new(STDIN) { "standard input".into() } else { shown(path) }
}

/// The files that `paths` name, each once. Hidden files and folders are passed over.
fn inputs(paths: &[PathBuf], problems: &mut Vec<Problem>) -> Vec<Input> {
    let wanted = |path: &str, is_folder: bool| {
        !files::file_name(path).starts_with('.') && (is_folder || files::is_manifest(path))
    };
    let mut inputs = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        let found = if path == Path::new(STDIN) {
            Ok(vec![("stdin.yaml".into(), path.clone())])
        } else if path.is_dir() {
            files::list(path, &wanted)
        } else {
            Ok(vec![(path.file_name().unwrap_or_default().to_string_lossy().into(), path.clone())])
        };
        let argument = (paths.len() > 1).then_some(index + 1);
        match found {
            Ok(found) => inputs.extend(found.into_iter().map(|(relative, path)| Input {
                path,
                relative,
                argument,
            })),
            Err(error) => problems.extend(error.problems()),
        }
    }
    let mut seen = BTreeSet::new();
    inputs.retain(|input| {
        let real = input.path.canonicalize().unwrap_or_else(|_| input.path.clone());
        seen.insert((real, Phase::of(&input.relative)))
    });
    inputs
}

fn objects(
    input: &Input,
    bytes: &[u8],
    options: &Options,
    budget: &mut Budget,
) -> Result<Vec<Located>, Problem> {
    let file = name_of(&input.path);
    let text = yaml::decode(bytes).map_err(|problem| problem.in_file(&file))?;
    let source = sops::Source { host: &options.host, is_rewritten: false };
    if !text.contains(MARKER) {
        return sops::objects::parse(&text, &file, source);
    }
    if let Some(line) = options.confined.then(|| line_reading_variables(&text)).flatten() {
        return Err(Problem::new(
            "only your own files may read variables, and this came in an archive or from git",
        )
        .in_file(file)
        .at_line(line)
        .hint("if you trust it, unpack or clone it and install the folder"));
    }
    let expanded = expand(&file, &text, &options.env)?;
    budget.spend(expanded.len() as u64).map_err(|problem| problem.in_file(&file))?;
    if let Some(folder) = &options.debug_folder {
        let beneath = input.argument.map(|number| number.to_string()).unwrap_or_default();
        let path = folder.join(beneath).join(&input.relative);
        let made = path.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| fs::write(&path, &expanded)).map_err(|cause| {
            Problem::new(format!("cannot write it: {cause}")).in_file(shown(&path))
        })?;
    }
    // Line numbers are now those of the expanded text.
    sops::objects::parse(&expanded, &format!("{file} (expanded)"), source)
}

/// The line of the first action that calls `env` or `expandenv`. This only spares the user a value
/// that is silently empty: a confined template is given no variables.
fn line_reading_variables(template: &str) -> Option<usize> {
    let calls = |action: &str| {
        let code = action.split(['"', '`']).step_by(2);
        let mut words =
            code.flat_map(|code| code.split(|c: char| c.is_whitespace() || "()|=".contains(c)));
        let is_comment = action.trim_start_matches(['-', ' ']).starts_with("/*");
        !is_comment && words.any(|word| matches!(word, "env" | "expandenv"))
    };
    let mut line = 1;
    for (index, part) in template.split("{{").enumerate() {
        if index > 0 && part.split_once("}}").is_some_and(|(action, _)| calls(action)) {
            return Some(line);
        }
        line += part.matches('\n').count();
    }
    None
}

fn expand(file: &str, text: &str, env: &BTreeMap<String, String>) -> Result<String, Problem> {
    // A marker on a line of its own is no YAML, so only the line is kept.
    let lines = text.split('\n').map(|line| if line.trim_end() == MARKER { "" } else { line });
    go::expand(file, &lines.collect::<Vec<_>>().join("\n"), env).map_err(|mut problem| {
        let used = env.iter().filter(|(name, _)| text.contains(name.as_str()));
        problem.message =
            Redactor::from_iter(used.map(|(_, value)| value)).redact_words(&problem.message);
        problem
    })
}
