//! The values that a dependency gives its chart, layer upon layer.

use kadenz_api::{Dependency, ValuesLayer, names, reason};
use kadenz_object::leaves::Layer;
use kadenz_object::yaml;

use crate::fault::{Fault, Origin};
use crate::inputs::Inputs;
use crate::values::Values;

/// Puts the dependency's layers round the `values` that it has so far.
///
/// The result goes in a Secret whether or not a leaf is secret, since values files often hold
/// passwords.
pub(super) fn add_layers(
    inputs: &Inputs,
    dependency: &Dependency,
    values: &mut Values,
) -> Result<(), Fault> {
    if dependency.values_layers.is_empty() {
        return Ok(());
    }

    let mut layers = Vec::new();
    for (index, layer) in dependency.values_layers.iter().enumerate() {
        let origin = || Origin::Dependency {
            name: dependency.name.clone(),
            key: Some(ValuesLayer::key(index)),
        };
        let damaged = || {
            let message =
                format!("the values of {} for {} cannot be read", layer.origin, dependency.name);
            Fault::new(reason::INVALID_OPERATOR_VERSION, message).at(origin())
        };

        let found = match &layer.values {
            Some(template) => {
                let mut rendered = Values::default();
                inputs.pass_on(&mut rendered, names::CHART_VALUES, template, origin)?;
                rendered.layer(names::CHART_VALUES)
            }
            None if layer.file.is_empty() => values.layer(names::CHART_VALUES),
            None => inputs.version.values_file(&layer.file),
        };
        layers.push(found.ok_or_else(damaged)?);
    }

    let merged = Layer::merged(&layers);
    let text = yaml::to_string(&merged.values).map_err(Fault::rendering)?;
    values.set_with_secret_leaves(names::CHART_VALUES, text, merged.secret);
    Ok(())
}
