//! Runs an outside program with limits on time and output, and keeps secrets out of what it says.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};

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
    pub stdout: String,
    pub stderr: String,
}

/// Why a program did not run to its end. Reads as the end of a sentence that names the program.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("is not on PATH")]
    Missing,
    #[error("was stopped at the limit of {} seconds", .0.as_secs())]
    TimedOut(Duration),
    #[error("printed more than the limit of {} MiB", .0 >> 20)]
    TooMuch(u64),
    #[error("cannot be run: {0}")]
    Io(#[from] io::Error),
}

/// Runs `command` with `input` on its standard input.
pub(crate) fn run(
    command: &mut Command,
    input: Vec<u8>,
    limits: Limits,
) -> Result<Finished, Fault> {
    let spawned =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => Fault::Missing,
        _ => Fault::Io(cause),
    })?;
    let outcome = attend(&mut child, input, limits);
    if outcome.is_err() {
        // Either fails only if the program has ended already.
        let _ = child.kill();
        let _ = child.wait();
    }
    outcome
}

fn attend(child: &mut Child, input: Vec<u8>, limits: Limits) -> Result<Finished, Fault> {
    let deadline = Instant::now() + limits.time;
    if let Some(mut stdin) = child.stdin.take() {
        thread::Builder::new().spawn(move || stdin.write_all(&input))?;
    }
    let stdout = drain(child.stdout.take(), limits.bytes)?;
    let stderr = drain(child.stderr.take(), limits.bytes)?;
    let collect = |stream: Receiver<io::Result<Vec<u8>>>| {
        let left = deadline.saturating_duration_since(Instant::now());
        let bytes = stream.recv_timeout(left).map_err(|_| Fault::TimedOut(limits.time))??;
        if bytes.len() as u64 > limits.bytes {
            return Err(Fault::TooMuch(limits.bytes));
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    let (stdout, stderr) = (collect(stdout)?, collect(stderr)?);
    Ok(Finished { success: child.wait()?.success(), stdout, stderr })
}

/// Reads a stream on a thread of its own, up to one byte past `limit`.
fn drain(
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

/// `message` without any of `secrets`, whether plain, quoted or in base64.
///
/// A secret of under eight bytes is hidden only where it stands as a word, and one of under four
/// not at all: either would garble the message, and so give itself away.
pub(crate) fn hide<'a>(message: &str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let mut forms = Vec::new();
    for secret in secrets.into_iter().filter(|secret| secret.len() >= 4) {
        let quoted = serde_json::Value::from(secret).to_string();
        forms.push(quoted.trim_matches('"').to_owned());
        forms.push(BASE64_STANDARD.encode(secret));
        forms.extend(secret.lines().map(|line| line.trim().to_owned()));
    }
    forms.retain(|form| form.len() >= 4 && message.contains(form));
    forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
    forms.iter().fold(message.to_owned(), |message, form| hide_one(&message, form))
}

fn hide_one(message: &str, form: &str) -> String {
    let mut hidden = String::new();
    let mut rest = message;
    while let Some((before, after)) = rest.split_once(form) {
        let in_word =
            before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
        hidden.push_str(before);
        hidden.push_str(if in_word && form.len() < 8 { form } else { "***" });
        rest = after;
    }
    hidden + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_stopped_at_its_limits() {
        let brief = Limits { time: Duration::from_millis(50), bytes: 1 << 20 };
        let slow = run(Command::new("sleep").arg("600"), Vec::new(), brief);
        assert!(matches!(slow, Err(Fault::TimedOut(_))), "{slow:?}");
        let small = Limits { bytes: 1 << 20, ..Limits::default() };
        let loud = run(&mut Command::new("yes"), Vec::new(), small);
        assert!(matches!(loud, Err(Fault::TooMuch(_))), "{loud:?}");
        let absent = run(&mut Command::new("kadenz-no-such-program"), Vec::new(), small);
        assert!(matches!(absent, Err(Fault::Missing)), "{absent:?}");
    }

    #[test]
    fn input_larger_than_a_pipe_passes_through() {
        let finished =
            run(&mut Command::new("cat"), vec![b'x'; 1 << 20], Limits::default()).unwrap();
        assert_eq!((finished.success, finished.stdout.len()), (true, 1 << 20));
    }

    #[test]
    fn secrets_are_hidden_in_each_form() {
        let message = r#"got "a\"b\nline two", aHVudGVyMg==, hunter2 and line two in a template"#;
        let hidden = hide(message, ["a\"b\nline two", "hunter2", "temp", "a"]);
        assert_eq!(hidden, r#"got "***", ***, *** and *** in a template"#);
    }
}
