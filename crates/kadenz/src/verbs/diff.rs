//! `kadenz diff`.

use std::sync::{Mutex, PoisonError};

use console::style;
use futures::future::join_all;
use kadenz_fetch::address;
use kadenz_ops::Cluster;
use kadenz_ops::change::{Change, NamespacePolicy, PackageSource, Preview, Settings, Warning};

use crate::change::destination::Destination;
use crate::change::flags::{OverrideArgs, SelectionArgs, SettingArgs};
use crate::change::input::InputArgs;
use crate::change::markdown::{self, Entry, Section};
use crate::change::report::{self, Detail, Report};
use crate::change::values::ValueArgs;
use crate::failure::{self, Exit, Failure, Result};
use crate::format::Format;
use crate::global::{Global, instance_name};
use crate::output::{self, clean, clean_line};

/// Show what `apply` would change in a whole tree; with no PATH, how the tree has drifted
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The Instance [default: the environment's]
    #[arg(long, value_name = "NAME", value_parser = instance_name, required_unless_present = "env")]
    instance: Option<String>,

    /// Give a report for programs, or a comment for a pull request, instead
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,

    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    values: ValueArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    settings: SettingArgs,
    #[command(flatten)]
    overrides: OverrideArgs,
    /// Accepted as by `apply`; a missing namespace is always shown as created
    #[arg(long, hide = true)]
    create_namespace: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    /// The report of `apply --dry-run`
    Json,
    /// The same as YAML
    Yaml,
    /// A comment for a pull request
    Markdown,
}

/// The preview in one cluster.
struct Previewed {
    context: String,
    preview: Result<Preview>,
    warnings: Vec<String>,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let (change, destination) = self.read(global).await?;
        let change = change.with_overrides(self.overrides.into());
        let clusters = destination.waves.concat();
        let all = join_all(clusters.iter().map(|it| Box::pin(Previewed::of(&change, it)))).await;

        let is_many = all.len() > 1;
        let prefix =
            |it: &Previewed| if is_many { format!("[{}] ", it.context) } else { String::new() };
        for previewed in &all {
            previewed
                .warnings
                .iter()
                .for_each(|it| failure::warn(format!("{}{it}", prefix(previewed))));
            if let (None, Ok(preview)) = (self.output, &previewed.preview) {
                show(preview, &prefix(previewed));
            }
        }
        if self.output == Some(Output::Markdown) {
            let sections: Vec<_> = all.iter().map(Previewed::section).collect();
            output::write(markdown::comment(&destination.instance, &sections));
        }

        let was_seen = all.iter().any(|it| it.preview.is_ok());
        let reports: Vec<_> = all.into_iter().map(Previewed::report).collect();
        match self.output.filter(|_| was_seen) {
            Some(Output::Json) => report::print(reports, Some(Format::Json), Detail::Summary),
            Some(Output::Yaml) => report::print(reports, Some(Format::Yaml), Detail::Summary),
            Some(Output::Markdown) | None => report::failure_of(reports),
        }?;
        output::note(format!("nothing of {} would change", destination.instance));
        Ok(())
    }

    async fn read(&self, global: &Global) -> Result<(Change, Destination)> {
        let (values, settings) =
            (self.values.read_beside(&self.input.paths)?, self.settings.read()?);
        let (named, selection) = (self.instance.as_deref(), self.selection.read());
        let graph = match self.input.paths.is_empty() && self.input.environment.name.is_none() {
            true => None,
            false => Some(self.input.load(global, named).await?),
        };
        let to =
            Destination::of(global, named, graph.as_ref().and_then(|it| it.environment.as_ref()))?;

        if graph.is_none()
            && values.is_empty()
            && settings == Settings::default()
            && selection.is_everything()
        {
            return Ok((Change::repair(&to.instance), to));
        }
        let package = graph.map_or(PackageSource::Installed, PackageSource::from);
        let change = Change::apply(&to.instance, package, values)
            .with_settings(settings)
            .with_selection(selection)
            .with_namespace_policy(NamespacePolicy::Create);
        Ok((change, to))
    }
}

impl Previewed {
    async fn of(change: &Change, cluster: &Cluster) -> Self {
        let (mut context, warnings) = (cluster.context().to_owned(), Mutex::new(Vec::new()));
        let on_warning = |it: Warning| {
            warnings.lock().unwrap_or_else(PoisonError::into_inner).push(it.to_string())
        };
        let preview = async {
            let connection = cluster.connect().await?;
            context.clone_from(&connection.context);
            Ok(change.preview(&connection, &on_warning).await?)
        };

        let preview: Result<Preview> = preview.await;
        let mut warnings = warnings.into_inner().unwrap_or_else(PoisonError::into_inner);
        let gaps = preview.iter().filter(|it| differs(it)).flat_map(|it| &it.unreached);
        warnings.extend(gaps.map(ToString::to_string));
        Self { context, preview, warnings }
    }

    fn failure(&self) -> Option<Failure> {
        match &self.preview {
            Err(failure) => Some(Failure::new(failure.exit, failure.problems.clone())),
            Ok(it) if !it.problems.is_empty() => {
                Some(Failure::new(Exit::Failed, it.problems.clone()))
            }
            Ok(it) if differs(it) => Some(Failure::silent(Exit::Differs)),
            Ok(it) if it.unreached.is_empty() => None,
            Ok(it) => Some(
                Failure::new(Exit::Failed, it.unreached.clone())
                    .hint("nothing would change in what was looked at, but the rest may differ"),
            ),
        }
    }

    fn report(self) -> Report {
        let (failure, changes) =
            (self.failure(), self.preview.map(|it| it.change_set()).unwrap_or_default());
        Report { context: self.context, changes, failure, ..Report::default() }
    }

    fn section(&self) -> Section {
        let problems = self.failure().map(|it| it.problems).unwrap_or_default();
        let errors = problems.iter().map(|it| ("Error", address::masked(&it.to_string())));
        let warnings = self.warnings.iter().map(|it| ("Warning", it.clone()));
        let entries = self.preview.iter().flat_map(|preview| {
            preview.all().filter(|item| item.is_worth_showing()).map(|item| Entry {
                object: format!("{:#}", item.id),
                action: item.action,
                what: item.describe(),
                hunks: preview.hunks(item),
            })
        });

        Section {
            context: self.context.clone(),
            entries: entries.collect(),
            is_whole: problems.is_empty(),
            remarks: errors.chain(warnings).collect(),
        }
    }
}

fn differs(preview: &Preview) -> bool {
    preview.all().any(|item| item.action.is_change())
}

fn show(preview: &Preview, prefix: &str) {
    for item in preview.all().filter(|item| item.is_worth_showing()) {
        show_object(&format!("{prefix}{:#}: {}", item.id, item.describe()), &preview.hunks(item));
    }
}

pub fn show_object(heading: &str, hunks: &str) {
    output::line(style(format!("=== {}", clean_line(heading))).bold());
    for line in clean(hunks).lines() {
        output::line(match line.as_bytes().first() {
            Some(b'+') => style(line).green(),
            Some(b'-') => style(line).red(),
            Some(b'@') => style(line).cyan(),
            _ => style(line),
        });
    }
}
