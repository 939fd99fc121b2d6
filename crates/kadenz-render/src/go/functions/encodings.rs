//! Base 64, base 32, JSON and YAML.

use data_encoding::{BASE32, BASE64, Encoding};

use super::{Call, Function, Result, Value, fixed};
use crate::go::json;
use crate::limits;

pub const FUNCTIONS: &[Function] = &[
    fixed("b64enc", 1, |c| Ok(BASE64.encode(c.bytes(0)?).into())),
    fixed("b32enc", 1, |c| Ok(BASE32.encode(c.bytes(0)?).into())),
    fixed("b64dec", 1, |c| decode_or_complain(c, &BASE64, "base64")),
    fixed("b32dec", 1, |c| decode_or_complain(c, &BASE32, "base32")),
    fixed("toJson", 1, |c| Ok(json::text(c.run, c.value(0), false)?.into())),
    fixed("toPrettyJson", 1, |c| Ok(json::text(c.run, c.value(0), true)?.into())),
    fixed("toYaml", 1, |c| {
        Ok(kadenz_object::yaml::to_go_yaml_within(
            &json::export(c.run, c.value(0), 0)?,
            limits::RENDERED_BYTES,
        )
        .into())
    }),
];

/// Skips line breaks and spare bits, as Go does. The error is the position of the bad byte.
pub fn decode(encoding: &Encoding, text: &[u8]) -> Result<Vec<u8>, usize> {
    let mut lenient = encoding.specification();
    lenient.ignore.push_str("\r\n");
    lenient.check_trailing_bits = false;
    lenient.encoding().map_err(|_| 0usize)?.decode(text).map_err(|error| {
        let symbols = lenient.symbols.as_bytes();
        let foreign = text.iter().position(|b| !symbols.contains(b) && !b"=\r\n".contains(b));
        foreign.unwrap_or(error.position)
    })
}

/// Sprig gives the complaint as the result.
fn decode_or_complain(c: &Call, encoding: &Encoding, name: &str) -> Result<Value> {
    Ok(match decode(encoding, c.bytes(0)?) {
        Ok(bytes) => Value::from_bytes(&bytes),
        Err(position) => format!("illegal {name} data at input byte {position}").into(),
    })
}
