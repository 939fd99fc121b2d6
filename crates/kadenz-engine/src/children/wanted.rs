//! What a parent wants of a child, and what must exist before the child can: its namespace,
//! its OperatorVersion and its secret values.

use std::collections::BTreeMap;
use std::sync::Arc;

use kadenz_api::names::{self, label};
use kadenz_api::{
    ChildRecord, ChildState, Instance, InstanceSpec, ObjectId, ObjectReference, ParameterSource,
    Patch, Policy, Request, Scope, User, build, reason,
};
use kadenz_object::{PublishedVersion, Target, hash};
use serde_json::json;

use super::{Parent, policy, private, shared};
use crate::action_id::ActionId;
use crate::decision::{Stored, Write};
use crate::fault::Fault;
use crate::inputs::Inputs;
use crate::manifests::rendering;
use crate::pass::{Children, Reads, Subject, Writes};
use crate::render::{Continuity, Lineage, Renderable};
use crate::resolve::missing_version;
use crate::stop::{Flow, Retryable, Stop};
use crate::values::Values;

#[derive(Clone)]
pub(super) struct Wanted {
    pub record: ChildRecord,
    /// In the namespace of the parent's OperatorVersion.
    pub version: Arc<PublishedVersion>,
    pub values: Values,
    pub patches: Vec<Patch>,
    /// Only what [`policy::hand_down`] sets.
    pub policy: Policy,
    /// The versions that will do, if the child is shared.
    pub range: String,
    pub timeout: String,
    pub scope: Scope,
    /// Whether a values file or an environment has a part in `values`.
    pub is_layered: bool,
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

pub(super) fn child_version(
    reads: &Reads,
    inputs: &Inputs,
    name: &str,
) -> Flow<Arc<PublishedVersion>> {
    let namespace = &inputs.version.namespace;
    Ok(reads.operator_version(namespace, name)?.ok_or_else(|| missing_version(namespace, name))?)
}

/// What a child of ours was last given, if it exists.
fn values_held_by(
    reads: &Reads,
    children: &Children,
    child: &ObjectId,
) -> Flow<BTreeMap<String, String>> {
    let live = reads.instance(&child.namespace, &child.name, true)?;
    let Some(live) = live.filter(|_| children.get(child).is_some()) else {
        return Ok(BTreeMap::new());
    };
    let mut held = live.spec.parameters.clone();
    for secret in live.spec.parameters_from.iter().filter_map(|it| it.secret_ref.as_ref()) {
        let found = reads.content(&Target::core("Secret", &child.namespace, &secret.name))?;
        held.extend(found.iter().flat_map(|secret| kadenz_object::entries(&secret.value)));
    }
    Ok(held)
}

/// The one-shot flags that a child gets with a new spec.
pub(super) fn inherited_request(subject: &Subject) -> Request {
    let flags = subject.flags();
    let request = build!(Request {
        retry: flags.retry,
        repair: flags.repair,
        force: flags.force,
        take_over: flags.take_over,
        regenerate: subject.regeneration().unwrap_or_default(),
        hold_prune: flags.hold_prune,
        rollback_to: flags.rollback_to,
    });
    let mut named = request.clone();
    named.id = subject.spec().request.id.clone();
    if request == Request::default() { request } else { named }
}

/// A child removes its own values, unless a crash keeps it from being made at all.
fn note_values(subject: &mut Subject, children: &mut Children, id: &ObjectId) {
    if children.get(id).is_some_and(|it| it.state == ChildState::Pending && !it.has_values) {
        children.change(id, |record| record.has_values = true);
        subject.record_first();
    }
}

/// A child in another namespace gets its own copy of its OperatorVersion, which outlives ours.
pub(super) fn publish_for(
    subject: &Subject,
    reads: &Reads,
    writes: &mut Writes,
    version: &PublishedVersion,
    namespace: &str,
    current: &ObjectReference,
) -> Flow<ObjectReference> {
    let mut reference = ObjectReference::named(&version.name);
    if version.namespace != namespace
        && (version.spec.digest.is_empty() || namespace == subject.namespace())
    {
        reference.namespace = version.namespace.clone();
    } else if version.namespace != namespace {
        let mut found = None;
        for name in PublishedVersion::names(&version.spec) {
            let copy =
                if found.is_none() { reads.operator_version(namespace, &name)? } else { None };
            found = found.or(copy.filter(|copy| copy.spec.digest == version.spec.digest));
        }
        let Some(copy) = found else {
            let write = Write::CopyOperatorVersion {
                namespace: version.namespace.clone(),
                name: version.name.clone(),
                to: namespace.into(),
            };
            writes.perform(
                ActionId::CopyOperatorVersion { name: version.name.clone(), to: namespace.into() },
                write,
            )?;
            return Err(Retryable::NotPublished {
                version: version.name.clone(),
                namespace: namespace.into(),
            }
            .into());
        };
        reference.name = copy.name.clone();
    }
    let same = current.name == reference.name
        && [&*reference.namespace, namespace].contains(&&*current.namespace);
    Ok(if same { current.clone() } else { reference })
}

pub(super) fn child_labels(subject: &Subject, wanted: &Wanted) -> BTreeMap<String, String> {
    let shard =
        subject.instance().metadata.labels.iter().flatten().filter(|(key, _)| *key == label::SHARD);
    let mut labels: BTreeMap<_, _> =
        shard.map(|(key, value)| (key.clone(), value.clone())).collect();
    labels.insert(label::OPERATOR.into(), wanted.version.spec.operator.name.clone());
    labels
}

impl Parent<'_, '_> {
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
        let (version, source) = (&inputs.version, || Renderable::ParameterFile(file.into()));
        let mut real = self.renderer().render(version, source(), inputs.context.clone(), false)?;
        if !real.repeatable && real.stored.is_none() {
            let mut lineage = rendering::lineage(self.subject, self.inventory, &source());
            if lineage.continuity == Continuity::Keep {
                lineage.held = values_held_by(self.reads, self.children, child)?;
            }
            real = self.renderer().render_after(
                lineage,
                version,
                source(),
                inputs.context.clone(),
                true,
            )?;
        }
        let decoy = inputs.decoy();
        let decoy = match decoy.map(|it| {
            self.renderer().render_after(Lineage::default(), version, source(), it, false)
        }) {
            None => real.clone(),
            Some(Err(Stop::Fatal(_))) => Arc::default(),
            Some(decoy) => decoy?,
        };
        for (name, text) in &real.parameters {
            values.set_rendered(name, text.clone(), decoy.parameters.get(name).map(String::as_str));
        }
        Ok(values)
    }

    /// Sets what the package says of the child, and stores its secret values.
    pub(super) fn fill_spec(&mut self, wanted: &Wanted, spec: &mut InstanceSpec) -> Flow {
        let ChildRecord { namespace, instance, .. } = &wanted.record;
        let mut values = wanted.values.clone();
        let declared = wanted
            .version
            .spec
            .parameters
            .iter()
            .filter(|it| it.secret && wanted.values.texts.contains_key(&it.name));
        for parameter in declared {
            values.secret.insert(parameter.name.clone());
            values.secret_leaves.remove(&parameter.name);
        }
        self.findings.hide_values(&values);
        let (plain, mut secret) = values.split();

        spec.operator_version = publish_for(
            self.subject,
            self.reads,
            self.writes,
            &wanted.version,
            namespace,
            &spec.operator_version,
        )?;
        spec.parameters = plain;
        spec.patches = wanted.patches.clone();
        spec.scope = wanted.scope.clone();
        policy::replace(&mut spec.policy, &wanted.policy);
        spec.parameters_from.clear();
        if !secret.is_empty() {
            // New values get a new name, so the child is never ready for values that it has not seen.
            // Format revision 1 named the Secret by its values alone, and had no layers.
            if wanted.is_layered {
                values.note_secret_leaves(&mut secret);
            }
            let name =
                names::values_secret(instance, &hash::short(Some(&self.reads.key()?), &secret));
            values.note_secret_leaves(&mut secret);
            if self.reads.content(&Target::core("Secret", namespace, &name))?.is_none() {
                note_values(self.subject, self.children, &wanted.record.id());
                self.writes.store(namespace, instance, &name, Stored::Values(secret))?;
            }
            spec.parameters_from.push(ParameterSource::of_secret(name));
        }
        Ok(())
    }

    /// A new child, as far as private and shared ones are alike.
    fn new_child(&mut self, wanted: &Wanted) -> Flow<Instance> {
        let record = &wanted.record;
        let mut child = Instance::new(&record.instance, InstanceSpec::default());
        child.metadata.namespace = Some(record.namespace.clone());
        child.metadata.labels = Some(child_labels(self.subject, wanted));
        if self.subject.driver().stays && record.namespace == self.subject.namespace() {
            child.metadata.finalizers = Some(vec![names::FINALIZER.into()]);
        }
        child.spec.service_account_name = self.subject.spec().service_account_name.clone();
        child.spec.request = inherited_request(self.subject);
        self.fill_spec(wanted, &mut child.spec)?;
        Ok(child)
    }

    /// Never done: a later pass sees the child. `user` is given for a shared one.
    pub(super) fn create_child(
        &mut self,
        wanted: &Wanted,
        user: Option<User>,
    ) -> Flow<Arc<Instance>> {
        let (id, mut child) = (wanted.record.id(), self.new_child(wanted)?);
        match user {
            Some(user) => shared::share_new(self.subject, &mut child, user),
            None => {
                private::claim(self.subject, &mut child);
                private::inherit(self.subject, &mut child);
            }
        }

        self.children.begin_waiting(self.subject, &id);
        let write = Write::Create {
            target: Target::instance(&id.namespace, &id.name),
            object: json!(child),
        };
        self.writes.perform(ActionId::CreateChild(id.clone()), write)?;
        Err(Retryable::GoneOnceCreated(id.clone()).into())
    }
}
