//! `kadenz apply`.

use crate::change::flags::{NamespaceArgs, OverrideArgs, RemovalArgs, RunArgs, SettingArgs};
use crate::change::input::InputArgs;
use crate::change::values::ValueArgs;
use crate::change::{self, Change, Configure, Edit, Source, Verb};
use crate::failure::{Failure, Result};
use crate::global::{Global, instance_name};

/// Make a cluster match a folder of manifests or a package, whatever it holds now
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The Instance that owns the objects
    #[arg(long, value_name = "NAME", value_parser = instance_name)]
    instance: String,

    /// What the Instance should be
    #[arg(long, value_enum, default_value_t = State::Present)]
    state: State,

    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    values: ValueArgs,
    #[command(flatten)]
    namespace: NamespaceArgs,
    #[command(flatten)]
    settings: SettingArgs,
    #[command(flatten)]
    overrides: OverrideArgs,
    #[command(flatten)]
    removal: RemovalArgs,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum State {
    /// Installed, and as the input says
    Present,
    /// Uninstalled; the input is not read
    Absent,
    /// As it is: only list its objects
    List,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        if self.removal.is_set() && self.state != State::Absent {
            let flags = "--delete-data, --purge, --skip-cleanup and --orphan";
            return Err(Failure::usage(format!("{flags} go with --state absent")));
        }
        let edit = match self.state {
            State::List => {
                let list = change::list(global, &self.instance, self.run.output);
                return self.run.wait.patience(global).finish("listing the objects", list).await;
            }
            State::Absent => Edit::Uninstall { flags: self.removal, may_be_absent: true },
            State::Present => {
                let read = async {
                    let (given, settings) = (self.values.read()?, self.settings.read()?);
                    let package =
                        Source::Resolved(self.input.load(global, Some(&self.instance)).await?);
                    Ok((package, given, settings))
                };
                let (package, given, settings) = change::prepare(global, &self.run, read).await?;
                Configure {
                    namespace: self.namespace,
                    ..Configure::new(Verb::Apply, package, given, settings)
                }
                .into()
            }
        };
        Change::new(&self.instance, edit, self.run).with(self.overrides).run(global).await
    }
}
