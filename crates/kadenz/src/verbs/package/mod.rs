//! `kadenz package`: write, check, inspect and publish packages. None of it needs a cluster.

mod ask;
mod create;
mod list;
mod scaffold;
mod verify;

use crate::failure::Result;
use crate::format::Format;
use crate::global::Global;

/// Write, check, inspect and publish packages
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  kadenz package new shop\n  kadenz package verify operator\n  kadenz package create operator"
)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    New(scaffold::New),
    Add(scaffold::Add),
    Verify(verify::Args),
    List(list::Args),
    Create(create::Create),
    Push(create::Push),
    /// Print the JSON Schema of a package's file, for editors
    Schema {
        #[arg(default_value = "operator")]
        file: SchemaFile,

        #[arg(short, long, value_name = "FORMAT", default_value = "json")]
        output: Format,
    },
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum SchemaFile {
    #[value(alias = "operator.yaml")]
    Operator,
    #[value(alias = "params.yaml")]
    Params,
    Environment,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        match self.action {
            Action::New(args) => args.run(global),
            Action::Add(args) => args.run(),
            Action::Verify(args) => args.run(global),
            Action::List(args) => args.run(global),
            Action::Create(args) => args.run(global),
            Action::Push(args) => args.run(global),
            Action::Schema { file: SchemaFile::Environment, output } => {
                output.print(&kadenz_package::environment_schema())
            }
            Action::Schema { file: SchemaFile::Operator, output } => {
                output.print(&kadenz_package::operator_schema())
            }
            Action::Schema { file: SchemaFile::Params, output } => {
                output.print(&kadenz_package::params_schema())
            }
        }
    }
}
