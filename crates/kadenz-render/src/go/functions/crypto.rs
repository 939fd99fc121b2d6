//! Checksums, AES, and passwords derived by the Master Password algorithm.

use aes::Aes256;
use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockDecryptMut, BlockEncryptMut, KeyIvInit};
use data_encoding::BASE64;
use kadenz_object::Problem;
use ring::{digest, hmac};

use super::{Call, Function, Result, Value, encodings, fixed, random};

const BLOCK: usize = 16;

pub const FUNCTIONS: &[Function] = &[
    fixed("sha1sum", 1, |c| sum(c, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    fixed("sha256sum", 1, |c| sum(c, &digest::SHA256)),
    fixed("adler32sum", 1, |c| Ok(adler2::adler32_slice(c.bytes(0)?).to_string().into())),
    fixed("encryptAES", 2, encrypt),
    fixed("decryptAES", 2, decrypt),
    fixed("derivePassword", 5, derive_password),
];

fn sum(c: &Call, algorithm: &'static digest::Algorithm) -> Result<Value> {
    Ok(hex::encode(digest::digest(algorithm, c.bytes(0)?)).into())
}

/// The password itself, cut or filled with zeros.
fn key(c: &Call) -> Result<[u8; 32]> {
    let password = c.bytes(0)?;
    Ok(std::array::from_fn(|i| password.get(i).copied().unwrap_or(0)))
}

fn encrypt(c: &Call) -> Result<Value> {
    let plain = c.bytes(1)?;
    if plain.is_empty() {
        return Ok("".into());
    }
    let start = random::bytes::<BLOCK>(c)?;
    let mut buffer = vec![0; plain.len() + BLOCK];
    let sealed = cbc::Encryptor::<Aes256>::new(&key(c)?.into(), &start.into())
        .encrypt_padded_b2b_mut::<Pkcs7>(plain, &mut buffer)
        .map_err(|_| Problem::new("cannot encrypt"))?;
    Ok(BASE64.encode(&[&start, sealed].concat()).into())
}

fn decrypt(c: &Call) -> Result<Value> {
    if c.bytes(1)?.is_empty() {
        return Ok("".into());
    }
    let failed = || Problem::new("the text was not made by `encryptAES` with this password");
    let mut sealed = encodings::decode(&BASE64, c.bytes(1)?).map_err(|_| failed())?;
    let (start, rest) = sealed.split_first_chunk_mut::<BLOCK>().ok_or_else(failed)?;
    let cipher = cbc::Decryptor::<Aes256>::new(&key(c)?.into(), &(*start).into());
    cipher.decrypt_padded_mut::<Pkcs7>(rest).map(Value::from_bytes).map_err(|_| failed())
}

/// The shapes that a kind of password may have; each letter names an alphabet.
fn shapes(kind: &str) -> Option<&'static str> {
    Some(match kind {
        "maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        "long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv \
             CvccCvcvCvcvno CvcvnoCvccCvcv CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc \
             CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv CvccCvccCvcvno \
             CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc \
             CvccCvcvCvccno"
        }
        "medium" => "CvcnoCvc CvcCvcno",
        "short" => "Cvcn",
        "basic" => "aaanaaan aannaaan aaannaaa",
        "pin" => "nnnn",
        _ => return None,
    })
}

fn alphabet(letter: u8) -> &'static [u8] {
    match letter {
        b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
        b'v' => b"aeiou",
        b'c' => b"bcdfghjklmnpqrstvwxyz",
        b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        b'n' => b"0123456789",
        b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}

/// Arguments: counter, kind, master password, user, site.
fn derive_password(c: &Call) -> Result<Value> {
    let counter = u32::try_from(c.int(0)?).map_err(|_| c.wrong(0, "a counter of 32 bits"))?;
    let shapes = shapes(c.str(1)?).ok_or_else(|| {
        Problem::new("the kind must be maximum, long, medium, short, basic or pin")
    })?;
    let scoped = |name: &[u8]| {
        [b"com.lyndir.masterpassword".as_slice(), &(name.len() as u32).to_be_bytes(), name].concat()
    };
    c.run.key()?;
    let mut key = [0; 64];
    let (password, salt) = (c.bytes(2)?, scoped(c.bytes(3)?));
    scrypt::Params::new(15, 8, 2, key.len())
        .ok()
        .and_then(|cost| scrypt::scrypt(password, &salt, &cost, &mut key).ok())
        .ok_or_else(|| Problem::new("cannot derive a key"))?;

    let message = [scoped(c.bytes(4)?), counter.to_be_bytes().into()].concat();
    let seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &message);
    let mut seed = seed.as_ref().iter().map(|byte| usize::from(*byte));
    let shape = shapes.split(' ').cycle().nth(seed.next().unwrap_or(0)).unwrap_or_default();
    let letters = shape.bytes().map(alphabet).zip(seed).map(|(from, n)| from[n % from.len()]);
    Ok(letters.map(char::from).collect::<String>().into())
}
