//! What a change would do: a rehearsal whose writes the server checks, and stores nowhere.

pub(super) mod gaps;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, stream};
use kadenz_api::{Instance, InstanceSpec, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::crds;
use kadenz_cluster::objects::{self, Applied};
use kadenz_engine::{Depth, Effect, Report};
use kadenz_object as object;
use kadenz_object::redact::Redactor;
use kadenz_object::replace::Replacement;
use kadenz_object::{Problem, Target, redact, replace};
use serde_json::{Value, json};

use super::actions::{self, Action};
use super::namespace::{self, Need};
use super::observe::{self, CONCURRENCY, Site};
use super::propose::Proposal;
use super::report::{self, Outcome};
use super::{Change, Edit, Verb, rules, text};
use crate::failure::{self, Exit, Failure, Result};
use crate::global::Global;
use crate::output::Format;

/// What would happen to one object.
pub struct Item {
    pub id: ObjectId,
    pub action: Action,
    /// How the action is to be taken, if there is more to say.
    pub note: &'static str,
    /// `Null` where there is nothing to show.
    before: Value,
    after: Value,
    /// Why the server would refuse it.
    refusal: Option<Problem>,
    /// What the server would warn of, and the fields that would be left out.
    warnings: Vec<String>,
}

pub struct Preview {
    /// The root's own spec.
    pub root: Item,
    pub items: Vec<Item>,
    redactor: Redactor,
    /// What would stop the change, and the reads that failed.
    pub failure: Option<Failure>,
    /// Where the preview ends early although nothing failed.
    pub unreached: Vec<Problem>,
}

impl Item {
    pub fn is_worth_showing(&self) -> bool {
        self.action != Action::Unchanged
    }

    fn new(id: &ObjectId, action: Action) -> Self {
        let (before, after) = (Value::Null, Value::Null);
        Self {
            id: id.clone(),
            action,
            note: "",
            before,
            after,
            refusal: None,
            warnings: Vec::new(),
        }
    }

    fn of_instance(id: &ObjectId, before: Option<&InstanceSpec>, after: &InstanceSpec) -> Self {
        let shown = |spec: &InstanceSpec| {
            let mut spec = spec.clone();
            (spec.request, spec.plan_execution) = Default::default();
            json!({"spec": spec})
        };
        let (before, after) = (before.map_or(Value::Null, shown), shown(after));
        let action = match &before {
            Value::Null => Action::Created,
            before if *before == after => Action::Unchanged,
            _ => Action::Configured,
        };
        Self { before, after, ..Self::new(id, action) }
    }
}

impl Preview {
    pub fn all(&self) -> impl Iterator<Item = &Item> {
        std::iter::once(&self.root).chain(&self.items)
    }

    /// Writes the report that a dry run gives.
    pub fn print_report(self, context: &str, format: Format) -> Result {
        let mut outcome = Outcome::new(context.into());
        outcome.failure = self.into_outcome(&mut outcome).err();
        report::print(vec![outcome], Some(format), true)
    }

    /// The item's changes, as the hunks of a unified diff.
    pub fn hunks(&self, item: &Item) -> String {
        text::hunks(item.before.clone(), item.after.clone(), &self.redactor)
    }

    pub(super) fn into_outcome(self, outcome: &mut Outcome) -> Result {
        self.unreached.iter().for_each(failure::warn_about);
        outcome.changed = self.root.action.is_change();
        outcome.is_removal = self.root.action == Action::Deleted;
        outcome.headline = format!("dry run of {}, with nothing written", self.root.id.name);
        for item in self.items {
            outcome.actions.add(&item.id, item.action);
            outcome.notes.extend((!item.note.is_empty()).then(|| (item.id, item.note.into())));
        }
        self.failure.map_or(Ok(()), Err)
    }
}

pub async fn of(change: &Change, global: &Global, site: &Site) -> Result<Preview> {
    let connection = &site.connection;
    let mut proposal = change.propose(global, site, false).await?;
    if change.verb() == Some(Verb::Apply) && !proposal.changes_spec() {
        proposal.ask(rules::repair(&proposal.root.spec.request, change.overrides));
        proposal.count_generation();
    }
    let report = proposal.rehearse(Some(connection), Depth::Preview).await?;
    let judged = proposal.judge(&report, change.configure().map(|asked| &asked.given));
    let failure = match judged {
        Err(failure) if failure.exit == Exit::Usage => return Err(failure),
        judged => judged.err(),
    };
    report.warnings.iter().for_each(failure::warn);
    let unread = gaps::unread(connection, &report).await?;
    let is_meant_to_stop = matches!(change.edit, Edit::Suspend(true) | Edit::Cancel);
    let is_explained = is_meant_to_stop || failure.is_some() || !unread.is_empty();
    let unreached = if is_explained { Vec::new() } else { gaps::unreached(&report) };

    let mut items = Vec::new();
    if let Some(asked) = change.configure().filter(|_| proposal.live.is_none())
        && let Need::Create(after) =
            namespace::need(namespace::look(connection).await?, asked, &proposal, &report)?
    {
        let id = namespace::target(&connection.namespace).id;
        let is_listed = report.changes.iter().any(|change| change.target.id == id);
        items.extend((!is_listed).then(|| Item { after, ..Item::new(&id, Action::Created) }));
    }
    let checker = Checker::new(site, &proposal, &report)?;
    let root_id = actions::id_of(&proposal.root);
    let changes = report.changes.iter().filter(|change| change.target.id != root_id);
    let checks = stream::iter(changes).map(|change| checker.item(change)).buffered(CONCURRENCY);
    for item in checks.collect::<Vec<_>>().await {
        items.push(item?);
    }
    items.extend(claims(connection, &proposal, &items).await);

    let mut root = if proposal.root.is_leaving() {
        Item::new(&root_id, Action::Deleted)
    } else if proposal.is_new_content_only() {
        Item::new(&root_id, Action::Unchanged)
    } else {
        Item::of_instance(&root_id, proposal.live.as_ref().map(|it| &it.spec), &proposal.root.spec)
    };
    for item in items.iter_mut().chain([&mut root]).filter(|it| it.action == Action::Unchanged) {
        if answers_helm(&item.id, &proposal, &report) {
            item.action = Action::Configured;
            item.note = "someone else has changed its Helm release";
        }
    }
    let redactor = redactor(&proposal, report.redactor, &items);
    for Item { id, warnings, .. } in items.iter().filter(|item| item.action.is_change()) {
        let shown = warnings.iter().map(|warning| redactor.redact(&redact::about(id, warning)));
        shown.for_each(|warning| failure::warn(format!("{id:#}: {warning}")));
    }
    let mut problems = failure.map(|failure| failure.problems).unwrap_or_default();
    for mut refusal in items.iter_mut().filter_map(|item| item.refusal.take()) {
        refusal.message = redactor.redact(&refusal.message);
        problems.push(refusal);
    }
    problems.extend(unread);
    let failure = (!problems.is_empty()).then(|| Failure::new(Exit::Failed, problems));
    Ok(Preview { root, items, redactor, failure, unreached })
}

/// Whether an Instance whose spec stays would still write a new revision of its Helm release.
fn answers_helm(id: &ObjectId, proposal: &Proposal, report: &Report) -> bool {
    let revision = |tree: &[Arc<Instance>]| {
        let instance = tree.iter().find(|instance| actions::id_of(instance) == *id)?;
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
    let sets = sets.filter(|set| action_on(&set.object) == Some(Action::Deleted));
    let claims = observe::claims(connection, sets).await;
    let action =
        if proposal.root.spec.request.delete_data { Action::Deleted } else { Action::Skipped };
    claims.iter().filter(|id| action_on(id).is_none()).map(|id| Item::new(id, action)).collect()
}

/// Knows the secret values before and after the change.
///
/// A chart's values are stored as secret because some may be. Hiding them all would hide every
/// image tag, so of a chart only what its Secrets hold is hidden.
fn redactor(proposal: &Proposal, of_tree: Redactor, items: &[Item]) -> Redactor {
    let mut redactor = if proposal.is_chart { Redactor::default() } else { of_tree };
    proposal.held.values().filter(|_| !proposal.is_chart).for_each(|value| redactor.add(value));
    let objects = items.iter().flat_map(|item| [&item.before, &item.after]);
    objects.for_each(|object| redactor.add_object(object));
    redactor
}

struct Checker<'a> {
    /// As the Instance's service account, if it has one.
    connection: Connection,
    proposal: &'a Proposal,
    /// API groups whose CRDs would change, so that the server cannot yet judge their objects.
    unsettled: BTreeSet<&'a str>,
}

impl<'a> Checker<'a> {
    fn new(site: &Site, proposal: &'a Proposal, report: &'a Report) -> Result<Self> {
        let root = &proposal.root;
        let connection = match root.spec.service_account_name.as_str() {
            "" => site.connection.clone(),
            account => {
                let user = format!("system:serviceaccount:{}:{account}", root.namespace_name());
                site.connection.impersonating(&user)?
            }
        };
        let written = report.changes.iter().filter_map(|change| match &change.effect {
            Effect::Write { object, .. } => Some(object),
            _ => None,
        });
        let definitions = written.filter(|object| object["kind"] == "CustomResourceDefinition");
        let mut unsettled: BTreeSet<_> =
            definitions.map(|it| object::text(it, "/spec/group")).collect();
        unsettled.extend((site.crds != crds::State::Current).then_some(kadenz_api::names::GROUP));
        Ok(Self { connection, proposal, unsettled })
    }

    async fn item(&self, change: &kadenz_engine::Change) -> Result<Item> {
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
                self.replacing(change, self.live(target, true).await?, object).await
            }
            Effect::Write { object, lenient, exists } => {
                let options = objects::Apply { lenient: *lenient, dry_run: true };
                let tried = objects::apply(&self.connection, target, object, options);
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
        if change.guessed && item.note.is_empty() && item.action.is_change() {
            item.note = "some values are known only once it runs";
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
            && !replace::immutable_fields(&error.status).is_empty()
    }

    async fn replacing(&self, change: &kadenz_engine::Change, live: Value, object: &Value) -> Item {
        match objects::check_replacement(&self.connection, &change.target, object).await {
            Ok(()) => unchecked(&change.target.id, live, object, "will be replaced"),
            Err(error) => self.refused(change, live, object, &error),
        }
    }

    fn refused(
        &self,
        change: &kadenz_engine::Change,
        live: Value,
        object: &Value,
        error: &kadenz_cluster::Error,
    ) -> Item {
        let id = &change.target.id;
        let immutable = replace::name_immutable(&error.status, object, &live);

        // Admission refuses a pod, for one, whose service account is yet to be made.
        let lacks_something =
            error.is_not_found() || error.is_forbidden() && error.message.contains("not found");
        let is_early =
            lacks_something || change.guessed || self.unsettled.contains(id.group.as_str());
        if immutable.is_empty() && is_early {
            let note = if live.is_null() {
                "will be created, not yet checkable"
            } else {
                "not yet checkable"
            };
            return unchecked(id, live, object, note);
        }
        let cause = redact::about(id, &error.message);
        let is_unanswered = error.is_transient() || error.code == 401;
        let refusal = if is_unanswered {
            Problem::new(format!("could not check {id:#}: {cause}"))
        } else if immutable.is_empty() {
            Problem::new(format!("the server would refuse {id:#}: {cause}"))
        } else {
            Problem::new(format!("{id:#} would change an immutable field: {immutable}"))
                .hint(Replacement::of(object, &live).hint())
        };
        let note = if is_unanswered { "not checked" } else { "the server would refuse it" };
        let item = unchecked(id, live, object, note);
        Item { action: Action::Skipped, refusal: Some(refusal), ..item }
    }
}

/// A write that the server would accept, giving `result`.
fn checked(id: &ObjectId, mut before: Value, desired: &Value, mut result: Value) -> Item {
    if before.is_null() {
        return Item { after: desired.clone(), ..Item::new(id, Action::Created) };
    }
    text::strip_server_fields(&mut before);
    text::strip_server_fields(&mut result);
    let action = if before == result { Action::Unchanged } else { Action::Configured };
    Item { before, after: result, ..Item::new(id, action) }
}

fn unchecked(id: &ObjectId, mut before: Value, desired: &Value, note: &'static str) -> Item {
    let action = if before.is_null() { Action::Created } else { Action::Configured };
    text::narrow(&mut before, desired);
    Item { before, after: desired.clone(), note, ..Item::new(id, action) }
}
