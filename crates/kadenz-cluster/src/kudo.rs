//! Finding what is left of a KUDO installation.
//!
//! KUDO's manager and kadenz must never drive the same Instances, and KUDO's webhook refuses every
//! write to an Instance once its manager is gone. This module only reads.

use std::fmt;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::apps::v1::StatefulSet;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use crate::connect::Connection;

const MANAGER: &str = "kudo-controller-manager";
const WEBHOOK: &str = "kudo-manager-instance-admission-webhook-config";

/// A part of KUDO that is still in the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Component {
    /// Such as `StatefulSet kudo-system/kudo-controller-manager`.
    pub what: String,
    /// The command that removes it, and nothing else.
    pub command: String,
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)
    }
}

/// KUDO's manager, in any namespace, and its webhook, in the order in which to remove them.
///
/// # Errors
/// Any failed request. A forbidden one proves nothing, so it is an error too.
pub async fn remains(connection: &Connection) -> kube::Result<Vec<Component>> {
    let managers = Api::<StatefulSet>::all(connection.client.clone());
    let webhooks = Api::<MutatingWebhookConfiguration>::all(connection.client.clone());
    let by_name = ListParams::default().fields(&format!("metadata.name={MANAGER}"));
    let (managers, webhook) =
        tokio::try_join!(managers.list_metadata(&by_name), webhooks.get_metadata_opt(WEBHOOK))?;

    let managers = managers.into_iter().map(|manager| {
        let namespace = manager.namespace().unwrap_or_default();
        Component {
            what: format!("StatefulSet {namespace}/{MANAGER}"),
            command: format!(
                "kubectl delete statefulset {MANAGER} -n {namespace} --cascade=foreground"
            ),
        }
    });
    let webhook = webhook.map(|_| Component {
        what: format!("MutatingWebhookConfiguration {WEBHOOK}"),
        command: format!("kubectl delete mutatingwebhookconfiguration {WEBHOOK}"),
    });
    Ok(managers.chain(webhook).collect())
}
