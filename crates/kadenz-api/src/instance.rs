//! The Instance resource: one installation of an OperatorVersion.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::annotation;
use crate::wire::api_struct;
use crate::{
    Condition, HealthRule, HelmPolicy, IgnoredFields, InstanceStatus, ObjectId, ObjectReference,
    Patch, Scope, SourceRevision, condition_type,
};

api_struct! {
    /// What a user, or a parent Instance, asks for. The engine edits it only for `policy.rollbackOnFailure`.
    #[derive(kube::CustomResource)]
    #[kube(
        group = "kudo.dev", version = "v1beta1", kind = "Instance", namespaced,
        status = "InstanceStatus", derive = "PartialEq", derive = "Default",
        attr = "non_exhaustive", doc = "One installation of an OperatorVersion",
        printcolumn = r#"{"name":"Operator","type":"string","jsonPath":".status.accepted.operator"}"#,
        printcolumn = r#"{"name":"Version","type":"string","jsonPath":".status.accepted.version"}"#,
        printcolumn = r#"{"name":"Plan","type":"string","jsonPath":".status.run.plan"}"#,
        printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.run.status"}"#,
        printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
        printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
    )]
    pub struct InstanceSpec {
        /// The version to run. Its namespace defaults to the Instance's.
        pub operator_version: ObjectReference,
        pub parameters: BTreeMap<String, String>,
        /// Parameters read from Secrets and ConfigMaps. Later entries win, and `parameters` wins over all.
        pub parameters_from: Vec<ParameterSource>,
        /// A request to run a plan by hand, once per `uid`.
        pub plan_execution: PlanExecution,
        /// Changes to the rendered objects, which last through upgrades.
        pub patches: Vec<Patch>,
        /// Pauses this Instance and its private children.
        pub suspend: bool,
        pub policy: Policy,
        /// One-shot flags, obeyed once per `id`.
        pub request: Request,
        /// The account in this namespace as which everything of this Instance is read and written.
        pub service_account_name: String,
        /// The parts that the last change was limited to.
        pub scope: Scope,
    }
}

api_struct! {
    /// A request to run a plan by hand.
    pub struct PlanExecution {
        pub plan_name: String,
        pub uid: String,
        /// Kept for KUDO; progress is in the Instance's status.
        pub status: String,
    }
}

api_struct! {
    /// Where parameter values come from: `name` with one key reference, or a whole Secret or ConfigMap.
    pub struct ParameterSource {
        /// The parameter that a key reference sets; the key's name if absent.
        pub name: String,
        pub secret_key_ref: Option<KeyReference>,
        pub config_map_key_ref: Option<KeyReference>,
        /// Each key sets the parameter of that name.
        pub secret_ref: Option<KeyReference>,
        /// Each key sets the parameter of that name.
        pub config_map_ref: Option<KeyReference>,
    }
}

impl ParameterSource {
    /// The whole of this Secret.
    pub fn of_secret(name: impl Into<String>) -> Self {
        Self {
            secret_ref: Some(KeyReference { name: name.into(), ..Default::default() }),
            ..Self::default()
        }
    }

    /// The Secret, if it is one in which kadenz keeps the secret parameters of `instance`.
    pub fn values_secret_of(&self, instance: &str) -> Option<&str> {
        let name = &self.secret_ref.as_ref()?.name;
        name.starts_with(&crate::names::values_secret(instance, "")).then_some(name)
    }
}

api_struct! {
    /// A Secret or ConfigMap in the Instance's namespace, or one key of it.
    pub struct KeyReference {
        pub name: String,
        pub key: String,
        /// A missing object or key is passed over.
        pub optional: bool,
    }
}

api_struct! {
    /// Lasting choices that steer the engine. Private children inherit all but `exclusive`, `phaseTimeout` and `rollbackOnFailure`.
    pub struct Policy {
        pub drift: DriftPolicy,
        /// Whether objects that a package no longer renders are deleted. True if absent.
        pub prune: Option<bool>,
        /// Kinds whose unmanaged objects are removed from the namespace after each successful run.
        pub exclusive: Vec<String>,
        /// How long each phase without a timeout of its own may take, such as `5m`.
        pub phase_timeout: String,
        /// How a chart is installed.
        pub helm: HelmPolicy,
        /// Fields that are set at creation, and then left to others.
        pub ignore_fields: Vec<IgnoredFields>,
        /// Objects that hold nothing up, as `KIND` or `KIND/NAME`.
        pub assume_ready: Vec<String>,
        /// Rules that judge health before those of any package.
        pub health: Vec<HealthRule>,
        /// Whether pods restart when a ConfigMap or Secret that they read changes. True if absent.
        pub restart_on_config_change: Option<bool>,
        /// For a root: when a change fails, the spec returns to the last revision that succeeded.
        pub rollback_on_failure: bool,
    }
}

/// What to do when someone else changes a field that kadenz set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DriftPolicy {
    /// Set the condition `Drifted`.
    #[default]
    Report,
    /// Put it right.
    Repair,
    /// Do neither.
    Ignore,
}

api_struct! {
    /// One-shot flags. They hold until the next spec that runs a plan, and private children inherit them.
    pub struct Request {
        /// Any new text makes a new request.
        pub id: String,
        /// Run a failed plan again from where it stopped.
        pub retry: bool,
        /// Put drift right, whatever the policy.
        pub repair: bool,
        /// Stop the running plan.
        pub cancel: bool,
        /// With `cancel`: the plan has run out of time, which counts as a failure.
        pub timed_out: bool,
        /// Replace objects whose immutable fields must change.
        pub force: bool,
        /// Adopt objects that exist and are not ours.
        pub take_over: bool,
        /// Any new text has templates and charts generate all their random values anew.
        pub regenerate: String,
        /// Prune nothing until the next request.
        pub hold_prune: bool,
        /// The revision that this spec restores.
        pub rollback_to: u32,
        /// The failure that it answers, if `policy.rollbackOnFailure` made this request.
        pub rollback_cause: Option<RollbackCause>,
        /// What a Stack made this spec from, for the history.
        pub source: Option<SourceRevision>,
        /// Remove everything, and then the Instance.
        pub uninstall: bool,
        /// On removal, delete claims too.
        pub delete_data: bool,
        /// On removal, delete Namespaces and CRDs that no other Instance uses.
        pub purge: bool,
        /// On removal, do not run the `cleanup` plan.
        pub skip_cleanup: bool,
        /// On removal, leave every object in place.
        pub orphan: bool,
    }
}

api_struct! {
    /// Why a revision failed, and was rolled back.
    pub struct RollbackCause {
        pub revision: u32,
        /// As in the condition `Stalled`.
        pub reason: String,
        pub message: String,
    }
}

impl Instance {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace_name(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::instance(self.namespace_name(), self.name())
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// The namespace and name of the OperatorVersion that the spec asks for.
    pub fn version_key(&self) -> (&str, &str) {
        let reference = &self.spec.operator_version;
        let own = reference.namespace.is_empty();
        (if own { self.namespace_name() } else { &reference.namespace }, &reference.name)
    }

    /// The namespace and name of the Instance whose private child this is.
    pub fn parent(&self) -> Option<(&str, &str)> {
        let named = self.annotation(annotation::PARENT).and_then(|key| key.split_once('/'));
        named.map(|(namespace, name)| (self.present_name_of(namespace), name)).or_else(|| {
            let owners = self.metadata.owner_references.as_ref()?;
            let is_instance =
                |api: &str, kind: &str| kind == "Instance" && api.starts_with("kudo.dev/");
            let owner = owners.iter().find(|owner| is_instance(&owner.api_version, &owner.kind))?;
            Some((self.namespace_name(), owner.name.as_str()))
        })
    }

    /// The namespace and UID that the Instance had at its last checkpoint, unless it is a renamed copy.
    pub fn checkpointed_as(&self) -> Option<(&str, &str)> {
        let (namespace, rest) = self.annotation(annotation::IDENTITY)?.split_once('/')?;
        let (name, uid) = rest.split_once('/')?;
        (name == self.name()).then_some((namespace, uid))
    }

    /// A namespace that the Instance's annotations name. A restore may have given its own a new name.
    pub(crate) fn present_name_of<'a>(&'a self, namespace: &'a str) -> &'a str {
        let was_own = self.checkpointed_as().is_some_and(|(former, _)| former == namespace);
        if was_own { self.namespace_name() } else { namespace }
    }

    /// Whether this is the Instance that had `uid`, perhaps before a restore. One without a status
    /// may be, and is taken to be.
    pub fn may_have_had(&self, uid: &str) -> bool {
        let Some(status) = self.status.as_ref().filter(|it| it.accepted.is_some()) else {
            return true;
        };
        self.metadata.uid.as_deref() == Some(uid)
            || status.restored_from.iter().any(|former| former.uid == uid)
    }

    /// Whether the Instance is being removed, by `kadenz uninstall` or by `kubectl delete`.
    pub fn is_leaving(&self) -> bool {
        self.metadata.deletion_timestamp.is_some() || self.spec.request.uninstall
    }

    /// The condition of this type, if it speaks of the current spec.
    pub fn current_condition(&self, kind: &str) -> Option<&Condition> {
        let condition = self.status.as_ref()?.condition(kind)?;
        (Some(condition.observed_generation) == self.metadata.generation).then_some(condition)
    }

    /// Whether the Instance is ready for its current spec.
    pub fn is_ready(&self) -> bool {
        !self.is_leaving()
            && self.current_condition(condition_type::READY).is_some_and(Condition::is_true)
    }

    /// Whether `spec.scope` limits it to some parts, and those are ready for its current spec.
    pub fn has_parts_ready(&self) -> bool {
        self.current_condition(condition_type::PARTS_READY).is_some_and(Condition::is_true)
    }

    /// Whether it is suspended with nothing left to do: its last plan completed, and the suspension
    /// is the only change of its spec since.
    pub fn is_suspended_at_rest(&self) -> bool {
        let Some(status) = self.status.as_ref().filter(|_| self.spec.suspend) else { return false };
        self.metadata.generation == Some(status.observed_generation + 1)
            && status.accepted.as_ref().is_some_and(|accepted| accepted.applied)
            && status.run.as_ref().is_none_or(|run| run.status == crate::ExecutionStatus::Complete)
    }

    /// Why the Instance cannot go on with its current spec, if it cannot.
    pub fn stalled(&self) -> Option<&Condition> {
        self.current_condition(condition_type::STALLED).filter(|condition| condition.is_true())
    }
}
