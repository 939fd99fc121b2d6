//! Kustomizations, built on the client by `kustomize`, or failing that by `kubectl kustomize`.

use std::path::{Path, PathBuf};
use std::process::Command;

use kadenz_object::Problem;

use super::check;
use crate::error::shown;
use crate::plain::{self, Located};
use crate::program::{self, Limits, RunError};
use crate::{Error, HostEnv, Package, Place, sops};

pub(crate) const FILE_NAMES: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The folder's kustomization file, under any name that kustomize accepts.
pub(crate) fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

/// As [`file_in`], for a folder that must have one.
pub(crate) fn required_file_in(folder: &Path) -> Result<PathBuf, Error> {
    folder.metadata().map_err(|cause| Error::unreadable(folder, cause))?;
    let missing = Problem::new("there is no kustomization.yaml here").in_file(shown(folder));
    file_in(folder).ok_or_else(|| missing.hint("name the folder that holds it").into())
}

/// Builds the kustomization in `folder`, as a package called `name`.
pub fn load(folder: &Path, name: &str, host: &HostEnv) -> Result<Package, Error> {
    let objects = build(folder, &required_file_in(folder)?, host)?;
    Ok(plain::phased(name, &shown(folder), vec![(plain::MAIN.into(), objects)], ""))
}

/// The checked objects of the kustomization in `folder`. Faults are laid at `file`.
pub(crate) fn build(folder: &Path, file: &Path, host: &HostEnv) -> Result<Vec<Located>, Error> {
    let place = Place { file: shown(file), line: None };
    let folder = folder.canonicalize().map_err(|cause| Error::unreadable(folder, cause))?;
    let run = |program, verb| {
        let mut command = Command::new(program);
        command.env_clear().envs(host.all()).arg(verb).arg(&folder);
        program::run(&mut command, Vec::new(), Limits::default())
    };
    let finished = match run("kustomize", "build") {
        Err(RunError::Missing) => run("kubectl", "kustomize"),
        outcome => outcome,
    };

    let finished = finished.map_err(|error| {
        Error::failed(match error {
            RunError::Missing => place
                .problem("cannot build it: neither kustomize nor kubectl is on PATH")
                .hint("install either: see https://kubernetes.io/docs/tasks/tools/"),
            other => place.problem(format!("cannot build it: kustomize {other}")),
        })
    })?;
    if !finished.success {
        let problem = place
            .problem(format!("kustomize cannot build it: {}", without_content(&finished.stderr)));
        return Err(problem.hint("`kustomize build` on the folder shows the whole message").into());
    }

    let source = sops::Source { host, is_rewritten: true };
    let mut objects =
        sops::objects::parse(&finished.stdout, &place.file, source).map_err(|problem| {
            let message = format!("cannot read what kustomize built: {}", problem.message);
            Problem { hint: problem.hint, ..place.problem(message) }
        })?;
    if objects.is_empty() {
        return Err(place
            .problem("the kustomization builds no objects")
            .hint("list files under `resources`")
            .into());
    }
    // Lines of the build's output are no lines of a file.
    objects.iter_mut().for_each(|located| located.place.line = None);
    Error::unless_empty(check::objects(&objects)).map(|()| objects)
}

/// Kustomize's error, up to where it starts to quote literals, patches or objects, any of which may
/// be secret.
fn without_content(stderr: &str) -> String {
    const QUOTES: &[&str] = &[
        "literal source",
        " with config",
        ": line [",
        "unknown anchor",
        "map[",
        "patch: ",
        "node contents",
        " in object {",
        "value: ",
        "!!",
        " goroutine ",
        "`",
    ];

    let lines = stderr.lines().filter(|line| !line.starts_with("# Warning"));
    let said = lines.map(str::trim).collect::<Vec<_>>().join(" ");
    let said = said.trim().trim_start_matches("Error: ").trim_start_matches("error: ");
    match QUOTES.iter().filter_map(|start| said.find(start)).min().and_then(|end| said.get(..end)) {
        Some(start) => format!("{} …", start.trim_end()),
        None => said.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn an_overlay_is_built_with_its_base() {
        let root = folder(&[
            ("base/kustomization.yaml", "resources: [map.yaml]"),
            ("base/map.yaml", &config_map("settings")),
            (
                "--é prod/kustomization.yml",
                "namePrefix: prod-\nnamespace: shop\nresources: [../base]",
            ),
        ]);
        let built = objects(&load(&root.path().join("--é prod"), "shop", &host()).unwrap());
        assert_eq!(names(&built), ["prod-settings"]);
        assert_eq!(built[0]["metadata"]["namespace"], "shop");
    }

    #[test]
    fn a_failed_build_gives_its_cause_and_no_secret() {
        for (kustomization, other, cause) in [
            ("resources: [absent.yaml]", "", "absent.yaml"),
            ("resources: [a.yaml]", "", "builds no objects"),
            (
                "resources: [a.yaml]",
                "apiVersion: v1\nkind: Secret\nstringData: {a: hunter2}",
                "missing metadata.name",
            ),
            ("resources: [a.yaml]", "kind: Secret\nstringData:\n  a: *hunter2", "a.yaml"),
            ("secretGenerator: [{name: a, literals: [hunter2]}]", "", "loading KV pairs"),
            ("patches: [{patch: 'stringData: {a: hunter2}'}]", "", "PatchTransformer"),
        ] {
            let root = folder(&[("kustomization.yaml", kustomization), ("a.yaml", other)]);
            let error = load(root.path(), "a", &host()).unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    #[ignore = "needs KADENZ_CORPUS"]
    fn conformance_podinfo_gives_the_objects_that_kubectl_gives() {
        let path = corpus("kustomize/podinfo");
        let built = output_of(Command::new("kubectl").arg("kustomize").arg(&path));
        assert_same_objects(objects(&load(&path, "podinfo", &host()).unwrap()), &built);
    }
}
