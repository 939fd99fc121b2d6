//! A tree's objects, events and logs, as files that can be shared.
//!
//! [`collect`] reads every secret before [`Diagnostics::write`] gives out any file. If one could not
//! be read, whatever might quote it is left out.

mod paths;

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use kadenz_api::Instance;
use kadenz_cluster::connect::Connection;
use kadenz_object::yaml;
use serde::Serialize;

use self::paths::{file_stem, safe};
use super::collection::{AT_ONCE, Collection};
use super::evidence;
use super::logs::{Extent, Log};
use super::read_error::ReadError;
use super::scrub::Scrubber;
use super::why::{self, Explanation};
use crate::tree::{Tree, fetch};
use crate::{Error, Result, published};

const WHOLE_LOG: Extent = Extent { lines: 20_000, bytes: 16 << 20, since: None, timestamps: true };

/// All that was read about a tree. Text that is made from the public fields must go through
/// [`redact`](Self::redact).
pub struct Diagnostics {
    pub tree: Tree,
    /// Absent if [Secrets are unread](Self::has_unread_secrets), since it quotes events.
    pub explanation: Option<Explanation>,
    found: Collection,
    scrubber: Scrubber,
}

/// What [`Diagnostics::write`] wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    pub objects: usize,
    /// The file `errors.txt` lists them.
    pub failed_requests: usize,
}

/// Reads the tree of the Instance of this name, its objects, and the controllers.
pub async fn collect(connection: &Connection, name: &str) -> Result<Diagnostics> {
    let tree = fetch::tree(connection, name).await?;

    let mut found = Collection::default();
    for instance in tree.instances() {
        found.add_instance(connection, Instance::clone(instance)).await;
    }
    found.add_controllers(connection).await;

    let mut scrubber = found.scrubber(connection).await;
    let instances: Vec<_> = tree.instances().cloned().collect();
    let hidden = published::hide_live_secrets(connection, &instances, &mut scrubber.redactor).await;
    scrubber.has_unread_secrets |= hidden.is_err();

    let explanation = match scrubber.has_unread_secrets {
        true => None,
        false => Some(why::explain(connection, &tree, Timestamp::now()).await),
    };
    Ok(Diagnostics { tree, explanation, found, scrubber })
}

impl Diagnostics {
    /// Whether logs, events and the content of objects are left out, since they could quote values
    /// that would not be recognised.
    pub fn has_unread_secrets(&self) -> bool {
        self.scrubber.has_unread_secrets
    }

    pub fn redact(&self, text: &str) -> String {
        self.scrubber.text(text)
    }

    /// Gives `write` the relative path and the redacted text of each file. Logs are large, so they
    /// are read only now, a few at a time.
    pub async fn write<E: From<Error>>(
        mut self,
        connection: &Connection,
        log_since: Option<Duration>,
        mut write: impl FnMut(&str, &str) -> Result<(), E>,
    ) -> Result<Summary, E> {
        if !self.has_unread_secrets() {
            self.write_events(connection, &mut write).await?;
            self.write_logs(connection, log_since, &mut write).await?;
        }

        let Collection { objects, errors, .. } = self.found;
        let summary = Summary { objects: objects.len(), failed_requests: errors.len() };
        for (id, object) in objects {
            write(&(file_stem(&id) + ".yaml"), &to_yaml(&self.scrubber.object(object))?)?;
        }

        if !errors.is_empty() {
            let lines: String = errors.iter().map(|error| format!("{error}\n")).collect();
            write("errors.txt", &self.scrubber.text(&lines))?;
        }
        Ok(summary)
    }

    async fn write_events<E: From<Error>>(
        &mut self,
        connection: &Connection,
        write: &mut impl FnMut(&str, &str) -> Result<(), E>,
    ) -> Result<(), E> {
        let namespaces: Vec<_> = self.found.namespaces().into_iter().map(String::from).collect();
        for namespace in &namespaces {
            let events = evidence::events(connection, namespace, &mut self.found.errors).await;
            let ours = self.found.own_events(events).into_iter();
            let ours: Vec<_> = ours.map(|event| self.scrubber.object(event)).collect();
            write(&format!("{}/events.yaml", safe(namespace)), &to_yaml(&ours)?)?;
        }
        Ok(())
    }

    async fn write_logs<E>(
        &mut self,
        connection: &Connection,
        since: Option<Duration>,
        write: &mut impl FnMut(&str, &str) -> Result<(), E>,
    ) -> Result<(), E> {
        let logs = self.found.pods().flat_map(Log::all_of);
        let extent = Extent { since, ..WHOLE_LOG };
        let reads: Vec<_> = logs.map(|log| read_log(connection, log, extent)).collect();

        let mut answers = stream::iter(reads).buffered(AT_ONCE);
        while let Some(answer) = answers.next().await {
            match answer {
                Ok((file, text)) => write(&file, &self.redact(&text))?,
                Err(error) => self.found.errors.push(error),
            }
        }
        Ok(())
    }
}

/// The name of the log's file, and its text, which is not redacted yet.
async fn read_log(
    connection: &Connection,
    log: Log,
    extent: Extent,
) -> Result<(String, String), ReadError> {
    let run = if log.previous { ".previous" } else { "" };
    let file = format!("{}.{}{run}.log", file_stem(&log.pod), safe(&log.container));
    match log.read(connection, extent).await {
        Ok(text) => Ok((file, text)),
        Err(source) => Err(ReadError::Log { file, source }),
    }
}

fn to_yaml(value: &impl Serialize) -> Result<String> {
    Ok(yaml::to_string(value)?)
}
