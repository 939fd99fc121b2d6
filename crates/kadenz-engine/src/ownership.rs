//! Whose an object is, and how one becomes ours.

use std::fmt;

use kadenz_api::names::{self, annotation, label};
use kadenz_api::{Instance, ObjectId, Sharing, User, build, reason};
use kadenz_object as object;
use kadenz_object::guard::RELEASE_NAME;
use kadenz_object::{
    Observed, Target, fields, is_data, is_namespace, is_namespace_or_crd, owner_references,
};
use serde_json::{Value, json};

use crate::pass::{Flow, Pass, Stop};
use crate::{Fault, Write};

#[derive(Debug, PartialEq)]
pub(crate) enum Owner {
    /// This Instance, or an earlier one of its name.
    Us,
    /// KUDO or Helm made it for this Instance, or a workload of ours did.
    Inherited,
    /// Another Instance. Its namespace is empty where KUDO's label does not tell it.
    Instance(ObjectId),
    /// Something else, in words.
    Foreign(String),
}

impl Owner {
    pub fn is_ours(&self) -> bool {
        matches!(self, Self::Us | Self::Inherited)
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Us | Self::Inherited => out.write_str("this Instance"),
            Self::Instance(other) => write!(out, "{other:#}"),
            Self::Foreign(words) => out.write_str(words),
        }
    }
}

pub(crate) fn reference_to(instance: &Instance) -> Value {
    let (name, uid) = (instance.name(), instance.metadata.uid.as_deref().unwrap_or_default());
    json!({"apiVersion": names::API_VERSION, "kind": "Instance", "name": name, "uid": uid})
}

impl Pass<'_> {
    pub(crate) fn owner_mark(&self) -> String {
        format!("{}/{}/{}", self.namespace(), self.name(), self.uid())
    }

    pub(crate) fn owner_reference(&self, controller: bool) -> Value {
        let mut reference = reference_to(self.instance);
        if controller {
            reference["controller"] = true.into();
        }
        reference
    }

    pub(crate) fn is_our_reference(&self, reference: &Value) -> bool {
        reference["kind"] == "Instance" && reference["name"] == self.name()
    }

    /// The object's owner references without ours, if it has ours.
    pub(crate) fn references_without_ours(&self, live: &Value) -> Option<Vec<Value>> {
        let references = owner_references(live);
        let others: Vec<_> =
            references.iter().filter(|it| !self.is_our_reference(it)).cloned().collect();
        (others.len() < references.len()).then_some(others)
    }

    /// Whether garbage collection may take the object when the Instance goes.
    pub(crate) fn may_be_collected(&self, id: &ObjectId, object: &Value) -> bool {
        id.namespace == self.namespace() && !is_data(id) && !object::is_kept(object)
    }

    pub(crate) fn owner(&self, id: &ObjectId, live: &Observed) -> Owner {
        if let Some((owner, _uid)) =
            live.annotation(annotation::OWNER).and_then(|it| it.rsplit_once('/'))
        {
            let (namespace, name) = owner.split_once('/').unwrap_or(("", owner));
            // What a restore brought along to a new namespace still names the old one.
            let mut homes = self.status.restored_from.iter().map(|former| &former.namespace);
            let came_along =
                id.namespace == self.namespace() && homes.any(|home| home == namespace);
            let namespace = if came_along { self.namespace() } else { namespace };
            let other = ObjectId::instance(namespace, name);
            return if other == self.id() { Owner::Us } else { Owner::Instance(other) };
        }
        let near = id.namespace.is_empty() || id.namespace == self.namespace();
        let references = owner_references(&live.value);
        let by_kudo = object::label(&live.value, label::HERITAGE) == Some("kudo");
        match object::label(&live.value, label::INSTANCE).filter(|_| by_kudo) {
            Some(name) if name == self.name() && near => return Owner::Inherited,
            Some(name) => return Owner::Instance(ObjectId::instance("", name)),
            None if near && references.iter().any(|it| self.is_our_reference(it)) => {
                return Owner::Inherited;
            }
            None => {}
        }
        if self.is_from_our_helm_release(&live.value) {
            return Owner::Inherited;
        }
        Owner::Foreign(match (live.annotation(RELEASE_NAME), references.first()) {
            (Some(release), _) => format!("Helm release {release}"),
            (_, Some(it)) => format!("{} {}", object::text(it, "/kind"), object::text(it, "/name")),
            _ => "no Instance".into(),
        })
    }

    /// Refuses an object that is someone else's, unless the request takes it over. Gives the parts
    /// of our tree that had it, if it is handed over.
    pub(crate) fn check_owner(
        &mut self,
        id: &ObjectId,
        live: &Observed,
    ) -> Flow<Option<Vec<ObjectId>>> {
        let (owner, takes_over) = (self.owner(id, live), self.flags().take_over);
        match &owner {
            Owner::Us | Owner::Inherited => return Ok(None),
            _ if is_namespace(id) => return Ok(None),
            Owner::Instance(_) if is_namespace_or_crd(id) => return Ok(None),
            Owner::Instance(other) => {
                match self.holder(other, id)?.map(|holder| self.take_from(holder, id, live)) {
                    Some(Ok(earlier)) => return Ok(Some(earlier)),
                    Some(Err(fault)) if !takes_over => return Err(fault.into()),
                    _ => {}
                }
            }
            Owner::Foreign(_) => {}
        }
        if takes_over {
            return Ok(None);
        }
        let message = format!("cannot apply {id:#}: it already exists, and belongs to {owner}");
        Err(Fault::new(reason::CONFLICT, message)
            .hint("use another name, or pass --take-over to make it ours")
            .into())
    }

    /// Moves the fields that an earlier installer set to our field manager, together with `changes`
    /// to the metadata. Gives the object if that took a write.
    pub(crate) fn adopt(&mut self, target: &Target, mut changes: Value) -> Flow {
        let Some(live) = self.glance(target)? else { return Ok(()) };
        if let Some(managers) = fields::take_over_managers(&live.value) {
            changes["managedFields"] = managers;
        }
        if changes.as_object().is_none_or(serde_json::Map::is_empty) || self.rehearsing() {
            return Ok(());
        }
        self.patch_metadata(target, &live, changes, "adopt")
    }

    /// Changes the metadata of exactly the version of the object that was seen.
    pub(crate) fn patch_metadata(
        &mut self,
        target: &Target,
        live: &Observed,
        mut changes: Value,
        verb: &str,
    ) -> Flow {
        changes["resourceVersion"] = live.resource_version().into();
        let write = Write::Patch { target: target.clone(), patch: json!({"metadata": changes}) };
        self.perform(format_args!("{verb} {:#}", target.id), live.uid(), write).map(drop)
    }

    pub(crate) fn user(&self) -> User {
        build!(User { namespace: self.namespace(), name: self.name(), uid: self.uid() })
    }

    pub(crate) fn is_us(&self, user: &User) -> bool {
        user.namespace == self.namespace() && user.name == self.name()
    }

    /// Whether this Instance had `uid` before a restore.
    pub(crate) fn was_ours(&self, uid: &str) -> bool {
        uid != self.uid() && self.status.restored_from.iter().any(|former| former.uid == uid)
    }

    /// The users other than us that still exist. One that we may not read is taken to exist.
    pub(crate) fn other_users(&mut self, sharing: &Sharing) -> Flow<Vec<User>> {
        let others: Vec<_> = sharing.users.iter().filter(|user| !self.is_us(user)).collect();
        let living = crate::pass::all(others.into_iter().map(|user| {
            match self.other(&user.namespace, &user.name, true) {
                Ok(found) => {
                    Ok(found.filter(|it| it.may_have_had(&user.uid)).map(|_| user.clone()))
                }
                Err(Stop::Retry(_)) => Ok(Some(user.clone())),
                Err(stop) => Err(stop),
            }
        }))?;
        Ok(living.into_iter().flatten().collect())
    }

    /// The users of a Namespace or CRD. One that no Instance made outlives them, unless it is taken
    /// over, or `--create-namespace` made it.
    pub(crate) fn foundation_users(&self, id: &ObjectId, live: Option<&Observed>) -> Sharing {
        let Some(live) = live else { return Sharing::default() };
        match live.annotation(annotation::USERS) {
            Some(users) => Sharing::parse(Some(users)),
            None => {
                let made = self.owner(id, live).is_ours()
                    || live.annotation("created-by") == Some("kudo-cli");
                let taken = self.flags().take_over && self.inventory.contains_key(id);
                build!(Sharing { standalone: !made && !taken })
            }
        }
    }
}
