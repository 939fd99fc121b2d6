//! The Helm release that an Instance of a chart is: its revisions, its notes and its records.
//!
//! An accepted revision of a chart gets the number that Helm would give it (`revision`). Its plan
//! applies the sections of one render. Once it is ready, it is written as a release
//! record (`history`, `record`), so that Helm's own commands tell the truth and can carry on.

pub(crate) mod delete_hooks;
pub(crate) mod history;
pub(crate) mod leave;
mod notes;
mod record;
pub(crate) mod revision;
pub(crate) mod takeover;

pub use record::helm_record_selector;
