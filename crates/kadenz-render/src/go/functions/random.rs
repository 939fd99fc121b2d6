//! Random text, from the system's secure source. Each use makes the render unrepeatable.

use kadenz_object::Problem;
use ring::rand::{SecureRandom, SystemRandom};

use super::{Call, Function, Result, Value, fixed};

pub const FUNCTIONS: &[Function] = &[
    fixed("randAlphaNum", 1, |c| text(c, u8::is_ascii_alphanumeric)),
    fixed("randAlpha", 1, |c| text(c, u8::is_ascii_alphabetic)),
    fixed("randNumeric", 1, |c| text(c, u8::is_ascii_digit)),
    fixed("randAscii", 1, |c| text(c, |byte| (b' '..=b'~').contains(byte))),
    fixed("uuidv4", 0, |c| {
        Ok(uuid::Builder::from_random_bytes(bytes(c)?).into_uuid().to_string().into())
    }),
    fixed("shuffle", 1, |c| {
        let mut chars: Vec<char> = c.str(0)?.chars().collect();
        for i in 1..chars.len() {
            chars.swap(i, (u64::from_le_bytes(bytes(c)?) % (i as u64 + 1)) as usize);
        }
        Ok(chars.into_iter().collect::<String>().into())
    }),
];

pub fn bytes<const N: usize>(c: &Call) -> Result<[u8; N]> {
    c.run.step()?;
    c.run.repeatable.set(false);
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Problem::new("no source of randomness"))?;
    Ok(bytes)
}

fn text(c: &Call, allowed: fn(&u8) -> bool) -> Result<Value> {
    let length = c.int(0)?.try_into().unwrap_or(0);
    c.run.fits(length)?;
    let mut out = String::new();
    while out.len() < length {
        out.extend(bytes::<64>(c)?.into_iter().filter(allowed).map(char::from));
    }
    out.truncate(length);
    Ok(out.into())
}
