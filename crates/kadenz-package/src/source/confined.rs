//! Checks that a kustomization in an archive reads nothing but that archive.
//!
//! Kustomize has no switch for this: any path that it loads may be a URL, a base may be any folder
//! or git repository, and older versions fill an env file's bare names from the environment. So every
//! such path is looked at before it runs.

use std::collections::BTreeSet;

use kadenz_object::yaml::Node;
use kadenz_object::{Problem, yaml};

use super::flux::ORIGINAL_KUSTOMIZATION;
use super::kustomize::FILE_NAMES;
use crate::location::{ArchiveContent, beneath};
use crate::{Error, archive};

/// Refuses the kustomization in `folder` of the archive, if there is one and it reaches outside.
pub(crate) fn check(archive: &ArchiveContent, folder: &str) -> Result<(), Error> {
    let mut walk = Walk { archive, pending: vec![folder.to_owned()] };
    let mut seen = BTreeSet::new();
    while let Some(folder) = walk.pending.pop() {
        if seen.insert(folder.clone()) {
            let names = FILE_NAMES.into_iter().chain([ORIGINAL_KUSTOMIZATION]);
            for path in names.filter_map(|name| archive::join(&folder, name)) {
                walk.file(&path, &folder)?;
            }
        }
    }
    Ok(())
}

/// What kustomize does with the paths under a key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    /// Loads a file, or builds a folder.
    Resource,
    File,
    /// Loads a file that may be written as `key=path`.
    NamedFile,
    EnvFile,
    /// Loads a patch, unless it is written in place.
    Patch,
    /// Loads the configuration of a built-in plugin, which has paths of its own.
    Plugin,
    /// There are no paths here, but mappings that have some.
    Within,
}

/// Kustomize matches keys whatever their case, with Unicode's idea of case.
fn use_of(key: &str) -> Option<Use> {
    Some(match key.to_uppercase().to_lowercase().as_str() {
        "resources" | "bases" | "components" => Use::Resource,
        "crds" | "configurations" | "path" | "targetfilepath" => Use::File,
        "files" => Use::NamedFile,
        "env" | "envs" => Use::EnvFile,
        "patches" | "patchesstrategicmerge" | "paths" => Use::Patch,
        "generators" | "transformers" | "validators" => Use::Plugin,
        "patchesjson6902" | "replacements" | "openapi" | "configmapgenerator"
        | "secretgenerator" | "items" => Use::Within,
        _ => return None,
    })
}

struct Walk<'a> {
    archive: &'a ArchiveContent,
    /// Folders that may hold a kustomization.
    pending: Vec<String>,
}

impl Walk<'_> {
    fn text(&self, path: &str) -> Result<Option<String>, Problem> {
        self.archive.files.get(path).map(|bytes| yaml::decode(bytes)).transpose()
    }

    /// A kustomization or a plugin's configuration, whose paths start at `folder`.
    fn file(&mut self, path: &str, folder: &str) -> Result<(), Problem> {
        let checked =
            self.text(path).and_then(|text| self.documents(&text.unwrap_or_default(), folder));
        checked.map_err(|problem| match problem.file {
            Some(_) => problem,
            None => problem.in_file(format!("{}/{path}", self.archive.origin)),
        })
    }

    fn documents(&mut self, text: &str, folder: &str) -> Result<(), Problem> {
        yaml::documents(text)?
            .iter()
            .try_for_each(|document| self.node(document, Use::Within, folder))
    }

    fn node(&mut self, node: &Node, usage: Use, folder: &str) -> Result<(), Problem> {
        for item in node.as_list().into_iter().flatten() {
            self.node(item, usage, folder)?;
        }
        for (key, value) in node.as_map().into_iter().flatten() {
            let Some(usage) = use_of(&key.text) else { continue };
            if key.repeats.is_some() {
                return Err(key.problem(format!("`{}` is set twice", key.text)).hint("remove one"));
            }
            self.node(value, usage, folder)?;
        }
        match node.text() {
            Some(written) if usage != Use::Within => {
                self.entry(written, usage, folder).map_err(|problem| match problem.file {
                    Some(_) => problem,
                    None => problem.at(node.line, node.column),
                })
            }
            _ => Ok(()),
        }
    }

    fn entry(&mut self, written: &str, usage: Use, folder: &str) -> Result<(), Problem> {
        let written = match usage {
            Use::Patch | Use::Plugin if is_yaml(written) && self.could_be_path(written, folder) => {
                // It is not quoted, since it may hold a Secret.
                let problem = self.refusal("kustomize could take this entry for a path".into());
                return Err(problem.hint("move it to a file of its own"));
            }
            Use::Patch if is_yaml(written) => return Ok(()),
            Use::Plugin if is_yaml(written) => {
                return self.documents(written, folder);
            }
            Use::NamedFile => written.split_once('=').map_or(written, |(_, path)| path),
            _ => written,
        };
        if is_remote(written) {
            return Err(self.refusal(format!("{written} is on the network")));
        }
        let path = archive::join(folder, written).filter(|_| !written.contains('\\'));
        let path = path.ok_or_else(|| {
            self.refusal(format!("{written} leads outside the {}", self.archive.noun()))
        })?;

        self.archive.check(&path, |_, _| false)?;

        match usage {
            Use::Resource => self.pending.push(path),
            Use::Plugin if self.archive.files.contains_key(&path) => self.file(&path, folder)?,
            // A folder would build the configurations, so their paths could not be known.
            Use::Plugin => {
                return Err(
                    self.refusal(format!("the plugin configuration {written} is not a file"))
                );
            }
            Use::EnvFile => {
                let text = self.text(&path)?.unwrap_or_default();
                let is_bare =
                    |line: &&str| !line.is_empty() && !line.starts_with('#') && !line.contains('=');
                if text.lines().map(str::trim).any(|line| is_bare(&line)) {
                    return Err(self.refusal(format!("{written} names a variable without a value")));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Kustomize takes an entry that it cannot use as YAML for a path, whatever it looks like.
    fn could_be_path(&self, written: &str, folder: &str) -> bool {
        let mut parts = Vec::new();
        let stays_inside = folder.split('/').chain(written.split('/')).all(|part| match part {
            "" | "." => true,
            ".." => parts.pop().is_some(),
            name => {
                parts.push(name);
                true
            }
        });
        let exists = beneath(&self.archive.files, &parts.join("/")).next().is_some();
        exists || !stays_inside
    }

    fn refusal(&self, what: String) -> Problem {
        if self.archive.is_checkout {
            return Problem::new(format!(
                "{what}, and what comes from git may read only its repository"
            ))
            .hint("commit the files, or make their address a dependency in an operator.yaml");
        }
        Problem::new(format!("{what}, and what comes in an archive may read only that archive"))
            .hint("if you trust it, unpack it and install the folder")
    }
}

/// Whether an entry is written in place, and could not also pass for an address.
fn is_yaml(written: &str) -> bool {
    let first = written.split_whitespace().next().unwrap_or_default().to_lowercase();
    let is_address = first.contains(['/', '@']) && !first.starts_with('#')
        || first.starts_with("github.com")
        || first.starts_with("git::");
    first.starts_with('{') || written.contains('\n') && !is_address
}

/// Whether kustomize may take a path for a URL or a git repository.
fn is_remote(written: &str) -> bool {
    let first = written.split('/').next().unwrap_or_default();
    first.contains([':', '@']) || first.eq_ignore_ascii_case("github.com")
}
