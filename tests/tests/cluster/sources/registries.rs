//! Installing from `oci://`, with a real registry on loopback.

use kadenz_tests::*;

use super::*;

#[test]
fn a_pushed_package_and_its_chart_install_from_a_registry() {
    let t = Test::new();
    t.write(
        "registry.yaml",
        "version: 0.1\nhttp: {addr: '127.0.0.1:0'}\nstorage: {filesystem: {rootdirectory: data}}",
    );
    let mut registry = Process::start(&mut t.command("docker-registry", "serve registry.yaml"));
    let log = registry.wait_says("listening on ").all();
    let host = log.split_once("listening on ").unwrap().1.split('"').next().unwrap();
    let push_chart = |version: &str| {
        t.run("helm", format!("package web --version {version}")).ok();
        t.run("helm", format!("push --plain-http web-{version}.tgz oci://{host}/charts")).ok();
    };
    chart(&t, "web", &config_map("{{ .Release.Name }}", "version: {{ .Chart.Version }}"));
    ["1.2.0", "2.0.0"].into_iter().for_each(push_chart);
    t.kadenz(format!("install oci://{host}/charts/web --instance newest")).ok();
    assert_eq!(t.get("cm/newest").data("version"), "2.0.0");

    let needs = format!(
        "dependencies: [{{name: web, helm: {{chart: 'oci://{host}/charts/web'}}, version: ^1.0}}]"
    );
    t.package("shop", &needs, &[("c.yaml.hbs", &config_map("\"{{Name}}\"", ""))]);
    t.kadenz("lock shop").ok();
    push_chart("1.3.0");
    t.kadenz("install ./shop --instance locked --locked").ok();
    assert_eq!(t.get("cm/locked-web").data("version"), "1.2.0");

    t.kadenz(format!("package push shop oci://{host}/stacks/shop")).ok();
    t.kadenz(format!("install oci://{host}/stacks/shop:1.0.0 --instance pulled")).ok();
    assert!(t.exists("cm/pulled"));
    assert_eq!(t.get("cm/pulled-web").data("version"), "1.2.0");
}
