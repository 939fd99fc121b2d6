//! Renders templates with no Instance at hand: with defaults, and stand-ins for all else.

use kadenz_api::{Parameter, ParameterType};
use kadenz_object::Problem;
use kadenz_render::{Context, references};

use crate::Package;

const STAND_IN: &str = "sample";

/// The variables of a parameter file or a namespace manifest.
pub(crate) fn context(package: &Package) -> Context {
    let name = format!("{}-instance", package.name());
    Context::new(&name, "default", &package.spec, |parameter| Some(value(parameter)))
}

fn value(parameter: &Parameter) -> &str {
    let first_allowed = parameter.allowed.iter().flatten().next();
    // A required list or map of a KUDO package has the default `null`, but is meant to be given.
    let default =
        parameter.default.as_ref().filter(|it| *it != "null\n" || !parameter.is_required());
    match (default, first_allowed, parameter.kind()) {
        (Some(default), ..) => default,
        _ if !parameter.is_required() => "",
        (_, Some(allowed), _) => allowed,
        (.., ParameterType::Boolean) => "true",
        (.., ParameterType::Array) => "[]",
        (.., ParameterType::Map) => "{}",
        // It passes for text, a number and a quantity.
        _ => "1",
    }
}

/// Renders a template, with a stand-in for each output that it reads.
pub(crate) fn render(file: &str, text: &str, context: &Context) -> Result<String, Problem> {
    let mut context = context.clone();
    for reference in references::of(file, text)?.outputs {
        let outputs = context.deps.entry(reference.dependency).or_default();
        outputs.extend(reference.output.map(|name| (name, STAND_IN.to_owned())));
    }
    Ok(kadenz_render::render(file, text, &context)?.text)
}
