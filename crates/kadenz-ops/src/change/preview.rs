//! What a change would do: a rehearsal whose writes the server checks, and stores nowhere.

mod checker;
pub(super) mod gaps;
mod item;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_engine::{Depth, Report};
use kadenz_object::guard::Consent;
use kadenz_object::leaves::SecretLeaves;
use kadenz_object::redact::{self, Redactor};
use kadenz_object::{self as object, Problem};
use serde_json::Value;

use self::checker::Checker;
pub(super) use self::checker::Checks;
pub use self::item::Item;
use super::actions::Action;
use super::cluster_state::ClusterState;
use super::event::{OnWarning, Warning};
use super::namespace::{self, Preparation};
use super::observe::{self, CONCURRENCY};
use super::outcome::{ChangeSet, Note};
use super::proposal::Proposal;
use super::request::{Change, Edit, Verb};
use super::snapshot::id_of;
use super::{diff, next_request};
use crate::{Error, Result, published};

/// What a change would do to each object of a tree.
pub struct Preview {
    /// The root's own spec.
    pub root: Item,
    pub items: Vec<Item>,
    /// What would stop the change, and the reads that failed.
    pub problems: Vec<Problem>,
    /// Those of the problems that neither time nor an earlier part of the change would mend.
    pub certain: Vec<Problem>,
    /// Whether the root gets another spec. If not, the items are what has drifted or failed.
    pub changes_spec: bool,
    /// Where the preview ends early although nothing failed.
    pub unreached: Vec<Problem>,
    redactor: Redactor,
}

impl Preview {
    /// The root, and then the rest.
    pub fn all(&self) -> impl Iterator<Item = &Item> {
        std::iter::once(&self.root).chain(&self.items)
    }

    /// The item's changes, as the hunks of a unified diff, with secret values hidden.
    pub fn hunks(&self, item: &Item) -> String {
        self.hunks_without(item, &str::to_owned)
    }

    /// The same, for a caller that knows of more values to hide.
    pub(crate) fn hunks_without(&self, item: &Item, redact: &dyn Fn(&str) -> String) -> String {
        let redact = |text: &str| redact(&self.redactor.redact(text));
        diff::hunks(item.before.clone(), item.after.clone(), &redact)
    }

    /// Hides no more than what the items' own Secrets hold, for a caller that knows better which
    /// of the values are secret.
    pub(crate) fn forget_values(&mut self) {
        self.redactor = Redactor::default();
        add_secrets(&mut self.redactor, &self.items);
    }

    /// What a dry run reports.
    pub fn change_set(&self) -> ChangeSet {
        let mut changes = ChangeSet {
            root_changed: self.root.action.is_change(),
            is_removal: self.root.action == Action::Deleted,
            ..ChangeSet::default()
        };
        for item in &self.items {
            changes.actions.add(&item.id, item.action);
            changes.notes.extend(item.note.clone().map(|note| (item.id.clone(), note)));
        }
        changes
    }
}

/// What a repair of this Instance would do. It only reads: the server is asked for no dry run.
pub(crate) async fn preview_repair(connection: &Connection, instance: &str) -> Result<Preview> {
    let state = ClusterState::read(connection.clone(), instance).await?;
    Change::repair(instance).preview_in(&state, Checks::OnClient, &drop).await
}

impl Change {
    /// Shows what [`run`](Self::run) would do, and writes nothing.
    ///
    /// Bad input is an error. What the cluster would refuse is among the preview's `problems`.
    pub async fn preview(
        &self,
        connection: &Connection,
        on_warning: OnWarning<'_>,
    ) -> Result<Preview> {
        let state = ClusterState::read(connection.clone(), &self.instance).await?;
        let checks = match self.source {
            Some(_) => Checks::OnServer,
            None => Checks::open_to_user(connection).await,
        };
        if checks == Checks::OnClient {
            on_warning(Warning::NotCheckedByServer);
        }
        self.preview_in(&state, checks, on_warning).await
    }

    pub(super) async fn preview_in(
        &self,
        state: &ClusterState,
        checks: Checks,
        on_warning: OnWarning<'_>,
    ) -> Result<Preview> {
        let connection = &state.connection;
        let mut proposal = self.propose(state, false, on_warning).await?;
        if self.is(Verb::Apply) && !proposal.changes_spec() {
            proposal.ask(next_request::repair(&proposal.root.spec.request, self.overrides));
            proposal.count_generation();
        }

        let mut report = proposal.rehearse(Some(connection), Depth::Preview).await?;
        if proposal.is_of_stack {
            proposal.forget_doubtful_faults(&mut report);
        }
        let mut problems = match proposal.check(&report, self.values()) {
            Err(Error::Failed(problems)) => problems,
            checked => checked.map(|()| Vec::new())?,
        };
        let mut certain = problems.clone();
        report.warnings.iter().cloned().map(Warning::Rehearsal).for_each(on_warning);

        let unread = gaps::unread(connection, &report).await?;
        let is_meant_to_stop = matches!(self.edit, Edit::Suspend(true) | Edit::Cancel);
        let is_explained = is_meant_to_stop || !problems.is_empty() || !unread.is_empty();
        let unreached = if is_explained { Vec::new() } else { gaps::unreached(&report) };

        let mut root = root_item(&proposal);
        let mut items = self.items(state, checks, &proposal, &report).await?;
        for item in items.iter_mut().chain([&mut root]) {
            if item.action == Action::Unchanged && answers_helm(&item.id, &proposal, &report) {
                (item.action, item.note) = (Action::Configured, Some(Note::HelmReleaseChanged));
            }
        }

        for Item { id, refusal, .. } in items.iter_mut().filter(|item| item.is_invalid) {
            if let Some((refusal, place)) =
                refusal.as_mut().zip(proposal.place_of_change(&report, id))
            {
                (refusal.file, refusal.line) = (Some(place.file), place.line);
            }
        }

        let mut redactor = redactor(&proposal, report.redactor, &items);
        published::hide_live_secrets(connection, &proposal.before.0, &mut redactor).await?;
        for Item { id, warnings, .. } in items.iter().filter(|item| item.action.is_change()) {
            let shown = warnings.iter().map(|warning| redactor.redact(&redact::about(id, warning)));
            shown.for_each(|message| on_warning(Warning::Object { id: id.clone(), message }));
        }
        for item in &mut items {
            let Some(mut refusal) = item.refusal.take() else { continue };
            refusal.message = redactor.redact(&refusal.message);
            certain.extend(item.is_invalid.then(|| refusal.clone()));
            problems.push(refusal);
        }
        problems.extend(unread);
        let changes_spec = proposal.changes_spec();
        Ok(Preview { root, items, problems, certain, changes_spec, unreached, redactor })
    }

    /// Everything but the root.
    async fn items(
        &self,
        state: &ClusterState,
        checks: Checks,
        proposal: &Proposal,
        report: &Report,
    ) -> Result<Vec<Item>> {
        let connection = &state.connection;
        let mut items = Vec::new();

        if self.configure().is_some() && proposal.live.is_none() {
            let presence = namespace::presence(connection).await?;
            let id = namespace::target(&connection.namespace).id;
            if let Preparation::Create(after) = self.preparation(presence, proposal, report)?
                && !report.changes.iter().any(|change| change.target.id == id)
            {
                items.push(Item { after, ..Item::new(&id, Action::Created) });
            }
        }

        let checker = Checker::new(state, checks, proposal, report)?;
        let root = id_of(&proposal.root);
        let changes = report.changes.iter().filter(|change| change.target.id != root);
        let checks: Vec<_> = changes.map(|change| checker.item(change)).collect();
        items.extend(stream::iter(checks).buffered(CONCURRENCY).try_collect::<Vec<_>>().await?);

        let claims = claims(connection, proposal, &items).await;
        items.extend(claims);
        Ok(items)
    }
}

fn root_item(proposal: &Proposal) -> Item {
    let id = id_of(&proposal.root);
    if proposal.root.is_leaving() {
        Item::new(&id, Action::Deleted)
    } else if proposal.is_new_content_only() {
        Item::new(&id, Action::Unchanged)
    } else {
        Item::of_instance(&id, proposal.live.as_ref().map(|it| &it.spec), &proposal.root.spec)
    }
}

/// Whether an Instance whose spec stays would still write a new revision of its Helm release.
fn answers_helm(id: &ObjectId, proposal: &Proposal, report: &Report) -> bool {
    let revision = |tree: &[Arc<Instance>]| {
        let instance = tree.iter().find(|instance| id_of(instance) == *id)?;
        Some(instance.status.as_ref()?.accepted.as_ref()?.helm.revision)
    };
    let is_chart = |revision: &u32| *revision != 0;
    id.is_instance()
        && revision(&proposal.before.0)
            .filter(is_chart)
            .is_some_and(|it| Some(it) < revision(&report.instances))
}

/// The claims of the StatefulSets that would be deleted, where the rehearsal does not name them.
async fn claims(connection: &Connection, proposal: &Proposal, items: &[Item]) -> Vec<Item> {
    let action_on =
        |id: &ObjectId| items.iter().find(|item| item.id == *id).map(|item| item.action);
    let sets = proposal.before.entries().filter(|entry| !entry.claim_prefixes.is_empty());
    let sets = sets.filter(|set| action_on(&set.object) == Some(Action::Deleted)).collect();
    let claims = observe::claims(connection, sets).await;

    let consent = Consent { data: proposal.root.spec.request.delete_data, purge: false };
    let item = |claim: &Value| {
        let is_spared = observe::why_spared(claim, consent, None).is_some();
        Item::new(&object::id_of(claim), if is_spared { Action::Skipped } else { Action::Deleted })
    };
    claims.iter().map(item).filter(|item| action_on(&item.id).is_none()).collect()
}

/// Knows the secret values before and after the change.
///
/// A chart's values are stored as secret because some may be. Hiding them all would hide every
/// image tag, so of a chart only what was encrypted, and what its Secrets hold, is hidden.
fn redactor(proposal: &Proposal, of_tree: Redactor, items: &[Item]) -> Redactor {
    let mut redactor = if proposal.is_chart { Redactor::default() } else { of_tree };
    for values in [&proposal.held].into_iter().chain(proposal.secret.iter().map(|(_, it)| it)) {
        if !proposal.is_chart || values.contains_key(SecretLeaves::KEY) {
            redactor.add_parameters(values);
        }
    }
    add_secrets(&mut redactor, items);
    redactor
}

fn add_secrets(redactor: &mut Redactor, items: &[Item]) {
    let objects = items.iter().flat_map(|item| [&item.before, &item.after]);
    objects.for_each(|object| redactor.add_object(object));
}
