//! Whose an object is, and how one becomes ours.

use std::fmt;

use kadenz_api::names::{annotation, label};
use kadenz_api::{ObjectId, Sharing, User, build};
use kadenz_object::guard::{RELEASE_NAME, RELEASE_NAMESPACE};
use kadenz_object::{self as object, Observed, Target, fields, hooks, owner_references};
use serde_json::Value;

use crate::action_id::Purpose;
use crate::pass::{Inventory, Reads, Subject, Writes};
use crate::stop::{Flow, Stop, all};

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

pub(crate) fn owner(subject: &Subject, id: &ObjectId, live: &Observed) -> Owner {
    if let Some((owner, _uid)) =
        live.annotation(annotation::OWNER).and_then(|it| it.rsplit_once('/'))
    {
        let (namespace, name) = owner.split_once('/').unwrap_or(("", owner));
        // What a restore brought along to a new namespace still names the old one.
        let mut homes = subject.status().restored_from.iter().map(|former| &former.namespace);
        let came_along = id.namespace == subject.namespace() && homes.any(|home| home == namespace);
        let namespace = if came_along { subject.namespace() } else { namespace };
        let other = ObjectId::instance(namespace, name);
        return if other == subject.id() { Owner::Us } else { Owner::Instance(other) };
    }
    let near = id.namespace.is_empty() || id.namespace == subject.namespace();
    let references = owner_references(&live.value);
    let by_kudo = object::label(&live.value, label::HERITAGE) == Some("kudo");
    match object::label(&live.value, label::INSTANCE).filter(|_| by_kudo) {
        Some(name) if name == subject.name() && near => return Owner::Inherited,
        Some(name) => return Owner::Instance(ObjectId::instance("", name)),
        None if near && references.iter().any(|it| subject.is_our_reference(it)) => {
            return Owner::Inherited;
        }
        None => {}
    }
    if is_from_our_helm_release(subject, &live.value) {
        return Owner::Inherited;
    }
    Owner::Foreign(match (live.annotation(RELEASE_NAME), references.first()) {
        (Some(release), _) => format!("Helm release {release}"),
        (_, Some(it)) => format!("{} {}", object::text(it, "/kind"), object::text(it, "/name")),
        _ => "no Instance".into(),
    })
}

/// Moves the fields that an earlier installer set to our field manager, together with `changes`
/// to the metadata.
pub(crate) fn adopt(
    subject: &Subject,
    reads: &Reads,
    writes: &mut Writes,
    target: &Target,
    mut changes: Value,
) -> Flow {
    let Some(live) = reads.fresh(target)? else { return Ok(()) };
    if let Some(managers) = fields::take_over_managers(&live.value) {
        changes["managedFields"] = managers;
    }
    if changes.as_object().is_none_or(serde_json::Map::is_empty)
        || !subject.driver().writes_to_server
    {
        return Ok(());
    }
    writes.patch_metadata(target, &live, changes, Purpose::Adopt)
}

/// The users other than us that still exist. One that we may not read is taken to exist.
pub(crate) fn other_users(subject: &Subject, reads: &Reads, sharing: &Sharing) -> Flow<Vec<User>> {
    let others: Vec<_> = sharing.users.iter().filter(|user| !subject.is_us(user)).collect();
    let living = all(others.into_iter().map(|user| {
        match reads.instance(&user.namespace, &user.name, true) {
            Ok(found) => Ok(found.filter(|it| it.may_have_had(&user.uid)).map(|_| user.clone())),
            Err(Stop::Retry(_)) => Ok(Some(user.clone())),
            Err(stop) => Err(stop),
        }
    }))?;
    Ok(living.into_iter().flatten().collect())
}

/// The users of a Namespace or CRD. One that no Instance made outlives them, unless it is taken
/// over, or `--create-namespace` made it.
pub(crate) fn users_of(
    subject: &Subject,
    inventory: &Inventory,
    id: &ObjectId,
    live: Option<&Observed>,
) -> Sharing {
    let Some(live) = live else { return Sharing::default() };
    match live.annotation(annotation::USERS) {
        Some(users) => Sharing::parse(Some(users)),
        None => {
            let made = owner(subject, id, live).is_ours()
                || live.annotation("created-by") == Some("kudo-cli");
            let taken = subject.flags().take_over && inventory.contains(id);
            build!(Sharing { standalone: !made && !taken })
        }
    }
}

/// Takes our marks off an object that stays. `--orphan` needs no right to do so, since it
/// ends by having the server take the owner references off.
pub(crate) fn let_go(
    subject: &Subject,
    writes: &mut Writes,
    target: &Target,
    live: &Observed,
    changes: Value,
) -> Flow {
    match writes.patch_metadata(target, live, changes, Purpose::LetGo) {
        Err(Stop::Retry(_)) if subject.is_orphaning() => Ok(()),
        flow => flow,
    }
}

/// Whether Helm made the object for a release that is now this Instance's.
fn is_from_our_helm_release(subject: &Subject, live: &Value) -> bool {
    let helm = subject.accepted().map(|accepted| &accepted.helm);
    let Some(helm) = helm.filter(|helm| helm.owned) else { return false };
    match object::annotation(live, RELEASE_NAME) {
        Some(release) => {
            release == subject.name()
                && object::annotation(live, RELEASE_NAMESPACE) == Some(subject.namespace())
        }
        None => {
            let id = object::id_of(live);
            hooks::is_hook(live) && helm.helm_hooks.contains(&format!("{}/{}", id.kind, id.name))
        }
    }
}
