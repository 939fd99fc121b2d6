//! The loop of `kadenz_engine::Decision`, one write at a time, so that anything can happen between two.
//!
//! As in the real driver, a reconciliation keeps the answers that it has had, however stale, and an
//! Instance runs only when something that it read has changed.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use kadenz_api::{Instance, InstanceStatus, ObjectId};
use kadenz_engine::{
    Action, ActionId, Answer, Mode, Next, Outcome, Query, World, Write, decide, is_mere_progress,
};
use kadenz_object::RequestError;

use crate::cluster::{CONFLICT, Cluster};
use crate::dice::Dice;
use crate::rules::Rules;

pub struct Driver {
    pub cluster: Cluster,
    pub dice: Dice,
    pub mode: Mode,
    /// The chance, in percent, that a write fails, loses its reply, or is never made for a crash.
    pub trouble: usize,
    /// So many of the next Jobs fail.
    pub failing_jobs: usize,
    /// This Job fails whenever it runs.
    pub doomed_job: Option<ObjectId>,
    pub rules: Option<Rules>,
    pub log: Vec<String>,
    steps: i64,
    due: BTreeSet<ObjectId>,
    passes: BTreeMap<ObjectId, Pass>,
    /// For each object, the Instances that its changes wake.
    readers: BTreeMap<ObjectId, BTreeSet<ObjectId>>,
}

struct Pass {
    instance: Instance,
    stored: Option<InstanceStatus>,
    answers: RefCell<HashMap<Query, Answer>>,
    outcomes: HashMap<ActionId, Outcome>,
    must_store: bool,
    lanes: Vec<VecDeque<Action>>,
    /// Set in the last round: whether it asks to run again.
    ends: Option<bool>,
}

struct Knowledge<'a> {
    pass: &'a Pass,
    /// Where an unknown answer is read at once; without it, the engine has to ask.
    cluster: Option<&'a Cluster>,
}

impl World for Knowledge<'_> {
    fn answer(&self, query: &Query) -> Option<Answer> {
        let mut answers = self.pass.answers.borrow_mut();
        if !answers.contains_key(query) {
            answers.insert(query.clone(), self.cluster?.read(query)?);
        }
        answers.get(query).cloned()
    }

    fn outcome(&self, action: &ActionId) -> Option<Outcome> {
        self.pass.outcomes.get(action).cloned()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Made,
    Refused,
    ReplyLost,
    Crash,
}

fn subject(query: &Query) -> Option<ObjectId> {
    match query {
        Query::Object(target) | Query::Content(target) | Query::Fresh(target) => {
            Some(target.id.clone())
        }
        Query::Instance { namespace, name, .. } => Some(ObjectId::instance(namespace, name)),
        _ => None,
    }
}

impl Driver {
    pub fn new(seed: u64, mode: Mode) -> Self {
        let (cluster, trouble, failing_jobs, rules, log, steps, due, passes, readers) =
            Default::default();
        let (dice, doomed_job) = (Dice(seed), None);
        Self {
            cluster,
            dice,
            mode,
            trouble,
            failing_jobs,
            doomed_job,
            rules,
            log,
            steps,
            due,
            passes,
            readers,
        }
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + self.steps).expect("a time")
    }

    /// Runs until nothing is left to do.
    pub fn settle(&mut self) {
        assert!(self.run(20_000), "it never comes to rest");
    }

    /// Takes up to `limit` steps, in any order. Tells whether nothing is left to do.
    pub fn run(&mut self, limit: usize) -> bool {
        (0..limit).any(|_| !self.step())
    }

    /// Forgets all that is not stored, as a crash does.
    pub fn restart(&mut self) {
        self.log.push("the driver restarts".into());
        self.passes.clear();
        self.readers.clear();
        self.due = self.cluster.instances.keys().cloned().collect();
    }

    fn step(&mut self) -> bool {
        self.steps += 1;
        for id in std::mem::take(&mut self.cluster.changed) {
            self.due.extend(self.readers.remove(&id).into_iter().flatten());
            self.due.extend(id.is_instance().then_some(id));
        }
        let busy: Vec<_> = self.due.iter().chain(self.passes.keys()).cloned().collect();
        let pending = self.cluster.pending();
        // Workloads are slow, so that whatever does not wait for them is caught.
        if !pending.is_empty() && (busy.is_empty() || self.dice.percent(8)) {
            let id = &pending[self.dice.below(pending.len())];
            let fails = id.kind == "Job" && self.failing_jobs > 0;
            self.failing_jobs -= usize::from(fails);
            let fails = fails || self.doomed_job.as_ref() == Some(id);
            self.log.push(format!(
                "Kubernetes works on {id:#}{}",
                if fails { ", which fails" } else { "" }
            ));
            self.cluster.work_on(id, if fails { "Failed" } else { "Complete" });
        } else if !busy.is_empty() {
            let id = &busy[self.dice.below(busy.len())];
            if let Some(mut pass) = self.passes.remove(id).or_else(|| self.begin(id))
                && self.advance(id, &mut pass)
            {
                self.passes.insert(id.clone(), pass);
            }
        }
        !busy.is_empty() || !pending.is_empty()
    }

    fn begin(&mut self, id: &ObjectId) -> Option<Pass> {
        self.due.remove(id);
        let instance = Instance::clone(self.cluster.instances.get(id)?);
        let (answers, outcomes, must_store, lanes, ends) = Default::default();
        Some(Pass {
            stored: instance.status.clone(),
            instance,
            answers,
            outcomes,
            must_store,
            lanes,
            ends,
        })
    }

    /// One decision or one write. Tells whether the reconciliation goes on.
    fn advance(&mut self, id: &ObjectId, pass: &mut Pass) -> bool {
        if std::mem::take(&mut pass.must_store) {
            return self.store(id, pass);
        }
        if let Some(again) = pass.ends {
            self.due.extend(again.then(|| id.clone()));
            return false;
        }
        pass.lanes.retain(|lane| !lane.is_empty());
        if pass.lanes.is_empty() {
            self.decide(id, pass);
            return true;
        }
        let lane = self.dice.below(pass.lanes.len());
        self.act(id, pass, lane)
    }

    fn decide(&mut self, id: &ObjectId, pass: &mut Pass) {
        let asks = self.dice.percent(10);
        let decision = loop {
            let knowledge = Knowledge { pass, cluster: (!asks).then_some(&self.cluster) };
            let queries = match decide(&pass.instance, &knowledge, self.mode, self.now()) {
                Next::Act(decision) => break decision,
                Next::Ask(queries) => queries,
            };
            for query in queries {
                let answer = self.cluster.find_out(&query);
                let earlier = pass.answers.get_mut().insert(query, answer);
                assert!(earlier.is_none(), "{id:#} asks again for what it was told");
            }
        };
        for read in pass.answers.get_mut().keys().filter_map(subject) {
            self.readers.entry(read).or_default().insert(id.clone());
        }
        let is_last = decision.lanes.is_empty();
        // A driver may put mere progress off, and then lose it.
        let may_wait = |old: &InstanceStatus| {
            *old != decision.status && is_mere_progress(old, &decision.status)
        };
        let is_lost = is_last
            && !decision.record_first
            && pass.stored.as_ref().is_some_and(may_wait)
            && self.dice.percent(50);
        if is_lost {
            self.due.insert(id.clone());
        }
        pass.instance.status = Some(decision.status);
        pass.must_store =
            (decision.record_first || is_last) && !is_lost && pass.instance.status != pass.stored;
        pass.ends = is_last.then_some(decision.retry || decision.wake_at.is_some());
        pass.lanes = decision.lanes.into_iter().map(VecDeque::from).collect();
    }

    fn fate(&mut self) -> Fate {
        if !self.dice.percent(self.trouble) {
            return Fate::Made;
        }
        [Fate::Refused, Fate::Refused, Fate::ReplyLost, Fate::ReplyLost, Fate::Crash]
            [self.dice.below(5)]
    }

    fn store(&mut self, id: &ObjectId, pass: &mut Pass) -> bool {
        let fate = self.fate();
        let ready = pass.instance.current_condition("Ready");
        let ready = ready.map(|it| format!("{} {}", it.reason, it.message)).unwrap_or_default();
        self.log.push(format!("{id:#}: {fate:?}: status {ready}"));
        let seen = &pass.instance.metadata.resource_version;
        let moved = self.cluster.instances[id].metadata.resource_version != *seen;
        if let Fate::Made | Fate::ReplyLost = fate {
            let stored = self.cluster.edit(id, |it| it.status.clone_from(&pass.instance.status));
            self.rules.iter_mut().for_each(|rules| rules.after_status(&self.cluster, &stored));
            pass.instance.metadata.resource_version.clone_from(&stored.metadata.resource_version);
            pass.stored.clone_from(&stored.status);
        } else if fate == Fate::Crash {
            self.restart();
        }
        self.due.insert(id.clone());
        fate == Fate::Made && !moved
    }

    fn act(&mut self, id: &ObjectId, pass: &mut Pass, lane: usize) -> bool {
        let action = pass.lanes[lane].pop_front().expect("empty lanes were dropped");
        let finishes = matches!(action.write, Write::Finish { .. });
        if finishes && self.dice.percent(80) {
            self.cluster.forget(&id.namespace, &id.name, None);
        } else if finishes {
            // A crash falls between the writes that end an Instance.
            self.cluster.forget(&id.namespace, &id.name, None);
            self.due.insert(id.clone());
            return false;
        }
        let fate = self.fate();
        self.log.push(format!("{id:#}: {fate:?}: {}", action.id));
        let result = match fate {
            Fate::Crash => {
                self.restart();
                return false;
            }
            Fate::Refused => Err(500),
            Fate::Made => self.write(id, pass, &action.write),
            Fate::ReplyLost => self.write(id, pass, &action.write).and(Err(0)),
        };
        let touched = touched_by(&action.write);
        pass.answers.get_mut().retain(|query, _| match (&touched, subject(query)) {
            (Some(touched), Some(read)) => *touched != read,
            (None, read) => read.is_some_and(|it| it.kind != "Secret"),
            (Some(_), None) => true,
        });
        if result.is_ok() && matches!(action.write, Write::Mark(_)) && !self.adopt(id, pass) {
            (pass.must_store, pass.ends) = (true, Some(true));
        }
        match result {
            Ok(outcome) => drop(pass.outcomes.insert(action.id, outcome)),
            Err(code) => {
                if !matches!(action.write, Write::Apply { .. }) {
                    pass.lanes[lane].clear();
                }
                let failure = RequestError {
                    code,
                    message: format!("status {code}"),
                    ..RequestError::default()
                };
                pass.outcomes
                    .extend((code != CONFLICT).then_some((action.id, Outcome::Failed(failure))));
            }
        }
        // The Instance itself has changed, or is gone.
        let starts_again = finishes || matches!(action.write, Write::Hold);
        self.due.extend(starts_again.then(|| id.clone()));
        !starts_again
    }

    /// Takes in the reply to a write of the Instance itself, unless its spec has changed meanwhile.
    fn adopt(&self, id: &ObjectId, pass: &mut Pass) -> bool {
        let reply = &self.cluster.instances[id].metadata;
        let is_same = reply.generation == pass.instance.metadata.generation;
        if is_same {
            pass.instance.metadata.clone_from(reply);
        }
        is_same
    }

    fn write(&mut self, id: &ObjectId, pass: &Pass, write: &Write) -> Result<Outcome, u16> {
        let before: Option<Arc<Instance>> =
            touched_by(write).and_then(|it| self.cluster.instances.get(&it).cloned());
        let outcome = self.cluster.write(id, write)?;
        if let Some(rules) = &mut self.rules {
            rules.after_write(&self.cluster, &pass.instance, write, before.as_deref());
        }
        Ok(outcome)
    }
}

fn touched_by(write: &Write) -> Option<ObjectId> {
    match write {
        Write::Apply { target, .. }
        | Write::Create { target, .. }
        | Write::Patch { target, .. }
        | Write::Delete { target, .. }
        | Write::MakeRoom { target, .. } => Some(target.id.clone()),
        _ => None,
    }
}
