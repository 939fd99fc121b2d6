//! Chooses a template's language by its file name.

use kadenz_object::Problem;
use serde_json::{Map, Value, json};

use crate::{Context, Output, go, hbs, params};

/// Renders `text`: as Handlebars if `file` ends in `.hbs`, and otherwise as a Go template.
pub fn render(file: &str, text: &str, context: &Context) -> Result<Output, Problem> {
    render_again(file, text, context, &[])
}

/// As [`render`], where each random call in turn gives its entry of `replay`, if it has one.
pub fn render_again(
    file: &str,
    text: &str,
    context: &Context,
    replay: &[Option<crate::Draw>],
) -> Result<Output, Problem> {
    let output = if is_handlebars(file) {
        hbs::render(text, context, replay)
    } else {
        let options = go::Options::default();
        go_data(context).and_then(|data| go::render_again(file, text, &data, options, replay))
    };
    output.map_err(|problem| problem.in_file(file))
}

pub(crate) fn is_handlebars(file: &str) -> bool {
    file.ends_with(".hbs")
}

/// KUDO's variables, and `Deps`. Only arrays and maps are parsed; other parameters stay strings.
fn go_data(context: &Context) -> Result<Value, Problem> {
    let mut values = Map::new();
    for (name, param) in &context.params {
        let value = if params::is_structure(param.kind) {
            params::node_of(name, param)?.to_value()
        } else {
            param.text.as_str().into()
        };
        values.insert(name.clone(), value);
    }
    let texts = context.texts().map(|(name, text)| (name, json!(text)));
    let pipes = context.site.iter().map(|site| ("Pipes", json!(site.pipes)));
    Ok(texts
        .chain(pipes)
        .chain([("Params", values.into()), ("Deps", json!(context.deps))])
        .collect())
}
