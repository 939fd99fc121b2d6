//! Private keys, in the traditional PEM forms that Sprig writes.
//!
//! `ring` signs with RSA keys but cannot make them, so they are put together from random primes.

use crypto_bigint::rand_core::UnwrapErr;
use crypto_bigint::{BoxedUint, ConcatenatingMul, NonZero, Odd, RandomBits, RandomMod, Resize};
use crypto_primes::hazmat::{SetBits, SmallFactorsSieveFactory};
use crypto_primes::{Flavor, is_prime, sieve_and_find};
use data_encoding::BASE64;
use getrandom::SysRng;
use kadenz_object::Problem;
use yasna::Tag;
use yasna::models::ObjectIdentifier;

use super::{Call, Function, Result, encodings, fixed};

pub const RSA_LABEL: &str = "RSA PRIVATE KEY";
const P256: [u64; 7] = [1, 2, 840, 10045, 3, 1, 7];
const RSA: [u64; 7] = [1, 2, 840, 113_549, 1, 1, 1];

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

/// A version of 0, and then the numbers.
fn sequence(numbers: &[&BoxedUint]) -> Vec<u8> {
    yasna::construct_der(|writer| {
        writer.write_sequence(|fields| {
            fields.next().write_u8(0);
            for number in numbers {
                fields.next().write_bigint_bytes(&number.to_be_bytes_trimmed_vartime(), true);
            }
        });
    })
}

/// With its two top bits set, so that a product of two has twice the bits.
fn prime(bits: u32) -> Option<BoxedUint> {
    let candidates = SmallFactorsSieveFactory::new(Flavor::Any, bits, SetBits::TwoMsb).ok()?;
    sieve_and_find(&mut UnwrapErr(SysRng), candidates, |_, n| is_prime(Flavor::Any, n)).ok()?
}

fn non_zero(n: BoxedUint) -> Option<NonZero<BoxedUint>> {
    NonZero::new(n).into_option()
}

/// A new key in PKCS #1 form.
pub fn rsa(c: &Call, bits: u32) -> Result<Vec<u8>> {
    generate(c, || {
        let (one, e) = (BoxedUint::one(), BoxedUint::from(65_537u32).resize(bits));
        loop {
            let (p, q) = (prime(bits / 2)?, prime(bits / 2)?);
            let (below_p, below_q) = (non_zero(&p - &one)?, non_zero(&q - &one)?);
            let totient = non_zero(below_p.as_ref().concatenating_mul(below_q.as_ref()))?;
            let Some(d) = e.invert_mod(&totient).into_option() else { continue };
            let modulus = non_zero(p.clone())?;
            let q_inverse = q.rem(&modulus).invert_mod(&modulus).into_option()?;
            let (n, dp, dq) = (p.concatenating_mul(&q), d.rem(&below_p), d.rem(&below_q));
            return Some(sequence(&[&n, &e, &d, &p, &q, &dp, &dq, &q_inverse]));
        }
    })
}

/// Wraps a PKCS #1 key as PKCS #8.
pub fn rsa_as_pkcs8(key: &[u8]) -> Vec<u8> {
    yasna::construct_der(|writer| {
        writer.write_sequence(|fields| {
            fields.next().write_u8(0);
            fields.next().write_sequence(|algorithm| {
                algorithm.next().write_oid(&ObjectIdentifier::from_slice(&RSA));
                algorithm.next().write_null();
            });
            fields.next().write_bytes(key);
        });
    })
}

/// A key of 2048 bits with a subgroup of 256.
fn dsa() -> Option<Vec<u8>> {
    const BITS: u32 = 2048;
    let random = &mut UnwrapErr(SysRng);
    let one = BoxedUint::one_with_precision(BITS);
    let q = non_zero(prime(256)?.resize(BITS))?;
    let twice_q = non_zero(q.as_ref() + q.as_ref())?;
    let p = loop {
        let start = BoxedUint::random_bits(random, BITS);
        let p = &start - start.rem(&twice_q) + &one;
        let small_factor = (3..256u32).step_by(2).filter_map(|n| non_zero(n.into()));
        if p.bit_width() == BITS
            && small_factor.into_iter().all(|n| p.rem_vartime(&n).bit_width() > 0)
            && is_prime(Flavor::Any, &p)
        {
            break Odd::new(p).into_option()?;
        }
    };
    let cofactor = (p.as_ref() - &one).div_rem(&q).0;
    let mut generators = (2u32..).map(|h| BoxedUint::from(h).resize(BITS).pow_mod(&cofactor, &p));
    let g = generators.find(|g| *g != one)?;
    let x = non_zero(BoxedUint::random_mod_vartime(random, &q))?;
    Some(sequence(&[&p, &q, &g, &g.pow_mod(&x, &p), &x]))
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
