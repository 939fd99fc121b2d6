//! What downloads are given: where logins and the cache are, and what to trust.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kadenz_fetch::oci;
use kadenz_fetch::proxy::Rules;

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
            ..Self::default()
        }
    }

    pub(super) fn for_registries(&self) -> oci::Settings {
        oci::Settings { login_files: self.registry_logins.clone(), ca_files: self.ca_files.clone() }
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
