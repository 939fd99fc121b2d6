//! `kadenz diff`.

use console::style;

use crate::change::flags::{NamespaceArgs, OverrideArgs, RunArgs, SettingArgs};
use crate::change::input::InputArgs;
use crate::change::preview::{self, Item, Preview};
use crate::change::values::ValueArgs;
use crate::change::{Change, Configure, Edit, Site, Source, Verb};
use crate::failure::{self, Exit, Failure, Result};
use crate::global::{Global, instance_name};
use crate::output::{self, Format, clean, clean_line};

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
        let (given, settings) = (self.values.read()?, self.settings.read()?);
        let package = match self.input.paths.as_slice() {
            [] => Source::Present,
            _ => Source::Resolved(self.input.load(global, Some(&self.instance)).await?),
        };
        let edit = if matches!(package, Source::Present)
            && given.is_empty()
            && settings == Default::default()
        {
            Edit::Repair
        } else {
            let namespace = NamespaceArgs { create_namespace: true, wait_for_namespace: false };
            Configure { namespace, ..Configure::new(Verb::Apply, package, given, settings) }.into()
        };
        let change = Change::new(&self.instance, edit, RunArgs::default()).with(self.overrides);
        let site = Site::open(&global.target()?, &self.instance).await?;
        let mut preview = preview::of(&change, global, &site).await?;
        let (failure, unreached) = (preview.failure.take(), std::mem::take(&mut preview.unreached));
        let differs = preview.all().any(|item| item.action.is_change());
        match self.output {
            Some(format) => preview.print_report(&site.connection.context, format)?,
            None => show(&preview),
        }
        match failure {
            Some(failure) => Err(failure),
            None if differs => {
                unreached.iter().for_each(failure::warn_about);
                Err(Failure::silent(Exit::Differs))
            }
            None if !unreached.is_empty() => Err(Failure::new(Exit::Failed, unreached)
                .hint("nothing would change in what was looked at, but the rest may differ")),
            None => {
                output::note(format!("nothing of {} would change", self.instance));
                Ok(())
            }
        }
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
    let what = if item.note.starts_with("will be") {
        item.note.to_owned()
    } else if item.note.is_empty() {
        format!("will be {}", item.action.as_str())
    } else {
        format!("will be {}; {}", item.action.as_str(), item.note)
    };
    clean_line(&format!("=== {:#}: {what}", item.id))
}
