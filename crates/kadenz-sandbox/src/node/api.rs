//! The node's few kinds of request. It reads objects as plain JSON, so that one loop serves all.

use hyper::Request;
use k8s_openapi::api::core::v1::Binding;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{DeleteOptions, Preconditions};
use kadenz_object::text;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use kube::{Client, Error};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Pod,
    Service,
    Claim,
    Volume,
    StorageClass,
    Node,
    Crd,
}

impl Kind {
    pub fn resource(self) -> ApiResource {
        let (group, kind, plural) = match self {
            Self::Pod => ("", "Pod", "pods"),
            Self::Service => ("", "Service", "services"),
            Self::Claim => ("", "PersistentVolumeClaim", "persistentvolumeclaims"),
            Self::Volume => ("", "PersistentVolume", "persistentvolumes"),
            Self::StorageClass => ("storage.k8s.io", "StorageClass", "storageclasses"),
            Self::Node => ("", "Node", "nodes"),
            Self::Crd => {
                ("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions")
            }
        };
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, "v1", kind), plural)
    }

    pub fn everywhere(self, client: &Client) -> Api<DynamicObject> {
        Api::all_with(client.clone(), &self.resource())
    }

    fn collection(self, namespace: &str) -> String {
        <DynamicObject as kube::Resource>::url_path(
            &self.resource(),
            Some(namespace).filter(|name| !name.is_empty()),
        )
    }

    fn path_of(self, object: &Value) -> String {
        format!(
            "{}/{}",
            self.collection(text(object, "/metadata/namespace")),
            text(object, "/metadata/name")
        )
    }
}

/// One request that changes the cluster.
#[derive(Debug)]
pub(super) struct Write {
    method: &'static str,
    path: String,
    pub body: Value,
}

impl Write {
    /// Creates an object that has no namespace.
    pub fn create(kind: Kind, object: &impl Serialize) -> Self {
        Self { method: "POST", path: kind.collection(""), body: json!(object) }
    }

    pub fn binding(pod: &Value, binding: &Binding) -> Self {
        Self { method: "POST", path: Kind::Pod.path_of(pod) + "/binding", body: json!(binding) }
    }

    pub fn patch(kind: Kind, object: &Value, patch: Value) -> Self {
        Self { method: "PATCH", path: kind.path_of(object), body: patch }
    }

    /// Changes the status, unless the object has changed since it was read.
    pub fn status(kind: Kind, object: &Value, status: &impl Serialize) -> Self {
        let body = json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"]}, "status": status});
        Self { method: "PATCH", path: kind.path_of(object) + "/status", body }
    }

    pub fn delete(kind: Kind, object: &Value) -> Self {
        let uid = Some(text(object, "/metadata/uid").into());
        let options = DeleteOptions {
            grace_period_seconds: Some(0),
            preconditions: Some(Preconditions { uid, resource_version: None }),
            ..DeleteOptions::default()
        };
        Self { method: "DELETE", path: kind.path_of(object), body: json!(options) }
    }

    /// A write that lost a race counts as done: the event of the winning write is on its way.
    pub async fn send(self, client: &Client) -> Result<(), Error> {
        let media = if self.method == "PATCH" {
            "application/strategic-merge-patch+json"
        } else {
            "application/json"
        };
        let request =
            Request::builder().method(self.method).uri(self.path).header("Content-Type", media);
        let request = request.body(self.body.to_string().into_bytes()).map_err(Error::HttpError)?;

        match client.request_text(request).await {
            Err(Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
            outcome => outcome.map(drop),
        }
    }
}

pub(super) async fn get(
    client: &Client,
    kind: Kind,
    namespace: &str,
    name: &str,
) -> Result<Option<Value>, Error> {
    if name.is_empty() {
        return Ok(None);
    }
    let name: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
    let request = Request::get(format!("{}/{name}", kind.collection(namespace))).body(Vec::new());
    match client.request(request.map_err(Error::HttpError)?).await {
        Err(Error::Api(status)) if status.code == 404 => Ok(None),
        outcome => outcome.map(Some),
    }
}
