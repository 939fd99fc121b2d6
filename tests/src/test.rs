//! One test's world: a folder, a home, a kubeconfig and a namespace, all its own.

mod cluster;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::ops::Deref;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{env, fs};

use serde_json::json;
use tempfile::TempDir;

pub use self::cluster::Controller;
use crate::audit::Reader;
use crate::connection::Connection;
use crate::{Api, Args, Output, Process, Sandbox, kadenz_binary};

/// The absolute path of a file of this project, such as `operators/kafka`.
pub fn project(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path).display().to_string()
}

/// Has the methods of [`Api`] too. In files and command lines, `$NS` is the test's namespace.
pub struct Test {
    /// The namespace, which is also the kubeconfig's default.
    pub ns: String,
    /// The working folder of every program. It starts empty.
    pub dir: PathBuf,
    pub kubeconfig: PathBuf,
    root: TempDir,
    env: Mutex<BTreeMap<String, OsString>>,
    api: Option<Api>,
    log: Option<Mutex<Reader>>,
    sandbox: Option<Arc<Sandbox>>,
    private: bool,
}

impl Test {
    /// A new namespace in the shared sandbox, which has kadenz's CRDs.
    #[expect(clippy::new_without_default, reason = "it starts a cluster")]
    pub fn new() -> Self {
        Self::in_sandbox(Sandbox::shared(), false)
    }

    /// A new namespace in a sandbox of its own, with no CRDs. It takes seconds to start.
    pub fn private() -> Self {
        Self::in_sandbox(Arc::new(Sandbox::private("full")), true)
    }

    /// As [`private`](Self::private), with an audit log that holds no bodies and so costs little.
    pub fn for_benchmark() -> Self {
        Self::in_sandbox(Arc::new(Sandbox::private("requests")), true)
    }

    /// A new namespace in a local cluster that is not a sandbox, and has no audit log.
    pub fn in_cluster(kubeconfig: &Path) -> Self {
        Self::offline().connect(Connection::open(kubeconfig))
    }

    /// No cluster at all: `KUBECONFIG` names a file that does not exist.
    pub fn offline() -> Self {
        let root = tempfile::Builder::new().prefix("kadenz-test-").tempdir().unwrap();
        let [dir, home, bin, tmp] = ["work", "home", "bin", "tmp"].map(|name| {
            let folder = root.path().canonicalize().unwrap().join(name);
            fs::create_dir(&folder).unwrap();
            folder
        });
        for name in ["kadenz", "kubectl-kudo"] {
            symlink(kadenz_binary(), bin.join(name)).unwrap();
        }
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([bin].into_iter().chain(env::split_paths(&path))).unwrap();
        let kubeconfig = root.path().join("kubeconfig");
        let env = [
            ("PATH", path),
            ("KUBECONFIG", kubeconfig.clone().into()),
            ("KUDO_HOME", home.join(".kudo").into()),
            ("HOME", home.into()),
            ("TMPDIR", tmp.into()),
        ];
        let env = Mutex::new(env.map(|(name, value)| (name.to_owned(), value)).into());
        let ns = format!("t{:.9}", uuid::Uuid::new_v4().simple().to_string());
        Self { ns, dir, kubeconfig, root, env, api: None, log: None, sandbox: None, private: false }
    }

    fn in_sandbox(sandbox: Arc<Sandbox>, private: bool) -> Self {
        let mut test = Self::offline().connect(sandbox.connection.clone());
        let about = if private { "" } else { &test.ns };
        test.log = Some(Mutex::new(Reader::new(sandbox.dir.join("audit.log"), about)));
        (test.sandbox, test.private) = (Some(sandbox), private);
        test
    }

    fn connect(mut self, connection: Arc<Connection>) -> Self {
        self.api = Some(Api { ns: self.ns.clone(), test: self.ns.clone(), connection });
        self.add_context("test", &self);
        self.namespace("$NS");
        self
    }

    /// The sandbox of a private test.
    pub fn sandbox(&self) -> &Sandbox {
        self.sandbox.as_deref().filter(|_| self.private).expect("this needs Test::private()")
    }

    /// Sets a variable for every later program.
    pub fn env(&self, name: &str, value: impl AsRef<OsStr>) {
        self.env.lock().unwrap().insert(name.into(), value.as_ref().into());
    }

    /// Writes a file, and the folders above it. Text that starts with `#!` is made executable.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let (path, content) = (self.dir.join(path), content.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let expanded = str::from_utf8(content).map(|text| text.replace("$NS", &self.ns));
        fs::write(&path, expanded.as_ref().map_or(content, String::as_bytes)).unwrap();
        if content.starts_with(b"#!") {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        path
    }

    /// Writes several files under one folder.
    pub fn files(&self, folder: &str, files: &[(&str, &str)]) {
        for (path, text) in files {
            self.write(&format!("{folder}/{path}"), text);
        }
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.dir.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Replaces text that a file must contain.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} has no {old:?}:\n{text}");
        self.write(path, text.replace(old, new));
    }

    /// Writes version 1.0.0 of a package named after its folder, whose deploy plan applies each
    /// template in a step of its own. `more` ends `operator.yaml`: dependencies, outputs and so on.
    pub fn package(&self, folder: &str, more: &str, templates: &[(&str, &str)]) {
        let name = folder.rsplit('/').next().unwrap();
        let mut text = format!("apiVersion: kadenz.dev/v1\nname: {name}\noperatorVersion: 1.0.0\n");
        let (mut tasks, mut steps) = (Vec::new(), Vec::new());
        for (file, template) in templates {
            self.write(&format!("{folder}/templates/{file}"), template);
            let task = file.split('.').next().unwrap();
            tasks.push(json!({"name": task, "kind": "Apply", "spec": {"resources": [file]}}));
            steps.push(json!({"name": task, "tasks": [task]}));
        }
        if !templates.is_empty() {
            let phase = json!({"name": "main", "strategy": "serial", "steps": steps});
            let deploy = json!({"strategy": "serial", "phases": [phase]});
            text += &format!("tasks: {}\nplans:\n  deploy: {deploy}\n", json!(tasks));
        }
        self.write(&format!("{folder}/operator.yaml"), format!("{text}{more}\n"));
    }

    /// Writes a package's `params.yaml`. `list` is YAML, such as `[{name: SIZE, default: 1}]`.
    pub fn params(&self, folder: &str, list: &str) {
        let text =
            format!("apiVersion: kadenz.dev/v1\nparameters:\n  {}\n", list.replace('\n', "\n  "));
        self.write(&format!("{folder}/params.yaml"), text);
    }

    /// A command in the test's folder, with nothing of the caller's environment but `PATH`.
    /// `kadenz` and `kubectl-kudo` are on that path.
    pub fn command(&self, program: &str, args: impl Args) -> Command {
        let mut command = Command::new(program);
        command.args(args.words().iter().map(|word| word.replace("$NS", &self.ns)));
        command.current_dir(&self.dir).env_clear().envs(&*self.env.lock().unwrap());
        command.env(crate::process::NS, &self.ns).stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn run(&self, program: &str, args: impl Args) -> Output {
        Process::start(&mut self.command(program, args)).wait()
    }

    /// Runs kadenz to its end.
    #[track_caller]
    pub fn kadenz(&self, args: impl Args) -> Output {
        self.run("kadenz", args)
    }

    /// Starts kadenz in the background.
    #[track_caller]
    pub fn spawn(&self, args: impl Args) -> Process {
        Process::start(&mut self.command("kadenz", args))
    }

    #[track_caller]
    pub fn kubectl(&self, args: impl Args) -> Output {
        assert!(self.api.is_some(), "with no kubeconfig, kubectl would try its default server");
        self.run("kubectl", args)
    }

    /// Runs a bash script, for pipes and redirections.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Output {
        self.run("bash", ["-euo", "pipefail", "-c", script])
    }
}

impl Deref for Test {
    type Target = Api;

    fn deref(&self) -> &Api {
        self.api.as_ref().expect("an offline test has no cluster")
    }
}
