//! `kadenz init`. The sandbox only simulates the controller's pods, so none of them takes a Lease.

use kadenz_api::names::{FINALIZER, SYSTEM_NAMESPACE};
use kadenz_tests::*;

const DEPLOYMENT: &str = "deploy/kadenz-controller";
const EDIT_ROLE: &str = "clusterrole/kadenz-edit";
const KUDO_WEBHOOK: &str = "kudo-manager-instance-admission-webhook-config";

fn await_right(t: &Test, question: &str, answer: &str) {
    eventually(|| match t.kubectl(format!("auth can-i {question}")) {
        output if output.stdout.trim() == answer => Ok(()),
        output => Err(output.to_string()),
    });
}

fn held_instance(name: &str, labels: Value) -> Value {
    json!({
        "apiVersion": "kudo.dev/v1beta1", "kind": "Instance",
        "metadata": {"name": name, "labels": labels, "finalizers": [FINALIZER, "example.org/other"]},
        "spec": {"operatorVersion": {"name": "a-1.0.0"}},
    })
}

#[test]
fn a_dry_run_and_the_home_folder_need_no_cluster() {
    let t = Test::offline();
    t.kadenz("init --dry-run").exits(2).err("make image");
    assert_eq!(t.kadenz("init --crd-only --dry-run -o json").ok().json().items("/items").len(), 4);
    let kudo =
        "init --dry-run -o yaml --kudo-image k:1 --unsafe-self-signed-webhook-ca --version 0.19.0";
    let printed = t.kadenz(kudo).ok().err("--version has no effect").lacks("kadenz-edit").yaml();
    let deployment = printed.iter().find(|object| object["kind"] == "Deployment").unwrap();
    assert_eq!(deployment.at("/spec/template/spec/containers/0/image"), "k:1");
    t.kadenz("init --client-only --home h").ok();
    assert!(t.read("h/repository/repositories.yaml").contains("repoVersion"));
}

#[test]
fn a_controller_is_installed_verified_upgraded_and_removed() {
    let t = Test::private();
    let system = t.within(SYSTEM_NAMESPACE);

    let webhook = format!("mutatingwebhookconfiguration/{KUDO_WEBHOOK}");
    t.apply(json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": KUDO_WEBHOOK},
    }));
    for flags in ["--image k:1", "--crd-only", "--remove"] {
        t.kadenz(format!("init {flags}"))
            .exits(1)
            .err("kubectl delete mutatingwebhookconfiguration");
    }
    t.delete(&webhook);
    t.kadenz("init --verify").exits(1).err("CRDs are not installed").err("no such controller");
    t.audit().no_writes();

    // The namespace enforces the restricted profile, so pods exist only if they meet it.
    t.kadenz("init --image k:1").ok().err("kadenz-controller is ready");
    assert_eq!(system.get(DEPLOYMENT).at("/status/readyReplicas"), 2);
    t.kubectl("create rolebinding editors --clusterrole edit --user editor").ok();
    await_right(&t, "list leases -n kadenz-system --as anyone", "yes");
    await_right(&t, "list instances --as editor", "yes");
    await_right(&t, "create instances --as editor", "no");
    t.kadenz("init --verify").exits(1).err("holds a Lease").lacks("differs").lacks("missing");
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
        "metadata": {"name": "kadenz-controller", "labels": {"kadenz.dev/lease": "controller"}},
        "spec": {"holderIdentity": system.names("pods")[0], "renewTime": "2999-01-01T00:00:00.000000Z"},
    });
    system.apply(lease);
    t.kadenz("init --verify").ok();
    system.delete("rolebinding/kadenz-lease-reader");
    t.kadenz("init --verify").exits(1).err("kadenz-lease-reader is missing");

    t.kadenz("init --image k:2").exits(2).err("--upgrade");
    t.kadenz("init --upgrade --multi-tenant --allow-source git.example.org/team").ok();
    assert!(
        system.get(DEPLOYMENT).to_string().contains(r#""--allow-source","git.example.org/team""#)
    );
    await_right(&t, "create stacks --as editor", "yes");
    await_right(&t, "patch stacks --subresource status --as editor", "no");
    await_right(&t, "create instances --as editor", "yes");
    await_right(&t, "patch instances --subresource status --as editor", "no");
    t.kadenz("init --verify").ok();
    t.kadenz("init --image k:1 --shard eu").exits(2).err("--multi-tenant");
    let mark = t.mark();
    t.kadenz("init --image k:1 --shard eu --multi-tenant=false --no-wait").ok();
    t.audit()
        .since(mark)
        .by_kadenz()
        .order(&[&format!("delete {EDIT_ROLE}"), "write deploy/kadenz-controller-eu*"]);

    t.apply(held_instance("plain", json!({})));
    t.apply(held_instance("sharded", json!({"kadenz.dev/shard": "eu"})));
    let finalizers =
        |name: &str| t.get(&format!("instance/{name}")).items("/metadata/finalizers").len();
    // A deletion in the foreground does not wait for pods that are made while it runs.
    wait_until("the shard's pods are ready", || {
        system.list("deploy").iter().all(|it| it.at("/status/readyReplicas") == 2)
    });
    t.kadenz("init --remove --shard eu").ok();
    assert_eq!((finalizers("plain"), finalizers("sharded")), (2, 1));
    assert_eq!(system.names("deploy"), ["kadenz-controller"]);
    t.apply(json!({
        "apiVersion": "kadenz.dev/v1", "kind": "Stack",
        "metadata": {"name": "held", "finalizers": ["kadenz.dev/uninstall"]},
        "spec": {"source": {"git": {"url": "https://git.example.org/team/a"}}},
    }));
    t.kadenz("init --remove").ok();
    assert!(t.get("stack/held").items("/metadata/finalizers").is_empty());
    assert_eq!(t.get("instance/plain").at("/metadata/finalizers"), &json!(["example.org/other"]));
    assert!(system.names("pods").is_empty() && !t.exists("clusterrolebinding/kadenz-controller"));
}
