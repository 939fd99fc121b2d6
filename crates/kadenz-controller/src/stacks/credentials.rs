//! What a Stack's Secrets give, under the keys that Flux uses.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use k8s_openapi::api::core::v1::Secret;
use kadenz_api::{SecretName, Stack, reason};
use kadenz_cluster::connect::Connection;
use kadenz_fetch::git::Ssh;
use kadenz_fetch::{Access, Hidden, Login, Pem, Prefix, Tls, oci};
use kadenz_object::{Problem, yaml};
use kube::Api;

use super::failure::Failure;

const AGE_KEY: &str = ".agekey";
const DOCKER_CONFIG: &str = ".dockerconfigjson";

/// Secret, so there is no `Debug`.
pub struct Credentials {
    /// Each serves its address, and those beneath it.
    pub given: Vec<(Prefix, Access)>,
    pub age_keys: Vec<String>,
}

/// The data of one Secret.
struct Data {
    name: String,
    keys: BTreeMap<String, Vec<u8>>,
}

/// Reads as `actor`, in its namespace. `path` is where `ssh` is looked for.
pub async fn read(actor: &Connection, stack: &Stack, path: &OsStr) -> Result<Credentials, Failure> {
    let invalid = |problem| Failure::new(reason::INVALID_SPEC, &[problem]);
    let source = &stack.spec.source;
    let own = source
        .git
        .iter()
        .map(|it| &it.secret_ref)
        .chain(source.oci.iter().map(|it| &it.secret_ref));
    let own = own.flatten().map(|secret| (stack.url(), secret));
    let others = stack.spec.repositories.iter().map(|it| (it.url.as_str(), &it.secret_ref));
    let named: Vec<_> = others.chain(own).collect();

    let mut given = Vec::new();
    for (url, secret) in named {
        let prefix = prefix_of(url).map_err(invalid)?;
        let access = Data::read(actor, secret).await?.access(&prefix, path).map_err(invalid)?;
        given.push((prefix, access));
    }

    let mut age_keys = Vec::new();
    if let Some(decryption) = &stack.spec.decryption {
        age_keys = Data::read(actor, &decryption.secret_ref).await?.age_keys().map_err(invalid)?;
    }
    Ok(Credentials { given, age_keys })
}

/// A login is for one server, and is not sent in the clear unless its address says so.
fn prefix_of(url: &str) -> Result<Prefix, Problem> {
    let fault = |why| Problem::new(format!("a login cannot be given for {url}: {why}"));
    let prefix: Prefix = url.parse().map_err(fault)?;
    if prefix.names_one_server() {
        Ok(prefix)
    } else {
        Err(fault("it must name a scheme and one host"))
    }
}

impl Data {
    async fn read(
        actor: &Connection,
        SecretName { name, .. }: &SecretName,
    ) -> Result<Self, Failure> {
        let failure = |problem| Failure::new(reason::FETCH_FAILED, &[problem]);
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-.".contains(c);
        if !(name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_plain)) {
            let problem = Problem::new(format!("{name:?} is not the name of a Secret"));
            return Err(Failure::new(
                reason::INVALID_SPEC,
                &[problem.hint("it must be in the Stack's namespace")],
            ));
        }

        let found =
            Api::<Secret>::namespaced(actor.client.clone(), &actor.namespace).get_opt(name).await;
        let found = found.map_err(|error| {
            failure(Problem::new(format!(
                "cannot read the Secret {name}: {}",
                kadenz_cluster::explain(&error)
            )))
        })?;
        let secret = found.ok_or_else(|| {
            failure(Problem::new(format!(
                "there is no Secret {name} in namespace {}",
                actor.namespace
            )))
        })?;
        let keys = secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect();
        Ok(Self { name: name.clone(), keys })
    }

    /// `kubectl create secret --from-file` keeps the end of the file's line.
    fn text(&self, key: &str) -> Option<String> {
        let text = yaml::decode(self.keys.get(key)?).ok()?;
        Some(text.trim_end_matches(['\r', '\n']).to_owned()).filter(|text| !text.is_empty())
    }

    fn pem(&self, key: &str) -> Option<Pem> {
        let name = format!("the key {key} of the Secret {}", self.name);
        Some(Pem::Given { name, bytes: Hidden(self.text(key)?.into()) })
    }

    fn lacks(&self, what: &str) -> Problem {
        let keys: Vec<_> = self.keys.keys().map(String::as_str).collect();
        Problem::new(format!("the Secret {} has no {what}", self.name))
            .hint(format!("its keys: {}", keys.join(", ")))
    }

    /// Both of two keys, or neither.
    fn pair<T>(
        &self,
        [a, b]: [&str; 2],
        read: fn(&Self, &str) -> Option<T>,
    ) -> Result<Option<(T, T)>, Problem> {
        match (read(self, a), read(self, b)) {
            (Some(_), None) => Err(self.lacks(&format!("key {b} to go with {a}"))),
            (None, Some(_)) => Err(self.lacks(&format!("key {a} to go with {b}"))),
            (a, b) => Ok(a.zip(b)),
        }
    }

    fn access(&self, prefix: &Prefix, path: &OsStr) -> Result<Access, Problem> {
        if prefix.scheme() == Some("ssh") {
            let keys = self.pair(["identity", "known_hosts"], Self::text)?;
            let (identity, known_hosts) =
                keys.ok_or_else(|| self.lacks("keys identity and known_hosts"))?;
            let (identity, known_hosts) = (Hidden(identity.into()), known_hosts.into());
            return Ok(Access {
                ssh: Some(Ssh::Key { identity, known_hosts, path: path.into() }),
                ..Access::default()
            });
        }

        let tls = Tls {
            ca_files: self.pem("ca.crt").or_else(|| self.pem("caFile")).into_iter().collect(),
            identity: self.pair(["tls.crt", "tls.key"], Self::pem)?,
            ..Tls::default()
        };
        let (login, token) = (self.login(prefix)?, self.text("bearerToken").map(Hidden));
        if login.is_none() && token.is_none() && tls == Tls::default() {
            return Err(self.lacks(&format!("login or certificate for {}", prefix.server())));
        }
        Ok(Access { login, token, tls, ssh: None })
    }

    fn login(&self, prefix: &Prefix) -> Result<Option<Login>, Problem> {
        if let Some((user, password)) = self.pair(["username", "password"], Self::text)? {
            return Ok(Some(Login { user, password }));
        }
        let Some(config) = self.text(DOCKER_CONFIG) else { return Ok(None) };
        // The parser's own words might quote it.
        oci::login_in(config.as_bytes(), &prefix.server()).map_err(|_| {
            Problem::new(format!(
                "the key {DOCKER_CONFIG} of the Secret {} is malformed",
                self.name
            ))
        })
    }

    fn age_keys(&self) -> Result<Vec<String>, Problem> {
        let names = self.keys.keys().filter(|key| key.ends_with(AGE_KEY));
        let texts: Vec<_> = names.filter_map(|key| self.text(key)).collect();
        if texts.is_empty() {
            Err(self.lacks(&format!("key that ends in {AGE_KEY}")))
        } else {
            Ok(texts)
        }
    }
}
