//! Why a piece of work is not done yet.
//!
//! Each function of the engine goes as far as it can and returns a [`Stop`] where it cannot, so
//! it reads as if its questions and writes were immediate.

use kadenz_api::ObjectId;
use kadenz_object::{RequestError, redact};

use crate::action_id::ActionId;
use crate::fault::Fault;

/// Why something is not done.
#[derive(Debug)]
pub(crate) enum Stop {
    /// A write is queued, or a wait is noted.
    Wait,
    Retry(Box<Retryable>),
    Fatal(Box<Fault>),
    /// A question is queued.
    Ask,
}

pub(crate) type Flow<T = ()> = Result<T, Stop>;

/// An error that may pass. Its text may quote a secret, so it is redacted before it is shown.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Retryable {
    #[error("{}", .0.message)]
    Read(RequestError),
    #[error("the driver answered another question")]
    WrongAnswer,
    #[error("cannot {action}: {}", .cause.message)]
    Write { action: ActionId, cause: RequestError },
    /// The failure of a write that carries a Secret, shown without any value that it quotes.
    #[error("{}", redact::strip_values(&.0.to_string()))]
    SecretWrite(#[source] Box<Retryable>),
    #[error("{}", describe_refusal(.object, .cause))]
    Refused { object: ObjectId, cause: RequestError },
    /// A webhook or a policy refuses an object, and is given more time.
    #[error("{}", .0.message)]
    Denied(Fault),
    #[error("{0:#} was deleted as soon as it was written")]
    GoneOnceWritten(ObjectId),
    #[error("{0:#} was deleted as soon as it was created")]
    GoneOnceCreated(ObjectId),
    #[error("{0:#} did not keep the change that was made to it")]
    ChangeUndone(ObjectId),
    #[error("{0:#} did not keep its new retention policy")]
    RetentionUndone(ObjectId),
    #[error("{version} is not yet published in namespace {namespace}")]
    NotPublished { version: String, namespace: String },
    /// A Pipe's file cannot be made into its ConfigMap or Secret.
    #[error(transparent)]
    Artifact(kadenz_object::pipe::PipeError),
    #[error("task {task} asks for an error")]
    Dummy { task: String },
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fatal(Box::new(fault))
    }
}

impl From<Retryable> for Stop {
    fn from(error: Retryable) -> Self {
        Self::Retry(Box::new(error))
    }
}

/// The server's refusal of an apply, in words.
pub(crate) fn describe_refusal(object: &ObjectId, cause: &RequestError) -> String {
    format!("cannot apply {object:#}: {}", redact::about(object, &cause.message))
}

/// Of two results of independent work, the one that matters more.
pub(crate) fn worst(first: Flow, second: Flow) -> Flow {
    let weight = |flow: &Flow| match flow {
        Ok(()) => 0,
        Err(Stop::Wait) => 1,
        Err(Stop::Retry(_)) => 2,
        Err(Stop::Fatal(_)) => 3,
        Err(Stop::Ask) => 4,
    };
    if weight(&second) > weight(&first) { second } else { first }
}

/// Collects all the results, so that their questions are asked together.
pub(crate) fn all<T>(flows: impl IntoIterator<Item = Flow<T>>) -> Flow<Vec<T>> {
    let (mut values, mut outcome) = (Vec::new(), Ok(()));
    for flow in flows {
        outcome = worst(outcome, flow.map(|value| values.push(value)));
    }
    outcome.map(|()| values)
}
