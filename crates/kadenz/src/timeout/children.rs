//! Ends the programs that a command started, and those that they started in turn.
//!
//! They are found in `/proc`, since libraries start some of them. A process group of their own
//! would be easier to kill, but would cut a credential plugin off from the terminal.

use std::collections::HashSet;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpid, kill_process, waitid};

pub struct Children {
    /// A shell leaves us children of its own, such as the `tee` of `kadenz … > >(tee log)`.
    inherited: HashSet<Pid>,
}

impl Children {
    pub fn from_now_on() -> Self {
        let inherited = if has_children() { children_of(&[getpid()]) } else { Vec::new() };
        Self { inherited: inherited.into_iter().collect() }
    }

    pub fn kill(&self) {
        if !has_children() {
            return;
        }
        let mut generation = children_of(&[getpid()]);
        generation.retain(|child| !self.inherited.contains(child));

        // A stopped process starts no other, and one that is not yet killed is still a parent.
        let mut stopped = Vec::new();
        while !generation.is_empty() {
            send(&generation, Signal::STOP);
            let next = children_of(&generation);
            stopped.extend(std::mem::replace(&mut generation, next));
        }
        send(&stopped, Signal::KILL);
    }
}

fn send(processes: &[Pid], signal: Signal) {
    for process in processes {
        // Fails if the process has ended, or has become another user's.
        let _ = kill_process(*process, signal);
    }
}

/// Spares most commands the reading of `/proc`.
fn has_children() -> bool {
    let only_look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::All, only_look), Err(Errno::CHILD))
}

fn children_of(parents: &[Pid]) -> Vec<Pid> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let child = |entry: std::fs::DirEntry| {
        let process = parse_pid(entry.file_name().to_str()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        parents.contains(&parent_in(&String::from_utf8_lossy(&stat))?).then_some(process)
    };
    entries.filter_map(child).collect()
}

/// The line reads `pid (name) state parent …`, and the name may hold anything.
fn parent_in(stat: &str) -> Option<Pid> {
    let (_, fields) = stat.rsplit_once(')')?;
    parse_pid(fields.split_whitespace().nth(1)?)
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse::<u32>().ok()?.try_into().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_the_parent() {
        assert_eq!(parent_in("70 (a) S 9 (b) R 41 70 70 0"), Pid::from_raw(41));
        assert_eq!(parent_in("1 (init) S 0 1 1 0"), None);
    }
}
