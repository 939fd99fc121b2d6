//! The generated pages are those that the code gives now.

use std::{env, fs};

use clap::CommandFactory;
use kadenz::cli::Cli;
use similar::TextDiff;

use crate::{command_line, custom_resources, root};

/// With this variable set, the tests write the pages.
const RENEW: &str = "KADENZ_RENEW_DOCS";

#[track_caller]
fn assert_current(path: &str, source: &str, page: &str) {
    let page =
        format!("<!-- Generated from {source}. Edit there, and run `make docs`. -->\n\n{page}");
    let file = root().join(path);
    if env::var_os(RENEW).is_some_and(|value| !value.is_empty()) {
        fs::write(&file, &page).unwrap();
    }

    // Git may have checked it out with CRLF.
    let stored = fs::read_to_string(&file).unwrap_or_default().replace("\r\n", "\n");
    assert!(
        stored == page,
        "{}\n{path} is stale. Renew it with `make docs`, or run this test with {RENEW}=1.",
        TextDiff::from_lines(&stored, &page).unified_diff().context_radius(1),
    );
}

#[test]
fn the_command_line_reference_is_current() {
    let page = command_line::page(Cli::command());
    assert_current("docs/cli.md", "the help texts in crates/kadenz", &page);
}

#[test]
fn the_custom_resource_reference_is_current() {
    let page = custom_resources::page(&kadenz_ops::setup::all_crds());
    assert_current("docs/crds.md", "the types of crates/kadenz-api", &page);
}
