//! Which revision a rollback restores. Pure.

use kadenz_api::{ExecutionStatus, Instance, Scope, reason};

use crate::error::Refusal;

/// The revision that a rollback restores: `to`, or else the last one before the present that was
/// good for the parts in `scope`.
pub fn revision_to_restore(
    live: &Instance,
    to: Option<u32>,
    scope: &Scope,
) -> Result<u32, Refusal> {
    let recovered = kadenz_engine::as_recovered(live);
    let live = recovered.as_ref().unwrap_or(live);
    let history = live.status.as_ref().map_or(&[][..], |status| &status.history);

    if let Some(to) = to {
        let kept = history.iter().any(|revision| revision.revision == to);
        let lost = || Refusal::NoSuchRevision { instance: live.into(), revision: to };
        return kept.then_some(to).ok_or_else(lost);
    }

    // Going back again from an unfinished rollback would return to the spec that it left.
    let unfinished = live.spec.request.rollback_to;
    let is_over = |last: &kadenz_api::Revision| {
        last.rollback_to == unfinished && last.status == ExecutionStatus::Complete
    };
    if unfinished != 0 && !history.last().is_some_and(is_over) {
        return Ok(unfinished);
    }

    let was_refused = live.stalled().is_some_and(|stalled| {
        [reason::INVALID_SPEC, reason::INVALID_OPERATOR_VERSION].contains(&stalled.reason.as_str())
    });
    let earlier = history.split_last().filter(|_| !was_refused).map_or(history, |(_, it)| it);
    kadenz_engine::good_revisions(earlier, scope)
        .next()
        .ok_or_else(|| Refusal::NoGoodRevision(live.into()))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::tree::samples::ready;

    #[test]
    fn a_rollback_goes_to_the_last_good_revision_and_an_unfinished_one_carries_on() {
        let with = |ends: &[(&str, u32)], rolling_to: u32| {
            let mut live = ready("a");
            live.spec.request.rollback_to = rolling_to;
            let revision = |((status, to), number): (&(&str, u32), u32)| {
                from_value(json!({"revision": number, "status": status, "rollbackTo": to})).unwrap()
            };
            live.status.as_mut().unwrap().history = ends.iter().zip(1..).map(revision).collect();
            live
        };
        let (good, bad) = (("COMPLETE", 0), ("FATAL_ERROR", 0));
        for (live, to, expected) in [
            (with(&[good, good], 0), None, Some(1)),
            (with(&[good, bad, bad], 0), None, Some(1)),
            (with(&[good], 0), None, None),
            (with(&[good, bad, good], 0), Some(2), Some(2)),
            (with(&[good, good], 0), Some(7), None),
            (with(&[good, good, ("IN_PROGRESS", 1)], 1), None, Some(1)),
            (with(&[good, good, ("COMPLETE", 1)], 1), None, Some(2)),
        ] {
            assert_eq!(revision_to_restore(&live, to, &Scope::default()).ok(), expected);
        }
    }
}
