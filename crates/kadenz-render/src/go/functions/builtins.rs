//! The functions of Go's `text/template` itself.

use std::cmp::Ordering;
use std::rc::Rc;

use kadenz_object::Problem;

use super::{Call, Function, Result, Value, fixed, printf, variadic};

pub const FUNCTIONS: &[Function] = &[
    // With arguments of their own these two stop early, so the executor runs them.
    variadic("and", 1, |c| Ok(c.value(0).clone())),
    variadic("or", 1, |c| Ok(c.value(0).clone())),
    fixed("not", 1, |c| Ok((!c.value(0).is_true()).into())),
    variadic("eq", 2, |c| {
        for other in c.rest(1) {
            if equal(c.value(0), other)? {
                return Ok(true.into());
            }
        }
        Ok(false.into())
    }),
    fixed("ne", 2, |c| Ok((!equal(c.value(0), c.value(1))?).into())),
    fixed("lt", 2, |c| Ok(order(c)?.is_lt().into())),
    fixed("le", 2, |c| Ok(order(c)?.is_le().into())),
    fixed("gt", 2, |c| Ok(order(c)?.is_gt().into())),
    fixed("ge", 2, |c| Ok(order(c)?.is_ge().into())),
    fixed("len", 1, |c| {
        let length = c.value(0).length().ok_or_else(|| c.wrong(0, "a string, list or map"))?;
        Ok(Value::Int(length as i64))
    }),
    variadic("index", 1, |c| c.rest(1).iter().try_fold(c.value(0).clone(), index)),
    variadic("call", 1, |c| Err(c.wrong(0, "a function"))),
    variadic("print", 0, |c| Ok(print(c, "<nil>")?.into())),
    variadic("println", 0, |c| {
        let line = c.join(c.args.iter().map(|arg| c.show(arg)), " ")?;
        Ok((c.show(&line)? + "\n").into())
    }),
    variadic("printf", 1, |c| Ok(printf::printf(c.run, c.str(0)?, c.rest(1))?.into())),
    variadic("html", 0, |c| Ok(gotmpl::html_escape(&print(c, "<no value>")?).into())),
    variadic("js", 0, |c| Ok(gotmpl::js_escape(&print(c, "<no value>")?).into())),
    variadic("urlquery", 0, |c| Ok(gotmpl::url_encode(&print(c, "<no value>")?).into())),
];

/// A space goes between two operands when neither is a string.
fn print(c: &Call, nil: &str) -> Result<String> {
    let mut out = String::new();
    let mut after_string = true;
    for arg in c.args {
        let is_string = arg.as_bytes().is_some();
        if !is_string && !after_string {
            out.push(' ');
        }
        after_string = is_string;
        c.run.push(&mut out, &if arg.is_nil() { nil.into() } else { c.show(arg)? })?;
    }
    Ok(out)
}

fn incomparable(a: &Value, b: &Value) -> Problem {
    Problem::new(format!("cannot compare {} with {}", a.described(), b.described())).hint(
        "parameters are strings, and numbers inside them floats: convert with `int` or `toString`",
    )
}

fn equal(a: &Value, b: &Value) -> Result<bool> {
    match (a, b) {
        (Value::Nil, other) | (other, Value::Nil) => Ok(other.is_nil()),
        (Value::Bool(a), Value::Bool(b)) => Ok(a == b),
        (Value::Time(a), Value::Time(b)) => Ok(a == b),
        (Value::Version(a), Value::Version(b)) => Ok(Rc::ptr_eq(a, b)),
        _ => Ok(compare(a, b)?.is_eq()),
    }
}

fn order(c: &Call) -> Result<Ordering> {
    compare(c.value(0), c.value(1))
}

fn compare(a: &Value, b: &Value) -> Result<Ordering> {
    if let Some((a, b)) = a.as_float().zip(b.as_float()) {
        // Go derives `gt` from `lt` and `eq`, so NaN is greater than everything.
        return Ok(a.partial_cmp(&b).unwrap_or(Ordering::Greater));
    }
    match (a, b) {
        (Value::Int(a) | Value::Int64(a), Value::Int(b) | Value::Int64(b)) => Ok(a.cmp(b)),
        _ => {
            a.as_bytes().zip(b.as_bytes()).map(|(a, b)| a.cmp(b)).ok_or_else(|| incomparable(a, b))
        }
    }
}

fn index(value: Value, key: &Value) -> Result<Value> {
    let position = key.as_int().map(|i| usize::try_from(i).unwrap_or(usize::MAX));
    let found = match (&value, key, position, value.as_bytes()) {
        (Value::Map(map), Value::Str(key), ..) => {
            Some(map.get(key).unwrap_or(if map.of_strings { "".into() } else { Value::Nil }))
        }
        (Value::List(list), _, Some(i), _) => list.items.get(i).cloned(),
        (_, _, Some(i), Some(bytes)) => bytes.get(i).map(|byte| Value::Int((*byte).into())),
        _ => {
            let (value, key) = (value.described(), key.described());
            return Err(Problem::new(format!("cannot index {value} with {key}")));
        }
    };
    found.ok_or_else(|| {
        Problem::new(format!("index out of range: the length is {}", value.length().unwrap_or(0)))
    })
}
