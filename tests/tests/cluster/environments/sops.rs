//! Files that the real `sops` has encrypted.

use kadenz_tests::platform::corpus;

use super::*;
use crate::apply::secret;

const MARKER: &str = "marker-7f3a9c51";

/// What the chart `./echo` gets from a values file.
#[track_caller]
fn read_by_kadenz(t: &Test, file: &str) -> Value {
    values_of(&t.kadenz(["render", "./echo", "-f", file]).ok().yaml()[0])
}

/// Leaves Helm on the path, and no `sops`.
fn hide_sops(t: &Test) {
    t.sh("mkdir few && ln -s $(command -v kadenz helm) few/").ok();
    t.env("PATH", t.dir.join("few"));
}

#[test]
fn age_needs_no_other_program_in_any_form_that_sops_writes() {
    let t = Test::offline();
    chart(&t, "echo", ECHO, "");
    let text = "# a comment\nauth:\n  password: \"é: {{ x }}\\nline\"\n  pin: '0012'\n  port: 5432\n  ratio: 0.5\n  tls: true\n  none: ''\n\
        hosts:\n  # another\n  - a\n  - {name: b, weight: 2}\nopen: {size: 1.5, enabled: false, nothing: null, big: 10000000000}\n";
    let forms = [
        "",
        "--encrypted-regex ^auth$",
        "--unencrypted-regex ^open$ --mac-only-encrypted",
        "--output-type json",
    ];
    t.write("plain.yaml", text);
    for (number, flags) in forms.iter().enumerate() {
        let (before, after) = flags.split_at(flags.find("--mac").unwrap_or(flags.len()));
        t.sh(&format!(
            "sops {after} --encrypt --age {RECIPIENT} {before} plain.yaml > {number}.yaml"
        ))
        .ok();
    }

    hide_sops(&t);
    use_key(&t);
    let expected = read_by_kadenz(&t, "plain.yaml");
    for (number, flags) in forms.iter().enumerate() {
        assert_eq!(read_by_kadenz(&t, &format!("{number}.yaml")), expected, "{flags}");
    }
}

/// A key that is split between groups stands for every kind that only `sops` opens.
#[test]
fn other_keys_go_through_the_sops_program() {
    let t = Test::offline();
    chart(&t, "echo", ECHO, "");
    t.write(
        ".sops.yaml",
        format!(
            "creation_rules: [{{key_groups: [{{age: [{RECIPIENT}]}}, {{age: [{RECIPIENT}]}}]}}]"
        ),
    );
    t.write("v.yaml", "zone_unencrypted: eu\npassword: hunter2\nport: 5432\n");
    t.run("sops", "encrypt --in-place v.yaml").ok();
    t.write("edited.yaml", t.read("v.yaml").replace(": eu", ": us"));

    use_key(&t);
    assert_eq!(
        read_by_kadenz(&t, "v.yaml"),
        json!({"zone_unencrypted": "eu", "password": "hunter2", "port": 5432})
    );
    t.kadenz("render ./echo -f edited.yaml").exits(2).err("MAC does not match");
    hide_sops(&t);
    t.kadenz("render ./echo -f v.yaml").exits(2).err("sops is not on PATH");
}

#[test]
fn a_missing_key_or_a_wrong_mac_writes_nothing() {
    let t = Test::new();
    chart(&t, "shop/echo", ECHO, "");
    shop(
        &t,
        &["name: db, helm: {chart: ./echo}, valuesFiles: [db.yaml]", "name: web, manifests: ./web"],
    );
    encrypt(&t, "shop/db.yaml", "host: near\npassword: hunter2\n", "--encrypted-regex password");
    encrypt(
        &t,
        "shop/web/auth.yaml",
        &secret("auth", "token: hunter2"),
        "--encrypted-regex stringData",
    );
    let apply = || t.kadenz("apply ./shop --instance shop").exits(2).lacks("hunter2");

    apply().err("shop/db.yaml").err(RECIPIENT).err("hint: set SOPS_AGE_KEY_FILE");
    use_key(&t);
    for (file, old, new) in [
        ("shop/db.yaml", "host: near", "host: far"),
        ("shop/web/auth.yaml", "name: auth", "name: other"),
    ] {
        t.edit(file, old, new);
        apply().err(file).err("MAC does not match");
        t.edit(file, new, old);
    }
    t.audit().no_writes();
}

/// The marker comes by a values file, a parameter file and a manifest, and changes in each.
fn write_secrets(t: &Test, turn: u8) {
    let only_secrets = "--encrypted-regex ^(password|TOKEN|stringData)$";
    encrypt(
        t,
        "shop/db.yaml",
        &format!("host: host-{turn}\npassword: {MARKER}-a{turn}\n"),
        only_secrets,
    );
    encrypt(
        t,
        "shop/environments/p.yaml",
        &format!("ZONE: zone-{turn}\nTOKEN: {MARKER}-b{turn}\n"),
        only_secrets,
    );
    encrypt(
        t,
        "shop/web/auth.yaml",
        &secret("auth", &format!("key: {MARKER}-c{turn}")),
        only_secrets,
    );
}

/// Puts a `helm` on the path that copies all temporary files to `seen/` after the real one has run.
fn watch_temporary_files(t: &Test) {
    let real = t.sh("command -v helm").ok().stdout;
    let copy = t.sh(r#"echo "cp -RP '$TMPDIR' '$PWD/seen/'\$\$""#).ok().stdout;
    t.write(
        "spy/helm",
        format!("#!/bin/sh\n'{}' \"$@\"\ncode=$?\n{copy}exit $code\n", real.trim()),
    );
    t.write("seen/.keep", "");
    t.env("PATH", t.sh("printf %s \"$PWD/spy:$PATH\"").ok().stdout);
}

#[test]
fn an_encrypted_leaf_shows_nowhere_and_its_neighbours_do() {
    let t = Test::new();
    let template = secret(
        "'{{ .Release.Name }}'",
        "password: {{ .Values.password }}, token: {{ .Values.token }}",
    ) + &config_map(
        "'{{ .Release.Name }}'",
        "url: 'db://{{ .Values.password }}@{{ .Values.host }}', zone: {{ .Values.zone }}",
    );
    chart(&t, "shop/db", &template, "");
    t.write("shop/db/templates/NOTES.txt", "Log in with {{ .Values.password }}");
    shop(
        &t,
        &[
            "name: db, helm: {chart: ./db}, valuesFiles: [db.yaml], values: {token: '{{Params.TOKEN}}', zone: '{{Params.ZONE}}'}",
            "name: web, manifests: ./web",
        ],
    );
    t.params("shop", "[{name: TOKEN}, {name: ZONE}]");
    environment(&t, "prod", "instance: shop\nparameterFiles: [p.yaml]");
    use_key(&t);
    watch_temporary_files(&t);

    write_secrets(&t, 1);
    t.kadenz("apply ./shop --env prod -v 9").ok().lacks(MARKER);
    assert_eq!(t.get("secret/shop-db").data("token"), format!("{MARKER}-b1"));
    assert_eq!(t.get("secret/auth").data("key"), format!("{MARKER}-c1"));

    write_secrets(&t, 2);
    for format in ["", "-o markdown"] {
        let diff = t.kadenz(format!("diff ./shop --env prod {format}")).exits(4).lacks(MARKER);
        diff.out("@host-1").out("@host-2").out("zone-2");
    }
    for line in [
        "apply ./shop --env prod --dry-run -o json",
        "apply ./shop --env prod -o json",
        "get values --instance shop --origin",
        "get values --instance shop-db -o yaml",
        "get instances -o yaml",
        "status --instance shop -o json",
        "status --instance shop-db",
        "history --instance shop",
        "why --instance shop",
        "graph ./shop --env prod",
        "package verify ./shop --env prod",
        "rollback --instance shop",
        "diagnostics collect --instance shop --output-directory report",
    ] {
        t.kadenz(line).ok().lacks(MARKER);
    }
    t.kadenz("get values --instance shop-db").ok().out("host: host-1").out("zone: zone-1");
    assert_eq!(t.get("secret/shop-db").data("password"), format!("{MARKER}-a1"));

    t.kubectl("get instances,operatorversions,operators,events -o yaml")
        .ok()
        .out("shop-db")
        .lacks(MARKER);
    t.sh("find seen -name Chart.yaml -o -type l | grep .").ok();
    t.sh(&format!("grep -rl {MARKER} . \"$HOME\" \"$TMPDIR\"")).exits(1);
}

#[test]
fn a_leaf_stays_hidden_when_it_is_folded_escaped_in_notes_or_left_by_a_failed_change() {
    let t = Test::new();
    let data = "all: {{ toYaml .Values | quote }}, url: '?{{ urlquery .Values.dsn }}', dsn: {{ quote .Values.dsn }}";
    let template = config_map("db", data) + "{{ with .Values.alias }}alias: {{ . }}{{ end }}";
    chart(&t, "shop/db", &template, "");
    t.write("shop/db/templates/NOTES.txt", "Use {{ .Values.dsn }}");
    shop(&t, &["name: db, helm: {chart: ./db}, valuesFiles: [db.yaml]"]);
    use_key(&t);
    let write = |turn: u8, more: &str| {
        let dsn = format!("dsn: {}key={MARKER}/{turn}\n", "option=value ".repeat(9));
        encrypt(&t, "shop/db.yaml", &(dsn + more), "");
    };
    let run = |verb: &str| t.kadenz(format!("{verb} ./shop --instance shop")).lacks(MARKER);

    write(1, "");
    run("diff").exits(4).out("[redacted]");
    run("apply").ok().says("Use [redacted]");
    write(2, &format!("alias: '*{MARKER}'\n"));
    run("apply").exits(1).err("anchor");
    write(3, "");
    run("diff").exits(4).out("[redacted]");
    t.kubectl("get instances,events -o yaml").ok().lacks(MARKER);
    for instance in ["shop", "shop-db"] {
        t.kadenz(format!(
            "diagnostics collect --instance {instance} --output-directory {instance}-report"
        ))
        .ok();
        t.sh(&format!("grep -r '' {instance}-report")).ok().out("dsn: ").lacks(MARKER);
    }

    t.write(
        "shop/db/values.schema.json",
        r#"{"properties": {"name": {"pattern": "^a"}, "pin": {"maximum": 9}}}"#,
    );
    write(4, &format!("name: {MARKER}'s\npin: 987654321\n"));
    run("diff").err("does not match pattern").lacks("87654321");
}

#[test]
fn an_archive_keeps_files_encrypted_and_leaves_the_key_out() {
    let t = Test::offline();
    chart(&t, "shop/echo", ECHO, "");
    shop(&t, &["name: db, helm: {chart: ./echo}"]);
    environment(&t, "prod", "dependencies: {db: {valuesFiles: [../db.yaml]}}");
    encrypt(&t, "shop/db.yaml", &format!("password: {MARKER}\n"), "");
    t.write("shop/keys.txt", std::fs::read(project(KEY)).unwrap());

    t.kadenz("package create shop").ok().err("shop/keys.txt: this is a private age key");
    t.sh("tar -xzOf shop-1.0.0.tgz").ok().out("ENC[").lacks(MARKER).lacks("AGE-SECRET-KEY");
    use_key(&t);
    t.kadenz("render ./shop-1.0.0.tgz --env prod").ok().out(MARKER);
}

#[test]
#[ignore = "needs KADENZ_CORPUS"]
fn conformance_of_encrypted_files() {
    let t = Test::offline();
    chart(&t, "echo", ECHO, "");
    hide_sops(&t);
    t.env("SOPS_AGE_KEY_FILE", corpus("sops/identity.txt"));
    let read = |name: &str| read_by_kadenz(&t, &corpus(&format!("sops/{name}")));
    assert_eq!(read("values.sops.yaml"), read("values.plain.yaml"));
    assert_eq!(read("parameters.sops.json"), read("parameters.plain.json"));

    let objects = |name: &str| {
        t.kadenz(["render", &corpus(&format!("sops/{name}")), "--instance", "a"]).ok().yaml()
    };
    assert_eq!(objects("secrets.sops.yaml"), objects("secrets.plain.yaml"));
    t.kadenz(["render", "./echo", "-f", &corpus("sops/edited.sops.yaml")]).exits(2).err("MAC");
}
