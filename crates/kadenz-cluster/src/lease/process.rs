//! Telling whether the holder of a Lease is a process of this host that has ended.

use std::sync::LazyLock;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use crate::short_hash;

fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Stands for the place in which process ids mean the same: one boot of one host, and one container.
static PLACE: LazyLock<String> = LazyLock::new(|| {
    // Without a boot id, as on macOS, two hosts of one name would pass for one. A place that no
    // other process shares is safe: the Lease of a process that died then has to expire.
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")
        .unwrap_or_else(|_| uuid::Uuid::new_v4().to_string());
    let container = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    short_hash(format!("{} {boot} {}", hostname(), container.display()).as_bytes(), 16)
});

/// A name for this process that people can follow, such as `build-7/4711`.
pub fn identity() -> String {
    format!("{}/{}", hostname(), std::process::id())
}

/// `<place>/<process id>/<random>`; the last part tells two claims of one process apart.
pub(super) fn this() -> String {
    format!("{}/{}/{}", *PLACE, std::process::id(), uuid::Uuid::new_v4().simple())
}

pub(super) fn is_dead(process: &str) -> bool {
    let mut parts = process.split('/');
    let is_here = parts.next() == Some(PLACE.as_str());
    let pid = parts
        .next()
        .and_then(|pid| pid.parse().ok())
        .filter(|pid| *pid > 0)
        .and_then(Pid::from_raw);
    is_here && pid.is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_ended_process_of_this_host_is_known_to_be_dead() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        assert!(is_dead(&format!("{}/{}/x", *PLACE, child.id())));
        for other in [
            this(),
            format!("elsewhere/{}/x", child.id()),
            format!("{}/-1/x", *PLACE),
            String::new(),
        ] {
            assert!(!is_dead(&other), "{other}");
        }
    }
}
