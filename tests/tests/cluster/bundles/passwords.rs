//! A generated secret outlives everything that its data outlives.

use super::*;
use crate::safety::DATABASE;

const RANDOM: &str = "password: '{{ randAlphaNum 16 }}'";

fn lose_renders(t: &Test) {
    let state = t.names("secrets kadenz.dev/state-of");
    let renders: Vec<_> =
        state.iter().filter(|it| it.contains(".render-") || it.contains(".chart-")).collect();
    assert!(!renders.is_empty());
    renders.iter().for_each(|name| t.delete(&format!("secret/{name}")));
}

under_each_driver! {
    fn a_password_outlives_edits_parameters_and_its_render_until_it_is_regenerated(t) {
        let template = |more: &str| {
            let data = format!("{more} password: '{{{{ $p }}}}', url: '{{{{ $p }}}}@{{{{ .Params.HOST }}}}'");
            format!("# {{{{ $p := randAlphaNum 16 }}}}\n{}", secret("auth", &data))
        };
        t.package("db", "", &[("all.yaml", &template(""))]);
        t.params("db", "[{name: HOST, default: one}]");
        shop(t, &["name: db, package: ../db, parameters: {HOST: '{{Params.HOST}}'}"]);
        t.params("shop", "[{name: HOST, default: one}]");
        t.kadenz("apply ./shop --instance shop").ok();
        let first = password(t);

        t.write("db/templates/all.yaml", template("").replace("# ", "# The login. "));
        t.kadenz("diff ./shop --instance shop").exits(4).lacks("Secret $NS/auth");
        t.write("db/templates/all.yaml", template("token: 'x{{ randAlphaNum 16 }}',"));
        t.kadenz("apply ./shop --instance shop").ok().lacks("warning");
        lose_renders(t);
        t.kadenz("update --instance shop -p HOST=two").ok().lacks("warning");
        assert_eq!(t.get("secret/auth").data("url"), format!("{first}@two"));

        t.kadenz("update --instance shop --regenerate").ok();
        let second = password(t);
        assert_ne!(second, first);
        t.kadenz("apply ./shop --instance shop").ok();
        t.kadenz("rollback --instance shop --to 2").ok();
        assert_eq!(t.get("secret/auth").data("url"), format!("{second}@one"));
    }

    fn a_password_that_a_parent_generates_outlives_its_render(t) {
        note(t, "note", "");
        shop(t, &["name: note, package: ../note, parameterFile: note.yaml.hbs"]);
        t.write("shop/templates/note.yaml.hbs", "TEXT: x{{randAlphaNum 16}}\n");
        t.kadenz("apply ./shop --instance shop").ok();
        let first = text_of(t, "shop-note");
        lose_renders(t);
        t.write("shop/templates/note.yaml.hbs", "# Its password.\nTEXT: x{{randAlphaNum 16}}\n");
        t.kadenz("apply ./shop --instance shop").ok();
        assert_eq!(text_of(t, "shop-note"), first);
    }

    fn a_chart_names_the_keys_that_it_draws_anew_and_keeps_them_for_the_same_input(t) {
        chart(t, "db", &secret("auth", &format!("{RANDOM}, user: '{{{{ .Values.user }}}}'")));
        t.kadenz("apply ./db --instance db --set user=a").ok();
        let first = password(t);
        let warning = "Secret $NS/auth: new random values replace those of password;";
        t.kadenz("diff ./db --instance db --set user=b").exits(4).err(warning);
        t.kadenz("apply ./db --instance db --set user=b").ok().err(warning);
        let second = password(t);
        assert_ne!(second, first);

        lose_renders(t);
        t.write("patch.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: auth, labels: {a: b}}}");
        t.kadenz("update --instance db --patch patch.yaml").ok().lacks("random");
        assert_eq!((password(t), t.get("secret/auth").label("a")), (second.clone(), "b"));
        t.kadenz("update --instance db --regenerate").ok().lacks("warning");
        assert_ne!(password(t), second);
    }

    fn a_child_that_is_switched_off_and_on_has_its_password_again(t) {
        chart(t, "shop/db", &secret("auth", RANDOM));
        shop(t, &["name: db, when: DB, helm: {chart: ./db}"]);
        t.params("shop", "[{name: DB, type: boolean, default: true}]");
        t.kadenz("apply ./shop --instance shop").ok();
        let first = password(t);
        t.kadenz("update --instance shop -p DB=false").ok();
        assert!(!t.exists("secret/auth"));
        t.kadenz("rollback --instance shop").ok();
        assert_eq!(password(t), first);

        t.kadenz("update --instance shop -p DB=false").ok();
        t.kadenz("uninstall --instance shop").ok();
        assert_clean(t);
    }

    fn a_password_lasts_as_long_as_the_claim_that_an_uninstall_kept(t) {
        t.package("db", "", &[("auth.yaml", &secret("auth", RANDOM)), ("db.yaml", DATABASE)]);
        t.kadenz("apply ./db --instance db").ok();
        let first = password(t);
        t.kadenz("uninstall --instance db").ok();
        t.kadenz("apply ./db --instance db").ok();
        assert_eq!(password(t), first);

        t.kadenz("uninstall --instance db").ok();
        t.delete("pvc/data-db-0");
        assert_clean(t);
    }

    fn a_password_lasts_as_long_as_the_claim_of_the_child_that_was_given_it(t) {
        t.package("db", "", &[("auth.yaml", &secret("auth", "password: '{{ .Params.PASSWORD }}'")), ("db.yaml", DATABASE)]);
        t.params("db", "[{name: PASSWORD, secret: true}]");
        shop(t, &["name: db, package: ../db, parameterFile: db.yaml.hbs"]);
        t.write("shop/templates/db.yaml.hbs", "PASSWORD: x{{randAlphaNum 16}}\n");
        t.kadenz("apply ./shop --instance shop").ok();
        let first = password(t);
        t.kadenz("uninstall --instance shop").ok();
        t.kadenz("apply ./shop --instance shop").ok();
        assert_eq!(password(t), first);

        t.kadenz("uninstall --instance shop --delete-data").ok();
        assert_clean(t);
    }

    fn a_part_of_a_chart_that_is_switched_off_and_on_has_its_password_again(t) {
        chart(t, "db", &format!("{{{{ if .Values.db }}}}\n{}{{{{ end }}}}\n{}", secret("auth", RANDOM), config_map("a", "")));
        t.kadenz("apply ./db --instance db --set db=true").ok();
        let first = password(t);
        t.kadenz("update --instance db --set db=false").ok();
        t.kadenz("update --instance db --set db=true").ok();
        assert_eq!(password(t), first);
    }

    fn a_charts_kept_secret_outlives_an_uninstall(t) {
        let kept = secret("auth", RANDOM).replace("  name:", "  annotations: {helm.sh/resource-policy: keep}\n  name:");
        chart(t, "db", &kept);
        t.kadenz("apply ./db --instance db").ok();
        let first = password(t);
        t.kadenz("uninstall --instance db").ok();
        t.kadenz("apply ./db --instance db").ok();
        assert_eq!(password(t), first);
    }
}
