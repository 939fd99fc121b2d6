//! A kind as the server serves it, and the paths of its objects.

use std::fmt::Write;

use kadenz_api::names;
use kadenz_object::{Kind, builtin, split_api_version};
use serde_json::Value;

use crate::{Error, Result};

/// A kind in one version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// It can be listed and deleted, unlike a review or a metric. Known only from discovery.
    pub is_stored: bool,
    short_names: Vec<String>,
}

impl Resource {
    /// A kind that kadenz itself uses, whose place is known without asking.
    pub(crate) fn fixed(api_version: &str, kind: &str) -> Option<Self> {
        let plural = match (api_version, kind) {
            ("v1", "ConfigMap" | "Event" | "Namespace" | "Pod" | "Secret")
            | ("coordination.k8s.io/v1", "Lease")
            | (names::API_VERSION, "Instance" | "Operator" | "OperatorVersion") => {
                builtin::plural(split_api_version(api_version).0, kind)?
            }
            _ => return None,
        };
        Some(Self::new(api_version, kind, plural, kind != "Namespace"))
    }

    /// A kind whose CRD is yet to be created. It has no objects, so its plural only has to be its own.
    pub fn unserved(kind: &Kind) -> Self {
        let plural = format!("{}-unserved", kind.kind.to_lowercase());
        Self::new(&kind.api_version, &kind.kind, &plural, kind.namespaced)
    }

    pub(crate) fn new(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: plural.into(),
            namespaced,
            ..Self::default()
        }
    }

    /// Adds the verbs and short names of its entry in a discovery document.
    pub(crate) fn with_listing(self, entry: &Value) -> Self {
        let words =
            |key: &str| entry[key].as_array().into_iter().flatten().filter_map(Value::as_str);
        let can = |verb| words("verbs").any(|it| it == verb);
        let short_names = words("shortNames").map(Into::into).collect();
        Self { is_stored: can("list") && can("delete"), short_names, ..self }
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
    pub(crate) fn answers_to(&self, name: &str) -> bool {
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

/// Percent-encodes a path segment or the value of a parameter.
pub(crate) fn escape(text: &str) -> String {
    text.bytes().fold(String::new(), |mut escaped, byte| {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "%{byte:02X}");
        }
        escaped
    })
}

/// Whether `text` stays one segment of a path, as the server reads it.
pub(crate) fn is_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(['/', '%'])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn deployments() -> Resource {
        Resource::new("apps/v1", "Deployment", "deployments", true)
            .with_listing(&json!({"shortNames": ["deploy"]}))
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
                deployments().path(namespace, name).unwrap_err().code(),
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
