//! Takes what Helm renders through a pipe, so that no Secret reaches the disk.
//!
//! Helm must render into a folder. Given a cluster, it would check whatever it printed, and refuse
//! kinds that come later in the plan and objects that belong to no release of its own. So each file
//! that it may write there is made beforehand, as a link to its standard output.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use kadenz_object::text;

use crate::helm::chart::Chart;
use crate::{Error, archive, files};

/// Beneath Helm's working folder.
pub(super) const FOLDER: &str = "kadenz-rendered";

pub(super) fn prepare(home: &Path, chart: &Chart) -> io::Result<()> {
    link_templates(&home.join(FOLDER), chart, &chart.name)
}

/// `name` is the chart's name or alias, by which Helm calls its folder.
fn link_templates(parent: &Path, chart: &Chart, name: &str) -> io::Result<()> {
    let Some(folder) = archive::join("", name).map(|name| parent.join(name)) else { return Ok(()) };
    let templates = chart.files.keys().filter(|path| path.starts_with("templates/"));
    for template in templates.filter(|path| !files::file_name(path).starts_with('_')) {
        let link = folder.join(template);
        link.parent().map_or(Ok(()), fs::create_dir_all)?;
        match std::os::unix::fs::symlink("/dev/stdout", link) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }

    for subchart in &chart.subcharts {
        let entries = chart.dependencies.iter().filter(|it| text(it, "/name") == subchart.name);
        let aliases = entries.map(|it| text(it, "/alias")).filter(|alias| !alias.is_empty());
        for name in aliases.chain([subchart.name.as_str()]).collect::<BTreeSet<_>>() {
            link_templates(&folder.join("charts"), subchart, name)?;
        }
    }
    Ok(())
}

/// The documents with their templates, in Helm's order. After each, Helm says that it wrote it.
pub(super) fn documents(home: &Path, stdout: &str) -> Result<Vec<(String, String)>, Error> {
    let (mut documents, mut pending) = (Vec::new(), String::new());
    let mut read_from_disk = BTreeSet::new();
    let wrote = format!("wrote {FOLDER}/");

    for line in stdout.split_inclusive('\n') {
        let Some(name) = line.trim_end_matches('\n').strip_prefix(&wrote) else {
            pending.push_str(line);
            continue;
        };
        let file = home.join(FOLDER).join(name);
        match std::mem::take(&mut pending).split_once(&format!("---\n# Source: {name}\n")) {
            Some((_, document)) => documents.push((name.to_owned(), document.to_owned())),
            // It had no link, and its objects must not be lost.
            None if !file.is_symlink() && read_from_disk.insert(name) => {
                let bytes = files::read_one(&file)?;
                documents.push((name.to_owned(), String::from_utf8_lossy(&bytes).into_owned()));
            }
            None => {}
        }
    }
    Ok(documents)
}
