//! Runs an outside program with limits on time and output.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

/// How long a program may run, and how much it may print.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub time: Duration,
    pub bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(120), bytes: crate::limits::PACKAGE_BYTES }
    }
}

/// What a program that ran to its end left.
#[derive(Debug)]
pub(crate) struct Finished {
    pub success: bool,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Why a program did not run to its end. Reads as the end of a sentence that names the program.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RunError {
    #[error("is not on PATH")]
    Missing,
    #[error("was stopped at the limit of {} seconds", .0.as_secs())]
    TimedOut(Duration),
    #[error("printed more than the limit of {} MiB", .0 >> 20)]
    TooMuchOutput(u64),
    #[error("cannot be run: {0}")]
    Io(#[from] io::Error),
}

/// Runs `command` with `input` on its standard input.
pub(crate) fn run(
    command: &mut Command,
    input: Vec<u8>,
    limits: Limits,
) -> Result<Finished, RunError> {
    let spawned =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => RunError::Missing,
        _ => RunError::Io(cause),
    })?;
    let outcome = wait_for(&mut child, input, limits);
    if outcome.is_err() {
        // Either fails only if the program has ended already.
        let _ = child.kill();
        let _ = child.wait();
    }
    outcome
}

fn wait_for(child: &mut Child, input: Vec<u8>, limits: Limits) -> Result<Finished, RunError> {
    let deadline = Instant::now() + limits.time;
    if let Some(mut stdin) = child.stdin.take() {
        thread::Builder::new().spawn(move || stdin.write_all(&input))?;
    }
    let stdout = read_in_background(child.stdout.take(), limits.bytes)?;
    let stderr = read_in_background(child.stderr.take(), limits.bytes)?;
    let collect = |stream: Receiver<io::Result<Vec<u8>>>| {
        let left = deadline.saturating_duration_since(Instant::now());
        let bytes = stream.recv_timeout(left).map_err(|_| RunError::TimedOut(limits.time))??;
        if bytes.len() as u64 > limits.bytes {
            return Err(RunError::TooMuchOutput(limits.bytes));
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    let (stdout, stderr) = (collect(stdout)?, collect(stderr)?);
    let status = child.wait()?;
    Ok(Finished { success: status.success(), code: status.code(), stdout, stderr })
}

/// Reads a stream on a thread of its own, up to one byte past `limit`.
fn read_in_background(
    stream: Option<impl Read + Send + 'static>,
    limit: u64,
) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let stream = stream.ok_or(io::ErrorKind::BrokenPipe)?;
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        sender.send(stream.take(limit + 1).read_to_end(&mut bytes).map(|_| bytes))
    })?;
    Ok(receiver)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_stopped_at_its_limits() {
        let brief = Limits { time: Duration::from_millis(50), bytes: 1 << 20 };
        let slow = run(Command::new("sleep").arg("600"), Vec::new(), brief);
        assert!(matches!(slow, Err(RunError::TimedOut(_))), "{slow:?}");
        let small = Limits { bytes: 1 << 20, ..Limits::default() };
        let loud = run(&mut Command::new("yes"), Vec::new(), small);
        assert!(matches!(loud, Err(RunError::TooMuchOutput(_))), "{loud:?}");
        let absent = run(&mut Command::new("kadenz-no-such-program"), Vec::new(), small);
        assert!(matches!(absent, Err(RunError::Missing)), "{absent:?}");
    }

    #[test]
    fn input_larger_than_a_pipe_passes_through() {
        let finished =
            run(&mut Command::new("cat"), vec![b'x'; 1 << 20], Limits::default()).unwrap();
        assert_eq!((finished.success, finished.stdout.len()), (true, 1 << 20));
    }
}
