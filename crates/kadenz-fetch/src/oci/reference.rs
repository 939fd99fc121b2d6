//! Addresses of the form `oci://[user:password@]host[:port]/repository[:tag][@sha256:…]`.

use std::fmt;

use url::Url;

use crate::{Cause, Error, Login, ReferenceError, address};

const SCHEME: &str = "oci://";

/// Whether `text` names something in a registry.
pub fn is_reference(text: &str) -> bool {
    text.starts_with(SCHEME)
}

/// It displays without its login.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// With its port, if it has one.
    pub host: String,
    pub repository: String,
    pub tag: Option<String>,
    pub digest: Option<String>,
    pub(super) login: Option<Login>,
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let fault = |why| Cause::BadReference(why).at(text);
        let (text, login) = address::split_login(text);
        let rest = text.strip_prefix(SCHEME).ok_or_else(|| fault(ReferenceError::NoScheme))?;
        let (host, path) = rest
            .trim_end_matches('/')
            .split_once('/')
            .ok_or_else(|| fault(ReferenceError::NoRepository))?;
        if host.is_empty()
            || host.contains(['?', '#', '\\'])
            || Url::parse(&format!("https://{host}")).is_err()
        {
            return Err(fault(ReferenceError::BadHost));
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
            return Err(fault(ReferenceError::BadRepository));
        }
        if digest.is_some_and(|digest| !is_digest(digest)) {
            return Err(fault(ReferenceError::BadDigest));
        }

        let reference = Self {
            host: host.into(),
            repository: repository.into(),
            tag: None,
            digest: digest.map(Into::into),
            login,
        };
        match tag {
            Some(tag) => reference.at_version(tag),
            None => Ok(reference),
        }
    }

    /// This reference with the tag of `version`, in which `+` is written as `_`.
    pub fn at_version(self, version: &str) -> Result<Self, Error> {
        let tag = version.replace('+', "_");
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !(1..=128).contains(&tag.len())
            || tag.starts_with(['.', '-'])
            || !tag.chars().all(is_allowed)
        {
            return Err(Cause::BadReference(ReferenceError::BadTag(version.into())).at(self));
        }
        Ok(Self { tag: Some(tag), ..self })
    }

    /// The address of the repository alone.
    pub fn name(&self) -> String {
        format!("{SCHEME}{}/{}", self.host, self.repository)
    }

    /// Whether it names one artifact, and not only a repository.
    pub fn is_pinned(&self) -> bool {
        self.tag.is_some() || self.digest.is_some()
    }

    pub(super) fn for_client(&self) -> oci_client::Reference {
        let (host, repository) = (self.host.clone(), self.repository.clone());
        match (&self.digest, &self.tag) {
            (Some(digest), _) => {
                oci_client::Reference::with_digest(host, repository, digest.clone())
            }
            (None, tag) => {
                oci_client::Reference::with_tag(host, repository, tag.clone().unwrap_or_default())
            }
        }
    }
}

/// The version that a tag stands for.
pub fn version_of(tag: &str) -> String {
    tag.replace('_', "+")
}

pub(super) fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(crate::cache::is_sha256)
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name())?;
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
            "oci://me:hunter2@a/B",
        ] {
            assert!(!Reference::parse(bad).unwrap_err().to_string().contains("hunter2"), "{bad}");
        }
    }
}
