//! Lists the files of `health/`, so that adding one takes no change to the code.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=health");
    let mut names = Vec::new();
    for entry in fs::read_dir("health")? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort();

    let mut list = String::new();
    for group in names.iter().filter_map(|name| name.strip_suffix(".yaml")) {
        let path = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/health/{group}.yaml")"#);
        writeln!(list, "({group:?}, include_str!({path})),")?;
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    Ok(fs::write(out.join("health_files.rs"), format!("&[{list}]"))?)
}
