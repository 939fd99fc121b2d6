//! Logins from files in the format of Docker's `config.json`, and the helpers that they name.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, io, thread};

use docker_credential::{CredentialRetrievalError, DockerCredential};
use serde_json::{Value, json};

use crate::{Cause, Error, Login, LoginError};

/// The name under which Docker and Helm keep the login of Docker Hub.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";
/// How long a credential helper may take. It may be waiting for the user to unlock a keychain.
const HELPER_TIMEOUT: Duration = Duration::from_secs(120);

/// The login for `host` in the first of `files` that has one.
pub(super) fn find(files: &[PathBuf], host: &str) -> Result<Option<DockerCredential>, Error> {
    for file in files {
        let fault = |why| Cause::NoLogin(why).at(file.display());
        let Some(config) = read(file).map_err(fault)? else { continue };
        if let Some(login) = for_host(&config, host).map_err(fault)? {
            return Ok(Some(login));
        }
    }
    Ok(None)
}

/// The password for `host` in someone else's `config.json`. No helper that it names is run.
pub fn login_in(config: &[u8], host: &str) -> Result<Option<Login>, LoginError> {
    let mut config: Value = serde_json::from_slice(config)?;
    drop_empty_fields(&mut config);
    Ok(match for_host(&json!({"auths": config.get("auths")}).to_string(), host)? {
        Some(DockerCredential::UsernamePassword(user, password)) => Some(Login { user, password }),
        Some(DockerCredential::IdentityToken(_)) | None => None,
    })
}

fn for_host(config: &str, host: &str) -> Result<Option<DockerCredential>, LoginError> {
    let is_hub = matches!(host, "docker.io" | "index.docker.io" | "registry-1.docker.io");
    let servers = is_hub.then_some(DOCKER_HUB).into_iter().chain([host]);
    servers.map(|it| look_up(config.into(), it.into())).find_map(Result::transpose).transpose()
}

fn read(file: &Path) -> Result<Option<String>, LoginError> {
    let bytes = match fs::read(file) {
        Err(why) if why.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes?,
    };
    if bytes.trim_ascii().is_empty() {
        return Ok(None);
    }
    let mut config = serde_json::from_slice(&bytes)?;
    drop_empty_fields(&mut config);
    Ok(Some(config.to_string()))
}

/// To Docker an empty `auth` or `credsStore` is an absent one, but not to `docker_credential`.
fn drop_empty_fields(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| field != "");
        fields.values_mut().for_each(drop_empty_fields);
    }
}

fn look_up(config: String, server: String) -> Result<Option<DockerCredential>, LoginError> {
    let (sender, receiver) = mpsc::channel();
    let ask = move || {
        sender.send(docker_credential::get_credential_from_reader(config.as_bytes(), &server))
    };
    thread::Builder::new().spawn(ask)?;

    let late = |_| LoginError::HelperTimedOut(HELPER_TIMEOUT);
    match receiver.recv_timeout(HELPER_TIMEOUT).map_err(late)? {
        Ok(DockerCredential::UsernamePassword(_, password)) if password.is_empty() => Ok(None),
        Ok(login) => Ok(Some(login)),
        Err(CredentialRetrievalError::NoCredentialConfigured) => Ok(None),
        // Docker's protocol for helpers has no other sign for this.
        Err(CredentialRetrievalError::HelperFailure { stdout, .. })
            if stdout.contains("credentials not found") =>
        {
            Ok(None)
        }
        Err(CredentialRetrievalError::HelperFailure { helper, .. }) => {
            Err(LoginError::HelperFailed(helper))
        }
        Err(CredentialRetrievalError::HelperCommunicationError) => Err(LoginError::HelperMissing),
        Err(other) => Err(LoginError::Unusable(other)),
    }
}
