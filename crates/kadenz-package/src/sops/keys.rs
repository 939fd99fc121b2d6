//! The age identities that open a file's data key, found where SOPS looks for them.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use age::armor::ArmoredReader;
use age::x25519::Identity;
use kadenz_object::Problem;
use kadenz_object::yaml::{self, Node};

use super::leaf::DataKey;
use crate::program::{self, Limits};
use crate::{HostEnv, files};

/// The file's age recipients, each with the data key as it was encrypted for them.
pub(super) fn recipients(metadata: &Node) -> &[Node] {
    // With several groups, each holds only a share of the key.
    let group = match metadata.get("key_groups").and_then(Node::as_list) {
        Some([only]) => only,
        _ => metadata,
    };
    group.get("age").and_then(Node::as_list).unwrap_or_default()
}

/// `None` if no age identity of the user's opens it.
pub(super) fn data_key(metadata: &Node, host: &HostEnv) -> Result<Option<DataKey>, Problem> {
    let sealed: Vec<_> = recipients(metadata).iter().map(|it| files::field(it, "enc")).collect();
    if sealed.is_empty() {
        return Ok(None);
    }

    let identities = host.keys.identities.get_or_init(|| of_user(host)).as_ref();
    let identities = identities.map_err(Problem::clone)?;
    let open = |sealed: &str| {
        let decryptor = age::Decryptor::new_buffered(ArmoredReader::new(sealed.as_bytes())).ok()?;
        let identities = identities.iter().map(|it| it as &dyn age::Identity);
        let mut key = Vec::new();
        decryptor.decrypt(identities).ok()?.read_to_end(&mut key).ok()?;
        Some(DataKey(key))
    };
    Ok(sealed.into_iter().find_map(open))
}

/// Lines that are no plain age identity, such as those of plugins, are left to the `sops` program.
fn of_user(host: &HostEnv) -> Result<Vec<Identity>, Problem> {
    let variables = host.variables();
    let variable = |name: &str| variables.get(name).filter(|value| !value.is_empty());

    let mut texts = Vec::from_iter(variable("SOPS_AGE_KEY").cloned());
    if let Some(path) = variable("SOPS_AGE_KEY_FILE") {
        texts.push(read(Path::new(path))?);
    }
    if let Some(command) = variable("SOPS_AGE_KEY_CMD") {
        texts.push(ask(command, host)?);
    }
    let usual = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    let in_home = || Some(Path::new(variable("HOME")?).join(usual));
    let folder = variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(in_home);
    if let Some(path) = folder.map(|it| it.join("sops/age/keys.txt")).filter(|it| it.exists()) {
        texts.push(read(&path)?);
    }

    Ok(identities_in(&texts))
}

pub(crate) fn identities_in(texts: &[String]) -> Vec<Identity> {
    let words = texts.iter().flat_map(|text| text.lines()).filter(|line| !line.starts_with('#'));
    words.flat_map(str::split_whitespace).filter_map(|word| word.parse().ok()).collect()
}

fn read(path: &Path) -> Result<String, Problem> {
    let bytes = files::read_one(path).map_err(|cause| {
        Problem::new(format!("it is encrypted, and the age keys cannot be had: {cause}"))
            .hint("set SOPS_AGE_KEY_FILE to the file of your age identity")
    })?;
    // A file that a passphrase protects is no text.
    Ok(yaml::decode(&bytes).unwrap_or_default())
}

fn ask(command: &str, host: &HostEnv) -> Result<String, Problem> {
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().envs(host.all()).args(["-c", command]);
    match program::run(&mut shell, Vec::new(), Limits::default()) {
        Ok(finished) if finished.success => Ok(finished.stdout),
        _ => Err(Problem::new("it is encrypted, and the command in SOPS_AGE_KEY_CMD failed")
            .hint("run that command to see why")),
    }
}
