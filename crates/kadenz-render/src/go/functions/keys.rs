//! Private keys, in the traditional PEM forms that Sprig writes.

use data_encoding::BASE64;
use dsa::{Components, KeySize, SigningKey};
use getrandom::SysRng;
use getrandom::rand_core::UnwrapErr;
use kadenz_object::Problem;
use rsa::PrivateKey;
use rsa::pkcs1::{DecodeRsaPrivateKey, EncodeRsaPrivateKey};
use rsa::pkcs8::EncodePrivateKey;
use yasna::Tag;
use yasna::models::ObjectIdentifier;

use super::{Call, Function, Result, encodings, fixed};

pub const RSA_LABEL: &str = "RSA PRIVATE KEY";
const P256: [u64; 7] = [1, 2, 840, 10045, 3, 1, 7];

pub const FUNCTIONS: &[Function] = &[fixed("genPrivateKey", 1, |c| {
    let key = match c.str(0)? {
        "" | "rsa" => pem(RSA_LABEL, &rsa(c, 4096)?),
        "dsa" => pem("DSA PRIVATE KEY", &generate(c, dsa)?),
        "ecdsa" => pem("EC PRIVATE KEY", &generate(c, ecdsa)?),
        _ => return Err(Problem::new("the type must be rsa, dsa or ecdsa")),
    };
    Ok(key.into())
})];

pub fn pem(label: &str, der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| BASE64.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

/// The content of the first PEM block.
pub fn from_pem(text: &str) -> Option<Vec<u8>> {
    let body = text.split_once("-----BEGIN ")?.1.split("-----").nth(1)?;
    encodings::decode(&BASE64, body.as_bytes()).ok()
}

fn generate(c: &Call, make: impl FnOnce() -> Option<Vec<u8>>) -> Result<Vec<u8>> {
    c.run.key()?;
    c.run.repeatable.set(false);
    make().ok_or_else(|| Problem::new("cannot make a private key"))
}

/// A new key in PKCS #1 form.
pub fn rsa(c: &Call, bits: usize) -> Result<Vec<u8>> {
    generate(c, || {
        let key = PrivateKey::new(&mut UnwrapErr(SysRng), bits).ok()?;
        Some(key.to_pkcs1_der().ok()?.as_bytes().to_vec())
    })
}

pub fn rsa_as_pkcs8(pkcs1: &[u8]) -> Option<Vec<u8>> {
    let key = PrivateKey::from_pkcs1_der(pkcs1).ok()?;
    Some(key.to_pkcs8_der().ok()?.as_bytes().to_vec())
}

/// A key of 2048 bits with a subgroup of 256, in OpenSSL's form: a version of 0, and five numbers.
fn dsa() -> Option<Vec<u8>> {
    let shared =
        Components::try_generate_from_rng_with_key_size(&mut SysRng, KeySize::DSA_2048_256).ok()?;
    let key =
        SigningKey::try_generate_from_rng_with_components(&mut SysRng, shared.clone()).ok()?;
    let (y, x) = (key.verifying_key().y(), key.x());

    Some(yasna::construct_der(|writer| {
        writer.write_sequence(|fields| {
            fields.next().write_u8(0);
            for number in [&**shared.p(), &**shared.q(), &**shared.g(), &**y, &**x] {
                fields.next().write_bigint_bytes(&number.to_be_bytes_trimmed_vartime(), true);
            }
        });
    }))
}

/// A P-256 key in SEC 1 form: what PKCS #8 wraps, with the curve named inside.
fn ecdsa() -> Option<Vec<u8>> {
    let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).ok()?;
    let wrapped =
        yasna::parse_der(&members(pair.serialized_der())?.into_iter().nth(2)?, |r| r.read_bytes());
    let [version, secret, public] = members(&wrapped.ok()?)?.try_into().ok()?;
    Some(yasna::construct_der(|writer| {
        writer.write_sequence(|fields| {
            fields.next().write_der(&version);
            fields.next().write_der(&secret);
            let curve = ObjectIdentifier::from_slice(&P256);
            fields.next().write_tagged(Tag::context(0), |tagged| tagged.write_oid(&curve));
            fields.next().write_der(&public);
        });
    }))
}

/// The encoded members of a DER sequence.
pub fn members(der: &[u8]) -> Option<Vec<Vec<u8>>> {
    yasna::parse_der(der, |reader| reader.collect_sequence_of(|member| member.read_der())).ok()
}
