//! One watch request, as a stream of events.

use std::time::Duration;

use http_body_util::BodyExt;
use kadenz_object as object;
use kube::client::Body;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use crate::connect::{Connection, explain};
use crate::discovery::Resource;
use crate::objects::Selection;
use crate::request::METADATA;
use crate::{Error, Result};

const START_TIMEOUT: Duration = Duration::from_secs(10);
/// How long after its time a watch that the server has not ended counts as stalled.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq)]
pub(crate) enum Event {
    Changed(Value),
    /// The object was deleted, or is no longer selected.
    Left(Value),
    /// Nothing has happened up to this object's `resourceVersion`.
    Bookmark(Value),
}

pub(crate) struct Watch {
    body: Body,
    lines: Lines,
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
        let mut request = selection
            .request(resource)?
            .query("watch", "true")
            .query("allowWatchBookmarks", "true")
            .query("resourceVersion", version)
            .query("timeoutSeconds", &span.as_secs().max(1).to_string())
            .timeout(START_TIMEOUT);
        if selection.metadata_only {
            request = request.accept(METADATA);
        }
        let body = request.stream(connection).await?;
        Ok(Self { body, lines: Lines::default(), deadline: Instant::now() + span + GRACE })
    }

    /// The next event; `None` once the server has ended the watch.
    pub async fn next(&mut self) -> Result<Option<Event>> {
        loop {
            if let Some(line) = self.lines.next() {
                return parse(line).map(Some);
            }
            let frame = tokio::time::timeout_at(self.deadline, self.body.frame()).await;
            match frame.map_err(|_| Error::transient("a watch stalled"))? {
                Some(Ok(frame)) => self.lines.push(frame.data_ref().map_or(&[], |data| data)),
                Some(Err(error)) => {
                    return Err(Error::transient(format!("a watch broke: {}", explain(&error))));
                }
                None => return Ok(None),
            }
        }
    }
}

#[derive(Default)]
struct Lines {
    buffer: Vec<u8>,
    /// Where the next line starts.
    start: usize,
    /// Up to here there is no line break after `start`.
    searched: usize,
}

impl Lines {
    fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..self.start);
        self.searched -= std::mem::take(&mut self.start);
        if self.buffer.is_empty() {
            // One large object must not cost its size for as long as the watch lasts.
            self.buffer.shrink_to(4096);
        }
        self.buffer.extend_from_slice(bytes);
    }

    fn next(&mut self) -> Option<&[u8]> {
        let found = self.buffer.get(self.searched..)?.iter().position(|byte| *byte == b'\n');
        self.searched = found.map_or(self.buffer.len(), |offset| self.searched + offset + 1);
        found?;
        let start = std::mem::replace(&mut self.start, self.searched);
        self.buffer.get(start..self.searched)
    }
}

fn parse(line: &[u8]) -> Result<Event> {
    #[derive(Deserialize)]
    struct Line {
        r#type: String,
        object: Value,
    }
    let Line { r#type, object } = serde_json::from_slice(line)
        .map_err(|_| Error::transient("a watch sent an unreadable event"))?;
    match r#type.as_str() {
        "ADDED" | "MODIFIED" => Ok(Event::Changed(object)),
        "DELETED" => Ok(Event::Left(object)),
        "BOOKMARK" => Ok(Event::Bookmark(object)),
        _ => {
            let code = object["code"].as_u64().and_then(|code| code.try_into().ok());
            Err(Error::reply(code.unwrap_or(500), object.to_string().as_bytes()))
        }
    }
}

pub(crate) fn version_of(object: &Value) -> &str {
    object::text(object, "/metadata/resourceVersion")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_whole_wherever_the_stream_is_cut() {
        let stream = b"one\ntwo\n\nthree\nrest";
        for size in 1..stream.len() {
            let (mut lines, mut seen) = (Lines::default(), Vec::new());
            for piece in stream.chunks(size) {
                lines.push(piece);
                while let Some(line) = lines.next() {
                    seen.push(String::from_utf8_lossy(line).into_owned());
                }
            }
            assert_eq!(seen, ["one\n", "two\n", "\n", "three\n"], "{size}");
        }
    }

    #[test]
    fn an_expired_watch_is_an_error_with_its_code() {
        let error = parse(br#"{"type": "ERROR", "object": {"code": 410, "message": "too old"}}"#)
            .unwrap_err();
        assert_eq!((error.code, error.message.as_str()), (410, "too old"));
    }
}
