//! What a Stack's root needs, judged from the Stack's status and the root's history. Pure.

use kadenz_api::names::{annotation, label};
use kadenz_api::{Attempt, Instance, Request, Revision, SourceRevision, Stack, StackStatus};
use kadenz_object::hash;
use kadenz_ops::stack::is_marked;
use kube::ResourceExt;

/// What a user has asked of this sync, beyond following the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urge {
    None,
    /// Apply although nothing is new, which tries a failure again and puts drift right.
    Sync,
    /// The same, although the tree was rolled back.
    Reapply,
}

impl Urge {
    pub fn of(stack: &Stack, status: &StackStatus) -> Self {
        let id = stack.annotation(annotation::SYNC);
        // After a restore, the annotations are those of requests that were obeyed long ago.
        if id == status.sync_seen || status.observed_generation == 0 {
            return Self::None;
        }
        let reapplies = !id.is_empty() && id == stack.annotation(annotation::REAPPLY);
        if reapplies { Self::Reapply } else { Self::Sync }
    }
}

/// Tells whether someone else has changed what a Stack decides. A request or a suspension is no change.
pub fn spec_hash(root: Option<&Instance>) -> String {
    let decided = |root: &Instance| {
        let mut spec = root.spec.clone();
        (spec.request, spec.plan_execution, spec.suspend) = Default::default();
        hash::short(None, &(spec, is_marked(root)))
    };
    root.map(decided).unwrap_or_default()
}

/// The revision to which the root was rolled back, if that came after the Stack's last `attempt`.
pub fn rolled_back_to(root: Option<&Instance>, attempt: Option<&Attempt>) -> Option<u32> {
    let Request { id, rollback_to: to, .. } = &root?.spec.request;
    let is_earlier = |it: &Attempt| it.request != *id && it.spec != spec_hash(root);
    (*to != 0 && attempt.is_none_or(is_earlier)).then_some(*to)
}

/// Whether `revision` needs no loading, because the root has it, or was rolled back from it.
pub fn is_dealt_with(
    stack: &Stack,
    status: &StackStatus,
    root: Option<&Instance>,
    revision: &str,
) -> bool {
    status.attempted.as_ref().is_some_and(|attempt| {
        attempt.source.revision == revision
            && status.pending.as_ref().is_none_or(|pending| pending.revision != revision)
            && Some(attempt.generation) == stack.metadata.generation
            && (is_as_left(stack, attempt, root) || rolled_back_to(root, Some(attempt)).is_some())
    })
}

fn is_as_left(stack: &Stack, attempt: &Attempt, root: Option<&Instance>) -> bool {
    let shard = root.and_then(|root| root.labels().get(label::SHARD));
    attempt.spec == spec_hash(root)
        && Some(attempt.generation) == stack.metadata.generation
        && shard.map_or("", String::as_str) == stack.shard()
}

/// What to do with a revision that is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The root has this content already.
    Keep,
    /// The root was rolled back from this content.
    Hold,
    Apply,
}

pub fn step(
    stack: &Stack,
    attempt: Option<&Attempt>,
    root: Option<&Instance>,
    loaded: &SourceRevision,
    urge: Urge,
) -> Step {
    let was_attempted = attempt.is_some_and(|it| it.source.content == loaded.content);
    // A reapply lasts for as long as its change waits for approval.
    let reapplies =
        urge == Urge::Reapply || stack.pending().is_some_and(|it| it.content == loaded.content);
    if let Some(to) = rolled_back_to(root, attempt).filter(|_| !reapplies) {
        // The status is lost in a restore, or late after a crash. The history is neither.
        let has_it =
            |it: &Revision| it.source.as_ref().is_some_and(|it| it.content == loaded.content);
        let was_left = history(root).iter().rfind(|it| it.rollback_to == 0).is_some_and(has_it);
        let was_restored = history(root).iter().any(|it| it.revision == to && has_it(it));
        return if (was_attempted || was_left) && !was_restored { Step::Hold } else { Step::Apply };
    }

    let is_as_left = attempt.is_some_and(|it| is_as_left(stack, it, root));
    if was_attempted && is_as_left && urge == Urge::None { Step::Keep } else { Step::Apply }
}

/// Whether the root was rolled back, and has yet to recover the history that says from what.
pub fn is_recovering(root: Option<&Instance>) -> bool {
    rolled_back_to(root, None).is_some() && history(root).is_empty()
}

pub fn history(root: Option<&Instance>) -> &[Revision] {
    root.and_then(|root| root.status.as_ref()).map_or(&[], |status| &status.history)
}

#[cfg(test)]
mod tests {
    use kadenz_api::build;
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_rollback_holds_against_the_content_that_it_left_and_no_other() {
        let source = |content: &str| build!(SourceRevision { content });
        let root: Instance = from_value(json!({
            "metadata": {},
            "spec": {"request": {"id": "back", "rollbackTo": 1}},
            "status": {"history": [
                {"revision": 1, "source": source("good")},
                {"revision": 2, "source": source("bad")},
                {"revision": 3, "source": source("good"), "rollbackTo": 1},
            ]},
        }))
        .unwrap();
        let attempt = |content, spec: &str| Some(build!(Attempt { source: source(content), spec }));

        for (attempt, loaded, urge, expected) in [
            (attempt("bad", "other"), "bad", Urge::None, Step::Hold),
            (attempt("bad", "other"), "bad", Urge::Sync, Step::Hold),
            (attempt("bad", "other"), "bad", Urge::Reapply, Step::Apply),
            (attempt("bad", "other"), "fixed", Urge::None, Step::Apply),
            // The status was lost, or never written.
            (None, "bad", Urge::None, Step::Hold),
            (attempt("good", "other"), "bad", Urge::None, Step::Hold),
            (attempt("good", "other"), "good", Urge::None, Step::Apply),
            // The commit was reverted, and then the root was edited.
            (
                Some(build!(Attempt { source: source("good"), request: "back" })),
                "bad",
                Urge::None,
                Step::Apply,
            ),
            // It was reverted, and then brought back.
            (attempt("good", &spec_hash(Some(&root))), "bad", Urge::None, Step::Apply),
        ] {
            let found =
                step(&Stack::default(), attempt.as_ref(), Some(&root), &source(loaded), urge);
            assert_eq!(found, expected, "{attempt:?} {loaded} {urge:?}");
        }
    }
}
