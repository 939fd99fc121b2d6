//! Sets `oci-client` up for one repository: its scheme, proxy and login.
//!
//! A login goes only to the registry and to the token service that it names, and never over plain
//! HTTP, except on loopback.

use docker_credential::DockerCredential;
use oci_client::RegistryOperation;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use oci_client::token_cache::RegistryTokenType;
use reqwest::header::{HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode};
use serde_json::Value;
use url::Url;

use super::{Reference, Settings, logins};
use crate::address::is_loopback;
use crate::proxy::Rules;
use crate::runtime::block_on;
use crate::{Access, Cause, Client, Error, Login, Tls, http};

/// What a registry's `/v2/` says of it.
struct Greeting {
    root: Url,
    asks_for_login: bool,
    tokens: Option<TokenService>,
}

struct TokenService {
    realm: Url,
    service: String,
}

/// A client that is logged in, and the login that it must be given again with each call.
pub(super) fn open(
    http: &Client,
    settings: &Settings,
    reference: &Reference,
    operation: RegistryOperation,
) -> Result<(oci_client::Client, RegistryAuth), Error> {
    let tls = Tls { ca_files: settings.ca_files.clone(), ..Tls::default() };
    let (access, image) = (Access { login: None, tls }, reference.for_client());
    let greeting = block_on(http.limits.time, greet(http, &access, image.resolve_registry()));
    let greeting = greeting.map_err(|cause| cause.at(reference))?;
    let login = match reference.login.clone() {
        Some(Login { user, password }) => Some(DockerCredential::UsernamePassword(user, password)),
        None => match logins::find(&settings.login_files, &reference.host) {
            // A broken credential helper does not bar an open registry.
            Err(_) if !greeting.asks_for_login => None,
            found => found?,
        },
    };

    let log_in = async {
        let client = oci_client::Client::try_from(config(&http.proxies, &access.tls, &greeting)?)?;
        let auth = match (login, &greeting.tokens) {
            (Some(DockerCredential::UsernamePassword(user, password)), _) => {
                // A registry that greets anyone may still want a login for this repository.
                let basic = RegistryTokenType::Basic(user.clone(), password.clone());
                client.tokens.insert(&image, operation, basic).await;
                RegistryAuth::Basic(user, password)
            }
            (Some(DockerCredential::IdentityToken(token)), Some(service)) => {
                let actions =
                    if operation == RegistryOperation::Push { "pull,push" } else { "pull" };
                let scope = format!("repository:{}:{actions}", reference.repository);
                RegistryAuth::Bearer(service.exchange(http, &access.tls, &scope, &token).await?)
            }
            _ => RegistryAuth::Anonymous,
        };
        // oci-client would panic on a token that cannot be a header.
        let token = client.auth(&image, &auth, operation).await?.unwrap_or_default();
        HeaderValue::try_from(token).map_err(|_| no_token())?;
        Ok((client, auth))
    };
    block_on(http.limits.time, log_in).map_err(|cause| cause.at(reference))
}

/// Speaks HTTPS, except to a registry on loopback that answers plain HTTP.
async fn greet(http: &Client, access: &Access, host: &str) -> Result<Greeting, Cause> {
    let root = |scheme| Url::parse(&format!("{scheme}://{host}/v2/")).map_err(Cause::BadUrl);
    let (plain, secure) = (root("http")?, root("https")?);
    if is_loopback(&plain)
        && let Ok(answer) = http.request(&plain, access, HeaderMap::new()).await
        && answer.status() != StatusCode::BAD_REQUEST
    {
        return Greeting::read(plain, &answer);
    }
    let answer = http.request(&secure, access, HeaderMap::new()).await?;
    Greeting::read(secure, &answer)
}

impl Greeting {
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
            let realm =
                Url::parse(&parameter("realm")).ok().filter(is_private).ok_or_else(|| {
                    Cause::Malformed("the registry names no token service that uses HTTPS".into())
                })?;
            Ok::<_, Cause>(TokenService { realm, service: parameter("service") })
        };
        let bearer = challenges.iter().find(|it| it.scheme.eq_ignore_ascii_case("bearer"));
        let tokens = bearer.map(service).transpose()?;
        Ok(Self { root, asks_for_login: !challenges.is_empty(), tokens })
    }
}

impl TokenService {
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
        let answer = http.pool(tls)?.post(self.realm.clone()).form(&form).send().await?;
        if !answer.status().is_success() {
            return Err(Cause::Refused { status: answer.status().as_u16(), said: String::new() });
        }
        let mut body = Vec::new();
        http.copy(answer, &mut body).await?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let token = body["access_token"].as_str().or(body["token"].as_str());
        token.map(str::to_owned).ok_or_else(no_token)
    }
}

fn no_token() -> Cause {
    Cause::Malformed("the token service gave no token".into())
}

fn config(proxies: &Rules, tls: &Tls, greeting: &Greeting) -> Result<ClientConfig, Cause> {
    let is_plain = greeting.root.scheme() == "http";
    let certificate =
        |der: &_| Certificate { encoding: CertificateEncoding::Der, data: <[u8]>::to_vec(der) };
    let known = [Some(&greeting.root), greeting.tokens.as_ref().map(|tokens| &tokens.realm)];
    let (proxy, no_proxy) = proxy_settings(proxies, known.into_iter().flatten());
    Ok(ClientConfig {
        protocol: if is_plain { ClientProtocol::Http } else { ClientProtocol::Https },
        extra_root_certificates: tls
            .authorities()?
            .iter()
            .map(|der| certificate(der.as_ref()))
            .collect(),
        use_monolithic_push: true,
        connect_timeout: Some(http::CONNECTING),
        read_timeout: Some(http::PAUSING),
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
