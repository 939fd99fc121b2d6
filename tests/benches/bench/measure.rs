//! Clocks, percentiles and a process's use of the machine.

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

pub const RUNS: usize = 5;
/// For work that takes longer.
pub const FEW_RUNS: usize = 3;

pub fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

/// The time of a whole command, which must succeed.
pub fn command(mut command: Command) -> f64 {
    seconds(|| {
        let output = command.output().unwrap();
        assert!(
            output.status.success(),
            "{command:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    })
}

/// By nearest rank.
pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
}

pub fn median(samples: &[f64]) -> f64 {
    percentile(samples, 50)
}

/// `VmRSS` or `VmHWM`, the peak, in MiB. Linux only.
pub fn memory(pid: u32, field: &str) -> f64 {
    memory_if_alive(pid, field).unwrap()
}

fn memory_if_alive(pid: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field))?;
    Some(line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0)
}

/// User and system time so far, in seconds. Linux only.
pub fn cpu(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

/// What a whole command used.
pub struct Usage {
    pub cpu: f64,
    /// In MiB, as it was at most 2 ms before the end.
    pub peak: f64,
}

pub fn usage(mut command: Command) -> Usage {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak = 0.0;
    while let Some(so_far) = memory_if_alive(child.id(), "VmHWM") {
        peak = so_far;
        sleep(Duration::from_millis(2));
    }
    // A process that has ended tells its times until it is waited for.
    let cpu = cpu(child.id());
    assert!(child.wait().unwrap().success(), "{command:?} failed");
    Usage { cpu, peak }
}
