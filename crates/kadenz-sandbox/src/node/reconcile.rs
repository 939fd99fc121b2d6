//! The watch loops: read what a decision needs, decide, write.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{LoadBalancerIngress, LoadBalancerStatus, ServiceStatus};
use kadenz_object::{items, text};
use kube::Client;
use kube::api::DynamicObject;
use kube::runtime::controller::{Action, Config, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use serde_json::Value;

use super::api::{self, Kind, Write};
use super::{ADDRESS, pods, storage};

const CONCURRENT_WRITES: u16 = 16;
const RETRY: Duration = Duration::from_millis(500);
/// Keeps an absurd `ready-after` within what the runtime's timers accept.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

pub(super) async fn run(client: Client) {
    tokio::join!(
        control(&client, Kind::Pod, Some((Kind::Claim, "nodeName"))),
        control(&client, Kind::Claim, Some((Kind::StorageClass, "volumeName"))),
        control(&client, Kind::Volume, None),
        control(&client, Kind::Service, None),
    );
}

/// Serves one kind. `waits_for` is another kind whose changes wake the objects that still lack a field of `spec`.
async fn control(client: &Client, kind: Kind, waits_for: Option<(Kind, &'static str)>) {
    let mut controller =
        Controller::new_with(kind.everywhere(client), watcher::Config::default(), kind.resource())
            .with_config(Config::default().concurrency(CONCURRENT_WRITES));
    if let Some((other, field)) = waits_for {
        let store = controller.store();
        let waiting = move |changed: DynamicObject| {
            let namespace = changed.metadata.namespace;
            let objects = store.state().into_iter();
            objects
                .filter(|object| namespace.is_none() || object.metadata.namespace == namespace)
                .filter(|object| object.data["spec"][field].is_null())
                .map(|object| ObjectRef::from_obj_with(object.as_ref(), kind.resource()))
                .collect::<Vec<_>>()
        };
        controller = controller.watches_with(
            other.everywhere(client),
            other.resource(),
            Default::default(),
            waiting,
        );
    }

    let retry = move |object: Arc<DynamicObject>, error: &kube::Error, _| {
        eprintln!("{kind:?} {}: {error}", object.metadata.name.as_deref().unwrap_or_default());
        Action::requeue(RETRY)
    };
    let reconcile = move |object, client| reconcile(kind, object, client);
    controller.run(reconcile, retry, Arc::new(client.clone())).for_each(|_| async {}).await;
}

async fn reconcile(
    kind: Kind,
    object: Arc<DynamicObject>,
    client: Arc<Client>,
) -> Result<Action, kube::Error> {
    let object = &serde_json::to_value(object.as_ref()).map_err(kube::Error::SerdeError)?;
    let mut again = None;
    let writes = match kind {
        Kind::Pod if pods::needs_node(object) => {
            let mut claims = Vec::new();
            for name in pods::claim_names(object) {
                claims.push(
                    api::get(&client, Kind::Claim, text(object, "/metadata/namespace"), &name)
                        .await?,
                );
            }
            pods::schedule(object, &claims, Timestamp::now())
        }
        Kind::Pod => {
            let (write, wait) = pods::advance(object, Timestamp::now());
            again = wait;
            Vec::from_iter(write)
        }
        Kind::Claim if storage::needs_volume(object) => {
            let class =
                api::get(&client, Kind::StorageClass, "", text(object, "/spec/storageClassName"))
                    .await?;
            Vec::from_iter(class.and_then(|class| storage::provision(object, &class)))
        }
        Kind::Claim => storage::expand(object),
        Kind::Volume => Vec::from_iter(storage::reclaim(object)),
        Kind::Service => Vec::from_iter(balance(object)),
        Kind::StorageClass | Kind::Node | Kind::Crd => Vec::new(),
    };

    for write in writes {
        write.send(&client).await?;
    }
    Ok(again.map_or_else(Action::await_change, |wait| Action::requeue(wait.min(LONGEST_WAIT))))
}

fn balance(service: &Value) -> Option<Write> {
    let waits = service["spec"]["type"] == "LoadBalancer"
        && service["metadata"]["annotations"][pods::OUTCOME] != "never-ready"
        && items(service, "/status/loadBalancer/ingress").is_empty();

    let ingress = LoadBalancerIngress { ip: Some(ADDRESS.into()), ..Default::default() };
    let load_balancer = Some(LoadBalancerStatus { ingress: Some(vec![ingress]) });
    let status = ServiceStatus { load_balancer, ..Default::default() };
    waits.then(|| Write::status(Kind::Service, service, &status))
}
