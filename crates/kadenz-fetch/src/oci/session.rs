//! Sets `oci-client` up for one repository: its scheme, proxy and login.
//!
//! A login goes only to the registry and to the token service that it names, and never over plain
//! HTTP, except on loopback.

use std::io::Cursor;

use docker_credential::DockerCredential;
use oci_client::RegistryOperation;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use oci_client::token_cache::RegistryTokenType;
use reqwest::header::{HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use reqwest::tls::TlsInfo;
use reqwest::{Method, Response, StatusCode};
use serde_json::Value;
use url::Url;

use super::direct::Direct;
use super::{Layer, MANIFEST, PAGE, Reference, Settings, logins, refused};
use crate::address::is_loopback;
use crate::proxy::Rules;
use crate::runtime::block_on;
use crate::{Access, Cause, Client, Error, Login, ProtocolError, Tls, http, tls};

/// What a registry's `/v2/` says of it.
struct Ping {
    root: Url,
    asks_for_login: bool,
    /// Its certificate is itself among those that are trusted.
    is_own_authority: bool,
    tokens: Option<TokenService>,
}

struct TokenService {
    realm: Url,
    service: String,
}

/// A client that is logged in.
pub(super) enum Session {
    /// With the login that it must be given again with each call.
    Library(Box<(oci_client::Client, RegistryAuth)>),
    Direct(Box<Direct>),
}

impl Session {
    /// The page of tags that follows `last`.
    pub(super) async fn tags(
        &self,
        at: &Reference,
        last: Option<&str>,
    ) -> Result<Vec<String>, Cause> {
        let (client, auth) = match self {
            Self::Direct(direct) => return direct.tags(last).await,
            Self::Library(library) => &**library,
        };
        Ok(client.list_tags(&at.for_client(), auth, Some(PAGE), last).await?.tags)
    }

    pub(super) async fn manifest(&self, at: &Reference) -> Result<Vec<u8>, Cause> {
        let (client, auth) = match self {
            Self::Direct(direct) => return direct.manifest(at).await,
            Self::Library(library) => &**library,
        };
        Ok(client.pull_manifest_raw(&at.for_client(), auth, &[MANIFEST, "*/*"]).await?.0.to_vec())
    }

    pub(super) async fn digest(&self, at: &Reference) -> Result<String, Cause> {
        let (client, auth) = match self {
            Self::Direct(direct) => return direct.digest(at).await,
            Self::Library(library) => &**library,
        };
        Ok(client.fetch_manifest_digest(&at.for_client(), auth).await?)
    }

    pub(super) async fn blob(&self, at: &Reference, layer: &Layer) -> Result<Vec<u8>, Cause> {
        let client = match self {
            Self::Direct(direct) => return direct.blob(&layer.digest).await,
            Self::Library(library) => &library.0,
        };
        // The buffer cannot grow, so a registry cannot send more than it announced.
        let mut blob = Cursor::new(vec![0; layer.size].into_boxed_slice());
        client.pull_blob(&at.for_client(), layer.digest.as_str(), &mut blob).await?;
        let length = blob.position() as usize;
        let mut blob = blob.into_inner().into_vec();
        blob.truncate(length);
        Ok(blob)
    }

    pub(super) async fn push_blob(
        &self,
        at: &Reference,
        content: Vec<u8>,
        digest: &str,
    ) -> Result<(), Cause> {
        let client = match self {
            Self::Direct(direct) => return direct.push_blob(content, digest).await,
            Self::Library(library) => &library.0,
        };
        client.push_blob(&at.for_client(), content, digest).await?;
        Ok(())
    }

    pub(super) async fn push_manifest(&self, at: &Reference, text: String) -> Result<(), Cause> {
        let client = match self {
            Self::Direct(direct) => return direct.push_manifest(at, text).await,
            Self::Library(library) => &library.0,
        };
        client
            .push_manifest_raw(&at.for_client(), text, HeaderValue::from_static(MANIFEST))
            .await?;
        Ok(())
    }
}

pub(super) fn open(
    http: &Client,
    settings: &Settings,
    reference: &Reference,
    operation: RegistryOperation,
) -> Result<Session, Error> {
    let tls = settings.access.tls.clone();
    let (access, image) = (Access { tls, ..Access::default() }, reference.for_client());
    // The repository is allowed, so its registry may be asked. A token service must be listed.
    let http = &http.clone().within(http.allowed.with_server(image.resolve_registry()));
    let ping = block_on(http.limits.time, ping(http, &access, image.resolve_registry()));
    let ping = ping.map_err(|cause| cause.at(reference))?;
    let login = match reference.login.clone().or_else(|| settings.access.login.clone()) {
        Some(Login { user, password }) => Some(DockerCredential::UsernamePassword(user, password)),
        None => match logins::find(&settings.login_files, &reference.host) {
            // A broken credential helper does not bar an open registry.
            Err(_) if !ping.asks_for_login => None,
            found => found?,
        },
    };

    let actions = if operation == RegistryOperation::Push { "pull,push" } else { "pull" };
    let scope = format!("repository:{}:{actions}", reference.repository);
    let log_in = async {
        let is_special = http.allowed.is_limited() || access.tls.identity.is_some();
        if ping.is_own_authority || settings.is_polled || is_special {
            return direct(http, &access.tls, &ping, reference, &scope, login).await;
        }
        let client = oci_client::Client::try_from(config(&http.proxies, &access.tls, &ping)?)?;
        let auth = match (login, &ping.tokens) {
            (Some(DockerCredential::UsernamePassword(user, password)), _) => {
                // A registry that lets anyone ping it may still want a login for this repository.
                let basic = RegistryTokenType::Basic(user.clone(), password.clone());
                client.tokens.insert(&image, operation, basic).await;
                RegistryAuth::Basic(user, password)
            }
            (Some(DockerCredential::IdentityToken(token)), Some(service)) => {
                RegistryAuth::Bearer(service.exchange(http, &access.tls, &scope, &token).await?)
            }
            _ => RegistryAuth::Anonymous,
        };
        // oci-client would panic on a token that cannot be a header.
        let token = client.auth(&image, &auth, operation).await?.unwrap_or_default();
        HeaderValue::try_from(token).map_err(|_| ProtocolError::NoToken)?;
        Ok(Session::Library(Box::new((client, auth))))
    };
    block_on(http.limits.time, log_in).map_err(|cause| cause.at(reference))
}

async fn direct(
    http: &Client,
    tls: &Tls,
    ping: &Ping,
    reference: &Reference,
    scope: &str,
    login: Option<DockerCredential>,
) -> Result<Session, Cause> {
    let (login, identity) = match login {
        Some(DockerCredential::UsernamePassword(user, password)) => {
            (Some(Login { user, password }), None)
        }
        Some(DockerCredential::IdentityToken(token)) => (None, Some(token)),
        None => (None, None),
    };
    let mut access = Access { login, tls: tls.clone(), ..Access::default() };
    let token = match (&ping.tokens, identity) {
        (Some(service), Some(identity)) => {
            Some(service.exchange(http, tls, scope, &identity).await?)
        }
        (Some(service), None) => Some(service.ask(http, &access, scope).await?),
        (None, _) => None,
    };
    let token = token.map(|token| HeaderValue::try_from(format!("Bearer {token}")));
    let token = token.transpose().map_err(|_| ProtocolError::NoToken)?;
    access.login.take_if(|_| token.is_some());
    let path = format!("{}/", reference.for_client().repository());
    let base = ping.root.join(&path).map_err(Cause::BadUrl)?;
    Ok(Session::Direct(Box::new(Direct::new(http, access, token, base))))
}

/// Speaks HTTPS, except to a registry on loopback that answers plain HTTP.
async fn ping(http: &Client, access: &Access, host: &str) -> Result<Ping, Cause> {
    let root = |scheme| Url::parse(&format!("{scheme}://{host}/v2/")).map_err(Cause::BadUrl);
    let (plain, secure) = (root("http")?, root("https")?);
    if is_loopback(&plain)
        && let Ok(answer) = http.request(&plain, access, HeaderMap::new()).await
        && answer.status() != StatusCode::BAD_REQUEST
    {
        return Ping::read(plain, &answer);
    }
    let answer = http.request(&secure, access, HeaderMap::new()).await?;
    let authorities = access.tls.authorities()?;
    let shown = answer.extensions().get::<TlsInfo>().and_then(TlsInfo::peer_certificate);
    let is_own_authority = shown.is_some_and(|shown| {
        authorities.iter().any(|it| it.as_ref() == shown) || tls::is_system_authority(shown)
    });
    Ok(Ping { is_own_authority, ..Ping::read(secure, &answer)? })
}

impl Ping {
    fn read(root: Url, answer: &Response) -> Result<Self, Cause> {
        let header = http::text(answer.headers(), WWW_AUTHENTICATE).unwrap_or_default();
        let challenges = http_auth::ChallengeParser::new(&header).flatten().collect::<Vec<_>>();
        let service = |challenge: &http_auth::ChallengeRef<'_>| {
            let parameter = |wanted: &str| {
                let found =
                    challenge.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
                found.map(|(_, value)| value.to_unescaped()).unwrap_or_default()
            };
            let is_private =
                |url: &Url| url.scheme() == "https" || is_loopback(&root) && is_loopback(url);
            let realm = Url::parse(&parameter("realm"))
                .ok()
                .filter(is_private)
                .ok_or(ProtocolError::InsecureTokenService)?;
            Ok::<_, Cause>(TokenService { realm, service: parameter("service") })
        };
        let bearer = challenges.iter().find(|it| it.scheme.eq_ignore_ascii_case("bearer"));
        let tokens = bearer.map(service).transpose()?;
        Ok(Self { root, asks_for_login: !challenges.is_empty(), is_own_authority: false, tokens })
    }
}

impl TokenService {
    async fn ask(&self, http: &Client, access: &Access, scope: &str) -> Result<String, Cause> {
        let mut url = self.realm.clone();
        url.query_pairs_mut().append_pair("scope", scope).append_pair("service", &self.service);
        token_in(http, http.request(&url, access, HeaderMap::new()).await?).await
    }

    /// Trades an identity token, as `az acr login` stores, for an access token. oci-client cannot.
    async fn exchange(
        &self,
        http: &Client,
        tls: &Tls,
        scope: &str,
        token: &str,
    ) -> Result<String, Cause> {
        let form = [
            ("scope", scope),
            ("service", &self.service),
            ("grant_type", "refresh_token"),
            ("client_id", "kadenz"),
            ("refresh_token", token),
        ];
        let access = Access { tls: tls.clone(), ..Access::default() };
        let request = http.begin(Method::POST, &self.realm, &access)?;
        token_in(http, http::send(request.form(&form)).await?).await
    }
}

async fn token_in(http: &Client, answer: Response) -> Result<String, Cause> {
    if !answer.status().is_success() {
        return Err(refused(answer.status().as_u16(), ""));
    }
    let mut body = Vec::new();
    http.copy(answer, &mut body).await?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let token = ["access_token", "token"]
        .into_iter()
        .filter_map(|key| body[key].as_str())
        .find(|token| !token.is_empty());
    Ok(token.ok_or(ProtocolError::NoToken)?.to_owned())
}

fn config(proxies: &Rules, tls: &Tls, ping: &Ping) -> Result<ClientConfig, Cause> {
    let is_plain = ping.root.scheme() == "http";
    let certificate =
        |der: &_| Certificate { encoding: CertificateEncoding::Der, data: <[u8]>::to_vec(der) };
    let known = [Some(&ping.root), ping.tokens.as_ref().map(|tokens| &tokens.realm)];
    let (proxy, no_proxy) = proxy_settings(proxies, known.into_iter().flatten());
    Ok(ClientConfig {
        protocol: if is_plain { ClientProtocol::Http } else { ClientProtocol::Https },
        extra_root_certificates: tls
            .authorities()?
            .iter()
            .map(|der| certificate(der.as_ref()))
            .collect(),
        use_monolithic_push: true,
        connect_timeout: Some(http::CONNECT_TIMEOUT),
        read_timeout: Some(http::READ_TIMEOUT),
        user_agent: http::USER_AGENT,
        https_proxy: Some(proxy),
        no_proxy: Some(no_proxy),
        ..ClientConfig::default()
    })
}

/// oci-client takes only a proxy and a list of exceptions, which it reads by other rules than Go's.
/// These give each of the `known` servers its route by ours, and the storage that a registry
/// redirects to as nearly as they can.
fn proxy_settings<'a>(rules: &Rules, known: impl Iterator<Item = &'a Url>) -> (String, String) {
    // Without a proxy of its own it would read the variables itself, so it gets one that serves nothing.
    let Some(proxy) = rules.usual() else {
        return ("http://unused.invalid".into(), crate::proxy::EVERY_HOST.into());
    };
    let (direct, proxied): (Vec<_>, Vec<_>) = known.partition(|url| rules.for_url(url).is_none());
    let covers_proxied = |name: &String| proxied.iter().any(|url| url.host_str() == Some(name));
    let mut exceptions = vec!["localhost,127.0.0.0/8,::1".to_owned()];
    exceptions.extend(rules.exceptions().filter(|name| !covers_proxied(name)));
    exceptions.extend(
        direct.iter().filter_map(|url| Some(url.host_str()?.trim_matches(['[', ']']).to_owned())),
    );
    (proxy.to_string(), exceptions.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_is_proxied_by_the_rules_of_go() {
        let registry = "https://corp.example:5000/v2/".parse().unwrap();
        for (no_proxy, exceptions) in [
            ("corp.example:5000", ",corp.example"),
            ("corp.example:443", ""),
            (".corp.example,10.0.0.0/8", ",10.0.0.0/8"),
        ] {
            let rules = Rules::from_vars([("HTTPS_PROXY", "proxy:3128"), ("NO_PROXY", no_proxy)]);
            assert_eq!(
                proxy_settings(&rules, [&registry].into_iter()),
                ("http://proxy:3128/".into(), format!("localhost,127.0.0.0/8,::1{exceptions}"))
            );
        }
    }
}
