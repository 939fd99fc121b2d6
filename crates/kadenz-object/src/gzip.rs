//! Gzipped JSON, the form of all bulk that kadenz and Helm keep in a cluster.

use std::io::{self, BufWriter, Read, Write};

pub use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn pack(json: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(json)?;
    encoder.finish()
}

/// As [`pack`], with no copy of the JSON on the way.
pub fn pack_value(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut writer = BufWriter::new(GzEncoder::new(Vec::new(), Compression::default()));
    serde_json::to_writer(&mut writer, value)?;
    writer.into_inner()?.finish()
}

/// `None` if `packed` is damaged, has another shape, or unpacks to more than `limit` bytes.
pub fn unpack<T: DeserializeOwned>(packed: &[u8], limit: u64) -> Option<T> {
    let mut json = Vec::new();
    GzDecoder::new(packed).take(limit).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}
