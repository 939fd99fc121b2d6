//! A list and a watch that are kept going through every failure.

use std::convert::Infallible;
use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::connect::Connection;
pub use crate::list::Selection;
use crate::watch::{Event, Watch, resource_version};
use crate::{Error, Result, WatchError, discovery, list};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const REFUSED_PAUSE: Duration = Duration::from_secs(60);

/// What a follower hears, in this order. After a failure it starts again with a list.
#[derive(Debug)]
pub enum News {
    /// One object of a list that is not yet complete.
    Listing(Value),
    /// The list is complete, at this `resourceVersion`. It replaces all that was known.
    Listed(String),
    /// The watch is open.
    Watching,
    /// The object was added or modified.
    Changed(Value),
    /// The object was deleted, or is no longer selected.
    Deleted(Value),
    /// Nothing has happened up to this `resourceVersion`.
    Bookmark(String),
    /// The list or the watch has ended. A kind that is not served gives an empty list, and this.
    Down(Error),
    /// The server does not let us list, or watch.
    Refused(Error),
}

/// Which objects to follow.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub selection: &'a Selection,
}

/// Tells `hear` of every change until it is dropped.
///
/// Each watch is opened anew after `span`, which bounds how long a stalled one goes unnoticed.
pub async fn follow(
    connection: &Connection,
    subject: Subject<'_>,
    span: Duration,
    mut hear: impl FnMut(News),
) -> Infallible {
    let mut pause = FIRST_PAUSE;
    loop {
        let began = Instant::now();
        let Err(error) = list_and_watch(connection, subject, span, &mut hear).await;
        tracing::debug!(kind = subject.kind, "a watch ended: {error}");

        let has_lasted = began.elapsed() > LONGEST_PAUSE;
        pause = if has_lasted { FIRST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
        if error.is_not_found() {
            discovery::forget(connection, subject.api_version);
        }

        if matches!(error.code(), 403 | 405) {
            hear(News::Refused(error));
            // A server that has just started refuses everything for a moment.
            sleep(if pause < LONGEST_PAUSE { pause * 4 } else { REFUSED_PAUSE }).await;
        } else {
            hear(News::Down(error));
            sleep(pause).await;
        }
    }
}

/// Lists, and then watches until something goes wrong.
async fn list_and_watch(
    connection: &Connection,
    Subject { api_version, kind, selection }: Subject<'_>,
    span: Duration,
    hear: &mut impl FnMut(News),
) -> Result<Infallible> {
    let Some(resource) = discovery::nearest_kind(connection, api_version, kind).await? else {
        hear(News::Listed(String::new()));
        return Err(WatchError::NotServed.into());
    };

    let visit = |object| hear(News::Listing(object));
    let mut position = list::each(connection, &resource, selection, visit).await?;
    hear(News::Listed(position.clone()));

    loop {
        let began = Instant::now();
        let mut watch = Watch::open(connection, &resource, selection, &position, span).await?;
        hear(News::Watching);

        while let Some(event) = watch.next().await? {
            let news;
            (position, news) = match event {
                Event::Changed(it) => (resource_version(&it).into(), News::Changed(it)),
                Event::Deleted(it) => (resource_version(&it).into(), News::Deleted(it)),
                Event::Bookmark(position) => (position.clone(), News::Bookmark(position)),
            };
            hear(news);
        }
        if began.elapsed() < span / 2 {
            return Err(WatchError::EndedEarly.into());
        }
    }
}
