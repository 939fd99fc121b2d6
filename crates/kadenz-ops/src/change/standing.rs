//! Whether what a command asked for still stands, now that others have written too. Pure.
//!
//! An Instance's conditions speak of its latest spec, whoever wrote that. They answer a command
//! only for as long as that spec holds the command's change.

use std::collections::BTreeSet;

use kadenz_api::{ExecutionStatus, Instance, InstanceSpec, Request};

use super::request::Edit;
use super::{execution, spec};
use crate::error::Unfinished;

/// How many parameters a message names.
const NAMED: usize = 5;

#[derive(Debug)]
pub enum Standing {
    Stands,
    /// The plan that was asked for is complete, and what the Instance does now is for others.
    Met,
    /// The change has failed, and the engine is rolling it back.
    RollingBack,
    Superseded(Unfinished),
}

/// `asked` is the Instance as `edit` left it, and `now` is a later state of it.
pub fn of(edit: &Edit, asked: &Instance, now: &Instance) -> Standing {
    if now.metadata.generation <= asked.metadata.generation {
        return Standing::Stands;
    }

    let request = &now.spec.request;
    if edit.may_be_rolled_back()
        && request.rollback_cause.is_some()
        && request.id != asked.spec.request.id
    {
        return Standing::RollingBack;
    }

    let stands = match edit {
        Edit::Cancel => now.spec.request.cancel,
        Edit::Uninstall { .. } => {
            now.is_leaving()
                && removal_flags(&asked.spec.request) == removal_flags(&now.spec.request)
        }
        _ if asked.is_leaving() => now.is_leaving(),
        Edit::Trigger { .. } if is_undisturbed(asked, now) => true,
        // A plan that has begun mostly runs on, and a later change waits behind it.
        Edit::Trigger { .. } => match run_of(asked, now) {
            Some(ExecutionStatus::Complete) => return Standing::Met,
            _ if now.is_leaving() || now.spec.suspend => false,
            Some(run) => !run.is_terminal(),
            None => {
                now.spec.plan_execution == asked.spec.plan_execution && execution::is_waiting(now)
            }
        },
        _ if now.is_leaving() => false,
        Edit::Suspend(suspend) => now.spec.suspend == *suspend,
        Edit::Configure(_) | Edit::Rollback { .. } | Edit::Resume | Edit::Repair => {
            spec::same(&asked.spec, &now.spec) && asked.spec.scope == now.spec.scope
        }
    };
    if stands { Standing::Stands } else { Standing::Superseded(superseded(edit, asked, now)) }
}

fn is_undisturbed(asked: &Instance, now: &Instance) -> bool {
    spec::same(&asked.spec, &now.spec)
        && asked.spec.plan_execution == now.spec.plan_execution
        && !now.is_leaving()
}

/// How far the very run that `asked` triggered has come, while the status tells of it.
fn run_of(asked: &Instance, now: &Instance) -> Option<ExecutionStatus> {
    let execution = &asked.spec.plan_execution;
    let plan = now.status.as_ref()?.plan_status.get(&execution.plan_name)?;
    (!plan.uid.is_empty() && plan.uid == execution.uid).then_some(plan.status)
}

fn removal_flags(request: &Request) -> Vec<&'static str> {
    let flags = [
        (request.delete_data, "--delete-data"),
        (request.purge, "--purge"),
        (request.skip_cleanup, "--skip-cleanup"),
        (request.orphan, "--orphan"),
    ];
    flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect()
}

fn superseded(edit: &Edit, asked: &Instance, now: &Instance) -> Unfinished {
    let ours = match edit {
        Edit::Cancel => "the cancellation in".into(),
        _ if asked.is_leaving() => "the uninstall of".into(),
        Edit::Trigger { plan } => format!("plan {plan} of"),
        Edit::Rollback { .. } => "the rollback of".into(),
        Edit::Suspend(true) => "the suspension of".into(),
        _ => "this change of".into(),
    };
    Unfinished::Superseded { instance: now.into(), ours, theirs: later_change(asked, now) }
}

/// The later change, in words.
fn later_change(asked: &Instance, now: &Instance) -> String {
    let (old, new) = (&asked.spec, &now.spec);
    // Each command that brings a new spec sends a request with it.
    let is_command = old.request.id != new.request.id;
    let author = if is_command { "another command" } else { "an edit of the Instance" };
    let changes = changes(old, new);

    if now.is_leaving() {
        match removal_flags(&new.request).join(" ") {
            flags if !flags.is_empty() => format!("an uninstall with {flags}"),
            _ if asked.is_leaving() => "an uninstall with no flags".into(),
            _ => "an uninstall".into(),
        }
    } else if asked.is_leaving() {
        format!("{author} that called it off")
    } else if is_command && new.request.rollback_to != 0 && !changes.is_empty() {
        format!("a rollback to revision {}", new.request.rollback_to)
    } else if !changes.is_empty() {
        format!("{author} that changed {}", changes.join(", "))
    } else if old.suspend != new.suspend {
        if new.suspend { "a suspend" } else { "an unsuspend" }.into()
    } else if old.plan_execution == new.plan_execution {
        "a request to carry on".into()
    } else if new.plan_execution.plan_name.is_empty() {
        format!("{author} that withdrew it")
    } else {
        format!("a trigger of plan {}", new.plan_execution.plan_name)
    }
}

/// What differs between two specs. Values are left out, since a hand edit may hold a secret one.
fn changes(old: &InstanceSpec, new: &InstanceSpec) -> Vec<String> {
    let names: BTreeSet<_> = old.parameters.keys().chain(new.parameters.keys()).collect();
    let differs = |name: &&String| old.parameters.get(*name) != new.parameters.get(*name);
    let names: Vec<_> = names.into_iter().filter(differs).map(String::as_str).collect();
    let parameters = match names.as_slice() {
        [name] => format!("the parameter {name}"),
        names if names.len() <= NAMED => format!("the parameters {}", names.join(", ")),
        names => format!("{} parameters", names.len()),
    };

    let parts = [
        (
            old.operator_version != new.operator_version,
            format!("the package to {}", new.operator_version.name),
        ),
        (!names.is_empty(), parameters),
        (old.parameters_from != new.parameters_from, "the secret or referenced values".into()),
        (old.patches != new.patches, "the patches".into()),
        (old.scope != new.scope, "which parts are held".into()),
        (old.policy != new.policy, "the policy".into()),
        (old.service_account_name != new.service_account_name, "the service account".into()),
    ];
    parts.into_iter().filter_map(|(differs, part)| differs.then_some(part)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::change::Removal;

    fn instance(generation: i64, spec: &Value, status: &Value) -> Instance {
        let metadata = json!({"namespace": "n", "name": "a", "generation": generation});
        from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap()
    }

    fn standing(edit: &Edit, asked: &Value, now: &Value, status: &Value) -> String {
        match of(edit, &instance(1, asked, &Value::Null), &instance(2, now, status)) {
            Standing::Superseded(Unfinished::Superseded { theirs, .. }) => theirs,
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn a_change_is_superseded_only_by_a_spec_that_no_longer_holds_it() {
        let back = Edit::Rollback { to: None };
        let remove = Edit::Uninstall { removal: Removal::default(), may_be_absent: false };
        let (none, sized) = (json!({}), json!({"parameters": {"SIZE": "hunter2"}}));
        let request = |request: Value| json!({"request": request});
        let leaving = request(json!({"uninstall": true}));
        for (edit, asked, now, expected) in [
            (&back, &none, request(json!({"id": "2", "retry": true})), "Stands"),
            (&back, &none, json!({"planExecution": {"planName": "backup"}}), "Stands"),
            (
                &back,
                &none,
                sized.clone(),
                "an edit of the Instance that changed the parameter SIZE",
            ),
            (
                &back,
                &sized,
                request(json!({"id": "2", "rollbackTo": 3})),
                "a rollback to revision 3",
            ),
            (&back, &none, json!({"suspend": true}), "a suspend"),
            (&back, &none, leaving.clone(), "an uninstall"),
            (&Edit::Suspend(false), &none, sized.clone(), "Stands"),
            (&Edit::Suspend(true), &json!({"suspend": true}), none.clone(), "an unsuspend"),
            (&remove, &leaving, request(json!({"id": "2", "uninstall": true})), "Stands"),
            (
                &remove,
                &leaving,
                request(json!({"uninstall": true, "orphan": true})),
                "an uninstall with --orphan",
            ),
            (&remove, &leaving, none.clone(), "an edit of the Instance that called it off"),
            (
                &Edit::Cancel,
                &request(json!({"cancel": true})),
                none.clone(),
                "a request to carry on",
            ),
        ] {
            assert_eq!(standing(edit, asked, &now, &Value::Null), expected, "{now}");
        }
    }

    #[test]
    fn a_trigger_is_judged_by_its_own_run() {
        let edit = Edit::Trigger { plan: "backup".into() };
        let asking =
            |plan: &str, uid: &str| json!({"planExecution": {"planName": plan, "uid": uid}});
        let (ours, other) = (asking("backup", "1"), asking("restore", "2"));
        let mut updated = ours.clone();
        updated["patches"] = json!([{}]);
        let ran = |uid: &str, end: &str| {
            let plans = json!({"backup": {"uid": uid, "status": end}});
            json!({"executionSeen": format!("backup/{uid}"), "planStatus": plans})
        };
        for (now, status, expected) in [
            (&other, ran("0", "COMPLETE"), "a trigger of plan restore"),
            (&other, ran("1", "IN_PROGRESS"), "Stands"),
            (&other, ran("1", "COMPLETE"), "Met"),
            (&updated, ran("0", "COMPLETE"), "Stands"),
            (&updated, ran("1", "FATAL_ERROR"), "an edit of the Instance that changed the patches"),
        ] {
            assert_eq!(standing(&edit, &ours, now, &status), expected, "{now} {status}");
        }
    }
}
