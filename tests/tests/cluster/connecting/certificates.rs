//! Whom kadenz trusts, and the certificates that it shows.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{CertificateParams, KeyPair, SignatureAlgorithm};

use super::relays::Relay;
use super::*;
use crate::chaos::proxy::Proxy;

/// The sandbox behind a gateway that asks for client certificates.
pub struct Gateway {
    pub relay: Relay,
    /// What a kubeconfig says of it.
    pub cluster: Value,
    _proxy: Proxy,
}

impl Gateway {
    pub fn start(t: &Test) -> Self {
        let proxy = Proxy::start(t);
        let (relay, authority) = Relay::tls(proxy.address);
        let server = format!("https://{}", relay.address);
        let cluster =
            json!({"server": server, "certificate-authority-data": STANDARD.encode(authority)});
        Self { relay, cluster, _proxy: proxy }
    }
}

/// An X.509 v1 certificate and its key.
pub struct Identity {
    /// As a gateway notes it.
    pub noted: String,
    pub certificate: String,
    pub key: String,
}

impl Identity {
    pub fn new(algorithm: &'static SignatureAlgorithm) -> Self {
        const VERSION_3: [u8; 5] = [0xa0, 3, 2, 1, 2];
        let key = KeyPair::generate_for(algorithm).unwrap();
        let mut der = CertificateParams::default().self_signed(&key).unwrap().der().to_vec();
        let version = der.windows(VERSION_3.len()).position(|it| it == VERSION_3).unwrap();
        der[version + 4] = 0;
        let noted = STANDARD.encode(der);
        let certificate =
            format!("-----BEGIN CERTIFICATE-----\n{noted}\n-----END CERTIFICATE-----\n");
        Self { noted, certificate, key: key.serialize_pem() }
    }
}

#[test]
fn a_version_1_certificate_is_shown_with_any_usual_key() {
    const PARAMETERS: &str =
        "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n";
    let t = Test::new();
    let (config, gateway) = (Kubeconfig::of(&t), Gateway::start(&t));
    let shows = |identity: &Identity, mut user: Value| {
        user["token"] = config.token().into();
        config.write(gateway.cluster.clone(), user);
        kubectl_get(&t).ok();
        assert_eq!(gateway.relay.seen(), [identity.noted.as_str()]);
        get(&t).ok();
        assert_eq!(gateway.relay.seen(), [identity.noted.as_str()]);
    };

    for algorithm in [&rcgen::PKCS_ECDSA_P384_SHA384, &rcgen::PKCS_ED25519] {
        let it = Identity::new(algorithm);
        let [certificate, key] = [&it.certificate, &it.key].map(|pem| STANDARD.encode(pem));
        shows(&it, json!({"client-certificate-data": certificate, "client-key-data": key}));
    }

    // One file for both, with a section that is neither and a key under another encoding's label.
    let it = Identity::new(&rcgen::PKCS_ECDSA_P256_SHA256);
    let key = it.key.replace("PRIVATE KEY", "EC PRIVATE KEY");
    t.write("kube/me.pem", format!("Subject: me\n{}{PARAMETERS}{key}", it.certificate));
    shows(&it, json!({"client-certificate": "me.pem", "client-key": "me.pem"}));

    t.write("kube/other.key", Identity::new(&rcgen::PKCS_ECDSA_P256_SHA256).key);
    config.write(Value::Null, json!({"client-certificate": "me.pem", "client-key": "other.key"}));
    get(&t).exits(1).err("does not belong");
}

#[test]
fn a_server_must_have_the_right_authority_and_name_unless_the_kubeconfig_says_not() {
    let t = Test::new();
    let (config, gateway) = (Kubeconfig::of(&t), Gateway::start(&t));
    let (server, authority) =
        (&gateway.cluster["server"], &gateway.cluster["certificate-authority-data"]);
    for distrusted in [
        json!({"server": server}),
        json!({"certificate-authority-data": authority}),
        json!({"tls-server-name": "other.test"}),
        json!({"server": server, "certificate-authority-data": authority, "tls-server-name": "other.test"}),
    ] {
        config.write(distrusted, Value::Null);
        kubectl_get(&t).exits(1);
        get(&t).exits(1).err("certificate");
    }

    t.write("kube/ca.pem", STANDARD.decode(authority.as_str().unwrap()).unwrap());
    for trusted in [
        json!({"tls-server-name": "localhost"}),
        json!({"server": server, "certificate-authority-data": "", "certificate-authority": "ca.pem"}),
        json!({"server": server, "certificate-authority-data": "", "insecure-skip-tls-verify": true}),
    ] {
        config.write(trusted, Value::Null);
        both_connect(&t);
    }
}
