//! What a parent wants of a child, and what must exist before the child can: its namespace,
//! its release and its secret values.

use std::collections::BTreeMap;
use std::sync::Arc;

use kadenz_api::names::{self, label};
use kadenz_api::{
    ChildRecord, ChildState, Instance, InstanceSpec, KeyReference, ObjectId, ObjectReference,
    ParameterSource, Patch, Policy, Request, build, reason,
};
use kadenz_object::{PublishedVersion, Target, hash};
use serde_json::{Value, json};

use super::policy;
use crate::accept::missing_release;
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, Stop};
use crate::values::{self, Values};
use crate::{Continuity, Fault, Lineage, Source, Stored, Write};

pub(super) struct Wanted {
    pub record: ChildRecord,
    /// In the parent's release's namespace.
    pub release: Arc<PublishedVersion>,
    pub values: Values,
    pub patches: Vec<Patch>,
    /// Only what [`policy::hand_down`] sets.
    pub policy: Policy,
    /// The versions that will do, if the child is shared.
    pub range: String,
    pub timeout: String,
}

pub(super) fn check_name(record: &ChildRecord) -> Result<(), Fault> {
    let fault = |what: &str, name: &str, cause| {
        Fault::new(
            reason::INVALID_SPEC,
            format!("the {what} {name:?} of child {} {cause}", record.name),
        )
    };
    names::check_instance_name(&record.instance).map_err(|cause| {
        fault("name", &record.instance, cause)
            .hint("choose a shorter parent name, or set the child's instanceName")
    })?;
    names::check_namespace_name(&record.namespace).map_err(|cause| {
        fault("namespace", &record.namespace, cause).hint("correct its `namespace`")
    })
}

impl Pass<'_> {
    pub(super) fn child_release(
        &mut self,
        inputs: &Inputs,
        name: &str,
    ) -> Flow<Arc<PublishedVersion>> {
        let namespace = &inputs.release.namespace;
        Ok(self.release(namespace, name)?.ok_or_else(|| missing_release(namespace, name))?)
    }

    /// The values that `file` gives the Instance `child`.
    pub(super) fn parameter_file(
        &mut self,
        inputs: &Inputs,
        file: &str,
        child: &ObjectId,
    ) -> Flow<Values> {
        let mut values = Values::default();
        if file.is_empty() {
            return Ok(values);
        }
        let (release, source) = (&inputs.release, || Source::ParameterFile(file.into()));
        let mut real = self.render(release, source(), inputs.context.clone(), false)?;
        if !real.repeatable && real.stored.is_none() {
            let mut lineage = self.lineage(&source());
            if lineage.continuity == Continuity::Keep {
                lineage.held = self.values_held_by(child)?;
            }
            real = self.render_after(lineage, release, source(), inputs.context.clone(), true)?;
        }
        let decoy = inputs.decoy();
        let decoy = match decoy
            .map(|it| self.render_after(Lineage::default(), release, source(), it, false))
        {
            None => real.clone(),
            Some(Err(Stop::Fatal(_))) => Arc::default(),
            Some(decoy) => decoy?,
        };
        for (name, text) in &real.parameters {
            values.set(name, text.clone(), decoy.parameters.get(name) != Some(text));
        }
        Ok(values)
    }

    /// What a child of ours was last given, if it exists.
    fn values_held_by(&mut self, child: &ObjectId) -> Flow<BTreeMap<String, String>> {
        let live = self.other(&child.namespace, &child.name, true)?;
        let Some(live) = live.filter(|_| self.children.get(child).is_some()) else {
            return Ok(BTreeMap::new());
        };
        let mut held = live.spec.parameters.clone();
        for secret in live.spec.parameters_from.iter().filter_map(|it| it.secret_ref.as_ref()) {
            let found = self.content(&Target::core("Secret", &child.namespace, &secret.name))?;
            held.extend(found.iter().flat_map(|secret| values::entries(&secret.value)));
        }
        Ok(held)
    }

    /// The request for new generated values, for as long as it is being carried out.
    pub(super) fn regeneration(&self) -> Option<String> {
        let accepted = self.status.accepted.as_ref().filter(|accepted| accepted.regenerating);
        accepted.map(|accepted| accepted.regenerated.clone())
    }

    /// The one-shot flags that a child gets with a new spec.
    pub(super) fn inherited_request(&self) -> Request {
        let flags = self.flags();
        let request = build!(Request {
            retry: flags.retry,
            repair: flags.repair,
            force: flags.force,
            take_over: flags.take_over,
            regenerate: self.regeneration().unwrap_or_default(),
            hold_prune: flags.hold_prune,
            rollback_to: flags.rollback_to,
        });
        let mut named = request.clone();
        named.id = self.instance.spec.request.id.clone();
        if request == Request::default() { request } else { named }
    }

    /// Sets what the package says of the child, and stores its secret values.
    pub(super) fn specify(&mut self, wanted: &Wanted, spec: &mut InstanceSpec) -> Flow {
        let ChildRecord { namespace, instance, .. } = &wanted.record;
        let mut values = wanted.values.clone();
        let declared = wanted
            .release
            .spec
            .parameters
            .iter()
            .filter(|it| it.secret && wanted.values.texts.contains_key(&it.name));
        values.secret.extend(declared.map(|it| it.name.clone()));
        self.learn(&values);
        let (plain, secret) = values.split();
        spec.operator_version =
            self.publish_for(&wanted.release, namespace, &spec.operator_version)?;
        spec.parameters = plain;
        spec.patches = wanted.patches.clone();
        policy::replace(&mut spec.policy, &wanted.policy);
        spec.parameters_from.clear();
        if !secret.is_empty() {
            // New values get a new name, so the child is never ready for values that it has not seen.
            let name = names::state_secret(
                instance,
                &format!("values-{}", hash::short(Some(&self.key()?), &secret)),
            );
            if self.content(&Target::core("Secret", namespace, &name))?.is_none() {
                self.note_values(&wanted.record.id());
                self.store(namespace, instance, &name, Stored::Values(secret))?;
            }
            spec.parameters_from
                .push(build!(ParameterSource { secret_ref: build!(KeyReference { name }) }));
        }
        Ok(())
    }

    /// A child removes its own values, unless a crash keeps it from being made at all.
    fn note_values(&mut self, id: &ObjectId) {
        if self.children.get(id).is_some_and(|it| it.state == ChildState::Pending && !it.has_values)
        {
            self.children.change(id, |record| record.has_values = true);
            self.record();
        }
    }

    /// A child in another namespace gets its own copy of its release, which outlives ours.
    pub(super) fn publish_for(
        &mut self,
        release: &PublishedVersion,
        namespace: &str,
        current: &ObjectReference,
    ) -> Flow<ObjectReference> {
        let mut reference = ObjectReference::named(&release.name);
        if release.namespace != namespace
            && (release.spec.digest.is_empty() || namespace == self.namespace())
        {
            reference.namespace = release.namespace.clone();
        } else if release.namespace != namespace {
            let mut found = None;
            for name in PublishedVersion::names(&release.spec) {
                let copy = if found.is_none() { self.release(namespace, &name)? } else { None };
                found = found.or(copy.filter(|copy| copy.spec.digest == release.spec.digest));
            }
            let Some(copy) = found else {
                let write = Write::CopyOperatorVersion {
                    namespace: release.namespace.clone(),
                    name: release.name.clone(),
                    to: namespace.into(),
                };
                self.perform(
                    format_args!("publish {} in namespace {namespace}", release.name),
                    "",
                    write,
                )?;
                return Err(Stop::Retry(format!(
                    "{} is not yet published in namespace {namespace}",
                    release.name
                )));
            };
            reference.name = copy.name.clone();
        }
        let same = current.name == reference.name
            && [&*reference.namespace, namespace].contains(&&*current.namespace);
        Ok(if same { current.clone() } else { reference })
    }

    /// A new child, as far as private and shared ones are alike.
    pub(super) fn new_child(&mut self, inputs: &Inputs, wanted: &Wanted) -> Flow<Instance> {
        let record = &wanted.record;
        if record.namespace != self.namespace() {
            self.ensure_namespace(inputs, &record.namespace)?;
        }
        let mut child = Instance::new(&record.instance, InstanceSpec::default());
        child.metadata.namespace = Some(record.namespace.clone());
        child.metadata.labels = Some(self.child_labels(wanted));
        if self.mode == crate::Mode::Resident && record.namespace == self.namespace() {
            child.metadata.finalizers = Some(vec![names::FINALIZER.into()]);
        }
        child.spec.service_account_name = self.instance.spec.service_account_name.clone();
        child.spec.request = self.inherited_request();
        self.specify(wanted, &mut child.spec)?;
        Ok(child)
    }

    pub(super) fn child_labels(&self, wanted: &Wanted) -> BTreeMap<String, String> {
        let shard =
            self.instance.metadata.labels.iter().flatten().filter(|(key, _)| *key == label::SHARD);
        let mut labels: BTreeMap<_, _> =
            shard.map(|(key, value)| (key.clone(), value.clone())).collect();
        labels.insert(label::OPERATOR.into(), wanted.release.spec.operator.name.clone());
        labels
    }

    /// Never done: a later pass sees the child.
    pub(super) fn create_child(&mut self, id: &ObjectId, child: &Instance) -> Flow<Arc<Instance>> {
        self.child_begins(id);
        let write = Write::Create {
            target: Target::instance(&id.namespace, &id.name),
            object: json!(child),
        };
        self.perform(format_args!("create {id:#}"), "", write)?;
        Err(Stop::Retry(format!("{id:#} was deleted as soon as it was created")))
    }

    /// Merge-patches exactly the version of the child that was seen. Done if there is no difference.
    pub(crate) fn change_child(&mut self, live: &Instance, changed: &Instance) -> Flow {
        if live.spec == changed.spec && live.metadata == changed.metadata {
            return Ok(());
        }
        let id = ObjectId::instance(live.namespace_name(), live.name());
        let part = |it: &Instance| json!({"metadata": it.metadata, "spec": it.spec});
        let mut patch = merge_patch(&part(live), &part(changed));
        let variant = hash::short(None, &patch);
        patch["metadata"]["resourceVersion"] = live.metadata.resource_version.clone().into();
        let write = Write::Patch { target: Target::instance(&id.namespace, &id.name), patch };
        self.perform(format_args!("change {id:#}"), &variant, write)?;
        Err(Stop::Retry(format!("{id:#} did not keep the change that was made to it")))
    }
}

/// The RFC 7386 patch from `old` to `new`, in which a dropped key is null.
fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let dropped =
        old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let altered = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    let altered = altered.map(|(key, value)| {
        (key.clone(), merge_patch(old.get(key).unwrap_or(&Value::Null), value))
    });
    dropped.chain(altered).collect()
}
