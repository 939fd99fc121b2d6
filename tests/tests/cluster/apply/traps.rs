//! Changes that a plain server-side apply gets wrong, or refuses.

use base64::prelude::{BASE64_STANDARD, Engine};
use kadenz_tests::*;

use super::*;

/// Applies the input, which a dry run must foretell without a write, and which must then be settled.
#[track_caller]
fn change(t: &Test, expected: &str) {
    let mark = t.mark();
    assert_eq!(changes(&apply(t, "--dry-run").ok()), [expected]);
    t.audit().since(mark).no_writes();
    assert_eq!(changes(&apply(t, "").ok()), [expected]);
    t.kadenz("diff m --instance a").ok();
}

fn with_spec(workload: &str, field: &str) -> String {
    workload.replace("  replicas: 1\n", &format!("  replicas: 1\n  {field}\n"))
}

#[test]
fn a_strategy_may_exclude_the_default_ones_settings() {
    for (kind, field, strategy) in
        [("Deployment", "strategy", "Recreate"), ("StatefulSet", "updateStrategy", "OnDelete")]
    {
        let t = Test::new();
        let workload = deployment("web", "").replace("Deployment", kind);
        t.write("m/a.yaml", &workload);
        apply(&t, "").ok();
        let (name, uid) = (format!("{kind}/web"), t.get(&format!("{kind}/web")).uid().to_owned());

        t.write("m/a.yaml", with_spec(&workload, &format!("{field}: {{type: {strategy}}}")));
        t.kadenz("diff m --instance a").exits(4).out("-    rollingUpdate:").out(strategy);
        change(&t, &format!("configured {name}"));
        assert_eq!(t.get(&name)["spec"][field], json!({"type": strategy}));

        // As `kubectl create` writes it.
        t.write("m/a.yaml", with_spec(&workload, &format!("{field}: {{}}")));
        change(&t, &format!("configured {name}"));
        assert_eq!(t.get(&name)["spec"][field]["type"], "RollingUpdate");

        t.edit("m/a.yaml", &format!("{field}: {{}}"), &format!("{field}: {{type: {strategy}}}"));
        change(&t, &format!("configured {name}"));
        assert_eq!(t.get(&name).uid(), uid);
    }
}

#[test]
fn what_was_set_by_hand_gives_way_in_one_rollout_and_other_additions_stay() {
    let t = Test::new();
    let web = |container: &str, volume: &str| {
        let container = container.replace('\n', "\n          ");
        format!("{}          {container}\n      volumes: [{volume}]\n", deployment("web", ""))
    };
    t.write("m/a.yaml", web("startupProbe: {tcpSocket: {port: 80}}", "{name: v}"));
    apply(&t, "").ok();
    let by_hand = json!({"spec": {"template": {"spec": {"containers": [{
        "name": "app",
        "env": [{"name": "POD", "value": "x"}, {"name": "THEIRS", "value": "stays"}],
        "livenessProbe": {"httpGet": {"port": 80}, "timeoutSeconds": 7},
        "startupProbe": {"timeoutSeconds": 7},
        "ports": [{"name": "http", "containerPort": 81}],
    }]}}}});
    t.kubectl(["patch", "deploy/web", "-p", &by_hand.to_string()]).ok();
    wait_until("the edit rolls out", || t.names("rs").len() == 2);

    let container = "env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
livenessProbe: {exec: {command: [ok]}}
ports: [{name: http, containerPort: 80}]";
    t.write("m/a.yaml", web(container, "{name: v, secret: {secretName: s, optional: true}}"));
    change(&t, "configured Deployment/web");

    let pod = t.get("deploy/web").at("/spec/template/spec").clone();
    let env = pod.items("/containers/0/env");
    let variable = |name: &str| env.iter().find(|it| it["name"] == name).unwrap();
    assert!(variable("POD")["value"].is_null() && variable("THEIRS")["value"] == "stays");
    assert_eq!(pod.at("/containers/0/livenessProbe/timeoutSeconds"), 7);
    assert_eq!(pod.items("/containers/0/ports").len(), 1);
    for gone in
        ["/containers/0/livenessProbe/httpGet", "/containers/0/startupProbe", "/volumes/0/emptyDir"]
    {
        assert!(pod.at(gone).is_null(), "{gone}");
    }
    assert_eq!(t.names("rs").len(), 3);
}

#[test]
fn nothing_gives_way_to_an_object_that_is_invalid_anyway() {
    let t = Test::new();
    t.write("m/a.yaml", deployment("web", ""));
    apply(&t, "").ok();
    let recreating = with_spec(&deployment("web", ""), "strategy: {type: Recreate}");
    t.write("m/a.yaml", recreating + "          ports: [{containerPort: 70000}]\n");
    let mark = t.mark();
    for flags in ["--dry-run", ""] {
        apply(&t, flags).exits(1).err("between 1 and 65535").lacks("rollingUpdate");
    }
    t.audit().since(mark).by_kadenz().never("change deploy");
}

#[test]
fn a_service_gets_back_its_port_and_changes_its_type() {
    let t = Test::new();
    let service = "{apiVersion: v1, kind: Service, metadata: {name: s},
      spec: {type: LoadBalancer, ports: [{name: http, port: 80}]}}";
    t.write("m/a.yaml", service);
    apply(&t, "").ok();
    t.patch(
        "svc/s",
        "spec: {ports: [{name: http, port: 81}], loadBalancerSourceRanges: [10.0.0.0/8]}",
    );
    change(&t, "configured Service/s");
    let live = t.get("svc/s");
    assert!(live.items("/spec/ports").len() == 1 && live.at("/spec/ports/0/port") == 80);
    assert_eq!(live.items("/spec/loadBalancerSourceRanges").len(), 1);

    t.edit("m/a.yaml", "LoadBalancer", "ClusterIP");
    change(&t, "configured Service/s");
    assert_eq!(t.get("svc/s").at("/spec/clusterIP"), live.at("/spec/clusterIP"));
}

#[test]
fn a_crd_loses_its_conversion_webhook_though_a_ca_bundle_was_injected() {
    let t = Test::new();
    let conversion = "  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1],
    clientConfig: {service: {namespace: $NS, name: absent}}}}\n";
    t.write("m/a.yaml", format!("{WIDGET_CRD}{conversion}"));
    apply(&t, "").ok();
    let authority = rcgen::generate_simple_self_signed(["ca".to_owned()]).unwrap().cert.pem();
    let webhook = json!({"clientConfig": {"caBundle": BASE64_STANDARD.encode(authority)}});
    let name = format!("widgets.{}.example.org", t.ns);
    t.patch(&format!("crd/{name}"), json!({"spec": {"conversion": {"webhook": webhook}}}));

    t.write("m/a.yaml", WIDGET_CRD);
    change(&t, &format!("configured CustomResourceDefinition/{name}"));
    assert_eq!(t.get(&format!("crd/{name}"))["spec"]["conversion"], json!({"strategy": "None"}));
}

#[test]
fn a_custom_resource_may_hold_nulls_and_have_its_maps_emptied() {
    let t = Test::new();
    let schema = "{type: object, properties: {spec: {type: object, properties: {
        size: {type: integer}, unset: {type: string, nullable: true},
        limits: {type: object, additionalProperties: {type: string}},
        free: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}";
    t.apply(
        WIDGET_CRD.replace("{type: object, x-kubernetes-preserve-unknown-fields: true}", schema),
    );
    let write = |spec: &str| {
        t.write("m/a.yaml", widget("w").replace("w} }", &format!("w}}, spec: {spec} }}")))
    };
    let spec = || t.get("widget.$NS.example.org/w")["spec"].clone();

    write("{size: null, unset: null, limits: {a: b, c.d: null}, free: {a: {b: c}, d: null}}");
    change(&t, "created Widget/w");
    let free = json!({"a": {"b": "c"}, "d": null});
    assert_eq!(spec(), json!({"unset": null, "limits": {"a": "b"}, "free": free}));

    for (input, expected) in [
        ("{limits: {a: b}, free: {a: {}}}", json!({"limits": {"a": "b"}, "free": {"a": {}}})),
        ("{size: 1, limits: {a: null}, free: {}}", json!({"size": 1, "limits": {}, "free": {}})),
        ("{size: null, limits: null}", json!({})),
    ] {
        write(input);
        change(&t, "configured Widget/w");
        assert_eq!(spec(), expected);
    }
}

#[test]
fn a_port_keeps_all_its_names() {
    let t = Test::new();
    let write = |names: &[&str]| {
        let ports: Vec<_> =
            names.iter().map(|it| json!({"name": it, "containerPort": 80})).collect();
        t.write(
            "m/a.yaml",
            format!("{}          ports: {}\n", deployment("web", ""), json!(ports)),
        );
    };
    let names = || {
        let live = t.get("deploy/web");
        let ports = live.items("/spec/template/spec/containers/0/ports").iter();
        ports.map(|port| port.text("/name").to_owned()).collect::<Vec<_>>()
    };
    write(&["http", "metrics"]);
    change(&t, "created Deployment/web");
    assert_eq!(names(), ["http", "metrics"]);
    assert_quiet(&t, APPLY);

    write(&["http", "metrics", "health", "surplus"]);
    apply(&t, "").ok().err("\"surplus\" is left out");
    assert_eq!(names(), ["http", "metrics", "health"]);

    write(&["metrics"]);
    change(&t, "configured Deployment/web");
    assert_eq!(names(), ["metrics"]);
}

#[test]
fn a_service_account_that_leaves_the_input_leaves_the_pods() {
    let t = Test::new();
    t.write("m/a.yaml", deployment("web", "") + "      serviceAccountName: default\n");
    apply(&t, "").ok();
    t.write("m/a.yaml", deployment("web", ""));
    change(&t, "configured Deployment/web");
    assert!(t.get("deploy/web").at("/spec/template/spec/serviceAccountName").is_null());
}
