//! What a helmfile says, and the stack does not.

use std::fs;
use std::path::Path;

use kadenz_object::{Problem, items, text};
use serde_json::Value;

use super::evaluate::{State, near};
use super::release::Entry;
use super::stand_in::Call;

/// The keys of a release or of `helmDefaults` that are carried over, or that kadenz has no need of.
const SETTLED: &[&str] = &[
    "name",
    "namespace",
    "chart",
    "chartPath",
    "version",
    "labels",
    "needs",
    "installed",
    "installedTemplate",
    "condition",
    "values",
    "valuesTemplate",
    "secrets",
    "set",
    "setTemplate",
    "setString",
    "env",
    "inherit",
    "kubeContext",
    "jsonPatches",
    "strategicMergePatches",
    "timeout",
    "wait",
    "waitTemplate",
    "waitForJobs",
    "waitRetries",
    "createNamespace",
    "cleanupOnFail",
    "historyMax",
    "missingFileHandler",
    "missingFileHandlerConfig",
    "skipDeps",
    "skipRefresh",
    "skipCRDs",
    "disableValidation",
    "disableValidationOnInstall",
    "disableOpenAPIValidation",
    "suppressDiff",
    "deleteWait",
    "deleteTimeout",
    "args",
    "diffArgs",
    "valuesPathPrefix",
    "directory",
];

/// The flags of `helm template` that are carried over, or that a key has been named for.
const SETTLED_FLAGS: &[&str] = &[
    "--values",
    "--set",
    "--set-string",
    "--set-file",
    "--set-literal",
    "--namespace",
    "--version",
    "--kube-context",
    "--kubeconfig",
    "--skip-crds",
    "--post-renderer",
    "--post-renderer-args",
    "--devel",
    "--verify",
    "--disable-openapi-validation",
    "--api-versions",
    "--kube-version",
];

fn hint(key: &str) -> &'static str {
    match key {
        "hooks" => {
            "run the command before or after `kadenz apply`, or make it a Job in a dependency of manifests"
        }
        "atomic" | "rollbackOnFailure" => "pass --rollback-on-failure",
        "force" | "forceConflicts" => "pass --force when a field cannot change in place",
        "postRenderer" | "postRendererArgs" | "transformers" | "forceNamespace" => {
            "write the change under `patches`"
        }
        "dependencies" => "make each a dependency of the stack",
        "devel" => "give it a `version` that takes pre-releases, such as \">=0.0.0-0\"",
        "apiVersions" | "kubeVersion" => {
            "charts see the cluster's own; `kadenz render` has flags for them"
        }
        _ => "see whether the stack needs it",
    }
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        Value::Bool(true) => true,
    }
}

fn unsettled(fields: &Value) -> impl Iterator<Item = &str> {
    let fields = fields.as_object().into_iter().flatten();
    fields
        .filter(|(key, value)| is_set(value) && !SETTLED.contains(&key.as_str()))
        .map(|it| it.0.as_str())
}

/// Such as `hooks (presync: ./migrate.sh)`. Arguments are left out, since they may be secret.
fn described(key: &str, fields: &Value) -> String {
    let hook = |hook: &Value| {
        let events: Vec<_> = items(hook, "/events").iter().filter_map(Value::as_str).collect();
        format!("{}: {}", events.join(", "), hook["command"].as_str().unwrap_or("kubectlApply"))
    };
    match key {
        "hooks" => format!(
            "`hooks` ({})",
            items(fields, "/hooks").iter().map(hook).collect::<Vec<_>>().join("; ")
        ),
        key => format!("`{key}`"),
    }
}

pub(super) fn of_state(state: &State) -> Vec<Problem> {
    let built = &state.built;
    let mut notes = Vec::new();
    for key in ["hooks", "apiVersions", "kubeVersion"].into_iter().filter(|key| is_set(&built[key]))
    {
        notes.push(
            state
                .place(None, key)
                .problem(format!("{} has no equivalent", described(key, built)))
                .hint(hint(key)),
        );
    }
    for key in unsettled(&built["helmDefaults"]) {
        notes.push(
            state
                .place(None, "helmDefaults")
                .problem(format!("`helmDefaults.{key}` has no equivalent"))
                .hint(hint(key)),
        );
    }

    let needs_login = |it: &&Value| {
        ["username", "password", "certFile", "caFile"].iter().any(|key| is_set(&it[key]))
            || text(it, "/url").contains('@')
    };
    for repository in items(built, "/repositories").iter().filter(needs_login) {
        let message = format!(
            "the login and certificates of the repository {} are left out",
            text(repository, "/name")
        );
        let hint = "kadenz uses those of `helm repo add` and `helm registry login`";
        notes.push(state.place(None, "repositories").problem(message).hint(hint));
    }
    notes
}

pub(super) fn of_release(entry: &Entry, call: &Call) -> Vec<Problem> {
    let name = entry.name();
    let of_key = |key: &str| {
        let message =
            format!("{} of the release {name} has no equivalent", described(key, entry.fields));
        entry.place(key).problem(message).hint(hint(key))
    };
    let mut notes: Vec<_> = unsettled(entry.fields).map(of_key).collect();

    for (flag, _) in call.flags.iter().filter(|(flag, _)| !SETTLED_FLAGS.contains(&flag.as_str())) {
        let message =
            format!("Helm's flag {flag}, which the release {name} gets, has no equivalent");
        notes.push(entry.place("name").problem(message).hint(hint("")));
    }
    if items(entry.fields, "/secrets")
        .iter()
        .any(|it| it.as_str().is_some_and(|it| it.ends_with(".gotmpl")))
    {
        let message = format!(
            "an encrypted file of the release {name} is a template, and kadenz does not render it"
        );
        notes.push(
            entry.place("secrets").problem(message).hint("write its values out with `sops edit`"),
        );
    }
    notes
}

pub(super) fn not_installed(entry: &Entry, environment: &str) -> Problem {
    let key = if entry.fields["installed"] == false { "installed" } else { "condition" };
    let message =
        format!("the release {} is off in {environment}, and is not enabled there", entry.name());
    entry
        .place(key)
        .problem(message)
        .hint("if it is still in the cluster, remove it with `helm uninstall`")
}

pub(super) fn in_another_cluster(entry: &Entry, call: &Call, environment: &str) -> Problem {
    let context = call.last("--kube-context").unwrap_or("the current context");
    let message = format!(
        "in {environment}, the release {} goes to {context} and the others do not, so it is left out",
        entry.name()
    );
    entry
        .place("kubeContext")
        .problem(message)
        .hint("a stack is for one cluster at a time; give it a stack of its own")
}

pub(super) fn unreachable_chart(entry: &Entry) -> Problem {
    let message =
        format!("the release {} is left out: kadenz cannot get its chart from there", entry.name());
    entry.place("chart").problem(message).hint("copy the chart into the repository, or publish it")
}

pub(super) fn other_environments(states: &[State], imported: &[String]) -> Option<Problem> {
    // The file that was named comes last.
    let state = states.last()?;
    let names = state.built["environments"].as_object()?.keys();
    let others: Vec<_> = names.filter(|it| !imported.contains(it)).map(String::as_str).collect();
    let is_default_alone = imported == ["default"];
    (is_default_alone && !others.is_empty()).then(|| {
        let message = format!("only default is imported, and not {}", others.join(", "));
        state.place(None, "environments").problem(message).hint("name each with -e")
    })
}

pub(super) fn untraced<'a>(
    variables: impl Iterator<Item = &'a String>,
    environment: &str,
) -> Problem {
    let names = variables.map(String::as_str).collect::<Vec<_>>().join(", ");
    Problem::new(format!(
        "{environment} cannot be evaluated with other values of {names}, so what a template computes from them may be written"
    ))
    .hint("look for it in `values/` before you commit the stack")
}

/// A mark is a text, which a template takes for true.
pub(super) fn encrypted_switch(file: &Path) -> Option<Problem> {
    fs::read_to_string(file).ok()?.contains(",type:bool]").then(|| {
        Problem::new("it has an encrypted boolean, and an `if` on one has been taken for true")
            .in_file(near(file))
            .hint("compare `kadenz render` with `helmfile template`")
    })
}
