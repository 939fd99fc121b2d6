//! A reader's terminal: the folder and the exported variables last from one block to the next.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use kadenz_tests::{Output, Test};

/// Runs the commands in `$1`, and stops at the first that fails. Both streams go to one, as in a terminal.
const SESSION: &str = r#"
exec 2>&1
set -e
if [ -f "$HOME/session" ]; then source "$HOME/session"; fi
trap '{ export -p; printf "cd %q\n" "$PWD"; } > "$HOME/session"' EXIT
eval "$1"
"#;

pub struct Shell<'a> {
    test: &'a Test,
    /// Stops the page's sandbox when its input closes, as that does however the test ends.
    janitor: Option<Child>,
}

impl<'a> Shell<'a> {
    pub fn new(test: &'a Test) -> Self {
        Self { test, janitor: None }
    }

    /// For a page that itself starts a sandbox, in the folder `dir`.
    pub fn with_own_sandbox(test: &'a Test, dir: &str) -> Self {
        // The shared sandbox fetches the servers if need be, so the page's start needs no network.
        drop(Test::new());
        let cache = env::var_os("XDG_CACHE_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
        test.env(
            "XDG_CACHE_HOME",
            cache.unwrap_or_else(|| env::home_dir().unwrap().join(".cache")),
        );
        for name in ["KADENZ_SANDBOX_BIN", "KUBEBUILDER_ASSETS"] {
            if let Some(folder) = env::var_os(name) {
                test.env(name, folder);
            }
        }

        let script = r#"read -r _; kadenz sandbox down --dir "$0""#;
        let mut janitor = test.command("sh", ["-c", script, dir]);
        janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self { test, janitor: Some(janitor.process_group(0).spawn().unwrap()) }
    }

    #[track_caller]
    pub fn run(&self, commands: &str) -> Output {
        self.test.run("bash", ["-c", SESSION, "bash", commands])
    }
}

impl Drop for Shell<'_> {
    fn drop(&mut self) {
        // Waiting closes its input, which sets it to work.
        if let Some(janitor) = &mut self.janitor {
            let _ = janitor.wait();
        }
    }
}
