//! Reading and writing any object, named as kubectl names it: `deploy/web`, `instance/events`.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::connection::{Connection, Reply, Resource};
use crate::object::show;
use crate::{Documents, Object, eventually, yaml};

const JSON: &str = "application/json";
const MERGE: &str = "application/merge-patch+json";
const APPLY: &str = "application/apply-patch+yaml";

/// A cluster, seen from one namespace. In names and documents, `$NS` is the test's namespace.
#[derive(Clone)]
pub struct Api {
    /// Where objects are, unless they name a namespace or have none.
    pub ns: String,
    pub(crate) test: String,
    pub(crate) connection: Arc<Connection>,
}

impl Api {
    /// The same cluster from another namespace. An empty name lists all namespaces.
    pub fn within(&self, namespace: &str) -> Self {
        Self { ns: self.expand(namespace), ..self.clone() }
    }

    pub fn server(&self) -> &str {
        self.connection.cluster.text("/server")
    }

    /// Any request. A PATCH is a merge patch.
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Reply {
        let media = if method == "PATCH" { MERGE } else { JSON };
        self.connection.send(method, &self.expand(path), media, body)
    }

    /// The URL path of `kind/name`, or of `kind/name/subresource`.
    #[track_caller]
    pub fn path(&self, object: &str) -> String {
        let Some((kind, name)) = object.split_once('/') else {
            panic!("{object} is not kind/name")
        };
        format!("{}/{name}", self.resource(kind).collection(&self.ns))
    }

    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        self.request("GET", &self.path(object), None).ok()
    }

    #[track_caller]
    pub fn try_get(&self, object: &str) -> Option<Value> {
        let reply = self.request("GET", &self.path(object), None);
        if reply.code == 404 { None } else { Some(reply.ok()) }
    }

    #[track_caller]
    pub fn exists(&self, object: &str) -> bool {
        self.try_get(object).is_some()
    }

    /// The objects of a kind, in order of name. A label selector may follow: `pods app=web`.
    #[track_caller]
    pub fn list(&self, query: &str) -> Vec<Value> {
        let query = self.expand(query);
        let (kind, selector) = query.split_once(' ').unwrap_or((&query, ""));
        let selector: String = url::form_urlencoded::byte_serialize(selector.as_bytes()).collect();
        let resource = self.resource(kind);
        let path = format!("{}?labelSelector={selector}", resource.collection(&self.ns));
        let mut items = self.request("GET", &path, None).ok().items("/items").to_vec();
        for item in &mut items {
            item["apiVersion"] = json!(resource.api_version);
            item["kind"] = json!(resource.kind);
        }
        items
    }

    /// As [`list`](Self::list), but only the names.
    #[track_caller]
    pub fn names(&self, query: &str) -> Vec<String> {
        self.list(query).iter().map(|object| object.name().into()).collect()
    }

    /// Applies each document by force, and gives the last as the server holds it.
    #[track_caller]
    pub fn apply(&self, documents: impl Documents) -> Value {
        self.apply_as("cluster-tests", documents).ok()
    }

    /// Applies as that field manager. Gives the first refusal, or else the last answer.
    #[track_caller]
    pub fn apply_as(&self, manager: &str, documents: impl Documents) -> Reply {
        let mut last = None;
        for object in self.parse(&documents) {
            let (version, kind) = (object.text("/apiVersion"), object.text("/kind"));
            let matches = |found: &Resource| found.api_version == version && found.kind == kind;
            let resource = self.connection.resource(&format!("{kind} in {version}"), matches);
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&self.ns);
            let (collection, name) = (resource.collection(namespace), object.name());
            let path = format!("{collection}/{name}?fieldManager={manager}&force=true");
            let reply = self.connection.send("PATCH", &path, APPLY, Some(&object));
            if !(200..300).contains(&reply.code) {
                return reply;
            }
            if kind == "CustomResourceDefinition" {
                self.wait_for(&format!("crd/{name}"), |crd| crd.is("Established"));
            }
            last = Some(reply);
        }
        last.expect("there is no document to apply")
    }

    /// Sends a JSON merge patch.
    #[track_caller]
    pub fn patch(&self, object: &str, patch: impl Documents) -> Value {
        self.try_patch(object, patch).ok()
    }

    #[track_caller]
    pub fn try_patch(&self, object: &str, patch: impl Documents) -> Reply {
        self.request("PATCH", &self.path(object), self.parse(&patch).first())
    }

    /// Merges these fields into the object's status.
    #[track_caller]
    pub fn patch_status(&self, object: &str, status: impl Documents) -> Value {
        self.patch(&format!("{object}/status"), json!({"status": self.parse(&status).first()}))
    }

    /// Asks for deletion as kubectl does, without waiting.
    #[track_caller]
    pub fn delete(&self, object: &str) {
        let options = json!({"propagationPolicy": "Background"});
        self.request("DELETE", &self.path(object), Some(&options)).ok();
    }

    /// Waits until the object exists and meets the condition.
    #[track_caller]
    pub fn wait_for(&self, object: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let path = self.path(object);
        eventually(|| match self.request("GET", &path, None).result()? {
            found if condition(&found) => Ok(found),
            found => Err(format!("{object} never met the condition. It is:\n{}", show(&found))),
        })
    }

    #[track_caller]
    pub fn wait_exists(&self, object: &str) -> Value {
        self.wait_for(object, |_| true)
    }

    #[track_caller]
    pub fn wait_gone(&self, object: &str) {
        let path = self.path(object);
        eventually(|| match self.request("GET", &path, None) {
            reply if reply.code == 404 => Ok(()),
            reply => Err(format!("{object} is still there:\n{}", show(&reply.body))),
        });
    }

    /// Waits until the Instance is Ready for its current spec.
    #[track_caller]
    pub fn wait_ready(&self, instance: &str) -> Value {
        self.wait_for(&format!("instance/{instance}"), Value::is_ready)
    }

    /// Waits until the Instance is Stalled for its current spec.
    #[track_caller]
    pub fn wait_stalled(&self, instance: &str) -> Value {
        self.wait_for(&format!("instance/{instance}"), |found| found.is("Stalled"))
    }

    /// Lets the simulated pods that match a label selector become ready, or their Job succeed.
    #[track_caller]
    pub fn release_pods(&self, selector: &str) {
        let pods = eventually(|| {
            let pods = self.names(&format!("pods {selector}"));
            if pods.is_empty() { Err(format!("no pod matches {selector}")) } else { Ok(pods) }
        });
        let free =
            json!({"sandbox.kadenz.dev/outcome": null, "sandbox.kadenz.dev/ready-after": null});
        for pod in pods {
            let patch = json!({"metadata": {"annotations": free}});
            let reply = self.try_patch(&format!("pod/{pod}"), patch);
            assert!(matches!(reply.code, 200 | 404), "{reply:?}");
        }
    }

    /// The objects of a kind, each time that one changes.
    #[track_caller]
    pub fn watch(&self, kind: &str) -> impl Iterator<Item = Value> + use<> {
        // With no version, the watch would wait for the server's cache, which an old etcd leaves behind.
        let collection = self.resource(kind).collection(&self.ns);
        let path = format!("{collection}?watch=true&resourceVersion=0");
        self.connection.stream(&path).map(|mut event| event["object"].take())
    }

    pub(crate) fn expand(&self, text: &str) -> String {
        text.replace("$NS", &self.test)
    }

    #[track_caller]
    pub(crate) fn resource(&self, name: &str) -> Resource {
        let name = self.expand(name);
        self.connection.resource(&name, |resource| resource.is_called(&name))
    }

    #[track_caller]
    fn parse(&self, documents: &impl Documents) -> Vec<Value> {
        let text = self.expand(&documents.source());
        match serde_json::from_str(&text) {
            Ok(document) => vec![document],
            Err(_) => yaml(&text),
        }
    }
}
