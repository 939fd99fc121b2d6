//! The two commands that a simulated container knows. Nothing runs, and no real file is read.

use std::collections::BTreeMap;

use kadenz_object::annotation;
use serde::Deserialize;
use serde_json::Value;

const FILES: &str = "sandbox.kadenz.dev/files";
const DEFAULT_CONTENT: &str = "SIMULATED=true\n";
const MAX_FILE_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
#[serde(untagged)]
enum File {
    Text(String),
    Filler { size: usize },
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct NonZeroExit {
    pub code: u8,
    pub message: String,
}

#[derive(Debug, thiserror::Error)]
enum FileError {
    #[error("{FILES} is not a JSON map of paths to text or {{\"size\": N}}: {0}")]
    Annotation(#[from] serde_json::Error),
    #[error("{0}: a simulated file holds at most {MAX_FILE_BYTES} bytes")]
    TooLarge(String),
    #[error("{0}: No such file or directory")]
    Missing(String),
    #[error("{path}: {source}")]
    Archive { path: String, source: std::io::Error },
}

/// The command's standard output.
pub(super) fn run(pod: &Value, command: &[&str]) -> Result<Vec<u8>, NonZeroExit> {
    let (program, output) = match command {
        ["stat", "-c", "%s", path] => {
            ("stat", content(pod, path).map(|bytes| format!("{}\n", bytes.len()).into()))
        }
        ["tar", "cf", "-", path] => {
            ("tar", content(pod, path).and_then(|bytes| archive(path, &bytes)))
        }
        _ => {
            let message =
                "this pod is simulated: it answers only `stat -c %s FILE` and `tar cf - FILE`\n"
                    .into();
            return Err(NonZeroExit { code: 127, message });
        }
    };
    output.map_err(|cause| NonZeroExit { code: 1, message: format!("{program}: {cause}\n") })
}

fn content(pod: &Value, path: &str) -> Result<Vec<u8>, FileError> {
    let Some(files) = annotation(pod, FILES) else { return Ok(DEFAULT_CONTENT.into()) };
    let mut files: BTreeMap<String, File> = serde_json::from_str(files)?;
    match files.remove(path) {
        Some(File::Text(text)) => Ok(text.into()),
        Some(File::Filler { size }) if size <= MAX_FILE_BYTES => Ok(vec![b'x'; size]),
        Some(File::Filler { .. }) => Err(FileError::TooLarge(path.into())),
        None => Err(FileError::Missing(path.into())),
    }
}

fn archive(path: &str, content: &[u8]) -> Result<Vec<u8>, FileError> {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(content.len() as u64);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);

    let mut archive = tar::Builder::new(Vec::new());
    let added = archive.append_data(&mut header, path.trim_start_matches('/'), content);
    added
        .and_then(|()| archive.into_inner())
        .map_err(|source| FileError::Archive { path: path.into(), source })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn stat_answers_from_the_annotation() {
        let files = r#"{"/a": "héllo", "/big": {"size": 2000000}, "/huge": {"size": 99999999999}}"#;
        for (files, path, expected) in [
            (None, "/anything", Ok("15\n")),
            (Some(files), "/a", Ok("6\n")),
            (Some(files), "/big", Ok("2000000\n")),
            (Some(files), "/huge", Err(1)),
            (Some(files), "/other", Err(1)),
            (Some("[]"), "/a", Err(1)),
        ] {
            let pod = json!({"metadata": {"annotations": {FILES: files}}});
            let actual = run(&pod, &["stat", "-c", "%s", path]).map_err(|exit| exit.code);
            assert_eq!(actual, expected.map(Vec::from), "{path} in {files:?}");
        }
    }
}
