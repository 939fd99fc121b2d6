//! The order of kinds within a step.

use kadenz_tests::*;

use super::*;

/// Refuses every new pod of the namespace, since nothing listens at its address.
const POD_WEBHOOK: &str = "---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
  - name: pods.example.org
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: $NS, name: absent}}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    rules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
";

const POD: &str = "---
{apiVersion: v1, kind: Pod, metadata: {name: p},
  spec: {serviceAccountName: robot, containers: [{name: c, image: 'app:1'}]}}
";
const ACCOUNT: &str = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}\n";

#[test]
fn kinds_are_written_in_a_sound_order_whatever_the_input_says() {
    let t = Test::new();
    let rbac = "---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}}
";
    let (second, first) = (config_map("a", ""), config_map("z", ""));
    let input = [&widget("w"), POD_WEBHOOK, POD, &deployment("server", ""), &first, &second, rbac];
    t.write("m/a.yaml", input.concat() + ACCOUNT + WIDGET_CRD);
    apply(&t, "").ok();

    let audit = t.audit();
    audit.writes().order(&[
        "create crd",
        "create sa/robot",
        "create role/r",
        "create rolebinding/r",
        "create cm/z",
        "create pod/p",
        "create deploy/server",
        "create mutatingwebhookconfiguration",
        "create widget.$NS.example.org/w",
    ]);
    // The two maps go side by side.
    audit.writes().order(&["create rolebinding/r", "create cm/a", "create pod/p"]);
    let by_workload = audit.matching("create pod").filter(|it| !it.is_by_kadenz());
    assert!(
        by_workload.first("create").time < audit.first("create mutatingwebhookconfiguration").time
    );
    assert_quiet(&t, APPLY);
}

#[test]
fn the_order_holds_across_the_tasks_of_a_step() {
    let t = Test::new();
    t.package("p", "", &[("pod.yaml", POD), ("account.yaml", ACCOUNT)]);
    let step = "{name: both, tasks: [pod, account]}";
    let package = t.read("p/operator.yaml");
    let (head, _) = package.split_once("plans:").unwrap();
    let plans = format!("plans: {{deploy: {{phases: [{{name: main, steps: [{step}]}}]}}}}\n");
    t.write("p/operator.yaml", format!("{head}{plans}"));
    t.kadenz("install ./p --instance a").ok();
    let refused = t.audit().writes().filter(|it| it.resource == "pods" && it.code >= 400);
    assert!(refused.requests.is_empty(), "{refused}");
}

#[test]
fn an_operator_may_bring_the_kind_of_a_resource_beside_it() {
    let t = Test::new();
    t.write("m/a.yaml", widget("w") + &deployment("operator", "never-ready"));
    let mut run = t.spawn(APPLY);
    t.wait_exists("deploy/operator");
    t.apply(WIDGET_CRD);
    t.wait_exists("widget.$NS.example.org/w");
    t.release_pods("app=operator");
    run.wait().ok();
}
