//! What a session may drive, and the locks under which it does.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::cache::Reader;
use kadenz_cluster::lease::{Controller, Held};
use kadenz_cluster::{Result, lock};

use super::members::Members;
use crate::driver::{Admission, Driver, Host};

pub(super) enum Lock {
    Wanted,
    /// Another process holds it, and drives that tree meanwhile.
    Contended,
    Held(Held),
    /// The namespace is being deleted, and takes no Lease. Its Instances must still be able to go.
    Impossible,
}

impl Lock {
    pub fn is_lost(&self) -> bool {
        matches!(self, Self::Held(held) if held.is_lost())
    }
}

/// Admits the members of a session's tree that no controller serves.
pub(super) struct SessionHost {
    pub may_write: bool,
    pub members: Mutex<Members>,
    /// Those that were live when the session began, and still are.
    pub controllers: Mutex<Vec<Controller>>,
    /// By the Instance at the top of each tree.
    pub locks: Mutex<HashMap<ObjectId, Lock>>,
}

impl SessionHost {
    pub fn controller_of(&self, instance: &Instance) -> Option<String> {
        let controllers = lock(&self.controllers);
        controllers.iter().find(|it| it.share().has(instance)).map(|it| it.holder.clone())
    }

    pub fn lock_root(&self, driver: &Driver, instance: &Instance) -> ObjectId {
        driver.lock_root(instance, |ancestor| self.controller_of(ancestor).is_none())
    }
}

impl Host for SessionHost {
    async fn admit(&self, driver: &Driver, instance: &Instance, _: &Reader) -> Result<Admission> {
        if !self.may_write
            || self.controller_of(instance).is_some()
            || !lock(&self.members).includes(instance)
            || driver.footprint_of(instance).is_some_and(|footprint| footprint.check().is_err())
        {
            return Ok(Admission::Leave);
        }
        let root = self.lock_root(driver, instance);
        Ok(match lock(&self.locks).get(&root) {
            // The first write meets a shut gate, and that is what makes the session take the lock.
            None => Admission::Drive(Arc::new(|| false)),
            Some(Lock::Wanted | Lock::Contended) => Admission::Leave,
            Some(Lock::Held(held)) => Admission::Drive(held.gate()),
            Some(Lock::Impossible) => Admission::Drive(Arc::new(|| true)),
        })
    }
}
