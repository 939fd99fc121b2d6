//! One encrypted value: `ENC[AES256_GCM,data:…,iv:…,tag:…,type:…]`.

use aes_gcm::aead::consts::U32;
use aes_gcm::aead::{Aead, KeyInit, Payload};
use aes_gcm::aes::Aes256;
use aes_gcm::{AesGcm, Nonce};
use base64::prelude::{BASE64_STANDARD, Engine};
use kadenz_object::yaml::Node;
use serde_json::Value;

pub(super) const MARK: &str = "ENC[AES256_GCM,data:";

/// The key of all the leaves of one file.
pub(super) struct DataKey(pub Vec<u8>);

pub(super) fn is_encrypted(text: &str) -> bool {
    text.starts_with(MARK) && text.ends_with(']')
}

pub(super) fn is_comment(text: &str) -> bool {
    is_encrypted(text) && text.ends_with(",type:comment]")
}

/// The plain bytes, and the value that they stand for. `path` is authenticated with them.
pub(super) fn decrypt(text: &str, key: &DataKey, path: &str) -> Option<(Vec<u8>, Node)> {
    let (data, rest) = text.strip_prefix(MARK)?.strip_suffix(']')?.split_once(",iv:")?;
    let (nonce, rest) = rest.split_once(",tag:")?;
    let (tag, kind) = rest.split_once(",type:")?;
    let [data, nonce, tag] = [data, nonce, tag].map(|part| BASE64_STANDARD.decode(part).ok());

    let cipher = AesGcm::<Aes256, U32>::new_from_slice(&key.0).ok()?;
    let nonce = Nonce::<U32>::try_from(nonce?.as_slice()).ok()?;
    let payload = Payload { msg: &[data?, tag?].concat(), aad: path.as_bytes() };
    let bytes = cipher.decrypt(&nonce, payload).ok()?;

    let text = String::from_utf8_lossy(&bytes);
    let node = match kind {
        "int" | "float" | "bool" => Node::plain(&text.to_ascii_lowercase()),
        _ => Node::string(&text),
    };
    Some((bytes, node))
}

/// A scalar that is not encrypted, as it counts towards the MAC.
pub(super) fn as_summed(text: &str, value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Bool(true) if text.eq_ignore_ascii_case("true") => "True".into(),
        Value::Bool(false) if text.eq_ignore_ascii_case("false") => "False".into(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Value::Number(number) => number.to_string(),
        _ => text.into(),
    }
}
