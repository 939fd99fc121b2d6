//! Restarts a workload when a ConfigMap or Secret that its pods read has changed, and only then.
//!
//! The workload's own metadata lists a digest of each. Its pod template changes only when one of
//! those digests does, so neither a first apply nor a takeover touches it. In a KUDO package,
//! KUDO's dependency hash does this job for the references that it covers.

use std::collections::BTreeMap;

use kadenz_api::names::annotation;
use kadenz_api::{InventoryEntry, ObjectId};
use kadenz_object::{self as object, Observed, Target, hash, is_secret, pods};
use serde_json::{Value, json};

use super::Applier;
use crate::action_id::ActionId;
use crate::decision::Write;
use crate::inputs::Inputs;
use crate::manifests::Desired;
use crate::pass::{Inventory, Reads, Subject, Writes};
use crate::policy::ConfigRestarts;
use crate::stop::{Flow, Stop, all};
use crate::world::Outcome;

/// Digests by `Kind/name`.
type Digests = BTreeMap<String, String>;

/// The annotations that tie a workload to its configuration.
#[derive(Debug, Default)]
pub(super) struct ConfigMarks {
    /// On the workload; empty if it has none.
    pub config: String,
    /// On its pod template.
    template: Vec<(&'static str, String)>,
}

impl ConfigMarks {
    /// Those that the workload has, so that nothing restarts.
    fn kept(live: Option<&Observed>) -> Self {
        let Some(live) = live else { return Self::default() };
        let kept = |key| Some((key, on_template(live, key)?.to_owned()));
        let keys = [annotation::RESTART, annotation::DEPENDENCIES_HASH];
        Self {
            config: live.annotation(annotation::CONFIG).unwrap_or_default().into(),
            template: keys.into_iter().filter_map(kept).collect(),
        }
    }

    pub fn put_on(&self, workload: &mut Value) {
        if !self.config.is_empty() {
            object::set_annotation(workload, annotation::CONFIG, &self.config);
        }
        if let Some(template) = pods::template_mut(workload) {
            self.template
                .iter()
                .for_each(|(key, value)| object::set_annotation(template, key, value));
        }
    }

    pub fn are_on(&self, live: &Observed) -> bool {
        live.annotation(annotation::CONFIG).unwrap_or_default() == self.config
            && self.template.iter().all(|(key, value)| on_template(live, key) == Some(value))
    }
}

/// The configuration whose change restarts this object's pods.
pub(super) fn restarts_for(object: &Value) -> Vec<ObjectId> {
    let id = object::id_of(object);
    let rolls = id.group == "apps"
        && ["Deployment", "StatefulSet", "DaemonSet"].contains(&id.kind.as_str());
    if rolls { pods::config_references(object) } else { Vec::new() }
}

fn on_template<'a>(live: &'a Observed, key: &str) -> Option<&'a str> {
    object::annotation(pods::template(&live.value)?, key)
}

fn label_of(id: &ObjectId) -> String {
    format!("{}/{}", id.kind, id.name)
}

fn recorded(live: Option<&Observed>) -> Digests {
    let text = live.and_then(|live| live.annotation(annotation::CONFIG));
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

fn to_text(digests: &Digests) -> String {
    if digests.is_empty() { String::new() } else { json!(digests).to_string() }
}

/// Something that appears, or goes away, has not changed: pods cannot start without what they need.
fn has_changed(old: &Digests, new: &Digests, id: &ObjectId) -> bool {
    old.get(&label_of(id)).zip(new.get(&label_of(id))).is_some_and(|(old, new)| old != new)
}

impl Applier<'_, '_> {
    pub(super) fn config_marks(
        &mut self,
        inputs: &Inputs,
        desired: &Desired,
        live: Option<&Observed>,
        siblings: &[Desired],
    ) -> Flow<ConfigMarks> {
        let workloads = live.map(|live| &live.value).into_iter().chain([&*desired.object]);
        if !restarts(self.subject, workloads) {
            return Ok(ConfigMarks::kept(live));
        }
        let (uses, old) = (restarts_for(&desired.object), recorded(live));
        let mut foreseen = Vec::new();
        for sibling in siblings.iter().filter(|it| uses.contains(&it.target.id)) {
            foreseen.extend(is_foreseen(self.reads, inputs, sibling, &old)?.then_some(sibling));
        }
        // What is being written would be hashed as it was, and the pods would start twice.
        let is_foreseen = |id: &ObjectId| foreseen.iter().any(|it| it.target.id == *id);
        if uses.iter().any(|id| !is_foreseen(id) && self.writes.is_applying(id)) {
            return Err(Stop::Wait);
        }

        let new = digests(self.reads, self.inventory, &uses, &old, &foreseen)?;
        let by_kudo = if inputs.policy.config_restarts == ConfigRestarts::InPlans {
            pods::kudo_references(&desired.object)
        } else {
            Vec::new()
        };
        let mut stamps = ConfigMarks { config: to_text(&new), template: Vec::new() };
        if uses.iter().any(|id| !by_kudo.contains(id) && has_changed(&old, &new, id)) {
            stamps.template.push((annotation::RESTART, hash::short(None, &new)));
        } else if let Some(kept) = live.and_then(|live| on_template(live, annotation::RESTART)) {
            stamps.template.push((annotation::RESTART, kept.into()));
        }
        if !by_kudo.is_empty() {
            // KUDO's hash depends on the form that it is taken from, so it is taken only on a change.
            let unchanged = !old.is_empty()
                && by_kudo.iter().all(|id| old.get(&label_of(id)) == new.get(&label_of(id)));
            let kept = live
                .and_then(|live| on_template(live, annotation::DEPENDENCIES_HASH))
                .filter(|_| unchanged);
            let hash = match kept {
                Some(kept) => kept.into(),
                None => kudo_hash(self.reads, &by_kudo, siblings)?,
            };
            stamps.template.push((annotation::DEPENDENCIES_HASH, hash));
        }
        Ok(stamps)
    }
}

fn kudo_hash(reads: &Reads, references: &[ObjectId], siblings: &[Desired]) -> Flow<String> {
    let objects =
        all(references.iter().map(|id| match siblings.iter().find(|it| it.target.id == *id) {
            Some(sibling) => Ok(sibling.untidied.clone()),
            None => {
                Ok(reads.content(&Target::new(id.clone(), "v1"))?.map(|live| live.value.clone()))
            }
        }))?;
    Ok(pods::kudo_hash(&objects.iter().map(Option::as_ref).collect::<Vec<_>>()))
}

/// Whether the policy and each of these forms of a workload let its pods be restarted.
fn restarts<'v>(subject: &Subject, forms: impl IntoIterator<Item = &'v Value>) -> bool {
    let opts_out =
        |form| object::annotation(form, annotation::RESTART_ON_CONFIG_CHANGE) == Some("false");
    subject.spec().policy.restart_on_config_change != Some(false)
        && !forms.into_iter().any(opts_out)
}

/// What is absent keeps its `old` digest. `foreseen` are objects that count as they are rendered.
fn digests(
    reads: &Reads,
    inventory: &Inventory,
    uses: &[ObjectId],
    old: &Digests,
    foreseen: &[&Desired],
) -> Flow<Digests> {
    let digests = all(uses.iter().map(|id| {
        let target = Target::new(id.clone(), "v1");
        let content = match foreseen.iter().find(|it| it.target.id == *id) {
            Some(sibling) => Some(pods::content_digest(&sibling.object)),
            None if inventory.contains(id) => {
                reads.object(&target)?.map(|live| live.content.clone())
            }
            None => reads.content(&target)?.map(|live| live.content.clone()),
        };
        let digest = match content {
            Some(content) => shorten_digest(reads, id, &content)?,
            None => old.get(&label_of(id)).cloned(),
        };
        Ok(digest.map(|digest| (label_of(id), digest)))
    }))?;
    Ok(digests.into_iter().flatten().collect())
}

/// Whether configuration in the workload's own task counts as it is rendered. One that exists
/// and has changed is read once it is written instead, since others may have added to it.
fn is_foreseen(reads: &Reads, inputs: &Inputs, sibling: &Desired, old: &Digests) -> Flow<bool> {
    let id = &sibling.target.id;
    let rendered = shorten_digest(reads, id, &pods::content_digest(&sibling.object))?;
    let may_come_later = !inputs.policy.orders_kinds;
    Ok(may_come_later
        || rendered.as_ref() == old.get(&label_of(id))
        || reads.object(&sibling.target)?.is_none())
}

fn shorten_digest(reads: &Reads, id: &ObjectId, content: &str) -> Flow<Option<String>> {
    if content.is_empty() {
        return Ok(None);
    }
    let key = if is_secret(id) { Some(reads.key()?) } else { None };
    Ok(Some(hash::short(key.as_ref().map(|key| key.as_slice()), &content)))
}

/// The value of the workload's annotation, for the configuration as it is now.
pub(crate) fn current_config(
    reads: &Reads,
    inventory: &Inventory,
    workload: &Value,
) -> Flow<Option<String>> {
    let text = to_text(&digests(reads, inventory, &restarts_for(workload), &Digests::new(), &[])?);
    Ok((!text.is_empty()).then_some(text))
}

/// Between plans: follows configuration that someone else, or a later step, changed.
pub(super) fn refresh_config(
    subject: &Subject,
    reads: &Reads,
    writes: &mut Writes,
    inventory: &mut Inventory,
    entry: &InventoryEntry,
    live: &Observed,
) -> Flow {
    if !restarts(subject, [&live.value]) {
        return Ok(());
    }
    let old = recorded(Some(live));
    let new = digests(reads, inventory, &entry.uses, &old, &[])?;
    let config = to_text(&new);
    let action = ActionId::Restart { workload: entry.object.clone(), config: config.clone() };
    if let Some(Outcome::Written(written)) = writes.outcome(&action) {
        inventory.change(&entry.object, |entry| {
            entry.fingerprint = written.fingerprint.clone();
            entry.written = written.resource_version().into();
        });
    }
    if old == new {
        return Ok(());
    }
    let metadata = json!({"resourceVersion": live.resource_version(), "annotations": {annotation::CONFIG: config}});
    let mut patch = json!({"metadata": metadata});
    if entry.uses.iter().any(|id| has_changed(&old, &new, id)) {
        patch["spec"] = json!({"template": {"metadata": {"annotations": {annotation::RESTART: hash::short(None, &new)}}}});
    }
    writes.new_lane();
    writes.perform(action, Write::Patch { target: Target::of(entry), patch })
}
