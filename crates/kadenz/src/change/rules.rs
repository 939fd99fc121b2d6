//! Which request a verb sends, and when it refuses. Pure.

use std::cmp::Ordering;

use kadenz_api::{
    Dialect, ExecutionStatus, Instance, OperatorVersionSpec, Request, Sharing, build,
    condition_type, reason,
};
use kadenz_render::version::{self, Range};

use super::command;
use super::flags::OverrideArgs;
use super::spec::is_chart;
use crate::failure::{Failure, Result};

/// What a verb that configures an Instance asks for beside the spec.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wishes {
    pub overrides: OverrideArgs,
    pub repair: bool,
    /// Whether pruning waits for other clusters; `None` leaves an earlier hold as it is.
    pub hold_prune: Option<bool>,
}

impl Wishes {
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
        next.hold_prune |= self.hold_prune == Some(true);
        Some(next)
    }
}

/// The request to put drift right, without an id. What the last one allowed is over.
pub fn repair(last: &Request, overrides: OverrideArgs) -> Request {
    let mut next =
        Wishes { overrides, repair: true, hold_prune: Some(last.hold_prune) }.with_new_spec();
    next.regenerate.clone_from(&last.regenerate);
    next
}

/// Refuses to move `instance` to another package, or, unless `any_order`, to a lower version.
pub fn check_move(
    instance: &Instance,
    from: Option<&OperatorVersionSpec>,
    to: &OperatorVersionSpec,
    any_order: bool,
) -> Result {
    let name = instance.name();
    let refuses = |range: &str| Range::parse(range).is_ok_and(|range| !range.matches(&to.version));
    if let Some(user) = Sharing::of(instance).users.iter().find(|user| refuses(&user.range)) {
        let (who, range) = (format!("{}/{}", user.namespace, user.name), &user.range);
        let message = format!("{name} is shared, and {who} needs {range}, not {}", to.version);
        return Err(Failure::failed(message).hint(format!("upgrade {who} first")));
    }
    let Some(from) = from else { return Ok(()) };
    let another = "choose another --instance, or uninstall this one first";
    // Manifests are named after their Instance, so equal names prove nothing.
    let (was, is) = (sort_of(from), sort_of(to));
    if was != is {
        let message =
            format!("{name} is an Instance of {}, not of {}", describe(from), describe(to));
        return Err(Failure::usage(message).hint(another));
    }
    if is == Sort::Manifests {
        return Ok(());
    }
    if from.operator.name != to.operator.name {
        let (old, new) = (&from.operator.name, &to.operator.name);
        return Err(
            Failure::usage(format!("{name} is an Instance of {old}, not of {new}")).hint(another)
        );
    }
    let order =
        version::compare_pairs((&to.app_version, &to.version), (&from.app_version, &from.version));
    if order == Ordering::Less && !any_order {
        let message = format!("{name} runs {}, and {} is lower", title(from), title(to));
        return Err(Failure::usage(message).hint(
            "`kadenz rollback` returns to a revision, and `kadenz apply` takes any version",
        ));
    }
    Ok(())
}

#[derive(PartialEq)]
enum Sort {
    Manifests,
    Chart,
    Package,
}

fn sort_of(package: &OperatorVersionSpec) -> Sort {
    match package.dialect {
        _ if is_chart(package) => Sort::Chart,
        Dialect::Plain => Sort::Manifests,
        _ => Sort::Package,
    }
}

fn describe(package: &OperatorVersionSpec) -> String {
    match sort_of(package) {
        Sort::Manifests => "plain manifests".into(),
        Sort::Chart => format!("the chart {}", package.operator.name),
        Sort::Package => format!("the package {}", package.operator.name),
    }
}

/// Such as `kafka 1.0.0 (app 3.9.1)`.
pub fn title(package: &OperatorVersionSpec) -> String {
    let plain = format!("{} {}", package.operator.name, package.version);
    if package.app_version.is_empty() {
        plain
    } else {
        format!("{plain} (app {})", package.app_version)
    }
}

/// Refuses a server whose major.minor is below what the package asks for.
pub fn check_server(package: &str, needed: &str, server: &str) -> Result {
    let minor = |text| version::parse(text).map(|version| (version.major, version.minor));
    match (minor(needed), minor(server)) {
        (Some(least), Some(found)) if found < least => Err(Failure::failed(format!(
            "{package} needs Kubernetes {needed} or later, and the cluster runs {server}"
        ))
        .hint("upgrade the cluster, or choose an older --operator-version")),
        _ => Ok(()),
    }
}

/// The revision that a rollback restores: `to`, or else the last good one before the present.
pub fn rollback_target(live: &Instance, to: Option<u32>) -> Result<u32> {
    let recovered = kadenz_engine::as_recovered(live);
    let live = recovered.as_ref().unwrap_or(live);
    let history = live.status.as_ref().map_or(&[][..], |status| &status.history);
    let name = live.name();
    let hint = format!("{} lists its revisions", command("history", live));
    if let Some(to) = to {
        let kept = history.iter().any(|revision| revision.revision == to);
        let lost = || Failure::usage(format!("{name} has no revision {to}")).hint(hint);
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
    let mut earlier = history.iter().rev().skip(usize::from(!was_refused));
    let good = earlier.find(|revision| revision.status == ExecutionStatus::Complete);
    good.map(|revision| revision.revision).ok_or_else(|| {
        Failure::failed(format!("{name} has no earlier revision that succeeded")).hint(hint)
    })
}

/// Whether a plan is running, or is about to.
pub fn is_busy(live: &Instance) -> bool {
    let run = live.status.as_ref().and_then(|status| status.run.as_ref());
    run.is_some_and(|run| !run.status.is_terminal())
        || live.current_condition(condition_type::READY).is_none()
}

fn is_execution_seen(live: &Instance) -> bool {
    let asked = &live.spec.plan_execution;
    let key = format!("{}/{}", asked.plan_name, asked.uid);
    live.status.as_ref().is_some_and(|status| status.execution_seen == key)
}

/// Whether the plan that `spec.planExecution` asks for has yet to start, and can.
pub fn is_execution_waiting(live: &Instance) -> bool {
    let is_asked = !live.spec.plan_execution.plan_name.is_empty();
    is_asked && !is_execution_seen(live) && live.stalled().is_none()
}

/// Whether that plan has yet to start, or is running.
pub fn is_execution_open(live: &Instance) -> bool {
    is_execution_waiting(live) || is_execution_seen(live) && execution_end(live).is_none()
}

/// How the plan that `spec.planExecution` asks for ended, once it has.
pub fn execution_end(live: &Instance) -> Option<ExecutionStatus> {
    let plans = &live.status.as_ref()?.plan_status;
    let end = plans.get(&live.spec.plan_execution.plan_name)?.status;
    (is_execution_seen(live) && end.is_terminal()).then_some(end)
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
        let plain = Wishes::default();
        let forced = Wishes {
            overrides: OverrideArgs { force: true, take_over: false, regenerate: false },
            ..plain
        };
        let alone = Wishes { hold_prune: Some(false), ..plain };
        let held = || asked(ready("a"), json!({"holdPrune": true}));
        let cancelled = asked(failed("a", ""), json!({"cancel": true, "takeOver": true}));
        for (wishes, live, expected) in [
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
            let request = wishes.with_same_spec(&live, live.stalled().is_some());
            assert_eq!(json!(request), expected, "{wishes:?} {:?}", live.spec.request);
        }
    }

    #[test]
    fn d23_the_order_of_versions_uses_both() {
        let version = |name: &str, app: &str, version: &str| -> OperatorVersionSpec {
            from_value(json!({"operator": {"name": name}, "appVersion": app, "version": version}))
                .unwrap()
        };
        let from = version("db", "5.7", "1.0.0");
        for (to, upgrade, apply) in [
            (version("db", "5.7", "1.0.1"), true, true),
            (version("db", "5.10", "1.0.0"), true, true),
            (version("db", "5.7", "1.0.0"), true, true),
            (version("db", "5.6", "1.0.0"), false, true),
            (version("db", "5.7", "0.9.0"), false, true),
            (version("web", "5.7", "2.0.0"), false, false),
        ] {
            let allowed = |any| check_move(&ready("a"), Some(&from), &to, any).is_ok();
            assert_eq!((allowed(false), allowed(true)), (upgrade, apply), "{}", title(&to));
        }
    }

    #[test]
    fn a_shared_instance_stays_inside_its_users_ranges() {
        let users = json!({"users": [{"namespace": "shop", "name": "web", "range": "^1"}]});
        let mut shared = ready("db");
        shared.metadata.annotations = Some([("kadenz.dev/users".into(), users.to_string())].into());
        let to = |version: &str| build!(OperatorVersionSpec { version });
        assert!(check_move(&shared, None, &to("1.4.0"), false).is_ok());
        let refusal = check_move(&shared, None, &to("2.0.0"), true).unwrap_err();
        assert_eq!(refusal.to_string(), "db is shared, and shop/web needs ^1, not 2.0.0");
    }

    #[test]
    fn only_a_lower_major_and_minor_is_refused() {
        assert!(check_server("a", "1.34.9", "v1.34.1-eks-5").is_ok());
        assert!(check_server("a", "", "v1.34.1").is_ok());
        assert!(check_server("a", "v1.35", "v1.34.1+k3s1").is_err());
    }

    #[test]
    fn a_rollback_goes_to_the_last_good_revision_and_an_unfinished_one_carries_on() {
        let with = |ends: &[(&str, u32)], rolling_to: u32| {
            let mut live = asked(ready("a"), json!({"rollbackTo": rolling_to}));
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
            assert_eq!(rollback_target(&live, to).ok(), expected);
        }
    }
}
