//! An address together with what its server needs of us.

use kadenz_fetch::{Access, address};
use kadenz_object::Problem;
use url::Url;

/// It displays without a login or a query.
#[derive(Clone, Debug)]
pub(crate) struct Remote {
    /// Without a login. An index on disk has a `file` URL.
    pub url: Url,
    pub(super) access: Access,
    pub(super) pass_credentials_all: bool,
}

impl Remote {
    pub(crate) fn anonymous(url: Url) -> Self {
        Self { url, access: Access::default(), pass_credentials_all: false }
    }

    /// The archive that this index lists as `written`.
    ///
    /// The index's login and query go with it only to the same server, and only an index on disk may
    /// name a file.
    pub(super) fn join(&self, written: &str) -> Result<Self, Problem> {
        let fault = |message: String| Problem::new(message).in_file(self.to_string());
        let (written, own_login) = address::split_login(written);
        let url = self.url.join(&written);
        let mut url =
            url.map_err(|why| fault(format!("an archive's address is not valid: {why}")))?;
        let is_on_disk = (self.url.scheme(), url.scheme()) == ("file", "file");
        if !is_on_disk && !matches!(url.scheme(), "http" | "https" | "oci") {
            let shown = address::redacted(url.as_str());
            return Err(fault(format!(
                "an archive must be at an http, https or oci address, not {shown}"
            )));
        }

        let is_same_server = address::is_same_server(&self.url, &url);
        if is_same_server && url.query().is_none() {
            url.set_query(self.url.query());
        }
        let mut access = if self.pass_credentials_all {
            self.access.clone()
        } else {
            self.access.passed(&self.url, &url)
        };
        access.login = own_login.or(access.login);
        Ok(Self { url, access, pass_credentials_all: false })
    }
}

impl std::fmt::Display for Remote {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&address::redacted(self.url.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_follows_an_archive_to_another_server_only_if_told_to() {
        let (url, login) =
            address::parse("https://me:pw@a.example/charts/index.yaml?sig=1").unwrap();
        let index =
            Remote { access: Access { login, ..Access::default() }, ..Remote::anonymous(url) };
        let passing = Remote { pass_credentials_all: true, ..index.clone() };
        for (written, expected, has_login) in [
            ("web.tgz", "https://a.example/charts/web.tgz?sig=1", true),
            ("https://a.example/web.tgz?sig=2", "https://a.example/web.tgz?sig=2", true),
            ("https://b.example/web.tgz", "https://b.example/web.tgz", false),
            ("http://a.example/web.tgz", "http://a.example/web.tgz", false),
        ] {
            let archive = index.join(written).unwrap();
            assert_eq!(
                (archive.url.as_str(), archive.access.login.is_some()),
                (expected, has_login)
            );
            assert!(passing.join(written).unwrap().access.login.is_some());
        }
        assert!(index.join("file:///web.tgz").is_err());
    }
}
