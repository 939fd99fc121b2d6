//! Tests of loading, resolving, locking and verifying, on packages written to a temporary folder.

mod archives;
mod charts;
mod confinement;
mod conformance;
mod downloads;
mod environments;
mod graphs;
mod loading;
mod locks;
mod registries;
mod repositories;
mod subcharts;
mod verifying;
mod versions;
mod wiring;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use kadenz_object::hash;
use tempfile::TempDir;

use crate::downloads::{Downloads, Settings};
use crate::testing::{host, output_of, serve};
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
        let downloads = Arc::new(Downloads::new(self.settings()));
        Options {
            repo,
            home: Some(self.path("home")),
            downloads,
            host: host(),
            ..Options::default()
        }
    }

    /// As for a user whose home is this folder.
    fn settings(&self) -> Settings {
        let variables =
            [("HOME".into(), self.text("")), ("HELM_CONFIG_HOME".into(), self.text("helm"))];
        Settings { cache: Some(self.path("home/cache")), ..Settings::of_user(&variables.into()) }
    }

    /// The real Helm, as that user.
    fn helm_command(&self, line: &str) -> Command {
        let mut command = Command::new("helm");
        command.args(line.split(' ')).current_dir(self.path("")).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.path("")).env("HELM_CONFIG_HOME", self.path("helm"));
        command
    }

    fn helm(&self, line: &str) -> String {
        output_of(&mut self.helm_command(line))
    }

    /// A chart in the folder of its name; `rest` ends its `Chart.yaml`.
    fn chart(&self, name: &str, version: &str, rest: &str) -> &Self {
        let head = format!("apiVersion: v2\nname: {name}\nversion: '{version}'\n");
        self.write(&format!("{name}/Chart.yaml"), head + rest)
    }

    /// Adds versions of a chart to the Helm repository `www`.
    fn publish_chart(&self, name: &str, versions: &[&str]) -> &Self {
        for version in versions {
            let metadata = format!(
                "apiVersion: v2\nname: {name}\nversion: '{version}'\nappVersion: app-{version}"
            );
            let files = [(format!("{name}/Chart.yaml"), metadata.into())];
            self.write(
                &format!("www/{name}-{version}.tgz"),
                crate::archive::write(&files.into()).unwrap(),
            );
        }
        self.helm("repo index www");
        self
    }

    /// The package `a`, which needs the chart `web`; `rest` ends the dependency.
    fn needing_web(&self, repo: &str, rest: &str) -> &Self {
        self.package(
            "a",
            &format!("dependencies: [{{name: web, helm: {{chart: web, repo: '{repo}'}}, {rest}}}]"),
        )
    }

    /// The version of `web` that `a` gets.
    fn web(&self) -> Result<String, String> {
        let graph = self.resolve("a").map_err(|error| self.shown(&error.problems()))?;
        Ok(graph
            .packages
            .iter()
            .find(|package| package.name() == "web")
            .unwrap()
            .spec
            .version
            .clone())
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
    fn shown<'a>(&self, problems: impl IntoIterator<Item = &'a kadenz_object::Problem>) -> String {
        let line = |problem: &kadenz_object::Problem| {
            format!("{problem} [{}]\n", problem.hint.as_deref().unwrap_or_default())
        };
        problems.into_iter().map(line).collect::<String>().replace(&self.text(""), "")
    }

    /// Why the package in `folder` is refused, as bad input.
    #[track_caller]
    fn refusal(&self, folder: &str) -> String {
        let error = self.resolve(folder).map(|graph| titles(&graph)).unwrap_err();
        assert!(error.is_usage(), "{error}");
        self.shown(&error.problems())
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
    Server::start(folder, |_| None).url
}

/// A file server on loopback.
struct Server {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `intercept` sees each request first, and may answer with a status and header lines.
    fn start(folder: &Path, intercept: impl Fn(&str) -> Option<String> + Send + 'static) -> Self {
        let (folder, requests) = (folder.to_owned(), Arc::<Mutex<Vec<String>>>::default());
        let log = Arc::clone(&requests);
        let address = serve(move |request| {
            log.lock().unwrap().push(request.to_owned());
            match (intercept(request), std::fs::read(folder.join(&path_of(request)[1..]))) {
                (Some(status), _) => (status, Vec::new()),
                (None, Ok(body)) => ("200 OK".into(), body),
                (None, Err(_)) => ("404 Not Found".into(), Vec::new()),
            }
        });
        Self { url: format!("http://{address}"), requests }
    }

    /// The requests since the last call.
    fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn path_of(request: &str) -> &str {
    request.split(' ').nth(1).unwrap()
}
