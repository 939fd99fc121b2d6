//! The logs of containers.

use std::time::Duration;

use futures::AsyncReadExt;
use k8s_openapi::api::core::v1::Pod;
use kadenz_api::ObjectId;
use kadenz_cluster::connect::Connection;
use kadenz_object::{id_of, text};
use kube::Api;
use kube::api::LogParams;
use serde_json::Value;

use super::paths::{file_stem, safe};
use crate::inspect::evidence::containers;
use crate::inspect::read_error::{LogError, ReadError};

const MOST_LINES: i64 = 20_000;
const MOST_BYTES: i64 = 16 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);

/// The log of one run of a container.
pub struct Log {
    pod: ObjectId,
    container: String,
    /// The run before the last restart.
    previous: bool,
}

impl Log {
    /// One for each run of the pod's containers that the kubelet still has.
    pub fn all_of(pod: &Value) -> Vec<Self> {
        let mut logs = Vec::new();
        for status in containers(pod) {
            let log = |previous| Self {
                pod: id_of(pod),
                container: text(status, "/name").into(),
                previous,
            };
            logs.extend(status["state"]["waiting"].is_null().then(|| log(false)));
            logs.extend((!status["lastState"]["terminated"].is_null()).then(|| log(true)));
        }
        logs
    }

    /// The name of its file, and its text, which is not redacted yet.
    pub async fn read(
        self,
        connection: &Connection,
        since: Option<Duration>,
    ) -> Result<(String, String), ReadError> {
        let run = if self.previous { ".previous" } else { "" };
        let file = format!("{}.{}{run}.log", file_stem(&self.pod), safe(&self.container));

        let answer = tokio::time::timeout(TIMEOUT, self.download(connection, since)).await;
        match answer.unwrap_or(Err(LogError::TimedOut)) {
            Ok(text) => Ok((file, text)),
            Err(source) => Err(ReadError::Log { file, source }),
        }
    }

    async fn download(
        &self,
        connection: &Connection,
        since: Option<Duration>,
    ) -> Result<String, LogError> {
        let seconds = since.and_then(|time| time.as_secs().try_into().ok());
        let params = LogParams {
            container: Some(self.container.clone()),
            previous: self.previous,
            since_seconds: seconds.filter(|seconds| *seconds > 0),
            tail_lines: Some(MOST_LINES),
            limit_bytes: Some(MOST_BYTES),
            timestamps: true,
            ..LogParams::default()
        };

        let api = Api::<Pod>::namespaced(connection.client.clone(), &self.pod.namespace);
        let stream = api.log_stream(&self.pod.name, &params).await?;
        let mut bytes = Vec::new();
        std::pin::pin!(stream).read_to_end(&mut bytes).await?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
