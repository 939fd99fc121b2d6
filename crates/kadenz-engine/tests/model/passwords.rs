//! Ways to lose a generated password that take too many steps for a random user to meet often.

use kadenz_api::{Instance, ObjectId};
use kadenz_engine::Mode;
use serde_json::{Value, json};

use crate::driver::Driver;
use crate::state::secret;

/// Every package renders the Secret `login` when `HOME` names its Instance.
const LOGIN: &str = r#"{{ if eq .Params.HOME .Name }}
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "{{ randAlphaNum 12 }}"} }
{{ end }}"#;

/// An Instance `app` with a child `db`, which `ON` switches and which has a child `store`.
struct Tree(Driver);

impl Tree {
    fn new(is_shared: bool) -> Self {
        let mut driver = Driver::new(0, Mode::Direct);
        let uses = |name: &str, shared: bool| {
            json!([{"name": name, "package": name, "operatorVersion": "1.0.0", "shared": shared,
                "when": "ON", "parameters": {"HOME": "{{Params.HOME}}"}}])
        };
        let packages =
            [("app", uses("db", is_shared)), ("db", uses("store", false)), ("store", json!([]))];
        for (name, dependencies) in packages {
            let phase = json!({"name": "main", "steps": [{"name": "login", "tasks": ["login"]}]});
            let spec = json!({
                "operator": {"name": name}, "version": "1.0.0", "dialect": "kadenz",
                "parameters": [{"name": "HOME"}, {"name": "ON", "default": "true"}],
                "templates": {"login.yaml": LOGIN}, "dependencies": dependencies,
                "tasks": [{"name": "login", "kind": "Apply", "spec": {"resources": ["login.yaml"]}}],
                "plans": {"deploy": {"phases": [phase]}},
            });
            driver.cluster.publish("ns", &spec);
        }
        Self(driver)
    }

    /// Gives the password once the tree has settled, if there is one.
    fn set(&mut self, home: &str, is_on: bool) -> Option<Value> {
        let id = ObjectId::instance("ns", "app");
        let new = json!({"metadata": {"namespace": "ns", "name": "app"}});
        let mut root = self.0.cluster.instances.get(&id).map_or(new, |it| json!(it));
        root["spec"] = json!({"operatorVersion": {"name": "app-1.0.0"},
            "parameters": {"HOME": home, "ON": is_on.to_string()}});
        self.0.cluster.put_instance(serde_json::from_value::<Instance>(root).expect("an Instance"));
        self.0.settle();
        let root = &self.0.cluster.instances[&id];
        assert!(root.is_ready(), "{:?}", root.current_condition("Ready"));
        let login = self.0.cluster.objects.get(&secret("ns", "login"));
        login.map(|it| it.value["data"]["password"].clone())
    }

    fn install(&mut self, home: &str) -> Value {
        self.set(home, true).expect("a password")
    }
}

#[test]
fn a_child_that_lost_its_render_has_its_password_after_it_was_off() {
    let mut tree = Tree::new(false);
    let password = tree.install("app-db");
    let renders = tree.0.cluster.state.renders();
    assert_eq!(renders.len(), 1);
    tree.0.cluster.remove(&renders[0]);
    assert_eq!(tree.set("app-db", false), None);
    assert_eq!(tree.install("app-db"), password);
}

#[test]
fn a_part_of_a_shared_child_has_its_password_after_that_was_off() {
    let mut tree = Tree::new(true);
    let password = tree.install("db-store");
    assert_eq!(tree.set("db-store", false), None);
    assert_eq!(tree.install("db-store"), password);
}

#[test]
fn a_secret_that_moves_keeps_its_password_where_another_was_once_generated() {
    let mut tree = Tree::new(false);
    let first = tree.install("app");
    assert_eq!(tree.set("nowhere", true), None);
    let second = tree.install("app-db");
    assert_ne!(first, second);
    assert_eq!(tree.install("app"), second);
}

#[test]
fn a_secret_input_that_was_stored_for_a_child_that_never_came_is_removed() {
    let mut driver = Driver::new(0, Mode::Direct);
    let dependencies = json!([
        {"name": "db", "package": "part", "operatorVersion": "1.0.0"},
        {"name": "web", "package": "part", "operatorVersion": "1.0.0", "needs": ["db"],
            "parameters": {"LOGIN": "{{Deps.db.login}}"}},
    ]);
    let parameters = json!([{"name": "LOGIN", "secret": true, "default": "first-password"}]);
    let outputs = json!([{"name": "login", "value": "{{Params.LOGIN}}"}]);
    for mut spec in [
        json!({"operator": {"name": "app"}, "dependencies": dependencies}),
        json!({"operator": {"name": "part"}, "parameters": parameters, "outputs": outputs}),
    ] {
        let rest = json!({"version": "1.0.0", "dialect": "kadenz", "plans": {"deploy": {}}});
        json_patch::merge(&mut spec, &rest);
        driver.cluster.publish("ns", &spec);
    }
    let root = json!({"metadata": {"namespace": "ns", "name": "app"},
        "spec": {"operatorVersion": {"name": "app-1.0.0"}}});
    driver.cluster.put_instance(serde_json::from_value::<Instance>(root).expect("an Instance"));

    let is_stored =
        |it: &Driver| it.cluster.objects.keys().any(|id| id.name.contains("app-web.values-"));
    while !is_stored(&driver) {
        assert!(!driver.run(1), "it settled without storing the values: {:#?}", driver.log);
    }
    assert!(!driver.cluster.instances.contains_key(&ObjectId::instance("ns", "app-web")));
    driver.restart();

    let mut root = Instance::clone(&driver.cluster.instances[&ObjectId::instance("ns", "app")]);
    (root.spec.request.id, root.spec.request.uninstall) = ("last".into(), true);
    driver.cluster.put_instance(root);
    driver.settle();
    assert!(driver.cluster.instances.is_empty() && !is_stored(&driver), "{:#?}", driver.log);
}
