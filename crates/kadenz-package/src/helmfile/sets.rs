//! Helm's `--set` flags, in Helm's own syntax, in which commas separate and braces make a list.

use kadenz_object::Problem;
use serde_json::Value;

use super::stand_in::Call;
use crate::Error;
use crate::helm::values::combine;

/// `values` with the call's flags applied, in Helm's order.
pub(super) fn apply(values: Value, call: &Call) -> Result<Value, Error> {
    let typed: Vec<_> = call.all("--set").flat_map(assignments).collect();
    let texts = call.all("--set-string").flat_map(assignments);
    let whole = call.all("--set-file").chain(call.all("--set-literal")).map(String::from);

    // A list replaces what was there, so it starts from nothing.
    let all: Vec<_> = texts.collect();
    let cleared = all.iter().filter(|it| it.clears).map(|it| it.text.clone());
    let typed: Vec<_> = typed.into_iter().map(|it| it.text).chain(cleared).collect();
    let texts: Vec<_> =
        all.into_iter().filter(|it| !it.clears).map(|it| it.text).chain(whole).collect();
    combine(values, &[], &typed, &texts).map_err(|error| {
        Problem::new(format!(
            "cannot read the `set` values of the release {}: {error}",
            call.release
        ))
        .into()
    })
}

/// One `KEY=VALUE`, whose value needs no escaping.
struct Assignment {
    text: String,
    clears: bool,
}

fn assignments(mut flag: &str) -> Vec<Assignment> {
    let mut found = Vec::new();
    while let (key, Some(rest)) = until(flag, &['=']) {
        let set = |suffix: &str, value: &str| Assignment {
            text: format!("{key}{suffix}={}", unescaped(value)),
            clears: false,
        };
        let after = if let Some(list) = rest.strip_prefix('{') {
            let (mut items, after) = until(list, &['}']);
            found.push(Assignment { clears: true, ..set("", "null") });
            for index in 0.. {
                let (item, more) = until(items, &[',']);
                found.push(set(&format!("[{index}]"), item));
                let Some(more) = more else { break };
                items = more;
            }
            after.map(|it| it.trim_start_matches(','))
        } else {
            let (value, after) = until(rest, &[',']);
            found.push(set("", value));
            after
        };
        flag = after.unwrap_or_default();
    }
    found
}

/// The text before the first of `stops` that no backslash escapes, and what follows it.
fn until<'a>(text: &'a str, stops: &[char]) -> (&'a str, Option<&'a str>) {
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if stops.contains(&character) {
            return (text.get(..at).unwrap_or_default(), Some(characters.as_str()));
        }
    }
    (text, None)
}

fn unescaped(text: &str) -> String {
    let mut characters = text.chars();
    std::iter::from_fn(|| {
        characters.next().and_then(|it| if it == '\\' { characters.next() } else { Some(it) })
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn flags_are_read_as_helm_reads_them() {
        let flags = [
            ("--set", r"a\.b=x\,y,n=1,list={1,\{z\}},kept[1].k=true"),
            ("--set-string", "s=1,texts={1}"),
            ("--set-file", "f=a,b\n"),
        ];
        let call =
            Call { flags: flags.map(|(a, b)| (a.into(), b.into())).into(), ..Call::default() };
        let before = json!({"list": [7, 8, 9], "texts": [7, 8], "kept": [0]});
        let expected = json!({
            "a.b": "x,y", "n": 1, "list": [1, "{z}"], "kept": [0, {"k": true}],
            "s": "1", "texts": ["1"], "f": "a,b\n",
        });
        assert_eq!(apply(before, &call).unwrap(), expected);
    }
}
