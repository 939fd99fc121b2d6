//! The KudoOperator task.

use kadenz_api::{
    ChildRecord, Instance, ObjectId, Step, Task, TaskSite, build, plan_name, task_kind,
};

use super::Wanted;
use super::wanted::check_name;
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, all};
use crate::task::stage_of;
use crate::{Fault, reasons};

pub(crate) fn child_id(parent: &Instance, task: &Task) -> ObjectId {
    let name = match task.spec.instance_name.as_str() {
        "" => format!("{}-{}", parent.name(), task.spec.package),
        name => name.into(),
    };
    ObjectId::instance(parent.namespace_name(), &name)
}

impl Pass<'_> {
    pub(crate) fn task_record(&self, inputs: &Inputs, site: &TaskSite, task: &Task) -> ChildRecord {
        let id = child_id(self.instance, task);
        build!(ChildRecord {
            name: &*task.name,
            namespace: id.namespace,
            instance: id.name,
            operator: &*task.spec.package,
            task: true,
            stage: stage_of(&inputs.release.spec, site),
            incidental: !plan_name::is_lifecycle(&site.plan),
        })
    }

    pub(crate) fn child_task(&mut self, inputs: &Inputs, site: &TaskSite, task: &Task) -> Flow {
        if task.spec.package.is_empty()
            || (task.spec.operator_version.is_empty() && task.spec.resolved.is_empty())
        {
            let message = format!("task {} needs a package and an operatorVersion", task.name);
            return Err(Fault::new(reasons::TASK_BUILD, message).into());
        }
        let record = self.task_record(inputs, site, task);
        check_name(&record)?;
        let release = self.child_release(inputs, &task.spec.version_name())?;
        let values = self.parameter_file(inputs, &task.spec.parameter_file, &record.id())?;
        let patches = task.spec.patches.clone();
        let wanted = Wanted {
            record,
            release,
            values,
            patches,
            policy: super::policy::hand_down(&self.instance.spec.policy, &Default::default()),
            range: String::new(),
            timeout: String::new(),
        };
        self.ensure_child(inputs, &wanted, None).map(drop)
    }

    /// A finished step still holds up what follows while one of its children is not ready.
    pub(crate) fn recheck_children(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        step: &Step,
    ) -> Flow {
        if self.children.is_empty() {
            return Ok(());
        }
        let tasks = step.tasks.iter().filter_map(|name| inputs.release.spec.task(name));
        all(tasks.filter(|task| task.kind == task_kind::KUDO_OPERATOR).map(|task| {
            let record = self.children.get(&child_id(self.instance, task)).cloned();
            let mut site = site.clone();
            site.task = task.name.clone();
            record.map_or(Ok(()), |record| self.tend(inputs, &record, &site, task))
        }))
        .map(drop)
    }

    /// Between plans: the children that tasks made keep their specs, and count towards readiness.
    pub(crate) fn tend_task_children(&mut self, inputs: &Inputs) -> Flow {
        let records = self.children.select(|record| record.task && !record.incidental);
        let sites =
            if records.is_empty() { Vec::new() } else { crate::task::sites(&inputs.release.spec) };
        let sites = sites.into_iter().filter(|(_, task)| task.kind == task_kind::KUDO_OPERATOR);
        let mut makers = std::collections::BTreeMap::new();
        for (site, task) in sites {
            makers.entry(child_id(self.instance, task)).or_insert((site, task));
        }
        all(records.into_iter().filter_map(|record| {
            let (site, task) = makers.remove(&record.id())?;
            Some(self.tend(inputs, &record, &site, task))
        }))
        .map(drop)
    }

    fn tend(
        &mut self,
        inputs: &Inputs,
        record: &ChildRecord,
        site: &TaskSite,
        task: &Task,
    ) -> Flow {
        let live = self.other(&record.namespace, &record.instance, true)?;
        match live.filter(|live| self.is_parent_of(live)) {
            Some(live) => {
                if !live.is_leaving() {
                    self.new_lane();
                    self.steer(&live, Instance::clone(&live))?;
                }
                if !self.is_running() {
                    self.note_turn(&record.id(), live.metadata.generation);
                }
                self.judge_child(record, &live, "")
            }
            None if self.may_restore() => self.child_task(inputs, site, task),
            None => Err(self.misses(&record.id())),
        }
    }
}
