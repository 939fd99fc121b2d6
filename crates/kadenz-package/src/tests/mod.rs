//! Tests of loading, resolving, locking and verifying, on packages written to a temporary folder.

mod archives;
mod conformance;
mod graphs;
mod loading;
mod locks;
mod repositories;
mod verifying;
mod versions;
mod wiring;

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::{Error, Graph, Options, Package};

/// A folder of packages.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("caf\u{e9} site ").tempdir().unwrap())
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    fn text(&self, relative: &str) -> String {
        self.path(relative).display().to_string()
    }

    fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    /// A `kadenz.dev/v1` package; `rest` starts on line 4 of its `operator.yaml`.
    fn versioned(&self, folder: &str, name: &str, version: &str, rest: &str) -> &Self {
        let head = format!("apiVersion: kadenz.dev/v1\nname: {name}\noperatorVersion: {version}\n");
        self.write(&format!("{folder}/operator.yaml"), head + rest)
    }

    /// Version 1.0.0 of a package, in the folder of its name.
    fn package(&self, name: &str, rest: &str) -> &Self {
        self.versioned(name, name, "1.0.0", rest)
    }

    /// A package of the folder repository `repo`.
    fn publish(&self, name: &str, version: &str, rest: &str) -> &Self {
        self.versioned(&format!("repo/{name}-{version}"), name, version, rest)
    }

    /// A KUDO package; `rest` starts on line 4.
    fn kudo(&self, name: &str, rest: &str) -> &Self {
        let head = format!("name: {name}\noperatorVersion: 1.0.0\nkubernetesVersion: 1.16\n");
        self.write(&format!("{name}/operator.yaml"), head + rest).params(name, "[]")
    }

    fn params(&self, folder: &str, list: &str) -> &Self {
        self.write(&format!("{folder}/params.yaml"), format!("parameters: {list}\n"))
    }

    fn options(&self) -> Options {
        let repo = self.path("repo").exists().then(|| self.text("repo"));
        Options { repo, home: Some(self.path("home")), ..Options::default() }
    }

    fn load(&self, folder: &str) -> Result<Package, Error> {
        crate::load(&self.text(folder), &self.options())
    }

    fn resolve(&self, folder: &str) -> Result<Graph, Error> {
        crate::resolve(&self.text(folder), &self.options())
    }

    /// Archives a package into `destination`.
    fn pack(&self, folder: &str, destination: &str) -> String {
        let packed = crate::pack(&self.path(folder), None).unwrap();
        let relative = format!("{destination}/{}", packed.file_name);
        self.write(&relative, packed.bytes);
        relative
    }

    /// Problems with their hints, one a line, with paths relative to this folder.
    fn shown<'a>(&self, problems: impl IntoIterator<Item = &'a kadenz_render::Problem>) -> String {
        let line = |problem: &kadenz_render::Problem| {
            format!("{problem} [{}]\n", problem.hint.as_deref().unwrap_or_default())
        };
        problems.into_iter().map(line).collect::<String>().replace(&self.text(""), "")
    }

    /// Why the package in `folder` is refused, as bad input.
    #[track_caller]
    fn refusal(&self, folder: &str) -> String {
        let error = self.resolve(folder).map(|graph| titles(&graph)).unwrap_err();
        assert!(error.usage, "{error}");
        self.shown(&error.problems)
    }
}

/// The names and versions of a graph's packages, sorted.
fn titles(graph: &Graph) -> Vec<String> {
    let mut titles: Vec<_> = graph.packages.iter().map(|package| package.title()).collect();
    titles.sort();
    titles
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Serves the files of a folder on loopback, and gives the URL.
fn serve_folder(folder: &Path) -> String {
    let folder = folder.to_owned();
    let address = crate::source::testing::serve(move |request| {
        let path = request.split(' ').nth(1).unwrap().trim_start_matches('/');
        match std::fs::read(folder.join(path)) {
            Ok(body) => ("200 OK".into(), body),
            Err(_) => ("404 Not Found".into(), Vec::new()),
        }
    });
    format!("http://{address}")
}
