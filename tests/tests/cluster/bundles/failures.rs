//! `--rollback-on-failure`.

use super::*;

const APPLY: &str = "apply ./shop --instance shop";

/// `app` needs `db`, which shows `text`. `app` is a folder that holds `manifest`.
fn write_stack(t: &Test, text: &str, manifest: &str) {
    note(t, "note", "");
    t.write("shop/app/app.yaml", manifest);
    shop(
        t,
        &[
            &format!("name: db, package: ../note, parameters: {{TEXT: {text}}}"),
            "name: app, manifests: ./app, needs: [db]",
        ],
    );
}

under_each_driver! {
    fn a_failed_part_takes_the_whole_tree_back_and_the_choice_lasts(t) {
        write_stack(t, "one", &deployment("app", ""));
        t.kadenz(format!("{APPLY} --rollback-on-failure")).ok();

        write_stack(t, "two", &(deployment("app", "") + &job("migrate", "fail")));
        for _ in 0..2 {
            t.kadenz(APPLY).exits(1).err("Job migrate").err("rolled back");
            assert_eq!(text_of(t, "shop-db"), "one");
            assert!(t.get("instance/shop").is_ready() && !t.exists("job/migrate"));
        }

        t.kadenz(format!("{APPLY} --no-rollback-on-failure")).exits(1).lacks("rolled back");
        assert_eq!(text_of(t, "shop-db"), "two");
    }

    fn a_revision_with_a_broken_part_that_was_held_is_not_returned_to(t) {
        write_stack(t, "one", &deployment("app", ""));
        t.kadenz(APPLY).ok();
        write_stack(t, "two", &job("migrate", "fail"));
        t.kadenz(APPLY).exits(1);
        write_stack(t, "three", &job("migrate", "fail"));
        t.kadenz(format!("{APPLY} --only db")).ok();

        write_stack(t, "four", &job("migrate", "fail"));
        t.kadenz(format!("{APPLY} --rollback-on-failure")).exits(1).err("rolled back to revision 1");
        assert_eq!(text_of(t, "shop-db"), "one");
    }

    fn a_failed_change_of_one_part_goes_back_alone_unless_others_have_changed(t) {
        let (sound, broken) = (deployment("app", ""), job("migrate", "fail"));
        let only_app = format!("{APPLY} --only app --rollback-on-failure");
        write_stack(t, "one", &sound);
        t.kadenz(APPLY).ok();
        write_stack(t, "two", &broken);
        let mark = t.mark();
        t.kadenz(&only_app).exits(1).err("rolled back to revision 1");
        t.audit().since(mark).never("change instance/shop-db");

        t.kadenz(format!("{APPLY} --no-rollback-on-failure")).exits(1);
        write_stack(t, "two", &job("other", "fail"));
        t.kadenz(&only_app).exits(1).err("rolled back");
        assert_eq!(text_of(t, "shop-db"), "one");
    }

    fn a_timeout_takes_it_back_too(t) {
        write_stack(t, "one", &deployment("app", ""));
        t.kadenz(APPLY).ok();
        write_stack(t, "two", &deployment("app", "never-ready"));
        t.kadenz(format!("{APPLY} --rollback-on-failure --timeout 10s")).exits(3).err("Deployment app").err("rolled back");
        t.wait_ready("shop");
        assert_eq!(text_of(t, "shop-db"), "one");
    }

    fn a_failed_first_install_is_left_for_inspection(t) {
        write_stack(t, "one", &job("migrate", "fail"));
        t.kadenz(format!("{APPLY} --rollback-on-failure")).exits(1).err("Job migrate").lacks("rolled back");
        assert!(t.exists("job/migrate") && t.exists("cm/shop-db"));
    }
}

#[test]
fn a_controller_rolls_back_with_no_command_waiting_and_restores_secret_values() {
    let t = Test::new();
    let _controller = t.controller();
    let manifests = secret("auth", "password: {{quote Params.PASSWORD}}")
        + &job("check{{Params.OUTCOME}}-job", "{{Params.OUTCOME}}");
    t.package("app", "", &[("app.yaml.hbs", &manifests)]);
    t.params("app", "[{name: PASSWORD, secret: true}, {name: OUTCOME, default: ''}]");
    t.kadenz("apply ./app --instance app -p PASSWORD=the-first --rollback-on-failure").ok();

    t.kadenz("apply ./app --instance app -p PASSWORD=the-second -p OUTCOME=fail --no-wait").ok();
    t.wait_for("instance/app", |it| it.at("/spec/request/rollbackTo") == 1 && it.is_ready());
    assert_eq!(password(&t), "the-first");
    t.kadenz("history --instance app").ok().out("rollback");
    t.kubectl("get instance app -o yaml").ok().out("checkfail-job").lacks("the-first");
}
