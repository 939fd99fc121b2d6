//! Resources that are written by hand and applied with kubectl, under a controller.

use super::*;

#[test]
fn an_applied_instance_is_served_with_kudos_status_and_events() {
    let t = Test::new();
    let _controller = t.controller();
    t.write(
        "all.yaml",
        "apiVersion: kudo.dev/v1beta1
kind: Instance
metadata: {name: a}
spec:
  operatorVersion: {name: any-name, namespace: $NS, kind: OperatorVersion}
  parameters: {SIZE: '2'}
",
    );
    t.kubectl("apply -f all.yaml").ok();
    assert_eq!(event(&t, "a", "InvalidOperatorVersion", "any-name")["type"], "Warning");
    t.write(
        "version.yaml",
        "apiVersion: kudo.dev/v1beta1
kind: OperatorVersion
metadata: {name: any-name}
spec:
  operator: {name: Toy, kind: Operator}
  version: '1.0'
  connectionString: ''
  parameters: [{name: SIZE, default: '1', displayName: Size}, {name: UNSET}]
  templates:
    note.yaml: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: '{{ .Name }}'}
      data:
        site: {{ .OperatorName }} {{ .OperatorVersion }} {{ .PlanName }} {{ .PhaseName }} {{ .StepName }}
        size: '{{ .Params.SIZE }}{{ .Params.UNSET }}'
  tasks: [{name: note, kind: Apply, spec: {resources: [note.yaml]}}]
  plans:
    deploy: {strategy: serial, phases: [{name: p, strategy: parallel, steps: [{name: s, tasks: [note]}]}]}
    other: {phases: [{name: p, steps: [{name: s, tasks: [note]}]}]}
    empty: {phases: null}
",
    );
    t.kubectl("apply -f version.yaml").ok();
    t.kubectl("wait --for=condition=Ready instance/a").ok();
    assert_eq!(t.get("cm/a")["data"], json!({"site": "Toy 1.0 deploy p s", "size": "2"}));
    for (name, status) in [("deploy", "COMPLETE"), ("other", "NEVER_RUN")] {
        let plan = plan(&t, "a", name);
        for (part, name) in [("", name), ("/phases/0", "p"), ("/phases/0/steps/0", "s")] {
            assert_eq!([&plan.at(part)["name"], &plan.at(part)["status"]], [name, status]);
        }
    }
    assert_eq!(t.get("instance/a").condition("Ready")["reason"], "ResourcesReady");
    let started = event(&t, "a", "PlanStarted", "Execution of plan deploy started");
    assert_eq!([&started["type"], &started["involvedObject"]["kind"]], ["Normal", "Instance"]);
    event(&t, "a", "PlanFinished", "Execution of plan deploy finished with status COMPLETE");
    t.kubectl("get instances").ok().out("Toy").out("COMPLETE").out("True");

    t.patch("instance/a", "spec: {planExecution: {planName: empty, uid: one}}");
    assert_eq!(wait_plan(&t, "a", "empty", "COMPLETE")["uid"], "one");
    t.kubectl("delete -f all.yaml").ok();
    assert!(!t.exists("cm/a") && t.exists("operatorversion/any-name"));
}

#[test]
fn each_fatal_error_has_kudos_reason_and_its_message_on_the_step() {
    let t = Test::new();
    let _controller = t.controller();
    let applying = |name, text: &str| Package::new(name).apply("x", text);
    let toggle = "parameter: NOPE, resources: [x.yaml]";
    let unserved = "{apiVersion: v1, kind: Nothing, metadata: {name: x}}";
    let cases = [
        ("render", applying("render", "{{ .Params.NOPE }}"), "TaskRenderingError", "NOPE"),
        (
            "file",
            Package::new("file").task("x", "Apply", "resources: [no.yaml]"),
            "TaskRenderingError",
            "no.yaml",
        ),
        ("kind", applying("kind", unserved), "TaskEnhancementError", "Nothing"),
        ("job", applying("job", &job("x", "fail")), "FailedTerminalStateError", "Job x"),
        (
            "dummy",
            Package::new("dummy").task("x", "Dummy", "wantErr: true, fatal: true"),
            "DummyTaskError",
            "x",
        ),
        ("toggle", applying("toggle", "").task("x", "Toggle", toggle), "ToggleTaskError", "NOPE"),
        ("task", Package::new("task"), "UnknownTaskName", "x"),
        ("build", Package::new("build").task("x", "Nope", ""), "TaskBuildError", "Nope"),
        ("empty", Package::new("empty").task("x", "Apply", ""), "TaskBuildError", "resources"),
    ];
    for (name, package, ..) in &cases {
        package.clone().deploy("x").publish(&t);
        t.apply(instance(name, &format!("{name}-1.0.0"), ""));
    }
    for (name, _, reason, words) in cases {
        assert_eq!(
            stalls(&t, name, reason, words).condition("Ready")["reason"],
            "PlanInFatalError"
        );
        let deploy = wait_plan(&t, name, "deploy", "FATAL_ERROR");
        assert!(deploy.text("/phases/0/steps/0/message").contains(words), "{deploy}");
        assert_eq!(event(&t, name, reason, words)["type"], "Warning");
    }
}

#[test]
fn a_rejected_object_puts_only_its_step_in_error_and_is_tried_again() {
    let t = Test::new();
    let app = Package::new("app").apply("x", &config_map("Bad_Name", "")).deploy("x").publish(&t);
    let _controller = t.controller();
    t.apply(instance("a", "app-1.0.0", ""));
    t.wait_for("instance/a", |it| {
        it.at("/status/planStatus/deploy/phases/0/steps/0/status") == "ERROR"
    });
    let deploy = plan(&t, "a", "deploy");
    assert_eq!([&deploy["status"], &deploy["phases"][0]["status"]], ["IN_PROGRESS"; 2]);
    assert!(deploy.text("/phases/0/steps/0/message").contains("Bad_Name"));
    app.apply("x", &config_map("good", "")).publish(&t);
    t.wait_ready("a");
}

#[test]
fn children_are_found_by_name_and_a_cycle_or_a_missing_one_is_fatal() {
    let t = Test::new();
    let needing = |name, other: &str| {
        let spec = format!("package: {other}, operatorVersion: 1.0.0");
        Package::new(name).task("x", "KudoOperator", &spec).deploy("x").publish(&t)
    };
    Package::new("leaf").task("x", "Dummy", "done: true").deploy("x").publish(&t);
    for (name, other) in [("root", "leaf"), ("hen", "egg"), ("egg", "hen"), ("lone", "absent")] {
        needing(name, other);
    }
    let _controller = t.controller();
    for name in ["root", "hen", "lone"] {
        t.apply(instance(name, &format!("{name}-1.0.0"), ""));
    }
    t.wait_ready("root");
    stalls(&t, "hen", "CircularDependency", "hen-1.0.0 -> egg-1.0.0 -> hen-1.0.0");
    stalls(&t, "lone", "InvalidOperatorVersion", "absent-1.0.0");
    wait_plan(&t, "hen", "deploy", "FATAL_ERROR");
    assert_eq!(t.names("instances"), ["hen", "lone", "root", "root-leaf"]);
    t.kubectl("delete instances --all").ok();
}

#[test]
fn a_version_may_be_in_another_namespace_and_a_template_may_hold_an_instance() {
    let t = Test::new();
    t.namespace("$NS-b");
    Package::new("inner").apply("web", &deployment("web", "never-ready")).deploy("web").publish(&t);
    let inner = instance("inner", "inner-1.0.0, namespace: $NS", "");
    let outer =
        Package::new("outer").apply("inner", &inner).apply("after", &config_map("after", ""));
    outer.deploy("inner after").publish(&t);
    let _controller = t.controller_with("--watch-namespace $NS --watch-namespace $NS-b");
    let b = t.within("$NS-b");
    b.apply(instance("outer", "outer-1.0.0, namespace: $NS", ""));
    b.release_pods("app=web");
    b.wait_ready("outer");
    t.audit().order(&["ready instance/inner", "write cm/after"]);
    b.delete("instance/outer");
    b.wait_gone("instance/outer");
    assert!(!b.exists("deploy/web"));
}

#[test]
fn an_operator_needs_no_spec() {
    let t = Test::new();
    t.apply("{apiVersion: kudo.dev/v1beta1, kind: Operator, metadata: {name: app}}");
    t.kadenz("get operators").ok().out("app");
    Package::new("app").apply("all", &config_map("web", "")).deploy("all").write(&t);
    t.kadenz("install ./app --instance a").ok();
}
