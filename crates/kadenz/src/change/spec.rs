//! Builds an Instance's next spec from its present one and from what the user gave. Pure.
//!
//! Secret values go in a Secret that `parametersFrom` names. That Secret never changes: other
//! values get another one, so the spec changes exactly when a value does.

use kadenz_api::{
    CrdPolicy, DriftPolicy, HealthRule, IgnoredFields, InstanceSpec, KeyReference, ObjectReference,
    OperatorVersionSpec, ParameterSource, Patch, PostHooks, build, names, task_kind,
};
use kadenz_engine::RevisionRecord;
use kadenz_object::{Problem, yaml};
use kadenz_package::helm;

use super::values::{Given, Values};
use crate::failure::{Failure, Result};

/// Lasting choices. What is `None` stays as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub patches: Option<Vec<Patch>>,
    pub prune: Option<bool>,
    pub exclusive: Option<Vec<String>>,
    pub drift: Option<DriftPolicy>,
    pub phase_timeout: Option<String>,
    pub service_account: Option<String>,
    pub crds: Option<CrdPolicy>,
    pub post_hooks: Option<PostHooks>,
    pub helm_record: Option<bool>,
    pub ignore_fields: Option<Vec<IgnoredFields>>,
    pub assume_ready: Option<Vec<String>>,
    pub health: Option<Vec<HealthRule>>,
    pub config_restarts: Option<bool>,
    /// A label, so no part of the spec.
    pub shard: Option<String>,
}

/// A spec, with the content of its values Secret.
#[derive(Clone, Default, PartialEq)]
pub struct Draft {
    pub spec: InstanceSpec,
    pub secrets: Values,
}

/// The Secret in which the command line keeps this Instance's secret values.
pub fn values_secret<'a>(instance: &str, spec: &'a InstanceSpec) -> Option<&'a str> {
    spec.parameters_from.iter().rev().find_map(|source| own_secret(instance, source))
}

fn own_secret<'a>(instance: &str, source: &'a ParameterSource) -> Option<&'a str> {
    let name = source.secret_ref.as_ref()?.name.as_str();
    name.starts_with(&names::state_secret(instance, "values-")).then_some(name)
}

pub fn is_chart(package: &OperatorVersionSpec) -> bool {
    package.tasks.iter().any(|task| task.kind == task_kind::HELM)
}

/// Whether two specs ask for the same, one-shot requests aside.
pub fn same(left: &InstanceSpec, right: &InstanceSpec) -> bool {
    let mut left = left.clone();
    left.request = right.request.clone();
    left.plan_execution = right.plan_execution.clone();
    left == *right
}

impl Draft {
    /// Moves to the OperatorVersion `name`, and drops the values of parameters that it lacks.
    pub fn set_version(&mut self, name: &str, package: &OperatorVersionSpec) {
        self.spec.operator_version = ObjectReference::named(name);
        let is_known = |name: &String, _: &mut String| package.parameter(name).is_some();
        self.spec.parameters.retain(is_known);
        self.secrets.retain(is_known);
        for parameter in package.parameters.iter().filter(|parameter| parameter.secret) {
            self.secrets.extend(self.spec.parameters.remove_entry(&parameter.name));
        }
    }

    pub fn clear_values(&mut self) {
        self.spec.parameters.clear();
        self.secrets.clear();
    }

    /// As [`set_values`](Self::set_values), where a Helm release was or is being taken over. Its
    /// values, `kept`, hold while the spec has none. So new ones are laid over those, and a reset
    /// leaves an empty mapping.
    pub fn set_values_over(
        &mut self,
        kept: Values,
        given: &Given,
        package: &OperatorVersionSpec,
    ) -> Result {
        let mut present = self.secrets.keys().chain(self.spec.parameters.keys());
        if given.has_chart_values() && !present.any(|name| name == names::CHART_VALUES) {
            self.secrets.extend(kept);
        }
        self.set_values(given, package)?;
        if given.reset { self.set_chart_values(&Given::default(), package) } else { Ok(()) }
    }

    /// Lays the given values over the present ones. The engine judges their names and types.
    pub fn set_values(&mut self, given: &Given, package: &OperatorVersionSpec) -> Result {
        if given.reset {
            self.clear_values();
        }
        for name in &given.unset {
            let was_set = self.remove(name).is_some();
            if !was_set && package.parameter(name).is_none() {
                let known = package.parameters.iter().map(|parameter| parameter.name.as_str());
                let message = format!("{} has no parameter {name}", package.operator.name);
                return Err(Problem::new(message).suggesting(name, known).into());
            }
        }
        for (name, value) in &given.parameters {
            if is_chart(package) && name != names::CHART_VALUES {
                let chart = &package.operator.name;
                return Err(Failure::usage(format!("the chart {chart} has no parameter {name}"))
                    .hint("set a chart's values with -f FILE or --set NAME=VALUE"));
            }
            self.remove(name);
            let is_secret =
                is_chart(package) || package.parameter(name).is_some_and(|it| it.secret);
            let values = if is_secret { &mut self.secrets } else { &mut self.spec.parameters };
            values.insert(name.clone(), value.clone());
        }
        if given.has_chart_values() { self.set_chart_values(given, package) } else { Ok(()) }
    }

    fn set_chart_values(&mut self, given: &Given, package: &OperatorVersionSpec) -> Result {
        if !is_chart(package) {
            let name = &package.operator.name;
            return Err(Failure::usage(format!("-f and --set are for charts, and {name} is none"))
                .hint("set a package's parameters with -p NAME=VALUE or -P FILE"));
        }
        let base = yaml::value(&self.remove(names::CHART_VALUES).unwrap_or_default())
            .map_err(|_| Failure::usage("the chart's present values are not YAML"))?;
        let base = if base.is_null() { serde_json::json!({}) } else { base };
        let values = helm::values::combine(base, &given.files, &given.sets, &given.set_strings)?;
        self.secrets.insert(names::CHART_VALUES.into(), helm::values::parameter_text(&values));
        Ok(())
    }

    /// Gives the value that was in force.
    fn remove(&mut self, name: &str) -> Option<String> {
        let secret = self.secrets.remove(name);
        self.spec.parameters.remove(name).or(secret)
    }

    pub fn set_choices(&mut self, settings: &Settings) {
        fn set<T: Clone>(field: &mut T, choice: &Option<T>) {
            choice.iter().for_each(|choice| field.clone_from(choice));
        }
        /// The default is stored as absent, so that asking for it changes nothing.
        fn unless<T: PartialEq>(default: T, choice: Option<T>) -> Option<Option<T>> {
            choice.map(|choice| (choice != default).then_some(choice))
        }
        let spec = &mut self.spec;
        set(&mut spec.patches, &settings.patches);
        set(&mut spec.policy.prune, &unless(true, settings.prune));
        set(&mut spec.policy.exclusive, &settings.exclusive);
        set(&mut spec.policy.drift, &settings.drift);
        set(&mut spec.policy.phase_timeout, &settings.phase_timeout);
        set(&mut spec.service_account_name, &settings.service_account);

        let policy = &mut spec.policy;
        set(&mut policy.helm.crds, &unless(CrdPolicy::default(), settings.crds));
        set(&mut policy.helm.post_hooks, &unless(PostHooks::default(), settings.post_hooks));
        set(&mut policy.helm.record, &unless(true, settings.helm_record));
        set(&mut policy.ignore_fields, &settings.ignore_fields);
        set(&mut policy.assume_ready, &settings.assume_ready);
        set(&mut policy.health, &settings.health);
        set(&mut policy.restart_on_config_change, &unless(true, settings.config_restarts));
    }

    /// Returns to a revision's version, values and patches. Policy and suspension stay.
    ///
    /// Tells whether the user's own `parametersFrom` gave way to the values that it then held.
    pub fn restore(&mut self, instance: &str, record: RevisionRecord) -> bool {
        let sources = &mut self.spec.parameters_from;
        let count = sources.len();
        sources.retain(|source| own_secret(instance, source).is_some());
        let dropped = sources.len() < count;
        self.spec.operator_version = record.spec.operator_version;
        self.spec.parameters = record.spec.parameters;
        self.spec.patches = record.spec.patches;
        self.secrets = record.referenced;
        dropped
    }

    /// Makes the spec name a Secret with its secret values, given what the present one holds.
    /// Gives the name of a new Secret, if one must be written.
    pub fn place_secrets(
        &mut self,
        instance: &str,
        held: Option<&Values>,
        id: &str,
    ) -> Option<String> {
        if held == Some(&self.secrets) {
            return None;
        }
        self.spec.parameters_from.retain(|source| own_secret(instance, source).is_none());
        if self.secrets.is_empty() {
            return None;
        }
        let name = names::state_secret(instance, &format!("values-{id}"));
        let secret_ref = build!(KeyReference { name: name.clone() });
        self.spec.parameters_from.push(build!(ParameterSource { secret_ref }));
        Some(name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn package(parameters: serde_json::Value) -> OperatorVersionSpec {
        serde_json::from_value(json!({"operator": {"name": "db"}, "parameters": parameters}))
            .unwrap()
    }

    fn db() -> OperatorVersionSpec {
        package(json!([{"name": "SIZE"}, {"name": "USER"}, {"name": "PASSWORD", "secret": true}]))
    }

    fn values(pairs: &[(&str, &str)]) -> Values {
        pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
    }

    fn given(pairs: &[(&str, &str)]) -> Given {
        Given { parameters: values(pairs), ..Given::default() }
    }

    fn installed() -> Draft {
        let mut draft = Draft::default();
        draft.set_version("db-1", &db());
        let given = given(&[("SIZE", "1"), ("USER", "app"), ("PASSWORD", "hunter2")]);
        draft.set_values(&given, &db()).unwrap();
        assert_eq!(draft.place_secrets("a", None, "1").unwrap(), "kadenz.a.values-1");
        draft
    }

    #[test]
    fn a_secret_value_stays_out_of_the_spec() {
        let draft = installed();
        assert!(!json!(draft.spec).to_string().contains("hunter2"));
        assert_eq!(draft.secrets, values(&[("PASSWORD", "hunter2")]));
    }

    #[test]
    fn the_spec_changes_exactly_when_a_secret_value_does() {
        for (password, secret) in [("hunter2", "kadenz.a.values-1"), ("new", "kadenz.a.values-2")] {
            let (before, mut draft) = (installed(), installed());
            draft.set_values(&given(&[("PASSWORD", password)]), &db()).unwrap();
            let fresh = draft.place_secrets("a", Some(&before.secrets), "2");
            assert_eq!(values_secret("a", &draft.spec), Some(secret));
            assert_eq!(draft.spec.parameters_from.len(), 1);
            assert_eq!(same(&before.spec, &draft.spec), fresh.is_none());
        }
    }

    #[test]
    fn an_upgrade_drops_unknown_values_and_hides_those_that_became_secret() {
        let mut draft = installed();
        draft.set_version("db-2", &package(json!([{"name": "USER", "secret": true}])));
        assert_eq!(draft.spec.parameters, Values::new());
        assert_eq!(draft.secrets, values(&[("USER", "app")]));
    }

    #[test]
    fn values_stay_until_they_are_unset_or_reset() {
        let mut draft = installed();
        let unset = Given { unset: vec!["USER".into()], ..given(&[]) };
        draft.set_values(&unset, &db()).unwrap();
        assert_eq!(draft.spec.parameters, values(&[("SIZE", "1")]));

        draft.set_values(&Given { reset: true, ..given(&[("USER", "b")]) }, &db()).unwrap();
        assert_eq!(draft.place_secrets("a", Some(&installed().secrets), "2"), None);
        assert_eq!(draft.spec.parameters, values(&[("USER", "b")]));
        assert_eq!(draft.spec.parameters_from, []);

        let misspelt = Given { unset: vec!["SIZ".into()], ..given(&[]) };
        assert!(draft.set_values(&misspelt, &db()).is_err());
    }

    #[test]
    fn a_charts_values_are_merged_and_secret() {
        let chart = serde_json::from_value(json!({"tasks": [{"kind": "Helm"}]})).unwrap();
        let set = |text: &str| Given { sets: vec![text.into()], ..Given::default() };
        let mut draft = Draft::default();
        draft.set_values(&set("auth.user=app"), &chart).unwrap();
        draft.set_values(&set("auth.password=a,b"), &chart).unwrap();
        let merged = yaml::value(&draft.secrets["values"]).unwrap();
        assert_eq!(merged, json!({"auth": {"user": "app", "password": "a,b"}}));
        assert_eq!(draft.spec.parameters, Values::new());
        assert!(draft.set_values(&set("a=1"), &db()).is_err());
    }

    #[test]
    fn choices_last_until_they_are_changed() {
        let mut draft = installed();
        let drift = Some(DriftPolicy::Repair);
        draft.set_choices(&Settings { prune: Some(false), drift, ..Settings::default() });
        draft.set_choices(&Settings::default());
        assert_eq!(json!(draft.spec.policy), json!({"drift": "repair", "prune": false}));
        draft.set_choices(&Settings { prune: Some(true), ..Settings::default() });
        assert_eq!(json!(draft.spec.policy), json!({"drift": "repair"}));
    }

    #[test]
    fn a_rollback_pins_the_old_values_and_keeps_the_policy() {
        let mut draft = installed();
        draft.spec.policy.drift = DriftPolicy::Repair;
        let spec = json!({"operatorVersion": {"name": "db-0"}, "parameters": {"SIZE": "0"}});
        let record = json!({"spec": spec, "referenced": {"PASSWORD": "old"}});
        assert!(!draft.restore("a", serde_json::from_value(record).unwrap()));
        draft.place_secrets("a", Some(&installed().secrets), "2").unwrap();
        assert_eq!(draft.secrets, values(&[("PASSWORD", "old")]));
        let expected = json!({
            "operatorVersion": {"name": "db-0"},
            "parameters": {"SIZE": "0"},
            "parametersFrom": [{"secretRef": {"name": "kadenz.a.values-2"}}],
            "policy": {"drift": "repair"},
        });
        assert_eq!(json!(draft.spec), expected);
    }
}
