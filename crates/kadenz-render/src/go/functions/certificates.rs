//! X.509 certificates over RSA keys of 2048 bits.

use std::rc::Rc;
use std::time::{Duration, SystemTime};

use data_encoding::BASE64;
use kadenz_object::Problem;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, DnValue,
    ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose, SanType,
};
use yasna::tags::{TAG_IA5STRING, TAG_PRINTABLESTRING, TAG_UTF8STRING};

use super::{Call, Function, Result, Value, encodings, fixed, keys, random};
use crate::go::value::Certificate;

/// A thousand years.
const MOST_DAYS: usize = 365_000;

pub const FUNCTIONS: &[Function] = &[
    fixed("genCA", 2, |c| {
        let mut request = request(c, 1)?;
        request.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        request.key_usages.push(KeyUsagePurpose::KeyCertSign);
        issue(c, &request, None)
    }),
    fixed("genSelfSignedCert", 4, |c| issue(c, &leaf_request(c)?, None)),
    fixed("genSignedCert", 5, |c| match c.value(4) {
        Value::Certificate(signer) => issue(c, &leaf_request(c)?, Some(issuer(signer)?)),
        _ => Err(c.wrong(4, "a certificate").hint("make one with `genCA` or `buildCustomCert`")),
    }),
    fixed("buildCustomCert", 2, |c| {
        let decoded = |i| {
            let bytes = encodings::decode(&BASE64, c.bytes(i)?).ok();
            let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            text.ok_or_else(|| Problem::new(format!("argument {} is not PEM in base 64", i + 1)))
        };
        let pair = Certificate { cert: decoded(0)?, key: decoded(1)? };
        c.run.key()?;
        subject(&pair)?;
        key_of(&pair)?;
        Ok(Value::Certificate(Rc::new(pair)))
    }),
];

/// The first argument is the common name, and the one at `days` says how long it is valid.
fn request(c: &Call, days: usize) -> Result<CertificateParams> {
    let days = c.count(days)?;
    if days > MOST_DAYS {
        return Err(Problem::new(format!("a certificate is valid for at most {MOST_DAYS} days")));
    }
    let mut request = CertificateParams::default();
    request.serial_number = Some(random::bytes::<16>(c)?.to_vec().into());
    request.distinguished_name = DistinguishedName::new();
    request.distinguished_name.push(DnType::CommonName, c.str(0)?);
    request.not_before = SystemTime::now().into();
    request.not_after = request.not_before + Duration::from_secs(days as u64 * 86_400);
    request.is_ca = IsCa::ExplicitNoCa;
    request.key_usages = vec![KeyUsagePurpose::KeyEncipherment, KeyUsagePurpose::DigitalSignature];
    request.extended_key_usages =
        vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    Ok(request)
}

/// Arguments: common name, IP addresses, DNS names, days.
fn leaf_request(c: &Call) -> Result<CertificateParams> {
    let mut request = request(c, 3)?;
    let mut add = |i: usize, what: &str, read: fn(&str) -> Option<SanType>| -> Result<()> {
        for item in if c.value(i).is_nil() { &[] } else { c.items(i)? } {
            let name = read(&c.show(item)?);
            let bad = || Problem::new(format!("an item of argument {} is not {what}", i + 1));
            request.subject_alt_names.push(name.ok_or_else(bad)?);
        }
        Ok(())
    };
    add(2, "a DNS name", |name| name.try_into().ok().map(SanType::DnsName))?;
    add(1, "an IP address", |address| address.parse().ok().map(SanType::IpAddress))?;
    Ok(request)
}

fn issue(c: &Call, request: &CertificateParams, by: Option<Issuer<KeyPair>>) -> Result<Value> {
    let der = keys::rsa(c, 2048)?;
    let key = signing_key(&der).ok_or_else(|| Problem::new("the new key is not usable"))?;
    let signed = by.map_or_else(|| request.self_signed(&key), |by| request.signed_by(&key, &by));
    let signed = signed.map_err(|error| Problem::new(format!("cannot sign: {error}")))?;
    let (cert, key) = (keys::pem("CERTIFICATE", signed.der()), keys::pem(keys::RSA_LABEL, &der));
    Ok(Value::Certificate(Rc::new(Certificate { cert, key })))
}

fn signing_key(pkcs1: &[u8]) -> Option<KeyPair> {
    KeyPair::try_from(keys::rsa_as_pkcs8(pkcs1)?).ok()
}

fn key_of(pair: &Certificate) -> Result<KeyPair> {
    keys::from_pem(&pair.key).and_then(|der| signing_key(&der)).ok_or_else(|| {
        Problem::new(format!("the key is not an `{}` of 2048 to 4096 bits", keys::RSA_LABEL))
    })
}

/// The certificate's subject, still encoded.
fn subject(pair: &Certificate) -> Result<Vec<u8>> {
    let find = || {
        let signed = keys::members(&keys::from_pem(&pair.cert)?)?;
        // After the version, if there is one: serial number, algorithm, issuer, validity, subject.
        let fields = keys::members(signed.first()?)?;
        fields.into_iter().skip_while(|field| field.first() == Some(&0xa0)).nth(4)
    };
    find().ok_or_else(|| Problem::new("the certificate cannot be read"))
}

fn issuer(signer: &Certificate) -> Result<Issuer<'static, KeyPair>> {
    let mut about = CertificateParams::default();
    about.distinguished_name = name(&subject(signer)?).ok_or_else(|| {
        Problem::new("cannot sign for an authority whose name repeats an attribute or is not UTF-8")
    })?;
    Ok(Issuer::new(about, key_of(signer)?))
}

/// `None` unless `rcgen` would write the name back byte for byte, which verifiers require.
fn name(der: &[u8]) -> Option<DistinguishedName> {
    let mut name = DistinguishedName::new();
    for set in keys::members(der)? {
        let attribute = yasna::parse_der(&set, |reader| {
            let mut all = reader.collect_set_of(|attribute| {
                attribute.read_sequence(|r| Ok((r.next().read_oid()?, r.next().read_tagged_der()?)))
            })?;
            Ok(all.pop().filter(|_| all.is_empty()))
        });
        let (id, value) = attribute.ok()??;
        let text = str::from_utf8(value.value()).ok()?;
        let value = match value.tag() {
            TAG_UTF8STRING => DnValue::Utf8String(text.into()),
            TAG_PRINTABLESTRING => DnValue::PrintableString(text.try_into().ok()?),
            TAG_IA5STRING => DnValue::Ia5String(text.try_into().ok()?),
            _ => return None,
        };
        let kind = DnType::from_oid(id.components());
        if name.get(&kind).is_some() {
            return None;
        }
        name.push(kind, value);
    }
    Some(name)
}
