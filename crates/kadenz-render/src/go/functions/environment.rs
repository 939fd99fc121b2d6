//! The environment and path functions, which only `@TEMPLATE@` files have.

use super::{Call, Function, Result, Value, fixed};

pub const FUNCTIONS: &[Function] = &[
    fixed("env", 1, |c| Ok(variable(c, c.str(0)?).into())),
    fixed("expandenv", 1, expand),
    fixed("base", 1, |c| {
        let path = c.str(0)?;
        let name = path.rsplit('/').find(|part| !part.is_empty());
        Ok(name.unwrap_or(if path.is_empty() { "." } else { "/" }).into())
    }),
    fixed("dir", 1, |c| Ok(clean(c.str(0)?.trim_end_matches(|ch| ch != '/')).into())),
    fixed("clean", 1, |c| Ok(clean(c.str(0)?).into())),
    fixed("ext", 1, |c| {
        let name = c.str(0)?.rsplit('/').next().unwrap_or_default();
        Ok(name.rfind('.').map_or("", |dot| &name[dot..]).into())
    }),
    fixed("isAbs", 1, |c| Ok(c.str(0)?.starts_with('/').into())),
];

fn variable<'a>(c: &Call<'a>, name: &str) -> &'a str {
    c.run.environment.and_then(|all| all.get(name)).map_or("", String::as_str)
}

/// Replaces `$NAME` and `${NAME}`.
fn expand(c: &Call) -> Result<Value> {
    let mut rest = c.str(0)?;
    let mut out = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        out += before;
        let (name, next) = match after.strip_prefix('{') {
            Some(braced) => {
                c.run.work(braced.find('}').unwrap_or(braced.len()))?;
                braced.split_once('}').unwrap_or(("", braced))
            }
            None if after.starts_with(|ch| "*#$@!?-0123456789".contains(ch)) => after.split_at(1),
            None => {
                let end = after.find(|ch: char| !ch.is_ascii_alphanumeric() && ch != '_');
                after.split_at(end.unwrap_or(after.len()))
            }
        };
        c.run.push(&mut out, if next.len() == after.len() { "$" } else { variable(c, name) })?;
        rest = next;
    }
    Ok((out + rest).into())
}

fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if root == "/" => {}
            part => parts.push(part),
        }
    }
    if parts.is_empty() && root.is_empty() {
        ".".into()
    } else {
        root.to_string() + &parts.join("/")
    }
}
