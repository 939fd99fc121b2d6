//! HTTPS requests to an API server, and the discovery of its resources.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use ureq::http::request::Builder;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use crate::{Object, wait, yaml};

pub(crate) const USER_AGENT: &str = "cluster-tests";
const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// An answer of the API server. A body that is not JSON is a string.
#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub body: Value,
    request: String,
}

impl Reply {
    pub fn result(self) -> Result<Value, String> {
        match self.code {
            200..300 => Ok(self.body),
            code => Err(format!("{}: {code} {}", self.request, self.body)),
        }
    }

    /// The body of a successful answer.
    #[track_caller]
    pub fn ok(self) -> Value {
        self.result().unwrap()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// Lowercase: the kind, the plural and the short names.
    names: Vec<String>,
}

impl Resource {
    /// Whether kubectl would take `name` for this resource, as in `deploy` or `widgets.example.org`.
    pub fn is_called(&self, name: &str) -> bool {
        let (name, group) = name.split_once('.').unwrap_or((name, ""));
        self.names.contains(&name.to_lowercase())
            && (group.is_empty() || self.api_version.starts_with(&format!("{group}/")))
    }

    /// An empty namespace stands for all.
    pub fn collection(&self, namespace: &str) -> String {
        let Self { api_version, plural, .. } = self;
        let root = if api_version == "v1" { "api" } else { "apis" };
        if self.namespaced && !namespace.is_empty() {
            format!("/{root}/{api_version}/namespaces/{namespace}/{plural}")
        } else {
            format!("/{root}/{api_version}/{plural}")
        }
    }
}

pub(crate) struct Connection {
    /// The `cluster` and `user` of the kubeconfig.
    pub cluster: Value,
    pub user: Value,
    agent: ureq::Agent,
    resources: Mutex<Vec<Resource>>,
}

impl Connection {
    /// Connects to the one cluster of a kubeconfig that a sandbox or kind wrote.
    #[allow(deprecated, reason = "ring is the one provider that kadenz links")]
    pub fn open(kubeconfig: &Path) -> Arc<Self> {
        let config = yaml(&fs::read_to_string(kubeconfig).unwrap()).remove(0);
        let (cluster, user) = (config.at("/clusters/0/cluster"), config.at("/users/0/user"));
        let server = cluster.text("/server");
        assert!(server.starts_with("https://127.0.0.1:"), "{server} is not a local cluster");
        let pem = |field: &Value| field.as_str().map(|text| STANDARD.decode(text).unwrap());
        let certificate = |field| pem(field).map(|pem| Certificate::from_pem(&pem).unwrap());
        let identity = certificate(&user["client-certificate-data"]).map(|certificate| {
            let key = PrivateKey::from_pem(&pem(&user["client-key-data"]).unwrap()).unwrap();
            ClientCert::new_with_certs(&[certificate], key)
        });
        let authority = certificate(&cluster["certificate-authority-data"]).unwrap();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&[authority]))
            .client_cert(identity)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let agent = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .max_idle_connections(32)
            .max_idle_connections_per_host(32)
            .user_agent(USER_AGENT)
            .http_status_as_error(false)
            .timeout_global(Some(wait::deadline()));
        let (cluster, user, agent) = (cluster.clone(), user.clone(), agent.build().into());
        Arc::new(Self { cluster, user, agent, resources: Mutex::default() })
    }

    fn request(&self, method: &str, path: &str) -> Builder {
        let server = self.cluster.text("/server");
        let request = Builder::new().method(method).uri(format!("{server}{path}"));
        match self.user["token"].as_str() {
            Some(token) => request.header("Authorization", format!("Bearer {token}")),
            None => request,
        }
    }

    /// The documents of a reply that does not end, as they come.
    pub fn stream(&self, path: &str) -> impl Iterator<Item = Value> + use<> {
        let response = self.agent.run(self.request("GET", path).body(()).unwrap()).unwrap();
        let lines = BufReader::new(response.into_body().into_reader()).lines();
        lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap())
    }

    /// `media` is the type of the body if there is one, else of the answer. No answer is code 0.
    pub fn send(&self, method: &str, path: &str, media: &str, body: Option<&Value>) -> Reply {
        let header = if body.is_some() { "Content-Type" } else { "Accept" };
        let request = self.request(method, path).header(header, media);
        let response = match body {
            Some(body) => self.agent.run(request.body(body.to_string()).unwrap()),
            None => self.agent.run(request.body(()).unwrap()),
        };
        let answer = response.and_then(|response| {
            let code = response.status().as_u16();
            Ok((code, response.into_body().with_config().lossy_utf8(true).read_to_string()?))
        });
        let (code, text) = answer.unwrap_or_else(|error| (0, error.to_string()));
        let body = serde_json::from_str(&text).unwrap_or(Value::String(text));
        Reply { code, body, request: format!("{method} {path}") }
    }

    /// The first resource that matches. Discovery lags behind a new CRD, so this waits for it.
    #[track_caller]
    pub fn resource(&self, what: &str, wanted: impl Fn(&Resource) -> bool) -> Resource {
        let find = |all: &[Resource]| all.iter().find(|resource| wanted(resource)).cloned();
        if let Some(known) = find(&self.resources.lock().unwrap()) {
            return known;
        }
        wait::eventually(|| {
            let all = self.discover()?;
            let found = find(&all);
            *self.resources.lock().unwrap() = all;
            found.ok_or_else(|| format!("the server has no resource {what}"))
        })
    }

    fn discover(&self) -> Result<Vec<Resource>, String> {
        let mut all = Vec::new();
        for root in ["/api", "/apis"] {
            for group in self.send("GET", root, DISCOVERY, None).result()?.items("/items") {
                for version in group.items("/versions") {
                    let api_version = format!("{}/{}", group.name(), version.text("/version"));
                    let describe = |found| describe(api_version.trim_start_matches('/'), found);
                    all.extend(version.items("/resources").iter().map(describe));
                }
            }
        }
        Ok(all)
    }
}

fn describe(api_version: &str, found: &Value) -> Resource {
    let (kind, plural) = (found.text("/responseKind/kind"), found.text("/resource"));
    let short = found.items("/shortNames").iter().filter_map(Value::as_str);
    Resource {
        api_version: api_version.into(),
        kind: kind.into(),
        plural: plural.into(),
        namespaced: found["scope"] == "Namespaced",
        names: short.chain([kind, plural]).map(str::to_lowercase).collect(),
    }
}
