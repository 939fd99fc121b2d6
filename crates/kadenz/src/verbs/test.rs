//! `kadenz test`: hands over to an installed kuttl.

use std::ffi::OsString;
use std::io::ErrorKind;

use kadenz_cluster::connect::Connection;
use tokio::process::Command;

use crate::failure::{Exit, Failure, Result};
use crate::global::Global;

const PROGRAMS: [&str; 2] = ["kubectl-kuttl", "kuttl"];

/// Run a kuttl test suite, with the kuttl on PATH
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Passed to `kuttl test`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let mut arguments = vec![OsString::from("test")];
        arguments.extend(global.namespace.iter().map(|name| format!("--namespace={name}").into()));
        arguments.extend(self.arguments);

        // kuttl has no --context, so it gets a kubeconfig with only that one.
        let folder = tempfile::tempdir()
            .map_err(|error| Failure::io("write to", &std::env::temp_dir(), error))?;
        let mut kubeconfig = global.kubeconfig.clone();
        if global.context()?.is_some() {
            let path = kubeconfig.insert(folder.path().join("kubeconfig"));
            Connection::open(&global.target()?).await?.write_kubeconfig(path)?;
        }
        for program in PROGRAMS {
            let mut command = Command::new(program);
            command.args(&arguments).envs(kubeconfig.iter().map(|path| ("KUBECONFIG", path)));
            let mut child = match command.spawn() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                child => child
                    .map_err(|error| Failure::failed(format!("cannot run {program}: {error}")))?,
            };
            // Ctrl-C reaches kuttl too, which then cleans up; the kubeconfig must last until it has.
            let status = tokio::select! {
                status = child.wait() => status,
                _ = tokio::signal::ctrl_c() => child.wait().await,
            };
            let passed = status.is_ok_and(|status| status.success());
            return if passed { Ok(()) } else { Err(Failure::silent(Exit::Failed)) };
        }
        Err(Failure::failed("neither kubectl-kuttl nor kuttl is on PATH")
            .hint("install kuttl, for example with `kubectl krew install kuttl`"))
    }
}
