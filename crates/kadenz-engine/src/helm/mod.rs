//! What Helm does beyond rendering: hooks, `crds/`, notes, and the records of a release.

mod marks;
mod post_hooks;

pub(crate) use marks::has_marks;
