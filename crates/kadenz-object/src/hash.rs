//! Hashes, plain and keyed.

use ring::{digest, hmac};

/// The hex SHA-256 of `data`, or its HMAC if there is a key.
pub fn of(key: Option<&[u8]>, data: &[u8]) -> String {
    match key {
        Some(key) => hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), data)),
        None => hex::encode(digest::digest(&digest::SHA256, data)),
    }
}

/// 64 bits of the hash of a value's JSON: enough to tell versions of one thing apart.
pub fn short(key: Option<&[u8]>, value: &impl serde::Serialize) -> String {
    let mut hash = of(key, &serde_json::to_vec(value).unwrap_or_default());
    hash.truncate(16);
    hash
}
