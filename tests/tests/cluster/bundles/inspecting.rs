//! `why` and `graph` on a live tree.

use super::*;

#[test]
fn why_follows_the_wait_down_to_the_pod_and_graph_shows_the_critical_path() {
    let t = Test::new();
    server(&t, "zookeeper", "image-pull-error");
    note(&t, "kafka", "dependencies: [{name: zookeeper, package: ../zookeeper}]");
    note(&t, "note", "");
    shop(
        &t,
        &[
            "name: kafka, package: ../kafka",
            "name: web, package: ../note, needs: [kafka]",
            "name: docs, package: ../note",
        ],
    );
    let mut install = t.spawn("install ./shop --instance shop");
    t.wait_ready("shop-docs");
    let graph = || t.kadenz("graph --instance shop -o json").ok().json();
    let states = |graph: &Value| -> Value {
        let nodes = graph.items("/nodes").iter();
        nodes.map(|node| (node.text("/name").to_owned(), node["state"].clone())).collect()
    };
    let waiting = json!({
        "shop": "running",
        "shop-kafka": "running",
        "shop-kafka-zookeeper": "running",
        "shop-web": "pending",
        "shop-docs": "ready",
    });
    // A parent's status lags behind its children's.
    eventually(|| match states(&graph()) {
        found if found == waiting => Ok(()),
        found => Err(format!("the states are {found}")),
    });

    let why = eventually(|| {
        let why = t.kadenz("why --instance shop").ok();
        if why.stdout.contains("cannot pull image") { Ok(why) } else { Err(why.all()) }
    });
    why.out("shop waits for shop-web, which waits for shop-kafka, ")
        .out("which waits for shop-kafka-zookeeper: pod shop-kafka-zookeeper-")
        .out("hint:")
        .lacks("kadenz resume");

    t.release_pods("app=shop-kafka-zookeeper");
    install.wait().ok();
    t.kadenz("why --instance shop").ok().out("shop is ready");
    let done = graph();
    let node = |place: &Value| &done["nodes"][place.as_u64().unwrap() as usize];
    let path: Vec<_> =
        done.items("/criticalPath").iter().map(|it| node(it).text("/name")).collect();
    assert_eq!(path, ["shop-kafka-zookeeper", "shop-kafka", "shop-web", "shop"]);
    assert!(
        done.items("/nodes").iter().all(|it| it["state"] == "ready" && it["seconds"].is_number())
    );
    for (format, start) in
        [("tree", "shop"), ("dot", "digraph"), ("mermaid", "flowchart"), ("svg", "<svg")]
    {
        t.kadenz(format!("graph --instance shop -o {format}"))
            .ok()
            .out(start)
            .out("zookeeper")
            .out("ready");
    }
}
