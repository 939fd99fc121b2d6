//! Tasks. Each is run on every pass until its step is done, so each must be safe to run again.

use jiff::Timestamp;
use kadenz_api::{HelmSection, TaskSite, plan_name, task_kind};

use super::delete;
use crate::children::kudo_task;
use crate::fault::{Fault, Origin, reasons};
use crate::inputs::Inputs;
use crate::pass::Pass;
use crate::stop::{Flow, Retryable, Stop};

/// `since` is when the task's step began.
pub(super) fn run_task(
    pass: &mut Pass,
    inputs: &Inputs,
    site: &TaskSite,
    since: Timestamp,
) -> Flow {
    let name = &site.task;
    let task = inputs.version.spec.task(name).ok_or_else(|| {
        Fault::new(
            reasons::UNKNOWN_TASK,
            format!("step {} names task {name}, which is not defined", site.step),
        )
        .hint(
            match kadenz_object::suggest(name, inputs.version.spec.tasks.iter().map(|it| &*it.name))
            {
                Some(close) => format!("did you mean {close}?"),
                None => "add it under `tasks`".into(),
            },
        )
        .at(Origin::Task(name.clone()))
    })?;
    let uninstalls =
        site.plan == plan_name::CLEANUP && task.spec.section == Some(HelmSection::Main);
    let flow = match task.kind.as_str() {
        task_kind::HELM if uninstalls => delete::remove_chart_objects(pass),
        task_kind::HELM => pass.applier().apply_chart_task(inputs, site, task, since),
        task_kind::APPLY | task_kind::MANIFESTS => {
            pass.applier().apply_task(inputs, site, task, since)
        }
        task_kind::DELETE => delete::delete_task(pass, inputs, site, task),
        task_kind::TOGGLE => match inputs.switch(&task.spec.parameter) {
            Ok(true) => pass.applier().apply_task(inputs, site, task, since),
            Ok(false) => delete::delete_task(pass, inputs, site, task),
            Err(cause) => Err(Fault::new(reasons::TOGGLE, format!("task {name}: {cause}")).into()),
        },
        task_kind::PIPE => pass.applier().pipe_task(inputs, site, task),
        task_kind::KUDO_OPERATOR => kudo_task::child_task(pass, inputs, site, task),
        task_kind::DUMMY if !pass.subject.driver().sees_controllers => Ok(()),
        task_kind::DUMMY if task.spec.want_err && task.spec.fatal => {
            Err(Fault::new(reasons::DUMMY, format!("task {name} asks for a fatal error")).into())
        }
        task_kind::DUMMY if task.spec.want_err => {
            Err(Retryable::Dummy { task: name.clone() }.into())
        }
        task_kind::DUMMY if task.spec.done => Ok(()),
        task_kind::DUMMY => Err(pass
            .findings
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
