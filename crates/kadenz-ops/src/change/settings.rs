//! Choices that stay in an Instance until they are changed.

use std::time::Duration;

use kadenz_api::names::label;
use kadenz_api::{
    CrdPolicy, DriftPolicy, HealthRule, IgnoredFields, Instance, InstanceSpec, Patch, PostHooks,
};

use crate::error::duration_text;

/// What is `None` stays as it is. Most are the fields of the same names in `spec.policy`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub patches: Option<Vec<Patch>>,
    pub prune: Option<bool>,
    pub exclusive: Option<Vec<String>>,
    pub drift: Option<DriftPolicy>,
    /// Zero is no limit.
    pub phase_timeout: Option<Duration>,
    /// Empty for none.
    pub service_account: Option<String>,
    pub crds: Option<CrdPolicy>,
    pub post_hooks: Option<PostHooks>,
    pub helm_record: Option<bool>,
    pub ignore_fields: Option<Vec<IgnoredFields>>,
    pub assume_ready: Option<Vec<String>>,
    pub health: Option<Vec<HealthRule>>,
    pub config_restarts: Option<bool>,
    pub rollback_on_failure: Option<bool>,
    /// A label, so no part of the spec. Empty removes it.
    pub shard: Option<String>,
}

impl Settings {
    pub(super) fn apply_to(&self, instance: &mut Instance) {
        self.apply_to_spec(&mut instance.spec);

        let Some(shard) = self.shard.clone() else { return };
        let labels = instance.metadata.labels.get_or_insert_default();
        if shard.is_empty() {
            labels.remove(label::SHARD);
        } else {
            labels.insert(label::SHARD.into(), shard);
        }
    }

    fn apply_to_spec(&self, spec: &mut InstanceSpec) {
        fn set<T: Clone>(field: &mut T, choice: &Option<T>) {
            choice.iter().for_each(|choice| field.clone_from(choice));
        }
        /// The default is stored as absent, so that asking for it changes nothing.
        fn unless<T: PartialEq>(default: T, choice: Option<T>) -> Option<Option<T>> {
            choice.map(|choice| (choice != default).then_some(choice))
        }

        set(&mut spec.patches, &self.patches);
        set(&mut spec.policy.prune, &unless(true, self.prune));
        set(&mut spec.policy.exclusive, &self.exclusive);
        set(&mut spec.policy.drift, &self.drift);
        set(&mut spec.policy.phase_timeout, &self.phase_timeout.map(duration_text));
        set(&mut spec.service_account_name, &self.service_account);

        let policy = &mut spec.policy;
        set(&mut policy.helm.crds, &unless(CrdPolicy::default(), self.crds));
        set(&mut policy.helm.post_hooks, &unless(PostHooks::default(), self.post_hooks));
        set(&mut policy.helm.record, &unless(true, self.helm_record));
        set(&mut policy.ignore_fields, &self.ignore_fields);
        set(&mut policy.assume_ready, &self.assume_ready);
        set(&mut policy.rollback_on_failure, &self.rollback_on_failure);
        set(&mut policy.health, &self.health);
        set(&mut policy.restart_on_config_change, &unless(true, self.config_restarts));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn choices_last_until_they_are_changed() {
        let mut spec = InstanceSpec::default();
        let drift = Some(DriftPolicy::Repair);
        Settings { prune: Some(false), drift, ..Settings::default() }.apply_to_spec(&mut spec);
        Settings::default().apply_to_spec(&mut spec);
        assert_eq!(json!(spec.policy), json!({"drift": "repair", "prune": false}));
        Settings { prune: Some(true), ..Settings::default() }.apply_to_spec(&mut spec);
        assert_eq!(json!(spec.policy), json!({"drift": "repair"}));
    }
}
