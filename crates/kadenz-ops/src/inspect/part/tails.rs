//! The last log lines of a part's failing containers.

use futures::future::join_all;
use kadenz_api::ObjectId;
use kadenz_cluster::connect::Connection;

use crate::inspect::censor::Censor;
use crate::inspect::logs::{Extent, Log};

const MOST_CONTAINERS: usize = 4;
const LAST_LINES: Extent = Extent { lines: 50, bytes: 128 << 10, since: None, timestamps: false };

pub struct Tail {
    pub pod: ObjectId,
    pub container: String,
    /// The lines are those of the run before the last restart.
    pub is_previous: bool,
    /// The lines, or why they cannot be read. None if they are withheld.
    pub text: Option<Result<String, String>>,
    /// Shows the whole log.
    pub command: String,
}

pub(super) async fn read(connection: &Connection, censor: &Censor) -> Vec<Tail> {
    let logs = censor.found.pods().flat_map(Log::of_failing).take(MOST_CONTAINERS);
    join_all(logs.map(|log| tail(connection, censor, log)).collect::<Vec<_>>()).await
}

async fn tail(connection: &Connection, censor: &Censor, log: Log) -> Tail {
    let text = match censor.is_blind() {
        true => None,
        false => Some(match log.read(connection, LAST_LINES).await {
            Ok(text) => Ok(censor.redact(&text)),
            Err(error) => Err(censor.redact(&error.to_string())),
        }),
    };
    let command = log.command();
    Tail { pod: log.pod, container: log.container, is_previous: log.previous, text, command }
}
