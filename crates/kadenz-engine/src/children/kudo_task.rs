//! The KudoOperator task.

use kadenz_api::{
    ChildRecord, Instance, ObjectId, Step, Task, TaskSite, build, plan_name, task_kind,
};

use super::wanted::{self, Wanted, check_name};
use super::{policy, private, readiness};
use crate::fault::{Fault, reasons};
use crate::inputs::Inputs;
use crate::pass::{Pass, Subject};
use crate::plans::{sites, stage_of};
use crate::stop::{Flow, all};

pub(crate) fn child_id(parent: &Instance, task: &Task) -> ObjectId {
    let name = match task.spec.instance_name.as_str() {
        "" => format!("{}-{}", parent.name(), task.spec.package),
        name => name.into(),
    };
    ObjectId::instance(parent.namespace_name(), &name)
}

pub(crate) fn task_record(
    subject: &Subject,
    inputs: &Inputs,
    site: &TaskSite,
    task: &Task,
) -> ChildRecord {
    let id = child_id(subject.instance(), task);
    build!(ChildRecord {
        name: &*task.name,
        namespace: id.namespace,
        instance: id.name,
        operator: &*task.spec.package,
        task: true,
        stage: stage_of(&inputs.version.spec, site),
        incidental: !plan_name::is_lifecycle(&site.plan),
    })
}

pub(crate) fn child_task(pass: &mut Pass, inputs: &Inputs, site: &TaskSite, task: &Task) -> Flow {
    if task.spec.package.is_empty()
        || (task.spec.operator_version.is_empty() && task.spec.resolved.is_empty())
    {
        let message = format!("task {} needs a package and an operatorVersion", task.name);
        return Err(Fault::new(reasons::TASK_BUILD, message).into());
    }
    let record = task_record(&pass.subject, inputs, site, task);
    check_name(&record)?;
    let version = wanted::child_version(&pass.reads, inputs, &task.spec.version_name())?;
    let values = pass.parent().parameter_file(inputs, &task.spec.parameter_file, &record.id())?;
    let patches = task.spec.patches.clone();
    let wanted = Wanted {
        scope: Default::default(),
        is_layered: false,
        record,
        version,
        values,
        patches,
        policy: policy::hand_down(&pass.subject.spec().policy, &Default::default()),
        range: String::new(),
        timeout: String::new(),
    };
    readiness::ensure_child(pass, inputs, &wanted, None).map(drop)
}

/// A finished step still holds up what follows while one of its children is not ready.
pub(crate) fn recheck_children(
    pass: &mut Pass,
    inputs: &Inputs,
    site: &TaskSite,
    step: &Step,
) -> Flow {
    if pass.children.is_empty() {
        return Ok(());
    }
    let tasks = step.tasks.iter().filter_map(|name| inputs.version.spec.task(name));
    all(tasks.filter(|task| task.kind == task_kind::KUDO_OPERATOR).map(|task| {
        let record = pass.children.get(&child_id(pass.subject.instance(), task)).cloned();
        let mut site = site.clone();
        site.task = task.name.clone();
        record.map_or(Ok(()), |record| maintain(pass, inputs, &record, &site, task))
    }))
    .map(drop)
}

/// Between plans: the children that tasks made keep their specs, and count towards readiness.
pub(crate) fn maintain_task_children(pass: &mut Pass, inputs: &Inputs) -> Flow {
    let records = pass.children.select(|record| record.task && !record.incidental);
    let sites = if records.is_empty() { Vec::new() } else { sites(&inputs.version.spec) };
    let sites = sites.into_iter().filter(|(_, task)| task.kind == task_kind::KUDO_OPERATOR);
    let mut makers = std::collections::BTreeMap::new();
    for (site, task) in sites {
        makers.entry(child_id(pass.subject.instance(), task)).or_insert((site, task));
    }
    all(records.into_iter().filter_map(|record| {
        let (site, task) = makers.remove(&record.id())?;
        Some(maintain(pass, inputs, &record, &site, task))
    }))
    .map(drop)
}

fn maintain(
    pass: &mut Pass,
    inputs: &Inputs,
    record: &ChildRecord,
    site: &TaskSite,
    task: &Task,
) -> Flow {
    let live = pass.reads.instance(&record.namespace, &record.instance, true)?;
    match live.filter(|live| pass.subject.is_parent_of(live)) {
        Some(live) => {
            if !live.is_leaving() {
                pass.writes.new_lane();
                private::update_child(
                    &pass.subject,
                    &mut pass.writes,
                    &live,
                    Instance::clone(&live),
                )?;
            }
            if !pass.subject.is_running() {
                pass.children.note_turn(&pass.subject, &record.id(), live.metadata.generation);
            }
            readiness::judge_child(
                &pass.subject,
                &pass.writes,
                &mut pass.children,
                &mut pass.findings,
                record,
                &live,
                "",
            )
        }
        None if pass.subject.may_restore() => child_task(pass, inputs, site, task),
        None => {
            Err(readiness::note_missing_child(&mut pass.children, &mut pass.findings, &record.id()))
        }
    }
}
