//! Carries out a rehearsal's writes in its overlay, and notes them in its report.

use std::collections::BTreeMap;
use std::sync::Arc;

use kadenz_api::names::annotation::PRUNE;
use kadenz_api::{Instance, ObjectId, Request};
use kadenz_object::{Observed, PublishedVersion, Target, fields, is_config};
use serde_json::{Value, json};

use super::Rehearsal;
use super::overlay::{REHEARSED, View};
use super::report::{Change, Depth, Effect};
use crate::decision::{Action, Stored, Write};
use crate::world::{Answer, Outcome, Query, UNKNOWN, World};

/// What a round's writes are about, as the round saw it.
#[derive(Default)]
pub(super) struct Before {
    objects: BTreeMap<ObjectId, Arc<Observed>>,
    /// The ConfigMaps and Secrets among them, with their data.
    configs: BTreeMap<ObjectId, Arc<Observed>>,
    instances: BTreeMap<ObjectId, Arc<Instance>>,
    /// The name that a copied OperatorVersion would get, by its old name and its new namespace.
    copies: BTreeMap<(String, String), String>,
}

impl Rehearsal {
    pub(super) fn look_before(&self, view: &View, actions: &[Action]) -> Before {
        let mut before = Before::default();
        let version = |namespace: &str, name: &str| match view
            .answer(&Query::OperatorVersion { namespace: namespace.into(), name: name.into() })
        {
            Some(Answer::OperatorVersion(found)) => found,
            _ => None,
        };
        for action in actions {
            match &action.write {
                Write::Patch { target: Target { id, .. }, .. } if id.is_instance() => {
                    let query = |sure| Query::Instance {
                        namespace: id.namespace.clone(),
                        name: id.name.clone(),
                        sure,
                    };
                    if let Some(Answer::Instance(Some(live))) =
                        view.answer(&query(true)).or_else(|| view.answer(&query(false)))
                    {
                        before.instances.insert(id.clone(), live);
                    }
                }
                Write::Apply { target, .. } | Write::Patch { target, .. } => {
                    if let Some(Answer::Object(Some(live))) =
                        view.answer(&Query::Object(target.clone()))
                    {
                        before.objects.insert(target.id.clone(), live);
                    }
                    if is_config(&target.id)
                        && let Some(Answer::Object(Some(whole))) =
                            view.answer(&Query::Fresh(target.clone()))
                    {
                        before.configs.insert(target.id.clone(), whole);
                    }
                }
                Write::CopyOperatorVersion { namespace, name, to } => {
                    let names = version(namespace, name)
                        .map(|original| PublishedVersion::names(&original.spec));
                    let free = names.into_iter().flatten().find(|name| version(to, name).is_none());
                    before.copies.extend(free.map(|free| ((name.clone(), to.clone()), free)));
                }
                _ => {}
            }
        }
        before
    }

    /// Gives the Instances that now have work to do.
    pub(super) fn apply_all(
        &mut self,
        instance: &Instance,
        actions: Vec<Action>,
        before: &Before,
    ) -> Vec<ObjectId> {
        let mut woken = Vec::new();
        for action in actions {
            let outcome = self.apply(instance, action.write, before, &mut woken);
            self.outcomes.insert(action.id, outcome);
        }
        woken
    }

    fn apply(
        &mut self,
        instance: &Instance,
        write: Write,
        before: &Before,
        woken: &mut Vec<ObjectId>,
    ) -> Outcome {
        match write {
            Write::Create { target, object } => {
                self.write_child(instance, target, None, object, woken)
            }
            Write::Patch { target, patch } if target.id.is_instance() => {
                let live = before.instances.get(&target.id);
                let mut object = json!(live);
                json_patch::merge(&mut object, &patch);
                self.write_child(instance, target, live, object, woken);
            }
            Write::Apply { target, object, lenient, .. } => {
                let live = before.objects.get(&target.id);
                // Keys that others added stay, and count towards the restart of pods.
                let managed = before.configs.get(&target.id).map(|whole| &whole.value);
                let mut value =
                    match managed.filter(|it| it["metadata"]["managedFields"].is_array()) {
                        Some(whole) => fields::predict(&object, whole),
                        // Only a comparison of two definitions would read a CRD's schemas.
                        None if self.overlay.depth == Depth::Check => Value::clone(&object),
                        None => object.clone().into_whole(),
                    };
                value["metadata"]["uid"] = live.map_or(REHEARSED, |live| live.uid()).into();
                let exists = live.is_some_and(|live| live.uid() != REHEARSED);
                let replaces = self
                    .effect_on(&target.id)
                    .is_some_and(|it| matches!(it, Effect::Delete | Effect::Replace { .. }));
                let effect = if replaces {
                    Effect::Replace { object }
                } else {
                    Effect::Write { object, lenient, exists }
                };
                self.note(instance, target.clone(), effect);
                return self.put(target.id, value);
            }
            Write::Patch { target, patch } => {
                let mut value = before
                    .objects
                    .get(&target.id)
                    .map(|live| live.value.clone())
                    .unwrap_or_default();
                json_patch::merge(&mut value, &patch);
                let fingerprint = before
                    .objects
                    .get(&target.id)
                    .map(|live| live.fingerprint.clone())
                    .unwrap_or_default();
                let patched = Arc::new(Observed { fingerprint, ..Observed::whole(value) });
                self.overlay.objects.insert(target.id, Some(patched.clone()));
                return Outcome::Written(patched);
            }
            Write::Delete { target, .. } | Write::MakeRoom { target, .. } => {
                self.overlay.objects.insert(target.id.clone(), None);
                // A hook or a Pipe's pod that comes and goes is shown as it came.
                if !matches!(self.effect_on(&target.id), Some(Effect::Write { exists: false, .. }))
                {
                    self.note(instance, target, Effect::Delete);
                }
            }
            Write::Store { namespace, name, content: Stored::Values(values), .. } => {
                self.overlay.store_values(&namespace, &name, &values);
            }
            Write::CopyOperatorVersion { namespace, name, to } => {
                if let Some(copy) = before.copies.get(&(name.clone(), to.clone())) {
                    self.overlay.copies.get_mut().insert((to, copy.clone()), (namespace, name));
                }
            }
            Write::Finish { namespace_uid } => {
                let target = Target::instance(instance.namespace_name(), instance.name());
                self.overlay.instances.insert(target.id.clone(), None);
                self.note_retained(instance);
                self.note(instance, target, Effect::Delete);
                if namespace_uid.is_some() {
                    self.note(
                        instance,
                        Target::core("Namespace", "", instance.namespace_name()),
                        Effect::Delete,
                    );
                }
            }
            Write::Store { .. } | Write::Forget { .. } | Write::Collect { .. } | Write::Hold => {}
            Write::Bequeath { .. } | Write::Mark(_) | Write::ChangeSpec(_) => {}
        }
        Outcome::Done
    }

    fn put(&mut self, id: ObjectId, value: Value) -> Outcome {
        self.overlay.redactor.get_mut().add_object(&value);
        let written = Arc::new(Observed::whole(value));
        self.overlay.objects.insert(id, Some(written.clone()));
        Outcome::Written(written)
    }

    fn write_child(
        &mut self,
        parent: &Instance,
        target: Target,
        live: Option<&Arc<Instance>>,
        object: Value,
        woken: &mut Vec<ObjectId>,
    ) {
        let Ok(mut child) = serde_json::from_value::<Instance>(object) else { return };
        child.metadata.uid.get_or_insert_with(|| REHEARSED.into());
        let lasting = |it: &Instance| {
            let mut spec = it.spec.clone();
            spec.request = Request::default();
            spec
        };
        if live.is_none_or(|live| live.spec != child.spec) {
            child.metadata.generation = Some(child.metadata.generation.unwrap_or_default() + 1);
            let is_it = |it: &Instance| {
                it.namespace_name() == target.id.namespace && it.name() == target.id.name
            };
            self.report.faults.retain(|(instance, _)| !is_it(instance));
            woken.push(target.id.clone());
        }
        if live.is_some_and(|it| it.annotation(PRUNE) != child.annotation(PRUNE)) {
            woken.push(target.id.clone());
        }
        if live.is_none_or(|live| lasting(live) != lasting(&child)) {
            let exists = child.metadata.uid.as_deref() != Some(REHEARSED);
            self.note(
                parent,
                target.clone(),
                Effect::Write { object: json!(child).into(), lenient: false, exists },
            );
        }
        self.overlay.instances.insert(target.id, Some(Arc::new(child)));
    }

    fn effect_on(&self, id: &ObjectId) -> Option<&Effect> {
        Some(&self.report.changes.get(*self.changed.get(id)?)?.effect)
    }

    /// The last effect on an object stands, in the place of the first.
    fn note(&mut self, instance: &Instance, target: Target, effect: Effect) {
        let id = target.id.clone();
        let inventory = instance.status.as_ref().map_or(&[][..], |status| &status.inventory);
        let entry = inventory
            .binary_search_by(|entry| entry.object.cmp(&id))
            .ok()
            .and_then(|at| inventory.get(at));
        let guessed = match &effect {
            Effect::Write { object, .. } | Effect::Replace { object } => {
                let invented =
                    self.overlay.invented.borrow().contains(&(id.kind.clone(), id.name.clone()));
                invented || object.mentions(UNKNOWN)
            }
            _ => false,
        };
        let (site, instance) = (entry.map(|entry| entry.site.clone()), instance.id());
        let change = Change { instance, target, site: site.unwrap_or_default(), effect, guessed };
        let place = *self.changed.entry(id).or_insert(self.report.changes.len());
        match self.report.changes.get_mut(place) {
            Some(earlier) => *earlier = change,
            None => self.report.changes.push(change),
        }
    }

    pub(super) fn note_if_new(&mut self, instance: &Instance, target: Target, effect: Effect) {
        if !self.changed.contains_key(&target.id) {
            self.note(instance, target, effect);
        }
    }

    pub(super) fn note_retained(&mut self, instance: &Instance) {
        for id in instance.status.iter().flat_map(|status| &status.retained) {
            self.note_if_new(instance, Target::new(id.clone(), "v1"), Effect::Skipped);
        }
    }
}
