//! Waiting until a component serves.

use std::net::{Ipv4Addr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::components::{Component, Ports};
use crate::credentials::{self, ADMIN, CA};
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::node;

/// Generous, for a busy machine: a component that dies is noticed at once.
const DEADLINE: Duration = Duration::from_secs(180);

pub(crate) struct Probe<'a> {
    folder: &'a Folder,
    ports: Ports,
    agent: ureq::Agent,
    authorization: String,
}

impl<'a> Probe<'a> {
    pub fn new(folder: &'a Folder, ports: Ports) -> Result<Self> {
        let authority = Certificate::from_pem(folder.read(CA)?.as_bytes())
            .map_err(|source| Error::Authority { file: CA, source: source.into() })?;
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&[authority]))
            .unversioned_rustls_crypto_provider(credentials::crypto());
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .user_agent("sandbox-probe")
            .timeout_global(Some(Duration::from_secs(10)));

        let authorization = format!("Bearer {}", credentials::token(folder, &ADMIN)?);
        Ok(Self { folder, ports, agent: config.build().into(), authorization })
    }

    pub fn wait_for(&self, component: Component) -> Result<()> {
        let process = component.process(self.folder);
        let began = Instant::now();
        loop {
            if !process.is_running() {
                return Err(Error::Exited { component: process.name, log: process.log_tail() });
            }
            if self.serves(component) {
                return Ok(());
            }
            if began.elapsed() > DEADLINE {
                let seconds = DEADLINE.as_secs();
                return Err(Error::NotReady {
                    component: process.name,
                    seconds,
                    log: process.log_tail(),
                });
            }
            thread::sleep(Duration::from_millis(50));
        }
    }

    fn serves(&self, component: Component) -> bool {
        match component {
            Component::Etcd => TcpStream::connect((Ipv4Addr::LOCALHOST, self.ports.etcd)).is_ok(),
            Component::ApiServer => self.get("/readyz").is_some(),
            // Until this account exists, pods are refused.
            Component::Controllers => {
                self.get("/api/v1/namespaces/default/serviceaccounts/default").is_some()
            }
            // It catches up on whatever it missed, so nobody needs to wait for it.
            Component::GarbageCollector => true,
            Component::Node => {
                self.node_pid().is_some_and(|pid| Some(pid) == component.process(self.folder).pid())
            }
        }
    }

    /// The process that registered the Node object, which may be one from before a reboot.
    fn node_pid(&self) -> Option<i32> {
        let node: Value =
            serde_json::from_str(&self.get(&format!("/api/v1/nodes/{}", node::NAME))?).ok()?;
        node.pointer("/status/nodeInfo/bootID")?.as_str()?.parse().ok()
    }

    fn get(&self, path: &str) -> Option<String> {
        let request =
            self.agent.get(self.ports.server() + path).header("Authorization", &self.authorization);
        request.call().ok()?.body_mut().read_to_string().ok()
    }
}
