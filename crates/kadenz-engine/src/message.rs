//! Keeps the messages of a status short.

use kadenz_api::Wait;

/// How many items of a list a message names.
const ITEMS_NAMED: usize = 5;
const MESSAGE_BYTES: usize = 4000;

/// The waits, in words. They are not cut, since a secret that is cut is no longer recognised.
pub(crate) fn describe(waits: &[Wait]) -> String {
    abridge(&waits.iter().map(describe_wait).collect::<Vec<_>>(), ", ")
}

pub fn describe_wait(wait: &Wait) -> String {
    match wait.object.name.as_str() {
        "" => wait.reason.clone(),
        _ => format!("{}: {}", wait.object, wait.reason),
    }
}

pub(crate) fn abridge(items: &[String], separator: &str) -> String {
    let named = items.iter().take(ITEMS_NAMED).cloned().collect::<Vec<_>>().join(separator);
    match items.len().saturating_sub(ITEMS_NAMED) {
        0 => named,
        more => format!("{named}{separator}and {more} more"),
    }
}

/// Cuts out the middle of a long message, since the cause is at its end.
pub(crate) fn shorten(message: String) -> String {
    if message.len() <= MESSAGE_BYTES {
        return message;
    }
    let half = MESSAGE_BYTES / 2 - 8;
    let (head, _) = message.split_at(message.floor_char_boundary(half));
    let (_, tail) = message.split_at(message.ceil_char_boundary(message.len() - half));
    format!("{head} … {tail}")
}
