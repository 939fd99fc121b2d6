//! Tasks. Each is run on every pass until its step is done, so each must be safe to run again.

mod apply;
mod config;
mod delete;
mod desired;
mod healthy;
mod once;
mod pipe;
mod put;
mod source;
mod survey;

pub(crate) use desired::Desired;
use jiff::Timestamp;
use kadenz_api::{HelmSection, TaskSite, plan_name, task_kind};
pub(crate) use source::Draft;
pub(crate) use survey::{sites, stage_of};

use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, Stop};
use crate::{Fault, Origin, reasons};

impl Pass<'_> {
    /// `since` is when the task's step began.
    pub(crate) fn task(&mut self, inputs: &Inputs, site: &TaskSite, since: Timestamp) -> Flow {
        let name = &site.task;
        let task = inputs.release.spec.task(name).ok_or_else(|| {
            Fault::new(
                reasons::UNKNOWN_TASK,
                format!("step {} names task {name}, which is not defined", site.step),
            )
            .hint(
                match kadenz_object::suggest(
                    name,
                    inputs.release.spec.tasks.iter().map(|it| &*it.name),
                ) {
                    Some(close) => format!("did you mean {close}?"),
                    None => "add it under `tasks`".into(),
                },
            )
            .at(Origin::Task(name.clone()))
        })?;
        let uninstalls =
            site.plan == plan_name::CLEANUP && task.spec.section == Some(HelmSection::Main);
        let flow = match task.kind.as_str() {
            task_kind::HELM if uninstalls => self.remove_chart_objects(),
            task_kind::HELM => self.apply_chart_task(inputs, site, task, since),
            task_kind::APPLY | task_kind::MANIFESTS => self.apply_task(inputs, site, task, since),
            task_kind::DELETE => self.delete_task(inputs, site, task),
            task_kind::TOGGLE => match inputs.switch(&task.spec.parameter) {
                Ok(true) => self.apply_task(inputs, site, task, since),
                Ok(false) => self.delete_task(inputs, site, task),
                Err(cause) => {
                    Err(Fault::new(reasons::TOGGLE, format!("task {name}: {cause}")).into())
                }
            },
            task_kind::PIPE => self.pipe_task(inputs, site, task),
            task_kind::KUDO_OPERATOR => self.child_task(inputs, site, task),
            task_kind::DUMMY if self.rehearsing() => Ok(()),
            task_kind::DUMMY if task.spec.want_err && task.spec.fatal => {
                Err(Fault::new(reasons::DUMMY, format!("task {name} asks for a fatal error"))
                    .into())
            }
            task_kind::DUMMY if task.spec.want_err => {
                Err(Stop::Retry(format!("task {name} asks for an error")))
            }
            task_kind::DUMMY if task.spec.done => Ok(()),
            task_kind::DUMMY => Err(self
                .wait(&Default::default(), format!("task {name} is a Dummy that is never done"))),
            other => Err(Fault::new(
                reasons::TASK_BUILD,
                format!("task {name} has the unknown kind {other:?}"),
            )
            .into()),
        };
        flow.map_err(|stop| match stop {
            Stop::Fatal(fault) => fault.at(Origin::Task(name.clone())).into(),
            other => other,
        })
    }
}
