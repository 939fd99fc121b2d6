//! `diff` in a pull request's pipeline.

use super::*;

#[test]
fn a_reader_gets_a_comment_that_says_the_server_did_not_check() {
    let t = Test::new();
    chart(&t, "shop/echo", ECHO, "");
    shop(&t, &["name: db, helm: {chart: ./echo}", "name: web, manifests: ./web"]);
    t.write("shop/web/web.yaml", deployment("web", ""));
    environment(&t, "prod", "instance: shop");
    t.kadenz("apply ./shop --env prod").ok();
    let reader =
        t.account("reader", "[{apiGroups: ['*'], resources: ['*'], verbs: [get, list, watch]}]");
    let may_read = format!("get instances --kubeconfig {reader}");
    wait_until("the role", || t.kubectl(&may_read).code == Some(0));
    let as_reader =
        |flags: &str| t.kadenz(format!("diff ./shop --env prod --kubeconfig {reader} {flags}"));
    assert_eq!(as_reader("").ok().stdout, "");

    environment(
        &t,
        "prod",
        "instance: shop\ndependencies: {db: {values: {note: '``` </details>'}}}",
    );
    t.edit("shop/web/web.yaml", "app:1", "app:2");
    let mark = t.mark();
    let comment = as_reader("-o markdown")
        .exits(4)
        .out("<details>")
        .out("````diff")
        .out("+      - image: app:2");
    comment.out("did not check");
    t.audit().since(mark).filter(|it| it.resource != "selfsubjectaccessreviews").no_writes();

    t.kadenz("diff ./shop --env prod -o markdown")
        .exits(4)
        .out("image: app:2")
        .lacks("did not check");
}
