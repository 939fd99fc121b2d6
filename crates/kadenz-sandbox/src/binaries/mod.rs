//! Finding etcd and the Kubernetes servers.
//!
//! In order: `KADENZ_SANDBOX_BIN`, `KUBEBUILDER_ASSETS`, the cache, conda-forge, the projects' own
//! releases. All three programs come from one place, so that their versions agree, and the cache
//! is filled in one step or not at all.

mod conda;
mod releases;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, io_error};
use crate::places;

const NAMES: [&str; 3] = ["etcd", "kube-apiserver", "kube-controller-manager"];
const KUBERNETES_MINOR: &str = "1.34";

/// The folder that holds the three programs.
pub(crate) fn find(progress: &dyn Fn(&str)) -> Result<PathBuf> {
    if let Some(dir) = named(
        places::from_env("KADENZ_SANDBOX_BIN"),
        places::from_env("KUBEBUILDER_ASSETS"),
        progress,
    )? {
        return Ok(dir);
    }

    let tools = conda::Tool::on_path();
    cached(&places::cache()?, |target| {
        let mut conda = Vec::new();
        for tool in tools {
            progress(&format!(
                "Fetching etcd and Kubernetes {KUBERNETES_MINOR} with {} (first run only)",
                tool.name
            ));
            match tool.install(target) {
                Ok(()) => return Ok(()),
                Err(error) => conda.push((tool.name, error)),
            }
        }

        progress(&format!(
            "Downloading the releases of etcd and Kubernetes {KUBERNETES_MINOR} (first run only)"
        ));
        releases::Sites::official()
            .and_then(|sites| sites.download(target))
            .map_err(|source| Error::Fetch { conda, source })
    })
}

fn named(
    ours: Option<PathBuf>,
    kubebuilder: Option<PathBuf>,
    progress: &dyn Fn(&str),
) -> Result<Option<PathBuf>> {
    if let Some(dir) = ours {
        return match missing(&dir) {
            Some(name) => Err(Error::MissingBinary { dir, name }),
            None => Ok(Some(dir)),
        };
    }
    // That variable is set for other tools, and its folder often lacks the controller manager.
    if let Some(name) = kubebuilder.as_deref().and_then(missing) {
        progress(&format!("Not using KUBEBUILDER_ASSETS: it has no {name}"));
        return Ok(None);
    }
    Ok(kubebuilder)
}

fn cached(cache: &Path, fetch: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let dir = cache.join(format!("kubernetes-{KUBERNETES_MINOR}"));
    if missing(&dir).is_none() {
        return Ok(dir);
    }

    let lock = fs::create_dir_all(cache)
        .and_then(|()| File::open(cache))
        .map_err(io_error("create", cache))?;
    lock.lock().map_err(io_error("lock", cache))?;
    if missing(&dir).is_some() {
        let staging = tempfile::tempdir_in(cache).map_err(io_error("write in", cache))?;
        fetch(staging.path())?;
        if dir.exists() {
            fs::remove_dir_all(&dir).map_err(io_error("remove", &dir))?;
        }
        fs::rename(staging.path(), &dir).map_err(io_error("create", &dir))?;
    }
    Ok(dir)
}

fn missing(dir: &Path) -> Option<&'static str> {
    NAMES.into_iter().find(|name| !is_executable(&dir.join(name)))
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(dir: &Path, names: &[&str]) -> Option<PathBuf> {
        fs::create_dir_all(dir).unwrap();
        for name in names {
            fs::write(dir.join(name), "").unwrap();
            fs::set_permissions(dir.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        Some(dir.to_owned())
    }

    fn fetch_error(why: &str) -> Error {
        io_error("fetch", Path::new("servers"))(std::io::Error::other(why))
    }

    #[test]
    fn our_variable_wins_and_must_be_complete_while_kubebuilders_may_be_passed_over() {
        let dir = tempfile::tempdir().unwrap();
        let (a, b) = (fill(&dir.path().join("a"), &NAMES), fill(&dir.path().join("b"), &NAMES));
        let partial = fill(&dir.path().join("partial"), &["etcd", "kube-apiserver"]);
        assert_eq!(named(a.clone(), b.clone(), &|_| ()).unwrap(), a);
        assert_eq!(named(None, b.clone(), &|_| ()).unwrap(), b);
        assert_eq!(named(None, partial.clone(), &|_| ()).unwrap(), None);
        let refused = named(partial, b, &|_| ());
        assert!(matches!(
            refused,
            Err(Error::MissingBinary { name: "kube-controller-manager", .. })
        ));
    }

    #[test]
    fn the_cache_is_filled_once_and_never_by_half() {
        let cache = tempfile::tempdir().unwrap();
        let broken = cached(cache.path(), |target| {
            fill(target, &["etcd"]);
            Err(fetch_error("cut off"))
        });
        assert!(broken.is_err());
        assert_eq!(fs::read_dir(cache.path()).unwrap().count(), 0);

        let filled = cached(cache.path(), |target| {
            fill(target, &NAMES);
            Ok(())
        });
        let again = cached(cache.path(), |_| Err(fetch_error("fetched twice")));
        assert_eq!(filled.unwrap(), again.unwrap());
    }
}
