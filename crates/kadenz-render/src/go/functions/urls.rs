//! `urlParse` and `urlJoin`. Like Go's `net/url`, and unlike a browser, they normalise nothing.

use kadenz_object::Problem;
use percent_encoding::{percent_decode_str, percent_encode_byte};

use super::{Call, Function, Result, Value, fixed};

pub const FUNCTIONS: &[Function] = &[fixed("urlParse", 1, parse), fixed("urlJoin", 1, join)];

fn invalid(cause: &str) -> Problem {
    Problem::new(format!("not a URL: {cause}"))
}

fn unescape(text: &str) -> Result<Vec<u8>> {
    let is_code = |after: &str| after.get(..2).is_some_and(|code| hex::decode(code).is_ok());
    if !text.split('%').skip(1).all(is_code) {
        return Err(invalid("a `%` is not followed by two hexadecimal digits"));
    }
    Ok(percent_decode_str(text).collect())
}

fn escape(bytes: &[u8], kept: &str) -> String {
    let mut out = String::new();
    for &byte in bytes {
        if byte.is_ascii_alphanumeric()
            || b"-_.~".contains(&byte)
            || kept.as_bytes().contains(&byte)
        {
            out.push(byte.into());
        } else {
            out += percent_encode_byte(byte);
        }
    }
    out
}

fn userinfo(text: &str) -> Result<String> {
    let parts = text.splitn(2, ':').map(|part| Ok(escape(&unescape(part)?, "$&+,;=")));
    Ok(parts.collect::<Result<Vec<_>>>()?.join(":"))
}

fn parse(c: &Call) -> Result<Value> {
    let url = c.str(0)?;
    let (rest, fragment) = url.split_once('#').unwrap_or((url, ""));
    if rest.contains(|ch: char| ch.is_ascii_control()) {
        return Err(invalid("it has a control character"));
    }

    let is_scheme = |name: &str| {
        name.starts_with(|ch: char| ch.is_ascii_alphabetic())
            && name.chars().all(|ch| ch.is_ascii_alphanumeric() || "+-.".contains(ch))
    };
    let (scheme, rest) =
        rest.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", rest));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (opaque, authority, path) = match rest.strip_prefix("//") {
        Some(rest) if !scheme.is_empty() || !rest.starts_with('/') => {
            let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            ("", authority, path)
        }
        _ if !scheme.is_empty() && !rest.starts_with('/') => (rest, "", ""),
        _ if rest.split('/').next().is_some_and(|first| first.contains(':')) => {
            return Err(invalid("the scheme is missing"));
        }
        _ => ("", "", rest),
    };

    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (name, port) = host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, ""));
    if host.contains([' ', '\\', '^', '`', '{', '|', '}'])
        || !port.bytes().all(|b| b.is_ascii_digit())
    {
        return Err(invalid("the host or port is not valid"));
    }
    let name = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name);

    let map = c.run.new_map(false)?;
    for (key, value) in [
        ("scheme", scheme.to_ascii_lowercase().into()),
        ("host", Value::from_bytes(&unescape(host)?)),
        ("hostname", Value::from_bytes(&unescape(name)?)),
        ("path", Value::from_bytes(&unescape(path)?)),
        ("query", query.into()),
        ("opaque", opaque.into()),
        ("fragment", Value::from_bytes(&unescape(fragment)?)),
        ("userinfo", userinfo(user)?.into()),
    ] {
        c.run.visit(&value, 0)?;
        c.run.insert(&map, key.into(), value)?;
    }
    Ok(Value::Map(map))
}

fn join(c: &Call) -> Result<Value> {
    let map = c.map(0)?;
    let part = |key: &str| match map.get(key) {
        None => Ok(String::new()),
        Some(text @ Value::Str(_)) => c.show(&text),
        Some(other) => {
            Err(Problem::new(format!("`{key}` must be text, not {}", other.described())))
        }
    };
    let marked = |before: &str, text: String, after: &str| {
        if text.is_empty() { text } else { format!("{before}{text}{after}") }
    };

    let mut out = marked("", part("scheme")?, ":");
    let opaque = part("opaque")?;
    if opaque.is_empty() {
        let host = escape(part("host")?.as_bytes(), "!$&'()*+,;=:[]<>\"");
        let authority = marked("", userinfo(&part("userinfo")?)?, "@") + &host;
        let path = escape(part("path")?.as_bytes(), "$&+,/:;=@");
        if !authority.is_empty() || (!out.is_empty() && !path.is_empty()) {
            out += &format!("//{authority}");
        }
        if !host.is_empty() && !path.is_empty() && !path.starts_with('/') {
            out.push('/');
        }
        out += &path;
    }

    out += &opaque;
    out += &marked("?", part("query")?, "");
    out += &marked("#", escape(part("fragment")?.as_bytes(), "$&+,/:;=?@!()*"), "");
    Ok(out.into())
}
