//! Judges a live object, with the hints that only the cluster can give.

use kadenz_api::{HealthRule, ObjectId, TaskSite};

use super::{Desired, once};
use crate::inputs::Inputs;
use crate::object::health::{self, Health, Hints};
use crate::object::{self, builtin};
use crate::pass::{Flow, Pass, Stop, ask};
use crate::{Fault, Observed, Query, Target, reasons};

/// Whether an entry of `assumeReady` names the object. Its kind may have any case, and a group.
fn names(entry: &str, id: &ObjectId) -> bool {
    let (kind, name) = entry.split_once('/').unwrap_or((entry, &id.name));
    let (kind, group) = kind.split_once('.').unwrap_or((kind, &id.group));
    kind.eq_ignore_ascii_case(&id.kind) && group == id.group && name == id.name
}

impl Pass<'_> {
    /// Whether the object holds nothing up, whatever its status says.
    pub(super) fn is_taken_as_ready(&self, id: &ObjectId) -> bool {
        let assumed = &self.instance.spec.policy.assume_ready;
        self.rehearsing() || assumed.iter().any(|entry| names(entry, id))
    }

    pub(crate) fn health(
        &mut self,
        rules: &[HealthRule],
        target: &Target,
        live: &Observed,
    ) -> Flow<Health> {
        if self.is_taken_as_ready(&target.id) {
            return Ok(Health::Ready);
        }
        let mut hints = Hints { rules, ..Hints::default() };
        let has_spoken = live.value.pointer("/status/conditions/0").is_some();
        if !builtin::is_builtin(&target.id.group) && !has_spoken {
            let query = Query::HasConditions {
                api_version: target.api_version(),
                kind: target.id.kind.clone(),
            };
            hints.has_conditions = ask!(self, Flag, query)?;
        }
        let class = object::text(&live.value, "/spec/storageClassName");
        let unbound =
            target.id.is("", "PersistentVolumeClaim") && live.value["status"]["phase"] != "Bound";
        if unbound && !class.is_empty() {
            let id = ObjectId::new("storage.k8s.io", "StorageClass", "", class);
            hints.waits_for_consumer = match self.glance(&Target::new(id, "v1")) {
                Ok(class) => class.is_some_and(|class| {
                    class.value["volumeBindingMode"] == "WaitForFirstConsumer"
                }),
                // Rights in one namespace do not show classes. The claim's pod still has to start.
                Err(Stop::Retry(_)) => true,
                Err(stop) => return Err(stop),
            };
        }
        Ok(health::judge(&live.value, &hints))
    }

    pub(super) fn await_health(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        desired: &Desired,
        live: &Observed,
    ) -> Flow {
        let (id, rules) = (&desired.target.id, &inputs.release.spec.health);
        if self.defers_health(inputs, site, id) {
            return Ok(());
        }
        if self.turn(site, desired).is_some() {
            let health = if self.is_taken_as_ready(id) {
                Health::Ready
            } else {
                once::result(desired, live, rules)
            };
            return self.conclude_turn(site, desired, live.uid(), health);
        }
        match self.health(rules, &desired.target, live)? {
            Health::Ready => Ok(()),
            Health::Waiting(reason) => Err(self.wait(id, reason)),
            Health::Failed(reason) => {
                Err(Fault::new(reasons::FAILED_STATE, format!("{id} failed: {reason}")).into())
            }
        }
    }
}
