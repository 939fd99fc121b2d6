//! What a test keeps in its cluster: namespaces, accounts and controllers, and their removal.

use std::ops::{Deref, DerefMut};
use std::{fs, thread};

use jiff::Timestamp;
use kadenz_api::names::{STACK_API_VERSION, SYSTEM_NAMESPACE, label};
use serde_json::{Value, json};

use super::Test;
use crate::connection::USER_AGENT;
use crate::object::show;
use crate::{Api, Args, Audit, Documents, Object, Process, contradictions, eventually};

const WATCH_NAMESPACE: &str = "kadenz.dev/watch-namespace";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

impl Test {
    /// Creates a namespace. Start its name with `$NS`, so that it is audited and removed.
    pub fn namespace(&self, name: &str) -> Api {
        self.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        let api = self.within(name);
        api.wait_exists("serviceaccount/default");
        api
    }

    /// Adds the cluster and namespace of `other` to this test's kubeconfig. Its own context is `test`.
    pub fn add_context(&self, name: &str, other: &Api) {
        let earlier = fs::read(&self.kubeconfig).map(|text| serde_json::from_slice(&text).unwrap());
        let mut config = earlier.unwrap_or_else(|_| empty_kubeconfig(name));
        add_context(&mut config, name, other, &other.connection.user);
        fs::write(&self.kubeconfig, config.to_string()).unwrap();
    }

    /// Creates a ServiceAccount with a Role of these rules (a YAML list) in the test's namespace.
    /// Gives the path of a kubeconfig that acts as it.
    pub fn account(&self, name: &str, rules: impl Documents) -> String {
        let metadata = json!({"name": name});
        self.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
        let rules = crate::yaml(&rules.source()).remove(0);
        self.apply(
            json!({"apiVersion": RBAC, "kind": "Role", "metadata": metadata, "rules": rules}),
        );
        self.apply(json!({
            "apiVersion": RBAC,
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": self.ns}],
        }));
        self.kubeconfig_for(&self.ns, name)
    }

    /// The path of a kubeconfig that acts as an existing ServiceAccount.
    pub fn kubeconfig_for(&self, namespace: &str, account: &str) -> String {
        let api = self.within(namespace);
        let path = api.path(&format!("serviceaccount/{account}/token"));
        let granted = api.request("POST", &path, Some(&json!({"spec": {}}))).ok();
        let mut config = empty_kubeconfig(account);
        add_context(&mut config, account, &api, &json!({"token": granted["status"]["token"]}));
        let file = self.root.path().join(format!("{}.{account}.kubeconfig", api.ns));
        fs::write(&file, config.to_string()).unwrap();
        file.display().to_string()
    }

    /// Starts a controller for the test's namespace, and waits until it leads.
    #[track_caller]
    pub fn controller(&self) -> Controller {
        self.controller_with("--watch-namespace $NS")
    }

    /// Starts `kadenz controller ARGS`, and waits until it leads. In the shared sandbox it must
    /// watch only namespaces of this test.
    #[track_caller]
    pub fn controller_with(&self, args: impl Args) -> Controller {
        let mut words = args.words();
        let narrowed = words.iter().any(|word| word.starts_with("--watch-namespace"));
        assert!(self.private || narrowed, "a controller of all namespaces needs Test::private()");
        words.insert(0, "controller".into());
        let earlier: Vec<_> = self.leases().iter().map(|lease| holder(lease).to_owned()).collect();
        let is_new = |lease: &Value| {
            !holder(lease).is_empty() && !earlier.iter().any(|other| other == holder(lease))
        };
        let mut process = self.spawn(words);
        let lease = eventually(|| {
            assert!(process.is_running(), "the controller ended");
            self.leases().into_iter().find(is_new).ok_or("the controller took no Lease".into())
        });
        Controller { process, lease, api: self.within(SYSTEM_NAMESPACE) }
    }

    /// The Leases of this test's controllers.
    pub fn leases(&self) -> Vec<Value> {
        let query = format!("leases {}=controller", label::LEASE);
        let mut leases = self.within(SYSTEM_NAMESPACE).list(&query);
        leases.retain(|lease| self.private || lease.annotation(WATCH_NAMESPACE).contains(&self.ns));
        leases
    }

    /// The requests so far that mention the test's namespace; in a private sandbox, all requests.
    /// The test's own reads are left out.
    pub fn audit(&self) -> Audit {
        let log = self.log.as_ref().expect("only a sandbox has an audit log");
        let mut requests = log.lock().unwrap().catch_up(self);
        requests.retain(|request| request.is_write() || request.agent != USER_AGENT);
        Audit { requests, api: Api::clone(self) }
    }

    /// This moment, for [`Audit::since`].
    pub fn mark(&self) -> Timestamp {
        Timestamp::now()
    }

    /// Checks every status that kadenz wrote during the test, and not only the last.
    fn check_conditions(&self) {
        for request in self.audit().by_kadenz().requests {
            let faults = contradictions(&request.instance);
            let is_sound = request.subresource != "status" || faults.is_empty();
            assert!(is_sound, "{faults:?} after {request}:\n{}", show(&request.instance));
        }
    }

    /// Removes the namespaces and other cluster-wide objects whose names hold the test's.
    fn clean_up(&self) {
        let kinds = ["ns", "validatingwebhookconfigurations", "mutatingwebhookconfigurations"];
        for kind in kinds.into_iter().chain(["crd", "clusterrolebindings", "clusterroles"]) {
            let collection = self.resource(kind).collection("");
            let only_names = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
            let all = self.connection.send("GET", &collection, only_names, None).ok();
            for name in all.items("/items").iter().map(Value::name) {
                if !name.contains(&self.ns) {
                    continue;
                }
                if kind == "ns" {
                    release_instances(&self.within(name));
                }
                self.request("DELETE", &format!("{collection}/{name}"), None);
            }
        }
    }
}

impl Drop for Test {
    fn drop(&mut self) {
        if thread::panicking() {
            self.root.disable_cleanup(true);
            eprintln!("the test's folder is {}, and its namespace {}", self.dir.display(), self.ns);
            return;
        }
        let is_served = |api: &Api| api.request("GET", "/version", None).code == 200;
        if self.log.is_some() && self.api.as_ref().is_some_and(is_served) {
            self.check_conditions();
        }
        if self.api.is_some() && !self.private {
            self.clean_up();
        }
    }
}

/// With no controller left, their finalizers would keep the namespace for ever.
fn release_instances(api: &Api) {
    let path = format!("/apis/{STACK_API_VERSION}/namespaces/{}/stacks", api.ns);
    let stacks = api.request("GET", &path, None).body.items("/items").to_vec();
    for instance in api.list("instances").into_iter().chain(stacks) {
        if !instance.items("/metadata/finalizers").is_empty() {
            let patch = json!({"metadata": {"finalizers": null}});
            api.try_patch(
                &format!("{}/{}", instance.text("/kind").to_lowercase(), instance.name()),
                patch,
            );
        }
    }
}

fn holder(lease: &Value) -> &str {
    lease.text("/spec/holderIdentity")
}

fn empty_kubeconfig(current: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": current,
        "clusters": [],
        "users": [],
        "contexts": [],
    })
}

fn add_context(config: &mut Value, name: &str, api: &Api, user: &Value) {
    let context = json!({"cluster": name, "user": name, "namespace": api.ns});
    for (key, value) in
        [("cluster", &api.connection.cluster), ("user", user), ("context", &context)]
    {
        config[format!("{key}s")].as_array_mut().unwrap().push(json!({"name": name, key: value}));
    }
}

/// A controller, with the methods of [`Process`]. Dropping it kills it and deletes its Lease, so
/// that the next driver need not wait for that to expire; `kill` alone leaves the Lease.
pub struct Controller {
    process: Process,
    /// The Lease as it was when this controller took it.
    pub lease: Value,
    api: Api,
}

impl Deref for Controller {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Controller {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        self.process.stop();
        let path = self.api.path(&format!("lease/{}", self.lease.name()));
        let now = self.api.request("GET", &path, None).body;
        if ["", holder(&self.lease)].contains(&holder(&now)) {
            self.api.request("DELETE", &path, None);
        }
    }
}
