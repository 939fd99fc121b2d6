//! What `kadenz.dev/v1` adds to a package: dependencies, outputs, health rules and patches.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::HelmPolicy;
use crate::wire::api_struct;

api_struct! {
    /// A child that settles before the package's own plan, as resolved when it was published.
    pub struct Dependency {
        /// The name under `Deps`, and the suffix of the child Instance's name.
        pub name: String,
        /// The child's operator.
        pub package: String,
        /// The range of versions that the author allows; any if absent.
        pub version: String,
        /// The version chosen.
        pub operator_version: String,
        pub app_version: String,
        /// The name of the child's OperatorVersion; KUDO's conventional name if absent.
        pub resolved: String,
        /// Handlebars. `<parent>-<name>` if absent, or `<name>` when shared.
        pub instance_name: String,
        /// Handlebars. The parent's namespace if absent; created if missing.
        pub namespace: String,
        /// The child's parameters. Each string, at any depth, is Handlebars; lists and maps are passed as YAML.
        #[schemars(schema_with = "crate::wire::any_object")]
        pub parameters: BTreeMap<String, Value>,
        /// A template that gives the child's parameters, beneath those of `parameters`.
        pub parameter_file: String,
        /// Dependencies that must be ready first, including those whose outputs this one reads.
        pub needs: Vec<String>,
        /// A boolean parameter that switches the child on, or with a leading `!`, off.
        pub when: String,
        /// How long the child may take to become ready, such as `5m`.
        pub timeout: String,
        /// One Instance serves all its users, and goes with the last.
        pub shared: bool,
        /// Changes to the child's objects.
        pub patches: Vec<Patch>,
        /// How a chart is installed.
        pub helm: HelmPolicy,
        /// Fields that are set at creation, and then left to others.
        pub ignore_fields: Vec<IgnoredFields>,
        /// Objects that hold nothing up, as `KIND` or `KIND/NAME`.
        pub assume_ready: Vec<String>,
        /// Whether pods restart when a ConfigMap or Secret that they read changes. True if absent.
        pub restart_on_config_change: Option<bool>,
        /// What `--selector` matches.
        pub labels: BTreeMap<String, String>,
        /// The package or its environment leaves it out, so it has no OperatorVersion.
        pub disabled: bool,
        /// Where a chart's values come from, if from more than `parameters.values`. Later ones win.
        pub values_layers: Vec<ValuesLayer>,
        /// The environment's file, for each of `parameters` that one has set.
        pub origins: BTreeMap<String, String>,
        /// After a change that held it: the entry of the content with the parameters that it reads in place of the present ones.
        pub held_parameters: String,
    }
}

api_struct! {
    /// One source of a chart's values. With neither `file` nor `values`, it is `parameters.values`.
    pub struct ValuesLayer {
        /// The file in which they were written.
        pub origin: String,
        /// The entry of the OperatorVersion's content that holds a values file.
        pub file: String,
        /// Each string, at any depth, is Handlebars.
        #[schemars(schema_with = "crate::wire::any_object")]
        pub values: Option<Value>,
    }
}

impl ValuesLayer {
    /// What messages call the layer at `index`, as a key of its dependency.
    pub fn key(index: usize) -> String {
        format!("valuesLayers[{index}]")
    }
}

impl Dependency {
    /// The child's OperatorVersion.
    pub fn version_name(&self) -> String {
        if self.resolved.is_empty() {
            crate::names::operator_version(&self.package, &self.app_version, &self.operator_version)
        } else {
            self.resolved.clone()
        }
    }

    /// The parameter that `when` names, and the value at which the child is on.
    pub fn switch(&self) -> Option<(&str, bool)> {
        match self.when.strip_prefix('!') {
            Some(parameter) => Some((parameter.trim(), false)),
            None => (!self.when.is_empty()).then_some((self.when.as_str(), true)),
        }
    }
}

api_struct! {
    /// A value that an Instance publishes. Exactly one of `value` and `from` is set.
    pub struct Output {
        pub name: String,
        pub description: String,
        /// Handlebars.
        pub value: Option<String>,
        pub from: Option<OutputSource>,
    }
}

api_struct! {
    /// A field of a live object. What comes from a Secret stays secret.
    pub struct OutputSource {
        pub api_version: String,
        pub kind: String,
        /// Handlebars.
        pub name: String,
        /// Handlebars. The Instance's namespace if absent.
        pub namespace: String,
        /// Such as `.data.password`, `.spec.ports[0].port` or `.data["tls.crt"]`.
        pub path: String,
    }
}

api_struct! {
    /// How to judge the health of one kind, in CEL over `self`.
    pub struct HealthRule {
        pub api_version: String,
        pub kind: String,
        /// True once the object is healthy.
        pub ready: String,
        /// True once it has failed for good.
        pub failed: String,
    }
}

api_struct! {
    /// A change to rendered objects. Exactly one of `merge` and `json` is set.
    pub struct Patch {
        pub target: PatchTarget,
        /// A merge patch that matches containers, env, volumes and mounts by name.
        #[schemars(schema_with = "crate::wire::any_object")]
        pub merge: Option<Value>,
        /// RFC 6902 operations.
        #[schemars(schema_with = "crate::wire::any_objects")]
        pub json: Vec<Value>,
    }
}

api_struct! {
    /// The objects that a patch changes. An absent field matches any object.
    pub struct PatchTarget {
        pub api_version: String,
        pub kind: String,
        pub name: String,
        pub namespace: String,
    }
}

api_struct! {
    /// Fields that kadenz sets when it creates an object, and then leaves to others.
    pub struct IgnoredFields {
        pub target: PatchTarget,
        /// JSON pointers, such as `/spec/replicas`.
        pub paths: Vec<String>,
    }
}

impl IgnoredFields {
    /// # Errors
    /// Says which path is no JSON pointer, or names what kadenz cannot leave to others.
    pub fn check(&self) -> Result<(), String> {
        const IDENTITY: [&str; 5] =
            ["/apiVersion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace"];
        if self.paths.is_empty() {
            return Err("`paths` is empty".into());
        }
        self.paths.iter().try_for_each(|path| {
            if !path.starts_with('/') {
                Err(format!("{path:?} is not a JSON pointer, such as /spec/replicas"))
            } else if IDENTITY.contains(&path.as_str()) {
                Err(format!("{path} says which object is meant, so it cannot be ignored"))
            } else {
                Ok(())
            }
        })
    }
}
