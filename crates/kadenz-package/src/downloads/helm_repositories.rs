//! The repositories of `helm repo add`, with their logins and certificates.

use std::path::Path;

use kadenz_fetch::{Access, Login, Pem, Tls, address};
use kadenz_object::yaml::Node;
use kadenz_object::{Problem, yaml};
use url::Url;

use crate::error::shown;
use crate::{Error, folder};

#[derive(Clone, Debug)]
pub(super) struct HelmRepository {
    pub name: String,
    /// As Helm stores it, which may be with a login.
    pub address: String,
    pub access: Access,
    /// The login also goes to the other servers that the index names.
    pub pass_credentials_all: bool,
}

/// Reads Helm's `repositories.yaml`. Without one there are no repositories.
pub(super) fn read(path: &Path) -> Result<Vec<HelmRepository>, Error> {
    // `HELM_REPOSITORY_CONFIG=/dev/null` is a common way to have none.
    if !path.is_file() {
        return Ok(Vec::new());
    }
    let repair = "repair Helm's list of repositories, or name another in HELM_REPOSITORY_CONFIG";
    parse(&folder::read_file(path)?)
        .map_err(|problem| problem.in_file(shown(path)).hint(repair).into())
}

fn parse(bytes: &[u8]) -> Result<Vec<HelmRepository>, Problem> {
    let document = yaml::document(&yaml::decode(bytes)?)?;
    if !document.is_null() && document.as_map().is_none() {
        return Err(
            document.problem(format!("the file must be a map, not {}", document.describe()))
        );
    }
    let Some(list) = document.get("repositories").filter(|list| !list.is_null()) else {
        return Ok(Vec::new());
    };
    let entries = list.as_list().ok_or_else(|| list.problem("`repositories` must be a list"))?;
    Ok(entries.iter().map(entry).collect())
}

fn entry(node: &Node) -> HelmRepository {
    let text = |key| crate::files::field(node, key);
    let file =
        |key| Some(text(key)).filter(|path| !path.is_empty()).map(|path| Pem::File(path.into()));
    let flag = |key| node.get(key).and_then(Node::scalar).is_some_and(|value| value == true);
    let login = Some(Login { user: text("username").into(), password: text("password").into() });
    let tls = Tls {
        ca_files: file("caFile").into_iter().collect(),
        identity: file("certFile").zip(file("keyFile")),
        identity_travels: true,
        insecure: flag("insecure_skip_tls_verify"),
    };
    let login = login.filter(|login| !login.user.is_empty());
    HelmRepository {
        name: text("name").into(),
        address: text("url").into(),
        access: Access {
            login: login.or_else(|| address::split_login(text("url")).1),
            tls,
            ..Access::default()
        },
        pass_credentials_all: flag("pass_credentials_all"),
    }
}

/// The innermost repository that `url` lies in. Of two at one address, one with a login.
pub(super) fn holding<'a>(all: &'a [HelmRepository], url: &Url) -> Option<&'a HelmRepository> {
    let depth = |repository: &HelmRepository| {
        let (root, _) = address::parse(&repository.address).ok()?;
        let folder = root.path().trim_end_matches('/');
        let rest = url.path().strip_prefix(folder)?;
        let is_inside = root.origin() == url.origin() && (rest.is_empty() || rest.starts_with('/'));
        is_inside.then_some(folder.len())
    };
    let ranked = all.iter().filter_map(|it| Some(((depth(it)?, it.access.login.is_some()), it)));
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, repository)| repository)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gets_the_login_of_the_innermost_repository() {
        let file = "repositories:
- {name: top, url: 'https://a.example'}
- {name: team, url: 'https://a.example/team/', username: me, password: 0123.10}
- {name: open, url: 'https://a.example/team'}";
        let all = parse(file.as_bytes()).unwrap();
        assert_eq!(all[1].access.login.as_ref().unwrap().password, "0123.10");
        for (url, expected) in [
            ("https://a.example/team", Some("team")),
            ("https://a.example/team/web.tgz", Some("team")),
            ("https://a.example/teams", Some("top")),
            ("http://a.example/team", None),
            ("https://a.example:8443/team", None),
        ] {
            let found = holding(&all, &url.parse().unwrap());
            assert_eq!(found.map(|repository| repository.name.as_str()), expected, "{url}");
        }
    }
}
