//! Fetching a file from a running container, as `kubectl cp` does.

use std::io::Read;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, AttachParams};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::connect::Connection;
use crate::resource::is_segment;
use crate::{Error, ErrorKind, ExecError, Result};

const TIMEOUT: Duration = Duration::from_secs(60);
/// Room for tar's headers and padding, and for messages.
const SLACK: u64 = 64 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Container<'a> {
    pub namespace: &'a str,
    pub pod: &'a str,
    pub name: &'a str,
}

/// The file's content. The inner error says why it will never be had.
pub async fn read_file(
    connection: &Connection,
    container: Container<'_>,
    path: &str,
    limit: u64,
) -> Result<Result<Vec<u8>, String>> {
    let argument = if path.starts_with('-') { format!("./{path}") } else { path.into() };
    let size = match run(connection, container, &["stat", "-c", "%s", &argument], SLACK).await? {
        Ok(output) => String::from_utf8_lossy(&output).trim().parse::<u64>(),
        Err(stderr) => return Ok(Err(format!("cannot read {path}: {stderr}"))),
    };
    match size {
        Ok(size) if size > limit => {
            return Ok(Err(format!("{path} has {size} bytes, and the limit is {limit}")));
        }
        Ok(_) => {}
        Err(_) => {
            let (pod, path) = (container.pod.into(), path.into());
            return Err(ErrorKind::NoFileSize { pod, path }.into());
        }
    }

    match run(connection, container, &["tar", "cf", "-", &argument], limit + SLACK).await? {
        Ok(archive) => Ok(only_file(&archive, limit)
            .ok_or_else(|| format!("{path} is not a plain file of at most {limit} bytes"))),
        Err(stderr) => Ok(Err(format!("cannot read {path}: {stderr}"))),
    }
}

fn only_file(archive: &[u8], limit: u64) -> Option<Vec<u8>> {
    let mut archive = tar::Archive::new(archive);
    let mut entry = archive.entries().ok()?.next()?.ok()?;
    let mut content = Vec::new();
    entry.read_to_end(&mut content).ok()?;
    let is_whole = content.len() as u64 == entry.size() && entry.size() <= limit;
    (entry.header().entry_type().is_file() && is_whole).then_some(content)
}

/// A command's output, or its standard error if it ran and failed.
async fn run(
    connection: &Connection,
    container: Container<'_>,
    command: &[&str],
    limit: u64,
) -> Result<Result<Vec<u8>, String>> {
    let failed = |source| Error::from(ErrorKind::Exec { pod: container.pod.into(), source });
    if !is_segment(container.namespace) || !is_segment(container.pod) {
        return Err(failed(ExecError::InvalidName));
    }

    let pods = Api::<Pod>::namespaced(connection.client.clone(), container.namespace);
    let options = AttachParams::default().container(container.name);
    let whole = async {
        let process = pods.exec(container.pod, command.to_vec(), &options).await;
        let mut process = process.map_err(|error| failed(ExecError::Start(error)))?;
        let status = process.take_status();
        let (output, stderr) =
            tokio::join!(drain(process.stdout(), limit), drain(process.stderr(), SLACK));

        let status = match status {
            Some(status) => status.await,
            None => None,
        };
        let status = status.ok_or_else(|| failed(ExecError::Broke))?;
        match (status.status.as_deref(), status.reason.as_deref()) {
            (Some("Success"), _) => Ok(Ok(output)),
            (_, Some("NonZeroExitCode")) => Ok(Err(String::from_utf8_lossy(&stderr).trim().into())),
            _ => Err(failed(ExecError::Failed(status.message.unwrap_or_default()))),
        }
    };
    tokio::time::timeout(TIMEOUT, whole).await.unwrap_or_else(|_| Err(failed(ExecError::Timeout)))
}

/// Reads to the end, and keeps at most `limit` bytes.
async fn drain(stream: Option<impl AsyncRead + Unpin>, limit: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(mut stream) = stream {
        // A broken stream shows in the command's status.
        let _ = (&mut stream).take(limit).read_to_end(&mut bytes).await;
        let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_plain_file_within_the_limit_is_taken() {
        let archive = |kind| {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(kind);
            header.set_size(5);
            let mut builder = tar::Builder::new(Vec::new());
            builder.append_data(&mut header, "f", &b"hello"[..]).unwrap();
            builder.into_inner().unwrap()
        };
        let plain = archive(tar::EntryType::Regular);
        assert_eq!(only_file(&plain, 5).unwrap(), b"hello");
        assert_eq!(only_file(&plain, 4), None);
        assert_eq!(only_file(&plain[..514], 5), None);
        assert_eq!(only_file(&archive(tar::EntryType::Symlink), 5), None);
    }
}
