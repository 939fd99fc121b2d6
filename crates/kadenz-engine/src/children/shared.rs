//! A child that several parents use.
//!
//! A user acts on it only when its own wish differs from what it last recorded there. So users
//! cannot take turns undoing each other, and an explicit update of the Instance stands.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use kadenz_api::names::annotation;
use kadenz_api::{Instance, Policy, Request, Sharing, User, build, reason};
use kadenz_object::{PublishedVersion, hash};
use kadenz_render::version::{self, Range};

use super::wanted::{self, Wanted};
use super::{Parent, change, policy};
use crate::fault::Fault;
use crate::ownership;
use crate::pass::{Reads, RunMark, Subject};
use crate::resolve::{self, missing_version};
use crate::stop::Flow;

/// Whether a user's `range` admits a version. A range may be the very text of one that is not semver.
fn admits(range: &str, text: &str) -> bool {
    let admits =
        |part: &str| part.trim() == text || Range::parse(part).is_ok_and(|part| part.matches(text));
    range.trim() == "*" || range.split("||").any(admits)
}

fn names(users: &[&User]) -> String {
    users
        .iter()
        .map(|user| format!("{}/{}", user.namespace, user.name))
        .collect::<Vec<_>>()
        .join(", ")
}

pub(super) fn set_sharing(child: &mut Instance, sharing: &Sharing) {
    child
        .metadata
        .annotations
        .get_or_insert_default()
        .insert(annotation::USERS.into(), sharing.to_annotation());
}

/// Makes us the one user of a child that is about to be created.
pub(super) fn share_new(subject: &Subject, child: &mut Instance, user: User) {
    child.spec.request = request_for_shared(subject);
    set_sharing(child, &build!(Sharing { users: vec![user] }));
}

/// A shared Instance is a tree of its own, with its own pruning and its own passwords.
fn request_for_shared(subject: &Subject) -> Request {
    let mut request = wanted::inherited_request(subject);
    (request.hold_prune, request.regenerate) = Default::default();
    request
}

pub(super) fn as_user(subject: &Subject, reads: &Reads, wanted: &Wanted) -> Flow<User> {
    let mut values = BTreeMap::new();
    for (name, text) in &wanted.values.texts {
        let secret = wanted.values.secret.contains(name)
            || wanted.version.spec.parameter(name).is_some_and(|it| it.secret);
        let text = match text {
            _ if secret => hash::short(Some(&reads.key()?), text),
            // An annotation is small.
            long if long.len() > 64 => hash::short(None, long),
            short => short.clone(),
        };
        values.insert(name.clone(), text);
    }
    let mut user = subject.user();
    user.asked = hash::short(
        None,
        &(&wanted.version.spec.digest, &wanted.version.spec.version, &wanted.patches),
    );
    if wanted.policy != Policy::default() {
        user.asked = hash::short(None, &(&user.asked, &wanted.policy));
    }
    (user.range, user.values) = (wanted.range.clone(), values);
    Ok(user)
}

/// Whether the shared Instance moves to the version that we resolved.
fn should_move(
    subject: &Subject,
    wanted: &Wanted,
    running: &PublishedVersion,
    is_user: bool,
    others: &Sharing,
) -> Result<bool, Fault> {
    let (has, wants) = (&running.spec.version, &wanted.version.spec.version);
    let order = version::parse(wants).cmp(&version::parse(has));
    let objectors: Vec<_> =
        others.users.iter().filter(|user| !admits(&user.range, wants)).collect();
    let alone = others.users.is_empty() && !others.standalone;
    let may_move = match order {
        Ordering::Greater => !others.standalone && objectors.is_empty(),
        Ordering::Equal => alone,
        Ordering::Less if subject.flags().rollback_to != 0 => return Ok(false),
        Ordering::Less => alone,
    };
    if admits(&wanted.range, has) {
        return Ok(may_move && (is_user || alone) && order != Ordering::Less);
    }
    if may_move {
        return Ok(true);
    }
    let needs = objectors.iter().map(|user| format!("{} needs {}", names(&[user]), user.range));
    let obstacle = match needs.collect::<Vec<_>>().join(", ") {
        needs if !needs.is_empty() => needs,
        _ if others.standalone => "it was installed on its own".into(),
        _ => "it is never downgraded while others use it".into(),
    };
    let message = format!(
        "{} needs {} {}, but shared {:#} runs {has}, and {obstacle}",
        subject.name(),
        running.spec.operator.name,
        wanted.range,
        wanted.record.id()
    );
    Err(Fault::new(reason::CONFLICT, message)
        .hint("choose ranges that overlap, or give one user its own instanceName"))
}

impl Parent<'_, '_> {
    /// Gives the child once it lists us as a user, and has what we ask of it.
    pub(super) fn ensure_shared(
        &mut self,
        wanted: &Wanted,
        live: Arc<Instance>,
    ) -> Flow<Arc<Instance>> {
        let (id, user) = (wanted.record.id(), as_user(self.subject, self.reads, wanted)?);
        if let Some((namespace, name)) = live.parent() {
            self.children.remove(&id);
            let fault = Fault::new(
                reason::CONFLICT,
                format!(
                    "{id:#} cannot be shared: it is a private child of Instance {namespace}/{name}"
                ),
            );
            return Err(fault.hint("give the shared dependency another instanceName").into());
        }
        let mut sharing = Sharing::of(&live);
        let mut child = Instance::clone(&live);
        // A restore gives us a new UID, and is no new wish.
        let is_restored = |it: &&mut User| self.subject.is_us(it) && self.subject.was_ours(&it.uid);
        if let Some(former) = sharing.users.iter_mut().find(is_restored) {
            former.uid = self.subject.uid().into();
            set_sharing(&mut child, &sharing);
        }
        let recorded = sharing.users.iter().find(|other| self.subject.is_us(other)).cloned();
        if recorded.as_ref() != Some(&user) {
            sharing.users = ownership::other_users(self.subject, self.reads, &sharing)?;
            self.negotiate(wanted, &user, recorded.as_ref(), &sharing, &mut child)?;
            if child.spec != live.spec {
                child.spec.request = request_for_shared(self.subject);
                self.children.begin_waiting(self.subject, &id);
            }
            sharing.users.push(user);
            set_sharing(&mut child, &sharing);
        } else if self.subject.flags().retry {
            // Once for each request, or two users would retry it in turn for ever. It counts only
            // once the child shows it, since the write may fail.
            let request = self.subject.flags().id;
            let mark = RunMark::Retried { child: &id, request: &request };
            if self.subject.run().is_some() && !self.subject.has_mark(mark) {
                if live.spec.request.id == request {
                    self.subject.add_mark(mark);
                } else if live.stalled().is_some() {
                    child.spec.request = build!(Request { id: request, retry: true });
                }
            }
        }
        change::change_child(self.writes, &live, &child).map(|()| live)
    }

    /// Changes `child` as far as the other users allow, or explains why it will not do.
    fn negotiate(
        &mut self,
        wanted: &Wanted,
        user: &User,
        recorded: Option<&User>,
        others: &Sharing,
        child: &mut Instance,
    ) -> Flow {
        let id = wanted.record.id();
        let (namespace, name) = child.version_key();
        let running = self
            .reads
            .operator_version(namespace, name)?
            .ok_or_else(|| missing_version(namespace, name))?;
        let (theirs, ours) = (&running.spec.operator.name, &wanted.version.spec.operator.name);
        if theirs != ours {
            let fault = Fault::new(reason::CONFLICT, format!("{id:#} runs {theirs}, not {ours}"));
            return Err(fault.hint("give the shared dependency another instanceName").into());
        }
        let moves = should_move(self.subject, wanted, &running, recorded.is_some(), others)?;
        if others.users.is_empty() && !others.standalone {
            let version = if moves { wanted.version.clone() } else { running };
            let wanted = Wanted { version, ..wanted.clone() };
            return self.fill_spec(&wanted, &mut child.spec);
        }
        let set = resolve::values_of(self.reads, self.findings, child, &running.spec)?;
        let is_new = |name: &String| {
            recorded.is_none_or(|old| old.values.get(name) != user.values.get(name))
        };
        for (name, text) in wanted.values.texts.iter().filter(|(name, _)| is_new(name)) {
            let current = set
                .texts
                .get(name)
                .or(running.spec.parameter(name).and_then(|it| it.default.as_ref()));
            if current.map_or("", String::as_str) != text {
                let askers: Vec<_> =
                    others.users.iter().filter(|other| other.values.contains_key(name)).collect();
                let whose = if askers.is_empty() {
                    String::new()
                } else {
                    format!(", which {} asked for", names(&askers))
                };
                let hidden = set.secret.contains(name) || user.values.get(name) != Some(text);
                let (has, wants) = if hidden {
                    ("one value".into(), "another".into())
                } else {
                    (format!("{:?}", current.map_or("", String::as_str)), format!("{text:?}"))
                };
                let message = format!(
                    "shared {id:#} has {has} for {name}{whose}, but {} asks for {wants}",
                    self.subject.name()
                );
                let hint = format!(
                    "ask for the same value, or change it for all with `kadenz update --instance {} -n {}`",
                    id.name, id.namespace
                );
                return Err(Fault::new(reason::CONFLICT, message).hint(hint).into());
            }
        }
        if !wanted.patches.is_empty() && wanted.patches != child.spec.patches {
            let fault = Fault::new(
                reason::CONFLICT,
                format!("shared {id:#} has other patches than {} asks for", self.subject.name()),
            );
            return Err(fault.hint("give every user the same patches").into());
        }
        policy::add(&mut child.spec.policy, &wanted.policy);
        if moves {
            child.spec.operator_version = wanted::publish_for(
                self.subject,
                self.reads,
                self.writes,
                &wanted.version,
                &id.namespace,
                &child.spec.operator_version,
            )?;
        }
        Ok(())
    }
}
