//! Times and durations. The local zone is always UTC, so that every machine renders alike.

use std::rc::Rc;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, Zoned};
use kadenz_object::Problem;

use super::{Call, Function, Result, Value, fixed};
use crate::go::layout;

const DAY: &str = "2006-01-02";
/// Go's zero time, the first moment of the year 1.
const ZERO: Timestamp = Timestamp::constant(-62_135_596_800, 0);

pub const FUNCTIONS: &[Function] = &[
    fixed("now", 0, |c| Ok(value(now(c).to_zoned(TimeZone::UTC)))),
    fixed("date", 2, |c| format(c, c.str(0)?, 1, "UTC")),
    fixed("dateInZone", 3, |c| format(c, c.str(0)?, 1, c.str(2)?)),
    fixed("date_in_zone", 3, |c| format(c, c.str(0)?, 1, c.str(2)?)),
    fixed("htmlDate", 1, |c| format(c, DAY, 0, "UTC")),
    fixed("htmlDateInZone", 2, |c| format(c, DAY, 0, c.str(1)?)),
    fixed("dateModify", 2, modify),
    fixed("date_modify", 2, modify),
    fixed("toDate", 2, |c| {
        let parsed = layout::parse(c.str(0)?, c.str(1)?);
        Ok(value(parsed.unwrap_or_else(|| ZERO.to_zoned(TimeZone::UTC))))
    }),
    fixed("unixEpoch", 1, |c| Ok(time(c, 0)?.timestamp().as_second().to_string().into())),
    fixed("ago", 1, |c| {
        let seconds = now(c).duration_since(moment(c, 0)?).as_secs_f64().round() as i64;
        let (sign, s) = (if seconds < 0 { "-" } else { "" }, seconds.abs());
        Ok(Value::from(match s {
            0..60 => format!("{sign}{s}s"),
            60..3600 => format!("{sign}{}m{}s", s / 60, s % 60),
            _ => format!("{sign}{}h{}m{}s", s / 3600, s / 60 % 60, s % 60),
        }))
    }),
];

pub fn now(c: &Call) -> Timestamp {
    c.run.repeatable.set(false);
    Timestamp::now()
}

fn value(time: Zoned) -> Value {
    Value::Time(Rc::new(time))
}

fn out_of_range<E>(_: E) -> Problem {
    Problem::new("the time is out of range")
}

fn time<'a>(c: &Call<'a>, i: usize) -> Result<&'a Zoned> {
    match c.value(i) {
        Value::Time(time) => Ok(time),
        _ => Err(c.wrong(i, "a time").hint("make one with `now` or `toDate`")),
    }
}

/// A time or seconds since 1970. Sprig takes anything else for the present.
fn moment(c: &Call, i: usize) -> Result<Timestamp> {
    match c.value(i) {
        Value::Time(time) => Ok(time.timestamp()),
        Value::Int(n) | Value::Int64(n) => Timestamp::from_second(*n).map_err(out_of_range),
        _ => Ok(now(c)),
    }
}

fn format(c: &Call, pattern: &str, i: usize, zone: &str) -> Result<Value> {
    let zone = TimeZone::get(zone).unwrap_or(TimeZone::UTC);
    Ok(layout::format(&moment(c, i)?.to_zoned(zone), pattern).into())
}

/// Sprig ignores a duration that it cannot read.
fn modify(c: &Call) -> Result<Value> {
    let shift = duration(c.str(0)?).unwrap_or_default();
    time(c, 1)?.checked_add(shift).map(value).map_err(out_of_range)
}

/// Go's `time.ParseDuration`: `-1h30m`, `1.5s`.
fn duration(text: &str) -> Option<SignedDuration> {
    let numeric = |ch: char| ch.is_ascii_digit() || ch == '.';
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    let mut total = SignedDuration::ZERO;
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|ch| !numeric(ch))?);
        let (unit, after) = after.split_at(after.find(numeric).unwrap_or(after.len()));
        let seconds = match unit {
            "ns" => 1e-9,
            "us" | "µs" | "μs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            _ => return None,
        };
        let part = SignedDuration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds).ok()?;
        total = total.checked_add(part)?;
        rest = after;
    }
    if text.starts_with('-') { total.checked_neg() } else { Some(total) }
}

pub fn method(this: &Zoned, name: &str, c: &Call) -> Result<Option<Value>> {
    let stamp = this.timestamp();
    let nanoseconds = |i| c.int(i).map(SignedDuration::from_nanos);
    Ok(Some(match name {
        "Year" => Value::Int(this.year().into()),
        "Month" => layout::format(this, "January").into(),
        "Weekday" => layout::format(this, "Monday").into(),
        "Day" => Value::Int(this.day().into()),
        "YearDay" => Value::Int(this.day_of_year().into()),
        "Hour" => Value::Int(this.hour().into()),
        "Minute" => Value::Int(this.minute().into()),
        "Second" => Value::Int(this.second().into()),
        "Nanosecond" => Value::Int(this.subsec_nanosecond().into()),
        "Unix" => Value::Int64(stamp.as_second()),
        "UnixMilli" => Value::Int64(stamp.as_millisecond()),
        "UnixMicro" => Value::Int64(stamp.as_microsecond()),
        "UnixNano" => Value::Int64(stamp.as_nanosecond() as i64),
        "UTC" | "Local" => value(stamp.to_zoned(TimeZone::UTC)),
        "IsZero" => (stamp == ZERO).into(),
        "String" => layout::show(this).into(),
        "Format" => layout::format(this, c.str(0)?).into(),
        "Before" => (this < time(c, 0)?).into(),
        "After" => (this > time(c, 0)?).into(),
        "Equal" => (this == time(c, 0)?).into(),
        "Add" => value(this.checked_add(nanoseconds(0)?).map_err(out_of_range)?),
        "AddDate" => {
            // Days past the end of a month run into the next one.
            let months = c.int(0)?.saturating_mul(12).saturating_add(c.int(1)?);
            let days = c.int(2)?.saturating_add(i64::from(this.day()) - 1);
            let moved = || {
                let month = this.first_of_month()?.checked_add(Span::new().try_months(months)?)?;
                month.checked_add(Span::new().try_days(days)?)
            };
            value(moved().map_err(out_of_range::<jiff::Error>)?)
        }
        _ => return Ok(None),
    }))
}
