//! Defaults, choices and reflection.

use kadenz_object::Problem;

use super::{Function, Result, Run, Value, fixed, variadic};

pub const FUNCTIONS: &[Function] = &[
    variadic("default", 1, |c| Ok(c.value(usize::from(c.value(1).is_true())).clone())),
    fixed("empty", 1, |c| Ok((!c.value(0).is_true()).into())),
    variadic("coalesce", 0, |c| {
        Ok(c.args.iter().find(|arg| arg.is_true()).cloned().unwrap_or(Value::Nil))
    }),
    fixed("ternary", 3, |c| match c.value(2) {
        Value::Bool(first) => Ok(c.value(usize::from(!first)).clone()),
        _ => Err(c.wrong(2, "a boolean").hint("compare a parameter: `eq .Params.X \"true\"`")),
    }),
    fixed("fail", 1, |c| Err(Problem::new(c.str(0)?))),
    fixed("typeOf", 1, |c| Ok(c.value(0).type_name().into())),
    fixed("typeIs", 2, |c| Ok((c.str(0)? == c.value(1).type_name()).into())),
    fixed("typeIsLike", 2, |c| {
        let (wanted, actual) = (c.str(0)?, c.value(1).type_name());
        Ok((wanted == actual || Some(wanted) == actual.strip_prefix('*')).into())
    }),
    fixed("kindOf", 1, |c| Ok(c.value(0).kind().into())),
    fixed("kindIs", 2, |c| Ok((c.str(0)? == c.value(1).kind()).into())),
    fixed("deepEqual", 2, |c| Ok(deep_equal(c.run, c.value(0), c.value(1), 0)?.into())),
    fixed("deepCopy", 1, |c| deep_copy(c.run, c.value(0), 0)),
];

/// Go's `reflect.DeepEqual`: the types must be the same too.
pub fn deep_equal(run: &Run, a: &Value, b: &Value, depth: usize) -> Result<bool> {
    run.visit(a, depth)?;
    if a.type_name() != b.type_name() || a.length() != b.length() {
        return Ok(false);
    }
    Ok(match (a, b) {
        (Value::List(a), Value::List(b)) => {
            for (a, b) in a.items.iter().zip(&b.items) {
                if !deep_equal(run, a, b, depth + 1)? {
                    return Ok(false);
                }
            }
            a.kind == b.kind
        }
        (Value::Map(a), Value::Map(b)) => {
            for (key, a) in run.entries(a)? {
                match b.get(&key) {
                    Some(b) if deep_equal(run, &a, &b, depth + 1)? => {}
                    _ => return Ok(false),
                }
            }
            true
        }
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Float(_) | Value::Whole(_), _) => a.as_float() == b.as_float(),
        (Value::Time(a), Value::Time(b)) => a == b,
        (Value::Version(a), Value::Version(b)) => a.original == b.original,
        (Value::Certificate(a), Value::Certificate(b)) => {
            run.work(a.cert.len() + a.key.len())?;
            a == b
        }
        _ => a.as_int() == b.as_int() && a.as_bytes() == b.as_bytes(),
    })
}

fn deep_copy(run: &Run, value: &Value, depth: usize) -> Result<Value> {
    run.visit(value, depth)?;
    match value {
        Value::List(list) => {
            let items = list.items.iter().map(|item| deep_copy(run, item, depth + 1));
            run.list_of(list.kind, items.collect::<Result<Vec<_>>>()?)
        }
        Value::Map(map) => {
            let copy = run.new_map(map.of_strings)?;
            for (key, item) in run.entries(map)? {
                run.insert(&copy, key, deep_copy(run, &item, depth + 1)?)?;
            }
            Ok(Value::Map(copy))
        }
        other => Ok(other.clone()),
    }
}
