//! Writes `docs/cli.md` from clap's tree of commands.

use std::collections::BTreeMap;

use clap::builder::StyledStr;
use clap::{Arg, ArgAction, Command};

use crate::markdown::{anchor, code, codes, sentences, table, text};

const INTRODUCTION: &str = "\
Every command and flag, as `--help` gives them. [Concepts](concepts.md) defines the words, and
[Lifecycle](lifecycle.md) says how the commands work together. The global options go with every command.";

pub fn page(mut root: Command) -> String {
    root.build();
    let mut page = Page::default();
    page.blocks.extend(["# The command line", INTRODUCTION].map(String::from));
    page.add(&root, None);
    page.blocks.join("\n\n") + "\n"
}

#[derive(Default)]
struct Page {
    blocks: Vec<String>,
    /// Each table of flags under its heading, and the first command that had it.
    written: BTreeMap<String, String>,
}

impl Page {
    /// Adds a command's section, and then those of its subcommands.
    fn add(&mut self, command: &Command, parent: Option<&Command>) {
        let name = full_name(command);
        let level = if name.split(' ').count() > 2 { "###" } else { "##" };
        self.blocks.push(format!("{level} {name}"));

        let about = help(command.get_long_about().or(command.get_about()));
        let aliases = listed("Also", command.get_visible_aliases());
        self.blocks.push(sentences(&[about, aliases]) + ".");
        let usage = command.clone().render_usage().to_string();
        let usage: Vec<_> = usage.trim_start_matches("Usage:").lines().map(str::trim).collect();
        self.blocks.push(format!("```text\n{}\n```", usage.join("\n")));

        let rows: Vec<_> = subcommands(command).map(subcommand_row).collect();
        if !rows.is_empty() {
            self.blocks.push(table(["Command", "Does"], &rows));
        }
        for (heading, rows) in groups(command, parent) {
            self.add_group(name, heading, &rows);
        }
        if let Some(after) = command.get_after_help() {
            self.blocks.push(format!("```text\n{}\n```", after.to_string().trim_end()));
        }

        subcommands(command).for_each(|subcommand| self.add(subcommand, Some(command)));
    }

    /// Several commands share whole groups of flags. Such a group is written once, and then linked.
    fn add_group(&mut self, command: &str, heading: &str, rows: &[[String; 2]]) {
        let group = table([heading, "Meaning"], rows);
        match self.written.get(&group).filter(|_| ![ARGUMENTS, OPTIONS].contains(&heading)) {
            Some(first) => {
                let link = format!("[`{first}`](#{})", anchor(first));
                self.blocks.push(format!("**{heading}:** as for {link}."));
            }
            None => {
                self.written.insert(group.clone(), command.to_owned());
                self.blocks.push(group);
            }
        }
    }
}

const ARGUMENTS: &str = "Arguments";
const OPTIONS: &str = "Options";

/// Such as `kadenz plan trigger`.
fn full_name(command: &Command) -> &str {
    command.get_bin_name().unwrap_or(command.get_name())
}

fn subcommands(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help")
}

fn subcommand_row(command: &Command) -> [String; 2] {
    let link = format!("[`{}`](#{})", command.get_name(), anchor(full_name(command)));
    [link, help(command.get_about())]
}

/// The rows of a command's own arguments and flags, under their headings.
fn groups<'a>(command: &'a Command, parent: Option<&Command>) -> Vec<(&'a str, Vec<[String; 2]>)> {
    let is_inherited = |arg: &Arg| {
        let in_parent = |it: &Command| it.get_arguments().any(|it| it.get_id() == arg.get_id());
        (arg.is_global_set() || arg.get_id() == "help") && parent.is_some_and(in_parent)
    };

    let mut groups = vec![(ARGUMENTS, Vec::new()), (OPTIONS, Vec::new())];
    for arg in command.get_arguments().filter(|arg| !arg.is_hide_set() && !is_inherited(arg)) {
        let plain = if arg.is_positional() { ARGUMENTS } else { OPTIONS };
        let heading = arg.get_help_heading().unwrap_or(plain);
        let row = [spelling(arg), meaning(arg)];
        match groups.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, rows)) => rows.push(row),
            None => groups.push((heading, vec![row])),
        }
    }
    groups.retain(|(_, rows)| !rows.is_empty());
    groups
}

fn spelling(arg: &Arg) -> String {
    let short = arg.get_short().filter(|_| arg.get_long().is_some());
    codes(short.map(|letter| format!("-{letter}")).into_iter().chain([arg.to_string()]))
}

fn meaning(arg: &Arg) -> String {
    let mut parts = vec![help(arg.get_long_help().or(arg.get_help()))];
    if arg.get_action().takes_values() {
        if !arg.is_hide_possible_values_set() {
            parts.push(possible_values(arg));
        }
        if !arg.is_hide_default_value_set() {
            let defaults = arg.get_default_values().iter().map(|it| it.to_string_lossy());
            parts.push(listed("Default:", defaults));
        }
    }
    if matches!(arg.get_action(), ArgAction::Append) && !arg.is_positional() {
        parts.push("Repeatable".into());
    }
    let aliases = arg.get_visible_aliases().unwrap_or_default();
    parts.push(listed("Also", aliases.iter().map(|alias| format!("--{alias}"))));
    sentences(&parts)
}

fn possible_values(arg: &Arg) -> String {
    let shown = arg.get_possible_values().into_iter().filter(|value| !value.is_hide_set());
    let values: Vec<_> = shown
        .map(|value| match value.get_help() {
            Some(about) => format!("{} ({})", code(value.get_name()), help(Some(about))),
            None => code(value.get_name()),
        })
        .collect();
    if values.is_empty() { String::new() } else { format!("One of {}", values.join(", ")) }
}

/// The items after their label, or nothing if there are none.
fn listed(label: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items = codes(items);
    if items.is_empty() { items } else { format!("{label} {items}") }
}

fn help(styled: Option<&StyledStr>) -> String {
    styled.map(|styled| text(&styled.to_string())).unwrap_or_default()
}
