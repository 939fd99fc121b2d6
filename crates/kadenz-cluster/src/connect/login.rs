//! Who the user is: the credential that a kubeconfig gives, or tells how to get.
//!
//! A credential is got once for the whole process, and again when it expires or is refused. No
//! error quotes one.

mod oidc;
mod plugin;

use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::AuthInfo;
use rustls::sign::CertifiedKey;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use self::oidc::Oidc;
use self::plugin::Plugin;
use super::error::{LoginError, SettingError};
use super::kubeconfig::Profile;
use super::server::{self, Server};
use super::tls;
use crate::lock;

/// How often the files of a token or certificate are read, since others rotate them.
const REREAD: SignedDuration = SignedDuration::from_mins(1);

/// Every login of this process, by its settings. A command connects several times, and to several
/// contexts of one user, but should ask for a password or spend a refresh token only once.
static LOGINS: Mutex<Vec<(Value, Arc<Login>)>> = Mutex::new(Vec::new());

type Result<T, E = LoginError> = std::result::Result<T, E>;
/// All who waited for one attempt get the same outcome.
type Outcome = Result<Arc<Credential>, Arc<LoginError>>;
type Attempt = Shared<BoxFuture<'static, Outcome>>;

/// What a request carries to say who sends it.
#[derive(Clone, Default)]
pub(super) struct Credential {
    pub authorization: Option<HeaderValue>,
    pub certificate: Option<Arc<CertifiedKey>>,
    expires: Option<Timestamp>,
}

impl Credential {
    pub fn has_certificate_of(&self, other: &Self) -> bool {
        self.certificate.as_ref().map(|it| &it.cert)
            == other.certificate.as_ref().map(|it| &it.cert)
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.authorization == other.authorization && self.has_certificate_of(other)
    }
}

pub(super) struct Login {
    method: Arc<AuthMethod>,
    /// The latest attempt, whose outcome all who wait for it share, and the last one to succeed.
    latest: Mutex<Option<(Attempt, Option<Arc<Credential>>)>>,
}

impl Login {
    pub fn of(profile: &Profile, server: &Server) -> Result<Arc<Self>> {
        let mut user = profile.user.clone();
        if let Some((name, password)) = server.login.clone() {
            (user.username, user.password) = (Some(name), Some(password.into()));
        }
        if !server.takes_credentials() {
            user = AuthInfo::default();
        }

        let tells_cluster = user.exec.as_ref().is_some_and(|exec| exec.provide_cluster_info);
        let cluster = tells_cluster.then(|| plugin::cluster_info(&profile.cluster, server));
        let settings = json!([user, profile.user_origin, cluster]);

        let mut logins = lock(&LOGINS);
        if let Some((_, login)) = logins.iter().find(|(known, _)| *known == settings) {
            return Ok(Arc::clone(login));
        }
        let method = Arc::new(AuthMethod::choose(user, profile, cluster)?);
        let login = Arc::new(Self { method, latest: Mutex::default() });
        logins.push((settings, Arc::clone(&login)));
        Ok(login)
    }

    pub async fn credential(&self) -> Outcome {
        let now = Timestamp::now();
        self.attempt(|held| held.expires.is_some_and(|expiry| expiry <= now)).await
    }

    /// What to use now that the server has answered 401 to `refused`. It may be no different.
    pub async fn instead_of(&self, refused: &Arc<Credential>) -> Outcome {
        self.attempt(|held| Arc::ptr_eq(held, refused)).await
    }

    fn attempt(&self, is_stale: impl Fn(&Arc<Credential>) -> bool) -> Attempt {
        let mut latest = lock(&self.latest);
        let previous = match &*latest {
            None => None,
            Some((attempt, previous)) => match attempt.peek() {
                Some(Ok(held)) if is_stale(held) => Some(Arc::clone(held)),
                Some(Err(_)) => previous.clone(),
                Some(Ok(_)) | None => return attempt.clone(),
            },
        };

        // A task of its own, so that one request's deadline does not break a login off half way.
        let (method, held) = (Arc::clone(&self.method), previous.clone());
        let task = tokio::spawn(async move {
            method.obtain(held.as_deref()).await.map(Arc::new).map_err(Arc::new)
        });
        let broken_off = |cause| Err(Arc::new(LoginError::Aborted(cause)));
        let attempt = task.map(move |ended| ended.unwrap_or_else(broken_off)).boxed().shared();
        *latest = Some((attempt.clone(), previous));
        attempt
    }
}

enum AuthMethod {
    /// The kubeconfig and the files that it names.
    Static(AuthInfo),
    Plugin(Plugin),
    /// The user may have a client certificate as well.
    Oidc(AuthInfo, Oidc),
}

impl AuthMethod {
    /// By kubectl's precedence: what is written down comes before what must be asked for.
    fn choose(user: AuthInfo, profile: &Profile, cluster: Option<Value>) -> Result<Self> {
        let has_secret =
            user.token.is_some() || user.token_file.is_some() || user.username.is_some();
        let has_certificate =
            user.client_certificate.is_some() || user.client_certificate_data.is_some();
        match (user.auth_provider.clone(), user.exec.clone()) {
            _ if has_secret => Ok(Self::Static(user)),
            (Some(provider), _) if provider.name == "oidc" => {
                Ok(Self::Oidc(user, Oidc::new(provider.config, profile.user_origin.clone())))
            }
            (Some(provider), _) => Err(LoginError::UnknownProvider(provider.name)),
            (None, Some(exec)) if !has_certificate => Plugin::new(exec, cluster).map(Self::Plugin),
            (None, _) => Ok(Self::Static(user)),
        }
    }

    async fn obtain(&self, previous: Option<&Credential>) -> Result<Credential> {
        match self {
            Self::Static(user) => {
                // A file may be gone or half written at the moment that it is read again.
                let credential = from_kubeconfig(user).or_else(|why| previous.cloned().ok_or(why));
                let has_files = user.token_file.is_some() || user.client_certificate.is_some();
                let expires = has_files.then(|| Timestamp::now() + REREAD);
                Ok(Credential { expires, ..credential? })
            }
            Self::Plugin(plugin) => plugin.run().await,
            Self::Oidc(user, oidc) => {
                let certificate = certificate(user)?;
                Ok(Credential { certificate, ..oidc.credential().await? })
            }
        }
    }
}

fn from_kubeconfig(user: &AuthInfo) -> Result<Credential, SettingError> {
    let inline = user.token.as_ref().map(|token| bearer(token.expose_secret()));
    let password = user.password.as_ref().map_or("", ExposeSecret::expose_secret);
    let authorization = match (user.token_file.as_deref().map(token_in), inline) {
        (Some(Err(_)) | None, Some(inline)) => Some(inline),
        (Some(from_file), _) => Some(from_file),
        (None, None) => user.username.as_ref().map(|name| basic(name, password)),
    };
    Ok(Credential {
        authorization: authorization.transpose()?,
        certificate: certificate(user)?,
        expires: None,
    })
}

fn token_in(file: &str) -> Result<HeaderValue, SettingError> {
    let bytes = server::read("tokenFile", file)?;
    match String::from_utf8_lossy(&bytes).trim() {
        "" => Err(SettingError::EmptyTokenFile(file.into())),
        token => bearer(token),
    }
}

fn certificate(user: &AuthInfo) -> Result<Option<Arc<CertifiedKey>>, SettingError> {
    let (data, file) = (&user.client_certificate_data, &user.client_certificate);
    let certificate = server::content("client-certificate", data.as_deref(), file.as_deref())?;
    let Some(certificate) = certificate else { return Ok(None) };

    let data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let key = server::content("client-key", data, user.client_key.as_deref())?;
    let key = key.ok_or(SettingError::NoKey)?;
    Ok(Some(Arc::new(tls::identity(&certificate, &key)?)))
}

fn bearer(token: &str) -> Result<HeaderValue, SettingError> {
    header(format!("Bearer {}", token.trim()))
}

pub(super) fn basic(name: &str, password: &str) -> Result<HeaderValue, SettingError> {
    header(format!("Basic {}", STANDARD.encode(format!("{name}:{password}"))))
}

fn header(text: String) -> Result<HeaderValue, SettingError> {
    let mut value = HeaderValue::try_from(text).map_err(|_| SettingError::ControlCharacter)?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn authorization(credential: &Credential) -> &str {
        credential.authorization.as_ref().unwrap().to_str().unwrap()
    }

    #[test]
    fn a_token_file_comes_before_a_token_and_that_before_a_password() {
        let folder = tempfile::tempdir().unwrap();
        let (file, absent) = (folder.path().join("token"), folder.path().join("absent"));
        std::fs::write(&file, " filed\r\n").unwrap();
        for (user, expected) in [
            (json!({"tokenFile": file, "token": "inline"}), "Bearer filed"),
            (json!({"tokenFile": absent, "token": "inline"}), "Bearer inline"),
            (json!({"token": "inline\n", "username": "me"}), "Bearer inline"),
            (json!({"username": "me", "password": "pw"}), "Basic bWU6cHc="),
            (json!({"username": "me"}), "Basic bWU6"),
        ] {
            let credential = from_kubeconfig(&serde_json::from_value(user).unwrap()).unwrap();
            assert_eq!(authorization(&credential), expected);
        }
    }

    #[tokio::test]
    async fn a_token_file_is_read_again_when_it_is_due_and_may_be_gone_by_then() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "first").unwrap();
        let user = serde_json::from_value(json!({"tokenFile": file.path()})).unwrap();
        let login = Login { method: Arc::new(AuthMethod::Static(user)), latest: Mutex::default() };
        let first = login.credential().await.unwrap();
        assert!(first.expires.is_some_and(|due| due <= Timestamp::now() + REREAD));

        std::fs::write(&file, "second").unwrap();
        assert_eq!(authorization(&login.credential().await.unwrap()), "Bearer first");
        let second = login.instead_of(&first).await.unwrap();
        assert_eq!(authorization(&second), "Bearer second");

        drop(file);
        assert_eq!(authorization(&login.instead_of(&second).await.unwrap()), "Bearer second");
    }
}
