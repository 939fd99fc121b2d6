//! Handlebars: strict, with no escaping.
//!
//! The `handlebars` crate parses. Its renderer is not used, because it works on JSON, which forgets
//! how `1.10` was written, and because it cannot bound its work.

mod eval;
mod helpers;
mod outline;
mod references;
mod syntax;

use kadenz_object::Problem;
use kadenz_object::yaml::{Key, Kind, Node};
use serde_json::Value;

use self::eval::Run;
pub(crate) use self::references::references;
pub(crate) use self::syntax::Template;
use crate::{Context, Draw, Output, params};

pub(crate) fn render(
    text: &str,
    context: &Context,
    replay: &[Option<Draw>],
) -> Result<Output, Problem> {
    Run::new(&variables(context)?).replaying(replay).render(&Template::parse(text)?)
}

/// Renders one string of `operator.yaml`. The result is a string, except that a lone expression
/// which gives a list or a map stays one.
pub fn render_value(text: &str, context: &Context) -> Result<Value, Problem> {
    let variables = variables(context)?;
    let node = fill(&Node::string(text), &mut Run::new(&variables))?;
    let template = Template::parse_value(text)?;
    let declared = template.lone_parameter().and_then(|name| context.params.get(name));
    Ok(match node.text() {
        Some(text) if !declared.is_some_and(|param| params::is_structure(param.kind)) => {
            text.into()
        }
        _ => node.to_value(),
    })
}

/// Renders an entry of a dependency's `parameters` to the text that the child gets.
///
/// Each string is rendered alone, so no value can change the structure around it. A lone
/// `{{Params.X}}` passes X's text unchanged, and inside a list or a map keeps X's type.
pub fn render_parameter(value: &Value, context: &Context) -> Result<String, Problem> {
    match value {
        Value::Null => return Ok(String::new()),
        Value::String(text) => {
            let template = Template::parse_value(text)?;
            if let Some(param) = template.lone_parameter().and_then(|name| context.params.get(name))
            {
                return Ok(param.text.clone());
            }
        }
        _ => {}
    }
    let variables = variables(context)?;
    Ok(params::text_of(&fill(&value.into(), &mut Run::new(&variables))?))
}

/// Renders the strings of `node`, at any depth, within one budget.
fn fill(node: &Node, run: &mut Run) -> Result<Node, Problem> {
    let kind = match &node.kind {
        Kind::Scalar { text, .. } if text.contains("{{") => {
            let template = Template::parse_value(text)?;
            return run.value(&template).map_err(syntax::without_line);
        }
        Kind::Scalar { .. } => return Ok(node.clone()),
        Kind::List(items) => {
            Kind::List(items.iter().map(|item| fill(item, run)).collect::<Result<_, _>>()?)
        }
        Kind::Map(entries) => {
            let filled = entries.iter().map(|(key, value)| Ok((key.clone(), fill(value, run)?)));
            Kind::Map(filled.collect::<Result<_, Problem>>()?)
        }
    };
    Ok(kind.into())
}

fn variables(context: &Context) -> Result<Node, Problem> {
    fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Node)>) -> Node {
        Kind::Map(entries.into_iter().map(|(key, value)| (Key::new(key), value)).collect()).into()
    }
    fn strings<'a>(entries: impl IntoIterator<Item = (&'a String, &'a String)>) -> Node {
        map(entries.into_iter().map(|(key, text)| (key.as_str(), Node::string(text))))
    }
    let params =
        context.params.iter().map(|(name, param)| Ok((&**name, params::node_of(name, param)?)));
    let deps = context.deps.iter().map(|(name, outputs)| (name.as_str(), strings(outputs)));
    let mut all: Vec<_> = context.texts().map(|(name, text)| (name, Node::string(text))).collect();
    all.push(("Params", map(params.collect::<Result<Vec<_>, Problem>>()?)));
    all.push(("Deps", map(deps)));
    all.extend(context.site.iter().map(|site| ("Pipes", strings(&site.pipes))));
    Ok(map(all))
}
