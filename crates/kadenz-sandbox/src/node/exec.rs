//! The two commands that a simulated container knows. Nothing runs, and no real file is read.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::api::annotation;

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
pub(super) struct Failure {
    pub code: u8,
    pub message: String,
}

/// The command's standard output.
pub(super) fn run(pod: &Value, command: &[&str]) -> Result<Vec<u8>, Failure> {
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
            return Err(Failure { code: 127, message });
        }
    };
    output.map_err(|cause| Failure { code: 1, message: format!("{program}: {cause}\n") })
}

fn content(pod: &Value, path: &str) -> Result<Vec<u8>, String> {
    let Some(files) = annotation(pod, FILES) else { return Ok(DEFAULT_CONTENT.into()) };
    let mut files: BTreeMap<String, File> = serde_json::from_str(files).map_err(|error| {
        format!("{FILES} is not a JSON map of paths to text or {{\"size\": N}}: {error}")
    })?;
    match files.remove(path) {
        Some(File::Text(text)) => Ok(text.into()),
        Some(File::Filler { size }) if size <= MAX_FILE_BYTES => Ok(vec![b'x'; size]),
        Some(File::Filler { .. }) => {
            Err(format!("{path}: a simulated file holds at most {MAX_FILE_BYTES} bytes"))
        }
        None => Err(format!("{path}: No such file or directory")),
    }
}

fn archive(path: &str, content: &[u8]) -> Result<Vec<u8>, String> {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(content.len() as u64);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    let mut archive = tar::Builder::new(Vec::new());
    let added = archive.append_data(&mut header, path.trim_start_matches('/'), content);
    added.and_then(|()| archive.into_inner()).map_err(|error| format!("{path}: {error}"))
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
            let actual = run(&pod, &["stat", "-c", "%s", path]).map_err(|failure| failure.code);
            assert_eq!(actual, expected.map(Vec::from), "{path} in {files:?}");
        }
    }
}
