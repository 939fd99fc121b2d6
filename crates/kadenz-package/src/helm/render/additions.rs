//! Templates that are added to a chart, for what `helm template` cannot be told or asked.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::Files;
use crate::helm::chart;

const NOTES: &str = "templates/NOTES.txt";
/// Helm runs templates in reverse order of their names, so this one follows the notes themselves.
const NOTES_CARRIER: &str = "templates/NOTES.kadenz.yaml";

/// `helm template` knows only revision 1. All charts of a release share one `.Release`, and Helm
/// runs the template with the deepest path first.
pub(super) fn revision(revision: u32) -> Option<(String, String)> {
    let name = format!("templates/{}revision.yaml", "z/".repeat(3 * chart::DEPTH));
    (revision > 1)
        .then(|| (name, format!(r#"{{{{- $_ := set .Release "Revision" {revision} }}}}"#)))
}

/// `helm template` drops the notes, so an object carries them out.
pub(super) fn notes(files: &Files) -> Option<(String, String)> {
    const CARRIER: &str = r#"
apiVersion: kadenz.dev/v1
kind: Notes
metadata: {name: notes}
text: {{ include (print .Template.BasePath "/NOTES.txt") . | replace "<no value>" "" | b64enc | quote }}
"#;
    files.contains_key(NOTES).then(|| (NOTES_CARRIER.into(), CARRIER.into()))
}

/// The notes, if this is the object that carries them.
pub(super) fn notes_in(source: &str, object: &Value) -> Option<String> {
    let encoded = object["text"].as_str().filter(|_| source.ends_with(NOTES_CARRIER))?;
    Some(String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).ok()?).into_owned())
}
