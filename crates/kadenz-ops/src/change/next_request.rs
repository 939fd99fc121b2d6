//! Which one-shot request, in `spec.request`, a change sends. Pure.

use kadenz_api::{Instance, Request, build};

use super::request::{Overrides, Removal};

/// What a change asks for beside the spec.
#[derive(Clone, Copy, Debug, Default)]
pub struct RequestFlags {
    pub overrides: Overrides,
    pub repair: bool,
    /// Whether pruning waits for other clusters; `None` leaves an earlier hold as it is.
    pub hold_prune: Option<bool>,
}

impl RequestFlags {
    /// The request that goes with a new spec, without an id.
    pub fn with_new_spec(self) -> Request {
        build!(Request {
            retry: true,
            repair: self.repair,
            force: self.overrides.force,
            take_over: self.overrides.take_over,
            hold_prune: self.hold_prune == Some(true),
        })
    }

    /// The request, without an id, that an unchanged spec needs in order to go on; mostly none.
    ///
    /// The flags of the last request still hold, since it belongs to the same revision.
    pub fn with_same_spec(self, live: &Instance, has_failure: bool) -> Option<Request> {
        let last = &live.spec.request;
        let mut next = last.clone();
        next.hold_prune &= self.hold_prune != Some(false);
        if !live.is_ready() {
            next.force |= self.overrides.force;
            next.take_over |= self.overrides.take_over;
        }

        // What failed under KUDO, here or in a child, shows as a failure only once it is taken over.
        if next == *last
            && !self.overrides.regenerate
            && !has_failure
            && !kadenz_engine::is_left_by_kudo(live)
        {
            return None;
        }

        (next.retry, next.repair, next.cancel) = (true, self.repair, false);
        (next.timed_out, next.rollback_cause) = (false, None);
        next.hold_prune |= self.hold_prune == Some(true);
        Some(next)
    }
}

/// The request to put drift right, without an id. What the last one allowed is over.
pub fn repair(last: &Request, overrides: Overrides) -> Request {
    let mut next =
        RequestFlags { overrides, repair: true, hold_prune: Some(last.hold_prune) }.with_new_spec();
    next.regenerate.clone_from(&last.regenerate);
    next
}

/// The request to uninstall, without an id.
pub fn uninstall(removal: Removal) -> Request {
    let Removal { delete_data, purge, skip_cleanup, orphan } = removal;
    build!(Request { uninstall: true, retry: true, delete_data, purge, skip_cleanup, orphan })
}

/// The request to cancel the running plan, without an id.
pub fn cancel(last: &Request) -> Request {
    let mut next = last.clone();
    (next.cancel, next.retry, next.repair) = (true, false, false);
    (next.timed_out, next.rollback_cause) = (false, None);
    next
}

/// The request to fail the running plan for lack of time, without an id.
pub fn time_out(last: &Request) -> Request {
    let mut next = cancel(last);
    next.timed_out = true;
    next
}

/// The request, without an id, to go on with the pruning that waited for other clusters.
pub fn release_prune(last: &Request) -> Request {
    let mut next = last.clone();
    (next.hold_prune, next.repair) = (false, false);
    next
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::tree::samples::{failed, ready, running};

    fn asked(mut instance: Instance, request: serde_json::Value) -> Instance {
        instance.spec.request = from_value(request).unwrap();
        instance
    }

    #[test]
    fn an_unchanged_spec_gets_a_request_only_when_it_needs_one() {
        let plain = RequestFlags::default();
        let forced = RequestFlags {
            overrides: Overrides { force: true, take_over: false, regenerate: false },
            ..plain
        };
        let alone = RequestFlags { hold_prune: Some(false), ..plain };
        let held = || asked(ready("a"), json!({"holdPrune": true}));
        let cancelled = asked(failed("a", ""), json!({"cancel": true, "takeOver": true}));
        for (flags, live, expected) in [
            (plain, ready("a"), json!(null)),
            (forced, ready("a"), json!(null)),
            (plain, asked(ready("a"), json!({"cancel": true})), json!(null)),
            (plain, running("a", []), json!(null)),
            (forced, running("a", []), json!({"retry": true, "force": true})),
            (plain, failed("a", ""), json!({"retry": true})),
            (plain, cancelled, json!({"retry": true, "takeOver": true})),
            (plain, held(), json!(null)),
            (alone, held(), json!({"retry": true})),
        ] {
            let request = flags.with_same_spec(&live, live.stalled().is_some());
            assert_eq!(json!(request), expected, "{flags:?} {:?}", live.spec.request);
        }
    }
}
