//! Who may change a Stack's tree, and what becomes of it when the Stack goes.

use super::*;

#[test]
fn other_verbs_are_refused_unless_the_stack_is_suspended() {
    let site = Site::new();
    let t = &site.t;
    t.git("repo", "mv shop app");
    bundle(t, "repo/shop", "- {name: app, manifests: ../app}");
    t.push("repo");
    site.create("--interval 1s").ok();

    t.edit("repo/app/app.yaml", "'1'", "by-hand");
    let mark = t.mark();
    for verb in [
        "apply ./repo/shop --instance shop",
        "upgrade ./repo/shop --instance shop",
        "update --instance shop --drift repair",
        "uninstall --instance shop",
        "suspend --instance shop",
        "suspend --instance shop-app",
        "resume --instance shop",
        "plan trigger --name deploy --instance shop-app",
    ] {
        t.kadenz(verb).exits(1).err("by the Stack shop").err("kadenz stack suspend shop");
    }
    t.kadenz("diff ./repo/shop --instance shop").exits(4);
    tree_writes(&t.audit().since(mark)).no_writes();

    t.kadenz("stack suspend shop").ok();
    let polls = site.server.log().len();
    site.sync().exits(1).err("is suspended");
    t.kadenz("apply ./repo/shop --instance shop").ok();
    t.wait_for(STACK, |it| it.text("/status/appliedRevision").is_empty());
    assert_eq!((running(t).as_str(), site.server.log().len()), ("by-hand", polls));

    t.kadenz("stack resume shop").ok();
    assert_eq!(running(t), "1");
}

#[test]
fn a_stack_takes_an_applied_tree_as_it_is_and_gives_it_back() {
    let site = Site::new();
    let t = &site.t;
    t.kadenz("apply ./repo/shop --instance shop").ok();
    let before = t.get("cm/app");
    site.create("").ok();
    assert_eq!((t.get("cm/app"), revisions(t)), (before.clone(), 1));
    t.kadenz("uninstall --instance shop").exits(1);

    t.delete(STACK);
    t.wait_for("instance/shop", |it| it.annotation("kadenz.dev/stack").is_empty());
    assert_eq!(t.get("cm/app"), before);
    t.kadenz("uninstall --instance shop").ok();
}

#[test]
fn a_stack_does_not_drop_the_environment_of_a_tree_that_it_finds() {
    let site = Site::new();
    let t = &site.t;
    t.git("repo", "mv shop app");
    bundle(t, "repo/shop", "- {name: app, manifests: ../app}");
    t.write("repo/shop/environments/prod.yaml", "apiVersion: kadenz.dev/v1");
    t.push("repo");
    t.kadenz("apply ./repo/shop --env prod --instance shop").ok();

    site.create("--deletion-policy uninstall").exits(1).err("set spec.environment to prod");
    t.kadenz("stack delete shop").ok().out("applied nothing");
    assert!(t.get("instance/shop").is_ready());
}

#[test]
fn the_policy_uninstall_removes_the_tree_and_keeps_its_data() {
    let site = Site::new();
    let t = &site.t;
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    t.write("repo/shop/claim.yaml", claim);
    t.push("repo");
    site.create("--deletion-policy uninstall").ok();

    // It needs no source for that.
    site.server.set(|rules| rules.is_down = true);
    t.kubectl("delete stack shop").ok();
    assert!(!t.exists("instance/shop") && !t.exists("cm/app") && t.exists("pvc/data"));

    site.server.set(|rules| rules.is_down = false);
    site.create("--deletion-policy uninstall").ok();
    t.kadenz("stack delete shop --deletion-policy orphan").ok().out("goes on running");
    site.create("").ok();
    t.kadenz("stack delete shop --deletion-policy uninstall").ok().out("is uninstalled");
    assert!(!t.exists("cm/app") && t.exists("pvc/data"));
}

#[test]
fn a_new_stack_that_finds_a_rollback_holds_it_and_owns_the_tree() {
    let site = Site::new();
    let t = &site.t;
    site.create("").ok();
    release(t, "2");
    site.sync().ok();
    t.kadenz("rollback --instance shop").ok();
    t.kadenz("stack delete shop").ok();

    site.create("").exits(1).err("rolled back");
    t.kadenz("suspend --instance shop").exits(1).err("by the Stack");
    t.kadenz("stack delete shop --deletion-policy uninstall").ok().out("is uninstalled");
    assert!(!t.exists("cm/app"));
}

#[test]
fn a_suspended_stack_leaves_its_tree_and_a_deleted_namespace_ends() {
    let site = Site::new();
    let t = &site.t;
    site.create("--deletion-policy uninstall").ok();
    t.kadenz("stack suspend shop").ok();
    t.kubectl("delete stack shop").ok();
    assert!(t.get("instance/shop").is_ready());

    site.create("--deletion-policy uninstall").ok();
    t.delete("ns/$NS");
    t.wait_gone(STACK);
    t.wait_gone("instance/shop");
}
