//! The programs of a sandbox and their command lines.

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::credentials::{
    self, CA, CLIENT_CERT, CLIENT_KEY, CONTROLLERS, NODE, SERVER_CERT, SERVER_KEY,
};
use crate::error::{Error, Result};
use crate::folder::{AUDIT_LOG, Folder};
use crate::process::Process;

const SETTINGS: &str = "config/settings.json";
const AUDIT_POLICY: &str = "config/audit-policy.json";

/// Left out: node life cycle (the node never fails), endpoints (they may not hold loopback
/// addresses), autoscaling (there are no metrics), and whatever serves real machines.
const CONTROLLER_NAMES: &str = "clusterrole-aggregation,cronjob,daemonset,deployment,disruption,ephemeral-volume,job,\
    namespace,persistentvolume-binder,pv-protection,pvc-protection,replicaset,replicationcontroller,resourcequota,\
    root-ca-cert-publisher,serviceaccount,serviceaccount-token,statefulset,ttl-after-finished";

/// Which requests the audit log records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Audit {
    #[default]
    Writes,
    /// Reads as well, except those of the sandbox's own components.
    Requests,
    /// As `Requests`, and each Instance as a write left it. No other body is ever recorded.
    Full,
}

impl Audit {
    /// True if the policy changed. The API server reads it only when it starts.
    pub(crate) fn write_policy(self, folder: &Folder) -> Result<bool> {
        let reads = if self == Self::Writes { "None" } else { "Metadata" };
        let instances = if self == Self::Full { "RequestResponse" } else { "Metadata" };
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "omitManagedFields": true,
            "rules": [
                {"level": "None", "users": ["system:apiserver"]},
                {
                    "level": instances,
                    "verbs": ["create", "update", "patch"],
                    "resources": [{"group": "kudo.dev", "resources": ["instances", "instances/status"]}],
                },
                {"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]},
                {"level": "None", "users": [CONTROLLERS.name, NODE.name]},
                {"level": reads},
            ],
        });

        let policy = policy.to_string();
        let changed = !folder.read(AUDIT_POLICY).is_ok_and(|earlier| earlier == policy);
        folder.write(AUDIT_POLICY, &policy)?;
        Ok(changed)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Ports {
    pub api: u16,
    pub etcd: u16,
    etcd_peer: u16,
}

impl Ports {
    /// Free ports below the range that the kernel gives to outgoing connections, so that none of
    /// those takes one while its server restarts.
    pub fn pick() -> Result<Self> {
        for _ in 0..100 {
            let api = 20_000 + u16::from_le_bytes(credentials::random()?) % 12_000;
            let ports = Self { api, etcd: api + 1, etcd_peer: api + 2 };
            if ports.are_free() {
                return Ok(ports);
            }
        }
        Err(Error::NoFreePort)
    }

    pub fn are_free(self) -> bool {
        [self.api, self.etcd, self.etcd_peer]
            .iter()
            .all(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok())
    }

    pub fn server(self) -> String {
        url(self.api)
    }
}

fn url(port: u16) -> String {
    format!("https://127.0.0.1:{port}")
}

/// What it takes to start a component again as it was.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub ports: Ports,
    /// The folder with etcd and the Kubernetes servers.
    pub binaries: PathBuf,
    pub kadenz: PathBuf,
}

impl Settings {
    pub fn load(folder: &Folder) -> Result<Self> {
        serde_json::from_str(&folder.read(SETTINGS)?).map_err(|source| Error::Json {
            action: "read",
            file: SETTINGS,
            source,
        })
    }

    pub fn save(&self, folder: &Folder) -> Result<()> {
        let text = serde_json::to_string(self).map_err(|source| Error::Json {
            action: "write",
            file: SETTINGS,
            source,
        })?;
        folder.write(SETTINGS, &text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Component {
    Etcd,
    ApiServer,
    Controllers,
    /// A controller manager of its own, so that it can restart to learn of new kinds.
    GarbageCollector,
    Node,
}

impl Component {
    /// In starting order.
    pub const ALL: [Self; 5] =
        [Self::Etcd, Self::ApiServer, Self::Controllers, Self::GarbageCollector, Self::Node];

    pub fn process(self, folder: &Folder) -> Process {
        let name = match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::Controllers => "kube-controller-manager",
            Self::GarbageCollector => "garbage-collector",
            Self::Node => "node",
        };
        Process::new(folder, name)
    }

    pub fn start(self, folder: &Folder, settings: &Settings) -> Result<()> {
        let server = |name| settings.binaries.join(name);
        let (program, line) = match self {
            Self::Etcd => (server("etcd"), etcd(folder, settings.ports)),
            Self::ApiServer => (server("kube-apiserver"), api_server(folder, settings.ports)),
            Self::Controllers => {
                (server("kube-controller-manager"), controller_manager(folder, CONTROLLER_NAMES))
            }
            Self::GarbageCollector => {
                (server("kube-controller-manager"), controller_manager(folder, "garbagecollector"))
            }
            Self::Node => (settings.kadenz.clone(), line(folder, "sandbox node", &[("dir", "")])),
        };

        let mut command = Command::new(program);
        // The caller's ETCD_* and proxy variables must not reach the servers.
        command.args(line).current_dir(folder.root()).env_clear().env("GOGC", "200");
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        self.process(folder).start(command)
    }

    /// Only etcd has anything to save, and a graceful API server waits a minute for open watches.
    pub fn stop(self, folder: &Folder) -> Result<()> {
        self.process(folder).stop(if self == Self::Etcd { Signal::TERM } else { Signal::KILL })
    }
}

/// The words of `flags`, then one flag for each file of the sandbox, whose path may hold spaces.
fn line(folder: &Folder, flags: &str, files: &[(&str, &str)]) -> Vec<OsString> {
    let files = files.iter().map(|(flag, file)| {
        let mut argument = OsString::from(format!("--{flag}="));
        argument.push(folder.path(file));
        argument
    });
    flags.split_whitespace().map(OsString::from).chain(files).collect()
}

fn etcd(folder: &Folder, ports: Ports) -> Vec<OsString> {
    let (client, peer) = (url(ports.etcd), url(ports.etcd_peer));
    let flags = format!(
        "--name=sandbox --listen-client-urls={client} --advertise-client-urls={client}
         --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=sandbox={peer}
         --client-cert-auth --peer-client-cert-auth --enable-grpc-gateway=false
         --unsafe-no-fsync --heartbeat-interval=50 --election-timeout=250 --logger=zap --log-level=warn"
    );
    let files = [
        ("data-dir", "etcd"),
        ("cert-file", SERVER_CERT),
        ("key-file", SERVER_KEY),
        ("trusted-ca-file", CA),
        ("peer-cert-file", SERVER_CERT),
        ("peer-key-file", SERVER_KEY),
        ("peer-trusted-ca-file", CA),
    ];
    line(folder, &flags, &files)
}

fn api_server(folder: &Folder, ports: Ports) -> Vec<OsString> {
    // With TranslateStreamCloseWebsocketRequests off, `exec` reaches the node as the WebSocket that
    // the client opened, and not as SPDY. TaintNodesByCondition would add a not-ready taint that no
    // controller here removes.
    let flags = format!(
        "--bind-address=127.0.0.1 --secure-port={} --etcd-servers={}
         --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=127.96.0.0/16
         --authorization-mode=RBAC --anonymous-auth=false --allow-privileged
         --service-account-issuer=https://kubernetes.default.svc.cluster.local
         --kubelet-preferred-address-types=InternalIP --feature-gates=TranslateStreamCloseWebsocketRequests=false
         --disable-admission-plugins=TaintNodesByCondition --enable-priority-and-fairness=false --profiling=false
         --audit-log-mode=blocking --audit-log-maxsize=1024 --audit-log-maxbackup=1",
        ports.api,
        url(ports.etcd),
    );
    let files = [
        ("tls-cert-file", SERVER_CERT),
        ("tls-private-key-file", SERVER_KEY),
        ("token-auth-file", credentials::TOKENS),
        ("etcd-cafile", CA),
        ("etcd-certfile", CLIENT_CERT),
        ("etcd-keyfile", CLIENT_KEY),
        ("kubelet-certificate-authority", CA),
        ("kubelet-client-certificate", CLIENT_CERT),
        ("kubelet-client-key", CLIENT_KEY),
        ("service-account-key-file", credentials::VERIFYING_KEY),
        ("service-account-signing-key-file", credentials::SIGNING_KEY),
        ("audit-policy-file", AUDIT_POLICY),
        ("audit-log-path", AUDIT_LOG),
    ];
    line(folder, &flags, &files)
}

fn controller_manager(folder: &Folder, controllers: &str) -> Vec<OsString> {
    let flags = format!(
        "--controllers={controllers} --secure-port=0 --leader-elect=false --kube-api-qps=1000 --kube-api-burst=2000"
    );
    let files = [
        ("kubeconfig", CONTROLLERS.kubeconfig),
        ("root-ca-file", CA),
        ("service-account-private-key-file", credentials::SIGNING_KEY),
        // Created if missing, and by default under /usr.
        ("flex-volume-plugin-dir", "run/flex-volumes"),
    ];
    line(folder, &flags, &files)
}
