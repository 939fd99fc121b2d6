//! Background processes that outlive the command that started them.
//!
//! Each process inherits its own pid file, locked, as its standard input. The lock lasts exactly as
//! long as the process does, so it proves that the pid is still ours: a pid that was reused after
//! a crash or a reboot, or one in a copy of the folder, is never signalled.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::error::{Error, Result, io_error};
use crate::folder::Folder;

const STOP_DEADLINE: Duration = Duration::from_secs(20);
const LOG_TAIL_LINES: usize = 8;

pub(crate) struct Process {
    pub name: &'static str,
    pid_file: PathBuf,
    log: PathBuf,
}

impl Process {
    pub fn new(folder: &Folder, name: &'static str) -> Self {
        Self {
            name,
            pid_file: folder.path(&format!("run/{name}.pid")),
            log: folder.path(&format!("logs/{name}.log")),
        }
    }

    /// Starts the command in a process group of its own, out of reach of the terminal's Ctrl-C.
    pub fn start(&self, mut command: Command) -> Result<()> {
        let mut pid_file =
            File::create(&self.pid_file).map_err(io_error("create", &self.pid_file))?;
        let stdin = pid_file
            .lock()
            .and_then(|()| pid_file.try_clone())
            .map_err(io_error("lock", &self.pid_file))?;

        let log = OpenOptions::new()
            .create(true)
            .append(true)
            .open(&self.log)
            .map_err(io_error("open", &self.log))?;
        let errors = log.try_clone().map_err(io_error("open", &self.log))?;

        let spawned = command.stdin(stdin).stdout(log).stderr(errors).process_group(0).spawn();
        let mut child = spawned.map_err(io_error("run", command.get_program().as_ref()))?;
        let recorded = pid_file.write_all(child.id().to_string().as_bytes());
        if recorded.is_err() {
            let _ = child.kill();
        }
        thread::spawn(move || child.wait());
        recorded.map_err(io_error("write", &self.pid_file))
    }

    pub fn is_running(&self) -> bool {
        File::open(&self.pid_file)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn pid(&self) -> Option<i32> {
        fs::read_to_string(&self.pid_file).ok()?.parse().ok().filter(|pid| *pid > 1)
    }

    /// Returns once the process is gone. One that ignores `signal` is killed.
    pub fn stop(&self, signal: Signal) -> Result<()> {
        for signal in [signal, Signal::KILL] {
            if self.is_running()
                && let Some(pid) = self.pid().and_then(Pid::from_raw)
            {
                // It may have just ended by itself; the lock decides.
                let _ = kill_process_group(pid, signal);
            }
            let asked = Instant::now();
            while asked.elapsed() < STOP_DEADLINE {
                if !self.is_running() {
                    return Ok(());
                }
                thread::sleep(Duration::from_millis(10));
            }
        }
        Err(Error::StillRunning(self.name))
    }

    pub fn log_tail(&self) -> String {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let skipped = log.lines().count().saturating_sub(LOG_TAIL_LINES);
        log.lines().skip(skipped).map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pid_without_its_lock_is_never_signalled() {
        let dir = tempfile::tempdir().unwrap();
        let folder = Folder::at(dir.path()).unwrap();
        folder.claim().unwrap();
        let (running, stale) = (Process::new(&folder, "running"), Process::new(&folder, "stale"));
        let mut sleep = Command::new("sleep");
        sleep.arg("600");
        running.start(sleep).unwrap();
        fs::copy(&running.pid_file, &stale.pid_file).unwrap();

        assert!(!stale.is_running());
        stale.stop(Signal::KILL).unwrap();
        assert!(running.is_running());

        running.stop(Signal::TERM).unwrap();
        assert!(!running.is_running());
    }
}
