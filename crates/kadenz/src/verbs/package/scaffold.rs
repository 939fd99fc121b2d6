//! `kadenz package new` and `add`: start a package, and extend it.

use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use kadenz_api::{Maintainer, Phase, PipeEntry, Plan, Step, Task, TaskSpec, build, task_kind};
use kadenz_package::scaffold::{self, Addition, NewPackage, NewParameter};

use super::ask::Asker;
use crate::failure::Result;
use crate::global::Global;
use crate::output::{self, clean_line};

const FOLDER: &str = "operator";

/// Start a package in ./operator
#[derive(Debug, clap::Args)]
pub struct New {
    /// The package's name
    #[arg(required_unless_present = "interactive")]
    name: Option<String>,

    /// Ask for the description and versions
    #[arg(short, long)]
    interactive: bool,

    /// Replace files that exist
    #[arg(short = 'w', long)]
    overwrite: bool,

    /// The folder to write to
    #[arg(long, value_name = "DIR", default_value = FOLDER)]
    dir: PathBuf,
}

impl New {
    pub(super) fn run(self, global: &Global) -> Result {
        let ask = Asker { interactive: self.interactive };
        let package = NewPackage {
            name: ask.required(self.name, "Package name")?,
            description: ask.or(None, "Description", "")?,
            operator_version: ask.or(None, "Operator version", "0.1.0")?,
            app_version: ask.or(None, "App version", "")?,
        };
        report(scaffold::create(&self.dir, &package, self.overwrite)?);
        let path = Path::new(".").join(&self.dir);
        output::note(clean_line(&format!(
            "Try it with `{} install {}`.",
            global.command(),
            path.display()
        )));
        Ok(())
    }
}

/// Add a maintainer, parameter, plan or task to a package, keeping its comments and layout
#[derive(Debug, clap::Args)]
pub struct Add {
    #[command(subcommand)]
    what: What,

    /// Ask for what the command line leaves out; implied when no name is given
    #[arg(short, long, global = true)]
    interactive: bool,

    /// The package's folder [default: ./operator, else the working folder]
    #[arg(long, global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
}

#[derive(Debug, clap::Subcommand)]
enum What {
    /// Add a maintainer
    Maintainer { name: Option<String>, email: Option<String> },
    /// Add a parameter
    Parameter(ParameterArgs),
    /// Add a plan that runs tasks one after another
    Plan {
        name: Option<String>,

        /// A task to run; repeat it for more
        #[arg(long = "task", value_name = "NAME")]
        tasks: Vec<String>,
    },
    /// Add a task, and any templates that it lacks
    Task(TaskArgs),
}

#[derive(Debug, clap::Args)]
struct ParameterArgs {
    name: Option<String>,

    /// What it does
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,

    /// Its type [default: string]
    #[arg(long = "type", value_name = "TYPE", value_parser = PossibleValuesParser::new(scaffold::TYPES))]
    kind: Option<String>,

    /// Its value when none is given
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    default: Option<String>,

    /// It may be left without a value
    #[arg(long)]
    optional: bool,

    /// The plan that a change runs
    #[arg(long, value_name = "PLAN")]
    trigger: Option<String>,
}

#[derive(Debug, clap::Args)]
struct TaskArgs {
    name: Option<String>,

    /// What it does [default: Apply]
    #[arg(long, value_parser = PossibleValuesParser::new(scaffold::TASK_KINDS))]
    kind: Option<String>,

    /// Apply, Delete, Toggle: a template; repeat it for more [default: NAME.yaml.hbs]
    #[arg(long = "resource", value_name = "FILE")]
    resources: Vec<String>,

    /// Toggle: the boolean parameter
    #[arg(long, value_name = "NAME")]
    parameter: Option<String>,

    /// KudoOperator: the child's package
    #[arg(long, value_name = "PACKAGE")]
    package: Option<String>,

    /// Pipe: the file to keep in a Secret
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
}

impl Add {
    pub(super) fn run(self) -> Result {
        let (What::Maintainer { name, .. }
        | What::Plan { name, .. }
        | What::Parameter(ParameterArgs { name, .. })
        | What::Task(TaskArgs { name, .. })) = &self.what;
        let ask = Asker { interactive: self.interactive || name.is_none() };
        let name = ask.required(name.clone(), "Name")?;
        let addition = match self.what {
            What::Maintainer { email, .. } => Addition::Maintainer(build!(Maintainer {
                name,
                email: ask.required(email, "Email address")?
            })),
            What::Parameter(args) => Addition::Parameter(args.complete(name, &ask)?),
            What::Plan { tasks, .. } => {
                Addition::Plan(name, serial(ask.list(tasks, "List of tasks")?))
            }
            What::Task(args) => Addition::Task(Box::new(args.complete(name, &ask)?)),
        };
        let nearest =
            || if Path::new(FOLDER).join("operator.yaml").exists() { FOLDER } else { "." }.into();
        report(scaffold::add(&self.dir.unwrap_or_else(nearest), &addition)?);
        Ok(())
    }
}

impl ParameterArgs {
    fn complete(self, name: String, ask: &Asker) -> Result<NewParameter> {
        let asked =
            || ask.or(None, "Default", "").map(|text| Some(text).filter(|text| !text.is_empty()));
        Ok(NewParameter {
            name,
            description: ask.or(self.description, "Description", "")?,
            kind: ask.or(self.kind, "Type", "string")?,
            default: self.default.map_or_else(asked, |text| Ok(Some(text)))?,
            required: self.optional.then_some(false),
            trigger: ask.or(self.trigger, "Plan that a change runs", "")?,
        })
    }
}

impl TaskArgs {
    fn complete(self, name: String, ask: &Asker) -> Result<Task> {
        let kind = ask.or(self.kind, "Kind", task_kind::APPLY)?;
        let template = || ask.or(None, "Template", &format!("{name}.yaml.hbs"));
        let mut spec = TaskSpec::default();
        match kind.as_str() {
            task_kind::DUMMY => spec.done = true,
            task_kind::KUDO_OPERATOR => spec.package = ask.required(self.package, "Package")?,
            task_kind::PIPE => {
                spec.pod = self.resources.into_iter().next().map_or_else(template, Ok)?;
                let file = ask.required(self.file, "File to keep")?;
                spec.pipe = vec![build!(PipeEntry { file, kind: "Secret", key: &name })];
            }
            _ if self.resources.is_empty() => spec.resources = vec![template()?],
            _ => spec.resources = self.resources,
        }
        if kind == task_kind::TOGGLE {
            spec.parameter = ask.required(self.parameter, "Parameter")?;
        }
        Ok(build!(Task { name, kind, spec }))
    }
}

fn serial(tasks: Vec<String>) -> Plan {
    let steps: Vec<_> =
        tasks.into_iter().map(|task| build!(Step { name: &task, tasks: [task] })).collect();
    build!(Plan {
        strategy: "serial",
        phases: [build!(Phase { name: "main", strategy: "serial", steps })]
    })
}

fn report(written: Vec<String>) {
    written.iter().for_each(|path| output::line(format!("wrote {}", clean_line(path))));
}
