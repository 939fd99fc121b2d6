//! The Pipe task: runs a pod, keeps the files that it wrote, and deletes it. Once in a plan run.

use kadenz_api::names::annotation;
use kadenz_api::{PipeEntry, Task, TaskSite};
use kadenz_object::{Target, pipe};
use serde_json::Value;

use super::Applier;
use crate::fault::{Fault, reasons};
use crate::inputs::Inputs;
use crate::manifests::{Desired, Manifest, Renderer, desired, manifest};
use crate::ownership;
use crate::pass::{Findings, Reads, Subject};
use crate::stop::{Flow, Retryable, all};

fn fault(task: &Task, cause: impl std::fmt::Display) -> Fault {
    Fault::new(reasons::PIPE, format!("task {}: {cause}", task.name))
}

impl Applier<'_, '_> {
    pub(crate) fn pipe_task(&mut self, inputs: &Inputs, site: &TaskSite, task: &Task) -> Flow {
        let pod = pipe_pod(&mut self.renderer(), inputs, site, task)?;
        let (namespace, instance, uid) =
            (self.subject.namespace(), self.subject.name(), self.subject.run_uid());
        let artifact = |entry: &PipeEntry| {
            Target::core(&entry.kind, namespace, &pipe::object_name(instance, site, &entry.key))
        };
        let artifacts: Vec<_> = task.spec.pipe.iter().map(artifact).collect();
        let kept = all(artifacts.iter().map(|target| {
            let noted =
                self.inventory.get(&target.id).is_some_and(|entry| entry.finished_in == uid);
            Ok(noted
                || self
                    .reads
                    .object(target)?
                    .is_some_and(|live| live.annotation(annotation::PLAN_UID) == Some(&uid)))
        }))?;
        let is_noted = |target: &Target| {
            self.inventory.get(&target.id).is_some_and(|entry| entry.finished_in == uid)
        };
        let pod_is_left = self.inventory.contains(&pod.target.id);
        if kept.contains(&false) || (pod_is_left && !artifacts.iter().all(is_noted)) {
            self.apply_all(inputs, site, std::slice::from_ref(&pod))?;
            let made = all(task.spec.pipe.iter().zip(&artifacts).map(|(entry, target)| {
                let object = fetch_artifact(self.reads, task, &pod.target, entry, &target.id.name)?;
                desire_core(self.subject, self.reads, self.findings, inputs, object, task)
            }))?;
            self.apply_all(inputs, site, &made)?;
            for target in &artifacts {
                self.inventory.change(&target.id, |entry| entry.finished_in = uid.clone());
            }
            self.subject.record_first();
        }
        // Another plan's artifacts have other names, and what that plan applied still mounts them.
        let of_this_plan = self.inventory.entries().filter(|entry| entry.site.plan == site.plan);
        let of_this_plan: Vec<_> = of_this_plan.map(|entry| entry.object.clone()).collect();
        self.inventory.disclaim(&task.name, |id| {
            of_this_plan.contains(id) && artifacts.iter().all(|target| target.id != *id)
        });
        if let Some(live) = self
            .reads
            .object(&pod.target)?
            .filter(|live| ownership::owner(self.subject, &pod.target.id, live).is_ours())
        {
            self.writes.start_deleting(&pod.target, &live, false)?;
        }
        self.inventory.remove(&pod.target.id);
        Ok(())
    }
}

fn pipe_pod(
    renderer: &mut Renderer,
    inputs: &Inputs,
    site: &TaskSite,
    task: &Task,
) -> Flow<Desired> {
    if task.spec.pod.is_empty() || task.spec.pipe.is_empty() {
        return Err(Fault::new(
            reasons::TASK_BUILD,
            format!("task {} needs a pod and files to keep", task.name),
        )
        .into());
    }
    let rendered = renderer.render_template(inputs, site, &task.spec.pod)?;
    let [pod] = &rendered[..] else {
        return Err(fault(task, "its pod template must hold exactly one Pod").into());
    };
    let name = pipe::object_name(renderer.subject.name(), site, "pipepod");
    let pod = pipe::pod(pod.clone(), &name, &task.spec.pipe).map_err(|cause| fault(task, cause))?;
    desire_core(renderer.subject, renderer.reads, renderer.findings, inputs, pod, task)
}

fn desire_core(
    subject: &Subject,
    reads: &Reads,
    findings: &mut Findings,
    inputs: &Inputs,
    mut object: Value,
    task: &Task,
) -> Flow<Desired> {
    manifest::default_namespace(subject, &mut object, false);
    findings.hide_data(&object);
    let desired = desired::desire(subject, reads, inputs, &Manifest::bare(object))?;
    Ok(desired.ok_or_else(|| fault(task, "its pod must have the apiVersion v1"))?)
}

fn fetch_artifact(
    reads: &Reads,
    task: &Task,
    pod: &Target,
    entry: &PipeEntry,
    name: &str,
) -> Flow<Value> {
    let content =
        reads.pipe_file(&pod.id, pipe::file_of(entry))?.map_err(|cause| fault(task, cause))?;
    pipe::artifact(entry, name, &content).map_err(|cause| Retryable::Artifact(cause).into())
}
