//! Taking over Instances and objects in the state in which KUDO leaves them.

use super::*;

const RUN: &str = "5b0f3c0e-0000-4000-8000-000000000001";
/// KUDO's hash of the ConfigMap `configdata` of the Instance `depop`.
const HASH: &str = "6fa812afe527bdb6c9a5fbfcba8193bb";
const EXTRA: &str = "          args: [verbose]\n";

fn config(a: &str) -> String {
    config_map("configdata", &format!("valueA: {a}, valueB: OtherFancyValue"))
}

/// Reads one ConfigMap in a way that KUDO hashes, and one in a way that it does not.
fn web(extra: &str) -> String {
    let reads =
        format!("image: app:1\n{extra}          envFrom: [{{configMapRef: {{name: env}}}}]\n");
    mounting("web", "configdata").replace("image: app:1\n", &reads)
}

const CLAIM: &str = "---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: files}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";

fn objects(a: &str, extra: &str) -> String {
    config(a) + &config_map("env", "k: v") + &web(extra) + CLAIM
}

fn package() -> Package {
    let extra = format!("{{{{ if eq .Params.VERBOSE \"true\" }}}}\n{EXTRA}{{{{ end }}}}\n");
    Package::new("dep-operator")
        .parameter("A", "default: FancyValue")
        .parameter("VERBOSE", "default: 'true'")
        .task("db", "KudoOperator", "package: db, operatorVersion: 1.0.0")
        .apply("all", &objects("{{ .Params.A }}", &extra))
        .deploy("db all")
}

fn owner(instance: &Value, controller: bool) -> Value {
    let (name, uid) = (instance.name(), instance.uid());
    json!([{"apiVersion": "kudo.dev/v1beta1", "kind": "Instance", "name": name, "uid": uid, "controller": controller}])
}

/// Creates an object with a plain request, under the field manager that KUDO's program gets.
fn create(t: &Test, object: &Value) -> Value {
    let path = t.path(&format!("{}/", object.text("/kind").to_lowercase()));
    t.request("POST", &format!("{}?fieldManager=manager", path.trim_end_matches('/')), Some(object))
        .ok()
}

/// An Instance whose `deploy` plan has these steps, each with its status.
fn kudo_instance(
    t: &Test,
    name: &str,
    operator: &str,
    parent: Option<&Value>,
    steps: &[(&str, &str)],
) -> Value {
    let status = steps.last().unwrap().1;
    let mut new = yaml(&instance(name, &format!("{operator}-1.0.0"), "")).remove(0);
    new["metadata"]["labels"] = json!({"kudo.dev/operator": operator});
    match parent {
        Some(parent) => new["metadata"]["ownerReferences"] = owner(parent, false),
        None => new["metadata"]["finalizers"] = json!(["kudo.dev.instance.cleanup"]),
    }
    let running = json!({"planName": "deploy", "uid": RUN, "status": status});
    new["spec"]["planExecution"] = if status == "IN_PROGRESS" { running } else { json!({}) };
    create(t, &new);
    let steps =
        Vec::from_iter(steps.iter().map(|(name, status)| json!({"name": name, "status": status})));
    let time = "2021-07-01T00:00:00Z";
    let phases = json!([{"name": "main", "status": status, "steps": steps}]);
    let deploy = json!({"name": "deploy", "status": status, "uid": RUN, "lastUpdatedTimestamp": time, "phases": phases});
    let ready = json!({"type": "Ready", "status": "True", "reason": "ResourcesReady", "message": "", "lastTransitionTime": time});
    t.patch_status(
        &format!("instance/{name}"),
        json!({"planStatus": {"deploy": deploy}, "conditions": [ready]}),
    )
}

/// Creates objects as an Apply task of KUDO does.
fn kudo_apply(t: &Test, instance: &Value, text: &str) {
    let labels = [
        ("heritage", "kudo"),
        ("kudo.dev/operator", instance.label("kudo.dev/operator")),
        ("kudo.dev/instance", instance.name()),
    ];
    let mark = |part: &mut Value| {
        labels.iter().for_each(|(key, value)| part["metadata"]["labels"][key] = json!(value))
    };
    for mut object in yaml(text) {
        mark(&mut object);
        object.pointer_mut("/spec/volumeClaimTemplates/0").map(mark);
        if let Some(template) = object.pointer_mut("/spec/template") {
            mark(template);
            template["metadata"]["annotations"]["kudo.dev/operator-version"] = json!("1.0.0");
            if template["spec"]["volumes"].is_array() {
                template["metadata"]["annotations"]["kudo.dev/dependencies-hash"] = json!(HASH);
            }
        }
        object["metadata"]["namespace"] = json!(t.ns);
        object["metadata"]["ownerReferences"] = owner(instance, true);
        object["metadata"]["annotations"] = json!({
            "kudo.dev/plan": "deploy", "kudo.dev/phase": "main", "kudo.dev/step": "all",
            "kudo.dev/last-plan-execution-uid": RUN,
        });
        let copy = object.to_string();
        object["metadata"]["annotations"]["kudo.dev/last-applied-configuration"] = json!(copy);
        create(t, &object);
    }
}

/// The Instance `depop` and its child. `status` is that of its last step.
fn left_by_kudo(t: &Test, status: &str) {
    left_with_child(t, status, "COMPLETE");
}

fn left_with_child(t: &Test, status: &str, of_child: &str) {
    let db = stateful_set("db") + &job("seed", "");
    Package::new("db").apply("all", &db).deploy("all").publish(t);
    package().publish(t);
    let root =
        kudo_instance(t, "depop", "dep-operator", None, &[("db", "COMPLETE"), ("all", status)]);
    let child = kudo_instance(t, "depop-db", "db", Some(&root), &[("all", of_child)]);
    kudo_apply(t, &child, &db);
    kudo_apply(t, &root, &objects("FancyValue", EXTRA));
    t.wait_for("job/seed", |it| it.is("Complete"));
    for workload in ["sts/db", "deploy/web"] {
        t.wait_for(workload, |it| it.at("/status/availableReplicas") == 1);
    }
}

#[track_caller]
fn wait_taken_over(t: &Test) {
    for name in ["instance/depop-db", "instance/depop"] {
        t.wait_for(name, |it| it.is_ready() && it.at("/status/observedGeneration").is_number());
    }
}

fn args(t: &Test) -> Value {
    t.get("deploy/web").at("/spec/template/spec/containers/0/args").clone()
}

#[test]
fn a_controller_takes_over_with_no_plan_run_and_no_restart() {
    let t = Test::new();
    left_by_kudo(&t, "COMPLETE");
    let mark = t.mark();
    let _controller = t.controller();
    wait_taken_over(&t);
    for name in ["depop", "depop-db"] {
        assert_eq!(plan(&t, name, "deploy")["uid"], RUN);
        assert!(!t.get(&format!("instance/{name}")).is("Drifted"));
    }
    assert!(t.get("pvc/files").items("/metadata/ownerReferences").is_empty());

    t.kadenz("plan trigger --instance depop --name deploy").ok();
    t.audit().since(mark).never("create pod").never("delete pod").never("create replicaset");
    assert_eq!(t.get("deploy/web").annotation("kudo.dev/last-applied-configuration"), "");
    t.kadenz("update --instance depop -p VERBOSE=false").ok();
    assert_eq!(args(&t), Value::Null);
    t.kadenz("plan trigger --instance depop-db --name deploy").ok();
    t.audit().never("delete pod/db-0").times("create job", 2);
}

#[test]
fn an_update_that_comes_first_still_runs_its_plan_and_removes_a_dropped_field() {
    let t = Test::new();
    left_by_kudo(&t, "COMPLETE");
    t.kadenz("update --instance depop -p A=new -p VERBOSE=false").ok();
    assert_eq!((t.get("cm/configdata").data("valueA"), args(&t)), ("new".into(), Value::Null));
    t.audit().times("create job", 1);
}

#[test]
fn an_upgrade_that_comes_first_prunes_what_kudo_made() {
    let t = Test::new();
    left_by_kudo(&t, "COMPLETE");
    Package::new("dep-operator")
        .version("2.0.0")
        .apply("all", &config("newer"))
        .deploy("all")
        .write(&t);
    t.kadenz("upgrade ./dep-operator --instance depop").ok();
    assert_eq!(t.get("cm/configdata").data("valueA"), "newer");
    assert!(!t.exists("deploy/web") && !t.exists("instance/depop-db") && !t.exists("sts/db"));
    assert_eq!(t.names("pvc"), ["data-db-0", "files"]);
}

#[test]
fn an_uninstall_that_comes_first_releases_kudos_finalizer_and_keeps_the_claims() {
    let t = Test::new();
    left_by_kudo(&t, "COMPLETE");
    t.kadenz("uninstall --instance depop").ok();
    assert_eq!([t.names("instances"), t.names("deploy"), t.names("sts")].concat(), [""; 0]);
    assert!(t.get("pvc/files").items("/metadata/ownerReferences").is_empty());
    t.audit().never("delete pvc");
}

#[test]
fn a_plan_that_kudo_was_running_goes_on_and_one_that_failed_stays_failed() {
    let t = Test::new();
    left_by_kudo(&t, "IN_PROGRESS");
    t.delete("cm/env");
    t.kadenz("resume --instance depop").ok();
    assert_eq!(wait_plan(&t, "depop", "deploy", "COMPLETE")["uid"], RUN);
    assert!(t.exists("cm/env"));
    t.audit().times("create job", 1).times("create replicaset", 1);

    let t = Test::new();
    left_by_kudo(&t, "FATAL_ERROR");
    let _controller = t.controller();
    stalls(&t, "depop", "PlanInFatalError", "under KUDO");
    t.kadenz("resume --instance depop").ok();
}

#[test]
fn the_first_resume_tries_again_what_failed_under_kudo_and_nothing_else() {
    // Under KUDO a parent completes though its child has failed.
    for (of_root, of_child) in [("FATAL_ERROR", "COMPLETE"), ("COMPLETE", "FATAL_ERROR")] {
        let t = Test::new();
        left_with_child(&t, of_root, of_child);
        let mark = t.mark();
        t.kadenz("resume --instance depop").ok();
        for name in ["depop", "depop-db"] {
            assert_eq!(plan(&t, name, "deploy")["status"], "COMPLETE");
        }
        t.audit().since(mark).never("create replicaset").never("delete pod/db-0");
    }
}

#[test]
fn while_kudo_is_installed_nothing_is_touched_and_afterwards_its_crds_are_upgraded() {
    let t = Test::private();
    for kind in ["Operator", "OperatorVersion", "Instance"] {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let subresources = if kind == "Instance" { json!({"status": {}}) } else { json!({}) };
        let version = json!({"name": "v1beta1", "served": true, "storage": true, "schema": schema, "subresources": subresources});
        t.apply(json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.kudo.dev")},
            "spec": {"group": "kudo.dev", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
        }));
        // This waits for discovery, which kubectl does not.
        t.list(&plural);
    }
    left_by_kudo(&t, "COMPLETE");
    t.namespace("kudo-system").apply(stateful_set("kudo-controller-manager"));
    t.apply(
        "apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: kudo-manager-instance-admission-webhook-config}",
    );
    let removals = [
        "delete statefulset kudo-controller-manager -n kudo-system --cascade=foreground",
        "delete mutatingwebhookconfiguration kudo-manager-instance-admission-webhook-config",
    ];
    for removal in removals {
        for verb in ["update --instance depop -p A=new", "init --crd-only", "controller"] {
            t.kadenz(verb).exits(1).err(&format!("kubectl {removal}"));
        }
        t.kubectl(removal).ok();
    }
    t.audit().no_writes();
    let mark = t.mark();
    t.kadenz("resume --instance depop").ok();
    wait_taken_over(&t);
    t.audit().since(mark).never("create pod");
    t.kubectl("get instances").ok().out("COMPLETE");
}
