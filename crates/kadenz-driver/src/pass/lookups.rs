//! The API server that Helm sees while it renders a chart.
//!
//! It listens on loopback, under a path that only this run of Helm knows. It lists the kinds that
//! it is given, which may include CRDs that are yet to be created, and answers `lookup` by reading
//! as the Instance's own identity. So Helm gets no credentials, runs no plugin, and can only read.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io::Write;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::{Arc, Mutex};

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use kadenz_api::ObjectId;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::discovery::Resource;
use kadenz_cluster::{Error, Result, lock, objects};
use kadenz_object::redact::Redactor;
use kadenz_object::{Target, split_api_version};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

/// Serves until it is dropped.
pub(super) struct Lookups {
    server: Arc<Server>,
    kubeconfig: NamedTempFile,
    _tasks: JoinSet<()>,
}

struct Server {
    connection: Connection,
    prefix: String,
    version: Value,
    resources: Vec<Resource>,
    seen: Mutex<Seen>,
}

/// What the lookups met.
#[derive(Default)]
pub(super) struct Seen {
    /// Knows the Secrets that were read.
    pub redactor: Redactor,
    /// Whether any object was asked for.
    pub has_read: bool,
    /// A read that failed through no fault of the chart.
    pub failure: Option<Error>,
}

impl Lookups {
    /// `version` is the server's reply to `/version`.
    pub async fn serve(
        connection: &Connection,
        version: Value,
        resources: Vec<Resource>,
    ) -> Result<Self> {
        let unusable = |error| Error::refusal(format!("cannot let Helm read the cluster: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(unusable)?;
        // Kubernetes' clients send no token over plain HTTP, so the secret is in the path.
        let prefix = format!("/{}", uuid::Uuid::new_v4().simple());
        let address = format!("http://{}{prefix}", listener.local_addr().map_err(unusable)?);
        let mut kubeconfig = NamedTempFile::new().map_err(unusable)?;
        kubeconfig.write_all(kubeconfig_for(&address).to_string().as_bytes()).map_err(unusable)?;

        let (connection, seen) = (connection.clone(), Mutex::default());
        let server = Arc::new(Server { connection, prefix, version, resources, seen });
        let mut tasks = JoinSet::new();
        tasks.spawn(Arc::clone(&server).accept(listener));
        Ok(Self { server, kubeconfig, _tasks: tasks })
    }

    pub fn kubeconfig(&self) -> &Path {
        self.kubeconfig.path()
    }

    pub fn close(self) -> Seen {
        std::mem::take(&mut lock(&self.server.seen))
    }
}

fn kubeconfig_for(address: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "kadenz",
        "clusters": [{"name": "kadenz", "cluster": {"server": address}}],
        "contexts": [{"name": "kadenz", "context": {"cluster": "kadenz"}}],
    })
}

impl Server {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let mut conversations = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            let server = Arc::clone(&self);
            let service = service_fn(move |request: Request<_>| {
                let server = Arc::clone(&server);
                let path = request.uri().path().to_owned();
                let is_read = request.method() == Method::GET;
                async move { Ok::<_, Infallible>(server.respond(is_read, &path).await) }
            });
            conversations
                .spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn respond(&self, is_read: bool, path: &str) -> Response<String> {
        let found = match path.strip_prefix(&self.prefix).filter(|_| is_read) {
            Some(path) => self.find(path).await,
            None => Ok(None),
        };
        let (code, body) = match found {
            Ok(Some(body)) => (StatusCode::OK, body),
            Ok(None) => (StatusCode::NOT_FOUND, status(404, "NotFound", "not found")),
            Err(error) => {
                let body = status(403, "Forbidden", &error.to_string());
                if error.is_transient() || error.code() == 401 {
                    lock(&self.seen).failure = Some(error);
                }
                (StatusCode::FORBIDDEN, body)
            }
        };

        let is_aggregated = body["kind"] == "APIGroupDiscoveryList";
        let content_type = if is_aggregated { AGGREGATED } else { "application/json" };
        let mut response = Response::new(body.to_string());
        *response.status_mut() = code;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        response
    }

    async fn find(&self, path: &str) -> Result<Option<Value>> {
        let segments = path.split('/').filter(|segment| !segment.is_empty());
        let segments: Vec<_> =
            segments.map(|it| percent_decode_str(it).decode_utf8_lossy()).collect();
        let segments: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
        let (api_version, rest) = match segments.as_slice() {
            ["version"] => return Ok(Some(self.version.clone())),
            ["api"] => return Ok(Some(groups(&self.resources, true))),
            ["apis"] => return Ok(Some(groups(&self.resources, false))),
            ["api", version, rest @ ..] => ((*version).to_owned(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return Ok(None),
        };
        let (namespace, plural, name) = match *rest {
            [] => return Ok(kinds(&self.resources, &api_version)),
            [plural] => ("", plural, None),
            [plural, name] => ("", plural, Some(name)),
            ["namespaces", namespace, plural] => (namespace, plural, None),
            ["namespaces", namespace, plural, name] => (namespace, plural, Some(name)),
            _ => return Ok(None),
        };
        lock(&self.seen).has_read = true;
        let is_meant = |it: &&Resource| it.api_version == api_version && it.plural == plural;
        match self.resources.iter().find(is_meant) {
            Some(resource) => self.read(resource, namespace, name).await,
            None => Ok(None),
        }
    }

    async fn read(
        &self,
        resource: &Resource,
        namespace: &str,
        name: Option<&str>,
    ) -> Result<Option<Value>> {
        let Resource { api_version, kind, .. } = resource;
        let remember = |object: &Value| lock(&self.seen).redactor.add_object(object);
        let Some(name) = name else {
            let items = objects::list(&self.connection, api_version, kind, namespace, "").await?;
            items.iter().for_each(remember);
            let kind = format!("{kind}List");
            return Ok(Some(
                json!({"apiVersion": api_version, "kind": kind, "metadata": {}, "items": items}),
            ));
        };
        let (group, version) = split_api_version(api_version);
        let target = Target::new(ObjectId::new(group, kind, namespace, name), version);
        Ok(objects::get(&self.connection, &target).await?.inspect(remember))
    }
}

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

fn status(code: u16, reason: &str, message: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": code, "reason": reason, "message": message,
    })
}

/// Aggregated discovery of the core group, or of all others.
fn groups(resources: &[Resource], core: bool) -> Value {
    let versions: BTreeSet<_> =
        resources.iter().map(|resource| split_api_version(&resource.api_version)).collect();
    let names: BTreeSet<_> = versions.iter().map(|(group, _)| *group).collect();
    let version = |&(group, version): &(&str, &str)| {
        let served =
            resources.iter().filter(|it| split_api_version(&it.api_version) == (group, version));
        let served = served.map(|resource| {
            json!({
                "resource": resource.plural,
                "responseKind": {"group": group, "version": version, "kind": resource.kind},
                "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
                "verbs": ["get", "list"],
            })
        });
        json!({"version": version, "resources": served.collect::<Vec<_>>()})
    };
    let group = |name: &str| {
        let own = versions.iter().filter(|(group, _)| *group == name);
        json!({"metadata": {"name": name}, "versions": own.map(version).collect::<Vec<_>>()})
    };
    let items: Vec<_> =
        names.into_iter().filter(|name| name.is_empty() == core).map(group).collect();
    json!({"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList", "items": items})
}

/// The kinds of one API version, if it has any.
fn kinds(resources: &[Resource], api_version: &str) -> Option<Value> {
    let served = resources.iter().filter(|resource| resource.api_version == api_version);
    let entry = |it: &Resource| json!({"name": it.plural, "kind": it.kind, "namespaced": it.namespaced, "verbs": ["get", "list"]});
    let served: Vec<_> = served.map(entry).collect();
    (!served.is_empty()).then(|| {
        json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api_version, "resources": served})
    })
}
