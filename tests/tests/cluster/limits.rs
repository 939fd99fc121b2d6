//! Input whose values take far more memory than its text is refused before memory runs out.

use kadenz_tests::*;

/// A list of small maps, which take about a hundred times their text.
fn dense(maps: usize) -> String {
    format!("[{}]", "{a: 1},".repeat(maps))
}

fn object(name: &str, maps: usize) -> String {
    let head = format!("apiVersion: example.org/v1\nkind: Dense\nmetadata: {{name: {name}}}");
    format!("---\n{head}\nspec: {}\n", dense(maps))
}

/// Runs kadenz with at most 2 GiB to write to.
fn capped(t: &Test, args: &str) -> Output {
    t.sh(&format!("ulimit -d {}; kadenz {args}", 2 << 20))
}

#[test]
fn one_dense_object_is_refused_at_its_line() {
    let t = Test::offline();
    t.write("m/all.yaml", config_map("fine", "a: b") + &object("heavy", 60_000));
    capped(&t, "render m").exits(2).err("all.yaml:").err("heavy").err("limit of 32 MiB");
}

#[test]
fn a_dense_file_of_38_mb_is_refused() {
    let t = Test::offline();
    t.write("m/all.yaml", object("heavy", 5_500_000));
    capped(&t, "render m").exits(2).err("all.yaml:").err("limit of 128 MiB");
}

#[test]
fn the_files_of_a_package_count_together() {
    let t = Test::offline();
    for file in 0..3 {
        t.write(&format!("m/{file}.yaml"), object(&format!("o{file}"), 40_000));
    }
    capped(&t, "render m").exits(2).err("2.yaml").err("limit of 128 MiB").err("split it");
}

#[test]
fn small_objects_count_for_more_than_their_values() {
    let t = Test::offline();
    t.write(
        "m/all.yaml",
        String::from_iter((0..20_000).map(|it| config_map(&format!("c{it}"), ""))),
    );
    capped(&t, "render m").exits(2).err("all.yaml").err("limit of 128 MiB");
}

#[test]
fn dense_values_are_refused() {
    let t = Test::offline();
    t.write("m/Chart.yaml", "{apiVersion: v2, name: m, version: 1.0.0}");
    t.write("values.yaml", format!("list: {}", dense(300_000)));
    capped(&t, "render m -f values.yaml").exits(2).err("values.yaml:").err("limit of");
}

/// 22 MiB in memory, nearly all of it schema.
fn definition(name: &str) -> String {
    let head = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition";
    let version = format!("{{name: v1, schema: {{openAPIV3Schema: {{enum: {}}}}}}}", dense(35_000));
    format!("{head}\nmetadata: {{name: {name}}}\nspec: {{versions: [{version}]}}\n")
}

#[test]
fn the_schemas_of_crds_count_as_values_in_a_package_and_in_a_render() {
    let t = Test::offline();
    for file in 0..6 {
        t.write(&format!("crds/{file}.yaml"), definition(&format!("k{file}.example.org")));
    }
    capped(&t, "render crds").exits(2).err("5.yaml").err("limit of 128 MiB");

    for file in 0..12 {
        t.write(
            &format!("m/{}/{file}.yaml", file / 4),
            definition(&format!("k{file}.example.org")),
        );
    }
    let parts = (0..3).map(|it| json!({"name": format!("p{it}"), "manifests": format!("./{it}")}));
    t.package("m", &format!("dependencies: {}", parts.collect::<Value>()), &[]);
    capped(&t, "render m").exits(2).err("all parts").err("limit of 256 MiB");
}

#[test]
fn the_content_of_all_packages_counts_together() {
    let t = Test::offline();
    t.package("p3", "", &[("map.yaml", &config_map("small", ""))]);
    for part in 0..3 {
        t.package(&format!("p{part}"), "", &[("notes.yaml", &"#".repeat(45 << 20))]);
    }
    let parts = (0..4).map(|it| json!({"name": format!("p{it}"), "package": format!("../p{it}")}));
    t.package("m", &format!("dependencies: {}", parts.collect::<Value>()), &[]);
    let refusal = capped(&t, "graph ./m").exits(2).err("p2").err("limit of 128 MiB");
    assert!(!refusal.stderr.contains("../p3"), "{}", refusal.stderr);
}

#[test]
fn a_run_ends_once_its_charts_pass_the_limit_of_a_tree_and_can_still_be_removed() {
    let t = Test::new();
    // Test hooks are rendered and held like any object, and the server is spared them.
    let head =
        "apiVersion: v1\nkind: Pod\nmetadata: {name: p{{ . }}, annotations: {helm.sh/hook: test}}";
    let pods = format!(
        "{{{{ range until 3 }}}}\n---\n{head}\nspec: {{l: {}}}\n{{{{ end }}}}",
        dense(24_000)
    );
    t.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    t.write("chart/templates/tests.yaml", pods);
    t.write("chart/templates/web.yaml", deployment("{{ .Release.Name }}", "never-ready"));
    t.package("farewell", "", &[("map.yaml", &config_map("farewell", "key: value"))]);

    let parts = (0..3).map(|it| json!({"name": format!("p{it}"), "helm": {"chart": "../chart"}}));
    let tasks = "[{name: rest, kind: Dummy, spec: {done: true}}, \
        {name: farewell, kind: KudoOperator, spec: {package: ../farewell}}]";
    let plan = |task| format!("{{phases: [{{name: a, steps: [{{name: a, tasks: [{task}]}}]}}]}}");
    let plans = format!("{{deploy: {}, cleanup: {}}}", plan("rest"), plan("farewell"));
    let own = format!("tasks: {tasks}\nplans: {plans}");
    t.package("m", &own, &[]);
    t.kadenz("apply ./m --instance s").ok();

    t.package("m", &format!("dependencies: {}\n{own}", parts.collect::<Value>()), &[]);
    capped(&t, "apply ./m --instance s").exits(1).err("all parts").err("limit of 256 MiB");
    assert!(t.list("deployment kadenz.dev/managed=true").len() < 3);

    capped(&t, "uninstall --instance s").ok();
    t.audit().times("write cm/farewell", 1);
    assert!(t.list("deployment kadenz.dev/managed=true").is_empty() && !t.exists("instance/s"));
}
