//! The `oidc` auth-provider: an ID token that is refreshed at its issuer when it runs out.
//!
//! An issuer may honour a refresh token only once. So the new tokens are stored in the kubeconfig,
//! and it is read again before each refresh, in case kubectl has been there since.

use std::collections::HashMap;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use kadenz_fetch::proxy::Rules;
use kube::config::Kubeconfig;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value;
use tokio::sync::Mutex;
use url::form_urlencoded::byte_serialize;

use super::{Credential, Result, bearer};
use crate::connect::error::{ConfigError, LoginError, RefreshError, TokenStoreError};
use crate::connect::kubeconfig::{self, Origin};
use crate::connect::server;
use crate::connect::tls::{self, Trust};

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
/// A token is given up this long before its end, as by kubectl.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(30);

/// The provider's `config`.
type Settings = HashMap<String, String>;

pub(super) struct Oidc {
    settings: Mutex<Settings>,
    origin: Option<Origin>,
}

impl Oidc {
    pub fn new(settings: Settings, origin: Option<Origin>) -> Self {
        // A kubeconfig that came through a pipe can be neither read again nor written.
        Self { settings: Mutex::new(settings), origin: origin.filter(|it| it.file.is_file()) }
    }

    pub async fn credential(&self) -> Result<Credential> {
        let mut settings = self.settings.lock().await;
        if let Some(stored) = self.origin.as_ref().and_then(stored) {
            *settings = stored;
        }

        let now = Timestamp::now();
        if get(&settings, ID_TOKEN).and_then(good_until).is_none_or(|end| end <= now) {
            let tokens = refresh(&settings).await?;
            settings.extend(tokens.clone());
            if let Some(origin) = &self.origin {
                let file = origin.file.display().to_string();
                store(origin, tokens).await.map_err(|source| LoginError::Store { file, source })?;
            }
        }

        let token = get(&settings, ID_TOKEN).unwrap_or_default();
        let authorization = Some(bearer(token)?);
        Ok(Credential { authorization, certificate: None, expires: good_until(token) })
    }
}

fn get<'a>(settings: &'a Settings, key: &str) -> Option<&'a str> {
    settings.get(key).map(String::as_str).filter(|value| !value.is_empty())
}

/// Only the API server checks the token's signature.
fn good_until(token: &str) -> Option<Timestamp> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let expiry = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
    Timestamp::from_second(expiry as i64).ok()?.checked_sub(MARGIN).ok()
}

/// The new ID token, and the new refresh token if the issuer gave one.
async fn refresh(settings: &Settings) -> Result<Settings, RefreshError> {
    let required = |key| get(settings, key).ok_or(RefreshError::Lacks(key));
    let (token, id) = (required(REFRESH_TOKEN)?, required("client-id")?);
    let secret = get(settings, "client-secret").unwrap_or_default();
    let client = client(settings)?;
    let endpoint = token_endpoint(&client, required("idp-issuer-url")?).await?;

    // Nothing tells whether an issuer wants the client's login in a header or in the form.
    let mut form = vec![("grant_type", "refresh_token"), ("refresh_token", token)];
    let escape = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
    let in_header = client.post(&endpoint).basic_auth(escape(id), Some(escape(secret)));
    let (mut status, mut answer) = ask(in_header.form(&form)).await?;
    if !status.is_success() {
        form.push(("client_id", id));
        form.extend((!secret.is_empty()).then_some(("client_secret", secret)));
        (status, answer) = ask(client.post(&endpoint).form(&form)).await?;
    }

    let field = |name: &str| answer[name].as_str().filter(|text| !text.is_empty());
    if !status.is_success() {
        // The code alone: a description may quote the token.
        let code = field("error").filter(|code| !code.contains(token));
        return Err(RefreshError::Refused { status, code: code.map(Into::into) });
    }
    let id_token = field("id_token").ok_or(RefreshError::NoIdToken)?;
    let tokens = [(ID_TOKEN, Some(id_token)), (REFRESH_TOKEN, field("refresh_token"))];
    Ok(tokens.into_iter().filter_map(|(key, token)| Some((key.into(), token?.into()))).collect())
}

fn client(settings: &Settings) -> Result<Client, RefreshError> {
    const AUTHORITY: &str = "idp-certificate-authority";
    let data = get(settings, "idp-certificate-authority-data");
    let authority = server::content(AUTHORITY, data, get(settings, AUTHORITY))?;
    let tls = tls::config(authority.as_deref().map_or(Trust::System, Trust::Only))?;

    let proxies = Rules::from_env();
    let proxy = reqwest::Proxy::custom(move |url| proxies.for_url(url));
    let builder = Client::builder().tls_backend_preconfigured(tls).proxy(proxy).timeout(TIMEOUT);
    builder.build().map_err(RefreshError::Client)
}

async fn token_endpoint(client: &Client, issuer: &str) -> Result<String, RefreshError> {
    let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let (status, metadata) = ask(client.get(url)).await?;
    let endpoint = metadata["token_endpoint"].as_str().map(String::from);
    endpoint.ok_or(RefreshError::NoEndpoint(status))
}

/// An answer that is not JSON reads as null.
async fn ask(request: RequestBuilder) -> Result<(StatusCode, Value), RefreshError> {
    let unreachable = |error: reqwest::Error| RefreshError::Unreachable(error.without_url());
    let response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    let body = response.bytes().await.map_err(unreachable)?;
    Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
}

fn settings_in<'a>(file: &'a mut Kubeconfig, user: &str) -> Option<&'a mut Settings> {
    let user = file.auth_infos.iter_mut().find(|it| it.name == user)?;
    Some(&mut user.auth_info.as_mut()?.auth_provider.as_mut()?.config)
}

fn stored(origin: &Origin) -> Option<Settings> {
    settings_in(&mut kubeconfig::read(&origin.file).ok()?, &origin.name).cloned()
}

/// Rewrites the file in place, so that its owner, its mode and any link to it stay.
async fn store(origin: &Origin, tokens: Settings) -> Result<(), TokenStoreError> {
    let _lock = Lock::take(&origin.file).await?;
    // `read` would make the file's relative paths absolute.
    let text = std::fs::read_to_string(&origin.file)?;
    let mut file = kubeconfig::parse(&text).map_err(ConfigError::from)?;

    settings_in(&mut file, &origin.name).ok_or(TokenStoreError::UserGone)?.extend(tokens);
    // By way of JSON, for keys in the sorted order in which kubectl writes them.
    let text = serde_saphyr::to_string(&serde_json::json!(file))?;
    Ok(std::fs::write(&origin.file, text)?)
}

/// The file by which kubectl says that it is changing a kubeconfig.
struct Lock(PathBuf);

impl Lock {
    async fn take(kubeconfig: &Path) -> Result<Self, TokenStoreError> {
        const TRIES: usize = 40;
        let path = kubeconfig.with_added_extension("lock");
        for _ in 0..TRIES {
            match File::create_new(&path) {
                Ok(_) => return Ok(Self(path)),
                Err(why) if why.kind() == ErrorKind::AlreadyExists => {}
                Err(why) => return Err(why.into()),
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Err(TokenStoreError::Locked(path))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}
