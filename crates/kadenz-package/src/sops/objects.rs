//! Manifests with encrypted leaves.

use base64::prelude::{BASE64_STANDARD, Engine};
use kadenz_object::{Problem, text, yaml};

use super::{Source, has_ciphertext, leaf};
use crate::plain::{self, Located};

/// The objects in `text`, which comes from `file`, each decrypted if it needs to be.
pub(crate) fn parse(text: &str, file: &str, source: Source<'_>) -> Result<Vec<Located>, Problem> {
    let objects = if has_ciphertext(text) {
        decrypted(text, file, source).map_err(|problem| problem.in_file(file))?
    } else {
        plain::parse(text, file)?
    };
    objects.iter().try_for_each(refuse_encoded_ciphertext)?;
    Ok(objects)
}

fn decrypted(text: &str, file: &str, source: Source<'_>) -> Result<Vec<Located>, Problem> {
    let mut nodes = yaml::documents(text)?;
    nodes.retain(|node| !node.is_null());

    let mut objects = Vec::new();
    for document in super::decrypt(nodes, source)? {
        let line = document.node.line;
        let parsed = plain::parse(&document.node.to_yaml(), file);
        for mut located in
            parsed.map_err(|problem| Problem { column: None, ..problem.at_line(line) })?
        {
            located.place.line = Some(line);
            located.secret_texts = document.secret_texts();
            located.secret_texts.extend((!document.salt.is_empty()).then(|| document.salt.clone()));
            objects.push(located);
        }
    }
    Ok(objects)
}

/// A generator of kustomize makes such a Secret from an encrypted file, and drops SOPS's own data.
fn refuse_encoded_ciphertext(Located { object, place, .. }: &Located) -> Result<(), Problem> {
    let data = object["data"].as_object().filter(|_| object["kind"] == "Secret");
    for (key, value) in data.into_iter().flatten() {
        let bytes = BASE64_STANDARD.decode(value.as_str().unwrap_or_default().replace('\n', ""));
        if bytes.is_ok_and(|bytes| str::from_utf8(&bytes).is_ok_and(leaf::is_encrypted)) {
            let name = text(object, "/metadata/name");
            return Err(place
                .problem(format!("the key {key} of the Secret {name} is still encrypted by SOPS"))
                .hint("write the Secret as a manifest, and encrypt that"));
        }
    }
    Ok(())
}
