//! The `oidc` auth-provider. The issuer hands out a ServiceAccount's token, which is a JWT too.

use std::convert::Infallible;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;

use super::relays::Relay;
use super::*;

/// Honours each refresh token once: `refresh-0`, then `refresh-1` and so on.
#[derive(Clone)]
struct Issuer {
    id_token: String,
    wants_login_in_form: bool,
    spent: Arc<Mutex<usize>>,
}

impl Issuer {
    async fn answer(self, request: Request<Incoming>) -> Result<Response<String>, Infallible> {
        let (head, body) = request.into_parts();
        let form = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
        let has = |pair: &str| form.split('&').any(|it| it == pair);
        let basic = format!("Basic {}", STANDARD.encode("cli:p%26w"));
        let is_client = match self.wants_login_in_form {
            true => has("client_id=cli") && has("client_secret=p%26w"),
            false => head.headers.get("authorization").is_some_and(|it| *it == basic),
        };

        let mut spent = self.spent.lock().unwrap();
        let (status, answer) = if head.uri.path() == "/realm/.well-known/openid-configuration" {
            let host = head.headers["host"].to_str().unwrap();
            (200, json!({"token_endpoint": format!("https://{host}/token")}))
        } else if is_client && has(&format!("refresh_token=refresh-{spent}")) {
            *spent += 1;
            let next = format!("refresh-{spent}");
            (200, json!({"access_token": "a", "id_token": self.id_token, "refresh_token": next}))
        } else {
            (400, json!({"error": "invalid_grant", "error_description": form}))
        };
        let response =
            Response::builder().status(status).header("content-type", "application/json");
        Ok(response.body(answer.to_string()).unwrap())
    }
}

fn provider(t: &Test) -> Value {
    yaml(&t.read("kube/config"))[0].at("/users/0/user/auth-provider/config").clone()
}

#[test]
fn an_expired_token_is_refreshed_once_and_stored_for_kubectl() {
    for wants_login_in_form in [false, true] {
        let t = Test::new();
        let config = Kubeconfig::of(&t);
        let account = t.account("jo", "[{apiGroups: ['*'], resources: ['*'], verbs: [list]}]");
        let account: Value = serde_json::from_slice(&std::fs::read(account).unwrap()).unwrap();
        let id_token = account.text("/users/0/user/token");

        let issuer =
            Issuer { id_token: id_token.into(), wants_login_in_form, spent: Arc::default() };
        let spent = issuer.spent.clone();
        let plain = Relay::start(move |client, _| {
            let issuer = issuer.clone();
            let service = hyper::service::service_fn(move |request| issuer.clone().answer(request));
            let served = http1::Builder::new().serve_connection(TokioIo::new(client), service);
            async { served.await.map_err(std::io::Error::other) }
        });
        let (relay, authority) = Relay::tls(plain.address);

        let mut settings = json!({
            "idp-issuer-url": format!("https://{}/realm/", relay.address),
            "idp-certificate-authority-data": STANDARD.encode(authority),
            "client-id": "cli", "client-secret": "p&w", "extra-scopes": "0644",
            "id-token": format!("e30.{}.x", URL_SAFE_NO_PAD.encode(r#"{"exp": 1}"#)),
            "refresh-token": "refresh-0",
        });
        let user = json!({"auth-provider": {"name": "oidc", "config": settings}});
        config.write(Value::Null, user.clone());
        let file = t.dir.join("kube/config");
        std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o640)).unwrap();

        get(&t).ok();
        (settings["id-token"], settings["refresh-token"]) = (id_token.into(), "refresh-1".into());
        assert_eq!(provider(&t), settings);
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        assert!(!file.with_extension("lock").exists());
        both_connect(&t);
        assert_eq!(*spent.lock().unwrap(), 1);

        config.write(Value::Null, user);
        get(&t).exits(1).err("invalid_grant").err("log in again").lacks("refresh-0");
    }
}
