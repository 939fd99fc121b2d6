//! `kadenz graph`: what depends on what, in a package or in a live tree.

use jiff::Timestamp;
use kadenz_ops::tree::fetch;

use crate::diagram::{self, Diagram};
use crate::failure::Result;
use crate::format::Format;
use crate::global::{self, Global};
use crate::output;
use crate::source_args::{EnvironmentArg, SourceArgs};

/// Draw the dependency graph of a package or of an Instance
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  kadenz graph ./streaming\n  kadenz graph --instance shop -o svg > shop.svg"
)]
pub struct Args {
    /// A name, folder, archive or URL; needs no cluster
    #[arg(required_unless_present = "instance", conflicts_with = "instance")]
    package: Option<String>,

    /// Draw this Instance's tree, with states, durations and the critical path
    #[arg(long, value_name = "NAME", value_parser = global::instance_name, conflicts_with = "env")]
    instance: Option<String>,

    #[arg(short, long, value_name = "FORMAT", default_value = "tree")]
    output: Drawing,

    #[command(flatten)]
    environment: EnvironmentArg,
    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Drawing {
    Tree,
    Json,
    Dot,
    Mermaid,
    Svg,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let diagram = if let Some(name) = &self.instance {
            let tree = fetch::tree(&global.connect().await?, name).await?;
            Diagram::of_tree(&tree, Timestamp::now())
        } else {
            let package = self.package.as_deref().unwrap_or_default();
            let source = SourceArgs {
                environment: self.environment.name,
                leaves_encrypted: true,
                ..self.source
            };
            let graph = source.resolve(global, package).await?;
            Diagram::of_package(&graph.root().spec, |name| graph.by_name(name).map(|it| &it.spec))?
        };
        output::write(match self.output {
            Drawing::Tree => diagram::text::tree(&diagram),
            Drawing::Json => Format::Json.render(&diagram)?,
            Drawing::Dot => diagram::text::dot(&diagram),
            Drawing::Mermaid => diagram::text::mermaid(&diagram),
            Drawing::Svg => diagram::svg::draw(&diagram),
        });
        Ok(())
    }
}
