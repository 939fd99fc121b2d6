//! Has the server check each write of a rehearsal, by a dry run.

use std::collections::BTreeSet;

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::crds;
use kadenz_cluster::objects::{self, Applied};
use kadenz_engine::{Change, Effect, Report};
use kadenz_object::refusal::{Refusal, classify};
use kadenz_object::replace::{self, Replacement};
use kadenz_object::{self as object, Problem, Target, fields, redact};
use kube::Api;
use kube::api::PostParams;
use serde_json::Value;

use super::item::Item;
use crate::Result;
use crate::change::actions::Action;
use crate::change::cluster_state::ClusterState;
use crate::change::diff;
use crate::change::outcome::Note;
use crate::change::proposal::Proposal;

/// Who works out what a write would give.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Checks {
    OnServer,
    /// A dry run needs the rights of the real write.
    OnClient,
}

impl Checks {
    /// A user who may change Instances is to hear of each right that the change lacks.
    pub async fn open_to_user(connection: &Connection) -> Self {
        let resource_attributes = Some(ResourceAttributes {
            group: Some(kadenz_api::names::GROUP.into()),
            resource: Some("instances".into()),
            verb: Some("update".into()),
            namespace: Some(connection.namespace.clone()),
            ..ResourceAttributes::default()
        });
        let spec = SelfSubjectAccessReviewSpec { resource_attributes, ..Default::default() };
        let review = SelfSubjectAccessReview { spec, ..Default::default() };

        let answer =
            Api::all(connection.client.clone()).create(&PostParams::default(), &review).await;
        let is_denied = answer.is_ok_and(|it| it.status.is_some_and(|status| !status.allowed));
        if is_denied { Self::OnClient } else { Self::OnServer }
    }
}

pub struct Checker<'a> {
    /// For the server's checks: as the Instance's service account, if it has one.
    connection: Connection,
    checks: Checks,
    proposal: &'a Proposal,
    /// API groups whose CRDs would change, so that the server cannot yet judge their objects.
    unsettled: BTreeSet<&'a str>,
}

impl<'a> Checker<'a> {
    pub fn new(
        state: &ClusterState,
        checks: Checks,
        proposal: &'a Proposal,
        report: &'a Report,
    ) -> Result<Self> {
        let root = &proposal.root;
        let connection = match root.spec.service_account_name.as_str() {
            account if account.is_empty() || checks == Checks::OnClient => state.connection.clone(),
            account => {
                let user = format!("system:serviceaccount:{}:{account}", root.namespace_name());
                state.connection.impersonating(&user)?
            }
        };

        let written = report.changes.iter().filter_map(|change| match &change.effect {
            Effect::Write { object, .. } => Some(object),
            _ => None,
        });
        let definitions = written.filter(|object| object["kind"] == "CustomResourceDefinition");
        let mut unsettled: BTreeSet<_> =
            definitions.map(|it| object::text(it, "/spec/group")).collect();
        unsettled.extend((state.crds != crds::State::Current).then_some(kadenz_api::names::GROUP));
        Ok(Self { connection, checks, proposal, unsettled })
    }

    pub async fn item(&self, change: &Change) -> Result<Item> {
        let (target, id) = (&change.target, &change.target.id);
        let mut item = match &change.effect {
            Effect::Delete => Item::new(id, Action::Deleted),
            Effect::Unchanged => Item::new(id, Action::Unchanged),
            Effect::Skipped => Item::new(id, Action::Skipped),
            Effect::Write { object, exists, .. } if id.is_instance() => {
                let live = self.live(target, *exists).await?;
                let spec = |it: &Value| {
                    serde_json::from_value::<Instance>(it.clone()).ok().map(|it| it.spec)
                };
                Item::of_instance(id, spec(&live).as_ref(), &spec(object).unwrap_or_default())
            }
            Effect::Replace { object } => {
                self.replacing(change, self.live(target, true).await?, &object.whole()).await
            }
            Effect::Write { object, exists, .. } if self.checks == Checks::OnClient => {
                let (live, object) = (self.live(target, *exists).await?, &*object.whole());
                let result = fields::predict(object, &live);
                checked(id, live, object, result)
            }
            Effect::Write { object, lenient, exists } => {
                let object = &*object.whole();
                let options = objects::Apply { lenient: *lenient, dry_run: true };
                let tried = objects::apply(&self.connection, target, object.clone(), options);
                let (live, tried) = tokio::join!(self.live(target, *exists), tried);
                let live = live?;
                match tried {
                    Ok(Applied { object: result, warnings }) => {
                        Item { warnings, ..checked(id, live, object, result) }
                    }
                    Err(error) if self.forces_past(object, &live, &error) => {
                        self.replacing(change, live, object).await
                    }
                    Err(error) => self.refused(change, live, object, &error),
                }
            }
        };

        if change.guessed && item.note.is_none() && item.action.is_change() {
            item.note = Some(Note::Guessed);
        }
        Ok(item)
    }

    async fn live(&self, target: &Target, exists: bool) -> Result<Value> {
        let found = if exists { objects::get(&self.connection, target).await? } else { None };
        Ok(found.unwrap_or_default())
    }

    fn forces_past(&self, object: &Value, live: &Value, error: &kadenz_cluster::Error) -> bool {
        self.proposal.root.spec.request.force
            && Replacement::of(object, live) != Replacement::Never
            && !replace::immutable_fields(error.status()).is_empty()
    }

    async fn replacing(&self, change: &Change, live: Value, object: &Value) -> Item {
        let tried = match self.checks {
            Checks::OnServer => {
                objects::check_replacement(&self.connection, &change.target, object).await
            }
            Checks::OnClient => Ok(()),
        };
        match tried {
            Ok(()) => unchecked(&change.target.id, live, object, Note::Replaced),
            Err(error) => self.refused(change, live, object, &error),
        }
    }

    fn refused(
        &self,
        change: &Change,
        live: Value,
        object: &Value,
        error: &kadenz_cluster::Error,
    ) -> Item {
        let id = &change.target.id;
        let immutable = replace::name_immutable(error.status(), object, &live);

        // Admission refuses a pod, for one, whose service account is yet to be made.
        let lacks_something = error.is_not_found() || error.names_something_missing();
        let is_early =
            lacks_something || change.guessed || self.unsettled.contains(id.group.as_str());
        if immutable.is_empty() && is_early {
            let note = if live.is_null() { Note::CreatedUnchecked } else { Note::Unchecked };
            return unchecked(id, live, object, note);
        }

        let cause = redact::about(id, &error.to_string());
        let is_unanswered = error.is_transient() || error.code() == 401;
        let refusal = if is_unanswered {
            Problem::new(format!("could not check {id:#}: {cause}"))
        } else if immutable.is_empty() {
            Problem::new(format!("the server would refuse {id:#}: {cause}"))
        } else {
            Problem::new(format!("{id:#} would change an immutable field: {immutable}"))
                .hint(Replacement::of(object, &live).hint())
        };
        let note = if is_unanswered { Note::Unanswered } else { Note::Refused };
        let item = unchecked(id, live, object, note);
        let is_invalid =
            matches!(classify(error.code(), error.status()), Refusal::Invalid | Refusal::TooLarge);
        Item { action: Action::Skipped, refusal: Some(refusal), is_invalid, ..item }
    }
}

/// A write that the server would accept, giving `result`.
fn checked(id: &ObjectId, mut before: Value, desired: &Value, mut result: Value) -> Item {
    if before.is_null() {
        return Item { after: desired.clone(), ..Item::new(id, Action::Created) };
    }
    diff::strip_server_fields(&mut before);
    diff::strip_server_fields(&mut result);
    let action = if before == result { Action::Unchanged } else { Action::Configured };
    Item { before, after: result, ..Item::new(id, action) }
}

fn unchecked(id: &ObjectId, mut before: Value, desired: &Value, note: Note) -> Item {
    let action = if before.is_null() { Action::Created } else { Action::Configured };
    diff::narrow(&mut before, desired);
    Item { before, after: desired.clone(), note: Some(note), ..Item::new(id, action) }
}
