//! `kadenz ui`: a web page of the cluster's trees, served on this machine.

use kadenz_object::shell;
use kadenz_web::{Commands, Server};

use crate::failure::{self, Failure, Result};
use crate::global::{Global, instance_name};
use crate::{output, stop};

/// Watch trees come up in a browser; the page only reads
///
/// It serves on 127.0.0.1 until it is interrupted, and prints its address. That holds a token,
/// which is new for each run. With --namespace, the overview starts with that namespace's trees.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Start with the tree of this Instance
    #[arg(id = "instance_name", value_name = "INSTANCE", value_parser = instance_name)]
    name: Option<String>,

    /// The Instance, given as a flag
    #[arg(long, value_name = "NAME", value_parser = instance_name, conflicts_with = "instance_name")]
    instance: Option<String>,

    /// The port [default: a free one]
    #[arg(long, value_name = "NUMBER", default_value_t = 0, hide_default_value = true)]
    port: u16,

    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let connection = global.connect().await?;
        let server = Server::bind(&connection, self.port, commands(global)?).await;
        let server = server.map_err(|error| {
            Failure::failed(error).hint("pass another --port, or none to have a free one chosen")
        })?;
        let stopped = stop::on_signal()?;

        let url = match self.instance.or(self.name) {
            Some(name) => server.tree_url(&connection.namespace, &name),
            None => server.overview_url(global.namespace.as_deref()),
        };
        output::line(&url);
        output::note(format!("Showing the cluster of {}. Ctrl-C ends it.", connection.context));
        if !self.no_open
            && let Err(error) = open::that_detached(&url)
        {
            failure::warn(format!("cannot start a browser ({error}); open the address yourself"));
        }

        tokio::select! {
            () = stopped => Ok(()),
            served = server.serve() => served.map_err(Failure::failed),
        }
    }
}

/// A command that is copied from the page must reach the cluster that the page shows.
fn commands(global: &Global) -> Result<Commands> {
    let file =
        global.kubeconfig.as_ref().map(|path| std::path::absolute(path).unwrap_or(path.clone()));
    let file = file.map(|it| format!(" --kubeconfig {}", shell::word(&it.to_string_lossy())));
    let context = global.context()?.map(|name| format!(" --context {}", shell::word(name)));
    Ok(Commands { program: global.command(), flags: file.into_iter().chain(context).collect() })
}
