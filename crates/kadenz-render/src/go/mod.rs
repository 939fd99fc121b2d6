//! Go templates as KUDO renders them: `text/template` with `missingkey=error`, Sprig 2.22 and
//! `toYaml`.
//!
//! `gotmpl` parses, and `exec` walks its tree within the limits of `run`. No template can exhaust
//! the stack or the memory, or run for ever. Errors name types, keys and functions, never values.

mod blocks;
mod exec;
mod functions;
mod json;
mod layout;
mod parse;
mod printf;
mod references;
mod run;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;

use kadenz_object::Problem;

use crate::reads::References;
use crate::{Draw, Output};

type Result<T, E = Problem> = std::result::Result<T, E>;

/// Holds the deepest nesting that the limits allow. Only the part in use takes memory.
const STACK_BYTES: usize = 64 << 20;

/// What a template may do beyond a package's templates.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// Offers `env` and `expandenv` over these variables, and Sprig's path functions.
    pub environment: Option<&'a BTreeMap<String, String>>,
}

/// Renders `text` with `data` as its dot. Numbers in `data` become floats, as in KUDO.
pub fn render(
    file: &str,
    text: &str,
    data: &serde_json::Value,
    options: Options,
) -> Result<Output> {
    render_again(file, text, data, options, &[])
}

pub(crate) fn render_again(
    file: &str,
    text: &str,
    data: &serde_json::Value,
    options: Options,
    replay: &[Option<Draw>],
) -> Result<Output> {
    on_own_stack(file, || {
        let template = parse::parse(text, options)?;
        let run = run::Run::new(options.environment, replay);
        let text = exec::execute(&template, &run, json::import(&run, data, 0)?)?;
        Ok(Output { text, repeatable: run.repeatable.get(), draws: run.take_draws() })
    })
}

/// Expands a `@TEMPLATE@` file, which has no variables but reads `environment` through `env`.
pub fn expand(file: &str, text: &str, environment: &BTreeMap<String, String>) -> Result<String> {
    let options = Options { environment: Some(environment) };
    Ok(render(file, text, &serde_json::json!({}), options)?.text)
}

/// Checks a package's template without running it, and finds what it reads.
pub fn references(file: &str, text: &str) -> Result<References> {
    on_own_stack(file, || Ok(references::find(&parse::parse(text, Options::default())?)))
}

/// Parsing and running recurse, and the caller's stack may be small.
fn on_own_stack<T: Send>(file: &str, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name("template".into()).stack_size(STACK_BYTES);
        let thread = builder
            .spawn_scoped(scope, work)
            .map_err(|error| Problem::new(format!("cannot start to render: {error}")))?;
        thread.join().map_err(|_| Problem::new("rendering failed because of a bug in kadenz"))?
    })
    .map_err(|problem| problem.in_file(file))
}
