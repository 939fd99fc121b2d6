//! Runs of Helm that are made before their turn: they save time, and change no result.

use std::collections::BTreeSet;

use kadenz_tests::*;

use super::*;

fn bundle(t: &Test, children: &[Value]) {
    t.package("m", &format!("dependencies: {}", json!(children)), &[]);
}

#[test]
fn the_run_that_checks_a_chart_also_serves_its_install() {
    let t = Test::new();
    log_helm(&t);
    chart(&t, "m", &config_map("c", "drawn: x{{ randAlphaNum 20 }}"));
    apply(&t, "").ok();
    assert_eq!(helm_runs(&t), 1);

    let drawn = t.get("cm/c").data("drawn").to_owned();
    t.run("helm", "get manifest a").ok().out(&drawn);
    apply(&t, "").ok();
    assert_eq!(t.get("cm/c").data("drawn"), drawn);
}

#[test]
fn each_link_of_a_chain_gets_one_run_of_its_own() {
    const LINKS: usize = 6;
    let t = Test::new();
    log_helm(&t);
    let data = "drawn: x{{ randAlphaNum 20 }}, given: '{{ .Values.given }}'";
    chart(&t, "m/link", &config_map("{{ .Release.Name }}", data));
    let links = (0..LINKS).map(|it| {
        let needs = Vec::from_iter(it.checked_sub(1).map(|last| format!("n{last}")));
        let (name, helm) = (format!("n{it}"), json!({"chart": "./link"}));
        json!({"name": name, "helm": helm, "needs": needs, "values": {"given": it}})
    });
    bundle(&t, &Vec::from_iter(links));
    apply(&t, "").ok();
    assert_eq!(helm_runs(&t), LINKS);

    let mut drawn = BTreeSet::new();
    for link in 0..LINKS {
        let map = t.get(&format!("cm/a-n{link}"));
        assert_eq!(map.data("given"), link.to_string());
        assert!(drawn.insert(map.data("drawn").to_owned()), "link {link} has another's value");
    }
}

#[test]
fn a_chart_sees_what_its_dependency_made_after_the_command_began() {
    let t = Test::new();
    // The check does not render a child's chart, so it cannot know of this CRD.
    let made = format!("{WIDGET_CRD}\n---\n{}", config_map("first", "text: made"));
    chart(&t, "m/first", &made);
    let asks = r#"seen: '{{ .Capabilities.APIVersions.Has "$NS.example.org/v1/Widget" }}'"#;
    chart(&t, "m/asks", &config_map("asks", asks));
    let looks = r#"seen: '{{ dig "data" "text" "nothing" (lookup "v1" "ConfigMap" .Release.Namespace "first") }}'"#;
    chart(&t, "m/looks", &config_map("looks", looks));

    let child = |name: &str, needs: &[&str]| json!({"name": name, "helm": {"chart": format!("./{name}")}, "needs": needs});
    bundle(&t, &[child("first", &[]), child("asks", &["first"]), child("looks", &["first"])]);
    apply(&t, "").ok();
    assert_eq!(t.get("cm/asks").data("seen"), "true");
    assert_eq!(t.get("cm/looks").data("seen"), "made");
}
