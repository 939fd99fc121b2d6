//! What Helm does beyond rendering: hooks, `crds/`, notes, and the records of a release.
//!
//! An accepted revision of a chart gets the number that Helm would give it (`revision`). Its plan
//! applies the sections of one render (`sections`). Once it is ready, it is written as a release
//! record (`history`, `record`), so that Helm's own commands tell the truth and can carry on.

mod crds;
mod delete_hooks;
mod history;
mod leave;
pub(crate) mod marks;
mod notes;
mod post_hooks;
mod record;
mod revision;
mod sections;
mod takeover;

pub(crate) use marks::has_marks;
pub use record::helm_record_selector;
