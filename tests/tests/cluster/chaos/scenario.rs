//! The life of one tree, from install to uninstall, in a namespace of its own.
//!
//! ```text
//! shop ─┬─ left  (a Deployment)           ─┬─ db (shared: a generated password and a Job)
//!       └─ right (a copy of the password) ─┘
//! ```
//!
//! The upgrade moves a ConfigMap from `left` to `right`, and the rollback moves it back. Before the
//! uninstall, the tree loses every status and owner reference, as in a restore.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::LazyLock;

use kadenz_tests::*;

use super::checker::{self, Snapshot};
use super::proxy::Proxy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Install,
    Update,
    Upgrade,
    Rollback,
    Restore,
    Uninstall,
}

impl Verb {
    pub const ALL: [Self; 6] = [
        Self::Install,
        Self::Update,
        Self::Upgrade,
        Self::Rollback,
        Self::Restore,
        Self::Uninstall,
    ];

    pub fn command(self) -> &'static str {
        match self {
            Self::Install => "install ./1.0.0/shop --instance shop",
            Self::Update => "update --instance shop -p COLOUR=blue",
            Self::Upgrade => "upgrade ./1.1.0/shop --instance shop",
            Self::Rollback => "rollback --instance shop --to 2",
            Self::Restore => "resume --instance shop",
            Self::Uninstall => "uninstall --instance shop",
        }
    }
}

/// A run without faults, which every other is compared with.
pub struct Undisturbed {
    pub snapshots: Vec<Snapshot>,
    /// For each verb.
    pub writes: Vec<usize>,
}

pub static UNDISTURBED: LazyLock<Undisturbed> = LazyLock::new(|| {
    let (scenario, mut snapshots, mut writes) =
        (Scenario::new(Test::new()), Vec::new(), Vec::new());
    for verb in Verb::ALL {
        scenario.proxy.stop_injecting();
        scenario.prepare(verb);
        scenario.start(verb.command()).wait().ok();
        writes.push(scenario.proxy.writes());
        snapshots.push(scenario.snapshot(verb, snapshots.last()));
    }
    Undisturbed { snapshots, writes }
});

pub struct Scenario {
    pub proxy: Proxy,
    test: Test,
}

impl Deref for Scenario {
    type Target = Test;

    fn deref(&self) -> &Test {
        &self.test
    }
}

const SHARED_DB: &str = "dependencies: [{name: db, package: ../db, version: ^1, shared: true}]";
const COLOUR: &str = "[{name: COLOUR, default: red}]";

pub fn secret(name: &str, password: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData:\n  password: \"{password}\"\n"
    )
}

impl Scenario {
    pub fn new(t: Test) -> Self {
        for version in ["1.0.0", "1.1.0"] {
            let folder = |name: &str| format!("{version}/{name}");
            let shown = r#"colour: "{{Params.COLOUR}}", version: "{{OperatorVersion}}""#;
            let config = config_map(r#""{{Name}}""#, shown);
            let output = "outputs: [{name: password, from: {apiVersion: v1, kind: Secret, name: db, path: .data.password}}]";
            // So the server refuses a second password, even one that comes before any check.
            let password = secret("db", "{{ randAlphaNum 24 }}") + "immutable: true\n";
            t.package(
                &folder("db"),
                output,
                &[("password.yaml", &password), ("job.yaml", &job("db", ""))],
            );
            // Only the upgrade and the rollback replace its pod.
            let workload =
                deployment("shop-left", "200ms").replace("app:1", &format!("app:{version}"));
            let moved =
                |due| if version == due { config_map(checker::MOVED, "") } else { String::new() };
            let left = config.clone() + &workload + &moved("1.0.0");
            t.package(&folder("left"), SHARED_DB, &[("all.hbs", &left)]);
            let copy = secret("shop-right", "{{Deps.db.password}}") + &config + &moved("1.1.0");
            t.package(&folder("right"), SHARED_DB, &[("all.hbs", &copy)]);
            let child = |name| {
                format!(
                    "{{name: {name}, package: ../{name}, parameters: {{COLOUR: '{{{{Params.COLOUR}}}}'}}}}"
                )
            };
            let pruned = config_map(&format!("shop-{version}"), "");
            let children = format!("dependencies: [{}, {}]", child("left"), child("right"));
            t.package(&folder("shop"), &children, &[("all.hbs", &(config + &pruned))]);
            for name in ["db", "left", "right", "shop"] {
                t.edit(&format!("{}/operator.yaml", folder(name)), "1.0.0", version);
            }
            ["left", "right", "shop"].iter().for_each(|name| t.params(&folder(name), COLOUR));
        }
        // They bear the labels by which kadenz finds its own objects.
        for kind in ["ConfigMap", "Secret"] {
            let labels = json!({"kudo.dev/instance": "shop", "kadenz.dev/managed": "true"});
            t.apply(json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": checker::FOREIGN, "labels": labels}}));
        }
        Self { proxy: Proxy::start(&t), test: t }
    }

    /// For the restore: makes each Instance anew from a backup. A controller would take their
    /// deletion for an uninstall, so under one they only lose their statuses.
    fn prepare(&self, verb: Verb) {
        if verb != Verb::Restore {
            return;
        }
        for kind in ["instances", "cm", "secrets", "deploy", "jobs"] {
            for name in self.names(kind) {
                self.patch(&format!("{kind}/{name}"), "metadata: {ownerReferences: null}");
            }
        }
        let (backup, names) = (Backup::of(self, &["instances"]), self.names("instances"));
        if backup.0.iter().any(|instance| !instance.items("/metadata/finalizers").is_empty()) {
            for name in names {
                let wipe = r#"[{"op":"remove","path":"/status"}]"#;
                self.kubectl([
                    "patch",
                    "instance",
                    &name,
                    "--subresource=status",
                    "--type=json",
                    "-p",
                    wipe,
                ])
                .ok();
            }
        } else {
            names.iter().for_each(|name| self.delete(&format!("instance/{name}")));
            backup.restore(self);
        }
    }

    /// Starts kadenz behind the proxy.
    pub fn start(&self, command: &str) -> Process {
        self.start_behind(&self.proxy, command)
    }

    pub fn start_behind(&self, proxy: &Proxy, command: &str) -> Process {
        Process::start(self.command("kadenz", command).env("KUBECONFIG", &proxy.kubeconfig))
    }

    /// Starts a controller behind `proxy`, and returns once it says that it has `role`.
    pub fn start_controller(&self, proxy: &Proxy, flags: &str, role: &str) -> Process {
        let mut process =
            self.start_behind(proxy, &format!("controller --watch-namespace $NS {flags}"));
        process.wait_says(role);
        process
    }

    /// Judges how a command ended that someone else, or an earlier try, may have got ahead of.
    #[track_caller]
    pub fn accept(&self, verb: Verb, output: Output) {
        if verb == Verb::Uninstall && output.code != Some(0) {
            output.err("no Instance shop");
        } else {
            output.ok();
        }
    }

    /// Takes the tree through every verb, and checks each against the undisturbed run.
    /// `disturb` runs the verb to its end, and gives the number of faults that were injected.
    pub fn run_verbs(&self, mut disturb: impl FnMut(Verb) -> usize) -> usize {
        let (mut faults, mut last) = (0, None);
        for (verb, expected) in Verb::ALL.into_iter().zip(&UNDISTURBED.snapshots) {
            self.prepare(verb);
            faults += disturb(verb);
            let snapshot = self.snapshot(verb, last.as_ref());
            let breaches = checker::check(&snapshot, expected);
            assert!(breaches.is_empty(), "{verb:?}: {breaches:#?}\n{}", self.audit().writes());
            last = Some(snapshot);
        }
        faults
    }

    fn snapshot(&self, verb: Verb, last: Option<&Snapshot>) -> Snapshot {
        let kinds = [
            "instances",
            "operatorversions",
            "operators",
            "cm",
            "secrets",
            "deploy",
            "jobs",
            "leases",
        ];
        if verb == Verb::Uninstall {
            // Their controllers may make one anew, for a moment, while its owner is going.
            let is_gone = |kind: &&str| self.list(kind).is_empty();
            wait_until("the pods are gone", || ["replicasets", "pods"].iter().all(is_gone));
        }
        let mut objects = BTreeMap::new();
        for object in kinds.iter().flat_map(|kind| self.list(kind)) {
            objects.insert(format!("{}/{}", object.text("/kind"), object.name()), object);
        }
        objects.remove("ConfigMap/kube-root-ca.crt");
        let mut requests = self.audit().requests;
        requests.retain(|request| request.is_write() && request.namespace == self.ns);
        let first = |snapshot: &Snapshot| snapshot.first_password.clone();
        let password = objects.get("Secret/db").map(|secret| secret.data("password"));
        Snapshot {
            verb,
            first_password: last.map(first).or(password).unwrap_or_default(),
            begins_at: last.map_or(0, |last| last.requests.len()),
            requests,
            objects,
        }
    }
}
