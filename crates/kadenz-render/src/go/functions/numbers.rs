//! Arithmetic on 64-bit integers, which wraps as Go's does. What is not a number counts as 0.

use kadenz_object::Problem;

use super::{Call, Function, Result, Value, fixed, variadic};

pub const FUNCTIONS: &[Function] = &[
    fixed("atoi", 1, |c| Ok(Value::Int(c.str(0)?.parse().unwrap_or(0)))),
    fixed("int", 1, |c| Ok(Value::Int(to_int(c.value(0))))),
    fixed("int64", 1, |c| Ok(Value::Int64(to_int(c.value(0))))),
    fixed("float64", 1, |c| Ok(Value::Float(to_float(c.value(0))))),
    fixed("toDecimal", 1, |c| {
        Ok(Value::Int64(i64::from_str_radix(&c.show(c.value(0))?, 8).unwrap_or(0)))
    }),
    fixed("add1", 1, |c| Ok(Value::Int64(to_int(c.value(0)).wrapping_add(1)))),
    variadic("add", 0, |c| fold(c, i64::wrapping_add)),
    fixed("sub", 2, |c| fold(c, i64::wrapping_sub)),
    variadic("mul", 1, |c| fold(c, i64::wrapping_mul)),
    fixed("div", 2, |c| divide(c, i64::wrapping_div)),
    fixed("mod", 2, |c| divide(c, i64::wrapping_rem)),
    variadic("max", 1, |c| fold(c, i64::max)),
    variadic("biggest", 1, |c| fold(c, i64::max)),
    variadic("min", 1, |c| fold(c, i64::min)),
    fixed("ceil", 1, |c| Ok(Value::Float(to_float(c.value(0)).ceil()))),
    fixed("floor", 1, |c| Ok(Value::Float(to_float(c.value(0)).floor()))),
    variadic("round", 2, |c| {
        let scale = 10f64.powf(c.int(1)? as f64);
        let scaled = scale * to_float(c.value(0));
        let up = scaled.fract() >= c.args.get(2).map_or(0.5, to_float);
        Ok(Value::Float(if up { scaled.ceil() } else { scaled.floor() } / scale))
    }),
];

pub fn to_int(value: &Value) -> i64 {
    match value {
        Value::Str(text) => text.parse().unwrap_or(0),
        Value::Float(n) => *n as i64,
        Value::Whole(n) => *n,
        Value::Bool(value) => i64::from(*value),
        other => other.as_int().unwrap_or(0),
    }
}

fn to_float(value: &Value) -> f64 {
    match value {
        Value::Str(text) => text.parse().unwrap_or(0.0),
        Value::Float(n) => *n,
        other => to_int(other) as f64,
    }
}

fn fold(c: &Call, operation: fn(i64, i64) -> i64) -> Result<Value> {
    Ok(Value::Int64(c.args.iter().map(to_int).reduce(operation).unwrap_or(0)))
}

fn divide(c: &Call, operation: fn(i64, i64) -> i64) -> Result<Value> {
    if to_int(c.value(1)) == 0 {
        return Err(
            Problem::new("division by zero").hint("text that is not an integer counts as 0")
        );
    }
    fold(c, operation)
}
