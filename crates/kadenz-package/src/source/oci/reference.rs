//! Addresses of the form `oci://host[:port]/repository[:tag][@sha256:…]`.

use std::fmt;

use kadenz_render::Problem;
use url::Url;

pub(super) const SCHEME: &str = "oci://";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Reference {
    /// With its port, if it has one.
    pub host: String,
    pub repository: String,
    pub tag: Option<String>,
    pub digest: Option<String>,
}

impl Reference {
    pub(super) fn parse(text: &str) -> Result<Self, Problem> {
        // The text is not quoted: it may hold a password.
        let fault = |cause: &str| {
            Problem::new(format!("not a valid oci:// address: {cause}"))
                .hint("write it as oci://registry.example/team/name:1.0.0")
        };
        let rest =
            text.strip_prefix(SCHEME).ok_or_else(|| fault("it does not start with oci://"))?;
        let (host, path) = rest
            .trim_end_matches('/')
            .split_once('/')
            .ok_or_else(|| fault("it names no repository"))?;
        if host.contains('@') {
            return Err(fault("it holds credentials").hint("log in with `docker login` instead"));
        }
        if host.is_empty()
            || host.contains(['?', '#', '\\'])
            || Url::parse(&format!("https://{host}")).is_err()
        {
            return Err(fault("its host is malformed"));
        }
        let (path, digest) =
            path.split_once('@').map_or((path, None), |(path, digest)| (path, Some(digest)));
        let (repository, tag) =
            path.split_once(':').map_or((path, None), |(path, tag)| (path, Some(tag)));
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_part = |part: &str| {
            part.starts_with(is_plain)
                && part.ends_with(is_plain)
                && part.chars().all(|c| is_plain(c) || "._-".contains(c))
        };
        if !repository.split('/').all(is_part) {
            return Err(fault("a repository is lowercase letters, digits, '.', '_', '-' and '/'"));
        }
        if digest.is_some_and(|digest| !is_digest(digest)) {
            return Err(fault("a digest is `sha256:` and 64 hex digits"));
        }
        let reference = Self {
            host: host.into(),
            repository: repository.into(),
            tag: None,
            digest: digest.map(Into::into),
        };
        match tag {
            Some(tag) => reference.at_version(tag),
            None => Ok(reference),
        }
    }

    /// This reference with the tag of `version`.
    pub(super) fn at_version(self, version: &str) -> Result<Self, Problem> {
        let tag = version.replace('+', "_");
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !(1..=128).contains(&tag.len())
            || tag.starts_with(['.', '-'])
            || !tag.chars().all(is_allowed)
        {
            return Err(Problem::new(format!("{version:?} cannot be a tag"))
                .in_file(self.to_string())
                .hint("use a version such as 1.0.0"));
        }
        Ok(Self { tag: Some(tag), ..self })
    }
}

pub(super) fn is_digest(text: &str) -> bool {
    let is_hex = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(is_hex))
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{SCHEME}{}/{}", self.host, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(out, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(out, "@{digest}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_or_refused() {
        let pinned = format!("oci://a.example/b:1@sha256:{}", "0".repeat(64));
        for good in ["oci://a.example/b/c", "oci://[::1]:5000/b:1.0.0_build.1", &pinned] {
            assert_eq!(Reference::parse(good).unwrap().to_string(), good);
        }
        for bad in [
            "a/b",
            "oci://a",
            "oci:///b",
            "oci://a/B",
            "oci://a/../b",
            "oci://a/b:",
            "oci://a/b:1/2",
            "oci://a/b@md5:1",
            "oci://me:hunter2@a/b",
        ] {
            assert!(!Reference::parse(bad).unwrap_err().to_string().contains("hunter2"), "{bad}");
        }
    }
}
