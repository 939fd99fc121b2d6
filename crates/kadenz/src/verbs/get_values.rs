//! `kadenz get values`: the merged values of one Instance.

use kadenz_object::leaves;
use kadenz_ops::inspect::values::{self, MergedValues};
use serde_json::{Map, Value, json};

use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::global::{Global, instance_name};
use crate::output;

#[derive(Debug, clap::Args)]
#[group(id = "of_values")]
#[command(next_help_heading = "For values")]
pub struct Args {
    /// The Instance, which may be any part of a tree
    #[arg(long, value_name = "NAME", value_parser = instance_name, required_if_eq("what", "values"))]
    instance: Option<String>,

    /// Name the layer that set each value
    #[arg(long)]
    origin: bool,

    /// Leave out the defaults of the chart or package
    #[arg(long)]
    no_defaults: bool,
}

impl Args {
    /// For what is listed, which takes none of these flags.
    pub fn refuse_any(&self) -> Result {
        if self.instance.is_none() && !self.origin && !self.no_defaults {
            return Ok(());
        }
        Err(Failure::usage("--instance, --origin and --no-defaults go with `get values`")
            .hint("`kadenz status --instance NAME` shows one Instance"))
    }

    pub async fn run(self, global: &Global, format: Option<Format>) -> Result {
        let (connection, name) = (global.connect().await?, self.instance.unwrap_or_default());
        let MergedValues { values, origins } =
            values::read(&connection, &name, !self.no_defaults).await?;

        match (self.origin, format) {
            (false, None) => output::write(output::clean(&Format::Yaml.render(&values)?)),
            (false, Some(format)) => format.print(&values)?,
            (true, Some(format)) => {
                let origins: Map<_, _> =
                    origins.into_iter().map(|(at, it)| (at, it.into())).collect();
                format.print(&json!({"values": values, "origins": origins}))?;
            }
            (true, None) => {
                let row = |(at, origin): (String, String)| {
                    vec![path(&values, &at), cell(values.pointer(&at)), origin]
                };
                output::write(output::table(
                    &["NAME", "VALUE", "ORIGIN"],
                    origins.into_iter().map(row),
                ));
            }
        }
        Ok(())
    }
}

/// A leaf's name as `--set` takes it.
fn path(mut values: &Value, pointer: &str) -> String {
    let mut path = String::new();
    for key in leaves::keys(pointer) {
        if let Some(index) = key.parse::<usize>().ok().filter(|_| values.is_array()) {
            (path, values) = (format!("{path}[{index}]"), &values[index]);
        } else {
            let separator = if path.is_empty() { "" } else { "." };
            (path, values) =
                (format!("{path}{separator}{}", key.replace('.', r"\.")), &values[&key]);
        }
    }
    path
}

fn cell(leaf: Option<&Value>) -> String {
    const WIDEST: usize = 60;
    let text =
        leaf.map(leaves::text).filter(|text| !text.is_empty()).unwrap_or_else(|| "\"\"".into());
    console::truncate_str(&output::clean_line(&text), WIDEST, "…").into_owned()
}
