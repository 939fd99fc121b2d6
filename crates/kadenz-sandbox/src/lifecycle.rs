//! Starting and stopping a sandbox. Both can be repeated, and they exclude each other.

use std::path::{Path, PathBuf};

use crate::components::{Audit, Component, Ports, Settings};
use crate::error::Result;
use crate::folder::{Folder, KUBECONFIG};
use crate::readiness::Probe;
use crate::{binaries, credentials};

pub struct Options<'a> {
    pub dir: &'a Path,
    /// `None` keeps what the sandbox had, or records writes if it is new.
    pub audit: Option<Audit>,
    /// The kadenz executable, which runs the simulated node as `sandbox node`.
    pub kadenz: &'a Path,
    /// Told about slow work, such as downloads.
    pub progress: &'a dyn Fn(&str),
}

#[derive(Debug)]
pub struct Running {
    pub kubeconfig: PathBuf,
    pub server: String,
    /// Nothing had to be started.
    pub already: bool,
}

/// Starts whatever is not running, keeping the data of an earlier run, and returns when all serve.
///
/// On failure it stops what it started, and removes a sandbox that it created.
pub fn up(options: &Options) -> Result<Running> {
    let folder = Folder::at(options.dir)?;
    let _lock = folder.claim()?;
    let earlier = Settings::load(&folder).ok();
    let is_new = earlier.is_none();

    let mut started = Vec::new();
    match configure(&folder, earlier, options)
        .and_then(|settings| start(&folder, &settings, &mut started))
    {
        Ok(server) => {
            Ok(Running { kubeconfig: folder.path(KUBECONFIG), server, already: started.is_empty() })
        }
        Err(error) => {
            // The first error is the one to report.
            if stop(&folder, &started).is_ok() && is_new {
                let _ = folder.wipe();
            }
            Err(error)
        }
    }
}

/// Stops the sandbox and discards its data. False if there was none.
pub fn down(dir: &Path) -> Result<bool> {
    let folder = Folder::at(dir)?;
    let Some(_lock) = folder.open()? else { return Ok(false) };
    stop(&folder, &Component::ALL)?;
    folder.wipe()?;
    Ok(true)
}

/// Stops only the API server and etcd; [`up`] brings them back on the same ports and data.
/// False if there is no sandbox.
pub fn stop_server(dir: &Path) -> Result<bool> {
    let folder = Folder::at(dir)?;
    let Some(_lock) = folder.open()? else { return Ok(false) };
    stop(&folder, &[Component::Etcd, Component::ApiServer])?;
    Ok(true)
}

fn configure(folder: &Folder, earlier: Option<Settings>, options: &Options) -> Result<Settings> {
    if earlier.is_none() {
        stop(folder, &Component::ALL)?;
        credentials::create(folder)?;
        Audit::default().write_policy(folder)?;
    }
    if let Some(audit) = options.audit
        && audit.write_policy(folder)?
    {
        Component::ApiServer.stop(folder)?;
    }

    let partly_running =
        Component::ALL.iter().any(|component| component.process(folder).is_running());
    let (ports, binaries) = match earlier {
        Some(earlier) if partly_running => (earlier.ports, earlier.binaries),
        _ => {
            let binaries = binaries::find(options.progress)?;
            let ports = earlier.map(|earlier| earlier.ports).filter(|ports| ports.are_free());
            (ports.map_or_else(Ports::pick, Ok)?, binaries)
        }
    };

    if !partly_running || !folder.path(KUBECONFIG).exists() {
        credentials::write_kubeconfigs(folder, &ports.server())?;
    }
    let settings = Settings { ports, binaries, kadenz: options.kadenz.to_owned() };
    settings.save(folder)?;
    Ok(settings)
}

fn start(folder: &Folder, settings: &Settings, started: &mut Vec<Component>) -> Result<String> {
    use Component::{ApiServer, Controllers, Etcd, GarbageCollector, Node};

    let probe = Probe::new(folder, settings.ports)?;
    for stage in [&[Etcd][..], &[ApiServer], &[Controllers, GarbageCollector, Node]] {
        for component in stage.iter().filter(|component| !component.process(folder).is_running()) {
            component.start(folder, settings)?;
            started.push(*component);
        }
        stage.iter().try_for_each(|component| probe.wait_for(*component))?;
    }
    Ok(settings.ports.server())
}

/// Stops components in the reverse of their starting order, going on past one that resists.
fn stop(folder: &Folder, components: &[Component]) -> Result<()> {
    let outcomes: Vec<_> =
        components.iter().rev().map(|component| component.stop(folder)).collect();
    outcomes.into_iter().collect()
}
