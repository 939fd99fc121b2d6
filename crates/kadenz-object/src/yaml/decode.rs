//! Text files as people save them.

use crate::Problem;

/// Reads UTF-8 or UTF-16, with or without a byte order mark, and turns CRLF into LF.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    let text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => return Err(not_text("")),
        [0xFF, 0xFE, ..] | [1..0x80, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..0x80, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec())
            .map_err(|_| not_text(bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())))?,
    };
    Ok(text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Problem> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| not_text(&text))?);
    }
    if odd.is_empty() { Ok(text) } else { Err(not_text(&text)) }
}

fn not_text(readable: &str) -> Problem {
    Problem::new("this is not UTF-8 or UTF-16 text")
        .at_line(readable.matches('\n').count() + 1)
        .hint("save the file as UTF-8")
}
