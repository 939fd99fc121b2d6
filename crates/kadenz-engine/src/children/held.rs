//! The dependencies that `spec.scope` leaves out. They are read, and never changed.

use std::sync::Arc;

use kadenz_api::{ChildRecord, ChildState, Dependency, Instance, ObjectId, reason};
use kadenz_object::leaves::SecretLeaves;

use crate::fault::Fault;
use crate::inputs::Inputs;
use crate::pass::{Children, Findings, Reads, Subject};
use crate::stop::{Flow, Stop, all};
use crate::values::Values;

/// A held dependency, as it is.
pub(super) struct Held {
    /// `None` if it was never started.
    pub id: Option<ObjectId>,
    pub live: Option<Arc<Instance>>,
}

impl Held {
    pub fn read(reads: &Reads, children: &Children, name: &str) -> Flow<Self> {
        let record = children.select(|it| !it.task && !it.dropped && it.name == name).pop();
        let live = record.iter().map(|it| reads.instance(&it.namespace, &it.instance, true)).next();
        Ok(Self { id: record.map(|it| it.id()), live: live.transpose()?.flatten() })
    }

    pub fn is_ready(&self) -> bool {
        self.live.as_ref().is_some_and(|it| it.is_ready() || it.is_suspended_at_rest())
    }

    /// Why `user`, which needs this dependency, cannot start.
    pub fn obstacle(&self, findings: &mut Findings, name: &str, user: &str) -> Stop {
        let fault = |what: String| {
            let fault =
                Fault::new(reason::DEPENDENCY_FAILED, format!("{user} needs {name}, which {what}"));
            fault.hint(format!("select {name} too, or pass --ignore-needs")).into()
        };
        match &self.live {
            None => fault("is not installed".into()),
            Some(live) => match live.stalled() {
                Some(stalled) => fault(format!("has failed: {}", stalled.message)),
                None => findings.wait(&live.id(), format!("it is not ready, and {user} needs it")),
            },
        }
    }
}

/// What a dependency's templates see: the outputs of its `needs`, and if the package was made by a
/// change that held it, the parameters that it had then.
pub(super) fn inputs_of(
    inputs: &Inputs,
    dependency: &Dependency,
    needs: &[String],
) -> Result<(Inputs, Values), Fault> {
    let (mut own, mut values) = (inputs.narrowed(needs), Values::default());
    if dependency.held_parameters.is_empty() {
        return Ok((own, values));
    }

    let held = inputs.version.held_parameters(&dependency.held_parameters).ok_or_else(|| {
        let message = format!("the held parameters of {} cannot be read", dependency.name);
        Fault::new(reason::INVALID_OPERATOR_VERSION, message)
    })?;
    values.texts = held.plain;
    values.secret_leaves = SecretLeaves::among(&held.secret).0;
    for (name, text) in held.secret.into_iter().filter(|(name, _)| name != SecretLeaves::KEY) {
        values.secret.insert(name.clone());
        values.texts.insert(name, text);
    }
    own.replace_parameters(&values);
    Ok((own, values))
}

/// Done when every dependency is ready as a whole. A held one that has failed does not stall us.
pub(crate) fn watch_all(
    subject: &Subject,
    reads: &Reads,
    children: &mut Children,
    findings: &mut Findings,
) -> Flow {
    let scope = &subject.spec().scope;
    let records = children.select(|record| !record.task && !record.dropped);
    let watch = |record: ChildRecord| {
        let (id, live) = (record.id(), reads.instance(&record.namespace, &record.instance, true)?);
        let (state, wait) = match live {
            Some(live) if live.is_ready() || live.is_suspended_at_rest() => {
                (ChildState::Ready, None)
            }
            Some(live) if live.stalled().is_some() => (ChildState::Failed, Some("it has failed")),
            Some(_) => (ChildState::Progressing, Some("it is not ready")),
            None => (record.state, Some("it is held, and is not installed")),
        };
        if scope.holds(&record.name) {
            children.change(&id, |record| record.state = state);
        }
        wait.map_or(Ok(()), |wait| Err(findings.wait(&id, wait)))
    };
    all(records.into_iter().map(watch)).map(drop)
}
