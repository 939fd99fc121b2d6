//! Turns `params.yaml` into the parameters of an OperatorVersion.

use kadenz_api::{Dialect, OperatorVersionSpec, Parameter, ParameterType};
use kadenz_object::Problem;
use kadenz_object::yaml::Node;
use serde::Deserialize;

use super::read::Document;

/// What `params.yaml` says for people. An OperatorVersion does not store it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Presentation {
    /// One for each parameter, in the same order.
    pub parameters: Vec<Details>,
    pub groups: Vec<Group>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Details {
    /// The type as written; empty if absent.
    #[serde(rename = "type")]
    pub kind: String,
    pub group: String,
    pub advanced: bool,
    pub hint: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Group {
    pub name: String,
    pub display_name: String,
    pub description: String,
}

pub(super) fn read(
    document: &Document,
    spec: &mut OperatorVersionSpec,
) -> Result<Presentation, Problem> {
    let details: Vec<Details> = document.get("/parameters")?;
    spec.parameters = document.get::<Vec<Parameter>>("/parameters")?;
    for (index, parameter) in spec.parameters.iter_mut().enumerate() {
        parameter.value_type = document.get(&format!("/parameters/{index}/type"))?;
        let is_switch = spec.tasks.iter().any(|task| task.spec.parameter == parameter.name);
        if is_switch || parameter.kind() == ParameterType::Boolean {
            parameter
                .default
                .iter_mut()
                .chain(parameter.allowed.iter_mut().flatten())
                .for_each(spell_out);
        }
        parameter.required.get_or_insert(true);
        parameter.immutable.get_or_insert(false);
        // KUDO gives an absent list or map the default `null`. Its packages rely on that, since
        // `required` is true unless they say otherwise. In ours, a required one must be given.
        let is_structured = matches!(parameter.kind(), ParameterType::Array | ParameterType::Map);
        if is_structured && (spec.dialect == Dialect::Kudo || !parameter.is_required()) {
            parameter.default.get_or_insert_with(|| "null\n".into());
        }
    }
    Ok(Presentation { parameters: details, groups: document.get("/groups")? })
}

/// Writes YAML 1.1's `yes`, `off` and the like as a boolean parameter takes them.
fn spell_out(text: &mut String) {
    if let Some(flag) = Node::plain(text).scalar().and_then(serde_json::Value::as_bool) {
        *text = flag.to_string();
    }
}
