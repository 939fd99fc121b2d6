//! One reconciliation of one Instance: the loop that the engine's `decision` module describes.

mod answers;
pub(crate) mod charts;
mod knowledge;
mod lookups;
mod record;
pub(crate) mod renders;
pub(crate) mod tenant;
mod writes;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use jiff::Timestamp;
use kadenz_api::{ExecutionStatus, Instance, InstanceStatus, reason};
use kadenz_cluster::cache::{Access, Reader};
use kadenz_cluster::connect::{Connection, Gate};
use kadenz_cluster::store::{self, Owner};
use kadenz_cluster::{Error, Result, instances, lock};
use kadenz_engine::{ActionId, Decision, Event, Fault, Next, Write};
use kadenz_object::Target;
use tokio::time::Instant;
use tracing::{Instrument, Span};

pub(crate) use self::answers::Clients;
pub(crate) use self::knowledge::Knowledge;
use self::record::{Record, Unstored};
use self::renders::Renders;
use crate::Id;
use crate::driver::{Admission, Driver, Host};
use crate::observer::Observation;
use crate::queue::Again;

/// After so many rounds of writes, the Instance goes to the back of the queue.
const ROUNDS: usize = 200;

/// What is kept of an Instance between its passes. Losing it costs only requests.
#[derive(Default)]
pub(crate) struct Memory {
    /// Through these, changes of what was read wake the Instance.
    readers: Vec<Reader>,
    uid: Option<String>,
    key: Option<Arc<Vec<u8>>>,
    renders: Renders,
    unstored: Option<Box<Unstored>>,
    /// A retry does not publish these again.
    warnings: Vec<Event>,
    /// Another process was driving it, whose last writes the watch may not have told yet.
    was_locked: bool,
}

impl Memory {
    pub fn is_empty(&self) -> bool {
        self.readers.is_empty()
    }

    /// Stores the status that the last pass put off, if any.
    pub async fn flush(&mut self, connection: &Connection) {
        if let Some(unstored) = self.unstored.take() {
            unstored.store(connection).await;
        }
    }
}

#[derive(Debug, Default)]
pub struct Report {
    pub again: Again,
    /// Why the pass was cut short.
    pub error: Option<Error>,
    /// It was admitted.
    pub driven: bool,
    pub fault: Option<Fault>,
    pub warnings: Vec<String>,
}

impl Report {
    pub fn failed(error: Error) -> Self {
        Self {
            again: Again { after: None, back_off: true },
            error: Some(error),
            driven: true,
            ..Self::default()
        }
    }
}

pub(crate) async fn run(driver: &Driver, host: &impl Host, id: &Id, memory: &mut Memory) -> Report {
    let (began, mut report) = (Instant::now(), Report::default());
    let reader = driver.cache.reader(id.clone());
    let outcome = admit_and_drive(driver, host, id, &reader, memory, &mut report).await;
    report.again.back_off |= outcome.is_err() || reader.must_poll();
    if report.driven {
        driver.observer.observe(Observation::PassEnded(began.elapsed()));
    }
    match outcome {
        Ok(()) if !report.driven && !memory.was_locked => *memory = Memory::default(),
        Ok(()) => memory.readers = vec![reader],
        Err(error) => {
            if !error.is_fenced() {
                driver.observer.observe(Observation::PassFailed);
                tracing::warn!("cannot reconcile: {error}");
            }
            // What the last whole pass read still matters.
            memory.readers.truncate(1);
            memory.readers.push(reader);
            report.error = Some(error);
        }
    }
    report
}

async fn admit_and_drive(
    driver: &Driver,
    host: &impl Host,
    id: &Id,
    reader: &Reader,
    memory: &mut Memory,
    report: &mut Report,
) -> Result<()> {
    let read = || reader.instance(Access::Shared(&driver.connection), id, false);
    let was_locked = std::mem::take(&mut memory.was_locked);
    let Some(instance) = read().await? else { return Ok(()) };
    match host.admit(driver, &instance, reader).await? {
        Admission::Leave => Ok(()),
        Admission::Wait(time) => {
            (memory.was_locked, report.again.after) = (true, Some(time));
            Ok(())
        }
        Admission::Drive(_) if was_locked => {
            driver.cache.invalidate(&Target::instance(&id.namespace, &id.name));
            (report.driven, report.again.after) = (true, Some(Duration::ZERO));
            Ok(())
        }
        Admission::Drive(gate) => {
            report.driven = true;
            drive(driver, instance, gate, reader, memory, report).await
        }
    }
}

async fn drive(
    driver: &Driver,
    instance: Arc<Instance>,
    gate: Gate,
    reader: &Reader,
    memory: &mut Memory,
    report: &mut Report,
) -> Result<()> {
    if memory.uid != instance.metadata.uid {
        let readers = std::mem::take(&mut memory.readers);
        *memory = Memory { readers, uid: instance.metadata.uid.clone(), ..Memory::default() };
    }
    let objection = tenant::objection(&instance, driver.multi_tenant);
    let account = match instance.spec.service_account_name.as_str() {
        name if name.is_empty() || objection.is_some() => None,
        name => Some(driver.account(instance.namespace_name(), name)?.gated(Arc::clone(&gate))),
    };
    let mut clients =
        Clients::new(driver, reader, Owner::of(&instance), driver.connection.gated(gate), account);
    let mut stored = instance.status.iter().flat_map(|status| &status.stored);
    let renders = kadenz_api::names::state_secret(instance.name(), "render-");
    clients.needs_key =
        !instance.is_leaving() && stored.any(|secret| secret.name.starts_with(&renders));
    clients.is_first_run = instance.status.iter().all(|status| status.accepted.is_none());
    clients.footprint = driver.footprint_of(&instance);
    clients.recall(memory.key.clone(), std::mem::take(&mut memory.renders));
    let mut record = Record::open(&clients, instance).await?;
    if let Some(unstored) = memory.unstored.take() {
        record.resume(*unstored);
    }
    let mut pass = Pass {
        clients,
        record,
        objection,
        events: Vec::new(),
        has_written: false,
        conflicts: HashMap::new(),
    };
    let outcome = pass.run(memory, report).await;
    memory.key = pass.clients.own_key().await;
    let instance = &pass.record.instance;
    if outcome.is_err() || !(instance.is_ready() || instance.stalled().is_some()) {
        memory.renders = lock(&pass.clients.renders).take_used();
    }
    outcome
}

struct Pass<'a> {
    clients: Clients<'a>,
    record: Record,
    /// Why the engine may not see this Instance.
    objection: Option<Fault>,
    /// They wait for the status that tells of them to be stored.
    events: Vec<Event>,
    has_written: bool,
    /// How often each action has met a conflict.
    conflicts: HashMap<ActionId, u32>,
}

impl Pass<'_> {
    async fn run(&mut self, memory: &mut Memory, report: &mut Report) -> Result<()> {
        let mut knowledge = Knowledge::default();
        for _ in 0..ROUNDS {
            let Decision { status, record_first, mut lanes, events, wake_at, retry, fault } =
                self.decide(&mut knowledge).await?;
            lanes.retain(|lane| !lane.is_empty());
            report.fault = fault.or(report.fault.take());
            for event in events {
                if !self.events.contains(&event) {
                    self.events.push(event);
                }
            }
            let span = span_of(&status);
            self.record.instance.status = Some(status);
            let may_wait = !record_first && lanes.is_empty() && self.events.is_empty();
            let mut lull = None;
            if let Some((unstored, time)) = may_wait.then(|| self.record.put_off()).flatten() {
                (memory.unstored, lull) = (Some(Box::new(unstored)), Some(time));
            } else if (record_first || lanes.is_empty()) && !self.store(memory, report).await? {
                return Ok(());
            }
            if lanes.is_empty() {
                let until = |time: Timestamp| {
                    Timestamp::now().duration_until(time).try_into().unwrap_or_default()
                };
                // Never at once: the engine's clock and the timer's may differ by a little.
                let after = wake_at
                    .map(|time| Duration::saturating_add(until(time), Duration::from_millis(5)));
                report.again =
                    Again { after: after.into_iter().chain(lull).min(), back_off: retry };
                if !retry {
                    memory.warnings.clear();
                }
                return Ok(());
            }
            let finish = lanes.iter().flatten().find_map(|action| match &action.write {
                Write::Finish { namespace_uid } => Some(namespace_uid.clone()),
                _ => None,
            });
            let written = writes::run(&self.clients, &self.record.instance, lanes).instrument(span);
            let state =
                finish.as_ref().map(|_| store::find_all(&self.clients.own, &self.clients.owner));
            let (done, state) = tokio::join!(written, OptionFuture::from(state));
            self.has_written |= done.iter().any(|done| done.result.is_ok());
            let all_succeeded = done.iter().all(|done| done.result.is_ok());
            let own_reply = knowledge.absorb(done, &mut self.conflicts, &self.clients)?;
            if let Some((namespace_uid, state)) = finish.zip(state).filter(|_| all_succeeded) {
                return self.finish(&state?, namespace_uid.as_deref(), memory, report).await;
            }
            if let Some(reply) = own_reply
                && !self.record.adopt(instances::parse(&reply.value)?)
            {
                break;
            }
        }
        self.store(memory, report).await?;
        report.again.back_off = true;
        Ok(())
    }

    async fn decide(&self, knowledge: &mut Knowledge) -> Result<Decision> {
        let instance = &self.record.instance;
        if let Some(fault) = &self.objection {
            return Ok(tenant::refuse(instance, fault, Timestamp::now()));
        }
        loop {
            match kadenz_engine::decide(
                instance,
                knowledge,
                self.clients.driver.mode,
                Timestamp::now(),
            ) {
                Next::Act(decision) => return Ok(*decision),
                Next::Ask(queries) => knowledge.look_up(queries, &self.clients).await?,
            }
        }
    }

    /// Stores the status if it changed, and then publishes the events. Says whether to go on: if
    /// the Instance has changed in the meantime, the pass starts again.
    async fn store(&mut self, memory: &mut Memory, report: &mut Report) -> Result<bool> {
        let stored = self.record.store(&self.clients).await?;
        self.has_written |= stored.wrote;
        // A pass that changes nothing has nothing to tell.
        if stored.holds && self.has_written {
            self.publish(memory, report);
        }
        if stored.moved {
            report.again.after = Some(Duration::ZERO);
        }
        Ok(!stored.moved)
    }

    fn publish(&mut self, memory: &mut Memory, report: &mut Report) {
        const REMEMBERED: usize = 16;
        for event in self.events.drain(..) {
            if memory.warnings.contains(&event) {
                continue;
            }
            self.clients.driver.events.publish(&self.record.instance, &event);
            // A command reads these from the status, whoever drives.
            let in_status = [reason::SERVER_WARNING, reason::GENERATED_ANEW];
            if event.warning && !in_status.contains(&event.reason.as_str()) {
                report.warnings.push(event.message.clone());
                memory.warnings.truncate(REMEMBERED);
                memory.warnings.insert(0, event);
            }
        }
    }

    async fn finish(
        &mut self,
        state: &store::AllState,
        namespace_uid: Option<&str>,
        memory: &mut Memory,
        report: &mut Report,
    ) -> Result<()> {
        let leftovers =
            writes::finish(&self.clients, &self.record.instance, state, namespace_uid).await?;
        self.publish(memory, report);
        for object in self.record.instance.status.iter().flat_map(|status| &status.retained) {
            tracing::info!("leaving {object:#} in place");
        }
        leftovers.iter().for_each(|warning| tracing::warn!("{warning}"));
        report.warnings.extend(leftovers);
        // Someone else's finalizer may still hold it.
        report.again.back_off = true;
        Ok(())
    }
}

/// The plan that runs, and its first step that is not over.
fn span_of(status: &InstanceStatus) -> Span {
    let Some(run) = status.run.as_ref().filter(|run| !run.status.is_terminal()) else {
        return Span::none();
    };
    let plan = tracing::info_span!("plan", plan = run.plan);
    let phases = status.plan_status.get(&run.plan).into_iter().flat_map(|plan| &plan.phases);
    let mut steps = phases.flat_map(|phase| phase.steps.iter().map(move |step| (phase, step)));
    match steps.find(|(_, step)| {
        matches!(step.status, ExecutionStatus::InProgress | ExecutionStatus::Error)
    }) {
        Some((phase, step)) => {
            tracing::info_span!(parent: &plan, "step", phase = phase.name, step = step.name)
        }
        None => plan,
    }
}
