//! `kadenz diff`.

use console::style;
use kadenz_ops::Connection;
use kadenz_ops::change::{Change, Item, NamespacePolicy, Note, PackageSource, Preview, Settings};

use crate::change::flags::{OverrideArgs, SettingArgs};
use crate::change::input::InputArgs;
use crate::change::report::{self, Detail, Report};
use crate::change::values::ValueArgs;
use crate::failure::{self, Exit, Failure, Result};
use crate::format::Format;
use crate::global::{Global, instance_name};
use crate::output::{self, clean, clean_line};

/// Show what `apply` would change in a whole tree; with no PATH, how the tree has drifted
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The Instance
    #[arg(long, value_name = "NAME", value_parser = instance_name)]
    instance: String,

    /// Give the report of `apply --dry-run` instead
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,

    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    values: ValueArgs,
    #[command(flatten)]
    settings: SettingArgs,
    #[command(flatten)]
    overrides: OverrideArgs,
    /// Accepted as by `apply`; a missing namespace is always shown as created
    #[arg(long, hide = true)]
    create_namespace: bool,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let change = self.read(global).await?.with_overrides(self.overrides.into());
        let connection = Connection::open(&global.target()?).await?;
        let preview = Box::pin(change.preview(&connection, &failure::warn)).await?;

        if self.output.is_some() {
            let (context, changes) = (connection.context, preview.change_set());
            let report = Report { context, changes, ..Report::default() };
            report::print(vec![report], self.output, Detail::EachChange)?;
        } else {
            show(&preview);
        }

        if !preview.problems.is_empty() {
            Err(Failure::new(Exit::Failed, preview.problems))
        } else if preview.all().any(|item| item.action.is_change()) {
            preview.unreached.iter().for_each(failure::warn_about);
            Err(Failure::silent(Exit::Differs))
        } else if !preview.unreached.is_empty() {
            Err(Failure::new(Exit::Failed, preview.unreached)
                .hint("nothing would change in what was looked at, but the rest may differ"))
        } else {
            output::note(format!("nothing of {} would change", self.instance));
            Ok(())
        }
    }

    async fn read(&self, global: &Global) -> Result<Change> {
        let (values, settings) = (self.values.read()?, self.settings.read()?);
        let package = match self.input.paths.as_slice() {
            [] if values.is_empty() && settings == Settings::default() => {
                return Ok(Change::repair(&self.instance));
            }
            [] => PackageSource::Installed,
            _ => self.input.load(global, Some(&self.instance)).await?.into(),
        };
        let change = Change::apply(&self.instance, package, values);
        Ok(change.with_settings(settings).with_namespace_policy(NamespacePolicy::Create))
    }
}

fn show(preview: &Preview) {
    for item in preview.all().filter(|item| item.is_worth_showing()) {
        output::line(style(heading(item)).bold());
        for line in clean(&preview.hunks(item)).lines() {
            output::line(match line.as_bytes().first() {
                Some(b'+') => style(line).green(),
                Some(b'-') => style(line).red(),
                Some(b'@') => style(line).cyan(),
                _ => style(line),
            });
        }
    }
}

fn heading(item: &Item) -> String {
    let what = match &item.note {
        None => format!("will be {}", item.action.as_str()),
        Some(note @ (Note::Replaced | Note::CreatedUnchecked)) => note.to_string(),
        Some(note) => format!("will be {}; {note}", item.action.as_str()),
    };
    clean_line(&format!("=== {:#}: {what}", item.id))
}
