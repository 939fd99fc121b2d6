//! One watch request, as a stream of events.
//!
//! kube builds the request, and gives the body and the type of an event. Its `request_events`
//! would do all three at once, but it takes a cut connection for the watch's regular end. A server
//! that went away may come back from a backup, which only a new list shows.

use std::time::Duration;

use futures::stream::BoxStream;
use futures::{AsyncBufReadExt, StreamExt};
use kadenz_object::text;
use kube::api::{WatchEvent, WatchParams};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::connect::{Connection, RequestOptions, Retry};
use crate::list::Selection;
use crate::resource::Resource;
use crate::{Error, ErrorKind, Result, WatchError};

const START_TIMEOUT: Duration = Duration::from_secs(10);
/// How long after its time a watch that the server has not ended counts as stalled.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq)]
pub(crate) enum Event {
    /// The object was added or modified.
    Changed(Value),
    /// The object was deleted, or is no longer selected.
    Deleted(Value),
    /// Nothing has happened up to this `resourceVersion`.
    Bookmark(String),
}

pub(crate) struct Watch {
    lines: BoxStream<'static, std::io::Result<String>>,
    deadline: Instant,
}

impl Watch {
    /// Watches from just after `version`, for the time `span`.
    pub async fn open(
        connection: &Connection,
        resource: &Resource,
        selection: &Selection,
        version: &str,
        span: Duration,
    ) -> Result<Self> {
        let params = WatchParams {
            label_selector: Some(selection.labels.clone()).filter(|labels| !labels.is_empty()),
            field_selector: selection.field_selector(),
            timeout: span.as_secs().max(1).try_into().ok(),
            ..WatchParams::default()
        };
        let collection = kube::core::Request::new(resource.collection(&selection.namespace)?);
        let mut request = if selection.metadata_only {
            collection.watch_metadata(&params, version)?
        } else {
            collection.watch(&params, version)?
        };
        let usual = connection.options(START_TIMEOUT, false);
        let options = RequestOptions { streams: true, retry: Retry::Never, ..usual };
        request.extensions_mut().insert(options);

        let body =
            connection.client.request_stream(request).await.map_err(|error| match error {
                kube::Error::Api(status) => Error::api(&status),
                source => {
                    ErrorKind::Unreachable { server: connection.server.clone(), source }.into()
                }
            })?;
        Ok(Self { lines: body.lines().boxed(), deadline: Instant::now() + span + GRACE })
    }

    /// The next event; `None` once the server has ended the watch.
    pub async fn next(&mut self) -> Result<Option<Event>> {
        let line = timeout_at(self.deadline, self.lines.next()).await;
        let line = line.map_err(|_| WatchError::Stalled)?.transpose().map_err(WatchError::Broke)?;
        line.as_deref().map(parse).transpose()
    }
}

fn parse(line: &str) -> Result<Event> {
    match serde_json::from_str(line).map_err(|_| WatchError::Unreadable)? {
        WatchEvent::Added(object) | WatchEvent::Modified(object) => Ok(Event::Changed(object)),
        WatchEvent::Deleted(object) => Ok(Event::Deleted(object)),
        WatchEvent::Bookmark(mark) => Ok(Event::Bookmark(mark.metadata.resource_version)),
        WatchEvent::Error(status) => Err(Error::api(&status)),
    }
}

pub(crate) fn resource_version(object: &Value) -> &str {
    text(object, "/metadata/resourceVersion")
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;
    use crate::connect::ConnectOptions;

    const EVENTS: &str = concat!(
        r#"{"type": "ADDED", "object": {"n": 1}}"#,
        "\n",
        r#"{"type": "BOOKMARK", "object": {"apiVersion": "v1", "kind": "Pod", "metadata": {"resourceVersion": "7"}}}"#,
        "\n",
    );

    /// A watch on a server that sends [`EVENTS`] in chunks of `size`, then `end`, and hangs up.
    async fn watch_after_events(size: usize, end: &'static str) -> Watch {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = format!(
            "current-context: a\ncontexts: [{{name: a, context: {{cluster: c}}}}]\n\
             clusters: [{{name: c, cluster: {{server: 'http://{}'}}}}]",
            listener.local_addr().unwrap()
        );
        std::fs::write(&file, text).unwrap();

        tokio::spawn(async move {
            let mut socket = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = (&mut socket).lines();
            while head.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}

            let mut reply = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n".to_vec();
            for chunk in EVENTS.as_bytes().chunks(size) {
                reply
                    .extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
            }
            socket.write_all(&[&reply, end.as_bytes()].concat()).await.unwrap();
        });

        let kubeconfig = Some(file.path().into());
        let options = ConnectOptions { kubeconfig, ..ConnectOptions::default() };
        let connection = Connection::open(&options).await.unwrap();
        let (pods, span) = (Resource::fixed("v1", "Pod").unwrap(), Duration::from_secs(60));
        let mut watch =
            Watch::open(&connection, &pods, &Selection::default(), "1", span).await.unwrap();

        assert_eq!(watch.next().await.unwrap(), Some(Event::Changed(serde_json::json!({"n": 1}))));
        assert_eq!(watch.next().await.unwrap(), Some(Event::Bookmark("7".into())));
        watch
    }

    #[tokio::test]
    async fn events_are_whole_wherever_the_stream_is_split() {
        for size in [1, 2, 37, 38, 39, EVENTS.len()] {
            assert_eq!(
                watch_after_events(size, "0\r\n\r\n").await.next().await.unwrap(),
                None,
                "{size}"
            );
        }
    }

    #[tokio::test]
    async fn a_cut_connection_is_not_the_end_of_the_watch() {
        let error = watch_after_events(EVENTS.len(), "").await.next().await.unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Watch(WatchError::Broke(_))), "{error}");
    }

    #[test]
    fn an_expired_watch_is_an_error_with_its_code() {
        let error = parse(r#"{"type": "ERROR", "object": {"code": 410, "message": "too old"}}"#)
            .unwrap_err();
        assert_eq!((error.code(), error.to_string().as_str()), (410, "too old"));
    }
}
