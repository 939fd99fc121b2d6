//! `kadenz package verify`, and the checks that come before an archive is made.

use std::path::{Path, PathBuf};

use kadenz_object::{Problem, health, patch, path};
use kadenz_package::verify::{Report, StyleCheck};
use kadenz_package::{Options, Package, Part};
use serde_json::{Value, json};

use crate::failure::{self, Exit, Failure, Result};
use crate::format::Format;
use crate::global::Global;
use crate::output::{self, clean_line};
use crate::source_args::{EnvironmentArg, SourceArgs, TrustArgs};

/// Find the faults of a package
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The package's folder or archive
    #[arg(value_name = "DIR")]
    path: PathBuf,

    /// Print errors, warnings and whether it is valid, as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,

    /// More warnings about parameters: display, hint, desc, type, hasgroup, groups or all
    #[arg(long, value_name = "CHECKS", value_delimiter = ',')]
    param_checks: Vec<StyleCheck>,

    #[command(flatten)]
    environment: EnvironmentArg,
    #[command(flatten)]
    dependencies: Dependencies,
}

/// Whether dependencies in repositories count too, and where they are.
#[derive(Debug, clap::Args)]
pub(super) struct Dependencies {
    /// Take in the whole graph: dependencies from repositories, registries and other folders too
    #[arg(long)]
    pub with_dependencies: bool,

    /// Where dependencies are looked up: an added repository, a URL or a folder [default: the one in use]
    #[arg(long, value_name = "REPO", requires = "with_dependencies")]
    repo: Option<String>,

    /// Refuse a kadenz.lock that is missing or stale
    #[arg(long, requires = "with_dependencies")]
    locked: bool,

    #[command(flatten)]
    pub trust: TrustArgs,
}

impl Dependencies {
    /// Nothing is decrypted for an archive, which holds the files as they are.
    pub(super) fn options(&self, global: &Global) -> Result<Options> {
        SourceArgs { leaves_encrypted: true, ..self.source() }.options(global)
    }

    fn source(&self) -> SourceArgs {
        let (repo, trust) = (self.repo.clone(), self.trust.clone());
        SourceArgs { repo, locked: self.locked, trust, ..SourceArgs::default() }
    }
}

impl Args {
    pub(super) fn run(self, global: &Global) -> Result {
        let source =
            SourceArgs { environment: self.environment.name, ..self.dependencies.source() };
        let (options, is_whole) = (source.options(global)?, self.dependencies.with_dependencies);
        let package = verified(&self.path, &self.param_checks, &options, is_whole, self.output)?;
        if self.output.is_none() {
            output::line(format!("{} is valid", clean_line(&package.title())));
        }
        Ok(())
    }
}

/// Verifies a package and shows the outcome, as data if `format` says so. Fails unless it is valid.
pub(super) fn verified(
    path: &Path,
    style: &[StyleCheck],
    options: &Options,
    with_dependencies: bool,
    format: Option<Format>,
) -> Result<Package> {
    let Report { mut errors, warnings, package } =
        kadenz_package::verify::verify(path, style, options, with_dependencies)?;
    errors.extend(package.iter().flat_map(expression_faults));
    let valid = package.filter(|_| errors.is_empty());
    let Some(format) = format else {
        warnings.iter().for_each(failure::warn_about);
        return valid.ok_or_else(|| errors.into());
    };
    let texts = |problems: &[Problem]| problems.iter().map(ToString::to_string).collect::<Vec<_>>();
    format.print(
        &json!({"errors": texts(&errors), "warnings": texts(&warnings), "valid": valid.is_some()}),
    )?;
    valid.ok_or(Failure::silent(Exit::Usage))
}

/// The faults of health rules, field paths and patches, whose languages only the engine reads.
fn expression_faults(package: &Package) -> Vec<Problem> {
    let spec = &package.spec;
    let rules = spec.health.iter().map(|rule| {
        let outcome = health::check_rule(rule)
            .map_err(|why| format!("the health rule for {}: {why}", rule.kind));
        (Part::Key("health".into()), outcome)
    });
    let paths = spec.outputs.iter().filter_map(|output| {
        let outcome = path::get(&Value::Null, &output.from.as_ref()?.path);
        Some((Part::Output(output.name.clone()), outcome.map(drop).map_err(|why| why.to_string())))
    });

    let of_tasks =
        spec.tasks.iter().map(|task| (Part::Task(task.name.clone()), &task.spec.patches));
    let of_children = spec
        .dependencies
        .iter()
        .map(|child| (Part::DependencyKey(child.name.clone(), "patches".into()), &child.patches));
    let patches = of_tasks.chain(of_children).flat_map(|(part, patches)| {
        patches
            .iter()
            .map(move |item| (part.clone(), patch::check(item).map_err(|why| why.to_string())))
    });

    let outcomes = rules.chain(paths).chain(patches);
    outcomes
        .filter_map(|(part, outcome)| Some(package.place(&part).problem(outcome.err()?)))
        .collect()
}
