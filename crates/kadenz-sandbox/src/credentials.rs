//! Certificates, tokens and kubeconfigs.
//!
//! One authority signs every certificate, and its key is never stored. The API server holds the
//! only client certificate, so nobody else can talk to etcd or to the node. Clients of the API
//! server use bearer tokens.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use ring::rand::{SecureRandom, SystemRandom};
use rustls::crypto::CryptoProvider;

use crate::error::{Error, Result};
use crate::folder::{Folder, KUBECONFIG};

pub(crate) const CA: &str = "config/ca.crt";
pub(crate) const SERVER_CERT: &str = "config/server.crt";
pub(crate) const SERVER_KEY: &str = "config/server.key";
pub(crate) const CLIENT_CERT: &str = "config/apiserver-client.crt";
pub(crate) const CLIENT_KEY: &str = "config/apiserver-client.key";
pub(crate) const SIGNING_KEY: &str = "config/service-accounts.key";
pub(crate) const VERIFYING_KEY: &str = "config/service-accounts.pub";
pub(crate) const TOKENS: &str = "config/tokens.csv";

/// Somebody with a token and full rights. Each has its own name, to tell them apart in the audit log.
pub(crate) struct User {
    pub name: &'static str,
    pub kubeconfig: &'static str,
}

pub(crate) const ADMIN: User = User { name: "sandbox-admin", kubeconfig: KUBECONFIG };
pub(crate) const CONTROLLERS: User =
    User { name: "system:kube-controller-manager", kubeconfig: "config/controllers.kubeconfig" };
pub(crate) const NODE: User =
    User { name: "system:simulated-node", kubeconfig: "config/node.kubeconfig" };
const USERS: [User; 3] = [ADMIN, CONTROLLERS, NODE];

#[allow(deprecated, reason = "ring is the one provider that kadenz links")]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(Error::Random)?;
    Ok(bytes)
}

pub(crate) fn create(folder: &Folder) -> Result<()> {
    for (name, pem) in keys().map_err(Error::Certificates)? {
        folder.write(name, &pem)?;
    }

    let mut tokens = String::new();
    for User { name, .. } in USERS {
        tokens += &format!("{},{name},{name},system:masters\n", hex::encode(random::<32>()?));
    }
    folder.write(TOKENS, &tokens)
}

fn keys() -> std::result::Result<Vec<(&'static str, String)>, rcgen::Error> {
    let named = |name: &str, hosts: &[&str]| {
        let mut params =
            CertificateParams::new(hosts.iter().map(|host| host.to_string()).collect::<Vec<_>>())?;
        params.distinguished_name.push(DnType::CommonName, name);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.use_authority_key_identifier_extension = true;
        Ok::<_, rcgen::Error>(params)
    };

    let mut authority = named("kadenz sandbox authority", &[])?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages.push(KeyUsagePurpose::KeyCertSign);
    let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;

    let signing = new_key()?;
    let mut files = vec![
        (CA, authority.pem()),
        (SIGNING_KEY, signing.serialize_pem()),
        (VERIFYING_KEY, signing.public_key_pem()),
    ];
    for (mut params, usage, cert_file, key_file) in [
        (
            named("kadenz sandbox", &["127.0.0.1", "localhost"])?,
            ServerAuth,
            SERVER_CERT,
            SERVER_KEY,
        ),
        (named("kube-apiserver", &[])?, ClientAuth, CLIENT_CERT, CLIENT_KEY),
    ] {
        params.extended_key_usages = vec![usage];
        let key = new_key()?;
        files.push((cert_file, params.signed_by(&key, &authority)?.pem()));
        files.push((key_file, key.serialize_pem()));
    }
    Ok(files)
}

pub(crate) fn token(folder: &Folder, user: &User) -> Result<String> {
    let tokens = folder.read(TOKENS)?;
    let found = tokens
        .lines()
        .filter_map(|line| line.split_once(','))
        .find(|(_, rest)| rest.starts_with(user.name));
    found.map(|(token, _)| token.to_owned()).ok_or(Error::MissingUser { file: TOKENS })
}

pub(crate) fn write_kubeconfigs(folder: &Folder, server: &str) -> Result<()> {
    let authority = STANDARD.encode(folder.read(CA)?);
    for user in USERS {
        let token = token(folder, &user)?;
        let text = format!(
            "\
apiVersion: v1
kind: Config
current-context: kadenz-sandbox
clusters:
- name: kadenz-sandbox
  cluster:
    server: {server}
    certificate-authority-data: {authority}
contexts:
- name: kadenz-sandbox
  context:
    cluster: kadenz-sandbox
    user: kadenz-sandbox
    namespace: default
users:
- name: kadenz-sandbox
  user:
    token: \"{token}\"
"
        );
        folder.write(user.kubeconfig, &text)?;
    }
    Ok(())
}

/// P-256, since rcgen's default of P-384 makes each TLS handshake several times dearer.
fn new_key() -> std::result::Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}
