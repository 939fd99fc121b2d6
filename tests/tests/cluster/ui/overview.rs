//! All trees at a glance, and what the page says when it cannot show them.

use super::*;

const NAMES: &str = ".row .name strong";

#[test]
fn the_troubled_come_first_from_an_empty_cluster_on_and_through_an_outage() {
    let t = Test::private();
    shop(&t);
    let mut ui = t.ui("");
    let page = ui.open(&t, "/");
    page.shows(".empty", "No trees in this cluster yet").eval("window.isFirst = true");

    t.namespace("$NS-b");
    t.kadenz("apply ./service --instance alpha").ok();
    t.kadenz("apply ./shop --instance beta -n $NS-b").ok();
    let slow = t.spawn("apply ./service --instance slow -p OUTCOME=never-ready");
    page.shows(".row", "running slow");
    let stuck = t.spawn("apply ./shop --instance zulu -p DB=crash-loop");
    page.shows(".rows li:first-child", "stuck zulu").shows(".row", "is in a crash loop");
    assert_eq!(page.texts(NAMES), ["zulu", "slow", "alpha", "beta"]);
    drop((slow, stuck));

    page.click(".filter", "Ready").has(2, NAMES).click(".filter", "All").has(4, NAMES);
    page.press("/");
    "beta-web".split_inclusive(|_| true).for_each(|key| _ = page.press(key));
    page.has(1, NAMES).press("Enter").shows(".lead", "All 3 parts are ready");
    page.go("/?namespace=$NS&q=beta");
    page.shows(".empty", "No tree matches").click(".empty a", "Show all").has(4, NAMES);

    t.sandbox().run("pause").ok();
    page.shows(".alerts", "The connection to the cluster is lost").has(4, NAMES);
    t.sandbox().run("up").ok();
    t.kadenz("uninstall --instance alpha").ok();
    page.has(3, NAMES).has(0, ".alerts *").shows(".link", "live");

    ui.process.signal("INT").wait().ok();
    page.shows(".alerts", "The connection to kadenz ui is lost").has(3, NAMES);
    assert_eq!(page.eval("window.isFirst"), true);
}

#[test]
fn a_user_sees_the_namespaces_that_may_be_read_and_is_told_of_the_rest() {
    let t = Test::new();
    service(&t);
    let parts = "dependencies: [{name: db, package: ../service, shared: true, namespace: $NS-b}]";
    t.package("shop", parts, &[]);
    t.namespace("$NS-b");
    t.kadenz("apply ./shop --instance shop").ok();

    let nobody = t.ui(["--kubeconfig", &t.account("nobody", "[]")]);
    nobody.open(&t, "/").shows(".empty", "You may not read any Instances");

    let rules = "[{apiGroups: [kudo.dev], resources: [instances], verbs: [get, list, watch]}]";
    let ui = t.ui(["--kubeconfig", &t.account("reader", rules)]);
    let page = ui.open(&t, "/");
    page.shows(".notice", "Shown: $NS. You may not list Stacks.").has(1, NAMES);
    page.click(".row", "shop")
        .click(".tile.shared", "")
        .shows(".panel", "may not read the Instance");
    page.go("/$NS-b/db");
    page.shows(".empty", "You may not read db");

    // A part leads to a namespace that this user could not have listed.
    let rbac = "apiVersion: rbac.authorization.k8s.io/v1\nmetadata: {name: reader}";
    t.within("$NS-b").apply(format!(
        "kind: Role\n{rbac}\nrules: {rules}\n---\nkind: RoleBinding\n{rbac}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}}
subjects: [{{kind: ServiceAccount, name: reader, namespace: $NS}}]"
    ));
    let kubeconfig = t.kubeconfig_for("$NS", "reader");
    wait_until("the role holds", || {
        t.kubectl(["--kubeconfig", &kubeconfig, "get", "instances", "-n", "$NS-b"]).code == Some(0)
    });
    let ui = t.ui(["--kubeconfig", &kubeconfig]);
    ui.open(&t, "/").shows(".notice", "Shown: $NS, $NS-b.").has(2, NAMES);
}
