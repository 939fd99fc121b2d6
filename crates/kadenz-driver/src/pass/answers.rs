//! Answering the engine's queries, each under the right identity.
//!
//! An Instance that names an account reads and writes as that account. The driver's own identity
//! serves only for the Instance itself, its state, and the OperatorVersions of its namespace.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use kadenz_api::{ObjectId, names};
use kadenz_cluster::cache::{Access, Reader};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::exec::{self, Container};
use kadenz_cluster::store::{self, Owner};
use kadenz_cluster::{Error, Result, contents, discovery, objects, schema};
use kadenz_engine::{Answer, Mode, Query, helm_record_selector};
use kadenz_object as object;
use kadenz_object::{Observed, Target};

use super::renders::{self, Renders};
use crate::driver::Driver;
use crate::footprint::Footprint;
use crate::observer::Observation;

/// A server that answers 5xx for one kind may do so for long, and the status must say that. A
/// rehearsal has no status, and no second try.
fn is_hopeless(error: &Error, mode: Mode) -> bool {
    let is_silent = error.is_transient() && (error.code() == 0 || mode == Mode::Rehearsal);
    is_silent || error.is_fenced() || error.code() == 401
}

/// What is known of an Instance's key.
enum Key {
    Kept(Arc<Vec<u8>>),
    /// It had none until this pass kept this one.
    Minted(Arc<Vec<u8>>),
    /// It has none, and this one stands in.
    Fresh(Arc<Vec<u8>>),
}

/// The means of one reconciliation.
pub(crate) struct Clients<'a> {
    pub driver: &'a Driver,
    reader: &'a Reader,
    /// The Instance that is reconciled.
    pub owner: Owner,
    /// The driver's identity.
    pub own: Connection,
    account: Option<Connection>,
    keys: tokio::sync::Mutex<HashMap<Owner, Key>>,
    pub renders: Mutex<Renders>,
    pub footprint: Option<&'a Footprint>,
    /// Generated values are kept under its key, and a new key would make them all anew.
    pub needs_key: bool,
    /// No spec of it has been accepted yet, so it is unlikely to have a key.
    pub is_first_run: bool,
}

impl<'a> Clients<'a> {
    pub fn new(
        driver: &'a Driver,
        reader: &'a Reader,
        owner: Owner,
        own: Connection,
        account: Option<Connection>,
    ) -> Self {
        Self {
            driver,
            reader,
            owner,
            own,
            account,
            keys: Default::default(),
            renders: Mutex::default(),
            footprint: None,
            needs_key: false,
            is_first_run: false,
        }
    }

    /// Takes what earlier passes found.
    pub(super) fn recall(&mut self, key: Option<Arc<Vec<u8>>>, renders: Renders) {
        self.keys.get_mut().extend(key.map(|key| (self.owner.clone(), Key::Kept(key))));
        self.renders = Mutex::new(renders);
    }

    pub(super) async fn own_key(&self) -> Option<Arc<Vec<u8>>> {
        match self.keys.lock().await.get(&self.owner)? {
            Key::Kept(key) | Key::Minted(key) => Some(Arc::clone(key)),
            Key::Fresh(_) => None,
        }
    }

    /// Whether the key is younger than this pass, so that no earlier state can be named by it.
    pub(super) async fn has_new_key(&self, owner: &Owner) -> bool {
        matches!(self.keys.lock().await.get(owner), Some(Key::Minted(_) | Key::Fresh(_)))
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::instance(&self.owner.namespace, &self.owner.instance)
    }

    fn access(&self) -> Access<'_> {
        self.account.as_ref().map_or(Access::Shared(&self.own), Access::Tenant)
    }

    /// The identity of the Instance's work.
    pub fn actor(&self) -> &Connection {
        self.access().connection()
    }

    fn access_if(&self, is_own: bool) -> Access<'_> {
        if is_own { Access::Shared(&self.own) } else { self.access() }
    }

    /// As whom, and for whom, the state of an Instance is kept.
    pub fn keeper(&self, namespace: &str, instance: &str) -> (&Connection, Owner) {
        if self.owner.namespace == namespace && self.owner.instance == instance {
            (&self.own, self.owner.clone())
        } else {
            (self.actor(), Owner::named(namespace, instance))
        }
    }

    /// Of the objects that these queries ask for, those that a list shows not to exist.
    pub async fn absent_among(&self, queries: &[Query]) -> HashSet<ObjectId> {
        let targets = queries.iter().filter_map(|query| match query {
            Query::Object(target) => Some(target),
            _ => None,
        });
        let targets: Vec<_> = targets.collect();
        self.reader.absent_among(self.access(), &targets).await
    }

    /// An error is something that no decision could get round, such as a server that is down.
    pub async fn answer(&self, query: Query) -> Result<Answer> {
        match self.find(&query).await {
            Err(error) if is_hopeless(&error, self.driver.mode) => Err(error),
            Err(error) => {
                self.driver.observer.observe(Observation::ReadFailed);
                Ok(Answer::Failed(error.into()))
            }
            Ok(answer) => Ok(answer),
        }
    }

    async fn find(&self, query: &Query) -> Result<Answer> {
        let (reader, access, actor) = (self.reader, self.access(), self.actor());
        Ok(match query {
            Query::OperatorVersion { namespace, name } => {
                let access = self.access_if(*namespace == self.owner.namespace);
                Answer::OperatorVersion(
                    self.driver.versions.get(reader, access, namespace, name).await?,
                )
            }
            // Every user may read discovery, and its cache is shared.
            Query::Kind { api_version, kind } => {
                Answer::Kind(discovery::exact(&self.own, api_version, kind).await?.map(Into::into))
            }
            Query::NamedKind(name) => {
                Answer::Kind(discovery::named(&self.own, name).await?.map(Into::into))
            }
            Query::StatusSchema { api_version, kind } => {
                Answer::StatusSchema(schema::of_status(actor, api_version, kind).await?)
            }
            Query::Object(target) => Answer::Object(reader.object(access, target).await?),
            Query::Content(target) => Answer::Object(self.whole(target, true).await?),
            Query::Fresh(target) => Answer::Object(self.whole(target, false).await?),
            Query::Departed(id) => Answer::Object(reader.departed(access, id).await?),
            Query::NamespaceTerminating(namespace) => {
                Answer::Flag(self.is_terminating(namespace).await?)
            }
            Query::Instance { namespace, name, sure } => {
                let id = ObjectId::instance(namespace, name);
                Answer::Instance(
                    reader.instance(self.access_if(id == self.id()), &id, *sure).await?,
                )
            }
            Query::Inventory { namespace, secret } => {
                let rest = secret.strip_prefix(&names::state_secret(&self.owner.instance, ""));
                let is_own = *namespace == self.owner.namespace
                    && rest.is_some_and(|rest| !rest.contains('.'));
                Answer::Inventory(
                    store::read_inventory(self.access_if(is_own).connection(), namespace, secret)
                        .await?
                        .into(),
                )
            }
            Query::List { api_version, kind, namespace } => Answer::Objects(
                objects::list(actor, api_version, kind, namespace, "").await?.into(),
            ),
            Query::Contents(holder) => Answer::Contents(contents::of(actor, holder).await?.into()),
            Query::Checkpoint { namespace, instance } => {
                let (connection, owner) = self.keeper(namespace, instance);
                Answer::Checkpoint(
                    crate::state::read_checkpoint(connection, &owner).await?.map(Arc::new),
                )
            }
            Query::Revision { namespace, instance, revision } => {
                let record = crate::read_revision(&self.own, namespace, instance, *revision);
                Answer::Revision(record.await?.map(Arc::new))
            }
            Query::HelmRecords { namespace, release } => {
                let selector = helm_record_selector(release);
                Answer::Objects(
                    objects::list(actor, "v1", "Secret", namespace, &selector).await?.into(),
                )
            }
            Query::Key { namespace, instance, store } => {
                Answer::Bytes(self.key(namespace, instance, *store).await?)
            }
            Query::Render(job) => Answer::Rendered(Box::pin(renders::answer(self, job)).await?),
            Query::File { namespace, pod, container, path, limit } => {
                let container = Container { namespace, pod, name: container };
                Answer::File(
                    Box::pin(exec::read_file(actor, container, path, *limit)).await?.map(Arc::new),
                )
            }
        })
    }

    async fn whole(&self, target: &Target, watched: bool) -> Result<Option<Arc<Observed>>> {
        let id = &target.id;
        let may_be_state = id.is("", "Secret")
            && id.namespace == self.owner.namespace
            && self.owner.may_name(&id.name);
        if may_be_state && self.account.is_some() {
            let secret = self.whole_as(Access::Shared(&self.own), target, watched).await?;
            if secret.as_ref().is_none_or(|secret| self.owner.holds(&secret.value)) {
                return Ok(secret);
            }
        }
        self.whole_as(self.access(), target, watched).await
    }

    async fn whole_as(
        &self,
        access: Access<'_>,
        target: &Target,
        watched: bool,
    ) -> Result<Option<Arc<Observed>>> {
        if watched {
            return self.reader.content(access, target).await;
        }
        Ok(objects::get(access.connection(), target)
            .await?
            .map(|object| Arc::new(Observed::whole(object))))
    }

    /// The account's rights go with its namespace, so this is asked as the driver.
    async fn is_terminating(&self, namespace: &str) -> Result<bool> {
        match objects::get_metadata(&self.own, &Target::core("Namespace", "", namespace)).await {
            Ok(found) => {
                Ok(found
                    .is_none_or(|it| !object::text(&it, "/metadata/deletionTimestamp").is_empty()))
            }
            Err(error) if error.is_forbidden() => Ok(false),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn key(
        &self,
        namespace: &str,
        instance: &str,
        keep: bool,
    ) -> Result<Arc<Vec<u8>>> {
        let (connection, owner) = self.keeper(namespace, instance);
        let mut keys = self.keys.lock().await;
        let known = match keys.remove(&owner) {
            Some(known) => known,
            // If it has one after all, the attempt to keep another gives that.
            None if keep && self.is_first_run && owner == self.owner => {
                Key::Fresh(store::new_key()?.into())
            }
            None => match store::read_key(connection, &owner).await? {
                Some(key) => Key::Kept(key.into()),
                None if self.needs_key && owner == self.owner => {
                    let name = names::state_secret(instance, "key");
                    let message = format!(
                        "the Secret {name} is missing, and without it generated values would change"
                    );
                    return Err(Error::refusal(message)
                        .hint("restore the Instance's Secrets from a backup"));
                }
                None => Key::Fresh(store::new_key()?.into()),
            },
        };
        let known = match known {
            Key::Fresh(key) if keep => {
                let kept = match store::keep_key(connection, &owner, &key).await {
                    // A full quota refuses a Secret before the server sees that it exists.
                    Err(error) if error.is_forbidden() => {
                        store::read_key(connection, &owner).await?.ok_or(error)?
                    }
                    kept => kept?,
                };
                if kept == *key { Key::Minted(key) } else { Key::Kept(kept.into()) }
            }
            known => known,
        };
        let (Key::Kept(key) | Key::Minted(key) | Key::Fresh(key)) =
            keys.entry(owner).or_insert(known);
        Ok(Arc::clone(key))
    }
}
