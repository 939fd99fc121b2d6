//! Which kinds the server serves, and at which paths.
//!
//! Each API version is asked about when it is first needed, and again whenever it lacks a kind.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kadenz_api::names;
use kadenz_object::health::StatusSchema;
use kadenz_object::{Kind, Target, builtin, split_api_version, text};
use serde_json::Value;
use tokio::time::Instant;

use crate::connect::Connection;
use crate::error::found;
use crate::objects::{Selection, select};
use crate::request::{Request, escape, is_segment};
use crate::{Error, Result, lock, side_by_side};

const AGGREGATED: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/// A kind in one version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// It can be listed and deleted, unlike a review or a metric. Known only from [`everything`].
    pub is_stored: bool,
    short_names: Vec<String>,
}

impl Resource {
    /// A kind that kadenz itself uses, whose place is known without asking.
    fn fixed(api_version: &str, kind: &str) -> Option<Self> {
        let plural = match (api_version, kind) {
            ("v1", "ConfigMap" | "Event" | "Namespace" | "Pod" | "Secret")
            | ("coordination.k8s.io/v1", "Lease")
            | (names::API_VERSION, "Instance" | "Operator" | "OperatorVersion") => {
                builtin::plural(split_api_version(api_version).0, kind)?
            }
            _ => return None,
        };
        Some(Self::new(api_version, kind, plural, kind != "Namespace", &Value::Null))
    }

    /// A kind whose CRD is yet to be created. It has no objects, so its plural only has to be its own.
    pub fn unserved(kind: &Kind) -> Self {
        let plural = format!("{}-unserved", kind.kind.to_lowercase());
        Self::new(&kind.api_version, &kind.kind, &plural, kind.namespaced, &Value::Null)
    }

    fn new(api_version: &str, kind: &str, plural: &str, namespaced: bool, short: &Value) -> Self {
        let short_names = items(short).filter_map(Value::as_str).map(Into::into).collect();
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: plural.into(),
            namespaced,
            is_stored: false,
            short_names,
        }
    }

    fn with_verbs(self, verbs: &Value) -> Self {
        let can = |verb: &str| items(verbs).any(|it| it == verb);
        Self { is_stored: can("list") && can("delete"), ..self }
    }

    /// The path of its objects in one namespace, or with `""` in all.
    pub(crate) fn collection(&self, namespace: &str) -> Result<String> {
        let (base, plural) = (base_path(&self.api_version), escape(&self.plural));
        if !self.namespaced || namespace.is_empty() {
            return Ok(format!("{base}/{plural}"));
        }
        Ok(format!("{base}/namespaces/{}/{plural}", segment("namespace", namespace)?))
    }

    pub(crate) fn path(&self, namespace: &str, name: &str) -> Result<String> {
        if self.namespaced {
            segment("namespace", namespace)?;
        }
        Ok(format!("{}/{}", self.collection(namespace)?, segment("name", name)?))
    }

    /// Whether kubectl would take `name`, such as `cm` or `deployments.v1.apps`, to mean this.
    fn answers_to(&self, name: &str) -> bool {
        let (word, qualifier) = name.split_once('.').unwrap_or((name, ""));
        let (group, version) = split_api_version(&self.api_version);
        let mut words = [&self.kind, &self.plural].into_iter().chain(&self.short_names);
        words.any(|known| known.eq_ignore_ascii_case(word))
            && (qualifier.is_empty()
                || qualifier == group
                || qualifier == format!("{version}.{group}"))
    }
}

impl From<Resource> for Kind {
    fn from(Resource { api_version, kind, namespaced, .. }: Resource) -> Self {
        Self { api_version, kind, namespaced }
    }
}

fn segment(what: &str, text: &str) -> Result<String> {
    if is_segment(text) {
        return Ok(escape(text));
    }
    Err(Error::as_if(422, "Invalid", format!("{text:?} is not a valid {what}")))
}

pub(crate) fn base_path(api_version: &str) -> String {
    match split_api_version(api_version) {
        ("", version) => format!("/api/{}", escape(version)),
        (group, version) => format!("/apis/{}/{}", escape(group), escape(version)),
    }
}

/// What a kind's schema promises, and when that was read.
type Promised = (Arc<StatusSchema>, Instant);

/// What a connection has learnt. Every user may read it, so identities share it.
#[derive(Default)]
pub(crate) struct Discovery {
    versions: Mutex<HashMap<String, Arc<Listing>>>,
    everything: Listing,
    /// By API version and kind.
    pub promises: Mutex<HashMap<(String, String), Promised>>,
    /// OpenAPI documents are large, so they are read one at a time.
    pub openapi: tokio::sync::Mutex<()>,
}

/// A list of resources, and when the request for it began.
#[derive(Default)]
struct Listing {
    known: Mutex<Option<(Instant, Arc<Vec<Resource>>)>>,
    fetching: tokio::sync::Mutex<()>,
}

impl Listing {
    /// A list that is no older than this call. Callers that wait together share one request.
    async fn fresh(
        &self,
        fetch: impl Future<Output = Result<Vec<Resource>>>,
    ) -> Result<Arc<Vec<Resource>>> {
        let asked = Instant::now();
        let _turn = self.fetching.lock().await;
        if let Some((_, list)) = lock(&self.known).clone().filter(|(began, _)| *began > asked) {
            return Ok(list);
        }
        let began = Instant::now();
        let list = Arc::new(fetch.await?);
        *lock(&self.known) = Some((began, Arc::clone(&list)));
        Ok(list)
    }

    async fn find(
        &self,
        wanted: impl Fn(&Resource) -> bool,
        fetch: impl Future<Output = Result<Vec<Resource>>>,
    ) -> Result<Option<Resource>> {
        let pick = |list: &[Resource]| list.iter().find(|resource| wanted(resource)).cloned();
        let known = || lock(&self.known).as_ref().and_then(|(_, list)| pick(list));
        if known().is_none() {
            // A request that is under way may bring it.
            drop(self.fetching.lock().await);
        }
        match known() {
            Some(resource) => Ok(Some(resource)),
            None => Ok(pick(&self.fresh(fetch).await?)),
        }
    }
}

/// The kind in exactly this version. "None" is the server's fresh word.
pub async fn exact(
    connection: &Connection,
    api_version: &str,
    kind: &str,
) -> Result<Option<Resource>> {
    if let Some(resource) = Resource::fixed(api_version, kind) {
        return Ok(Some(resource));
    }
    let (group, version) = split_api_version(api_version);
    if !is_segment(version) || !(group.is_empty() || is_segment(group)) {
        return Ok(None);
    }
    let listing =
        Arc::clone(lock(&connection.discovery.versions).entry(api_version.into()).or_default());
    listing.find(|resource| resource.kind == kind, fetch_version(connection, api_version)).await
}

/// The target's kind in the target's version, or else in any that is served.
pub async fn nearest(connection: &Connection, target: &Target) -> Result<Option<Resource>> {
    let (group, kind) = (&target.id.group, &target.id.kind);
    let resource = exact(connection, &target.api_version(), kind).await?;
    if resource.is_some() || !(group.is_empty() || is_segment(group)) {
        return Ok(resource);
    }
    if group.is_empty() {
        return exact(connection, "v1", kind).await;
    }
    let request = Request::get(format!("/apis/{}", escape(group)));
    let served: Value = found(request.json(connection).await)?.unwrap_or_default();
    for version in items(&served["versions"]) {
        if let Some(resource) = exact(connection, text(version, "/groupVersion"), kind).await? {
            return Ok(Some(resource));
        }
    }
    Ok(None)
}

/// Drops what is known of an API version, after a sign that it is no longer so.
pub(crate) fn forget(connection: &Connection, api_version: &str) {
    lock(&connection.discovery.versions).remove(api_version);
}

/// A kind as a user names it to kubectl.
pub async fn named(connection: &Connection, name: &str) -> Result<Option<Resource>> {
    let wanted = |resource: &Resource| resource.answers_to(name);
    connection.discovery.everything.find(wanted, fetch_everything(connection)).await
}

/// Every kind in every version, read afresh: the core API first, and preferred versions first.
pub async fn everything(connection: &Connection) -> Result<Arc<Vec<Resource>>> {
    connection.discovery.everything.fresh(fetch_everything(connection)).await
}

/// As [`everything`], once that has caught up with the CRDs: it lags a moment behind one that has
/// just been established. A CRD that is never served costs a short wait.
pub async fn everything_defined(connection: &Connection) -> Result<Arc<Vec<Resource>>> {
    const PAUSES_MS: [u64; 5] = [25, 75, 200, 400, 800];
    let names = Selection { metadata_only: true, ..Selection::default() };
    let crds = select(connection, "apiextensions.k8s.io/v1", "CustomResourceDefinition", &names);
    let (crds, resources) = tokio::join!(crds, everything(connection));
    let crds = match crds {
        Err(error) if error.is_forbidden() => return resources,
        crds => crds?,
    };

    let mut resources = resources?;
    let staying = || crds.iter().filter(|crd| crd["metadata"]["deletionTimestamp"].is_null());
    for pause in PAUSES_MS {
        let name =
            |it: &Resource| format!("{}.{}", it.plural, split_api_version(&it.api_version).0);
        let served: HashSet<_> = resources.iter().map(name).collect();
        if staying().all(|crd| served.contains(text(crd, "/metadata/name"))) {
            break;
        }
        // Discovery cannot be watched.
        tokio::time::sleep(Duration::from_millis(pause)).await;
        resources = everything(connection).await?;
    }
    Ok(resources)
}

async fn fetch_version(connection: &Connection, api_version: &str) -> Result<Vec<Resource>> {
    let list = Request::get(base_path(api_version)).json(connection).await;
    let list: Value = found(list)?.unwrap_or_default();
    let whole = items(&list["resources"]).filter(|entry| !text(entry, "/name").contains('/'));
    let resource = |entry: &Value| {
        let (kind, plural) = (text(entry, "/kind"), text(entry, "/name"));
        Resource::new(api_version, kind, plural, entry["namespaced"] == true, &entry["shortNames"])
            .with_verbs(&entry["verbs"])
    };
    Ok(whole.map(resource).collect())
}

async fn fetch_everything(connection: &Connection) -> Result<Vec<Resource>> {
    let ask = |path| Request::get(path).accept(AGGREGATED).json::<Value>(connection);
    let (core, groups) = tokio::try_join!(ask("/api"), ask("/apis"))?;
    if groups["kind"] == "APIGroupDiscoveryList" {
        return Ok([aggregated(&core), aggregated(&groups)].concat());
    }
    let mut versions = vec!["v1"];
    for group in items(&groups["groups"]) {
        versions.extend(items(&group["versions"]).map(|version| text(version, "/groupVersion")));
    }
    let lists = versions.into_iter().map(|version| async move {
        match fetch_version(connection, version).await {
            // An extension server that is down hides only its own kinds.
            Err(error)
                if error.code == 503 && !builtin::is_builtin(split_api_version(version).0) =>
            {
                Ok(Vec::new())
            }
            other => other,
        }
    });
    Ok(side_by_side(lists).await?.concat())
}

fn aggregated(list: &Value) -> Vec<Resource> {
    let mut resources = Vec::new();
    for group in items(&list["items"]) {
        for version in items(&group["versions"]) {
            let api_version =
                format!("{}/{}", text(group, "/metadata/name"), text(version, "/version"));
            let api_version = api_version.trim_start_matches('/');
            resources.extend(items(&version["resources"]).map(|entry| {
                let (kind, plural) = (text(entry, "/responseKind/kind"), text(entry, "/resource"));
                Resource::new(
                    api_version,
                    kind,
                    plural,
                    entry["scope"] == "Namespaced",
                    &entry["shortNames"],
                )
                .with_verbs(&entry["verbs"])
            }));
        }
    }
    resources.retain(|resource| !resource.kind.is_empty());
    resources
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn deployments() -> Resource {
        Resource::new("apps/v1", "Deployment", "deployments", true, &json!(["deploy"]))
    }

    #[test]
    fn a_kind_answers_to_the_names_that_kubectl_takes() {
        for name in ["deploy", "Deployment", "deployment", "deployments.apps", "deploy.v1.apps"] {
            assert!(deployments().answers_to(name), "{name}");
        }
        for name in ["", "dep", "deploy.extensions", "deploy.v2.apps"] {
            assert!(!deployments().answers_to(name), "{name}");
        }
    }

    #[test]
    fn a_name_cannot_lead_to_another_path() {
        let path = deployments().path("shop", "a:b?c").unwrap();
        assert_eq!(path, "/apis/apps/v1/namespaces/shop/deployments/a%3Ab%3Fc");
        for (namespace, name) in
            [("shop", ""), ("shop", ".."), ("shop", "a/scale"), ("", "a"), ("a/b", "c")]
        {
            assert_eq!(
                deployments().path(namespace, name).unwrap_err().code,
                422,
                "{namespace} {name}"
            );
        }
    }

    #[test]
    fn the_kinds_that_kadenz_uses_need_no_discovery() {
        let path = |api, kind| Resource::fixed(api, kind).unwrap().path("n", "x").unwrap();
        assert_eq!(path("v1", "Namespace"), "/api/v1/namespaces/x");
        assert_eq!(
            path("coordination.k8s.io/v1", "Lease"),
            "/apis/coordination.k8s.io/v1/namespaces/n/leases/x"
        );
        assert_eq!(
            path(names::API_VERSION, "OperatorVersion"),
            "/apis/kudo.dev/v1beta1/namespaces/n/operatorversions/x"
        );
    }
}
