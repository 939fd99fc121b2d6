//! `semver` and `semverCompare`, and the methods of a version.

use std::rc::Rc;

use kadenz_object::Problem;

use super::{Call, Function, Result, Value, fixed};
use crate::version::sprig::{Version, allows};

pub const FUNCTIONS: &[Function] = &[
    fixed("semver", 1, |c| Ok(Value::Version(Rc::new(argument(c, 0)?)))),
    fixed("semverCompare", 2, |c| {
        let version = argument(c, 1)?;
        let allowed = allows(c.str(0)?, &version);
        Ok(allowed.ok_or_else(|| c.wrong(0, "a constraint such as `>=1.2, <2`"))?.into())
    }),
];

fn argument(c: &Call, i: usize) -> Result<Version> {
    Version::parse(c.str(i)?)
        .ok_or_else(|| Problem::new(format!("argument {} is not a semantic version", i + 1)))
}

pub fn method(version: &Version, name: &str, c: &Call) -> Result<Option<Value>> {
    let order = || match c.value(0) {
        Value::Version(other) => Ok(version.compare(other)),
        _ => Err(c.wrong(0, "a version")),
    };
    let bumped = |place| Value::Version(Rc::new(version.bumped(place)));

    Ok(Some(match name {
        "Major" => Value::Int64(version.numbers[0]),
        "Minor" => Value::Int64(version.numbers[1]),
        "Patch" => Value::Int64(version.numbers[2]),
        "Prerelease" => version.prerelease.as_str().into(),
        "Metadata" => version.metadata.as_str().into(),
        "Original" => version.original.as_str().into(),
        "String" => version.to_string().into(),
        "IncMajor" => bumped(0),
        "IncMinor" => bumped(1),
        "IncPatch" => bumped(2),
        "Compare" => Value::Int(order()? as i64),
        "LessThan" => order()?.is_lt().into(),
        "GreaterThan" => order()?.is_gt().into(),
        "Equal" => order()?.is_eq().into(),
        _ => return Ok(None),
    }))
}
