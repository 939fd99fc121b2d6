//! The names of the files.

use std::hash::{DefaultHasher, Hash, Hasher};

use kadenz_api::ObjectId;

/// Such as `shop/deployment.apps/web`.
pub fn file_stem(id: &ObjectId) -> String {
    let namespace = if id.namespace.is_empty() { "_cluster".into() } else { safe(&id.namespace) };
    let kind = format!("{}.{}", id.kind.to_lowercase(), id.group);
    format!("{namespace}/{}/{}", safe(kind.trim_end_matches('.')), safe(&id.name))
}

/// A name as one short component of a path. Different names stay different.
pub fn safe(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    if name.len() <= 120 && !name.starts_with('.') && name.chars().all(is_plain) {
        return name.into();
    }

    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    let start: String =
        name.chars().take(100).map(|c| if is_plain(c) && c != '.' { c } else { '_' }).collect();
    format!("{start}_{:016x}", hasher.finish())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn any_name_is_one_component_of_its_own() {
        let names = ["web.v1", "..", "a/b", "a:b", &"x".repeat(253), &"x".repeat(252)];
        let files: BTreeSet<_> = names.iter().map(|name| safe(name)).collect();
        assert_eq!(files.len(), names.len());
        assert!(files.contains("web.v1"));
        assert!(
            files.iter().all(|it| it.len() <= 120 && !it.contains('/') && !it.starts_with('.'))
        );
    }
}
