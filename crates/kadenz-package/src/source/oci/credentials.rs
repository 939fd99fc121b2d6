//! Logins from Docker's `config.json` and the credential helpers that it names.

use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use kadenz_render::Problem;
use serde_json::Value;

use crate::Error;
use crate::error::shown;
use crate::source::plain::text;
use crate::source::program::{self, Limits};
use crate::source::tree;

/// The name under which Docker keeps the login of Docker Hub.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

/// Where logins are looked for.
#[derive(Clone, Debug, Default)]
pub(super) struct Store {
    /// The folder that holds `config.json`.
    pub folder: Option<PathBuf>,
    /// Where helpers are looked for, in place of PATH.
    pub helpers: Option<PathBuf>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Login {
    /// `user:password` in base64.
    Basic(String),
    /// An OAuth refresh token.
    Identity(String),
}

impl Store {
    /// `DOCKER_CONFIG`, or else `~/.docker`.
    pub(super) fn of_user() -> Self {
        let chosen = std::env::var_os("DOCKER_CONFIG")
            .filter(|folder| !folder.is_empty())
            .map(PathBuf::from);
        Self {
            folder: chosen.or_else(|| Some(std::env::home_dir()?.join(".docker"))),
            helpers: None,
        }
    }

    /// The login for `host`, if there is one.
    pub(super) fn login(&self, host: &str) -> Result<Option<Login>, Error> {
        let Some(path) = self
            .folder
            .as_ref()
            .map(|folder| folder.join("config.json"))
            .filter(|path| path.exists())
        else {
            return Ok(None);
        };
        let config = tree::document(&tree::read_one(&path)?, &shown(&path))?;
        let server =
            if matches!(host, "docker.io" | "registry-1.docker.io") { DOCKER_HUB } else { host };
        let entry = |section: &str| {
            let mut entries = config.get(section)?.as_object()?.iter();
            entries.find(|(key, _)| host_of(key) == host_of(server)).map(|(_, entry)| entry)
        };
        let helper = entry("credHelpers").or(config.get("credsStore")).and_then(Value::as_str);
        match helper.filter(|helper| !helper.is_empty()) {
            Some(helper) => self
                .ask(helper, server)
                .map_err(|problem| Error::failed(problem.in_file(shown(&path)))),
            None => Ok(entry("auths").and_then(stored)),
        }
    }

    fn ask(&self, helper: &str, server: &str) -> Result<Option<Login>, Problem> {
        let name = format!("docker-credential-{helper}");
        let fault = |cause: String| {
            Problem::new(format!("the credential helper {name} {cause}"))
                .hint("repair the helper, or set DOCKER_CONFIG to a folder without it")
        };
        let mut command = Command::new(self.helpers.clone().unwrap_or_default().join(&name));
        let finished = program::run(command.arg("get"), server.into(), Limits::default());
        let finished = finished.map_err(|cause| fault(cause.to_string()))?;
        if !finished.success {
            let has_none = finished.stdout.contains("credentials not found");
            return if has_none { Ok(None) } else { Err(fault(format!("failed for {server}"))) };
        }
        let answer: Value = serde_json::from_str(&finished.stdout)
            .map_err(|_| fault("did not answer in JSON".into()))?;
        Ok(match (text(&answer, "/Username"), text(&answer, "/Secret")) {
            ("<token>", token) => Some(Login::Identity(token.into())),
            (user, password) => basic(user, password),
        })
    }
}

/// Docker accepts keys such as `https://registry.example/v2/`.
fn host_of(key: &str) -> &str {
    let address = key.split_once("://").map_or(key, |(_, address)| address);
    address.split('/').next().unwrap_or(address)
}

fn stored(entry: &Value) -> Option<Login> {
    match (text(entry, "/identitytoken"), text(entry, "/auth")) {
        ("", "") => basic(text(entry, "/username"), text(entry, "/password")),
        ("", encoded) => Some(Login::Basic(encoded.trim().into())),
        (token, _) => Some(Login::Identity(token.into())),
    }
}

fn basic(user: &str, password: &str) -> Option<Login> {
    (!password.is_empty())
        .then(|| Login::Basic(BASE64_STANDARD.encode(format!("{user}:{password}"))))
}
