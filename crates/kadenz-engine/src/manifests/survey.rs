//! Looks over all that a package would apply, without applying it.

use kadenz_api::{Task, TaskSite, task_kind};

use super::Renderer;
use super::manifest::Manifest;
use crate::fault::Fault;
use crate::inputs::Inputs;
use crate::plans::sites;
use crate::stop::{Flow, Stop, all};

/// What a task renders, or why it does not.
type Surveyed = Result<Vec<Manifest>, Fault>;

impl Renderer<'_, '_> {
    /// What each applying task renders now. A task that does not render gives its fault. A Toggle
    /// that is off counts only if `toggled_off`.
    pub(crate) fn survey(
        &mut self,
        inputs: &Inputs,
        toggled_off: bool,
    ) -> Flow<Vec<(TaskSite, Surveyed)>> {
        let applies = |(_, task): &(TaskSite, &Task)| match task.kind.as_str() {
            task_kind::TOGGLE => toggled_off || inputs.switch(&task.spec.parameter) == Ok(true),
            kind => [task_kind::APPLY, task_kind::MANIFESTS, task_kind::HELM].contains(&kind),
        };
        all(sites(&inputs.version.spec).into_iter().filter(applies).map(|(site, task)| match self
            .manifests(inputs, &site, task, false)
        {
            Ok(manifests) => Ok((site, Ok(manifests))),
            Err(Stop::Fatal(fault)) => Ok((site, Err(*fault))),
            Err(stop) => Err(stop),
        }))
    }
}
