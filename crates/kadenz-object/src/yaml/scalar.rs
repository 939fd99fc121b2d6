//! What an unquoted scalar means to Kubernetes: go-yaml v2's rules, then JSON's.

use serde_json::{Number, Value};

/// Dates, `1:30`, `.inf` and `.nan` stay strings; JSON has nothing else for them.
pub(super) fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Value::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Value::Bool(false)
        }
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    }
}

fn number(text: &str) -> Option<Number> {
    match text.bytes().next()? {
        b'.' => {
            let between_digits =
                |pair: &[u8]| !matches!(pair, [b'_', c] | [c, b'_'] if !c.is_ascii_digit());
            let well_placed =
                text.as_bytes().windows(2).all(between_digits) && !text.ends_with('_');
            float(&text.replace('_', "")).filter(|_| well_placed)
        }
        b'+' | b'-' | b'0'..=b'9' => {
            let text = text.replace('_', "");
            integer(&text).or_else(|| float(&text))
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    match text.bytes().next()? {
        b'-' => 0i64.checked_sub_unsigned(size).map(Number::from),
        b'+' => i64::try_from(size).ok().map(Number::from),
        _ => Some(size.into()),
    }
}

/// Go writes a whole float without a point, so it arrives as an integer.
fn float(text: &str) -> Option<Number> {
    let value: f64 = text.parse().ok()?;
    match value.to_string().parse::<i64>() {
        Ok(whole) => Some(whole.into()),
        Err(_) => Number::from_f64(value),
    }
}
