//! Lists. None of these changes its argument.

use kadenz_object::Problem;

use super::numbers::to_int;
use super::types::deep_equal;
use super::{Call, Function, Result, Value, fixed, variadic};
use crate::go::value::ListKind;
use crate::limits::RANGE_ITEMS;

pub const FUNCTIONS: &[Function] = &[
    variadic("list", 0, |c| c.run.list(c.args.iter().cloned())),
    variadic("tuple", 0, |c| c.run.list(c.args.iter().cloned())),
    fixed("append", 2, append),
    fixed("push", 2, append),
    fixed("prepend", 2, |c| c.run.list(c.rest(1).iter().chain(c.items(0)?).cloned())),
    fixed("first", 1, |c| Ok(c.items(0)?.first().cloned().unwrap_or(Value::Nil))),
    fixed("last", 1, |c| Ok(c.items(0)?.last().cloned().unwrap_or(Value::Nil))),
    fixed("rest", 1, |c| others(c, c.items(0)?.split_first())),
    fixed("initial", 1, |c| others(c, c.items(0)?.split_last())),
    fixed("reverse", 1, |c| c.run.list(c.items(0)?.iter().rev().cloned())),
    fixed("compact", 1, |c| filter(c, |item, _| Ok(item.is_true()))),
    fixed("uniq", 1, |c| filter(c, |item, kept| Ok(!contains(c, kept, item)?))),
    variadic("without", 1, |c| filter(c, |item, _| Ok(!contains(c, c.rest(1), item)?))),
    fixed("has", 2, |c| Ok((!c.value(1).is_nil() && contains(c, c.items(1)?, c.value(0))?).into())),
    variadic("slice", 1, slice),
    variadic("concat", 0, |c| {
        let lists = (0..c.args.len()).map(|i| c.items(i)).collect::<Result<Vec<_>>>()?;
        let empty = lists.iter().all(|items| items.is_empty());
        let kind = if empty { ListKind::Unset } else { ListKind::Any };
        c.run.list_of(kind, lists.into_iter().flatten().cloned())
    }),
    fixed("toStrings", 1, |c| c.run.strings(strings(c, c.value(0))?)),
    fixed("join", 2, |c| c.join(strings(c, c.value(1))?.into_iter().map(Ok), c.str(0)?)),
    fixed("sortAlpha", 1, |c| {
        let mut strings = match c.value(0) {
            list @ Value::List(_) => strings(c, list)?,
            other => vec![c.show(other)?],
        };
        strings.sort_unstable();
        c.run.strings(strings)
    }),
    fixed("until", 1, |c| count(c, 0, c.int(0)?, c.int(0)?.signum())),
    fixed("untilStep", 3, |c| count(c, c.int(0)?, c.int(1)?, c.int(2)?)),
];

fn append(c: &Call) -> Result<Value> {
    c.run.list(c.items(0)?.iter().chain(c.rest(1)).cloned())
}

fn others(c: &Call, split: Option<(&Value, &[Value])>) -> Result<Value> {
    match split {
        Some((_, others)) => c.run.list(others.iter().cloned()),
        None => c.run.list_of(ListKind::Unset, []),
    }
}

fn filter(c: &Call, keep: impl Fn(&Value, &[Value]) -> Result<bool>) -> Result<Value> {
    let mut kept = Vec::new();
    for item in c.items(0)? {
        c.run.visit(item, 0)?;
        if keep(item, &kept)? {
            kept.push(item.clone());
        }
    }
    c.run.list(kept)
}

fn contains(c: &Call, items: &[Value], wanted: &Value) -> Result<bool> {
    for item in items {
        if deep_equal(c.run, wanted, item, 0)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn slice(c: &Call) -> Result<Value> {
    let Value::List(list) = c.value(0) else { return Err(c.wrong(0, "a list")) };
    let length = list.items.len();
    if length == 0 {
        return Ok(Value::Nil);
    }
    let bound = |i| c.args.get(i).map(|arg| usize::try_from(to_int(arg)).unwrap_or(usize::MAX));
    let items = list.items.get(bound(1).unwrap_or(0)..bound(2).unwrap_or(length));
    let items = items
        .ok_or_else(|| Problem::new(format!("bounds out of range: the length is {length}")))?;
    c.run.list_of(list.kind, items.iter().cloned())
}

/// A list's items, or a lone value, as text; nil is left out.
fn strings(c: &Call, value: &Value) -> Result<Vec<String>> {
    let items = match value {
        Value::List(list) => list.items.as_slice(),
        other => std::slice::from_ref(other),
    };
    c.run.work(items.len())?;
    items.iter().filter(|item| !item.is_nil()).map(|item| c.show(item)).collect()
}

fn count(c: &Call, start: i64, stop: i64, step: i64) -> Result<Value> {
    let length = match i128::from(step) {
        0 => 0,
        step => ((i128::from(stop) - i128::from(start) + step - step.signum()) / step).max(0),
    };
    if length > RANGE_ITEMS as i128 {
        return Err(Problem::new(format!("would count more than {RANGE_ITEMS} numbers")));
    }
    let numbers = std::iter::successors(Some(start), |n| n.checked_add(step));
    c.run.list_of(ListKind::Ints, numbers.take(length as usize).map(Value::Int))
}
