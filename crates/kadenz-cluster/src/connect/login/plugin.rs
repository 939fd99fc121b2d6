//! Runs a kubeconfig's `exec` plugin, by the protocol of `client.authentication.k8s.io`.

use std::io::{ErrorKind, IsTerminal};
use std::process::Stdio;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use kube::config::{Cluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{Credential, Result, bearer};
use crate::connect::error::{LoginError, PluginError, SettingError};
use crate::connect::server::Server;
use crate::connect::tls;

/// The extension of a cluster that is meant for its plugin.
const EXTENSION: &str = "client.authentication.k8s.io/exec";

pub(super) struct Plugin {
    command: String,
    api_version: String,
    config: ExecConfig,
    /// For a plugin with `provideClusterInfo`.
    cluster: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecCredential {
    api_version: Option<String>,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

impl Plugin {
    pub fn new(config: ExecConfig, cluster: Option<Value>) -> Result<Self> {
        let required = |field, value: &Option<String>| {
            value.clone().filter(|value| !value.is_empty()).ok_or(SettingError::ExecLacks(field))
        };
        let command = required("command", &config.command)?;
        let api_version = required("apiVersion", &config.api_version)?;
        Ok(Self { command, api_version, config, cluster })
    }

    pub async fn run(&self) -> Result<Credential> {
        let interactive = match (&self.config.interactive_mode, std::io::stdin().is_terminal()) {
            (Some(ExecInteractiveMode::Never), _) => false,
            (Some(ExecInteractiveMode::Always), false) => {
                return Err(self.error(PluginError::NoTerminal));
            }
            (_, has_terminal) => has_terminal,
        };

        let child = self.process(interactive).spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => LoginError::PluginMissing {
                command: self.command.clone(),
                install_hint: self.config.install_hint.clone().filter(|hint| !hint.is_empty()),
            },
            _ => self.error(PluginError::Spawn(error)),
        })?;
        let output = child.wait_with_output().await;
        let output = output.map_err(|error| self.error(PluginError::Read(error)))?;
        if !output.status.success() {
            return Err(self.error(PluginError::Failed(output.status)));
        }
        parse(&output.stdout, &self.api_version).map_err(|cause| self.error(cause))
    }

    fn process(&self, interactive: bool) -> Command {
        let mut spec = json!({"interactive": interactive});
        if let Some(cluster) = &self.cluster {
            spec["cluster"] = cluster.clone();
        }
        let info = json!({"apiVersion": self.api_version, "kind": "ExecCredential", "spec": spec});
        let variables = self.config.env.iter().flatten().filter_map(|variable| {
            Some((variable.get("name")?, variable.get("value").map_or("", String::as_str)))
        });

        let mut command = Command::new(&self.command);
        command.args(self.config.args.iter().flatten());
        command.envs(variables).env("KUBERNETES_EXEC_INFO", info.to_string());
        // Standard error stays the user's: that is where a plugin asks them to visit a page.
        command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() });
        command.stdout(Stdio::piped()).kill_on_drop(true);
        command
    }

    /// Names the program alone, since its arguments and variables may hold secrets.
    fn error(&self, source: PluginError) -> LoginError {
        LoginError::Plugin { command: self.command.clone(), source }
    }
}

/// The `spec.cluster` that a plugin is told.
pub(super) fn cluster_info(cluster: &Cluster, server: &Server) -> Value {
    let extension = cluster.extensions.iter().flatten().find(|it| it.name == EXTENSION);
    let mut info = json!({
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": server.authority.as_ref().map(|pem| STANDARD.encode(pem)),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
        "config": extension.map(|it| &it.extension),
    });
    if let Some(fields) = info.as_object_mut() {
        fields.retain(|_, value| !matches!(value, Value::Null | Value::Bool(false)));
    }
    info
}

/// An error quotes nothing of the output.
fn parse(output: &[u8], api_version: &str) -> Result<Credential, PluginError> {
    let answer: ExecCredential =
        serde_saphyr::from_slice(output).map_err(|_| PluginError::Unparsable)?;
    if answer.api_version.is_some_and(|stated| stated != api_version) {
        return Err(PluginError::ApiVersion(api_version.into()));
    }

    let status = answer.status.unwrap_or_default();
    let given = |field: Option<String>| field.filter(|text| !text.is_empty());
    let token = given(status.token).map(|token| bearer(&token));
    let certificate = match (given(status.client_certificate_data), given(status.client_key_data)) {
        (Some(certificate), Some(key)) => {
            Some(tls::identity(certificate.as_bytes(), key.as_bytes())?)
        }
        (None, None) if token.is_some() => None,
        (None, None) => return Err(PluginError::NoCredential),
        _ => return Err(PluginError::HalfCertificate),
    };
    Ok(Credential {
        authorization: token.transpose()?,
        certificate: certificate.map(Arc::new),
        expires: status.expiration_timestamp,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_answer_is_explained_and_not_quoted() {
        for (output, cause) in [
            ("s3cret", "did not print"),
            (
                r#"{"status": {"token": "s3cret", "expirationTimestamp": "s3cret"}}"#,
                "did not print",
            ),
            (r#"{"apiVersion": "v2", "status": {"token": "s3cret"}}"#, "did not answer in v1"),
            (r#"{"apiVersion": "v1"}"#, "neither"),
            (r#"{"status": {"token": "s3cret\u0000"}}"#, "control character"),
            (r#"{"status": {"clientKeyData": "s3cret"}}"#, "only one"),
            (r#"{"status": {"clientCertificateData": "x", "clientKeyData": "s3cret"}}"#, "not PEM"),
        ] {
            let message = parse(output.as_bytes(), "v1").err().unwrap().to_string();
            assert!(message.contains(cause) && !message.contains("s3cret"), "{output}: {message}");
        }
    }

    #[test]
    fn an_answer_may_be_indented_json_or_yaml() {
        for output in [
            "{\n\t\"status\": {\n\t\t\"token\": \"t\",\n\t\t\"expirationTimestamp\": \"2030-01-01T01:00:00+01:00\"\n\t}\n}\n",
            "status:\n  token: t\n  expirationTimestamp: 2030-01-01T00:00:00Z\n  clientKeyData: null\n",
        ] {
            let credential = parse(output.as_bytes(), "v1").unwrap();
            assert_eq!(credential.authorization.unwrap(), "Bearer t");
            assert_eq!(credential.expires, "2030-01-01T00:00:00Z".parse().ok());
        }
    }
}
