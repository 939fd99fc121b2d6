//! Keys and certificates, read back by Go's own parsers inside Helm.

use data_encoding::BASE64;

use super::helm::helm;
use super::text;

fn custom(pem: &str) -> String {
    let (cert, key) = pem.split_once('|').expect("a certificate and a key");
    let [cert, key] = [cert, key].map(|part| BASE64.encode(part.as_bytes()));
    format!("(buildCustomCert {cert:?} {key:?})")
}

#[test]
fn helm_signs_with_our_authority() {
    let authority = custom(&text(r#"{{ with genCA "ours" 1 }}{{ .Cert }}|{{ .Key }}{{ end }}"#));
    let signed = helm(&[&format!(r#"{{{{ (genSignedCert "a" nil nil 1 {authority}).Cert }}}}"#)]);
    assert!(signed.as_ref().is_ok_and(|out| out[0].starts_with("-----BEGIN CERT")), "{signed:?}");
}

#[test]
fn helm_reads_each_type_of_key() {
    let cert = text(r#"{{ (genCA "ours" 1).Cert }}"#);
    for kind in ["rsa", "dsa", "ecdsa"] {
        let key = text(&format!("{{{{ genPrivateKey {kind:?} }}}}"));
        let read = helm(&[&format!("{{{{ {}.Key }}}}", custom(&format!("{cert}|{key}")))]);
        assert_eq!(read, Ok(vec![key]), "{kind}");
    }
}

#[test]
fn a_certificate_that_we_sign_with_helms_authority_verifies() {
    use rustls::client::danger::ServerCertVerifier;
    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, ServerName, UnixTime};

    let made = helm(&[r#"{{ with genCA "theirs" 2 }}{{ .Cert }}|{{ .Key }}{{ end }}"#]);
    let authority = made.expect("helm makes an authority").remove(0);
    let names = r#"(list "127.0.0.1") (list "db.test")"#;
    let leaf =
        text(&format!(r#"{{{{ (genSignedCert "db" {names} 1 {}).Cert }}}}"#, custom(&authority)));

    let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).expect("PEM");
    let mut roots = rustls::RootCertStore::empty();
    roots.add(der(&authority)).expect("a root");
    #[expect(deprecated, reason = "ring is the only provider in this build")]
    let provider = rustls::crypto::ring::default_provider().into();
    let verifier =
        rustls::client::WebPkiServerVerifier::builder_with_provider(roots.into(), provider);
    let verifier = verifier.build().expect("a verifier");
    for (name, valid) in [("db.test", true), ("127.0.0.1", true), ("other.test", false)] {
        let server = ServerName::try_from(name).expect("a name");
        let verdict = verifier.verify_server_cert(&der(&leaf), &[], &server, &[], UnixTime::now());
        assert_eq!(verdict.is_ok(), valid, "{name}: {verdict:?}");
    }
}
