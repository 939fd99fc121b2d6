//! The bundles in `examples/`, by the commands of its README.

use super::*;

fn install(t: &Test, example: &str, instance: &str) -> Output {
    t.kadenz(["install", &project(&format!("examples/{example}")), "--instance", instance]).ok()
}

#[test]
fn streaming_wires_kafka_to_zookeeper_and_to_an_optional_console() {
    let t = Test::new();
    install(&t, "streaming", "streaming");
    let output = |instance: &str, name: &str| {
        let found = t
            .get(&format!("instance/{instance}"))
            .text(&format!("/status/outputs/{name}"))
            .to_owned();
        assert!(found.contains(instance), "{found}");
        found
    };
    let console = t.get("deploy/streaming-console").to_string();
    assert!(console.contains(&output("streaming-kafka", "brokers")), "{console}");
    let kafka = json!([t.list("cm kudo.dev/instance=streaming-kafka"), t.list("sts")]).to_string();
    assert!(kafka.contains(&output("streaming-kafka-zookeeper", "uri")), "{kafka}");
    t.kadenz("graph --instance streaming").ok().out("zookeeper").out("console");

    let mark = t.mark();
    t.kadenz("update --instance streaming -p CONSOLE=false").ok();
    assert!(!t.exists("deploy/streaming-console"));
    t.audit().since(mark).never("change instance/streaming-kafka*");
}

/// The example names the namespace `platform`, and `operator` a CRD, so they get a cluster of their own.
#[test]
fn shared_keeps_one_queue_and_operator_waits_for_its_banner() {
    let t = Test::private();
    let platform = t.within("platform");
    install(&t, "shared/orders", "orders");
    install(&t, "shared/billing", "billing");
    assert!(t.get("deploy/billing").to_string().contains("queue.platform.svc"));
    t.kadenz("uninstall --instance orders").ok();
    assert!(platform.exists("deploy/queue"));
    t.kadenz("uninstall --instance billing").ok();
    assert!(!platform.exists("deploy/queue"));
    install(&t, "shared", "shop");
    assert_eq!(platform.names("instances"), ["queue"]);
    t.kadenz("uninstall --instance shop").ok();
    assert_clean(&platform);

    install(&t, "operator", "notice");
    let mut update = t.spawn("update --instance notice -p DRAFT=false");
    update.wait_says("Banner notice");
    t.wait_for("banner/notice", |it| it.at("/spec/draft") == false);
    assert!(!t.get("instance/notice").is_ready());
    t.patch_status("banner/notice", "{phase: Published, observedGeneration: 2}");
    update.wait().ok();
    t.kadenz("uninstall --instance notice").ok();
    t.audit().order(&["delete banner/notice", "delete deploy/banner-operator"]);
}

#[test]
fn backup_runs_its_plans_and_keeps_its_dumps() {
    let t = Test::new();
    install(&t, "backup", "ledger");
    let password = t.get("secret/ledger-database-auth").data("password");
    for plan in ["backup", "restore", "backup"] {
        t.kadenz(format!("plan trigger --instance ledger --name {plan}")).ok();
        assert!(t.get(&format!("job/ledger-{plan}")).is("Complete"));
    }
    t.audit().times("create job/ledger-backup", 2);
    assert_eq!(t.get("secret/ledger-database-auth").data("password"), password);
    t.kadenz("uninstall --instance ledger --delete-data").ok();
    assert_eq!(t.names("pvc"), ["ledger-archive"]);
}
