//! Notes what the random functions give, and has them give an earlier value again.

use std::rc::Rc;

use kadenz_object::hash;

use super::{Call, Function, Result, Value};
use crate::go::json;
use crate::go::value::Certificate;

/// Their value stands whatever becomes of the arguments, so a longer `randAlphaNum` is no new password.
const FREE: [&str; 6] =
    ["randAlphaNum", "randAlpha", "randNumeric", "randAscii", "uuidv4", "genPrivateKey"];
/// Their value is wrong for other arguments, as a certificate is for other names.
const BOUND: [&str; 5] = ["genCA", "genSelfSignedCert", "genSignedCert", "shuffle", "encryptAES"];

pub fn call(function: &Function, call: &Call) -> Result<Value> {
    let arguments = match function.name {
        name if FREE.contains(&name) => String::new(),
        name if BOUND.contains(&name) => digest_of_arguments(call)?,
        _ => return (function.body)(call),
    };
    let replayed = match call.run.draws.borrow().replayed(function.name, &arguments) {
        Some([text]) => Some(text.clone().into()),
        Some([cert, key]) => {
            Some(Value::Certificate(Rc::new(Certificate { cert: cert.clone(), key: key.clone() })))
        }
        _ => None,
    };
    let value = replayed.map_or_else(|| (function.body)(call), Ok)?;

    let texts = match &value {
        Value::Certificate(pair) => vec![pair.cert.clone(), pair.key.clone()],
        other => vec![String::from_utf8_lossy(other.as_bytes().unwrap_or_default()).into()],
    };
    call.run.repeatable.set(false);
    call.run.draws.borrow_mut().note(function.name, arguments, texts);
    Ok(value)
}

fn digest_of_arguments(call: &Call) -> Result<String> {
    let mut written = String::new();
    for argument in call.args {
        written += &json::export(call.run, argument, 0)?.to_string();
    }
    Ok(hash::of(None, written.as_bytes()))
}
