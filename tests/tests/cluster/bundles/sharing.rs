//! `shared: true`: one Instance for all its users.

use super::*;

/// The package `folder`, which uses the Instance `queue` of `$NS-c` and shows that one's `TEXT`.
fn user(t: &Test, folder: &str, source: &str) {
    let entry =
        format!("dependencies: [{{name: queue, shared: true, namespace: $NS-c, {source} }}]");
    let reads = config_map("'{{Name}}'", "text: {{quote Deps.queue.text}} ");
    t.package(folder, &entry, &[("app.yaml.hbs", &reads)]);
}

fn users(t: &Test) -> Vec<String> {
    let queue = t.within("$NS-c").get("instance/queue");
    let sharing: Value = serde_json::from_str(queue.annotation("kadenz.dev/users")).unwrap();
    let mut names: Vec<_> =
        sharing.items("/users").iter().map(|it| it.text("/name").to_owned()).collect();
    names.sort();
    names
}

fn side_by_side(t: &Test, commands: &[String]) {
    let running: Vec<_> = commands.iter().map(|command| t.spawn(command.clone())).collect();
    for mut process in running {
        process.wait().ok();
    }
}

under_each_driver! {
    fn one_instance_serves_two_namespaces_and_goes_with_its_last_user(t) {
        note(t, "queue", "");
        user(t, "app", "package: ../queue, parameters: {TEXT: hello}");
        let (b, c) = (t.namespace("$NS-b"), t.within("$NS-c"));
        t.kadenz("install ./app --instance orders").ok();
        t.kadenz("install ./app --instance billing -n $NS-b").ok();
        assert_eq!(users(t), ["billing", "orders"]);
        assert_eq!(text_of(&b, "billing"), "hello");
        assert!(c.get("instance/queue").items("/metadata/ownerReferences").is_empty());

        let mark = t.mark();
        t.kadenz("uninstall --instance queue -n $NS-c").exits(1).err("$NS/orders").err("$NS-b/billing");
        assert_untouched(&t.audit().since(mark));

        t.kadenz("uninstall --instance orders").ok();
        assert_eq!(users(t), ["billing"]);
        assert_clean(t);
        t.kadenz("resume --instance billing -n $NS-b").ok();
        t.kadenz("uninstall --instance billing -n $NS-b").ok();
        assert!(!c.exists("cm/queue"));
        assert_clean(&c);
        t.audit().times("write cm/queue", 1).order(&["delete cm/billing", "delete cm/queue"]);
    }

    fn users_are_counted_safely_under_concurrent_installs_and_uninstalls(t) {
        note(t, "queue", "");
        user(t, "app", "package: ../queue");
        let install = |name| format!("install ./app --instance {name}");
        let uninstall = |name| format!("uninstall --instance {name}");
        side_by_side(t, &["a", "b", "c"].map(install));
        assert_eq!(users(t), ["a", "b", "c"]);
        t.audit().times("create instance/queue", 1).times("create cm/queue", 1);

        // The newcomers meet an Instance that may be in use, closed or gone.
        side_by_side(t, &[uninstall("a"), uninstall("b"), install("d"), uninstall("c"), install("e")]);
        assert_eq!(users(t), ["d", "e"]);
        assert!(t.within("$NS-c").exists("cm/queue") && t.exists("cm/d") && t.exists("cm/e"));

        side_by_side(t, &["d", "e"].map(uninstall));
        assert_clean(&t.within("$NS-c"));
        assert_clean(t);
    }
}

#[test]
fn an_instance_that_was_installed_on_its_own_outlives_its_users() {
    let t = Test::new();
    note(&t, "queue", "");
    user(&t, "app", "package: ../queue");
    t.kadenz("install ./queue --instance queue -n $NS-c --create-namespace -p TEXT=mine").ok();
    t.kadenz("install ./app --instance a").ok();
    assert_eq!(text_of(&t, "a"), "mine");
    t.kadenz("uninstall --instance queue -n $NS-c").exits(1).err("$NS/a");
    t.kadenz("uninstall --instance a").ok();
    assert!(t.within("$NS-c").get("instance/queue").is_ready());
    t.audit().times("write cm/queue", 1).never("delete cm/queue");
    t.kadenz("uninstall --instance queue -n $NS-c").ok();
}

#[test]
fn users_who_ask_for_different_values_get_an_explanation_and_an_update_stands() {
    let t = Test::new();
    let _controller = wide_controller(&t);
    note(&t, "queue", "");
    user(&t, "red", "package: ../queue, parameters: {TEXT: red}");
    user(&t, "blue", "package: ../queue, parameters: {TEXT: blue}");
    t.kadenz("install ./red --instance a").ok();
    t.kadenz("install ./red --instance b").ok();
    let mark = t.mark();
    t.kadenz("install ./blue --instance c")
        .exits(1)
        .err("has \"red\" for TEXT, which $NS/a, $NS/b asked for, but c asks for \"blue\"")
        .err("kadenz update --instance queue -n $NS-c");
    t.audit().since(mark).never("change instance/c").never("write instance/queue");

    t.kadenz("update --instance queue -n $NS-c -p TEXT=blue").ok();
    t.kadenz("install ./blue --instance c").ok();
    for name in ["a", "b", "c"] {
        t.wait_for(&format!("cm/{name}"), |it| it.data("text") == "blue");
        t.wait_ready(name);
    }
    t.audit().since(mark).times("write cm/queue", 1);
}

#[test]
fn a_shared_instance_moves_only_inside_the_ranges_of_all_its_users() {
    let t = Test::new();
    for version in ["1.0.0", "1.1.0", "2.0.0"] {
        note(&t, &format!("repo/{version}/queue"), "");
        set_version(&t, &format!("repo/{version}/queue"), version);
    }
    let running = || t.within("$NS-c").get("cm/queue").data("version");
    let apply = |name: &str, range: &str| {
        user(&t, name, &format!("version: '{range}'"));
        t.kadenz(format!("apply ./{name} --instance {name} --repo ./repo"))
    };
    apply("a", "~1.0").ok();
    apply("b", "^1").ok();
    assert_eq!(running(), "1.0.0");

    let mark = t.mark();
    apply("c", "^2").exits(1).err("c needs queue ^2").err("$NS/a needs ~1.0").err("$NS/b needs ^1");
    t.kadenz("upgrade ./repo/2.0.0/queue --instance queue -n $NS-c").exits(1).err("needs");
    t.audit().since(mark).no_writes();

    apply("a", "^1.1").ok();
    assert_eq!(running(), "1.1.0");
    t.kadenz("uninstall --instance b").ok();
    apply("a", "^2").ok();
    assert_eq!(running(), "2.0.0");
    t.kadenz("rollback --instance a").ok();
    assert_eq!(running(), "2.0.0");
}

#[test]
fn kubectl_delete_of_a_shared_instance_waits_for_its_users() {
    let t = Test::new();
    let _controller = wide_controller(&t);
    note(&t, "queue", "");
    user(&t, "app", "package: ../queue");
    t.kadenz("install ./app --instance a").ok();
    let c = t.within("$NS-c");
    c.delete("instance/queue");
    let stalled = c.wait_stalled("queue").condition("Stalled").clone();
    assert_eq!(stalled["reason"], "InUse");
    assert!(stalled.text("/message").contains(&format!("{}/a", t.ns)) && c.exists("cm/queue"));
    t.kadenz("uninstall --instance a").ok();
    assert_clean(&c);
}

#[test]
fn a_user_that_vanished_does_not_keep_a_shared_instance_for_ever() {
    let t = Test::new();
    note(&t, "queue", "");
    user(&t, "app", "package: ../queue");
    t.kadenz("install ./app --instance a").ok();
    t.kadenz("install ./app --instance b").ok();
    t.kubectl("delete instance a").ok();
    t.kadenz("uninstall --instance b").ok();
    assert_clean(&t.within("$NS-c"));
}

#[test]
fn users_of_a_secret_value_agree_or_disagree_without_showing_it() {
    let t = Test::new();
    t.package(
        "queue",
        "outputs: [{name: text, value: up}]",
        &[("a.yaml", &config_map("queue", ""))],
    );
    t.params("queue", "[{name: TOKEN, secret: true}]");
    user(&t, "app", "package: ../queue, parameters: {TOKEN: '{{Params.TOKEN}}'}");
    t.params("app", "[{name: TOKEN, secret: true}]");
    t.kadenz("install ./app --instance a -p TOKEN=walrus-one").ok();
    t.kadenz("install ./app --instance b -p TOKEN=walrus-one").ok();
    t.kadenz("install ./app --instance c -p TOKEN=walrus-two")
        .exits(1)
        .err("TOKEN")
        .lacks("walrus");
    assert!(!t.within("$NS-c").get("instance/queue").to_string().contains("walrus"));
    t.kadenz("uninstall --instance a").ok();
    let mark = t.mark();
    t.kadenz("install ./app --instance b -p TOKEN=walrus-one").ok();
    t.audit().since(mark).no_writes();
}
