//! Runs the engine over a whole tree in memory, to tell what it would do.
//!
//! Writes go to an [`Overlay`] that lies over the real world, and everything counts as healthy at
//! once. So a preview, a preflight check and `render` cannot differ from a real run in what they
//! decide: it is the same code.
//!
//! This module is a driver like any other. It calls `decide` and answers through a [`World`], and
//! sees nothing of a pass. Its one shortcut is an [`OutputChain`].

mod effects;
mod overlay;
mod report;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use kadenz_api::{ChildRecord, Instance, ObjectId, PlanExecution, Scope, names, plan_name, reason};
use kadenz_object::{PublishedVersion, Target, is_namespace_or_crd};

use self::overlay::{Overlay, View};
pub use self::report::{Change, Depth, Effect, Report};
use crate::action_id::ActionId;
use crate::chain::{ChainStep, OutputChain};
use crate::decide::decide_with_backlog;
use crate::decision::{Action, Decision, Next};
use crate::fault::Fault;
use crate::kudo::is_left_by_kudo;
use crate::mode::Mode;
use crate::pass::{Backlog, is_claimed};
use crate::render::Assumed;
use crate::tree::wanted_twice;
use crate::world::{Answer, Outcome, Query, UNKNOWN, World};

/// The rounds that one Instance may take; no plan has as many steps.
const ROUNDS: usize = 20_000;

pub struct Rehearsal {
    overlay: Overlay,
    root: ObjectId,
    now: Timestamp,
    /// The Instances to go on with, the next last.
    stack: Vec<ObjectId>,
    /// The rounds that each has had. Its existing children come before its first.
    rounds: BTreeMap<ObjectId, usize>,
    /// The scope under which each one's children were visited. A parent may widen it later.
    visited_scopes: BTreeMap<ObjectId, Scope>,
    /// What these Instances go on with, before their next round.
    chains: BTreeMap<ObjectId, OutputChain>,
    outcomes: HashMap<ActionId, Outcome>,
    /// The root's spec, held back until the root has got to where that spec starts from.
    deferred: Option<Instance>,
    report: Report,
    /// Each object's place among the report's changes.
    changed: BTreeMap<ObjectId, usize>,
}

impl Rehearsal {
    /// `root` is the Instance as it would be written.
    pub fn new(mut root: Instance, depth: Depth, now: Timestamp) -> Self {
        let id = root.id();
        root.metadata.uid.get_or_insert_with(|| overlay::REHEARSED.into());
        root.metadata.generation.get_or_insert(1);
        let plan = &root.spec.plan_execution.plan_name;
        let deferred = (depth == Depth::Offline
            && !["", plan_name::DEPLOY].contains(&plan.as_str()))
        .then(|| root.clone());
        if deferred.is_some() {
            root.spec.plan_execution = PlanExecution::default();
        }
        let mut overlay = Overlay::new(depth, id.clone());
        overlay.instances.insert(id.clone(), Some(Arc::new(root)));
        let (rounds, chains, outcomes, report, changed) = Default::default();
        Self {
            overlay,
            stack: vec![id.clone()],
            root: id,
            now,
            rounds,
            visited_scopes: BTreeMap::new(),
            chains,
            outcomes,
            deferred,
            report,
            changed,
        }
    }

    /// OperatorVersions that are not yet published.
    pub fn with_versions(mut self, versions: Vec<Arc<PublishedVersion>>) -> Self {
        self.overlay
            .versions
            .extend(versions.into_iter().map(|it| ((it.namespace.clone(), it.name.clone()), it)));
        self
    }

    /// What charts see of a cluster, where there is none.
    pub fn with_capabilities(mut self, kube_version: String, api_versions: Vec<String>) -> Self {
        self.overlay.assumed = Assumed { kube_version, api_versions, kinds: Vec::new() };
        self
    }

    /// A Secret of values that is not yet written.
    pub fn with_secret(
        mut self,
        namespace: &str,
        name: &str,
        values: BTreeMap<String, String>,
    ) -> Self {
        self.overlay.store_values(namespace, name, &values);
        self
    }

    /// Goes as far as `world` allows.
    ///
    /// # Errors
    /// Gives the questions that `world` must be able to answer before the next call.
    pub fn advance(&mut self, world: &dyn World) -> Result<Report, Vec<Query>> {
        self.take_over_first(world)?;
        loop {
            while let Some(id) = self.stack.last().cloned() {
                match self.chains.remove(&id) {
                    Some(chain) => self.carry(id, chain, world)?,
                    None => self.visit(&id, world).map_err(|asked| self.with_later(asked))?,
                }
            }
            let Some(wanted) = self.deferred.take() else {
                if self.overlay.depth == Depth::Check && self.report.faults.is_empty() {
                    let tree = self.private_parts(world)?;
                    self.report.faults.extend(rendered_twice(&tree));
                }
                return Ok(self.conclude());
            };
            self.resume_with(wanted);
        }
    }

    /// Each chart begins by asking for its Helm records. Those that wait their turn ask with the
    /// first, and do not cost a round trip each.
    fn with_later(&self, mut asked: Vec<Query>) -> Vec<Query> {
        if asked.iter().any(|query| matches!(query, Query::HelmRecords { .. })) {
            let charts = self.stack.iter().filter(|id| self.overlay.is_chart(id));
            asked.extend(charts.map(|id| Query::HelmRecords {
                namespace: id.namespace.clone(),
                release: id.name.clone(),
            }));
        }
        asked
    }

    /// The root and the private children that stay, those that were not visited included.
    fn private_parts(&self, world: &dyn World) -> Result<Vec<Arc<Instance>>, Vec<Query>> {
        let view = View::new(&self.overlay, world, &self.outcomes);
        let (mut open, mut seen, mut parts) =
            (vec![self.root.clone()], BTreeSet::new(), Vec::new());
        while let Some(id) = open.pop() {
            let Some(Some(part)) = seen.insert(id.clone()).then(|| view.instance(&id)).flatten()
            else {
                continue;
            };
            let records = part.status.iter().flat_map(|status| &status.children);
            open.extend(records.filter(|it| !it.shared && !it.dropped).map(|it| it.id()));
            parts.push(part);
        }
        let missing = view.missing();
        if missing.is_empty() { Ok(parts) } else { Err(missing) }
    }

    /// What KUDO left must be taken over as it is, before the new spec is compared with it.
    fn take_over_first(&mut self, world: &dyn World) -> Result<(), Vec<Query>> {
        let root = self.overlay.instances.get(&self.root).cloned().flatten();
        let Some(root) = root.filter(|root| {
            is_left_by_kudo(root) && self.deferred.is_none() && self.rounds.is_empty()
        }) else {
            return Ok(());
        };
        let query = Query::Instance {
            namespace: self.root.namespace.clone(),
            name: self.root.name.clone(),
            sure: true,
        };
        if let Answer::Instance(Some(live)) = world.answer(&query).ok_or_else(|| vec![query])? {
            self.deferred = Some(Instance::clone(&root));
            self.overlay.instances.insert(self.root.clone(), Some(live));
        }
        Ok(())
    }

    fn resume_with(&mut self, mut wanted: Instance) {
        let Some(Some(root)) = self.overlay.instances.get(&self.root) else { return };
        wanted.status = root.status.clone();
        wanted.metadata.generation = root.metadata.generation.map(|generation| generation + 1);
        if self.overlay.depth == Depth::Offline {
            // Only the plan that was asked for is shown, and all of it.
            wanted.status.iter_mut().for_each(|status| status.inventory.clear());
            let state = names::state_secret(&self.root.name, "");
            self.overlay.objects.retain(|id, _| id.name.starts_with(&state));
            (self.report.changes, self.changed) = Default::default();
            wanted.spec.request.uninstall =
                wanted.spec.plan_execution.plan_name == plan_name::CLEANUP;
        }
        self.overlay.instances.insert(self.root.clone(), Some(Arc::new(wanted)));
        self.stack.push(self.root.clone());
    }

    /// One round of the Instance on top of the stack.
    fn visit(&mut self, id: &ObjectId, world: &dyn World) -> Result<(), Vec<Query>> {
        let view = View::new(&self.overlay, world, &self.outcomes);
        let found = view.instance(id).ok_or_else(|| view.missing())?;
        let Some(instance) =
            found.filter(|_| self.rounds.get(id).is_none_or(|rounds| *rounds < ROUNDS))
        else {
            self.stack.pop();
            self.outcomes.clear();
            return Ok(());
        };
        if self.visited_scopes.get(id) != Some(&instance.spec.scope) {
            let children: Vec<_> = in_scope(&instance)
                .map(|record| (record.id(), view.instance(&record.id())))
                .collect();
            if children.iter().any(|(_, child)| child.is_none()) {
                return Err(view.missing());
            }
            let is_due =
                |child: &Instance| self.overlay.depth == Depth::Preview || !child.is_ready();
            let due = children
                .into_iter()
                .filter(|(_, child)| child.iter().flatten().any(|child| is_due(child)));
            self.rounds.entry(id.clone()).or_default();
            self.visited_scopes.insert(id.clone(), instance.spec.scope.clone());
            self.stack
                .extend(due.map(|(id, _)| id).filter(|id| !self.rounds.contains_key(id)).rev());
            return Ok(());
        }
        let (next, backlog) = decide_with_backlog(&instance, &view, Mode::Rehearsal, self.now);
        let Next::Act(mut decision) = next else { return Err(view.missing()) };
        let actions: Vec<_> = decision.lanes.drain(..).flatten().collect();
        let before = self.look_before(&view, &actions);
        self.rounds.entry(id.clone()).and_modify(|rounds| *rounds += 1);
        let instance = self.take_in(id, &instance, *decision);
        self.enact(id, &instance, actions, &before, backlog);
        Ok(())
    }

    /// One step of the chain of the Instance on top of the stack.
    fn carry(
        &mut self,
        id: ObjectId,
        mut chain: OutputChain,
        world: &dyn World,
    ) -> Result<(), Vec<Query>> {
        let view = View::new(&self.overlay, world, &self.outcomes);
        let outcome = match chain.advance(&view, Mode::Rehearsal, self.now) {
            ChainStep::Ask => Err(view.missing()),
            ChainStep::Write(actions) => {
                let before = self.look_before(&view, &actions);
                let woken = self.apply_all(chain.parent(), actions, &before);
                self.wake(woken);
                Ok(())
            }
            ChainStep::End => {
                if let Some(Some(parent)) = self.overlay.instances.get_mut(&id) {
                    Arc::make_mut(parent).status = Some(chain.into_status());
                }
                return Ok(());
            }
        };
        self.chains.insert(id, chain);
        outcome
    }

    /// Stores a decision's status, and reports its fault or its warnings.
    fn take_in(&mut self, id: &ObjectId, instance: &Instance, decision: Decision) -> Arc<Instance> {
        let mut instance = instance.clone();
        instance.status = Some(decision.status);
        let instance = Arc::new(instance);
        self.overlay.instances.insert(id.clone(), Some(instance.clone()));
        let is_echo =
            |why: &str| [reason::DEPENDENCY_FAILED, reason::DEADLINE_EXCEEDED].contains(&why);
        let warnings =
            decision.events.into_iter().filter(|event| event.warning && !is_echo(&event.reason));
        match decision.fault.filter(|fault| !is_echo(&fault.reason)) {
            Some(fault) => self.report.faults.push((instance.clone(), fault)),
            None => self.report.warnings.extend(warnings.map(|event| event.message)),
        }
        instance
    }

    fn enact(
        &mut self,
        id: &ObjectId,
        instance: &Instance,
        actions: Vec<Action>,
        before: &effects::Before,
        backlog: Option<Backlog>,
    ) {
        let is_settled = actions.is_empty();
        let mut woken = self.apply_all(instance, actions, before);
        // A child that KUDO left is known only once its parent has been taken over.
        let records = in_scope(instance);
        let waited_for: BTreeSet<_> = instance
            .status
            .iter()
            .flat_map(|status| &status.waiting_for)
            .map(|it| &it.object)
            .collect();
        // A shared child may have work from another user, and still be waiting its turn.
        let has_work = |it: &ObjectId| !self.rounds.contains_key(it) || self.stack.contains(it);
        let awaited = records.map(|it| it.id()).filter(|it| is_settled && waited_for.contains(it));
        let awaited: Vec<_> = awaited.filter(has_work).collect();
        self.stack.retain(|it| !awaited.contains(it));
        woken.extend(awaited);
        if is_settled && woken.is_empty() {
            self.stack.pop();
            self.outcomes.clear();
        } else if let Some(backlog) = backlog {
            self.chains.insert(id.clone(), OutputChain::new(instance, backlog));
        }
        self.wake(woken);
    }

    fn wake(&mut self, woken: Vec<ObjectId>) {
        if !woken.is_empty() {
            self.outcomes.clear();
        }
        self.stack.extend(woken.into_iter().rev());
    }

    fn conclude(&mut self) -> Report {
        let root = self.overlay.instances.remove(&self.root).flatten();
        let instances: Vec<_> =
            root.into_iter().chain(self.overlay.instances.values().flatten().cloned()).collect();
        for instance in &instances {
            let Some(status) = &instance.status else { continue };
            for entry in &status.inventory {
                let stays = entry.expired || status.retained.contains(&entry.object);
                let effect = if stays { Effect::Skipped } else { Effect::Unchanged };
                self.note_if_new(instance, Target::of(entry), effect);
            }
            self.note_retained(instance);
            for record in &status.children {
                self.note_if_new(
                    instance,
                    Target::instance(&record.namespace, &record.instance),
                    Effect::Unchanged,
                );
            }
        }
        let mut report = std::mem::take(&mut self.report);
        let mut seen = BTreeSet::new();
        report.warnings.retain(|warning| seen.insert(warning.clone()));
        let charts_to_come = self.overlay.charts_to_come.take();
        Report { instances, charts_to_come, redactor: self.overlay.redactor.take(), ..report }
    }
}

/// The children that are not held.
fn in_scope(instance: &Instance) -> impl Iterator<Item = &ChildRecord> {
    let records = instance.status.iter().flat_map(|status| &status.children);
    records.filter(|record| !instance.spec.scope.holds(&record.name))
}

/// An object that two parts would both want. A check reads no objects, so it does not meet those
/// of a part that stays as it is.
fn rendered_twice(tree: &[Arc<Instance>]) -> Option<(Arc<Instance>, Fault)> {
    let statuses = tree.iter().filter_map(|part| Some((part, part.status.as_ref()?)));
    let mut first = BTreeMap::new();
    for (part, status) in statuses.filter(|(part, _)| part.is_ready()) {
        let claimed = status.inventory.iter().filter(|it| is_claimed(it));
        for id in claimed.map(|entry| &entry.object) {
            let is_exclusive = !is_namespace_or_crd(id) && !id.name.contains(UNKNOWN);
            if let Some(other) = first.insert(id, part.id()).filter(|_| is_exclusive) {
                let takes_over = tree.first().is_some_and(|root| root.spec.request.take_over);
                return (!takes_over).then(|| (part.clone(), wanted_twice(id, &other, &part.id())));
            }
        }
    }
    None
}
