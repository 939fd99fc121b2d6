//! Runs kadenz in a folder of its own.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A temporary folder to run kadenz in, which is also its home. Its name has a space, as users' do.
pub struct WorkDir(pub TempDir);

impl WorkDir {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("my work ").tempdir().unwrap())
    }

    /// With the package `shop` in `operator`.
    pub fn with_package() -> Self {
        let dir = Self::new();
        dir.ok("package new shop");
        dir
    }

    /// Standard output and standard error of a command that must exit with `code`.
    #[track_caller]
    pub fn run(&self, line: &str, input: &str, code: i32) -> (String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kadenz"));
        command.args(line.split(' ')).current_dir(&self.0).env_clear().env("HOME", self.0.path());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "kadenz {line}\n{out}{err}");
        (out, err)
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.run(line, "", 0).0
    }

    #[track_caller]
    pub fn refuses(&self, line: &str, saying: &str) {
        let (_, err) = self.run(line, "", 2);
        assert!(err.contains(saying), "kadenz {line}\n{err}");
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(line)).unwrap()
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.0.path().join(path)).unwrap()
    }

    pub fn edit(&self, path: &str, change: impl FnOnce(String) -> String) {
        std::fs::write(self.0.path().join(path), change(self.read(path))).unwrap();
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
}
