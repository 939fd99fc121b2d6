//! Finding, merging and writing kubeconfig files as kubectl does.

use std::io::{self, Write};
use std::net::IpAddr;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::Config;
use kube::config::{Kubeconfig, KubeconfigError};
use serde_json::json;

use super::{ConnectError, Target};

/// The name of the chosen context, and its settings.
pub(super) fn load(target: &Target) -> Result<(String, Config), ConnectError> {
    let paths = target.kubeconfig.clone().map_or_else(default_paths, |path| vec![path]);
    let (context, mut config) = if paths.is_empty() {
        in_cluster(target)?
    } else {
        from_files(&paths, target.context.as_deref())?
    };
    if let Some(namespace) = &target.namespace {
        config.default_namespace.clone_from(namespace);
    } else if config.default_namespace.is_empty() {
        config.default_namespace = "default".into();
    }
    Ok((context, config))
}

/// The files of `KUBECONFIG`, or else `~/.kube/config`, that exist.
fn default_paths() -> Vec<PathBuf> {
    let mut paths: Vec<_> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    paths.retain(|path| path.try_exists().unwrap_or(true));
    paths
}

fn in_cluster(target: &Target) -> Result<(String, Config), ConnectError> {
    let config = target.context.is_none().then(Config::incluster).and_then(Result::ok);
    config.map(|config| ("in-cluster".into(), config)).ok_or_else(|| {
        ConnectError::NotConfigured(match std::env::var("KUBECONFIG") {
            Ok(list) if !list.is_empty() => format!("KUBECONFIG is {list}, which does not exist"),
            _ => "KUBECONFIG is not set, and there is no ~/.kube/config".into(),
        })
    })
}

fn from_files(paths: &[PathBuf], context: Option<&str>) -> Result<(String, Config), ConnectError> {
    let mut merged = Kubeconfig::default();
    for path in paths {
        // Files that a kubeconfig names are relative to it, and must be found from any folder.
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.clone());
        let next = Kubeconfig::read_from(absolute).and_then(|mut file| {
            file.current_context.take_if(|name| name.is_empty());
            merged.merge(file)
        });
        merged = next.map_err(|error| unusable(path.display().to_string(), &error))?;
    }
    let shown: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    let shown = shown.join(":");
    let Some(name) = context.map(String::from).or(merged.current_context.take()) else {
        return Err(ConnectError::NotConfigured(format!("{shown} has no current context")));
    };
    let Some(chosen) = merged.contexts.iter().find(|context| context.name == name) else {
        let known = merged.contexts.into_iter().map(|context| context.name).collect();
        return Err(ConnectError::UnknownContext { name, known });
    };
    let cluster = chosen.context.as_ref().and_then(|context| {
        merged.clusters.iter().find(|named| named.name == context.cluster)?.cluster.as_ref()
    });
    let own_proxy = cluster.and_then(|it| it.proxy_url.as_ref()).is_some_and(|url| !url.is_empty());
    merged.current_context = Some(name.clone());
    let mut config = Config::try_from(merged).map_err(|error| unusable(shown, &error))?;
    if !own_proxy && is_loopback(&config.cluster_url) {
        config.proxy_url = None;
    }
    Ok((name, config))
}

fn unusable(path: String, error: &KubeconfigError) -> ConnectError {
    let cause = match error {
        KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
        // The parser's message quotes the file, which holds credentials.
        KubeconfigError::Parse(cause) => match cause.location() {
            Some(place) => format!("line {} is not valid there", place.line()),
            None => "it is not a kubeconfig".into(),
        },
        other => other.to_string(),
    };
    ConnectError::Kubeconfig { path, cause }
}

/// kubectl never sends loopback traffic to the proxy of `HTTPS_PROXY`.
fn is_loopback(server: &http::Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

pub(super) fn write(config: &Config, path: &Path) -> io::Result<()> {
    let pem = |der: &Vec<u8>| {
        let body = STANDARD.encode(der);
        format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n")
    };
    let authority = config.root_cert.as_ref().map(|all| all.iter().map(pem).collect::<String>());
    let cluster = json!({
        "server": config.cluster_url.to_string().trim_end_matches('/'),
        "certificate-authority-data": authority.map(|bundle| STANDARD.encode(bundle)),
        "insecure-skip-tls-verify": config.accept_invalid_certs,
        "tls-server-name": config.tls_server_name,
        "proxy-url": config.proxy_url.as_ref().map(ToString::to_string),
    });
    let context =
        json!({"cluster": "kadenz", "user": "kadenz", "namespace": config.default_namespace});
    let document = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "kadenz",
        "clusters": [{"name": "kadenz", "cluster": cluster}],
        "users": [{"name": "kadenz", "user": config.auth_info}],
        "contexts": [{"name": "kadenz", "context": context}],
    });
    let mut options = std::fs::File::options();
    let mut file = options.write(true).create(true).truncate(true).mode(0o600).open(path)?;
    file.set_permissions(std::fs::Permissions::from_mode(0o600))?;
    file.write_all(format!("{document:#}\n").as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_file_to_set_something_wins_and_an_empty_context_sets_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let cluster = |port| {
            format!("clusters: [{{name: c, cluster: {{server: 'http://127.0.0.1:{port}'}}}}]")
        };
        let paths = ["first", "second"].map(|name| folder.path().join(name));
        std::fs::write(&paths[0], format!("current-context: ''\n{}", cluster(1))).unwrap();
        let contexts = "current-context: b\ncontexts: [{name: b, context: {cluster: c}}]";
        std::fs::write(&paths[1], format!("{contexts}\n{}", cluster(2))).unwrap();
        let (context, config) = from_files(&paths, None).unwrap();
        assert_eq!((context.as_str(), config.cluster_url.port_u16()), ("b", Some(1)));
    }

    #[test]
    fn a_broken_file_is_named_and_not_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config");
        std::fs::write(&path, "users:\n- name: u\n  user: {token: s3cret\n").unwrap();
        let message = from_files(&[path], None).unwrap_err().to_string();
        assert!(message.contains("config: line") && !message.contains("s3cret"), "{message}");
    }
}
