//! One pass over a template's tags, before it is parsed.
//!
//! The parser recurses without a limit, takes time in proportion to size times tags, and reports an
//! unclosed block at the end of the file. This pass refuses all three with the right line.

use std::collections::VecDeque;

use kadenz_object::Problem;

use crate::limits;

/// The parser's time grows with the square of a run of backslashes.
const LONGEST_BACKSLASH_RUN: usize = 256;

struct Block<'a> {
    name: &'a str,
    offset: usize,
    /// Each `{{else if}}` is one level deeper.
    depth: usize,
}

/// Returns the line of each `{{else if}}`, for which the parser keeps no place.
pub(super) fn check(text: &str) -> Result<VecDeque<usize>, Problem> {
    let tags = text.matches("{{").count();
    if tags.saturating_mul(text.len()) > limits::HANDLEBARS_TAGS_TIMES_BYTES {
        let size = text.len() >> 10;
        return Err(Problem::new(format!("the template is too large: {tags} tags in {size} KiB"))
            .hint("split it into several files"));
    }

    let line = |offset| text.get(..offset).unwrap_or_default().matches('\n').count() + 1;
    let place = |problem: Problem, offset: usize| problem.at_line(line(offset));
    let mut chains = Vec::new();
    if let Some(offset) = text.find(&"\\".repeat(LONGEST_BACKSLASH_RUN)) {
        let message = format!("the template holds {LONGEST_BACKSLASH_RUN} backslashes in a row");
        return Err(place(Problem::new(message), offset));
    }

    let (mut open, mut in_raw, mut rest) = (Vec::<Block>::new(), false, text);
    while let Some((before, after)) = rest.split_once("{{") {
        let offset = text.len() - after.len();
        if before.ends_with('\\') && !before.ends_with("\\\\") {
            rest = after.strip_prefix("{{").unwrap_or(after);
        } else if let Some(inside) = after.strip_prefix("{{") {
            in_raw = !in_raw;
            rest = end_of_tag(inside, 0).map_err(|problem| place(problem, offset))?;
        } else if in_raw {
            rest = after;
        } else {
            rest = tag(after, offset, &mut open, &mut chains)
                .map_err(|problem| place(problem, offset))?;
        }
    }

    open.pop().map_or(
        Ok(chains.into_iter().map(line).collect()),
        |Block { name, offset, .. }| {
            let problem = Problem::new(format!("`{{{{#{name}}}}}` is never closed"));
            Err(place(problem.hint(format!("end the block with `{{{{/{name}}}}}`")), offset))
        },
    )
}

/// Reads the tag whose `{{` stands just before `text`, and returns what follows it.
fn tag<'a>(
    text: &'a str,
    offset: usize,
    open: &mut Vec<Block<'a>>,
    chains: &mut Vec<usize>,
) -> Result<&'a str, Problem> {
    if let Some(comment) = text.strip_prefix('!') {
        let long = skip_space(comment).strip_prefix("--").and_then(|rest| rest.split_once("--}}"));
        return Ok(long.or_else(|| comment.split_once("}}")).ok_or_else(unclosed)?.1);
    }

    let inside = skip_space(skip_space(text).trim_start_matches('~'));
    let mut depth = open.last().map_or(0, |block| block.depth);
    let after_mark = inside.get(1..).map(skip_space).unwrap_or_default();
    let name = after_mark.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let is_partial = |text: &str| text.starts_with(['>', '*']);
    if is_partial(inside) || (inside.starts_with('#') && is_partial(after_mark)) {
        return Err(Problem::new("partials and decorators are not supported")
            .hint("each template is rendered alone"));
    }

    let chained = inside.strip_prefix("else").or_else(|| inside.strip_prefix('^'));
    if inside.starts_with('#') {
        depth += 1;
        open.push(Block { name, offset, depth });
    } else if inside.starts_with('/') {
        match open.pop() {
            Some(block) if block.name == name => {}
            Some(Block { name: opened, .. }) => {
                return Err(Problem::new(format!(
                    "expected `{{{{/{opened}}}}}`, found `{{{{/{name}}}}}`"
                )));
            }
            None => return Err(Problem::new(format!("`{{{{/{name}}}}}` closes no block"))),
        }
    } else if chained.is_some_and(|rest| !skip_space(rest).starts_with(['}', '~']))
        && let Some(block) = open.last_mut()
    {
        block.depth += 1;
        chains.push(offset);
    }

    end_of_tag(inside.strip_prefix('{').unwrap_or(inside), depth)
}

/// Skips to the `}}`, past strings and `[keys]`, counting parentheses on top of `depth`.
fn end_of_tag(text: &str, mut depth: usize) -> Result<&str, Problem> {
    let literal = || {
        Problem::new("a tag cannot hold `{`, or a list written in brackets")
            .hint("check for a missing `}}`; make lists and maps with `list` and `dict`")
    };
    let mut chars = text.chars();
    while depth <= limits::TEMPLATE_DEPTH {
        match chars.next().ok_or_else(unclosed)? {
            '}' if chars.as_str().starts_with('}') => return Ok(chars.as_str()),
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '{' => return Err(literal()),
            '[' => {
                let (key, rest) = chars.as_str().split_once(']').ok_or_else(unclosed)?;
                if key.contains(['"', '\'', '[', '{']) {
                    return Err(literal());
                }
                chars = rest.chars();
            }
            quote @ ('"' | '\'') => loop {
                match chars.next().ok_or_else(unclosed)? {
                    '\\' => drop(chars.next()),
                    c if c == quote => break,
                    _ => {}
                }
            },
            _ => {}
        }
    }
    let limit = limits::TEMPLATE_DEPTH;
    Err(Problem::new(format!("the template is nested more than {limit} levels deep")))
}

fn skip_space(text: &str) -> &str {
    text.trim_start_matches([' ', '\t', '\r', '\n'])
}

fn unclosed() -> Problem {
    Problem::new("this `{{` is never closed").hint("write `\\{{` for a literal `{{`")
}
