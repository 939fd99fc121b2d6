//! Headless Chromium with one tab, driven by the DevTools protocol over a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::GROUP_LEADER;
use crate::wait::deadline;
use crate::{Object, Test};

/// Chromium reads from descriptor 3, and writes to 4.
const LAUNCH: &str = r#"log=$1; shift; exec chromium "$@" 3<&0 4>&1 </dev/null >"$log" 2>&1"#;

const FLAGS: [&str; 10] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    // It is to reach nothing but loopback.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub(crate) struct Browser {
    child: Child,
    messages: Receiver<Value>,
    profile: TempDir,
    session: Value,
    calls: u64,
    /// All that it has told unasked.
    pub events: Vec<Value>,
}

impl Browser {
    pub fn start(t: &Test) -> Self {
        let profile = tempfile::Builder::new().prefix("kadenz-browser-").tempdir().unwrap();
        let mut command = t.command("sh", ["-c", LAUNCH, "sh"]);
        command.arg(profile.path().join("log")).args(FLAGS);
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        // Chromium's own sandbox does not work for root.
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.process_group(GROUP_LEADER.id().cast_signed()).spawn().unwrap();

        let (output, (sender, messages)) = (child.stdout.take().unwrap(), channel());
        thread::spawn(move || {
            let texts = BufReader::new(output).split(0).map_while(Result::ok);
            texts
                .map(|text| serde_json::from_slice(&text).unwrap())
                .try_for_each(|it| sender.send(it).ok())
        });

        let mut browser =
            Self { child, messages, profile, session: Value::Null, calls: 0, events: Vec::new() };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = browser.call("Target.attachToTarget", attach)["sessionId"].take();
        browser
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.try_call(method, params).unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    #[track_caller]
    pub fn try_call(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            call["sessionId"] = self.session.clone();
        }
        // A browser that has ended is reported below, with its log.
        let _ = self.child.stdin.as_mut().unwrap().write_all(format!("{call}\0").as_bytes());

        loop {
            let Ok(mut message) = self.messages.recv_timeout(deadline()) else {
                let log = fs::read_to_string(self.profile.path().join("log")).unwrap_or_default();
                panic!("chromium did not answer {method}; `make test` provides it\n{log}");
            };
            if message["id"] != self.calls {
                self.events.push(message);
            } else if message["error"].is_null() {
                return Ok(message["result"].take());
            } else {
                return Err(message.text("/error/message").into());
            }
        }
    }
}

impl Drop for Browser {
    /// It ends, with all its processes, when its pipe closes.
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        while self.messages.recv_timeout(deadline()).is_ok() {}
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
