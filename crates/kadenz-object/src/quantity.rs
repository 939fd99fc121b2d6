//! Kubernetes quantities, such as `500m` and `1.5Gi`, compared exactly.

use serde_json::Value;

pub(crate) fn equal(one: &Value, other: &Value) -> bool {
    nanos(one).is_some_and(|one| Some(one) == nanos(other))
}

/// Whether `field`, inside `parent`, holds a quantity. Elsewhere `1.10` and `1.1` are different texts.
pub(crate) fn is_at(parent: &str, field: &str) -> bool {
    matches!(
        parent,
        "capacity"
            | "default"
            | "defaultRequest"
            | "hard"
            | "limits"
            | "max"
            | "maxLimitRequestRatio"
            | "min"
            | "overhead"
            | "podFixed"
            | "requests"
    ) || matches!(
        (parent, field),
        ("emptyDir", "sizeLimit")
            | ("resourceFieldRef", "divisor")
            | ("target", "value" | "averageValue")
    )
}

/// Gives equal quantities one spelling, anywhere in `value`, which is the content of `parent`.
pub(crate) fn respell(value: &mut Value, parent: &str) {
    match value {
        Value::Object(fields) => {
            for (field, inner) in fields {
                match is_at(parent, field).then(|| nanos(inner)).flatten() {
                    Some(amount) => *inner = format!("{amount}n").into(),
                    None => respell(inner, field),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| respell(item, "")),
        _ => {}
    }
}

/// The amount in billionths, rounded away from zero as the server does.
fn nanos(value: &Value) -> Option<i128> {
    let text = match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    let (sign, text) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.trim_start_matches('+')),
    };
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, suffix) = text.split_at_checked(end)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let place = |suffixes: &[&str]| (0u8..).zip(suffixes).find(|(_, s)| **s == suffix).map(|f| f.0);
    let (twos, tens) = if let Some(place) = place(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (10 * u32::from(place), 0)
    } else if let Some(place) = place(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (0, 3 * i32::from(place) - 9)
    } else {
        (0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)
    };
    let tens = tens.checked_add(9)?.checked_sub(i32::try_from(fraction.len()).ok()?)?;
    let scale = 10u128.checked_pow(tens.unsigned_abs())?;
    let digits = digits.checked_mul(1 << twos)?;
    let nanos = if tens < 0 { digits.div_ceil(scale) } else { digits.checked_mul(scale)? };
    Some(sign * i128::try_from(nanos).ok()?)
}
