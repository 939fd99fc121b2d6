//! A real `sshd`, started for each client as inetd would, that runs only git.

use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};

use super::{Listener, SERVED};
use crate::Test;

/// It writes the client's key to `identity`, and its own to `known_hosts`.
pub struct SshServer {
    /// A repository is at `/NAME.git` beneath it.
    pub url: String,
    _listener: Listener,
}

impl SshServer {
    /// Unless it `passes_version`, git speaks its first protocol, as it does behind a stock `sshd`.
    pub fn start(t: &Test, passes_version: bool) -> Self {
        for key in ["host_key", "identity"] {
            t.run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", key]).ok();
        }
        let dir = t.dir.display();
        let accepted = if passes_version { "AcceptEnv GIT_PROTOCOL" } else { "" };
        let config = format!(
            "HostKey {dir}/host_key\nAuthorizedKeysFile {dir}/identity.pub\nStrictModes no\n\
             AuthenticationMethods publickey\nDisableForwarding yes\nPermitUserRC no\n{accepted}\n\
             ForceCommand git-shell -c \"$SSH_ORIGINAL_COMMAND\"\n"
        );
        let (config, log) = (t.write("sshd_config", config), t.dir.join("sshd.log"));

        let listener = Listener::start(move |client| {
            let [input, output] = [client.try_clone().unwrap(), client].map(OwnedFd::from);
            let mut sshd = Command::new("sshd");
            sshd.arg("-i").arg("-f").arg(&config).arg("-E").arg(&log);
            sshd.stdin(input)
                .stdout(output)
                .stderr(Stdio::null())
                .status()
                .expect("run `make tools`");
        });
        let (user, port) = (t.run("id", "-un").ok().stdout, listener.address.port());
        t.write("known_hosts", format!("[127.0.0.1]:{port} {}", t.read("host_key.pub")));
        Self {
            url: format!("ssh://{}@{}{dir}/{SERVED}", user.trim(), listener.address),
            _listener: listener,
        }
    }
}
