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

use super::{Wanted, policy};
use crate::Fault;
use crate::accept::missing_release;
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass};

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

impl Pass<'_> {
    pub(super) fn ensure_shared(
        &mut self,
        inputs: &Inputs,
        wanted: &Wanted,
        live: Option<Arc<Instance>>,
    ) -> Flow<Arc<Instance>> {
        let (id, user) = (wanted.record.id(), self.as_user(wanted)?);
        let Some(live) = live else {
            let mut child = self.new_child(inputs, wanted)?;
            child.spec.request = self.request_for_shared();
            set_sharing(&mut child, &build!(Sharing { users: vec![user] }));
            return self.create_child(&id, &child);
        };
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
        let is_restored = |it: &&mut User| self.is_us(it) && self.was_ours(&it.uid);
        if let Some(former) = sharing.users.iter_mut().find(is_restored) {
            former.uid = self.uid().into();
            set_sharing(&mut child, &sharing);
        }
        let recorded = sharing.users.iter().find(|other| self.is_us(other)).cloned();
        if recorded.as_ref() != Some(&user) {
            sharing.users = self.other_users(&sharing)?;
            self.negotiate(wanted, &user, recorded.as_ref(), &sharing, &mut child)?;
            if child.spec != live.spec {
                child.spec.request = self.request_for_shared();
                self.child_begins(&id);
            }
            sharing.users.push(user);
            set_sharing(&mut child, &sharing);
        } else if self.flags().retry {
            // Once for each request, or two users would retry it in turn for ever. It counts only
            // once the child shows it, since the write may fail.
            let request = self.flags().id;
            let mark = format!("retried {id:#} {request}");
            match self.status.run.as_mut().filter(|run| !run.done.contains(&mark)) {
                Some(run) if live.spec.request.id == request => run.done.push(mark),
                Some(_) if live.stalled().is_some() => {
                    child.spec.request = build!(Request { id: request, retry: true });
                }
                _ => {}
            }
        }
        self.change_child(&live, &child).map(|()| live)
    }

    /// A shared Instance is a tree of its own, with its own pruning and its own passwords.
    fn request_for_shared(&self) -> Request {
        let mut request = self.inherited_request();
        (request.hold_prune, request.regenerate) = Default::default();
        request
    }

    fn as_user(&mut self, wanted: &Wanted) -> Flow<User> {
        let mut values = BTreeMap::new();
        for (name, text) in &wanted.values.texts {
            let secret = wanted.values.secret.contains(name)
                || wanted.release.spec.parameter(name).is_some_and(|it| it.secret);
            let text = match text {
                _ if secret => hash::short(Some(&self.key()?), text),
                // An annotation is small.
                long if long.len() > 64 => hash::short(None, long),
                short => short.clone(),
            };
            values.insert(name.clone(), text);
        }
        let mut user = self.user();
        user.asked = hash::short(
            None,
            &(&wanted.release.spec.digest, &wanted.release.spec.version, &wanted.patches),
        );
        if wanted.policy != Policy::default() {
            user.asked = hash::short(None, &(&user.asked, &wanted.policy));
        }
        (user.range, user.values) = (wanted.range.clone(), values);
        Ok(user)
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
        let running =
            self.release(namespace, name)?.ok_or_else(|| missing_release(namespace, name))?;
        let (theirs, ours) = (&running.spec.operator.name, &wanted.release.spec.operator.name);
        if theirs != ours {
            let fault = Fault::new(reason::CONFLICT, format!("{id:#} runs {theirs}, not {ours}"));
            return Err(fault.hint("give the shared dependency another instanceName").into());
        }
        let moves = self.should_move(wanted, &running, recorded.is_some(), others)?;
        if others.users.is_empty() && !others.standalone {
            let release = if moves { wanted.release.clone() } else { running };
            let (record, values, patches) =
                (wanted.record.clone(), wanted.values.clone(), wanted.patches.clone());
            let wanted = Wanted {
                record,
                release,
                values,
                patches,
                policy: wanted.policy.clone(),
                range: String::new(),
                timeout: String::new(),
            };
            return self.specify(&wanted, &mut child.spec);
        }
        let set = self.values_of(child, &running.spec)?;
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
                    self.name()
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
                format!("shared {id:#} has other patches than {} asks for", self.name()),
            );
            return Err(fault.hint("give every user the same patches").into());
        }
        policy::add(&mut child.spec.policy, &wanted.policy);
        if moves {
            child.spec.operator_version =
                self.publish_for(&wanted.release, &id.namespace, &child.spec.operator_version)?;
        }
        Ok(())
    }

    /// Whether the shared Instance moves to the version that we resolved.
    fn should_move(
        &self,
        wanted: &Wanted,
        running: &PublishedVersion,
        is_user: bool,
        others: &Sharing,
    ) -> Result<bool, Fault> {
        let (has, wants) = (&running.spec.version, &wanted.release.spec.version);
        let order = version::parse(wants).cmp(&version::parse(has));
        let objectors: Vec<_> =
            others.users.iter().filter(|user| !admits(&user.range, wants)).collect();
        let alone = others.users.is_empty() && !others.standalone;
        let may_move = match order {
            Ordering::Greater => !others.standalone && objectors.is_empty(),
            Ordering::Equal => alone,
            Ordering::Less if self.flags().rollback_to != 0 => return Ok(false),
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
            self.name(),
            running.spec.operator.name,
            wanted.range,
            wanted.record.id()
        );
        Err(Fault::new(reason::CONFLICT, message)
            .hint("choose ranges that overlap, or give one user its own instanceName"))
    }
}
