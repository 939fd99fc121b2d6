//! Finding, merging and writing kubeconfig files as kubectl does.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use kube::config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use serde_saphyr::DuplicateKeyPolicy;

use super::ConnectOptions;
use super::error::{ConfigError, ConnectError, Unconfigured};

/// The fields of a cluster or a user that name a file.
const PATHS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// One context, with the cluster and the user that it names.
#[derive(Clone)]
pub(super) struct Profile {
    pub context: String,
    pub namespace: String,
    pub cluster: Cluster,
    pub user: AuthInfo,
    /// Absent for a pod's service account, and for a context with no user.
    pub user_origin: Option<Origin>,
    /// The kubeconfig's files, for messages. Absent in a pod.
    pub files: Option<String>,
}

/// Where a user is written down.
#[derive(Clone, Serialize)]
pub(super) struct Origin {
    pub file: PathBuf,
    pub name: String,
}

pub(super) fn load(options: &ConnectOptions) -> Result<Profile, ConnectError> {
    let paths = options.kubeconfig.clone().map_or_else(default_paths, |path| vec![path]);
    let mut profile = match from_files(&paths, options.context.as_deref()) {
        Err(unset @ ConnectError::NotConfigured(_)) if options.context.is_none() => {
            in_cluster().ok_or(unset)?
        }
        profile => profile?,
    };

    if let Some(namespace) = &options.namespace {
        profile.namespace.clone_from(namespace);
    } else if profile.namespace.is_empty() {
        profile.namespace = "default".into();
    }
    Ok(profile)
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

fn in_cluster() -> Option<Profile> {
    let config = kube::Config::incluster().ok()?;
    let cluster = Cluster {
        server: Some(config.cluster_url.to_string()),
        certificate_authority: config.root_cert_file.map(|file| file.display().to_string()),
        ..Cluster::default()
    };
    Some(Profile {
        context: "in-cluster".into(),
        namespace: config.default_namespace.trim().into(),
        cluster,
        user: config.auth_info,
        user_origin: None,
        files: None,
    })
}

fn from_files(paths: &[PathBuf], context: Option<&str>) -> Result<Profile, ConnectError> {
    if paths.is_empty() {
        return Err(ConnectError::NotConfigured(match std::env::var("KUBECONFIG") {
            Ok(list) if !list.is_empty() => Unconfigured::MissingFiles(list),
            _ => Unconfigured::NoFile,
        }));
    }

    let (merged, mut user_files) = merge(paths)?;
    let shown: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    let files = shown.join(":");

    let Some(name) = context.map(String::from).or(merged.current_context) else {
        return Err(ConnectError::NotConfigured(Unconfigured::NoCurrentContext(files)));
    };
    let Some(chosen) = merged.contexts.iter().find(|context| context.name == name) else {
        let known = merged.contexts.into_iter().map(|context| context.name).collect();
        return Err(ConnectError::UnknownContext { name, known });
    };
    let chosen = chosen.context.clone().unwrap_or_default();
    let Some(cluster) = merged.clusters.into_iter().find(|it| it.name == chosen.cluster) else {
        let source = ConfigError::UnknownCluster { context: name, cluster: chosen.cluster };
        return Err(ConnectError::Kubeconfig { path: files, source });
    };

    let user_name = chosen.user.unwrap_or_default();
    let user = merged.auth_infos.into_iter().find(|it| it.name == user_name);
    Ok(Profile {
        context: name,
        namespace: chosen.namespace.unwrap_or_default(),
        cluster: without_blanks(cluster.cluster.unwrap_or_default()),
        user: without_blanks(user.and_then(|it| it.auth_info).unwrap_or_default()),
        user_origin: user_files.remove(&user_name).map(|file| Origin { file, name: user_name }),
        files: Some(files),
    })
}

/// The first file to set something wins. Also says which file each user comes from.
fn merge(paths: &[PathBuf]) -> Result<(Kubeconfig, BTreeMap<String, PathBuf>), ConnectError> {
    let (mut merged, mut user_files) = (Kubeconfig::default(), BTreeMap::new());
    for path in paths {
        // Files that a kubeconfig names are relative to it, and must be found from any folder.
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.clone());
        let next = read(&absolute).and_then(|mut file| {
            file.current_context.take_if(|name| name.is_empty());
            file.kind.take_if(|kind| kind.is_empty());
            file.api_version.take_if(|version| version.is_empty());
            for user in &file.auth_infos {
                user_files.entry(user.name.clone()).or_insert_with(|| absolute.clone());
            }
            merged.merge(file)
        });
        merged = next.map_err(|error| ConnectError::Kubeconfig {
            path: path.display().to_string(),
            source: error.into(),
        })?;
    }
    Ok((merged, user_files))
}

/// One file, with its relative paths made to start at its folder.
pub(super) fn read(path: &Path) -> Result<Kubeconfig, KubeconfigError> {
    Kubeconfig::read_from(path).or_else(|error| {
        // A pipe cannot be read again.
        let text = path.is_file().then(|| std::fs::read_to_string(path).ok()).flatten();
        text.and_then(|text| leniently(&text, path.parent())).ok_or(error)
    })
}

/// The text of one file, with its paths as they are written.
pub(super) fn parse(text: &str) -> Result<Kubeconfig, KubeconfigError> {
    Kubeconfig::from_yaml(text).or_else(|error| leniently(text, None).ok_or(error))
}

/// Reads what kubectl takes and kube does not: a key that is set twice, and any field left empty.
/// One such entry would otherwise bar every context of the file.
fn leniently(text: &str, folder: Option<&Path>) -> Option<Kubeconfig> {
    fn drop_empty(value: &mut Value) {
        match value {
            Value::Array(items) => {
                items.retain(|item| !item.is_null());
                items.iter_mut().for_each(drop_empty);
            }
            Value::Object(fields) => {
                fields.retain(|name, value| {
                    !(value.is_null() || name == "interactiveMode" && value == "")
                });
                if let Some(Value::Array(extensions)) = fields.get_mut("extensions") {
                    extensions.retain(|it| !it["extension"].is_null());
                }
                if let Some(Value::Object(context)) = fields.get_mut("context") {
                    context.entry("cluster").or_insert("".into());
                }
                let own = fields.iter_mut().filter(|(name, _)| *name != "extension");
                own.for_each(|(_, value)| drop_empty(value));
            }
            _ => {}
        }
    }

    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    let mut file: Value = serde_saphyr::from_str_with_options(text, options).ok()?;
    drop_empty(&mut file);

    for (list, entry) in [("clusters", "cluster"), ("users", "user")] {
        for named in file.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            for field in PATHS.into_iter().chain(["exec/command"]) {
                // A bare command is looked for on `PATH`.
                if let Some(Value::String(path)) = named.pointer_mut(&format!("/{entry}/{field}"))
                    && let Some(folder) = folder
                    && (PATHS.contains(&field) || path.contains('/'))
                {
                    *path = folder.join(&*path).display().to_string();
                }
            }
        }
    }
    serde_json::from_value(file).ok()
}

/// To kubectl an empty field is an absent one.
fn without_blanks<T: Serialize + DeserializeOwned>(entry: T) -> T {
    let mut fields = json!(entry);
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|name, value| match value.as_str() {
            // kube has resolved an empty path to the kubeconfig's folder.
            Some(path) if PATHS.contains(&name.as_str()) => !path.ends_with('/'),
            text => text != Some(""),
        });
    }
    serde_json::from_value(fields).unwrap_or(entry)
}

/// Writes a kubeconfig with this one context.
pub(super) fn write(profile: &Profile, path: &Path) -> io::Result<()> {
    let context = json!({"cluster": "kadenz", "user": "kadenz", "namespace": profile.namespace});
    let document = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "kadenz",
        "clusters": [{"name": "kadenz", "cluster": profile.cluster}],
        "users": [{"name": "kadenz", "user": profile.user}],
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

    fn profile_of(files: &[&str]) -> Result<Profile, ConnectError> {
        let folder = tempfile::tempdir().unwrap();
        let write = |(number, text)| {
            let path = folder.path().join(format!("config{number}"));
            std::fs::write(&path, text).unwrap();
            path
        };
        from_files(&files.iter().enumerate().map(write).collect::<Vec<_>>(), None)
    }

    #[test]
    fn the_first_file_to_set_something_wins_and_an_empty_context_sets_nothing() {
        let first = "current-context: ''\nclusters: [{name: c, cluster: {server: first}}]";
        let second = "current-context: b\nclusters: [{name: c, cluster: {server: second}}]\n\
                      contexts: [{name: b, context: {cluster: c, user: u}}]\n\
                      users: [{name: u, user: {token: t}}]";
        let profile = profile_of(&[first, "", second]).unwrap();
        assert_eq!(
            (profile.context.as_str(), profile.cluster.server.unwrap()),
            ("b", "first".into())
        );
        assert!(profile.user_origin.unwrap().file.ends_with("config2"));
    }

    #[test]
    fn empty_fields_are_absent() {
        let text = "current-context: a\ncontexts: [{name: a, context: {cluster: c, user: u}}]\n\
                    clusters: [{name: c, cluster: {server: 'https://a/', certificate-authority: '', proxy-url: ''}}]\n\
                    users: [{name: u, user: {token: '', tokenFile: '', as: '', client-key-data: ''}}]";
        let profile = profile_of(&[text]).unwrap();
        assert_eq!(json!([profile.cluster, profile.user]), json!([{"server": "https://a/"}, {}]));
    }

    #[test]
    fn nulls_and_repeated_keys_are_read_as_by_kubectl() {
        let text = "current-context: z\ncurrent-context: a
contexts: [{name: a, context: {cluster: c, user: u}}, {name: b, context: {user: u}}]
clusters: [{name: c, cluster: {server: s, certificate-authority: ca.crt, extensions: [{name: e}]}}]
users:
- {name: v, user: {auth-provider: {name: oidc, config: null}}}
- name: u
  user:
    tokenFile: ''
    exec: {command: bin/p, interactiveMode: '', provideClusterInfo: null, env: [{name: A, value: null}]}";
        let Profile { cluster, user, user_origin, .. } = profile_of(&[text]).unwrap();
        let beside = |name| user_origin.as_ref().map(|it| it.file.with_file_name(name));
        assert_eq!(cluster.certificate_authority.map(PathBuf::from), beside("ca.crt"));
        assert_eq!(user.exec.unwrap().command.map(PathBuf::from), beside("bin/p"));
        assert_eq!(user.token_file, None);
    }

    #[test]
    fn a_broken_file_is_named_and_not_quoted() {
        let error = profile_of(&["users:\n- name: u\n  user: {token: s3cret\n"]).err().unwrap();
        let message = error.to_string();
        assert!(message.contains("config0: line") && !message.contains("s3cret"), "{message}");
    }
}
