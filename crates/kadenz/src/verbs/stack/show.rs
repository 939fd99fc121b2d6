//! `kadenz stack list` and `kadenz stack diff`.

use kadenz_api::{Stack, condition_type};
use kadenz_fetch::address;
use kadenz_ops::error::InstanceRef;
use kadenz_ops::stack::{self, short};

use crate::failure::{self, Exit, Failure, Result};
use crate::format::Format;
use crate::global::{Global, instance_name};
use crate::output::{self, clean_line};
use crate::verbs::diff::show_object;

/// List Stacks, with the revision that each has fetched and the one that runs
#[derive(Debug, clap::Args)]
pub struct ListArgs {
    /// List those of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Print data for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl ListArgs {
    pub async fn run(self, global: &Global) -> Result {
        let connection = global.connect().await?;
        let namespace = (!self.all_namespaces).then_some(connection.namespace.as_str());
        let stacks = stack::list(&connection, namespace).await?;

        let skipped = usize::from(!self.all_namespaces);
        let header = ["NAMESPACE", "NAME", "STATE", "FETCHED", "APPLIED", "SOURCE"];
        let header: Vec<_> = header.into_iter().skip(skipped).collect();
        let rows = stacks.iter().map(|it| row(it).into_iter().skip(skipped).collect());
        match self.output {
            Some(format) => format.print(&stacks)?,
            None if stacks.is_empty() => output::note("There are no Stacks."),
            None => output::write(output::table(&header, rows)),
        }
        Ok(())
    }
}

fn row(stack: &Stack) -> [String; 6] {
    let status = stack.status.clone().unwrap_or_default();
    let state = stack.current_condition(condition_type::READY).map_or("Pending", |it| &it.reason);
    let source = match stack.spec.path.trim_start_matches("./").trim_matches('/') {
        "" | "." => address::redacted(stack.url()),
        path => format!("{}//{path}", address::redacted(stack.url())),
    };
    let (fetched, applied) = (short(&status.fetched_revision), short(&status.applied_revision));
    [stack.namespace_name().into(), stack.name().into(), state.into(), fetched, applied, source]
}

/// Show the change that waits for approval; exits with 4 if there is one
#[derive(Debug, clap::Args)]
pub struct DiffArgs {
    /// The Stack
    #[arg(value_parser = instance_name)]
    name: String,

    /// Print data for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl DiffArgs {
    pub async fn run(self, global: &Global) -> Result {
        let stack = stack::get(&global.connect().await?, &self.name).await?;
        self.output.iter().try_for_each(|format| format.print(&stack.pending()))?;
        let Some(pending) = stack.pending() else {
            output::note(format!("no change of {} waits for approval", self.name));
            stack::problem_of(&stack).iter().for_each(failure::warn_about);
            return Ok(());
        };

        if self.output.is_none() {
            for object in &pending.objects {
                show_object(&format!("{:#}: {}", object.object, object.message), &object.diff);
            }
            pending.warnings.iter().for_each(failure::warn);
            let (InstanceRef { namespace, name }, revision) =
                ((&stack).into(), short(&pending.revision));
            output::line(clean_line(&format!("{revision}: {}", pending.summary)));
            let command =
                format!("{} stack approve {name} {} -n {namespace}", global.command(), pending.id);
            output::note(clean_line(&format!("to let this very change through: {command}")));
        }
        Err(Failure::silent(Exit::Differs))
    }
}
