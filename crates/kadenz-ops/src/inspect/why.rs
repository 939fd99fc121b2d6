//! Why a tree is not ready: each cause, what lies behind it, and what to try.

use jiff::Timestamp;
use kadenz_api::{ObjectId, Wait, reason};
use kadenz_cluster::connect::Connection;
use kadenz_object::Target;
use kadenz_object::order::{self, Tier};

use super::KnownSecrets;
use super::censor::Censor;
use super::findings::Finding;
use super::investigator::{Investigator, blocking_objects};
use super::read_error::ReadError;
use crate::tree::why::{self, Chain};
use crate::tree::{Node, State, Tree, unattended};

/// Each cause costs several requests, and the first few tell the story.
const MOST_CAUSES: usize = 5;

/// Why a tree is not ready. A ready one has no causes.
#[derive(Debug)]
pub struct Explanation {
    /// Failures first.
    pub causes: Vec<Cause>,
    /// How many more Instances hold the root up, and were not looked at.
    pub more: usize,
    pub errors: Vec<ReadError>,
}

/// An Instance that holds the root up.
#[derive(Debug)]
pub struct Cause {
    /// The way to it from the root.
    pub chain: Chain,
    /// What is wrong behind its objects, faults first.
    pub findings: Vec<Finding>,
    /// Its waits for objects that no operator attends to.
    pub unattended: Vec<Wait>,
    pub advice: Vec<Advice>,
}

/// What to try. Each change is one to the root.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Advice {
    /// The pods may need what this post hook does, and it waits for them.
    RunPostHooksEarly {
        hook: String,
    },
    Unsuspend,
    /// Ask for the right to get the Instances of this namespace.
    AskForAccess {
        namespace: String,
    },
    /// Its turn does not come unless something drives the tree.
    Resume,
    UninstallUsers,
    /// Its removal failed: try again, or leave the cleanup plan out.
    SkipCleanup,
    /// Correct the spec, or roll back.
    CorrectSpec,
    /// Remove what is in the way, or take it over.
    TakeOver,
    /// An immutable field changed, so the object has to be replaced.
    Force,
    /// Resume once the cause of the failure is gone.
    Retry,
    /// Nothing is known to be wrong, so look at this object.
    Describe(ObjectId),
    /// Go on without the unattended objects, by setting `assumeReady` to this list.
    AssumeReady(Vec<String>),
}

/// Follows what the root waits for down to pods, claims and events.
pub async fn explain(connection: &Connection, tree: &Tree, now: Timestamp) -> Explanation {
    investigate(Investigator::new(connection), tree, now).await
}

/// As [`explain`], for others' eyes: no finding quotes a secret value. It also gives all that it
/// was read from.
pub async fn explain_redacted(
    connection: &Connection,
    known: &KnownSecrets,
    tree: &Tree,
    now: Timestamp,
) -> (Explanation, Vec<Target>) {
    let chains = why::causes(tree);
    let parts: Vec<_> = chains.iter().take(MOST_CAUSES).map(|it| it.cause(tree)).collect();
    let censor = Censor::learn(connection, known, tree, &parts).await;

    let mut investigator = Investigator::new(connection);
    investigator.quotes_messages = !censor.is_blind();
    let mut explanation = investigate(investigator, tree, now).await;
    for finding in explanation.causes.iter_mut().flat_map(|cause| &mut cause.findings) {
        finding.message = censor.redact(&finding.message);
    }
    (explanation, censor.found.targets)
}

async fn investigate(
    mut investigator: Investigator<'_>,
    tree: &Tree,
    now: Timestamp,
) -> Explanation {
    let chains = why::causes(tree);
    let more = chains.len().saturating_sub(MOST_CAUSES);

    let mut causes = Vec::new();
    for chain in chains.into_iter().take(MOST_CAUSES) {
        let findings = investigator.instance(chain.cause(tree)).await;
        causes.push(cause(tree, chain, findings, now));
    }
    Explanation { causes, more, errors: investigator.errors }
}

fn cause(tree: &Tree, chain: Chain, findings: Vec<Finding>, now: Timestamp) -> Cause {
    let node = chain.cause(tree);
    let overdue = node.waits().iter().filter(|wait| unattended::is_overdue(wait, now));
    let overdue: Vec<_> = overdue.cloned().collect();

    let look_closer = || describe(node).filter(|_| findings.is_empty());
    let assume_ready = || Advice::AssumeReady(unattended::to_assume_ready(tree, now));
    let advice = [
        held_hook(node),
        for_instance(node).or_else(look_closer),
        (!overdue.is_empty()).then(assume_ready),
    ];
    Cause { chain, findings, unattended: overdue, advice: advice.into_iter().flatten().collect() }
}

/// Helm runs post hooks without waiting, so a chart's pods may need what one of those does.
fn held_hook(node: &Node) -> Option<Advice> {
    let hook = node.status()?.run.as_ref()?.held_hooks.first()?;
    let blocking = blocking_objects(node.instance.as_ref()?);
    let waits_for_pods = blocking.into_iter().any(|id| order::tier(id) == Tier::Workload);
    waits_for_pods.then(|| Advice::RunPostHooksEarly { hook: hook.to_string() })
}

/// What to do about the Instance itself.
fn for_instance(node: &Node) -> Option<Advice> {
    let stalled = node.instance.as_ref().and_then(|instance| instance.stalled());
    let is_leaving = node.instance.as_ref().is_some_and(|instance| instance.is_leaving());

    Some(match (node.state, stalled.map_or("", |condition| &condition.reason)) {
        (State::Suspended, _) => Advice::Unsuspend,
        (State::Unknown, _) => Advice::AskForAccess { namespace: node.id.namespace.clone() },
        (State::Missing | State::Pending, _) => Advice::Resume,
        (_, reason::IN_USE) => Advice::UninstallUsers,
        (State::Failed, _) if is_leaving => Advice::SkipCleanup,
        (_, reason::INVALID_SPEC) => Advice::CorrectSpec,
        (_, reason::CONFLICT) => Advice::TakeOver,
        (_, reason::IMMUTABLE_FIELD) => Advice::Force,
        (State::Failed, _) => Advice::Retry,
        _ => return None,
    })
}

fn describe(node: &Node) -> Option<Advice> {
    let wait = node.waits().iter().find(|wait| !wait.object.name.is_empty())?;
    Some(Advice::Describe(wait.object.clone()))
}
