//! Values to and from JSON, as Go's `encoding/json` converts them.

use kadenz_object::Problem;
use serde_json::Value as Json;

use super::run::Run;
use super::value::{ListKind, Value};
use super::{Result, layout};

/// What a node of a JSON tree costs beyond the visit.
const NODE_BYTES: usize = 96;

/// Every number becomes a float.
pub fn import(run: &Run, json: &Json, depth: usize) -> Result<Value> {
    run.visit(&Value::Nil, depth)?;
    Ok(match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => Value::Bool(*value),
        Json::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(whole), _) => Value::Whole(whole),
            (None, float) => float.map_or(Value::Nil, Value::Float),
        },
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => {
            let items = items.iter().map(|item| import(run, item, depth + 1));
            run.list(items.collect::<Result<Vec<_>>>()?)?
        }
        Json::Object(entries) => {
            let map = run.new_map(false)?;
            for (key, value) in entries {
                run.insert(&map, key.as_str().into(), import(run, value, depth + 1)?)?;
            }
            Value::Map(map)
        }
    })
}

pub fn export(run: &Run, value: &Value, depth: usize) -> Result<Json> {
    run.visit(value, depth)?;
    run.work(NODE_BYTES)?;
    Ok(match value {
        Value::Nil => Json::Null,
        Value::Bool(value) => Json::Bool(*value),
        Value::Int(n) | Value::Int64(n) | Value::Whole(n) => Json::from(*n),
        Value::Float(n) if !n.is_finite() => {
            return Err(Problem::new("an infinite number or NaN has no JSON or YAML form"));
        }
        Value::Float(n) => n.to_string().parse::<i64>().map_or(Json::from(*n), Json::from),
        Value::Str(text) => Json::from(&**text),
        Value::Bytes(bytes) => Json::from(String::from_utf8_lossy(bytes)),
        Value::List(list) if list.kind == ListKind::Unset => Json::Null,
        Value::List(list) => {
            list.items.iter().map(|item| export(run, item, depth + 1)).collect::<Result<_>>()?
        }
        Value::Map(map) => {
            run.work(8 * NODE_BYTES)?;
            let entries = run.entries(map)?.into_iter();
            entries
                .map(|(key, value)| Ok((key.to_string(), export(run, &value, depth + 1)?)))
                .collect::<Result<_>>()?
        }
        Value::Time(time) => layout::format(time, "2006-01-02T15:04:05.999999999Z07:00").into(),
        Value::Version(version) => {
            run.work(version.original.len())?;
            version.to_string().into()
        }
        Value::Certificate(pair) => {
            run.work(pair.cert.len() + pair.key.len())?;
            serde_json::json!({"Cert": pair.cert, "Key": pair.key})
        }
    })
}

/// JSON text, on one line or indented by two spaces.
pub fn text(run: &Run, value: &Value, pretty: bool) -> Result<String> {
    let mut writer = Writer { run, out: String::new(), pretty };
    writer.node(&export(run, value, 0)?, 0)?;
    Ok(writer.out)
}

struct Writer<'a> {
    run: &'a Run<'a>,
    out: String,
    pretty: bool,
}

impl Writer<'_> {
    fn node(&mut self, json: &Json, depth: usize) -> Result<()> {
        match json {
            Json::Array(items) => self.group(['[', ']'], items.iter().map(|v| (None, v)), depth)?,
            Json::Object(map) => {
                self.group(['{', '}'], map.iter().map(|(k, v)| (Some(k), v)), depth)?
            }
            Json::String(text) => self.string(text),
            Json::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
                Some(n) if n.abs() >= 1e21 => self.out += &format!("{n:e}").replace('e', "e+"),
                Some(n) if n.abs() < 1e-6 => self.out += &format!("{n:e}"),
                Some(n) => self.out += &n.to_string(),
                None => self.out += &number.to_string(),
            },
            other => self.out += &other.to_string(),
        }
        self.run.fits(self.out.len())
    }

    fn group<'j>(
        &mut self,
        [open, close]: [char; 2],
        members: impl Iterator<Item = (Option<&'j String>, &'j Json)>,
        depth: usize,
    ) -> Result<()> {
        self.out.push(open);
        let mut empty = true;
        for (key, value) in members {
            if !std::mem::take(&mut empty) {
                self.out.push(',');
            }
            self.new_line(depth + 1);
            if let Some(key) = key {
                self.string(key);
                self.out += if self.pretty { ": " } else { ":" };
            }
            self.node(value, depth + 1)?;
        }
        if !empty {
            self.new_line(depth);
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) {
        if self.pretty {
            self.out.push('\n');
            self.out += &"  ".repeat(depth);
        }
    }

    fn string(&mut self, text: &str) {
        for c in Json::from(text).to_string().chars() {
            match c {
                '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                    self.out += &format!("\\u{:04x}", u32::from(c));
                }
                c => self.out.push(c),
            }
        }
    }
}
