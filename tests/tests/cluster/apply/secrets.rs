//! A Secret's data stays out of everything that people and other programs read.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kadenz_tests::*;

use super::*;

const MARKER: &str = "planted-marker-4711x";

/// Refuses the Secret `quoted` with a message that quotes its data.
const POLICY: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]
  validations:
    - expression: object.metadata.name != 'quoted'
      messageExpression: \"'the policy refuses ' + string(object.data.k)\"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny]}
";

/// Inputs that fail, each in its own way.
fn failures() -> Vec<String> {
    let with = |name: &str, rest: &str| {
        format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\n{rest}\n")
            .replace("MARK", MARKER)
    };
    vec![
        with("s", "stringData: {k: MARK"),
        with("s", "stringData: {k: MARK}\n# @TEMPLATE@\n{{ nonsense \"MARK\" }}"),
        with("s", "data: {k: MARK}"),
        with("s", "stringData: {k: [MARK]}"),
        with("s", "stringData: MARK"),
        with("s", "stringData: {'bad key': MARK}"),
        with("s", "type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: MARK}"),
        with("frozen", "immutable: true\nstringData: {k: MARK}"),
        with("foreign", "stringData: {k: MARK}"),
        with("quoted", "stringData: {k: MARK}"),
        with("s", "stringData: {k: MARK}") + &job("check", "fail"),
    ]
}

fn assert_no_leak(t: &Test, mut logs: impl FnMut() -> String) {
    let assert_clean = |text: &str| {
        for form in [MARKER.to_owned(), STANDARD.encode(MARKER)] {
            assert!(!text.contains(form.trim_end_matches('=')), "{text}");
        }
    };
    t.apply(POLICY);
    t.apply(secret("foreign", &format!("k: {MARKER}")));
    t.write("quoted.yaml", secret("quoted", "k: v"));
    wait_until("the policy is in force", || {
        t.kubectl("create --dry-run=server -f quoted.yaml").all().contains("refuses")
    });
    t.write("m/a.yaml", secret("frozen", "k: v").replace("kind:", "immutable: true, kind:"));
    apply(t, "").ok();
    for input in failures() {
        t.write("m/a.yaml", &input);
        assert_clean(&t.kadenz("diff m --instance a").all());
        let output = apply(t, "-v 9 --timeout 20s");
        assert_ne!(output.code, Some(0), "{input}");
        assert_clean(&output.all());
    }
    t.patch("secret/s", "stringData: {k: edited}");
    for verb in ["diff", "why", "status", "history", "plan status"] {
        assert_clean(&t.kadenz(format!("{verb} --instance a")).all());
    }
    assert_clean(
        &t.kubectl("get events,instances,operators,operatorversions,cm,jobs -o yaml").ok().stdout,
    );
    t.list("secrets").iter().for_each(|it| assert_clean(&it["metadata"].to_string()));
    t.audit().requests.iter().for_each(|it| assert_clean(&format!("{} {}", it.uri, it.instance)));
    assert_clean(&logs());
}

#[test]
fn a_failed_apply_shows_no_secret_data() {
    assert_no_leak(&Test::new(), String::new);
}

#[test]
fn a_controller_logs_no_secret_data() {
    let t = Test::new();
    let mut controller = t.controller_with("--watch-namespace $NS -v 9");
    assert_no_leak(&t, || controller.output().all());
}
