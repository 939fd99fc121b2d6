//! The pod of a Pipe task, and the Secrets and ConfigMaps made from the files that it writes.

use base64::prelude::{BASE64_STANDARD, Engine};
use kadenz_api::{PipeEntry, TaskSite, names};
use serde_json::{Map, Value, json};

use super::{group_kind, items, put, set_annotation, take, text};

/// The container that keeps the pod alive while its files are read.
pub const WAITER: &str = "waiter";
/// The largest file that a Pipe keeps, in bytes.
pub const MAX_FILE: u64 = 1 << 20;

/// Why a Pipe task cannot run, or its file cannot be kept.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PipeError {
    #[error("a Pipe task needs at least one entry under `pipe`")]
    NoEntries,
    #[error("the template of a pipe pod must be a v1 Pod")]
    NotAPod,
    #[error("a pipe pod has no `containers`; do the work in an init container")]
    HasContainers,
    #[error("a pipe pod needs exactly one init container")]
    InitContainers,
    #[error("the restartPolicy of a pipe pod must be OnFailure, or absent")]
    RestartPolicy,
    #[error("a pipe pod needs exactly one emptyDir volume")]
    Volumes,
    #[error("the `kind` of a pipe entry must be Secret or ConfigMap")]
    ArtifactKind,
    #[error("pipe entry {number}: {cause}")]
    Entry {
        number: usize,
        #[source]
        cause: EntryError,
    },
    #[error("pipe key {0} gives the same name as an earlier key")]
    DuplicateKey(String),
    #[error("the init container of a pipe pod cannot be named {WAITER}")]
    ReservedName,
    #[error("the init container of a pipe pod must mount volume {0}")]
    NotMounted(String),
    #[error("{file} is {bytes} bytes, and the limit is {MAX_FILE}")]
    TooLarge { file: String, bytes: usize },
    #[error("{file}: line {line} is not UTF-8")]
    NotText { file: String, line: usize },
    #[error("{file}: line {line} is not KEY=VALUE")]
    NotAVariable { file: String, line: usize },
}

/// What is wrong with one entry under `pipe`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EntryError {
    #[error("set exactly one of `file` and `envFile`")]
    FileOrEnvFile,
    #[error("`kind` must be Secret or ConfigMap")]
    Kind,
    #[error("`key` must be letters, digits, '_' and '-', with a letter or digit")]
    Key,
    #[error("{file} is not under {mount}, where the emptyDir volume is mounted")]
    OutsideMount { file: String, mount: String },
    #[error("the name of {0} must be letters, digits, '_', '-' and '.'")]
    FileName(String),
}

/// The name of the pod, with the suffix `pipepod`, or of an artifact, with its key.
pub fn object_name(instance: &str, site: &TaskSite, suffix: &str) -> String {
    let reduce = |part: &str| part.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
    [instance, &site.plan, &site.phase, &site.step, &site.task, suffix].map(reduce).join(".")
}

/// The path, in the pod, of the entry's file.
pub fn file_of(entry: &PipeEntry) -> &str {
    if entry.file.is_empty() { &entry.env_file } else { &entry.file }
}

/// Checks the rendered pod and the entries, names the pod and adds the waiter.
pub fn pod(mut rendered: Value, name: &str, entries: &[PipeEntry]) -> Result<Value, PipeError> {
    let mount = shared_mount(&rendered)?.clone();
    if entries.is_empty() {
        return Err(PipeError::NoEntries);
    }
    for (index, entry) in entries.iter().enumerate() {
        check_entry(entry, text(&mount, "/mountPath"))
            .map_err(|cause| PipeError::Entry { number: index + 1, cause })?;
        let artifact = |key: &str| object_name("", &TaskSite::default(), key);
        if entries.iter().take(index).any(|other| artifact(&other.key) == artifact(&entry.key)) {
            return Err(PipeError::DuplicateKey(entry.key.clone()));
        }
    }

    let mut waiter = json!({
        "name": WAITER,
        "image": "busybox:stable",
        // A shell that is process 1 ignores SIGTERM unless it traps it, and only `wait` is
        // interrupted by a trap.
        "command": ["/bin/sh", "-c", "trap 'exit 0' TERM INT; while :; do sleep 3600 & wait $!; done"],
        "volumeMounts": [mount],
    });
    // The waiter must be able to read the files, and to pass the same admission policy.
    if let Some(context) = rendered.pointer("/spec/initContainers/0/securityContext") {
        put(&mut waiter, &["securityContext"], context.clone());
    }

    put(&mut rendered, &["spec", "containers"], json!([waiter]));
    put(&mut rendered, &["spec", "restartPolicy"], "OnFailure".into());
    put(&mut rendered, &["metadata", "name"], name.into());
    take(&mut rendered, &["metadata", "generateName"]);
    set_annotation(&mut rendered, names::annotation::PIPE_POD, "true");
    Ok(rendered)
}

fn shared_mount(pod: &Value) -> Result<&Value, PipeError> {
    if group_kind(pod) != ("", "Pod") {
        return Err(PipeError::NotAPod);
    }
    if !items(pod, "/spec/containers").is_empty() {
        return Err(PipeError::HasContainers);
    }
    let [init] = items(pod, "/spec/initContainers") else {
        return Err(PipeError::InitContainers);
    };
    if init["name"] == WAITER {
        return Err(PipeError::ReservedName);
    }
    if !matches!(text(pod, "/spec/restartPolicy"), "" | "OnFailure") {
        return Err(PipeError::RestartPolicy);
    }
    let mut shared = items(pod, "/spec/volumes").iter().filter(|one| one["emptyDir"].is_object());
    let (Some(volume), None) = (shared.next(), shared.next()) else {
        return Err(PipeError::Volumes);
    };
    let mut mounts = items(init, "/volumeMounts").iter();
    mounts
        .find(|mount| mount["name"] == volume["name"] && mount["mountPath"].is_string())
        .ok_or_else(|| PipeError::NotMounted(text(volume, "/name").into()))
}

fn check_entry(entry: &PipeEntry, mount: &str) -> Result<(), EntryError> {
    if entry.file.is_empty() == entry.env_file.is_empty() {
        return Err(EntryError::FileOrEnvFile);
    }
    if !matches!(entry.kind.as_str(), "Secret" | "ConfigMap") {
        return Err(EntryError::Kind);
    }
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if !entry.key.chars().all(allowed) || !entry.key.contains(|c: char| c.is_ascii_alphanumeric()) {
        return Err(EntryError::Key);
    }
    let file = file_of(entry);
    let (inner, outer) = (segments(file), segments(mount));
    if !file.starts_with('/') || inner.len() <= outer.len() || !inner.starts_with(&outer) {
        return Err(EntryError::OutsideMount { file: file.into(), mount: mount.into() });
    }
    if !entry.file.is_empty() && !is_data_key(base_name(file)) {
        return Err(EntryError::FileName(file.into()));
    }
    Ok(())
}

fn segments(path: &str) -> Vec<&str> {
    let mut kept = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(kept.pop()),
            name => kept.push(name),
        }
    }
    kept
}

fn base_name(path: &str) -> &str {
    segments(path).pop().unwrap_or_default()
}

fn is_data_key(key: &str) -> bool {
    (1..=253).contains(&key.len())
        && key != "."
        && !key.starts_with("..")
        && key.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.'))
}

/// The object that keeps a file's content. Errors never quote that content.
pub fn artifact(entry: &PipeEntry, name: &str, content: &[u8]) -> Result<Value, PipeError> {
    let file = file_of(entry);
    if content.len() as u64 > MAX_FILE {
        return Err(PipeError::TooLarge { file: file.into(), bytes: content.len() });
    }
    let mut object = json!({"apiVersion": "v1", "kind": entry.kind, "metadata": {"name": name}});
    let is_secret = match entry.kind.as_str() {
        "Secret" => true,
        "ConfigMap" => false,
        _ => return Err(PipeError::ArtifactKind),
    };
    if is_secret {
        put(&mut object, &["type"], "Opaque".into());
    }
    if entry.file.is_empty() {
        let encode =
            |value: &str| if is_secret { BASE64_STANDARD.encode(value) } else { value.into() };
        let variables = variables(file, content)?;
        let data: Map<_, _> =
            variables.into_iter().map(|(key, value)| (key.into(), encode(value).into())).collect();
        put(&mut object, &["data"], data.into());
    } else {
        let field = if is_secret { "data" } else { "binaryData" };
        put(&mut object, &[field, base_name(file)], BASE64_STANDARD.encode(content).into());
    }
    Ok(object)
}

fn variables<'a>(file: &str, content: &'a [u8]) -> Result<Vec<(&'a str, &'a str)>, PipeError> {
    let content = content.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(content);
    let mut found = Vec::new();
    for (number, line) in (1..).zip(content.split(|byte| *byte == b'\n')) {
        let line = str::from_utf8(line)
            .map_err(|_| PipeError::NotText { file: file.into(), line: number })?;
        let line = line.strip_suffix('\r').unwrap_or(line).trim_start();
        if !line.is_empty() && !line.starts_with('#') {
            let pair = line.split_once('=').filter(|(key, _)| is_data_key(key));
            found.push(
                pair.ok_or_else(|| PipeError::NotAVariable { file: file.into(), line: number })?,
            );
        }
    }
    Ok(found)
}
