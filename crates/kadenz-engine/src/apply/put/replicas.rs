//! Leaves a workload's `replicas` to its autoscaler.

use kadenz_api::ObjectId;
use kadenz_object::{self as object, Observed, Target, fields};
use serde_json::Value;

use crate::apply::Applier;
use crate::inputs::Inputs;
use crate::manifests::{Desired, Renderer};
use crate::pass::{Inventory, Reads};
use crate::stop::{Flow, all};

const AUTOSCALER: &str = "HorizontalPodAutoscaler";
const API_VERSION: &str = "autoscaling/v2";

/// KEDA's ScaledObject names its target as a HorizontalPodAutoscaler does, but may omit the kind.
fn scales(autoscaler: &Value, workload: &ObjectId) -> bool {
    let target = &autoscaler["spec"]["scaleTargetRef"];
    target["name"] == *workload.name
        && target["kind"].as_str().unwrap_or("Deployment") == workload.kind
        && object::text(autoscaler, "/metadata/namespace") == workload.namespace
}

impl Applier<'_, '_> {
    /// Whether applying the object as it is rendered would undo an autoscaler's work.
    pub(super) fn is_autoscaled(
        &mut self,
        inputs: &Inputs,
        desired: &Desired,
        live: &Observed,
        siblings: &[Desired],
    ) -> Flow<bool> {
        let (id, wanted) = (&desired.target.id, desired.replicas());
        if id.namespace.is_empty() || live.replicas().is_none_or(|it| it == wanted.unwrap_or(1)) {
            return Ok(false);
        }
        // Once sent, the field is ours, and to leave it out would scale down to one.
        if wanted.is_none() && self.inventory.get(id).is_some_and(|entry| entry.carries_replicas) {
            return Ok(true);
        }
        let (present, may_list) = autoscalers(self.reads, self.inventory, id)?;
        // One of ours may be leaving with this run, and is pruned only at its end.
        let may_leave = |it: &ObjectId| {
            self.subject.is_running()
                && self.inventory.get(it).is_some_and(|entry| !entry.incidental)
        };
        if !present.iter().all(may_leave) {
            return Ok(true);
        }
        if !present.is_empty() {
            return renders_autoscaler(&mut self.renderer(), inputs, id, siblings);
        }
        match (wanted, may_list) {
            (Some(_), true) => Ok(false),
            // One may be arriving as `replicas` leaves, and the pods would be down to one by then.
            // In a tree it may be in another part, which this Instance does not see.
            (None, true) if self.subject.instance().parent().is_some() => Ok(true),
            (None, true) => renders_autoscaler(&mut self.renderer(), inputs, id, siblings),
            (None, false) => Ok(true),
            (Some(_), false) => Ok(self
                .reads
                .fresh(&desired.target)?
                .is_some_and(|whole| fields::is_scaled_by_a_controller(&whole.value))),
        }
    }
}

/// The workload's autoscalers, and whether that is all of them. An account that may not list
/// them knows only its own.
fn autoscalers(
    reads: &Reads,
    inventory: &Inventory,
    workload: &ObjectId,
) -> Flow<(Vec<ObjectId>, bool)> {
    let namespace = &workload.namespace;
    let may_list = reads.may_list(API_VERSION, AUTOSCALER, namespace);
    let known = if may_list {
        reads.list(API_VERSION, AUTOSCALER, namespace)?.to_vec()
    } else {
        let ours = inventory.entries().filter(|entry| entry.object.kind == AUTOSCALER);
        let ours: Vec<_> = ours.map(Target::of).collect();
        let lives = all(ours.iter().map(|target| reads.object(target)))?;
        lives.into_iter().flatten().map(|live| live.value.clone()).collect()
    };
    let found = known.iter().filter(|it| scales(it, workload)).map(object::id_of);
    Ok((found.collect(), may_list))
}

fn renders_autoscaler(
    renderer: &mut Renderer,
    inputs: &Inputs,
    workload: &ObjectId,
    siblings: &[Desired],
) -> Flow<bool> {
    let is_sibling = siblings.iter().any(|it| scales(&it.object, workload));
    if is_sibling || inputs.policy.renders_at_once {
        return Ok(is_sibling);
    }
    let tasks = renderer.survey(inputs, false)?;
    let mut manifests = tasks.iter().flat_map(|(_, manifests)| manifests).flatten();
    Ok(manifests.any(|manifest| scales(&manifest.object, workload)))
}
