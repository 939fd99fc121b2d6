//! Prepares a template for the parser: checks that its blocks open and close, and mends comments.
//!
//! The parser takes a missing `end` for granted, drops all text after a stray one, and recurses
//! without bound on `else if`. It also trims the space after `{{- /* … */}}`, which Go keeps.

use kadenz_object::Problem;

use super::Result;
use crate::limits::TEMPLATE_DEPTH;

/// `else if` and `else with` branches that are open at once.
const BRANCHES: usize = 500;
/// The parser copies the body of each `block`, and so an inner one many times.
const NAMED_BLOCK_DEPTH: usize = 4;
/// Bytes between `{{` and `}}` in one template; each becomes about a hundred in the parser.
const ACTION_BYTES: usize = 1 << 20;

struct Open<'a> {
    keyword: &'a str,
    line: usize,
    branches: usize,
    saw_else: bool,
}

/// The text to parse. Its lines are those of `text`.
pub fn prepare(text: &str) -> Result<String> {
    let mut prepared = String::with_capacity(text.len());
    let mut open: Vec<Open> = Vec::new();
    let (mut rest, mut line, mut action_bytes) = (text, 1, 0);

    while let Some((before, inside)) = rest.split_once("{{") {
        line += before.matches('\n').count();
        let body = inside.strip_prefix('-').filter(|s| s.starts_with(char::is_whitespace));
        let body = body.unwrap_or(inside).trim_start();
        rest = after_action(body).ok_or_else(|| {
            Problem::new("unclosed action").at_line(line).hint("a `}}`, quote or `*/` is missing")
        })?;
        let action = &inside[..inside.len() - rest.len()];
        prepared.extend([before, "{{", action]);

        if !body.starts_with("/*") {
            action_bytes += action.len();
        } else if action.starts_with('-') && action.ends_with("*/}}") {
            prepared += "{{/**/}}";
        }
        if action_bytes > ACTION_BYTES {
            let message =
                format!("the template has more than {} MiB of actions", ACTION_BYTES >> 20);
            return Err(Problem::new(message).at_line(line).hint("split the template"));
        }

        track(&mut open, body, line).map_err(|message| Problem::new(message).at_line(line))?;
        line += action.matches('\n').count();
    }

    match open.last() {
        Some(Open { keyword, line, .. }) => {
            Err(Problem::new(format!("this `{keyword}` has no `{{{{ end }}}}`")).at_line(*line))
        }
        None => Ok(prepared + rest),
    }
}

fn track<'a>(open: &mut Vec<Open<'a>>, action: &'a str, line: usize) -> Result<(), String> {
    let (keyword, rest) = first_word(action);
    match keyword {
        "define" if !open.is_empty() => return Err("`define` is inside another block".into()),
        "if" | "range" | "with" | "define" | "block" => {
            open.push(Open { keyword, line, branches: 0, saw_else: false });
        }
        "else" => {
            let block = open
                .last_mut()
                .filter(|block| !block.saw_else && !matches!(block.keyword, "define" | "block"))
                .ok_or("unexpected `else`")?;
            match first_word(rest).0 {
                "if" | "with" => block.branches += 1,
                _ => block.saw_else = true,
            }
        }
        "end" => return open.pop().map(drop).ok_or("unexpected `end`".into()),
        _ => return Ok(()),
    }
    if open.len() > TEMPLATE_DEPTH {
        Err(format!("blocks nest more than {TEMPLATE_DEPTH} levels deep"))
    } else if open.iter().map(|block| block.branches).sum::<usize>() > BRANCHES {
        Err(format!("more than {BRANCHES} `else if` branches in a row"))
    } else if open.iter().filter(|block| block.keyword == "block").count() > NAMED_BLOCK_DEPTH {
        Err(format!("`block` nests more than {NAMED_BLOCK_DEPTH} levels deep"))
    } else {
        Ok(())
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()))
}

/// The text after the `}}` that ends this action.
fn after_action(body: &str) -> Option<&str> {
    if let Some(comment) = body.strip_prefix("/*") {
        return Some(comment.split_once("*/")?.1.split_once("}}")?.1);
    }
    let mut chars = body.chars();
    let mut quote = None;
    loop {
        match (quote, chars.next()?) {
            (None, '}') if chars.as_str().starts_with('}') => return chars.as_str().get(1..),
            (None, c @ ('"' | '\'' | '`')) => quote = Some(c),
            (Some('"' | '\''), '\\') => drop(chars.next()),
            (Some(opened), c) if c == opened => quote = None,
            _ => {}
        }
    }
}
