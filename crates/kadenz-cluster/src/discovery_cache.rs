//! What a connection remembers of [discovery](crate::discovery) and of [schemas](crate::schema).

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use k8s_openapi::apimachinery::pkg::version::Info;
use kadenz_object::health::StatusSchema;
use tokio::time::Instant;

use crate::resource::Resource;
use crate::{Result, lock};

/// The schema of a kind's status, and when it was read.
type DatedSchema = (Arc<StatusSchema>, Instant);

/// Every user may read all this, so identities share it.
#[derive(Default)]
pub(crate) struct DiscoveryCache {
    /// The server's own version, and when it told it.
    pub server: Mutex<Option<(Instant, Info)>>,
    /// By API version.
    pub versions: Mutex<HashMap<String, Arc<Listing>>>,
    pub everything: Listing,
    /// By API version and kind.
    pub status_schemas: Mutex<HashMap<(String, String), DatedSchema>>,
    /// OpenAPI documents are large, so they are read one at a time.
    pub openapi: tokio::sync::Mutex<()>,
}

/// A list of resources, and when the request for it began.
#[derive(Default)]
pub(crate) struct Listing {
    known: Mutex<Option<(Instant, Arc<Vec<Resource>>)>>,
    fetching: tokio::sync::Mutex<()>,
}

impl Listing {
    /// A list that is no older than this call. Callers that wait together share one request.
    pub async fn fresh(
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

    /// Looks in the known list, and in a fresh one if that lacks it.
    pub async fn find(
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
