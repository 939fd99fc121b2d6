//! Running programs. None outlives the test process, even if that is killed.

use std::fmt::{self, Display};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::{eventually, yaml};

/// The binary that cargo built together with the running test.
pub fn kadenz_binary() -> PathBuf {
    let running = env::current_exe().unwrap();
    let candidates = running.ancestors().skip(1).take(2).map(|dir| dir.join("kadenz-under-test"));
    candidates.into_iter().find(|file| file.is_file()).expect("run the tests with cargo test")
}

/// Starts a shell that runs `script` when the returned child's input closes, as it does however
/// this process ends. It leads a process group of its own, which Ctrl-C does not reach.
pub(crate) fn on_exit(script: &str, arguments: &[&Path]) -> Child {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("read -r _; {script}")).arg("sh").args(arguments);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell.process_group(0).spawn().unwrap()
}

/// Leads the process group of every program that a test starts.
pub(crate) static GROUP_LEADER: LazyLock<Child> =
    LazyLock::new(|| on_exit("kill -s KILL -- -$$", &[]));

/// A command line: one text that is split as a shell would, with no expansion, or a list of words.
pub trait Args {
    fn words(&self) -> Vec<String>;
}

impl Args for &str {
    fn words(&self) -> Vec<String> {
        shlex::split(self).unwrap_or_else(|| panic!("a quote is not closed: {self}"))
    }
}

impl Args for String {
    fn words(&self) -> Vec<String> {
        self.as_str().words()
    }
}

impl<const N: usize> Args for [&str; N] {
    fn words(&self) -> Vec<String> {
        self.map(Into::into).into()
    }
}

impl<T: AsRef<str>> Args for Vec<T> {
    fn words(&self) -> Vec<String> {
        self.iter().map(|word| word.as_ref().into()).collect()
    }
}

impl<T: Args> Args for &T {
    fn words(&self) -> Vec<String> {
        T::words(self)
    }
}

/// The variable of a command that says what `$NS` stands for in assertions on its output.
pub(crate) const NS: &str = "KADENZ_TEST_NS";

/// A running program. Dropping it kills it.
pub struct Process {
    child: Child,
    command: String,
    ns: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    /// Starts the command, and captures its output.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        command.process_group(GROUP_LEADER.id().cast_signed());
        let program = Path::new(command.get_program()).file_name().unwrap_or_default();
        let words = [program].into_iter().chain(command.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let ns = command.get_envs().find_map(|(name, value)| value.filter(|_| name == NS));
        let ns = ns.map_or("$NS".into(), |ns| ns.to_string_lossy().into_owned());
        match command.spawn() {
            Ok(child) => Self { child, command: line, ns, stdout, stderr },
            Err(error) => panic!("cannot run {line}: {error}; `make test` provides the tools"),
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has printed so far.
    pub fn output(&mut self) -> Output {
        let code = self.child.try_wait().unwrap().and_then(|status| status.code());
        let read = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        let (stdout, stderr) = (read(&self.stdout), read(&self.stderr));
        Output { code, stdout, stderr, command: self.command.clone(), ns: self.ns.clone() }
    }

    /// Waits until it has printed `text` to either stream.
    #[track_caller]
    pub fn wait_says(&mut self, text: &str) -> Output {
        let output = eventually(|| {
            let (ended, output) = (!self.is_running(), self.output());
            if ended || output.all().contains(text) {
                Ok(output)
            } else {
                Err(format!("waiting for {text:?} from\n{output}"))
            }
        });
        output.says(text)
    }

    /// Waits until it ends.
    #[track_caller]
    pub fn wait(&mut self) -> Output {
        eventually(|| match self.is_running() {
            true => Err(format!("still running:\n{}", self.output())),
            false => Ok(self.output()),
        })
    }

    /// Sends `INT`, `TERM`, `KILL`, `HUP`, `STOP` or `CONT` to a program that must still be running.
    #[track_caller]
    pub fn signal(&mut self, name: &str) -> &mut Self {
        let signal = match name {
            "INT" => Signal::INT,
            "TERM" => Signal::TERM,
            "KILL" => Signal::KILL,
            "HUP" => Signal::HUP,
            "STOP" => Signal::STOP,
            "CONT" => Signal::CONT,
            _ => panic!("unknown signal {name}"),
        };
        assert!(self.is_running(), "it ended before SIG{name}:\n{}", self.output());
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// Kills it as a crash would, and waits until it is gone.
    #[track_caller]
    pub fn kill(&mut self) -> Output {
        self.signal("KILL").wait()
    }

    pub(crate) fn stop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in the background:\n{}", self.output());
        }
        self.stop();
    }
}

/// What a program printed. Its assertions can be chained.
#[derive(Clone, Debug)]
pub struct Output {
    /// `None` if it is still running, or was ended by a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    command: String,
    ns: String,
}

impl Output {
    /// Standard output, then standard error.
    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit code {code} of\n{self}");
        self
    }

    /// Asserts that standard output contains `text`.
    #[track_caller]
    pub fn out(self, text: &str) -> Self {
        let text = &text.replace("$NS", &self.ns);
        assert!(self.stdout.contains(text), "expected {text:?} in stdout of\n{self}");
        self
    }

    /// Asserts that standard error contains `text`.
    #[track_caller]
    pub fn err(self, text: &str) -> Self {
        let text = &text.replace("$NS", &self.ns);
        assert!(self.stderr.contains(text), "expected {text:?} in stderr of\n{self}");
        self
    }

    /// Asserts that either stream contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let text = &text.replace("$NS", &self.ns);
        assert!(self.all().contains(text), "expected {text:?} from\n{self}");
        self
    }

    /// Asserts that neither stream contains `text`.
    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        let text = &text.replace("$NS", &self.ns);
        assert!(!self.all().contains(text), "did not expect {text:?} from\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON ({error}) in\n{self}"),
        }
    }

    /// The YAML documents of standard output.
    #[track_caller]
    pub fn yaml(&self) -> Vec<Value> {
        yaml(&self.stdout)
    }
}

impl Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, stdout, stderr, .. } = self;
        let code = self.code.map_or("none".into(), |code| code.to_string());
        write!(f, "$ {command}\n--- exit code: {code}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
