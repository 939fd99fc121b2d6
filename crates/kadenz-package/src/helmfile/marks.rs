//! What helmfile gets in place of an encrypted value, so that nothing is decrypted.
//!
//! A mark names its file and its leaf, so it can be traced wherever a template has put it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use kadenz_object::leaves;
use regex::Regex;
use serde_json::Value;

use crate::{Error, HostEnv, Keys, files, sops};

/// Two evaluations differ in their marks, and in nothing else.
pub(super) const FIRST: &str = "a";
pub(super) const SECOND: &str = "b";

static MARK: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new("[ab]kadenzmark([0-9a-f]+)x([0-9a-f]*)x").ok());

/// An encrypted leaf.
pub(super) struct Mark {
    pub file: PathBuf,
    pub pointer: String,
    /// Where it stands in the text.
    pub span: std::ops::Range<usize>,
}

pub(super) fn marks_in(text: &str) -> Vec<Mark> {
    let decoded =
        |part: Option<regex::Match>| String::from_utf8(hex::decode(part?.as_str()).ok()?).ok();
    let mark = |found: regex::Captures| {
        Some(Mark {
            file: decoded(found.get(1))?.into(),
            pointer: decoded(found.get(2))?,
            span: found.get(0)?.range(),
        })
    };
    MARK.iter().flat_map(|pattern| pattern.captures_iter(text)).filter_map(mark).collect()
}

/// The files whose marks `values` hold, each once.
pub(super) fn files_in(values: &Value) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        marks_in(&values.to_string()).into_iter().map(|mark| mark.file).collect();
    files.sort();
    files.dedup();
    files
}

/// The values of an encrypted file, with a mark for each encrypted leaf.
pub(super) fn marked(file: &Path, run: &str) -> Result<Value, Error> {
    let mut host = HostEnv::default();
    host.keys = Keys::unused();
    let shown = file.display().to_string();
    let document =
        sops::document(&files::read_one(file)?, &host).map_err(|it| it.in_file(&shown))?;

    let mut values = document.node.to_value();
    let leaves: Vec<_> = leaves::of(&values).into_iter().map(|it| it.0).collect();
    for at in leaves.iter().filter(|at| document.secret.contains(*at)) {
        let mark = format!("{run}kadenzmark{}x{}x", hex::encode(&shown), hex::encode(at));
        values.pointer_mut(at).into_iter().for_each(|leaf| *leaf = mark.as_str().into());
    }
    // A file under `secrets` that SOPS has not encrypted may be one that git-crypt has opened.
    if document.secret.is_empty() && run == SECOND {
        for at in &leaves {
            if let Some(Value::String(text)) = values.pointer_mut(at).filter(|it| **it != "") {
                *text = scrambled(text);
            }
        }
    }
    Ok(values)
}

/// Another text of the same shape, so that a template that takes `secret` apart takes this too.
pub(super) fn scrambled(secret: &str) -> String {
    let other = |it: char| match it {
        'a' => 'b',
        'A' => 'B',
        '1' => '2',
        _ if it.is_ascii_digit() => '1',
        _ if it.is_uppercase() => 'A',
        _ if it.is_alphanumeric() => 'a',
        _ => it,
    };
    let text: String = secret.chars().map(other).collect();
    if text == secret { format!("a{text}") } else { text }
}
