//! Telling whether a Lease is still being renewed.
//!
//! Only watching it proves anything. Its time stamps allow a guess, which may say whom to follow
//! and what is worth watching, and never that a Lease may be taken.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use kadenz_object::{Target, text};
use kube::client::Body;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::{DURATION, RENEW_EVERY, RETRY_AFTER, is_abandoned};
use crate::connect::{Connection, RequestOptions, Retry};
use crate::list::Selection;
use crate::request::READ_TIMEOUT;
use crate::watch::{Watch, resource_version};
use crate::{Result, objects};

fn is_recent(stamp: &str, now: Timestamp) -> bool {
    stamp.parse().is_ok_and(|stamp| now.duration_since(stamp).unsigned_abs() < DURATION)
}

/// Whether its holder's last stamp is close to `now`. It is not if either clock is wrong.
pub(super) fn looks_renewed(lease: &Value, now: Timestamp) -> bool {
    is_recent(text(lease, "/spec/renewTime"), now)
}

/// Whether the server, whose time is `now`, has stamped a write of it lately.
pub(super) fn was_written_lately(lease: &Value, now: Timestamp) -> bool {
    let mut writes = lease["metadata"]["managedFields"].as_array().into_iter().flatten();
    writes.any(|write| is_recent(text(write, "/time"), now))
}

/// The time by the server's clock, if it tells.
pub(super) async fn server_time(connection: &Connection) -> Option<Timestamp> {
    let options = RequestOptions { retry: Retry::Never, ..connection.options(READ_TIMEOUT, false) };
    let request = http::Request::get("/version").extension(options).body(Body::empty()).ok()?;
    let response = connection.client.send(request).await.ok()?;
    DateTimeParser::new().parse_timestamp(response.headers().get(http::header::DATE)?).ok()
}

/// Returns as soon as the Lease changes, and in any case after a short while.
pub(super) async fn next_change(connection: &Connection, target: &Target, lease: &Value) {
    let selection = Selection::named(&target.id);
    let event = async {
        let resource = objects::served(connection, target).await?;
        Watch::open(connection, &resource, &selection, resource_version(lease), RENEW_EVERY)
            .await?
            .next()
            .await
    };
    if let Ok(Err(_) | Ok(None)) = timeout(RENEW_EVERY, event).await {
        sleep(RETRY_AFTER).await;
    }
}

/// Watches a Lease that has just been read until it changes, or else until it is abandoned, and
/// then deletes it. Says whether it is gone.
pub(super) async fn delete_if_abandoned(
    connection: &Connection,
    target: &Target,
    lease: &Value,
) -> Result<bool> {
    let (since, mut unchanged) = (Instant::now(), Duration::ZERO);
    while !is_abandoned(lease, unchanged) {
        next_change(connection, target, lease).await;
        unchanged = since.elapsed();
        match objects::get(connection, target).await? {
            Some(fresh) if resource_version(&fresh) == resource_version(lease) => {}
            other => return Ok(other.is_none()),
        }
    }

    let uid = text(lease, "/metadata/uid");
    match objects::delete(connection, target, uid, Some(resource_version(lease))).await {
        Err(error) if error.is_conflict() => Ok(false),
        deleted => deleted.map(|()| true),
    }
}
