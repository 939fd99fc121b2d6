//! `kadenz version`. It needs no cluster.

use std::env::consts::{ARCH, OS};

use kadenz_api::FORMAT_REVISION;
use serde_json::{Value, json};

use crate::failure::Result;
use crate::format::Format;
use crate::global::Global;
use crate::output;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Print the version of this program
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print data for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub async fn run(self, _: &Global) -> Result {
        match self.output {
            Some(format) => format.print(&report())?,
            None => output::line(format!(
                "kadenz {VERSION} (format revision {FORMAT_REVISION}, {OS}/{ARCH})"
            )),
        }
        Ok(())
    }
}

pub fn report() -> Value {
    json!({"version": VERSION, "formatRevision": FORMAT_REVISION, "platform": format!("{OS}/{ARCH}")})
}
