//! The sandboxes of the tests: one that they share, and private ones.

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Arc, LazyLock};

use kadenz_api::names::{FIELD_MANAGER, SYSTEM_NAMESPACE};

use crate::connection::Connection;
use crate::process::on_exit;
use crate::{Api, Output, Process, kadenz_binary};

/// A running sandbox. One that the tests made goes when it is dropped, or when their process ends.
pub struct Sandbox {
    pub dir: PathBuf,
    pub(crate) connection: Arc<Connection>,
    _shutdown: Option<ShutdownGuard>,
}

/// A shell that runs `sandbox down` once its input closes.
struct ShutdownGuard(Child);

impl Drop for ShutdownGuard {
    fn drop(&mut self) {
        // Waiting closes its input, which sets it to work.
        let _ = self.0.wait();
    }
}

static SHARED: LazyLock<Arc<Sandbox>> = LazyLock::new(|| {
    let sandbox = match std::env::var_os("KADENZ_TEST_SANDBOX").filter(|dir| !dir.is_empty()) {
        Some(dir) => Sandbox::start(std::path::absolute(dir).unwrap(), "full", None),
        None => Sandbox::private("full"),
    };
    let connection = sandbox.connection.clone();
    let api = Api { ns: String::new(), test: String::new(), connection };
    api.apply(format!(
        "{{apiVersion: v1, kind: Namespace, metadata: {{name: {SYSTEM_NAMESPACE}}}}}"
    ));
    for crd in kadenz_api::crds().into_iter().chain([kadenz_api::stack_crd()]) {
        api.apply_as(FIELD_MANAGER, &crd).ok();
        api.resource(crd["metadata"]["name"].as_str().unwrap());
    }
    Arc::new(sandbox)
});

impl Sandbox {
    /// Started on first use, with kadenz's CRDs.
    pub(crate) fn shared() -> Arc<Self> {
        SHARED.clone()
    }

    /// A new, empty cluster. Its folder's name has a space and an accent, as users' folders do.
    pub(crate) fn private(audit: &str) -> Self {
        let dir = tempfile::Builder::new().prefix("kadenz é ").tempdir().unwrap().keep();
        let shutdown = on_exit(r#""$1" sandbox down --dir "$2""#, &[&kadenz_binary(), &dir]);
        Self::start(dir, audit, Some(ShutdownGuard(shutdown)))
    }

    fn start(dir: PathBuf, audit: &str, shutdown: Option<ShutdownGuard>) -> Self {
        // With no deadline of ours: the first start may download the servers.
        let output = command(&dir).args(["up", "--audit", audit]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Self { connection: Connection::open(&dir.join("kubeconfig")), dir, _shutdown: shutdown }
    }

    /// Runs `kadenz sandbox ACTION` on a private sandbox: `pause` is an outage, and `up` ends it.
    #[track_caller]
    pub fn run(&self, action: &str) -> Output {
        Process::start(command(&self.dir).arg(action)).wait()
    }
}

fn command(dir: &Path) -> Command {
    let mut command = Command::new(kadenz_binary());
    command.args(["sandbox", "--dir"]).arg(dir);
    command
}
