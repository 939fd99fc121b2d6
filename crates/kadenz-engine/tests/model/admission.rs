//! Which specs are accepted, and which plans they run.

use kadenz_api::{Instance, ObjectId};
use kadenz_engine::Mode;
use serde_json::{Value, json};

use crate::driver::Driver;

const PARAMETERS: &str = "[{name: PLAIN}, {name: COUNT, value-type: integer}, {name: MODE, enum: [a, b]},
    {name: SCALE, trigger: scale}, {name: SIZE, trigger: scale}, {name: TLS, trigger: rotate},
    {name: LOST, trigger: nowhere}, {name: FIXED, immutable: true, default: x}, {name: KEY, secret: true}]";
const PLANS: &str = "deploy update upgrade scale rotate cleanup";

fn yaml(text: &str) -> Value {
    kadenz_object::yaml::value(text).expect("YAML")
}

/// An Instance `app`, whose every plan runs one Job.
struct App {
    driver: Driver,
    id: ObjectId,
}

impl App {
    fn new() -> Self {
        let mut app =
            Self { driver: Driver::new(0, Mode::Direct), id: ObjectId::instance("ns", "app") };
        app.publish("1", PLANS, PARAMETERS);
        app
    }

    fn installed(parameters: &str) -> Self {
        let mut app = Self::new();
        assert_eq!(
            app.ask(&format!("{{operatorVersion: {{name: app-1}}, parameters: {parameters}}}")),
            "deploy"
        );
        app
    }

    fn publish(&mut self, version: &str, plans: &str, parameters: &str) {
        let plan = yaml("{phases: [{name: main, steps: [{name: run, tasks: [job]}]}]}");
        let job =
            r#"{apiVersion: batch/v1, kind: Job, metadata: {name: "{{ .PlanName }}"}, spec: {} }"#;
        let spec = json!({
            "operator": {"name": "app"}, "version": version, "parameters": yaml(parameters),
            "plans": Value::from_iter(plans.split(' ').map(|name| (name, plan.clone()))),
            "tasks": yaml("[{name: job, kind: Apply, spec: {resources: [job.yaml]}}]"),
            "templates": {"job.yaml": job},
        });
        self.driver.cluster.publish("ns", &spec);
    }

    /// Merge-patches the spec.
    fn set(&mut self, spec: &str) {
        let live = self.driver.cluster.instances.get(&self.id);
        let mut value =
            live.map_or(json!({"metadata": {"namespace": "ns", "name": "app"}}), |it| json!(it));
        json_patch::merge(&mut value, &json!({"spec": yaml(spec)}));
        self.driver
            .cluster
            .put_instance(serde_json::from_value::<Instance>(value).expect("an Instance"));
    }

    /// The plans whose Jobs were made since the log was cleared.
    fn plans(&self) -> Vec<&str> {
        let applied = self.driver.log.iter().filter_map(|line| line.split_once("apply Job ns/"));
        applied.filter_map(|(_, rest)| rest.split(' ').next()).collect()
    }

    /// Sets the spec, and stops as soon as its plan has made its Job.
    fn begin(&mut self, spec: &str) {
        self.driver.log.clear();
        self.set(spec);
        while self.plans().is_empty() {
            assert!(!self.driver.run(1), "{spec} runs no plan");
        }
    }

    /// Sets the spec. Gives the plans that ran, and then why it was refused, if it was.
    fn ask(&mut self, spec: &str) -> String {
        self.driver.log.clear();
        self.set(spec);
        self.driver.settle();
        let instance = &self.driver.cluster.instances[&self.id];
        assert!(instance.is_ready() || instance.stalled().is_some(), "{spec}");
        let refusal = instance.stalled().and_then(|it| it.message.split("; hint").next());
        Vec::from_iter(self.plans().into_iter().chain(refusal)).join(" ")
    }
}

#[test]
fn a_first_spec_needs_a_deploy_plan_and_valid_values() {
    let list = r#"[{name: L, value-type: array, required: true, default: "null\n"}]"#;
    let table = [
        (PLANS, PARAMETERS, "{COUNT: '3', MODE: a}", "deploy"),
        ("update", "[]", "{}", "app-2 has no deploy plan"),
        (PLANS, PARAMETERS, "{PLIAN: a}", "app has no parameter PLIAN"),
        (
            PLANS,
            PARAMETERS,
            "{KEY: a}",
            "parameter KEY is secret, so spec.parameters may not hold it",
        ),
        (
            PLANS,
            "[{name: R, required: true}]",
            "{R: ''}",
            "parameter R is required, and has no value",
        ),
        (PLANS, "[{name: R, required: true, default: ''}]", "{}", "deploy"),
        (PLANS, list, "{}", "deploy"),
        (PLANS, list, "{L: '[]'}", "deploy"),
        (
            PLANS,
            "[{name: L, value-type: array, required: true}]",
            "{X: a}",
            "app has no parameter X; parameter L is required, and has no value",
        ),
    ];
    for (plans, parameters, values, expected) in table {
        let mut app = App::new();
        app.publish("2", plans, parameters);
        assert_eq!(
            app.ask(&format!("{{operatorVersion: {{name: app-2}}, parameters: {values}}}")),
            expected
        );
    }
    assert_eq!(
        App::new().ask("operatorVersion: {name: app-9}"),
        "OperatorVersion ns/app-9 does not exist"
    );
}

#[test]
fn changed_values_run_their_plans_or_are_refused() {
    let fixed = "parameter FIXED is immutable, and its value cannot change";
    let table = [
        ("{PLAIN: a}", "{PLAIN: a}", ""),
        ("{}", "{PLAIN: a}", "update"),
        ("{PLAIN: a}", "{PLAIN: null}", "update"),
        ("{}", "{SCALE: a, SIZE: b}", "scale"),
        ("{SCALE: a}", "{SCALE: null}", "scale"),
        ("{}", "{PLAIN: a, SCALE: b}", "update scale"),
        (
            "{}",
            "{SCALE: a, TLS: b}",
            "the changed parameters trigger different plans: rotate, scale",
        ),
        ("{}", "{LOST: a}", "a changed parameter triggers plan nowhere, which the package lacks"),
        ("{}", "{OTHER: a}", "app has no parameter OTHER"),
        ("{}", "{FIXED: z}", fixed),
        ("{FIXED: z}", "{FIXED: w}", fixed),
        ("{FIXED: z}", "{FIXED: null}", fixed),
        ("{}", "{FIXED: x}", ""),
    ];
    for (first, change, expected) in table {
        assert_eq!(
            App::installed(first).ask(&format!("parameters: {change}")),
            expected,
            "{first} {change}"
        );
    }
}

#[test]
fn a_refused_spec_touches_nothing_and_can_be_taken_back() {
    for name in ["COUNT", "MODE"] {
        let mut app = App::installed("{}");
        let before = app.driver.cluster.objects.clone();
        assert!(app.ask(&format!("parameters: {{{name}: c}}")).contains(name));
        assert_eq!(app.ask(&format!("parameters: {{{name}: null}}")), "");
        assert_eq!(app.driver.cluster.objects, before);
    }
}

#[test]
fn an_upgrade_runs_one_plan_and_keeps_immutable_values() {
    let fixed = "parameter FIXED is immutable, and its value cannot change";
    let needs =
        |name| format!("parameter {name} is immutable from this version on, and needs a value");
    let table = [
        (PLANS, PARAMETERS, "{}", "upgrade"),
        ("deploy update", PARAMETERS, "{}", "update"),
        ("deploy", PARAMETERS, "{}", "deploy"),
        (PLANS, PARAMETERS, "{SCALE: a, TLS: b}", "upgrade"),
        (PLANS, "[]", "{}", "upgrade"),
        (PLANS, "[]", "{PLAIN: b}", "app has no parameter PLAIN"),
        (PLANS, PARAMETERS, "{FIXED: z}", fixed),
        (PLANS, "[{name: FIXED, immutable: true, default: z}]", "{}", "upgrade"),
        (PLANS, "[{name: NEW, immutable: true, default: z}]", "{}", &needs("NEW")),
        (PLANS, "[{name: NEW, immutable: true}]", "{NEW: z}", "upgrade"),
        (PLANS, "[{name: PLAIN, immutable: true}]", "{}", "upgrade"),
        (PLANS, "[{name: SIZE, immutable: true, default: z}]", "{}", &needs("SIZE")),
    ];
    for (plans, parameters, values, expected) in table {
        let mut app = App::installed("{PLAIN: a}");
        app.publish("2", plans, parameters);
        let spec = format!("{{operatorVersion: {{name: app-2}}, parameters: {values}}}");
        assert_eq!(app.ask(&spec), expected, "{plans} {parameters} {values}");
    }
}

#[test]
fn a_plan_is_run_by_hand_once_for_each_uid() {
    let mut app = App::installed("{}");
    let table = [
        ("{planName: scale, uid: a}", "scale"),
        ("{planName: scale, uid: a, status: COMPLETE}", ""),
        ("{planName: scale, uid: b}", "scale"),
        ("{planName: cleanup}", "plan cleanup cannot be triggered"),
        ("{planName: other}", "app-1 has no plan other"),
        ("null", ""),
    ];
    for (execution, expected) in table {
        assert_eq!(app.ask(&format!("planExecution: {execution}")), expected, "{execution}");
    }
}

#[test]
fn a_spec_that_arrives_during_a_plan_loses_no_plan() {
    let upgrade = "operatorVersion: {name: app-2}";
    let table = [
        ("parameters: {PLAIN: a}", "parameters: {PLAIN: b}", "update"),
        ("parameters: {PLAIN: a}", "parameters: {SCALE: b}", "update scale"),
        ("parameters: {PLAIN: a}", upgrade, "upgrade"),
        ("parameters: {SCALE: a}", "parameters: {SCALE: b}", "scale"),
        ("parameters: {SCALE: a}", "parameters: {TLS: b}", "rotate"),
        ("parameters: {PLAIN: a, SCALE: a}", "parameters: {TLS: b}", "update scale rotate"),
        (upgrade, "parameters: {PLAIN: b}", "upgrade"),
        ("planExecution: {planName: rotate, uid: a}", upgrade, "upgrade"),
    ];
    for (first, second, expected) in table {
        let mut app = App::installed("{}");
        app.publish("2", PLANS, PARAMETERS);
        app.begin(first);
        assert_eq!(app.ask(second), expected, "{first}, then {second}");
    }
    let mut app = App::new();
    app.publish("2", PLANS, PARAMETERS);
    app.begin("operatorVersion: {name: app-1}");
    assert_eq!(app.ask(upgrade), "deploy");
}
