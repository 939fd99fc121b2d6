//! The Pipe task: runs a pod, keeps the files that it wrote, and deletes it. Once in a plan run.

use kadenz_api::names::annotation;
use kadenz_api::{PipeEntry, Task, TaskSite};
use kadenz_object::{Target, pipe};
use serde_json::Value;

use super::{Desired, Draft};
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, Stop, all, ask};
use crate::{Fault, Query, reasons};

fn fault(task: &Task, cause: impl std::fmt::Display) -> Fault {
    Fault::new(reasons::PIPE, format!("task {}: {cause}", task.name))
}

impl Pass<'_> {
    pub(super) fn pipe_task(&mut self, inputs: &Inputs, site: &TaskSite, task: &Task) -> Flow {
        let pod = self.pipe_pod(inputs, site, task)?;
        let (namespace, instance, uid) = (self.namespace(), self.name(), self.run_uid());
        let artifact = |entry: &PipeEntry| {
            Target::core(&entry.kind, namespace, &pipe::object_name(instance, site, &entry.key))
        };
        let artifacts: Vec<_> = task.spec.pipe.iter().map(artifact).collect();
        let kept = all(artifacts.iter().map(|target| {
            let noted =
                self.inventory.get(&target.id).is_some_and(|entry| entry.finished_in == uid);
            Ok(noted
                || self
                    .object(target)?
                    .is_some_and(|live| live.annotation(annotation::PLAN_UID) == Some(&uid)))
        }))?;
        let is_noted = |target: &Target| {
            self.inventory.get(&target.id).is_some_and(|entry| entry.finished_in == uid)
        };
        let pod_is_left = self.inventory.contains_key(&pod.target.id);
        if kept.contains(&false) || (pod_is_left && !artifacts.iter().all(is_noted)) {
            self.apply_all(inputs, site, std::slice::from_ref(&pod))?;
            let made = all(task.spec.pipe.iter().zip(&artifacts).map(|(entry, target)| {
                let object = self.fetch_artifact(task, &pod.target, entry, &target.id.name)?;
                self.desire_core(inputs, object, task)
            }))?;
            self.apply_all(inputs, site, &made)?;
            for target in &artifacts {
                self.inventory
                    .entry(target.id.clone())
                    .and_modify(|entry| entry.finished_in = uid.clone());
            }
            self.record();
        }
        // Another plan's artifacts have other names, and what that plan applied still mounts them.
        let of_this_plan = self.inventory.values().filter(|entry| entry.site.plan == site.plan);
        let of_this_plan: Vec<_> = of_this_plan.map(|entry| entry.object.clone()).collect();
        self.disclaim(&task.name, |id| {
            of_this_plan.contains(id) && artifacts.iter().all(|target| target.id != *id)
        });
        if let Some(live) =
            self.object(&pod.target)?.filter(|live| self.owner(&pod.target.id, live).is_ours())
        {
            self.start_deleting(&pod.target, &live, false)?;
        }
        self.inventory.remove(&pod.target.id);
        Ok(())
    }

    fn pipe_pod(&mut self, inputs: &Inputs, site: &TaskSite, task: &Task) -> Flow<Desired> {
        if task.spec.pod.is_empty() || task.spec.pipe.is_empty() {
            return Err(Fault::new(
                reasons::TASK_BUILD,
                format!("task {} needs a pod and files to keep", task.name),
            )
            .into());
        }
        let rendered = self.render_template(inputs, site, &task.spec.pod)?;
        let [pod] = &rendered[..] else {
            return Err(fault(task, "its pod template must hold exactly one Pod").into());
        };
        let name = pipe::object_name(self.name(), site, "pipepod");
        let pod =
            pipe::pod(pod.clone(), &name, &task.spec.pipe).map_err(|cause| fault(task, cause))?;
        self.desire_core(inputs, pod, task)
    }

    fn desire_core(&mut self, inputs: &Inputs, mut object: Value, task: &Task) -> Flow<Desired> {
        self.default_namespace(&mut object, kadenz_api::Dialect::Kudo);
        self.redactor.add_object(&object);
        let desired = self.desire(inputs, &Draft { object, ..Draft::default() })?;
        Ok(desired.ok_or_else(|| fault(task, "its pod must have the apiVersion v1"))?)
    }

    fn fetch_artifact(
        &mut self,
        task: &Task,
        pod: &Target,
        entry: &PipeEntry,
        name: &str,
    ) -> Flow<Value> {
        let query = Query::File {
            namespace: pod.id.namespace.clone(),
            pod: pod.id.name.clone(),
            container: pipe::WAITER.into(),
            path: pipe::file_of(entry).into(),
            limit: pipe::MAX_FILE,
        };
        let content = ask!(self, File, query)?.map_err(|cause| fault(task, cause))?;
        pipe::artifact(entry, name, &content).map_err(Stop::Retry)
    }
}
