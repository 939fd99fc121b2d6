//! Go's time layouts, which are written as the moment `Mon Jan 2 15:04:05 MST 2006`.

use jiff::Zoned;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

/// Each element with its `strftime` form. Where one starts another, the longer comes first.
const ELEMENTS: [(&str, &str); 23] = [
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "%Z"),
    ("2006", "%Y"),
    ("002", "%j"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("__2", "%_j"),
    ("_2", "%e"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
];
const OFFSETS: [&str; 5] = ["07:00:00", "070000", "07:00", "0700", "07"];

enum Piece<'a> {
    /// By its `strftime` form.
    Element(&'static str),
    /// `-07:00` or `Z07:00` and their kin.
    Offset(&'a str),
    /// `.000`, or `.999`, which drops trailing zeros.
    Fraction(&'a str),
    Text(&'a str),
}

fn pieces(mut layout: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let (first, after) = layout.split_at(layout.chars().next()?.len_utf8());
        let element = ELEMENTS.iter().find(|(name, _)| {
            layout.strip_prefix(name).is_some_and(|rest| match *name {
                "Jan" | "Mon" => !rest.starts_with(|ch: char| ch.is_ascii_lowercase()),
                "_2" => !rest.starts_with("006"),
                _ => true,
            })
        });
        let offset = || OFFSETS.iter().find(|form| after.starts_with(**form));
        let (length, piece) = match (element, first) {
            (Some((name, form)), _) => (name.len(), Piece::Element(form)),
            (_, "-" | "Z") if let Some(form) = offset() => {
                (form.len() + 1, Piece::Offset(&layout[..=form.len()]))
            }
            (_, "." | ",") if let Some(digits) = fraction_digits(after) => {
                (digits + 1, Piece::Fraction(&layout[..=digits]))
            }
            _ => (first.len(), Piece::Text(first)),
        };
        layout = &layout[length..];
        Some(piece)
    })
}

fn fraction_digits(text: &str) -> Option<usize> {
    let digits = leading(text, usize::MAX, char::is_ascii_digit);
    let only = |digit| !digits.is_empty() && digits.chars().all(|ch| ch == digit);
    (only('0') || only('9')).then_some(digits.len())
}

/// Up to `most` ASCII characters of one kind from the start of `text`.
fn leading(text: &str, most: usize, kind: fn(&char) -> bool) -> &str {
    &text[..text.chars().take(most).take_while(kind).count()]
}

/// A time as it prints by itself.
pub fn show(time: &Zoned) -> String {
    format(time, "2006-01-02 15:04:05.999999999 -0700 MST")
}

pub fn format(time: &Zoned, layout: &str) -> String {
    let mut out = String::new();
    for piece in pieces(layout) {
        match piece {
            Piece::Text(text) => out += text,
            Piece::Element("%y") => out += &format!("{:02}", time.year().rem_euclid(100)),
            Piece::Element("%Z") if time.time_zone().iana_name().is_none() => {
                out += &format(time, "-0700");
            }
            Piece::Element(form) => {
                out += &jiff::fmt::strtime::format(form, time).unwrap_or_default();
            }
            Piece::Offset(form) if form.starts_with('Z') && time.offset().is_zero() => out += "Z",
            Piece::Offset(form) => {
                let seconds = time.offset().seconds().abs();
                let parts = [seconds / 3600, seconds / 60 % 60, seconds % 60];
                let count = form.matches(char::is_numeric).count() / 2;
                let parts: Vec<_> = parts.iter().take(count).map(|n| format!("{n:02}")).collect();
                out.push(if time.offset().is_negative() { '-' } else { '+' });
                out += &parts.join(if form.contains(':') { ":" } else { "" });
            }
            Piece::Fraction(form) => {
                let all = format!("{}{:09}", &form[..1], time.subsec_nanosecond());
                let shown = all.get(..form.len()).unwrap_or(&all);
                let trimmed = shown.trim_end_matches('0').trim_end_matches(['.', ',']);
                out += if form.ends_with('9') { trimmed } else { shown };
            }
        }
    }
    out
}

/// `None` if `text` does not follow the layout, or names no real moment.
pub fn parse(layout: &str, text: &str) -> Option<Zoned> {
    let mut reader = Reader { rest: text, month: 1, day: 1, ..Reader::default() };
    for piece in pieces(layout) {
        reader.read(&piece)?;
    }
    let Reader { rest: "", year, month, day, minute, second, nanosecond, .. } = reader else {
        return None;
    };
    let hour = reader.afternoon.map_or(reader.hour, |pm| reader.hour % 12 + 12 * i8::from(pm));
    let mut civil = DateTime::new(year, month, day, hour, minute, second, nanosecond).ok()?;
    if let Some(day) = reader.day_of_year {
        civil = civil.with().day_of_year(day).build().ok()?;
    }
    civil.to_zoned(TimeZone::fixed(Offset::from_seconds(reader.offset).ok()?)).ok()
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: i16,
    month: i8,
    day: i8,
    day_of_year: Option<i16>,
    hour: i8,
    minute: i8,
    second: i8,
    nanosecond: i32,
    afternoon: Option<bool>,
    offset: i32,
}

impl<'a> Reader<'a> {
    fn take(&mut self, most: usize, kind: fn(&char) -> bool) -> &'a str {
        let taken = leading(self.rest, most, kind);
        self.rest = &self.rest[taken.len()..];
        taken
    }

    fn number<T: std::str::FromStr>(&mut self, least: usize, most: usize) -> Option<T> {
        Some(self.take(most, char::is_ascii_digit)).filter(|d| d.len() >= least)?.parse().ok()
    }

    fn fraction(&mut self) {
        let digits = self.rest.strip_prefix(['.', ',']);
        if let Some(digits) = digits.filter(|d| d.starts_with(|ch: char| ch.is_ascii_digit())) {
            self.rest = digits;
            let digits = self.take(usize::MAX, char::is_ascii_digit);
            self.nanosecond = format!("{digits:0<9.9}").parse().unwrap_or(0);
        }
    }

    fn read(&mut self, piece: &Piece) -> Option<()> {
        match *piece {
            Piece::Text(" ") => self.rest = self.rest.trim_start_matches(' '),
            Piece::Text(text) => self.rest = self.rest.strip_prefix(text)?,
            Piece::Fraction(_) => self.fraction(),
            Piece::Offset(form) if form.starts_with('Z') && self.rest.starts_with('Z') => {
                self.rest = &self.rest[1..];
            }
            Piece::Offset(form) => {
                let sign = if self.rest.starts_with('-') { -1 } else { 1 };
                self.rest = self.rest.strip_prefix(['-', '+'])?;
                self.offset = 0;
                for unit in
                    [3600, 60, 1].into_iter().take(form.matches(char::is_numeric).count() / 2)
                {
                    if unit < 3600 && form.contains(':') {
                        self.rest = self.rest.strip_prefix(':')?;
                    }
                    self.offset += sign * unit * self.number::<i32>(2, 2)?;
                }
            }
            Piece::Element(form) => self.element(form)?,
        }
        Some(())
    }

    fn element(&mut self, form: &str) -> Option<()> {
        let least = if form.len() > 2 || matches!(form, "%e" | "%H") { 1 } else { 2 };
        if matches!(form, "%e" | "%_j") {
            self.rest = self.rest.trim_start_matches(' ');
        }
        match form {
            "%Y" => self.year = self.number(4, 4)?,
            "%y" => {
                self.year = self.number(2, 2).map(|y: i16| y + if y < 69 { 2000 } else { 1900 })?
            }
            "%m" | "%-m" => self.month = self.number(least, 2)?,
            "%d" | "%-d" | "%e" => self.day = self.number(least, 2)?,
            "%j" | "%_j" => self.day_of_year = Some(self.number(least, 3)?),
            "%H" | "%I" | "%-I" => self.hour = self.number(least, 2)?,
            "%M" | "%-M" => self.minute = self.number(least, 2)?,
            "%S" | "%-S" => {
                self.second = self.number(least, 2)?;
                self.fraction();
            }
            "%p" | "%P" => {
                let half = self.take(2, char::is_ascii_alphabetic).to_ascii_lowercase();
                self.afternoon = Some(["am", "pm"].iter().position(|name| *name == half)? == 1);
            }
            "%Z" => return (self.take(5, char::is_ascii_uppercase).len() >= 3).then_some(()),
            _ => {
                let name = self.take(
                    if form.ends_with(['a', 'b']) { 3 } else { 9 },
                    char::is_ascii_alphabetic,
                );
                self.month =
                    jiff::fmt::strtime::parse(form, name).ok()?.month().unwrap_or(self.month);
            }
        }
        Some(())
    }
}
