//! `kadenz package list`: the parameters, plans or tasks of a package.

use kadenz_api::{OperatorVersionSpec, Parameter, Task, task_kind};

use crate::failure::{self, Result};
use crate::format::Format;
use crate::global::Global;
use crate::output::{self, clean, clean_line};
use crate::source_args::SourceArgs;

/// List a package's parameters, plans or tasks
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(Debug, clap::Subcommand)]
enum What {
    /// List the parameters, with their defaults
    #[command(alias = "params")]
    Parameters {
        #[command(flatten)]
        from: Subject,

        /// Show descriptions too
        #[arg(short, long)]
        descriptions: bool,

        /// Show only those that need a value
        #[arg(short, long)]
        required: bool,

        /// Show names only
        #[arg(long, conflicts_with_all = ["descriptions", "output"])]
        names: bool,
    },
    /// List the plans, with their phases and steps
    Plans {
        #[command(flatten)]
        from: Subject,

        /// Show each step's tasks, with their templates
        #[arg(short = 't', long)]
        with_tasks: bool,
    },
    /// List the tasks
    Tasks {
        #[command(flatten)]
        from: Subject,
    },
}

#[derive(Debug, clap::Args)]
struct Subject {
    /// A name, ./path, archive URL or oci:// reference
    package: String,

    #[command(flatten)]
    source: SourceArgs,

    /// Print them as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub(super) fn run(self, global: &Global) -> Result {
        let (What::Parameters { from, .. } | What::Plans { from, .. } | What::Tasks { from }) =
            &self.what;
        let source = SourceArgs { leaves_encrypted: true, ..from.source.clone() };
        let package = kadenz_package::load(&from.package, &source.options(global)?)?;
        package.warnings.iter().for_each(failure::warn_about);

        let mut spec = package.spec;
        if let What::Parameters { required, .. } = self.what {
            spec.parameters.retain(|parameter| !required || needs_value(parameter));
            spec.parameters.sort_by(|left, right| left.name.cmp(&right.name));
            for parameter in spec.parameters.iter_mut().filter(|parameter| parameter.secret) {
                parameter
                    .default
                    .iter_mut()
                    .filter(|text| !text.is_empty())
                    .for_each(|text| *text = "(secret)".into());
            }
        }

        output::write(match (&self.what, from.output) {
            (What::Parameters { .. }, Some(format)) => format.render(&spec.parameters)?,
            (What::Plans { .. }, Some(format)) => format.render(&spec.plans)?,
            (What::Tasks { .. }, Some(format)) => format.render(&spec.tasks)?,
            (What::Parameters { names: true, .. }, None) => {
                spec.parameters.iter().map(|parameter| clean_line(&parameter.name) + "\n").collect()
            }
            (What::Parameters { descriptions, .. }, None) => {
                parameters(&spec.parameters, *descriptions)
            }
            (What::Plans { with_tasks, .. }, None) => clean(&plans(&spec, *with_tasks)),
            (What::Tasks { .. }, None) => {
                let row = |task: &Task| vec![task.name.clone(), task.kind.clone(), works_on(task)];
                output::table(&["NAME", "KIND", "USES"], spec.tasks.iter().map(row))
            }
        });
        Ok(())
    }
}

fn needs_value(parameter: &Parameter) -> bool {
    parameter.is_required() && parameter.default.is_none()
}

fn parameters(parameters: &[Parameter], descriptions: bool) -> String {
    let mut header = vec!["NAME", "TYPE", "DEFAULT", "REQUIRED", "IMMUTABLE"];
    header.extend(descriptions.then_some("DESCRIPTION"));
    let row = |parameter: &Parameter| {
        let default = match parameter.default.as_deref() {
            Some("") => "\"\"".into(),
            text => clean_line(text.unwrap_or_default().trim_end()),
        };
        vec![
            parameter.name.clone(),
            parameter.kind().as_str().into(),
            console::truncate_str(&default, 60, "...").into_owned(),
            needs_value(parameter).to_string(),
            parameter.is_immutable().to_string(),
            parameter.description.clone(),
        ]
    };
    output::table(&header, parameters.iter().map(row))
}

fn plans(spec: &OperatorVersionSpec, with_tasks: bool) -> String {
    let strategy = |text: &str| if text == "serial" { "serial" } else { "parallel" };
    let mut text = String::new();
    for (name, plan) in &spec.plans {
        text += &format!("{name} ({})\n", strategy(&plan.strategy));
        for phase in &plan.phases {
            text += &format!("  phase {} ({})\n", phase.name, strategy(&phase.strategy));
            for step in &phase.steps {
                text += &format!("    step {}\n", step.name);
                for name in step.tasks.iter().filter(|_| with_tasks) {
                    let about =
                        spec.task(name).map(|task| format!("{} {}", task.kind, works_on(task)));
                    text += &format!(
                        "      task {name}: {}\n",
                        about.as_deref().unwrap_or("undefined").trim_end()
                    );
                }
            }
        }
    }
    text
}

/// The templates, or the package, that a task uses.
fn works_on(task: &Task) -> String {
    match task.kind.as_str() {
        task_kind::KUDO_OPERATOR => format!("{} {}", task.spec.package, task.spec.operator_version),
        task_kind::PIPE => task.spec.pod.clone(),
        _ => task.spec.resources.join(", "),
    }
}
