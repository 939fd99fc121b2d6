//! What downloads are given: where logins and the cache are, and what to trust.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kadenz_fetch::git::Ssh;
use kadenz_fetch::proxy::Rules;
use kadenz_fetch::{Access, Allowed, Hidden, Pools, Prefix, oci};
use url::Url;

/// The default has no login, proxy or cache.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub cache: Option<PathBuf>,
    /// The file that `helm repo add` writes.
    pub helm_repositories: Option<PathBuf>,
    /// The files that `helm registry login` and `docker login` write. The first with a login counts.
    pub registry_logins: Vec<PathBuf>,
    /// Authorities to trust beside the system's.
    pub ca_files: Vec<PathBuf>,
    /// The SHA-256 of archives to take although their index lists another.
    pub accepted_digests: Vec<String>,
    pub proxies: Rules,
    /// The variables with which a user's `ssh` and git's credential helpers are run.
    pub user: Option<Hidden<BTreeMap<String, String>>>,
    /// What each server needs of us. These come before what a user's files say.
    pub given: Vec<(Prefix, Access)>,
    pub allowed: Allowed,
    /// How long one download may take, if not ten minutes.
    pub time_limit: Option<Duration>,
    /// They are kept, to ask the same source again and again.
    pub is_polled: bool,
    pub pools: Pools,
}

impl Settings {
    /// Finds Helm's and Docker's files as those programs do, by a user's `variables`.
    pub fn of_user(variables: &BTreeMap<String, String>) -> Self {
        let path = |name: &str| variables.get(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let beneath = |name: &str, rest: &str| Some(path(name)?.join(rest));
        let usual =
            if cfg!(target_os = "macos") { "Library/Preferences/helm" } else { ".config/helm" };
        let helm = path("HELM_CONFIG_HOME")
            .or_else(|| beneath("XDG_CONFIG_HOME", "helm"))
            .or_else(|| beneath("HOME", usual));
        let of_helm =
            |name, file| path(name).or_else(|| helm.as_deref().map(|it: &Path| it.join(file)));
        let docker = beneath("DOCKER_CONFIG", "config.json")
            .or_else(|| beneath("HOME", ".docker/config.json"));
        let logins = [of_helm("HELM_REGISTRY_CONFIG", "registry/config.json"), docker];
        Self {
            helm_repositories: of_helm("HELM_REPOSITORY_CONFIG", "repositories.yaml"),
            registry_logins: logins.into_iter().flatten().collect(),
            proxies: Rules::from_vars(variables),
            user: Some(Hidden(variables.clone())),
            ..Self::default()
        }
    }

    pub(super) fn given_for(&self, url: &Url) -> Option<&Access> {
        let covering = self.given.iter().filter(|(prefix, _)| prefix.covers(url));
        covering.max_by_key(|(prefix, _)| prefix.depth()).map(|(_, access)| access)
    }

    /// What is given for `url`, or else what is `stored` for it, with all that is trusted.
    pub(super) fn access(&self, url: &Url, stored: Option<&Access>) -> Access {
        let mut access = self.given_for(url).or(stored).cloned().unwrap_or_default();
        access.tls.ca_files.extend(self.ca_files.iter().cloned().map(Into::into));
        access.ssh = access.ssh.or_else(|| self.user.clone().map(Ssh::OfUser));
        access
    }

    pub(super) fn for_registry(&self, reference: &oci::Reference) -> oci::Settings {
        let access = reference.name().parse().map(|url| self.access(&url, None));
        oci::Settings {
            login_files: self.registry_logins.clone(),
            access: access.unwrap_or_default(),
            is_polled: self.is_polled,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_variable_locates_each_file() {
        let mut variables = BTreeMap::from([("HOME".to_owned(), "/me".to_owned())]);
        for (name, value, expected) in [
            (
                "XDG_CONFIG_HOME",
                "/x",
                [
                    "/x/helm/repositories.yaml",
                    "/x/helm/registry/config.json",
                    "/me/.docker/config.json",
                ],
            ),
            (
                "HELM_CONFIG_HOME",
                "/h",
                ["/h/repositories.yaml", "/h/registry/config.json", "/me/.docker/config.json"],
            ),
            (
                "HELM_REPOSITORY_CONFIG",
                "/r",
                ["/r", "/h/registry/config.json", "/me/.docker/config.json"],
            ),
            ("HELM_REGISTRY_CONFIG", "/g", ["/r", "/g", "/me/.docker/config.json"]),
            ("DOCKER_CONFIG", "/d", ["/r", "/g", "/d/config.json"]),
        ] {
            variables.insert(name.into(), value.into());
            let settings = Settings::of_user(&variables);
            let found: Vec<_> =
                settings.helm_repositories.into_iter().chain(settings.registry_logins).collect();
            assert_eq!(found, expected.map(PathBuf::from), "{name}");
        }
    }
}
