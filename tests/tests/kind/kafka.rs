//! `operators/kafka` with real servers, through its whole life, on ZooKeeper and on KRaft.

use std::collections::BTreeMap;

use kadenz_api::names::FINALIZER;
use kadenz_tests::*;

use crate::{cluster, job_log, parameter_file, show};

const BROKERS: &str = "pods app.kubernetes.io/component=broker";
const WAIT: &str = "--instance events --timeout 25m";

#[test]
#[ignore = "needs real pods: make e2e-kind"]
fn a_message_survives_scaling_a_roll_and_a_reinstall_on_zookeeper() {
    let mut kafka = Kafka::new(false);
    kafka.install();
    let t = &kafka.t;
    assert_eq!(t.names("instances"), ["events", "events-zookeeper"]);
    let mode = |number| {
        let ask = "exec 3<>/dev/tcp/127.0.0.1/2181; printf srvr >&3; grep Mode: <&3";
        let pod = format!("events-zookeeper-{number}");
        t.kubectl(["exec", &pod, "--", "bash", "-c", ask]).ok().stdout.trim().to_owned()
    };
    let mut modes = [0, 1, 2].map(mode);
    modes.sort();
    assert_eq!(modes, ["Mode: follower", "Mode: follower", "Mode: leader"]);
    kafka.run_lifecycle();
}

#[test]
#[ignore = "needs real pods: make e2e-kind"]
fn a_message_survives_scaling_a_roll_and_a_reinstall_on_kraft() {
    let mut kafka = Kafka::new(true);
    kafka.install();
    assert_eq!(kafka.t.names("instances"), ["events"]);
    kafka.t.kadenz(format!("update {WAIT} -p KRAFT=false")).exits(2).err("KRAFT");
    kafka.run_lifecycle();
}

struct Kafka {
    t: Test,
    parameters: Value,
    /// The StatefulSet that keeps the metadata, and the query for its pods.
    metadata: (&'static str, &'static str),
    messages: usize,
}

impl Kafka {
    /// Small enough for two cores.
    fn new(kraft: bool) -> Self {
        let parameters = json!({
            "KRAFT": kraft,
            "BROKER_COUNT": 2,
            "CPU": "50m", "MEMORY": "768Mi", "HEAP": "256m", "STORAGE_SIZE": "1Gi",
            "NODE_CPU": "50m", "NODE_MEMORY": "512Mi", "NODE_HEAP": "128m", "NODE_STORAGE_SIZE": "1Gi",
            "CATCH_UP_SECONDS": 5,
            "JVM_OPTIONS": "-XX:TieredStopAtLevel=1",
            "BROKER_CONFIG": {
                "offsets.topic.num.partitions": 3,
                "log.cleaner.dedupe.buffer.size": 8_000_000,
                // A starved server must not be taken for a dead one.
                "zookeeper.connection.timeout.ms": 120_000,
                "initial.broker.registration.timeout.ms": 300_000,
                "controller.quorum.fetch.timeout.ms": 10_000,
                "controller.quorum.election.timeout.ms": 5_000,
                "controller.quorum.request.timeout.ms": 10_000,
            },
        });
        let metadata = match kraft {
            true => ("sts/events-controller", "pods app.kubernetes.io/component=controller"),
            false => ("sts/events-zookeeper", "pods app.kubernetes.io/name=zookeeper"),
        };
        Self { t: cluster(), parameters, metadata, messages: 0 }
    }

    fn run_lifecycle(&mut self) {
        self.produce_and_consume();
        self.add_broker();
        self.roll();
        self.produce_and_consume();
        self.uninstall();
        self.install();
        self.produce_and_consume();
        self.keep_topics();
        show(self.t.kadenz(format!("uninstall {WAIT} --delete-data")));
        wait_until("the claims are gone", || self.t.names("pvc").is_empty());
    }

    fn change(&self, verb: &str) {
        parameter_file(&self.t, "kafka.yaml", "KADENZ_E2E_KAFKA_IMAGE", self.parameters.clone());
        show(self.t.kadenz(format!("{verb} {WAIT} -P kafka.yaml")));
    }

    fn install(&self) {
        self.change("install kafka");
        let instance = self.t.get("instance/events");
        let by_controller = instance.items("/metadata/finalizers").contains(&json!(FINALIZER));
        assert!(by_controller && instance.is_ready(), "{instance}");

        // Both times are Kubernetes' own, in a form that sorts as text.
        let brokers = self.t.get("sts/events");
        let nodes = self.t.list(self.metadata.1);
        assert_eq!(nodes.len(), 3);
        for node in nodes {
            let ready = node.condition("Ready").text("/lastTransitionTime");
            let created = brokers.text("/metadata/creationTimestamp");
            assert!(ready <= created, "{} was ready at {ready}, after {created}", node.name());
        }
    }

    /// The plan writes one message, and counts those before it.
    fn produce_and_consume(&mut self) {
        show(self.t.kadenz(format!("plan trigger {WAIT} --name smoke-test")));
        let log = job_log(&self.t, "events-smoke-test");
        let (_, rest) = log.split_once("earlier messages: ").unwrap();
        let earlier: usize = rest.lines().next().unwrap().parse().unwrap();
        assert!(earlier >= self.messages, "only {earlier} of {} messages are left", self.messages);
        self.messages = earlier + 1;
    }

    fn add_broker(&mut self) {
        let (brokers, nodes) = (self.pod_identities(BROKERS), self.pod_identities(self.metadata.1));
        self.parameters["BROKER_COUNT"] = json!(3);
        self.change("update");
        assert!(self.t.get("pod/events-2").is_ready());
        let mut now = self.pod_identities(BROKERS);
        now.remove("events-2");
        assert_eq!(
            (now, self.pod_identities(self.metadata.1)),
            (brokers, nodes),
            "a server restarted"
        );
    }

    /// A topic with three replicas can be made only if the new broker has joined.
    fn keep_topics(&mut self) {
        self.parameters["TOPICS"] = json!([
            {"name": "kadenz-smoke-test", "partitions": 2, "config": {"retention.ms": 3_600_000}},
            {"name": "wide", "replicas": 3},
        ]);
        self.change("update");
        let log = job_log(&self.t, "events-topics");
        assert!(
            log.contains("kadenz-smoke-test is up to date") && log.contains("Created topic wide")
        );
    }

    fn roll(&mut self) {
        let before = self.pod_identities(BROKERS);
        self.parameters["BROKER_CONFIG"]["log.retention.hours"] = json!(72);
        self.change("update");
        for (name, (uid, _)) in before {
            let pod = self.t.get(&format!("pod/{name}"));
            assert!(pod.uid() != uid && pod.is_ready(), "{name} was not replaced");
            let properties = self.t.kubectl(format!("exec {name} -- cat /tmp/server.properties"));
            properties.ok().out("log.retention.hours=72\n");
        }
    }

    fn uninstall(&self) {
        let claims = self.t.names("pvc");
        assert_eq!(claims.len(), 6);
        let mut uninstall = self.t.spawn(format!("uninstall {WAIT}"));
        wait_until("uninstall ends", || {
            // Read in this order, a broker that is seen has outlived the metadata's deletion.
            let metadata = self.t.try_get(self.metadata.0);
            let stands =
                metadata.is_some_and(|set| set.at("/metadata/deletionTimestamp").is_null());
            assert!(stands || self.t.names(BROKERS).is_empty(), "the brokers went last");
            !uninstall.is_running()
        });
        show(uninstall.wait());
        for kind in ["instances", "statefulsets", "pods", "services"] {
            assert_eq!(self.t.names(kind), [""; 0], "{kind} are left");
        }
        assert_eq!(self.t.names("pvc"), claims);
    }

    /// Each pod's UID and count of restarts, by name.
    fn pod_identities(&self, query: &str) -> BTreeMap<String, (String, Value)> {
        let life = |pod: &Value| {
            let restarts = pod.at("/status/containerStatuses/0/restartCount").clone();
            (pod.name().to_owned(), (pod.uid().to_owned(), restarts))
        };
        self.t.list(query).iter().map(life).collect()
    }
}
