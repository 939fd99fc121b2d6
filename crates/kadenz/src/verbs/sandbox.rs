//! `kadenz sandbox`: a local control plane with a simulated node.

use std::path::{Path, PathBuf};

use kadenz_sandbox::{Error, Options, Running};

use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output;

/// Start or stop a local Kubernetes control plane, whose pods are simulated
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  kadenz sandbox up --dir s\n  export KUBECONFIG=s/kubeconfig")]
pub struct Args {
    #[command(subcommand)]
    action: Action,

    /// The sandbox's folder [default: kadenz/sandbox in $XDG_STATE_HOME, else in ~/.local/state]
    #[arg(long, global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Start whatever is not running, and return when it all serves
    Up {
        /// What DIR/audit.log records [default: as before, else writes]
        #[arg(long, value_name = "WHAT")]
        audit: Option<Audit>,
    },
    /// Stop the sandbox and discard its data
    Down,
    /// Stop only the API server and etcd, as in an outage; `up` brings them back
    Pause,
    /// Run the simulated node; `up` starts this
    #[command(hide = true)]
    Node,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Audit {
    /// Requests that change something
    Writes,
    /// Reads as well
    Requests,
    /// Reads as well, and each Instance as it was written
    Full,
}

impl From<Audit> for kadenz_sandbox::Audit {
    fn from(audit: Audit) -> Self {
        match audit {
            Audit::Writes => Self::Writes,
            Audit::Requests => Self::Requests,
            Audit::Full => Self::Full,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let failure = if error.is_usage() { Self::usage(&error) } else { Self::failed(&error) };
        error.hint().into_iter().fold(failure, Self::hint)
    }
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let dir = self.dir.clone().map_or_else(kadenz_sandbox::default_dir, Ok)?;
        let command = |action: &str| {
            let flag = self.dir.as_deref().map(|dir| format!(" --dir {}", quoted(dir)));
            format!("{} sandbox {action}{}", global.command(), flag.unwrap_or_default())
        };

        match self.action {
            Action::Up { audit } => output::write(welcome(&up(&dir, audit)?, &command("down"))),
            Action::Down if kadenz_sandbox::down(&dir)? => {
                output::line("The sandbox is stopped, and its data is gone.");
            }
            Action::Down => output::line(format!("There is no sandbox in {}.", dir.display())),
            Action::Pause if kadenz_sandbox::stop_server(&dir)? => {
                output::line(format!("The API server is stopped. Start it: {}", command("up")));
            }
            Action::Pause => {
                let failure = Failure::usage(format!("there is no sandbox in {}", dir.display()));
                return Err(failure.hint(format!("start one with `{}`", command("up"))));
            }
            Action::Node => kadenz_sandbox::node::run(&dir).await?,
        }
        Ok(())
    }
}

fn up(dir: &Path, audit: Option<Audit>) -> Result<Running> {
    let kadenz = std::env::current_exe()
        .map_err(|error| Failure::failed(format!("cannot find this program's file: {error}")))?;
    let progress = |message: &str| output::note(message);
    let options =
        Options { dir, audit: audit.map(Into::into), kadenz: &kadenz, progress: &progress };
    Ok(kadenz_sandbox::up(&options)?)
}

fn welcome(running: &Running, down: &str) -> String {
    let state = if running.already { "was already running" } else { "is running" };
    format!(
        "The sandbox {state} at {}.\n\
         Its control plane is real. Its pods are simulated: no container runs.\n\n  \
         Use it:   export KUBECONFIG={}\n  \
         Stop it:  {down}\n",
        running.server,
        quoted(&running.kubeconfig),
    )
}

/// A path as one word of a shell command.
fn quoted(path: &Path) -> String {
    kadenz_object::shell::word(&path.to_string_lossy()).into()
}
