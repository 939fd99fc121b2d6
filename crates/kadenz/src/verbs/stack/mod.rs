//! `kadenz stack`: trees that a controller pulls from git or a registry.

mod create;
mod show;

use std::sync::{Mutex, PoisonError};

use kadenz_api::DeletionPolicy;
use kadenz_cluster::instances;
use kadenz_ops::Connection;
use kadenz_ops::change::Wait;
use kadenz_ops::error::InstanceRef;
use kadenz_ops::stack::{self, Asked, Settled, StackError, short};

use crate::change::flags::WaitArgs;
use crate::failure::{Exit, Failure, Result};
use crate::global::{Global, instance_name};
use crate::output::{self, clean_line};

/// Have a controller keep a tree as a git repository or a registry has it
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Create(Box<create::Args>),
    List(show::ListArgs),
    /// Fetch the source now, apply it, and wait; exits with 4 if a change waits for approval
    Sync {
        #[command(flatten)]
        stack: Named,
        /// Apply it although the tree was rolled back from it
        #[arg(long)]
        reapply: bool,
    },
    Diff(show::DiffArgs),
    /// Let the change that waits through, and no later one
    Approve {
        #[command(flatten)]
        stack: Named,
        /// The revision that was seen, at least 7 digits of its commit or digest, or the id that `stack diff` gives
        #[arg(required_unless_present = "revision_flag")]
        revision: Option<String>,
        #[arg(id = "revision_flag", long = "revision", hide = true, conflicts_with = "revision")]
        flag: Option<String>,
    },
    /// Stop following the source, so that the tree may be changed by hand
    Suspend(Named),
    /// Follow the source again
    Resume(Named),
    /// Delete a Stack; its policy says whether the tree goes too
    Delete {
        #[command(flatten)]
        stack: Named,
        /// In place of the Stack's own
        #[arg(long, value_name = "POLICY")]
        deletion_policy: Option<Policy>,
    },
}

#[derive(Debug, clap::Args)]
struct Named {
    /// The Stack, and so its root Instance
    #[arg(value_parser = instance_name)]
    name: String,
    #[command(flatten)]
    wait: WaitArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Policy {
    /// The tree goes on running
    Orphan,
    /// The tree is uninstalled, and its data is kept
    Uninstall,
}

impl From<Policy> for DeletionPolicy {
    fn from(policy: Policy) -> Self {
        match policy {
            Policy::Orphan => Self::Orphan,
            Policy::Uninstall => Self::Uninstall,
        }
    }
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        match self.command {
            Command::Create(args) => args.run(global).await,
            Command::List(args) => args.run(global).await,
            Command::Diff(args) => args.run(global).await,
            Command::Sync { stack, reapply } => {
                stack.ask(global, async |to| stack::sync(to, &stack.name, reapply).await).await
            }
            Command::Approve { stack, revision, flag } => {
                let revision = revision.or(flag).unwrap_or_default();
                stack.ask(global, async |to| stack::approve(to, &stack.name, &revision).await).await
            }
            Command::Suspend(stack) => {
                stack
                    .ask(global, async |to| stack::set_suspended(to, &stack.name, true).await)
                    .await
            }
            Command::Resume(stack) => {
                stack
                    .ask(global, async |to| stack::set_suspended(to, &stack.name, false).await)
                    .await
            }
            Command::Delete { stack, deletion_policy } => {
                stack.delete(global, deletion_policy.map(Into::into)).await
            }
        }
    }
}

impl Named {
    /// Makes a request, and waits for its end. A change that is not live is no success.
    async fn ask(
        &self,
        global: &Global,
        request: impl AsyncFnOnce(&Connection) -> kadenz_ops::Result<Asked>,
    ) -> Result {
        match self.ask_and_settle(global, request).await? {
            Some(Settled::AwaitingApproval(_)) => Err(Failure::silent(Exit::Differs)),
            _ => Ok(()),
        }
    }

    async fn ask_and_settle(
        &self,
        global: &Global,
        request: impl AsyncFnOnce(&Connection) -> kadenz_ops::Result<Asked>,
    ) -> Result<Option<Settled>> {
        let (name, timeout) = (&self.name, self.wait.timeout(global));
        let connection = timeout.finish("connecting to the cluster", global.connect()).await?;
        let asked =
            timeout.finish("writing the Stack", async { Ok(request(&connection).await?) }).await?;
        if self.wait.choice(global) == Wait::Never {
            output::note(format!("the Stack {name} is written, for a controller to carry out"));
            return Ok(None);
        }

        let said = Mutex::new(String::new());
        let on_progress = |message: &str| {
            let last = std::mem::replace(
                &mut *said.lock().unwrap_or_else(PoisonError::into_inner),
                message.into(),
            );
            if last != message {
                output::note(clean_line(message));
            }
        };
        let settle = async {
            match stack::settle(&connection, &asked, on_progress).await {
                // With no controller, nothing can be under way.
                Err(kadenz_ops::Error::Stack(StackError::NoController(_)))
                    if asked.stack.spec.suspend =>
                {
                    Ok(Settled::Suspended)
                }
                settled => Ok(settled?),
            }
        };
        let named = InstanceRef::from(&asked.stack);
        let settled = timeout.finish(&format!("waiting for the Stack {name}"), settle).await;
        let settled = settled.map_err(|failure| match failure.exit {
            Exit::TimedOut => failure.hint(format!(
                "the controller carries on; {} says what it waits for",
                named.command("why")
            )),
            _ => failure,
        })?;

        output::line(clean_line(&match &settled {
            Settled::Synced(revision) => format!("{name} is ready at {}", short(revision)),
            Settled::Suspended => format!("{name} is suspended"),
            Settled::AwaitingApproval(pending) => format!(
                "{} of {name} waits for approval: {}; {} shows it",
                short(&pending.revision),
                pending.summary,
                named.stack_command("diff"),
            ),
        }));
        Ok(Some(settled))
    }

    async fn delete(&self, global: &Global, policy: Option<DeletionPolicy>) -> Result {
        let waits = self.wait.choice(global) != Wait::Never;
        let delete = async {
            let connection = global.connect().await?;
            let deleted = stack::delete(&connection, &self.name, policy).await?;
            if waits {
                stack::until_gone(&connection, &deleted).await?;
            }
            // Not the policy: the tree may not have been the Stack's, or be on its way out already.
            let root = instances::get(&connection, &connection.namespace, &self.name).await;
            let has_applied = deleted.status.is_some_and(|status| status.attempted.is_some());
            let uninstalls = deleted.spec.deletion_policy == DeletionPolicy::Uninstall;
            Ok(match root.map(|root| root.map(|root| root.is_leaving())) {
                _ if !has_applied => "it had applied nothing",
                Ok(None) => "its tree is uninstalled",
                Ok(Some(true)) => "its tree is being uninstalled",
                _ if uninstalls && !waits => "its tree is to be uninstalled",
                Ok(Some(false)) => "its tree goes on running",
                Err(_) => "its tree cannot be read",
            })
        };
        let tree = self.wait.timeout(global).finish("deleting the Stack", delete).await?;
        output::line(format!("deleted the Stack {}; {tree}", self.name));
        Ok(())
    }
}
