//! Tenants under real RBAC: an Instance can do what its account can do, and no more.

use kadenz_tests::*;

const EVERYTHING: &str = "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]";
/// What the security page lists for a verb, and what the test's packages make.
const DIRECT: &str = "
- {apiGroups: [kudo.dev], resources: [instances, instances/status, operators, operatorversions], verbs: ['*']}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: ['*']}
- {apiGroups: ['', apps], resources: [secrets, configmaps, deployments], verbs: ['*']}";
const PASSWORD: &str = "hunter2";
const PASSWORD_BASE64: &str = "aHVudGVyMg";
const LOOKUP: &str = r#"found: "{{ (lookup "v1" "Secret" "$NS-b" "vault").data.TEXT }}""#;
const OUTPUT: &str = "outputs:
  - name: text
    from: {apiVersion: v1, kind: Secret, namespace: $NS-b, name: vault, path: .data.TEXT}";

/// The account `tenant` has every right in the test's namespace, and none in the neighbour's.
struct Cluster {
    controller: Controller,
    neighbour: Api,
    t: Test,
}

impl Cluster {
    fn new() -> Self {
        let t = Test::new();
        granted_account(&t, "tenant", EVERYTHING);
        let neighbour = t.namespace("$NS-b");
        let data = json!({"TEXT": PASSWORD});
        neighbour.apply(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "vault"}, "stringData": data}),
        );
        let controller = t.controller_with("--watch-namespace $NS,$NS-b --multi-tenant");
        Self { controller, neighbour, t }
    }

    /// Writes the Instance `a` directly, so that no check of the CLI stands before the controller.
    fn submit(&self, package: &str, more: &str) {
        let before = self.t.names("operatorversions");
        self.t.kadenz(format!("install {package} --skip-instance")).ok();
        let mut versions = self.t.names("operatorversions");
        versions.retain(|name| !before.contains(name) && name.starts_with("app-"));
        let version = &versions[0];
        self.t.apply(instance("a", &format!("operatorVersion: {{name: {version}}}, {more}")));
    }

    /// Gives an account of the test's namespace every right in the neighbour's.
    fn grant_neighbour(&self, account: &str) {
        self.t
            .kubectl(format!(
                "-n $NS-b create rolebinding {account} --clusterrole cluster-admin --serviceaccount $NS:{account}"
            ))
            .ok();
        wait_granted(&self.neighbour, &user(&self.t.ns, account));
    }

    #[track_caller]
    fn wait_forbidden(&self, what: &str) {
        let refusal = format!("{}:tenant\\\" cannot {what}", self.t.ns);
        let instance =
            self.t.wait_for("instance/a", |it| it.at("/status").to_string().contains(&refusal));
        assert!(!instance.is_ready(), "{instance}");
    }

    /// Nothing that the tenant can read holds the password, and the log does not either.
    #[track_caller]
    fn assert_nothing_leaked(&mut self) {
        let visible = self.t.kubectl("get instances,configmaps,secrets,events -o json").ok();
        visible.lacks(PASSWORD).lacks(PASSWORD_BASE64);
        self.controller.output().lacks(PASSWORD).lacks(PASSWORD_BASE64);
    }
}

fn instance(name: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: kudo.dev/v1beta1, kind: Instance, metadata: {{name: {name}}}, spec: {{serviceAccountName: tenant, {spec}}}}}"
    )
}

fn note() -> String {
    config_map("'{{Name}}'", "")
}

fn user(namespace: &str, account: &str) -> String {
    format!("system:serviceaccount:{namespace}:{account}")
}

/// Waits until `user` may get the ConfigMaps of `place`: the server heeds a new binding only once
/// its own watch has told of it.
#[track_caller]
fn wait_granted(place: &Api, user: &str) {
    let right = json!({"namespace": place.ns, "verb": "get", "resource": "configmaps"});
    let review = json!({"spec": {"user": user, "resourceAttributes": right}});
    let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    wait_until(&format!("{user} has its rights in {}", place.ns), || {
        place.request("POST", path, Some(&review)).ok()["status"]["allowed"] == true
    });
}

/// As `Test::account`, but waits until the rules hold. They must allow getting ConfigMaps.
#[track_caller]
pub fn granted_account(t: &Test, name: &str, rules: &str) -> String {
    let kubeconfig = t.account(name, rules);
    wait_granted(t, &user(&t.ns, name));
    kubeconfig
}

#[test]
fn a_tenant_cannot_bind_itself_to_a_cluster_role() {
    let cluster = Cluster::new();
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "$NS-admin"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "tenant", "namespace": "$NS"}],
    });
    let t = &cluster.t;
    t.package("app", "", &[("binding.yaml", &binding.to_string())]);
    cluster.submit("./app", "");
    cluster.wait_forbidden("");
    assert!(!t.exists("clusterrolebinding/$NS-admin"));

    // What it never could make does not hold up its removal.
    t.delete("instance/a");
    t.wait_gone("instance/a");
}

#[test]
fn an_output_reads_a_secret_only_if_the_account_may_though_the_controller_watches_it() {
    let mut cluster = Cluster::new();
    let t = &cluster.t;
    t.package("app", OUTPUT, &[("note.yaml.hbs", &note())]);
    granted_account(t, "friend", EVERYTHING);
    cluster.grant_neighbour("friend");
    t.kadenz("install ./app --instance b --service-account friend").ok();
    let version = t.get("instance/b").at("/spec/operatorVersion").to_string();
    t.apply(instance("a", &format!("operatorVersion: {version}")));
    cluster.wait_forbidden("get resource \\\"secrets");

    t.kadenz("uninstall --instance b").ok();
    cluster.assert_nothing_leaked();
}

#[test]
fn a_charts_lookup_is_made_as_the_account() {
    let mut cluster = Cluster::new();
    let t = &cluster.t;
    t.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    t.write("app/templates/a.yaml", config_map("copy", LOOKUP));
    cluster.submit("./app", "");
    let stalled = t.wait_stalled("a");
    assert!(stalled.condition("Stalled").text("/message").contains("forbidden"), "{stalled}");
    cluster.assert_nothing_leaked();

    cluster.grant_neighbour("tenant");
    cluster.t.kadenz("resume --instance a").ok();
    assert!(cluster.t.get("cm/copy").data("found").starts_with(PASSWORD_BASE64));
}

#[test]
fn parameters_come_only_from_the_instances_own_namespace() {
    let mut cluster = Cluster::new();
    let t = &cluster.t;
    t.package("app", "", &[("copy.yaml.hbs", &config_map("copy", "text: '{{Params.TEXT}}'"))]);
    t.params("app", "[{name: TEXT, default: none}]");
    cluster.submit("./app", "parametersFrom: [{secretRef: {name: vault}}]");
    let says = |words: &str| {
        t.wait_for("instance/a", |it| {
            let ready = it.condition("Ready");
            ready.at("/observedGeneration") == it.at("/metadata/generation")
                && ready.text("/message").contains(words)
        })
    };
    says("vault");
    for reference in [
        json!({"name": "vault", "namespace": "$NS-b"}),
        json!({"name": "$NS-b/vault"}),
        json!({"name": "../../$NS-b/secrets/vault"}),
    ] {
        t.patch("instance/a", json!({"spec": {"parametersFrom": [{"secretRef": reference}]}}));
        assert!(!says("vault").is_ready());
    }
    assert!(!t.exists("cm/copy"));
    t.audit()
        .by_kadenz()
        .filter(|it| it.namespace == cluster.neighbour.ns)
        .never("get secret/vault");
    cluster.assert_nothing_leaked();
}

#[test]
fn a_forged_inventory_deletes_nothing_of_a_neighbour() {
    let cluster = Cluster::new();
    let (t, neighbour) = (&cluster.t, &cluster.neighbour);
    t.package("app", "", &[("note.yaml.hbs", &note())]);
    cluster.submit("./app", "");
    let mut inventory = t.wait_ready("a").items("/status/inventory").to_vec();

    // It even carries the marks of the Instance, so only RBAC stands in the way.
    let own = t.get("cm/a");
    let marks = json!({"name": "theirs", "labels": own.at("/metadata/labels"), "annotations": own.at("/metadata/annotations")});
    neighbour.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": marks}));
    let mut forged = inventory[0].clone();
    forged["object"] = json!({"kind": "ConfigMap", "namespace": neighbour.ns, "name": "theirs"});
    forged["uid"] = neighbour.get("cm/theirs").uid().into();
    inventory.push(forged);
    t.patch_status("instance/a", json!({"inventory": inventory}));

    t.delete("instance/a");
    cluster.wait_forbidden("");
    assert!(neighbour.get("cm/theirs").at("/metadata/deletionTimestamp").is_null());
    t.audit().by_kadenz().never("change cm/theirs");

    t.kadenz("uninstall --instance a --orphan").ok();
    assert!(neighbour.exists("cm/theirs") && !t.exists("instance/a"));
}

#[test]
fn a_version_of_another_namespace_is_followed_only_if_the_account_may_read_it() {
    let cluster = Cluster::new();
    let t = &cluster.t;
    t.package("app", "", &[("note.yaml.hbs", &note())]);
    t.kubectl("-n $NS-b create serviceaccount owner").ok();
    t.kubectl("-n $NS-b create rolebinding owner --clusterrole cluster-admin --serviceaccount $NS-b:owner")
        .ok();
    wait_granted(&cluster.neighbour, &user(&cluster.neighbour.ns, "owner"));
    t.kadenz("install ./app -n $NS-b --instance theirs --service-account owner").ok();
    let version = &cluster.neighbour.names("operatorversions")[0];
    t.apply(instance("a", &format!("operatorVersion: {{name: {version}, namespace: $NS-b}}")));
    cluster.wait_forbidden("get resource \\\"operatorversions");
    assert!(!t.exists("cm/a"));

    cluster.grant_neighbour("tenant");
    t.kadenz("resume --instance a").ok();
    assert!(t.exists("cm/a"));
}

#[test]
fn a_child_is_not_made_in_a_namespace_where_the_account_has_no_rights() {
    let cluster = Cluster::new();
    let t = &cluster.t;
    t.package("db", "", &[("note.yaml.hbs", &note())]);
    t.package("app", "dependencies: [{name: db, package: ../db, namespace: $NS-b}]", &[]);
    cluster.submit("./app", "");
    cluster.wait_forbidden("");
    for kind in ["instances", "operatorversions"] {
        assert_eq!(cluster.neighbour.names(kind), [""; 0]);
    }
    // A child that cannot be read does not keep its parent from stopping.
    t.kadenz("plan cancel --instance a").ok();
    assert_eq!(t.get("instance/a").condition("Stalled")["reason"], "Cancelled");
}

#[test]
fn an_account_is_compulsory_and_children_act_as_it() {
    let cluster = Cluster::new();
    let t = &cluster.t;
    t.package("disk", "", &[("note.yaml.hbs", &note())]);
    let below = |name| format!("dependencies: [{{name: {name}, package: ../{name}}}]");
    t.package("db", &below("disk"), &[("db.yaml", &deployment("db", ""))]);
    t.package("app", &below("db"), &[("note.yaml.hbs", &note())]);
    t.kadenz("install ./app --instance a").exits(1).err("--service-account");
    assert_eq!(t.names("instances"), ["a"]);

    t.kadenz("update --instance a --service-account tenant").ok();
    t.kadenz("uninstall --instance a").ok();
    let log = t.audit().by_kadenz();
    for action in [
        "create instance/a-db",
        "create instance/a-db-disk",
        "create cm/a-db-disk",
        "create deploy/db",
        "create cm/a",
        "delete deploy/db",
        "delete cm/a-db-disk",
    ] {
        assert_eq!(log.first(action).user, user(&t.ns, "tenant"), "{action}");
    }
}

#[test]
fn with_no_controller_a_verb_acts_as_the_account_too() {
    let t = Test::new();
    granted_account(&t, "tenant", "[{apiGroups: [''], resources: [configmaps], verbs: ['*']}]");
    t.package("app", "", &[("note.yaml.hbs", &note())]);
    t.kadenz("install ./app --instance a --service-account tenant").ok();
    assert_eq!(t.audit().first("create cm/a").user, user(&t.ns, "tenant"));

    t.package("web", "", &[("web.yaml", &deployment("web", ""))]);
    let mut install = t.spawn("install ./web --instance b --service-account tenant");
    install.wait_says("forbidden");
    assert!(!t.exists("deploy/web"));
}

#[test]
fn a_user_with_rights_in_one_namespace_installs_there_and_nowhere_else() {
    let t = Test::new();
    let kubeconfig = granted_account(&t, "dev", DIRECT);
    let dev = |args: &str| t.kadenz(format!("--kubeconfig {kubeconfig} {args}"));
    t.package("db", "", &[("db.yaml", &deployment("db", ""))]);
    let sized = config_map("app", "size: '{{Params.SIZE}}'");
    t.package("app", "dependencies: [{name: db, package: ../db}]", &[("app.yaml.hbs", &sized)]);
    t.params("app", "[{name: SIZE, default: 1}]");

    dev("install ./app --instance a").ok().lacks("forbidden");
    dev("update --instance a -p SIZE=2").ok().lacks("forbidden");
    assert_eq!(t.get("cm/app").data("size"), "2");
    dev("status --instance a").ok().out("db");
    dev("uninstall --instance a").ok().lacks("forbidden");
    for kind in ["instances", "operatorversions", "deployments", "secrets", "leases"] {
        assert_eq!(t.names(kind), [""; 0], "{kind} are left");
    }

    let neighbour = t.namespace("$NS-b");
    dev("install ./app --instance a -n $NS-b").exits(1).err("forbidden");
    assert_eq!(neighbour.names("instances"), [""; 0]);
}
