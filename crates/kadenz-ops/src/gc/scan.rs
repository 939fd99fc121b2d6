//! Lists the objects that Instances applied, in every kind that the cluster serves.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use kadenz_api::ObjectId;
use kadenz_api::names::label;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::instances;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::core::PartialObjectMeta;
use serde_json::json;

use super::orphans::{ManagedObject, Scan};
use crate::tree::{Found, fetch};
use crate::{Result, paged};

const AT_ONCE: usize = 16;

type Metadata = PartialObjectMeta<DynamicObject>;

struct ServedKind {
    resource: ApiResource,
    namespaced: bool,
}

impl Scan {
    /// Looks at the whole cluster; where that is forbidden, at the connection's namespace.
    pub async fn run(connection: &Connection) -> Result<Self> {
        let mut scan = Self::default();
        let kinds = scan.kinds(connection).await?;

        let lists: Vec<_> = kinds.iter().map(|kind| list(connection, kind)).collect();
        let lists: Vec<_> = stream::iter(lists).buffered(AT_ONCE).collect().await;
        for (kind, (items, is_whole)) in kinds.iter().zip(lists) {
            let ApiResource { group, plural, api_version, kind, .. } = &kind.resource;
            if !is_whole {
                scan.unlisted.insert(format!("{plural}.{group}").trim_end_matches('.').into());
            }
            for item in items {
                let object =
                    json!({"apiVersion": api_version, "kind": kind, "metadata": item.metadata});
                let is_staying = item.metadata.deletion_timestamp.is_none();
                scan.objects.extend(ManagedObject::read(&object).filter(|_| is_staying));
            }
        }

        // Owners are asked for after their objects, so that one made meanwhile is not missed.
        let owners: BTreeSet<_> = scan.objects.iter().flat_map(|it| it.owners.clone()).collect();
        let answers = stream::iter(owners).map(|id| fetch::one(connection, id)).buffered(AT_ONCE);
        let answers: Vec<_> = answers.try_collect().await?;
        let absent = answers.into_iter().filter(|(_, found)| matches!(found, Found::Absent));
        scan.gone.extend(absent.map(|(id, _)| id));

        scan.exclude_restored(connection).await?;
        Ok(scan)
    }

    /// An Instance that was restored under another namespace name is not gone, although its
    /// objects may still name the old one.
    async fn exclude_restored(&mut self, connection: &Connection) -> Result {
        let living = match instances::list(connection, None).await {
            Err(error) if error.is_forbidden() => {
                instances::list(connection, Some(&connection.namespace)).await?
            }
            all => all?,
        };

        for instance in &living {
            let recorded = instance.status.iter().flat_map(|status| &status.restored_from);
            let homes = recorded.map(|former| former.namespace.as_str());
            for home in homes.chain(instance.checkpointed_as().map(|(home, _)| home)) {
                self.gone.remove(&ObjectId::instance(home, instance.name()));
            }
        }
        Ok(())
    }

    /// Each kind that can be listed and deleted, in its most preferred version.
    async fn kinds(&mut self, connection: &Connection) -> Result<Vec<ServedKind>> {
        let client = &connection.client;
        let groups = client.list_api_groups().await?.groups.into_iter();
        let versions = groups.flat_map(|group| group.versions).map(|it| it.group_version);
        let versions: Vec<_> = versions.collect();
        let lists = stream::iter(versions)
            .map(|name| async move { (client.list_api_group_resources(&name).await, name) });
        let mut lists: Vec<_> = lists.buffered(AT_ONCE).collect().await;
        lists.push((Ok(client.list_core_api_resources("v1").await?), "v1".into()));

        let mut kinds = BTreeMap::new();
        for (list, api_version) in lists {
            let Ok(list) = list else {
                self.unlisted.insert(api_version);
                continue;
            };
            let (group, version) = kadenz_object::split_api_version(&api_version);
            for served in list.resources {
                let can = |verb: &str| served.verbs.iter().any(|it| it == verb);
                if can("list") && can("delete") && served.kind != "Event" {
                    let gvk = GroupVersionKind::gvk(group, version, &served.kind);
                    let resource = ApiResource::from_gvk_with_plural(&gvk, &served.name);
                    kinds
                        .entry((gvk.group, gvk.kind))
                        .or_insert(ServedKind { resource, namespaced: served.namespaced });
                }
            }
        }
        Ok(kinds.into_values().collect())
    }
}

/// The objects of a kind, and whether the whole cluster was seen.
async fn list(connection: &Connection, kind: &ServedKind) -> (Vec<Metadata>, bool) {
    let params = ListParams::default().labels(&format!("{}=true", label::MANAGED));
    let client = || connection.client.clone();
    match paged::list(&Api::<Metadata>::all_with(client(), &kind.resource), params.clone()).await {
        Ok(items) => (items, true),
        Err(error) if paged::code(&error) == Some(403) && kind.namespaced => {
            let api =
                Api::<Metadata>::namespaced_with(client(), &connection.namespace, &kind.resource);
            (paged::list(&api, params).await.unwrap_or_default(), false)
        }
        Err(_) => (Vec::new(), false),
    }
}
