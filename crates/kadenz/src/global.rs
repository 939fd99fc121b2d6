//! The flags that every verb takes, and what follows from them: the home folder and the cluster.

use std::path::PathBuf;
use std::time::Duration;

use kadenz_api::names;
use kadenz_cluster::connect::{ConnectOptions, Connection};
use kadenz_ops::Cluster;
use tokio::time::Instant;

use crate::failure::{self, Failure, Result};
use crate::timeout::Timeout;

const KUDO_PROGRAM: &str = "kubectl-kudo";

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The namespace [default: that of the kubeconfig's context]
    #[arg(short, long, global = true, value_name = "NAME", value_parser = namespace)]
    pub namespace: Option<String>,

    /// The kubeconfig file [default: $KUBECONFIG, else ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig context; `apply` and `diff` take several
    #[arg(long = "context", global = true, value_name = "NAME")]
    pub contexts: Vec<String>,

    /// Where repositories and caches are kept [default: $KADENZ_HOME, $KUDO_HOME, else ~/.kadenz]
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,

    /// How long to wait for the answer to one request, in seconds or as in 30s; 0 for no limit
    #[arg(long, global = true, value_name = "TIME", value_parser = duration)]
    pub request_timeout: Option<Duration>,

    /// How much to log: 1 for progress, 2 for detail, 4 for each request
    #[arg(short, long = "v", global = true, value_name = "LEVEL", default_value_t = 0)]
    #[arg(hide_default_value = true)]
    pub verbosity: u8,

    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    validate_install: Option<bool>,

    /// The file name under which the program was started.
    #[arg(skip)]
    pub program: String,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl Global {
    /// Whether the program was started as KUDO's kubectl plugin.
    pub fn is_kudo(&self) -> bool {
        self.program == KUDO_PROGRAM
    }

    /// The command as the user types it, for hints: `kadenz` or `kubectl kudo`.
    pub fn command(&self) -> String {
        as_typed(&self.program)
    }

    /// The folder of repositories and caches. It may not exist yet.
    pub fn home(&self) -> Result<PathBuf> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let chosen = || variable("KADENZ_HOME").or_else(|| variable("KUDO_HOME")).map(Into::into);
        let folder = if self.is_kudo() { ".kudo" } else { ".kadenz" };
        let default = || std::env::home_dir().map(|home| home.join(folder));
        self.home.clone().or_else(chosen).or_else(default).ok_or_else(|| {
            Failure::usage("there is no home folder").hint("pass --home, or set KADENZ_HOME")
        })
    }

    /// The one `--context`, for verbs that work on a single cluster.
    pub fn context(&self) -> Result<Option<&str>> {
        match self.contexts.as_slice() {
            [] => Ok(None),
            [one] => Ok(Some(one)),
            _ => Err(Failure::usage("this command takes one --context")
                .hint("run it once for each cluster")),
        }
    }

    /// The one cluster to work on.
    pub fn target(&self) -> Result<ConnectOptions> {
        Ok(self.target_in(self.context()?))
    }

    /// One target for each distinct `--context`, or the current context if none was given.
    pub fn targets(&self) -> Vec<ConnectOptions> {
        let mut seen = std::collections::BTreeSet::new();
        let distinct = self.contexts.iter().filter(|name| seen.insert(*name));
        let named: Vec<_> = distinct.map(|name| self.target_in(Some(name))).collect();
        if named.is_empty() { vec![self.target_in(None)] } else { named }
    }

    /// The cluster of each of the [`targets`](Self::targets), to be reached when it is needed.
    pub fn clusters(&self) -> Vec<Cluster> {
        let on_demand = |target: ConnectOptions| {
            Cluster::on_demand(target.context.clone(), target.namespace.clone(), move || {
                let target = target.clone();
                async move { Connection::open(&target).await }
            })
        };
        self.targets().into_iter().map(on_demand).collect()
    }

    fn target_in(&self, context: Option<&str>) -> ConnectOptions {
        ConnectOptions {
            kubeconfig: self.kubeconfig.clone(),
            context: context.map(Into::into),
            namespace: self.namespace.clone(),
            request_timeout: self.request_timeout,
        }
    }

    /// Connects to the one cluster, and fails within seconds unless it answers.
    pub async fn connect(&self) -> Result<Connection> {
        let connection = Connection::open(&self.target()?).await?;
        connection.version().await?;
        Ok(connection)
    }

    /// Starts the clock of a verb that does its own waiting, connects, and says when time is up.
    pub async fn connect_within(&self, timeout: Duration) -> Result<(Connection, Instant)> {
        let deadline = Instant::now() + timeout;
        let connecting =
            Timeout::start(timeout).finish("connecting to the cluster", self.connect());
        Ok((connecting.await?, deadline))
    }

    /// Acts on the flags that concern no verb in particular. With `log`, there is a log even without `-v`.
    pub(crate) fn start(&self, log: Option<LogFormat>) -> Result {
        if self.validate_install.is_some() {
            failure::obsolete(
                "--validate-install",
                "the CRDs are checked whenever they are needed",
            );
        }
        let filter = match self.verbosity {
            0 if log.is_none() => return Ok(()),
            0 | 1 => "warn,kadenz=info",
            2 | 3 => "info,kadenz=debug",
            _ => "info,kadenz=trace",
        };
        let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
        match log {
            Some(LogFormat::Json) => {
                logger.json().flatten_event(true).with_current_span(false).try_init()
            }
            _ => logger.with_ansi(console::colors_enabled_stderr()).try_init(),
        }
        .map_err(|error| Failure::failed(format!("cannot start logging: {error}")))
    }
}

/// kubectl runs the plugin `kubectl-x` when the user types `kubectl x`.
pub(crate) fn as_typed(program: &str) -> String {
    match program.strip_prefix("kubectl-") {
        Some(plugin) => format!("kubectl {plugin}"),
        None if program.is_empty() => "kadenz".into(),
        None => program.into(),
    }
}

/// A clap parser for a time: whole seconds, as KUDO takes them, or a duration such as `5m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let seconds = text.parse().ok().map(Duration::from_secs);
    match seconds.or_else(|| kadenz_api::parse_duration(text)) {
        Some(time) if time <= YEAR => Ok(time),
        Some(_) => Err("the limit is one year".into()),
        None => Err("expected seconds, or a duration such as 90s, 5m or 1h30m".into()),
    }
}

/// A clap parser for the name of an Instance.
pub fn instance_name(text: &str) -> Result<String, String> {
    names::check_instance_name(text).map(|()| text.into()).map_err(|why| format!("the name {why}"))
}

/// A clap parser for the name of a namespace.
pub fn namespace(text: &str) -> Result<String, String> {
    names::check_namespace_name(text).map(|()| text.into()).map_err(|why| format!("the name {why}"))
}

/// The Instance that a verb works on: `--instance NAME`, or the bare name.
#[derive(Clone, Debug, clap::Args)]
#[group(required = true, multiple = false)]
pub struct InstanceArg {
    /// The Instance
    #[arg(id = "instance_name", value_name = "INSTANCE", value_parser = instance_name)]
    name: Option<String>,

    /// The Instance, given as a flag
    #[arg(long, value_name = "NAME", value_parser = instance_name)]
    instance: Option<String>,
}

impl InstanceArg {
    pub fn name(&self) -> &str {
        self.instance.as_deref().or(self.name.as_deref()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_seconds_or_durations() {
        assert_eq!(duration("300"), Ok(Duration::from_secs(300)));
        assert_eq!(duration("1m30s"), Ok(Duration::from_secs(90)));
        for bad in ["", "-1", "soon", "18446744073709551615"] {
            assert!(duration(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_repeated_context_is_one_target_and_a_usage_error_for_single_verbs() {
        let global =
            Global { contexts: ["a", "b", "a"].map(Into::into).into(), ..Global::default() };
        let names: Vec<_> = global.targets().into_iter().filter_map(|to| to.context).collect();
        assert_eq!(names, ["a", "b"]);
        assert_eq!(global.context().unwrap_err().exit, failure::Exit::Usage);
    }
}
