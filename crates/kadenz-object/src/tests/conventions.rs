//! Custom resources that no rule names.

use kadenz_api::{HealthRule, build};

use super::health::{UNSEEN, table};
use super::{object, yaml};
use crate::health::{Hints, Missing, StatusSchema, judge};

const THING: &str = "x.io/v1 Thing";
const UNREPORTED: &str = "wait: its operator has not reported on it";

/// The conditions are written as `Type=Status/Reason@second`.
fn is_held_up_by(conditions: &str) -> bool {
    let condition = |short: &str| {
        let (short, second) = short.split_once('@').unwrap_or((short, "0"));
        let (short, reason) = short.split_once('/').unwrap_or((short, ""));
        let (name, status) = short.split_once('=').unwrap();
        format!(
            "{{type: {name}, status: '{status}', reason: '{reason}', lastTransitionTime: '2026-01-01T00:00:0{second}Z'}}"
        )
    };
    let list = conditions.split(' ').map(condition).collect::<Vec<_>>().join(", ");
    let thing = object(THING, &format!("status: {{conditions: [{list}]}}"));
    judge(&thing, &Hints::default()).health.holds_up()
}

#[test]
fn conditions_are_read_by_the_words_in_their_types() {
    for ready in [
        "Programmed=True Accepted=True",
        "Available=True Degraded=False Progressing=False",
        "Available=True Progressing=True/NewReplicaSetAvailable",
        "Available=True BackupReady=False",
        "Ready=True IngressAvailable=False BackupFailed=True Progressing=True",
        "Installed=True UpgradeAvailable=False MetricsReady=False/Disabled",
        "Succeeded=True Running=False",
        "NoErrors=True SpecError=False ScalingActive=True",
        "Failed=True@1 Initializing=True@2 Ready=True@3",
        "Pending=True@1 Completed=True@2",
        "ReconcileError=True@1 ReconcileSuccess=True@2",
        "ready=True initializing=True ready=True",
        "Accepted=True SupportedVersion=False/UnsupportedVersion",
        "Synchronizing=False/WaitingForSchedule",
        "Ready=True@1 BackupInProgress=True@2",
        "Available=True@1 UpgradePending=True@2 LastBackupFailed=True",
        "Ready=False@1 Ready=True@2",
        "Ready=False Paused=True",
    ] {
        assert!(!is_held_up_by(ready), "{ready}");
    }
    for unready in [
        "Programmed=Unknown Accepted=True",
        "Installed=True Healthy=False",
        "Installed=True DatabaseReady=False",
        "Available=True Degraded=True",
        "Available=True InvalidSpec=True",
        "Available=True Progressing=True/Rolling",
        "Available=True Progressing=False/ProgressDeadlineExceeded",
        "Available=Degraded",
        "Ready=True Synced=False",
        "Ready=True@1 Failed=True@2",
        "Ready=True ControlPlaneUpdating=True",
        "Complete=True/JobFailed",
        "ACK.ResourceSynced=True ACK.Terminal=True",
        "Launched=False/LaunchFailed",
        "Launched=Unknown",
        "ReconcileSuccess=True@1 ReconcileError=True@2",
        "TokenReady=True Fetched=False/Error",
        "Active=False/FlavorNotFound",
    ] {
        assert!(is_held_up_by(unready), "{unready}");
    }
}

#[test]
#[rustfmt::skip]
fn what_is_degraded_waits_and_says_why() {
    table(THING, Hints::default(), &[
        ("", "conditions: [{type: Available, status: 'False'}, {type: Degraded, status: 'True', reason: NoQuorum, message: two are down}]",
            "wait: condition Degraded is True: NoQuorum: two are down"),
        ("", "conditions: [{type: Running, status: 'True', reason: Running, message: Running reconciliation}]",
            "wait: condition Running is True: Running: Running reconciliation"),
        ("", "phase: Failed, message: the disk is full", "wait: phase is Failed: the disk is full"),
        ("", "readyToUse: false, error: {message: no such class}", "wait: readyToUse is false: no such class"),
        ("", "failureMessage: no quota", "wait: no quota"),
    ]);
}

#[test]
#[rustfmt::skip]
fn words_flags_and_counts_are_read_where_conditions_are_not() {
    table(THING, Hints::default(), &[
        ("", "phase: Running", "ready"),
        ("", "phase: Cluster in healthy state", "ready"),
        ("", "state: ProvisioningSucceeded", "ready"),
        ("", "state: Frobnicated", "ready"),
        ("", "phase: Running, observedGeneration: 0", "ready"),
        ("", "state: NOT_READY", "wait: state is NOT_READY"),
        ("", "phase: Waiting for pods to be ready", "wait: phase is Waiting for pods to be ready"),
        ("", "phase: Rebalancing", "wait: phase is Rebalancing"),
        ("", "phase: Rebalancing, conditions: [{type: Ready, status: 'True'}]", "ready"),
        ("", "phase: Ready, health: red", "wait: health is red"),
        ("", "phase: Ready, lastBackupStatus: Failed, backup: {state: Failed}", "ready"),
        ("", "certificateStatus: Provisioning", "wait: certificateStatus is Provisioning"),
        ("", "applicationState: {state: FAILED}", "wait: applicationState: state is FAILED"),
        ("", "lastRun: {state: FAILED}, runs: [{state: FAILED}]", "ready"),
        ("", "ready: 2/3", "wait: ready is 2/3"),
        ("replicas: 3", "phase: Running, replicas: 2, readyReplicas: 2", "wait: 2 of 3 replicas are ready"),
        ("", "expectedNodes: 2, availableNodes: 1", "wait: 1 of 2 nodes are available"),
        ("", "racks: {a: {members: 3, readyMembers: 1}}", "wait: racks: a: 1 of 3 members are ready"),
        ("replicas: 3, updateStrategy: {partition: 2}", "readyReplicas: 3, updatedReplicas: 1", "ready"),
        ("", "conditions: [{type: ProxyAvailable, status: 'True'}], instances: [{replicas: 2, readyReplicas: 1}]", "wait: instances: 1 of 2 replicas are ready"),
        ("", "availableBytes: 1, totalBytes: 2", "ready"),
    ]);
    table("x.io/v1 ThingBackup", Hints::default(), &[
        ("", "phase: Running", "wait: phase is Running"),
        ("", "phase: Completed", "ready"),
        ("", "conditions: [{type: Created, status: 'True'}]", "wait: it has not finished: condition Created is True"),
        ("schedule: {cron: '@weekly'}", "conditions: [{type: Complete, status: 'False'}]", "ready"),
    ]);
}

#[test]
#[rustfmt::skip]
fn each_parent_must_accept_the_current_spec() {
    let parent = |controller: &str, status: &str, generation: u8| format!(
        "{{parentRef: {{name: web}}, controllerName: {controller}, conditions: [{{type: Accepted, status: '{status}', observedGeneration: {generation}}}]}}"
    );
    let parents = |other: String| format!("parents: [{}, {other}]", parent("a", "True", 2));
    table(THING, Hints::default(), &[
        ("", &parents(parent("b", "True", 2)), "ready"),
        ("", &parents(parent("b", "False", 2)), "wait: parent web: condition Accepted is False"),
        ("", &parents(parent("b", "True", 1)), &UNSEEN.replace("wait:", "wait: parent web:")),
        ("", &parents(parent("a", "False", 1)), "ready"),
        ("parentRefs: [{name: web}]", &parents(parent("b", "True", 1).replace("web", "old")), "ready"),
        ("parentRefs: [{name: web}, {name: new}]", &parents(parent("b", "True", 2)), "wait: parent new: it has not answered"),
    ]);
}

#[test]
#[rustfmt::skip]
fn what_is_idle_on_purpose_holds_nothing_up() {
    let unready = "conditions: [{type: Ready, status: 'False'}]";
    table(THING, Hints::default(), &[
        ("suspend: true", "observedGeneration: 1", "idle: it is suspended"),
        ("paused: false", unready, "wait: condition Ready is False"),
        ("replicas: 0", unready, "idle: it is scaled to zero"),
        ("replicas: 0", "replicas: 2, phase: ScalingDown", "wait: phase is ScalingDown"),
        ("", "phase: Hibernated, ready: false", "idle: phase is Hibernated"),
        ("paused: false", "phase: Paused", "wait: phase is Paused"),
        ("", "phase: Stopped", "wait: phase is Stopped"),
        ("lifecycle: {desiredPhase: Stopped}", "phase: Stopped", "idle: phase is Stopped"),
    ]);
    let holds_up = |header, fields| judge(&object(header, fields), &Hints::default()).health.holds_up();
    assert!(holds_up(THING, "metadata: {generation: 2}, status: {phase: Paused}"));
    assert!(!holds_up(THING, "metadata: {annotations: {crossplane.io/paused: 'true'}}, status: {phase: Pending}"));
    assert!(holds_up("batch/v1 Job", "metadata: {labels: {kueue.x-k8s.io/queue-name: q}}, spec: {suspend: true}"));
}

fn status_schema(status: &str, columns: &str) -> StatusSchema {
    let schema = format!("{{openAPIV3Schema: {{properties: {{status: {{{status}}}}}}}}}");
    let version = format!("{{name: v1, schema: {schema}, additionalPrinterColumns: [{columns}]}}");
    StatusSchema::of_crd(&yaml(&format!("spec: {{versions: [{version}]}}")), "v1")
}

#[test]
#[rustfmt::skip]
fn a_crd_tells_what_a_status_will_hold() {
    let without_crd = |status| judge(&object(THING, status), &Hints::default()).health.holds_up();
    assert_eq!(["", "status: {runs: 0}", "status: {}", "status: {ancestors: []}"].map(without_crd), [false, false, true, true]);

    let check = |status: &str, columns: &str, rows: &[(&str, &str, &str)]| {
        table(THING, Hints { status_schema: Some(&status_schema(status, columns)), ..Hints::default() }, rows);
    };
    check("properties: {url: {type: string}}", "", &[("", "", "ready")]);
    check("properties: {phase: {type: string}}", "", &[("", "", UNREPORTED), ("", "phase: Frobnicated", "ready"), ("", "phase: '', runners: 2", "ready")]);
    check("properties: {parents: {type: array}}", "", &[("", "", UNREPORTED)]);
    check("properties: {readyReplicas: {type: integer}}", "", &[("", "", UNREPORTED), ("", "replicas: 1", "wait: 0 of 1 replicas are ready")]);
    check("properties: {conditions: {}}", "", &[("", "phase: Ready", "ready"), ("", "phase: Odd", "wait: phase is Odd")]);
    check("", "{name: Status, jsonPath: .status.core.mood}", &[
        ("", "", UNREPORTED),
        ("", "phase: Running, core: {mood: Degraded}", "wait: mood is Degraded"),
    ]);
    let column = |name| format!(r#"{{name: {name}, jsonPath: '.status.conditions[?(@.type=="{name}")].status'}}"#);
    check("", &format!("{}, {}", column("Ready"), column("Paused")), &[
        ("", "conditions: [{type: Synced, status: 'True'}]", "wait: condition Ready is not yet True"),
        ("", "conditions: [{type: Ready, status: 'True'}]", "ready"),
    ]);
}

#[test]
fn only_what_nothing_has_attended_to_lacks_an_operator_or_a_load_balancer() {
    let status_schema =
        status_schema("default: {phase: Pending}, properties: {conditions: {}}", "");
    let hints = Hints { status_schema: Some(&status_schema), ..Hints::default() };
    for (header, fields, missing) in [
        (THING, "", Some(Missing::Operator)),
        (THING, "status: {phase: Pending}", Some(Missing::Operator)),
        (
            THING,
            "metadata: {generation: 1}, status: {observedGeneration: -1}",
            Some(Missing::Operator),
        ),
        (
            THING,
            "status: {conditions: [{type: Accepted, status: Unknown}]}",
            Some(Missing::Operator),
        ),
        (THING, "status: {phase: Creating}", None),
        (THING, "spec: {suspend: true}", None),
        ("apps/v1 Deployment", "", None),
        ("v1 Service", "spec: {type: LoadBalancer, clusterIP: a}", Some(Missing::LoadBalancer)),
    ] {
        assert_eq!(judge(&object(header, fields), &hints).missing, missing, "{header} {fields}");
    }
}

#[test]
fn a_users_rule_wins_over_a_packages_and_that_over_the_library() {
    let rule =
        |api_version: &str| [build!(HealthRule { api_version, kind: "Gateway", ready: "false" })];
    let (package, user) = (rule("networking.istio.io/v1"), rule(""));
    let gateway = object("networking.istio.io/v1 Gateway", "");
    let decider = |hints| judge(&gateway, &hints).rule.to_string();
    let none = Hints::default();
    assert_eq!(decider(Hints { skips_library: true, ..none }), "schema");
    assert_eq!(decider(none), "library/istio.io");
    assert_eq!(decider(Hints { package_rules: &package, ..none }), "package");
    assert_eq!(decider(Hints { package_rules: &package, user_rules: &user, ..none }), "user");
}
