//! What templates see, and which of it is secret.
//!
//! Secrecy follows the data. Whatever is rendered from secret inputs is rendered again with decoys
//! in their place, and is secret if the two results differ. That holds through any helper.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kadenz_api::{Accepted, HelmSection, Instance, ParameterType, Task, parse_bool};
use kadenz_object::leaves::Pointers;
use kadenz_object::{Problem, PublishedVersion, yaml};
use kadenz_render::{Context, references};
use serde_json::Value;

use crate::fault::{Fault, Origin};
use crate::policy::PackagePolicy;
use crate::render;
use crate::values::Values;

#[derive(Clone)]
pub(crate) struct Inputs {
    pub version: Arc<PublishedVersion>,
    pub policy: PackagePolicy,
    pub context: Context,
    /// Each with its secret leaves, if not all are.
    secret_params: BTreeMap<String, Option<Pointers>>,
    /// By dependency and output.
    secret_outputs: BTreeSet<(String, String)>,
}

/// Why a parameter cannot switch a task or a dependency.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum SwitchError {
    #[error("the package has no parameter {0}")]
    Unknown(String),
    #[error("parameter {0} is neither true nor false")]
    NotBoolean(String),
}

impl Inputs {
    /// The `accepted` plain values, with the secret ones of `values`. Outputs are added later.
    pub fn new(
        instance: &Instance,
        accepted: Option<&Accepted>,
        version: Arc<PublishedVersion>,
        values: &Values,
    ) -> Self {
        let context =
            Context::new(instance.name(), instance.namespace_name(), &version.spec, |parameter| {
                let name = &parameter.name;
                let secret = values.texts.get(name).filter(|_| values.secret.contains(name));
                accepted.and_then(|it| it.parameters.get(name)).or(secret).map(String::as_str)
            });
        Self {
            policy: PackagePolicy::of(&version.spec),
            version,
            context,
            secret_params: values
                .secret
                .iter()
                .map(|it| (it.clone(), values.secret_leaves.get(it).cloned()))
                .collect(),
            secret_outputs: BTreeSet::new(),
        }
    }

    pub fn has_secret_outputs(&self) -> bool {
        !self.secret_outputs.is_empty()
    }

    pub fn chart_task(&self, section: HelmSection) -> Option<&Task> {
        self.version.spec.tasks.iter().find(|task| task.spec.section == Some(section))
    }

    pub fn has_secrets(&self) -> bool {
        !self.secret_params.is_empty() || !self.secret_outputs.is_empty()
    }

    /// The secret leaves of a parameter, if they are known.
    pub fn secret_leaves(&self, parameter: &str) -> Option<&Pointers> {
        self.secret_params.get(parameter)?.as_ref()
    }

    /// Gives the parameters that `values` has those values.
    pub fn replace_parameters(&mut self, values: &Values) {
        for (name, text) in &values.texts {
            let Some(param) = self.context.params.get_mut(name) else { continue };
            param.text.clone_from(text);
            self.secret_params.remove(name);
            if values.secret.contains(name) {
                self.secret_params.insert(name.clone(), values.secret_leaves.get(name).cloned());
            }
        }
    }

    pub fn add_outputs(&mut self, dependency: &str, outputs: Values) {
        self.secret_outputs
            .extend(outputs.secret.into_iter().map(|name| (dependency.into(), name)));
        self.context.deps.insert(dependency.into(), outputs.texts);
    }

    /// The same, with the outputs of the named dependencies only.
    pub fn narrowed(&self, dependencies: &[String]) -> Self {
        let outputs = |name: &String| Some((name.clone(), self.context.deps.get(name)?.clone()));
        let Context {
            name, namespace, operator_name, operator_version, app_version, params, ..
        } = &self.context;
        let context = Context {
            name: name.clone(),
            namespace: namespace.clone(),
            operator_name: operator_name.clone(),
            operator_version: operator_version.clone(),
            app_version: app_version.clone(),
            site: None,
            params: params.clone(),
            deps: dependencies.iter().filter_map(outputs).collect(),
        };
        let secret_outputs = self.secret_outputs.iter().filter(|(it, _)| dependencies.contains(it));
        let (version, secret_params) = (self.version.clone(), self.secret_params.clone());
        Self {
            version,
            policy: self.policy,
            context,
            secret_params,
            secret_outputs: secret_outputs.cloned().collect(),
        }
    }

    /// The context with a decoy for each secret, if there is any.
    pub fn decoy(&self) -> Option<Context> {
        let mut context = self.has_secrets().then(|| self.context.clone())?;
        for (name, leaves) in &self.secret_params {
            let Some(param) = context.params.get_mut(name) else { continue };
            let is_structure = matches!(param.kind, ParameterType::Array | ParameterType::Map);
            param.text = match leaves.as_ref().filter(|_| is_structure) {
                Some(leaves) => decoy_leaves(&param.text, leaves),
                None => decoy(&param.text, param.kind),
            };
        }
        for (dependency, output) in &self.secret_outputs {
            if let Some(text) = context.deps.get_mut(dependency).and_then(|it| it.get_mut(output)) {
                *text = decoy(text, ParameterType::String);
            }
        }
        Some(context)
    }

    /// Renders a value of `operator.yaml`, and tells whether the result is secret.
    pub fn value(
        &self,
        value: &Value,
        origin: impl Fn() -> Origin,
    ) -> Result<(String, bool), Fault> {
        if let Some(text) = value.as_str().filter(|text| !text.contains("{{")) {
            return Ok((text.into(), false));
        }
        let render = |context: &Context| kadenz_render::render_parameter(value, context);
        let text = render(&self.context).map_err(|problem| field_fault(problem, origin()))?;
        let secret = self.decoy().is_some_and(|decoy| render(&decoy).ok().as_ref() != Some(&text));
        Ok((text, secret))
    }

    /// Renders a value of `operator.yaml` as the parameter `name` of a child.
    pub fn pass_on(
        &self,
        values: &mut Values,
        name: &str,
        value: &Value,
        origin: impl Fn() -> Origin,
    ) -> Result<(), Fault> {
        match self.value(value, origin)? {
            (text, false) => values.set(name, text, false),
            (text, true) => {
                let decoy =
                    self.decoy().and_then(|it| kadenz_render::render_parameter(value, &it).ok());
                values.set_rendered(name, text, decoy.as_deref());
            }
        }
        Ok(())
    }

    /// Renders a name, which is written openly and so must not be secret.
    pub fn name(&self, template: &str, origin: impl Fn() -> Origin) -> Result<String, Fault> {
        match self.value(&template.into(), &origin)? {
            (name, false) => Ok(name),
            (_, true) => Err(field_fault(
                Problem::new("a name cannot be made from a secret value"),
                origin(),
            )),
        }
    }

    pub fn switch(&self, parameter: &str) -> Result<bool, SwitchError> {
        let param = self.context.params.get(parameter);
        let param = param.ok_or_else(|| SwitchError::Unknown(parameter.into()))?;
        parse_bool(&param.text).ok_or_else(|| SwitchError::NotBoolean(parameter.into()))
    }

    /// The outputs that the package's own templates read.
    pub fn read_outputs(&self) -> BTreeMap<(&str, &str), &str> {
        let spec = &self.version.spec;
        let for_children =
            |file: &String| spec.dependencies.iter().any(|it| it.parameter_file == *file);
        let mut read = references::References::default();
        for (file, text) in spec
            .templates
            .iter()
            .filter(|(file, text)| text.contains("Deps") && !for_children(file))
        {
            read.extend(references::of(file, text).unwrap_or_default());
        }
        render::outputs_read(&self.context, &read)
    }
}

fn field_fault(problem: Problem, origin: Origin) -> Fault {
    let place = match &origin {
        Origin::Dependency { name, key: Some(key) } => format!("{key} of dependency {name}"),
        Origin::Output(name) => format!("output {name}"),
        _ => "operator.yaml".into(),
    };
    let fault = Fault::rendering(problem);
    Fault { message: format!("{place}: {}", fault.message), origin, ..fault }
}

/// Text of the same type that has nothing in common with `text`.
fn decoy(text: &str, kind: ParameterType) -> String {
    match kind {
        _ if text.is_empty() => String::new(),
        ParameterType::Boolean => (parse_bool(text) != Some(true)).to_string(),
        ParameterType::Integer | ParameterType::Number => {
            if text == "7" { "83" } else { "7" }.into()
        }
        ParameterType::Array | ParameterType::Map => {
            decoy_value(yaml::value(text).unwrap_or_default()).to_string()
        }
        _ => text
            .chars()
            .chain(['x'])
            .map(|c| if c.eq_ignore_ascii_case(&'q') { 'z' } else { 'q' })
            .collect(),
    }
}

/// A list or mapping with a decoy for each of these leaves.
fn decoy_leaves(text: &str, leaves: &Pointers) -> String {
    let mut value = yaml::value(text).unwrap_or_default();
    for at in leaves {
        if let Some(leaf) = value.pointer_mut(at) {
            *leaf = decoy_value(leaf.take());
        }
    }
    value.to_string()
}

fn decoy_value(value: Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Bool(flag) => (!flag).into(),
        Value::Number(number) => if number.as_i64() == Some(7) { 83 } else { 7 }.into(),
        Value::String(text) => decoy(&text, ParameterType::String).into(),
        Value::Array(items) => items.into_iter().map(decoy_value).collect(),
        Value::Object(map) => map.into_iter().map(|(key, item)| (key, decoy_value(item))).collect(),
    }
}
