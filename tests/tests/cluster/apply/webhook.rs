//! An admission webhook that is registered before it answers, or that says no.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kadenz_tests::*;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::*;

/// Starts a webhook for Widgets, which hangs up while it has no `verdict`. Gives its configuration.
fn webhook(verdict: impl Fn() -> Option<bool> + Send + 'static) -> Value {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    #[expect(deprecated, reason = "ring is the only provider in this build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = builder.unwrap().with_no_client_auth();
    let config =
        Arc::new(config.with_single_cert(vec![identity.cert.der().clone()], key.into()).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
            verdict().and_then(|allowed| answer(stream, allowed));
        }
    });
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "$NS"},
        "webhooks": [{
            "name": "widgets.example.org",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": url, "caBundle": STANDARD.encode(identity.cert.pem())},
            "rules": [{"apiGroups": ["$NS.example.org"], "apiVersions": ["*"], "resources": ["widgets"], "operations": ["CREATE"]}],
        }],
    })
}

fn answer(stream: StreamOwned<ServerConnection, TcpStream>, allowed: bool) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let head: Vec<_> =
        (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length =
        head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok())?;
    let mut review: Value = serde_json::from_reader((&mut stream).take(length)).ok()?;
    let status = json!({"message": "no issuer"});
    review["response"] =
        json!({"uid": review["request"]["uid"], "allowed": allowed, "status": status});
    let body = review.to_string();
    let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/json";
    write!(stream.get_mut(), "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).ok()?;
    stream.get_mut().flush().ok()
}

fn wait_until_it_says(t: &Test, text: &str) {
    let path = "/apis/$NS.example.org/v1/namespaces/$NS/widgets?dryRun=All";
    let probe = yaml(&widget("probe").replace("$NS", &t.ns)).remove(0);
    wait_until("the webhook is in force", || {
        t.request("POST", path, Some(&probe)).body.text("/message").contains(text)
    });
}

#[test]
fn a_webhook_that_does_not_answer_yet_is_retried() {
    let (t, answers) = (Test::new(), Arc::new(AtomicBool::new(false)));
    let is_up = answers.clone();
    let webhook = webhook(move || is_up.load(Ordering::SeqCst).then_some(true));
    t.write("m/00-operator.yaml", format!("{webhook}\n{WIDGET_CRD}"));
    t.write("m/10-operator.yaml", deployment("operator", "never-ready"));
    t.write("m/w.yaml", widget("w"));
    let mut run = t.spawn(APPLY);
    wait_until_it_says(&t, "failed calling webhook");
    t.release_pods("app=operator");
    run.wait_says("failed calling webhook");
    answers.store(true, Ordering::SeqCst);
    run.wait().ok();
    assert!(t.exists("widget.$NS.example.org/w"));
    t.audit().never("stalled instance/a");
}

#[test]
fn a_denial_is_tried_again_while_something_is_awaited_and_then_fails_the_plan() {
    let (t, allows) = (Test::new(), Arc::new(AtomicBool::new(false)));
    let verdict = allows.clone();
    t.apply(WIDGET_CRD);
    t.apply(webhook(move || Some(verdict.load(Ordering::SeqCst))));
    wait_until_it_says(&t, "no issuer");
    t.write("m/a.yaml", widget("w") + &deployment("issuer", "never-ready"));

    // Longer than a denial is put up with when nothing else is awaited.
    apply(&t, "--timeout 10s").exits(3).err("no issuer");
    t.release_pods("app=issuer");
    apply(&t, "").exits(1).err("denied the request: no issuer");

    allows.store(true, Ordering::SeqCst);
    t.kadenz("resume --instance a").ok();
}
