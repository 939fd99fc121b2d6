//! Runs `git-upload-pack` on a server through the `ssh` program, as git does.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::thread;

use gix_transport::Protocol;
use gix_transport::client::blocking_io::Transport;
use gix_transport::client::git::ConnectMode;
use gix_transport::client::git::blocking_io::Connection;
use tempfile::NamedTempFile;

use super::{Address, excerpt};
use crate::address::decoded;
use crate::runtime::with_alarm;
use crate::{Cause, GitError, Hidden, Limits};

/// Room for the list of refs and the framing, beside the pack.
const OVERHEAD: u64 = 16 << 20;
const COMPLAINT_BYTES: u64 = 16 << 10;
/// Nothing but the key and the known hosts that are given counts.
const ISOLATED: [&str; 7] = [
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "GlobalKnownHostsFile=/dev/null",
    "UpdateHostKeys=no",
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "PreferredAuthentications=publickey",
];

/// How to log in over SSH.
#[derive(Clone, Debug)]
pub enum Ssh {
    /// As the user who has these variables: with their configuration, agent and `GIT_SSH_COMMAND`.
    OfUser(Hidden<BTreeMap<String, String>>),
    /// With this key alone, to these hosts alone. The program is looked for in `path`.
    Key { identity: Hidden<Vec<u8>>, known_hosts: Vec<u8>, path: OsString },
}

pub(super) fn converse<T>(
    address: &Address,
    ssh: Option<&Ssh>,
    limits: Limits,
    talk: impl FnOnce(&mut dyn Transport) -> Result<T, Cause>,
) -> Result<T, Cause> {
    let ssh = ssh.ok_or(GitError::NoSshKey)?;
    let (mut command, _files) = ssh.command().map_err(Cause::Unsaved)?;
    let mut child = start(&mut command, address).map_err(GitError::NoSsh)?;
    let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(input), Some(output), Some(errors)) = pipes else {
        return Err(GitError::NoSsh(io::ErrorKind::BrokenPipe.into()).into());
    };
    let complaint = thread::Builder::new().spawn(move || {
        let mut text = Vec::new();
        let _ = errors.take(COMPLAINT_BYTES).read_to_end(&mut text);
        String::from_utf8_lossy(&text).into_owned()
    });

    let child = Reaped(Mutex::new(child));
    with_alarm(
        limits.time,
        || child.stop(),
        || {
            let output = output.take(limits.bytes + OVERHEAD);
            let host = None::<(&str, _)>;
            let mut connection =
                Connection::new(output, input, Protocol::V2, "", host, ConnectMode::Process, false);
            let said = talk(&mut connection);
            // Without this the server would log a broken connection.
            let _ = connection.into_inner().1.write_all(b"0000");

            match said {
                Err(cause @ Cause::Git(GitError::Protocol(_))) => {
                    let complaint =
                        complaint.ok().and_then(|it| it.join().ok()).unwrap_or_default();
                    Err(explain(&complaint).map_or(cause, Into::into))
                }
                said => said,
            }
        },
    )
}

fn start(command: &mut Command, address: &Address) -> io::Result<Child> {
    let url = &address.url;
    let options = ["SendEnv=GIT_PROTOCOL", "ConnectTimeout=10", "ServerAliveInterval=20"];
    command.env("GIT_PROTOCOL", "version=2").args(options.iter().flat_map(|it| ["-o", it]));
    if let Some(port) = url.port() {
        command.args(["-p", &port.to_string()]);
    }
    if !url.username().is_empty() {
        command.args(["-l", &decoded(url.username())]);
    }

    let path = decoded(url.path());
    let is_from_home = address.is_from_home || path.starts_with("/~");
    let path = if is_from_home { path.trim_start_matches('/') } else { &path };
    if path.starts_with('-') {
        return Err(io::Error::other("the repository's path starts with a dash"));
    }
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let quoted = path.replace('\'', r"'\''").replace('!', r"'\!'");
    command.args([host, &format!("git-upload-pack '{quoted}'")]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}

impl Ssh {
    /// With the private files that it reads, which last as long as they are held.
    fn command(&self) -> io::Result<(Command, Vec<NamedTempFile>)> {
        let mut command = Command::new("ssh");
        let (identity, known_hosts, path) = match self {
            Self::Key { identity, known_hosts, path } => (identity, known_hosts, path),
            Self::OfUser(Hidden(variables)) => {
                if let Some(own) = variables.get("GIT_SSH_COMMAND").filter(|it| !it.is_empty()) {
                    command = Command::new("/bin/sh");
                    command.args(["-c", &format!("{own} \"$@\""), "ssh"]);
                }
                command.env_clear().envs(variables);
                return Ok((command, Vec::new()));
            }
        };

        let (identity, known_hosts) = (file_of(&identity.0)?, file_of(known_hosts)?);
        let hosts = format!("UserKnownHostsFile=\"{}\"", known_hosts.path().display());
        command.env_clear().env("PATH", path).args(["-F", "/dev/null", "-i"]).arg(identity.path());
        command.args(ISOLATED.into_iter().chain([&*hosts]).flat_map(|option| ["-o", option]));
        Ok((command, vec![identity, known_hosts]))
    }
}

/// ssh refuses a key with Windows' line ends, or without the last one.
fn file_of(text: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    let text = String::from_utf8_lossy(text);
    let lines = text.trim_start_matches('\u{feff}').trim().lines();
    lines.into_iter().try_for_each(|line| writeln!(file, "{line}"))?;
    Ok(file)
}

/// What ssh, or the program on the server, has complained of.
fn explain(complaint: &str) -> Option<GitError> {
    if complaint.contains("Host key verification failed") {
        return Some(GitError::UnknownHostKey);
    }
    // The file's name is new each time, and would make a new message of the same fault.
    if complaint.contains("Load key") {
        return Some(GitError::Ssh("the private key cannot be read".into()));
    }
    let is_news = |line: &&str| !line.trim().is_empty() && !line.starts_with("Warning:");
    let said: Vec<_> = complaint.lines().filter(is_news).collect();
    (!said.is_empty()).then(|| GitError::Ssh(excerpt(&said.join(" "))))
}

/// A process that does not outlive its use.
struct Reaped(Mutex<Child>);

impl Reaped {
    fn stop(&self) {
        let mut child = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Either fails only if it has ended already.
        let _ = child.kill();
        let _ = child.wait();
    }
}

impl Drop for Reaped {
    fn drop(&mut self) {
        self.stop();
    }
}
