//! Builds an Instance's next spec from its present one and from what the user gave. Pure.
//!
//! Secret values stay out of the spec, and go in its [values Secret](crate::values_secret).

use kadenz_api::{InstanceSpec, ObjectReference, OperatorVersionSpec, ParameterSource, names};
use kadenz_engine::RevisionRecord;
use kadenz_object::leaves::{Layer, Pointers, SecretLeaves};
use kadenz_object::{Problem, yaml};
use kadenz_package::helm;

use super::values::ValueChanges;
use crate::Result;
use crate::values_secret::Values;

/// A spec in the making, with the content of its values Secret.
#[derive(Clone, Default, PartialEq)]
pub struct SpecBuilder {
    pub spec: InstanceSpec,
    pub secrets: Values,
}

/// Whether two specs ask for the same, one-shot requests and the scope aside.
pub fn same(left: &InstanceSpec, right: &InstanceSpec) -> bool {
    let mut left = left.clone();
    left.request = right.request.clone();
    left.plan_execution = right.plan_execution.clone();
    left.scope = right.scope.clone();
    left == *right
}

impl SpecBuilder {
    /// Moves to the OperatorVersion `name`, and drops the values of parameters that it lacks.
    pub fn set_version(&mut self, name: &str, package: &OperatorVersionSpec) {
        self.spec.operator_version = ObjectReference::named(name);

        let is_known = |name: &String, _: &mut String| package.parameter(name).is_some();
        self.spec.parameters.retain(is_known);
        let listed = SecretLeaves::among(&self.secrets);
        self.secrets.retain(is_known);
        listed.store_in(&mut self.secrets);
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
        changes: &ValueChanges,
        package: &OperatorVersionSpec,
    ) -> Result {
        let mut present = self.secrets.keys().chain(self.spec.parameters.keys());
        if changes.has_chart_values() && !present.any(|name| name == names::CHART_VALUES) {
            self.secrets.extend(kept);
        }
        self.set_values(changes, package)?;
        if changes.reset {
            self.set_chart_values(&ValueChanges::default(), package)
        } else {
            Ok(())
        }
    }

    /// Lays the given values over the present ones. The engine judges their names and types.
    pub fn set_values(&mut self, changes: &ValueChanges, package: &OperatorVersionSpec) -> Result {
        if changes.reset {
            self.clear_values();
        }

        for name in &changes.unset {
            let was_set = self.remove(name).is_some();
            if !was_set && package.parameter(name).is_none() {
                let known = package.parameters.iter().map(|parameter| parameter.name.as_str());
                let message = format!("{} has no parameter {name}", package.operator.name);
                return Err(Problem::new(message).suggesting(name, known).into());
            }
        }

        for (name, value) in &changes.parameters {
            if package.is_chart() && name != names::CHART_VALUES {
                let chart = &package.operator.name;
                return Err(Problem::new(format!("the chart {chart} has no parameter {name}"))
                    .hint("set a chart's values with -f FILE or --set NAME=VALUE")
                    .into());
            }
            self.remove(name);
            let is_secret =
                package.is_chart() || package.parameter(name).is_some_and(|it| it.secret);
            let encrypted = changes.secret.get(name);
            let values = if is_secret || encrypted.is_some() {
                &mut self.secrets
            } else {
                &mut self.spec.parameters
            };
            values.insert(name.clone(), value.clone());
            if let Some(leaves) = encrypted.filter(|it| !it.contains("")) {
                self.list_secret_leaves(name, leaves.clone());
            }
        }

        if changes.has_chart_values() { self.set_chart_values(changes, package) } else { Ok(()) }
    }

    fn set_chart_values(
        &mut self,
        changes: &ValueChanges,
        package: &OperatorVersionSpec,
    ) -> Result {
        if !package.is_chart() {
            let name = &package.operator.name;
            return Err(Problem::new(format!("-f and --set are for charts, and {name} is none"))
                .hint("set a package's parameters with -p NAME=VALUE or -P FILE")
                .into());
        }

        let secret =
            SecretLeaves::among(&self.secrets).0.remove(names::CHART_VALUES).unwrap_or_default();
        let base = yaml::value(&self.remove(names::CHART_VALUES).unwrap_or_default())
            .map_err(|_| Problem::new("the chart's present values are not YAML"))?;
        let files: Vec<_> = changes.files.iter().map(|(_, it)| it.values.clone()).collect();
        let values =
            helm::values::combine(base.clone(), &files, &changes.sets, &changes.set_strings)?;
        self.secrets.insert(names::CHART_VALUES.into(), helm::values::parameter_text(&values));

        let earlier = Layer { values: base, secret, ..Layer::default() };
        let layers = changes.files.iter().map(|(_, it)| it).chain([&earlier]);
        self.list_secret_leaves(
            names::CHART_VALUES,
            layers.flat_map(|it| it.secret_leaves_in(&values)).collect(),
        );
        Ok(())
    }

    /// Of a value that has some encrypted leaves, the others may be shown.
    fn list_secret_leaves(&mut self, name: &str, leaves: Pointers) {
        let mut listed = SecretLeaves::among(&self.secrets);
        listed.0.extend((!leaves.is_empty()).then(|| (name.into(), leaves)));
        listed.store_in(&mut self.secrets);
    }

    /// Gives the value that was in force.
    fn remove(&mut self, name: &str) -> Option<String> {
        let secret = self.secrets.remove(name);
        SecretLeaves::among(&self.secrets).store_in(&mut self.secrets);
        self.spec.parameters.remove(name).or(secret)
    }

    /// Returns to a revision's version, values and patches. Policy and suspension stay.
    ///
    /// Tells whether the user's own `parametersFrom` gave way to the values that it then held.
    pub fn restore(&mut self, instance: &str, record: RevisionRecord) -> bool {
        let dropped =
            self.spec.parameters_from.iter().any(|it| it.values_secret_of(instance).is_none());
        let own =
            self.spec.parameters_from.iter().filter(|it| it.values_secret_of(instance).is_some());
        let own: Vec<_> = own.cloned().collect();

        self.secrets = record.restore(&mut self.spec);
        // It stays if it holds those very values.
        self.spec.parameters_from = own;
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
        self.spec.parameters_from.retain(|source| source.values_secret_of(instance).is_none());
        if self.secrets.is_empty() {
            return None;
        }

        let name = names::values_secret(instance, id);
        self.spec.parameters_from.push(ParameterSource::of_secret(&name));
        Some(name)
    }
}

#[cfg(test)]
mod tests {
    use kadenz_api::DriftPolicy;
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

    fn setting(pairs: &[(&str, &str)]) -> ValueChanges {
        ValueChanges { parameters: values(pairs), ..ValueChanges::default() }
    }

    fn installed() -> SpecBuilder {
        let mut builder = SpecBuilder::default();
        builder.set_version("db-1", &db());
        let changes = setting(&[("SIZE", "1"), ("USER", "app"), ("PASSWORD", "hunter2")]);
        builder.set_values(&changes, &db()).unwrap();
        assert_eq!(builder.place_secrets("a", None, "1").unwrap(), "kadenz.a.values-1");
        builder
    }

    #[test]
    fn a_secret_value_stays_out_of_the_spec() {
        let builder = installed();
        assert!(!json!(builder.spec).to_string().contains("hunter2"));
        assert_eq!(builder.secrets, values(&[("PASSWORD", "hunter2")]));
    }

    #[test]
    fn the_spec_changes_exactly_when_a_secret_value_does() {
        for (password, secret) in [("hunter2", "kadenz.a.values-1"), ("new", "kadenz.a.values-2")] {
            let (before, mut builder) = (installed(), installed());
            builder.set_values(&setting(&[("PASSWORD", password)]), &db()).unwrap();
            let fresh = builder.place_secrets("a", Some(&before.secrets), "2");
            assert_eq!(crate::values_secret::name_in("a", &builder.spec), Some(secret));
            assert_eq!(builder.spec.parameters_from.len(), 1);
            assert_eq!(same(&before.spec, &builder.spec), fresh.is_none());
        }
    }

    #[test]
    fn an_upgrade_drops_unknown_values_and_hides_those_that_became_secret() {
        let mut builder = installed();
        builder.set_version("db-2", &package(json!([{"name": "USER", "secret": true}])));
        assert_eq!(builder.spec.parameters, Values::new());
        assert_eq!(builder.secrets, values(&[("USER", "app")]));
    }

    #[test]
    fn values_stay_until_they_are_unset_or_reset() {
        let mut builder = installed();
        let unset = ValueChanges { unset: vec!["USER".into()], ..setting(&[]) };
        builder.set_values(&unset, &db()).unwrap();
        assert_eq!(builder.spec.parameters, values(&[("SIZE", "1")]));

        builder
            .set_values(&ValueChanges { reset: true, ..setting(&[("USER", "b")]) }, &db())
            .unwrap();
        assert_eq!(builder.place_secrets("a", Some(&installed().secrets), "2"), None);
        assert_eq!(builder.spec.parameters, values(&[("USER", "b")]));
        assert_eq!(builder.spec.parameters_from, []);

        let misspelt = ValueChanges { unset: vec!["SIZ".into()], ..setting(&[]) };
        assert!(builder.set_values(&misspelt, &db()).is_err());
    }

    #[test]
    fn a_charts_values_are_merged_and_secret() {
        let chart = serde_json::from_value(json!({"tasks": [{"kind": "Helm"}]})).unwrap();
        let set = |text: &str| ValueChanges { sets: vec![text.into()], ..ValueChanges::default() };
        let mut builder = SpecBuilder::default();
        builder.set_values(&set("auth.user=app"), &chart).unwrap();
        builder.set_values(&set("auth.password=a,b"), &chart).unwrap();
        let merged = yaml::value(&builder.secrets["values"]).unwrap();
        assert_eq!(merged, json!({"auth": {"user": "app", "password": "a,b"}}));
        assert_eq!(builder.spec.parameters, Values::new());
        assert!(builder.set_values(&set("a=1"), &db()).is_err());
    }

    #[test]
    fn a_rollback_pins_the_old_values_and_keeps_the_policy() {
        let mut builder = installed();
        builder.spec.policy.drift = DriftPolicy::Repair;
        let spec = json!({"operatorVersion": {"name": "db-0"}, "parameters": {"SIZE": "0"}});
        let record = json!({"spec": spec, "referenced": {"PASSWORD": "old"}});
        assert!(!builder.restore("a", serde_json::from_value(record).unwrap()));
        builder.place_secrets("a", Some(&installed().secrets), "2").unwrap();
        assert_eq!(builder.secrets, values(&[("PASSWORD", "old")]));
        let expected = json!({
            "operatorVersion": {"name": "db-0"},
            "parameters": {"SIZE": "0"},
            "parametersFrom": [{"secretRef": {"name": "kadenz.a.values-2"}}],
            "policy": {"drift": "repair"},
        });
        assert_eq!(json!(builder.spec), expected);
    }
}
