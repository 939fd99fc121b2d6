//! The logs of containers.

use std::time::Duration;

use futures::AsyncReadExt;
use k8s_openapi::api::core::v1::Pod;
use kadenz_api::ObjectId;
use kadenz_cluster::connect::Connection;
use kadenz_object::{id_of, is_terminating, shell, text};
use kube::Api;
use kube::api::LogParams;
use serde_json::Value;

use super::evidence::containers;
use super::hint::kubectl;
use super::read_error::LogError;

const TIMEOUT: Duration = Duration::from_secs(60);

/// The log of one run of a container.
pub struct Log {
    pub pod: ObjectId,
    pub container: String,
    /// The run before the last restart.
    pub previous: bool,
}

/// How much of a log's end to read.
#[derive(Clone, Copy)]
pub struct Extent {
    pub lines: u32,
    pub bytes: u32,
    pub since: Option<Duration>,
    pub timestamps: bool,
}

impl Log {
    pub fn of(pod: &Value, status: &Value, previous: bool) -> Self {
        Self { pod: id_of(pod), container: text(status, "/name").into(), previous }
    }

    /// One for each run of the pod's containers that the kubelet still has.
    pub fn all_of(pod: &Value) -> Vec<Self> {
        let mut logs = Vec::new();
        for status in containers(pod) {
            let log = |previous| Self::of(pod, status, previous);
            logs.extend(status["state"]["waiting"].is_null().then(|| log(false)));
            logs.extend((!status["lastState"]["terminated"].is_null()).then(|| log(true)));
        }
        logs
    }

    /// For each container that crashed or is not ready, the run that can tell why.
    pub fn of_failing(pod: &Value) -> Vec<Self> {
        let log = |status: &Value| {
            let is_well = status["ready"] == true || status["state"]["terminated"]["exitCode"] == 0;
            let has_crashed = !status["lastState"]["terminated"].is_null();
            let has_started = status["state"]["waiting"].is_null();
            let previous = has_crashed && status["state"]["terminated"].is_null();
            (!is_well && (has_started || has_crashed)).then(|| Self::of(pod, status, previous))
        };
        containers(pod).filter(|_| !is_terminating(pod)).filter_map(log).collect()
    }

    pub fn command(&self) -> String {
        let run = if self.previous { " --previous" } else { "" };
        kubectl("logs", &self.pod, &format!(" -c {}{run}", shell::word(&self.container)))
    }

    /// Its text, which is not redacted yet.
    pub async fn read(&self, connection: &Connection, extent: Extent) -> Result<String, LogError> {
        let answer = tokio::time::timeout(TIMEOUT, self.download(connection, extent)).await;
        let bytes = answer.unwrap_or(Err(LogError::TimedOut))?;
        Ok(String::from_utf8_lossy(whole_lines(&bytes, extent.bytes as usize)).into_owned())
    }

    async fn download(&self, connection: &Connection, extent: Extent) -> Result<Vec<u8>, LogError> {
        let seconds = extent.since.and_then(|time| time.as_secs().try_into().ok());
        let params = LogParams {
            container: Some(self.container.clone()),
            previous: self.previous,
            since_seconds: seconds.filter(|seconds| *seconds > 0),
            tail_lines: Some(extent.lines.into()),
            limit_bytes: Some(extent.bytes.into()),
            timestamps: extent.timestamps,
            ..LogParams::default()
        };

        let api = Api::<Pod>::namespaced(connection.client.clone(), &self.pod.namespace);
        let stream = api.log_stream(&self.pod.name, &params).await?;
        let mut bytes = Vec::new();
        std::pin::pin!(stream).read_to_end(&mut bytes).await?;
        Ok(bytes)
    }
}

/// Drops a line that the limit has cut, since half a secret would not be recognised.
fn whole_lines(log: &[u8], limit: usize) -> &[u8] {
    if log.len() < limit {
        return log;
    }
    let end = log.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
    log.get(..end).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_crash_is_read_from_the_run_that_crashed() {
        let ended = |code: u8| json!({"terminated": {"exitCode": code}});
        for (status, previous) in [
            (json!({"state": {"waiting": {}}, "lastState": ended(1)}), Some(true)),
            (json!({"state": ended(1), "lastState": ended(1)}), Some(false)),
            (json!({"state": {"running": {}}}), Some(false)),
            (json!({"state": {"running": {}}, "lastState": ended(1), "ready": true}), None),
            (json!({"state": {"waiting": {}}}), None),
            (json!({"state": ended(0)}), None),
        ] {
            let pod = json!({"status": {"containerStatuses": [status]}});
            assert_eq!(Log::of_failing(&pod).first().map(|it| it.previous), previous, "{status}");
        }
    }

    #[test]
    fn a_line_that_the_limit_cuts_is_dropped() {
        assert_eq!(whole_lines(b"a\npassword=hun", 14), b"a\n");
        assert_eq!(whole_lines(b"a\nb", 14), b"a\nb");
    }
}
