//! Instances that may not be driven at all, because there is no account to drive them as.

use jiff::Timestamp;
use kadenz_api::{FORMAT_REVISION, Instance, InstanceStatus, build, reason};
use kadenz_engine::{Action, ActionId, Decision, Event, Fault, Origin, Write};

/// Why nothing may be done as `account`, for a resource of this `kind`.
pub fn account_fault(kind: &str, account: &str, multi_tenant: bool) -> Option<String> {
    let is_allowed =
        |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte);
    if account.is_empty() && multi_tenant {
        return Some(format!("this controller serves only {kind}s that name a ServiceAccount"));
    }
    (!account.bytes().all(is_allowed))
        .then(|| format!("{account:?} is not the name of a ServiceAccount"))
}

pub(super) fn objection(instance: &Instance, multi_tenant: bool) -> Option<Fault> {
    let message = account_fault("Instance", &instance.spec.service_account_name, multi_tenant)?;
    let hint = "name an account of its namespace in spec.serviceAccountName, or with `kadenz update --service-account NAME`";
    Some(Fault {
        reason: reason::INVALID_SPEC.into(),
        message,
        hint: Some(hint.into()),
        origin: Origin::Unknown,
    })
}

/// Stalls the Instance. It is let go once Kubernetes is deleting it, or if it never made anything:
/// deleting it ourselves would hand its objects to the garbage collector, whatever was asked.
pub(super) fn refuse(instance: &Instance, fault: &Fault, now: Timestamp) -> Decision {
    let blank = || build!(InstanceStatus { format_revision: FORMAT_REVISION });
    let mut status = instance.status.clone().unwrap_or_else(blank);
    let is_empty = status.accepted.is_none() && status.plan_status.is_empty();
    if instance.metadata.deletion_timestamp.is_some() || (instance.is_leaving() && is_empty) {
        let finish = Action { id: ActionId::Finish, write: Write::Finish { namespace_uid: None } };
        return Decision { status, lanes: vec![vec![finish]], ..Decision::default() };
    }
    let generation = instance.metadata.generation.unwrap_or_default();
    kadenz_engine::stall(&mut status, fault, generation, now);
    let event = Event { warning: true, reason: fault.reason.clone(), message: fault.to_string() };
    Decision { status, events: vec![event], fault: Some(fault.clone()), ..Decision::default() }
}

#[cfg(test)]
mod tests {
    use kadenz_api::InstanceSpec;

    use super::*;

    fn instance(account: &str) -> Instance {
        let mut instance =
            Instance::new("db", build!(InstanceSpec { service_account_name: account }));
        instance.metadata.generation = Some(3);
        instance
    }

    #[test]
    fn an_account_must_have_a_plain_name_and_tenants_must_have_one() {
        for (account, multi_tenant, refused) in [
            ("", false, false),
            ("", true, true),
            ("deployer", true, false),
            ("a:b", false, true),
            ("a\nb", true, true),
        ] {
            assert_eq!(
                objection(&instance(account), multi_tenant).is_some(),
                refused,
                "{account:?}"
            );
        }
    }

    #[test]
    fn a_refused_instance_stalls_once_and_can_still_be_removed() {
        let mut instance = instance("");
        let fault = objection(&instance, true).unwrap();
        instance.status = Some(refuse(&instance, &fault, Timestamp::UNIX_EPOCH).status);
        assert_eq!(instance.stalled().unwrap().reason, reason::INVALID_SPEC);
        assert_eq!(Some(refuse(&instance, &fault, Timestamp::MAX).status), instance.status);

        instance.spec.request.uninstall = true;
        let writes: Vec<_> =
            refuse(&instance, &fault, Timestamp::MAX).lanes.into_iter().flatten().collect();
        assert!(matches!(
            writes[..],
            [Action { write: Write::Finish { namespace_uid: None }, .. }]
        ));
    }

    #[test]
    fn a_refused_instance_that_has_objects_is_not_uninstalled() {
        let mut instance = instance("");
        instance.spec.request.uninstall = true;
        instance.status =
            Some(build!(InstanceStatus { accepted: kadenz_api::Accepted::default() }));
        let decision = refuse(&instance, &objection(&instance, true).unwrap(), Timestamp::MAX);
        assert!(decision.lanes.is_empty() && decision.fault.is_some());
    }
}
