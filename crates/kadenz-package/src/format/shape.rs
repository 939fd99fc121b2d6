//! The keys of `operator.yaml`, `params.yaml` and environments. The reader and the JSON Schema both follow these tables.

/// What a value must look like.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// A scalar, kept as written: `1.10` stays `1.10`.
    Text,
    /// A parameter's value: a scalar as written, or a list or mapping as YAML text.
    Written,
    /// A scalar as written, or a list or mapping as data.
    Passed,
    /// Any mapping, as Kubernetes reads it.
    Data,
    /// A mapping of a chart's values, whose scalars are read as `--set` reads them.
    Values,
    Bool,
    Integer,
    /// One of these words. A KUDO package is only warned of another.
    Word(&'static [&'static str]),
    /// Text such as `5m`.
    Duration,
    List(&'static Shape),
    /// A mapping whose keys the author chooses.
    Map(&'static Shape),
    Record(&'static [Field]),
    /// The shape, or null to remove what an earlier layer set.
    Removable(&'static Shape),
    /// [`OVERRIDES`], which a constant cannot name within itself.
    Overrides,
}

/// A key of a record.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub about: &'static str,
    pub required: bool,
    /// It needs `apiVersion: kadenz.dev/v1`.
    pub added: bool,
}

const fn key(name: &'static str, shape: Shape, about: &'static str) -> Field {
    Field { name, shape, about, required: false, added: false }
}

impl Field {
    const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    const fn added(self) -> Self {
        Self { added: true, ..self }
    }
}

use Shape::{
    Bool, Data, Duration, Integer, List, Map, Passed, Record, Removable, Text, Word, Written,
};

pub(super) const KADENZ_V1: &str = "kadenz.dev/v1";
pub(super) const KUDO_V1BETA1: &str = kadenz_api::names::API_VERSION;
/// The kinds of task that a package may declare.
pub const TASK_KINDS: &[&str] = &["Apply", "Delete", "Toggle", "Dummy", "Pipe", "KudoOperator"];
/// The types of parameters.
pub const TYPES: &[&str] = &["string", "integer", "number", "boolean", "array", "map"];

const API_VERSION: Field = key(
    "apiVersion",
    Word(&[KADENZ_V1, KUDO_V1BETA1]),
    "kadenz.dev/v1 allows kadenz's additions, and is read strictly.",
);
const NAMES: Shape = List(&Text);
const STRATEGY: Field = key(
    "strategy",
    Word(&["serial", "parallel"]),
    "Whether the parts run in turn. Parallel if absent.",
);
const TIMEOUT: Field = key("timeout", Duration, "How long it may take, such as 5m.").added();

pub(super) const OPERATOR: Shape = Record(&[
    API_VERSION,
    key("name", Text, "The package's name.").required(),
    key("description", Text, "What the package installs."),
    key("operatorVersion", Text, "The version of the package.").required(),
    key("appVersion", Text, "The version of the software that it installs."),
    key("kubernetesVersion", Text, "The oldest Kubernetes version that it supports."),
    key("kudoVersion", Text, "Stored, never compared."),
    key("minKadenzVersion", Text, "The oldest kadenz that can install it.").added(),
    key("url", Text, "Its home page."),
    key("maintainers", List(&MAINTAINER), "Who looks after it."),
    key("namespaceManifest", Text, "The template that `install --create-namespace` uses."),
    key("dependencies", List(&DEPENDENCY), "Children that settle before the package's own plan.")
        .added(),
    OUTPUTS,
    HEALTH,
    key("tasks", List(&TASK), "The work that steps name."),
    key("plans", Map(&PLAN), "Procedures by name: deploy, update, upgrade, cleanup and your own."),
]);

const MAINTAINER: Shape =
    Record(&[key("name", Text, "A name."), key("email", Text, "An address.")]);

const DEPENDENCY: Shape = Record(&[
    key("name", Text, "Its name under Deps, and the suffix of its Instance's name.").required(),
    key("package", Text, "A name, ./path, archive URL or oci:// reference. The name if absent."),
    key("helm", CHART, "A Helm chart."),
    key("kustomize", Text, "The folder of a kustomization."),
    key("manifests", Text, "A folder or file of plain manifests."),
    key("flux", Text, "The folder of a Flux application."),
    key("disable", NAMES, "Releases of the Flux application to leave out."),
    key("version", Text, "The versions allowed, such as ^1.2. Any if absent."),
    key("instanceName", Text, "Handlebars. <parent>-<name> if absent, or <name> when shared."),
    key("namespace", Text, "Handlebars. The parent's if absent; created if missing."),
    key("parameters", Map(&Passed), "The child's parameters. Each string is Handlebars."),
    key("parameterFile", Text, "A template that gives parameters, beneath those of `parameters`."),
    key(
        "valuesFiles",
        NAMES,
        "A chart's values files, beneath `values`. They are never templates.",
    ),
    key("values", Shape::Values, "A chart's values. Each string is Handlebars."),
    key("labels", Map(&Text), "What --selector matches."),
    key("enabled", Bool, "False leaves it out, unless an environment enables it."),
    key("needs", NAMES, "Dependencies that must be ready first. Reading an output adds one."),
    key("when", Text, "A boolean parameter that switches it on, or with a leading !, off."),
    TIMEOUT,
    key("shared", Bool, "One Instance serves all its users, and goes with the last."),
    PATCHES,
    key("ignoreFields", List(&IGNORED), "Fields that are set at creation, then left to others."),
    key("assumeReady", NAMES, "Objects that hold nothing up, as KIND or KIND/NAME."),
    key("restartOnConfigChange", Bool, "Whether pods restart when their configuration changes."),
    OUTPUTS,
    HEALTH,
]);

pub(super) const ENVIRONMENT: Shape = Record(&[
    key("apiVersion", Word(&[KADENZ_V1]), "kadenz.dev/v1.").required(),
    key("extends", Text, "The environment that this one is laid over."),
    key("instance", Text, "The name of the root Instance."),
    key("namespace", Text, "Its namespace."),
    key("context", Text, "The kubeconfig context. Any other is refused."),
    key("waves", List(&NAMES), "Groups of contexts. Each is healthy before the next starts."),
    key(
        "parameterFiles",
        NAMES,
        "Files of parameters, beneath `parameters`. They may be encrypted.",
    ),
    key("parameters", Map(&Removable(&Written)), "The root's parameters. Null removes one."),
    key("dependencies", Shape::Overrides, "What differs for each dependency, by its name."),
]);
pub(super) const OVERRIDES: Shape = Map(&Record(&[
    key("enabled", Bool, "Whether it is installed, whatever its `when` says."),
    key("version", Text, "The versions allowed, such as ^1.2."),
    key("valuesFiles", NAMES, "More values files. They are never templates, and may be encrypted."),
    key("values", Shape::Values, "More values, over those. Each string is Handlebars."),
    key("parameters", Map(&Removable(&Passed)), "Its parameters. Each string is Handlebars."),
    key("namespace", Text, "Handlebars."),
    key("needs", NAMES, "Dependencies that must be ready first. They replace the earlier ones."),
    key("labels", Map(&Text), "More labels for --selector."),
    TIMEOUT,
    key("patches", List(&PATCH), "Changes to its objects. They replace the earlier ones."),
    key("dependencies", Shape::Overrides, "What differs for its own dependencies."),
]));

const IGNORED: Shape = Record(&[
    key("target", PATCH_TARGET, "The objects meant. An absent field matches any."),
    key("paths", NAMES, "JSON pointers, such as /spec/replicas.").required(),
]);

const CHART: Shape = Record(&[
    key("chart", Text, "A name in `repo`, ./path or oci:// reference.").required(),
    key("repo", Text, "The chart repository's URL, or @name of an added one."),
    key("crds", Word(&["upgrade", "create", "skip"]), "What happens to its crds/ folder."),
    key("postHooks", Word(&["ready", "early"]), "Whether post hooks wait for healthy objects."),
    key("record", Bool, "Whether Helm release records are written. True if absent."),
]);

const OUTPUTS: Field = key("outputs", List(&OUTPUT), "Values published to dependants.").added();
const OUTPUT: Shape = Record(&[
    key("name", Text, "Dependants read it as Deps.<dependency>.<name>.").required(),
    key("description", Text, "What it is."),
    key("value", Text, "Handlebars."),
    key("from", OUTPUT_SOURCE, "A field of a live object. From a Secret it stays secret."),
]);
const OUTPUT_SOURCE: Shape = Record(&[
    key("apiVersion", Text, "The object's API version.").required(),
    key("kind", Text, "The object's kind.").required(),
    key("name", Text, "Handlebars.").required(),
    key("namespace", Text, "Handlebars. The Instance's if absent."),
    key("path", Text, "Such as .data.password or .spec.ports[0].port.").required(),
]);

const HEALTH: Field = key("health", List(&HEALTH_RULE), "How to judge kinds of objects.").added();
const HEALTH_RULE: Shape = Record(&[
    key("apiVersion", Text, "The API version that it applies to."),
    key("kind", Text, "The kind that it applies to.").required(),
    key("ready", Text, "CEL over self: true once the object is healthy."),
    key("failed", Text, "CEL over self: true once it has failed for good."),
]);

const PATCHES: Field = key("patches", List(&PATCH), "Changes to the rendered objects.").added();
const PATCH: Shape = Record(&[
    key("target", PATCH_TARGET, "The objects to change. An absent field matches any."),
    key("merge", Data, "A merge patch."),
    key("json", List(&Data), "RFC 6902 operations."),
]);
const PATCH_TARGET: Shape = Record(&[
    key("apiVersion", Text, "The object's API version."),
    key("kind", Text, "The object's kind."),
    key("name", Text, "The object's name."),
    key("namespace", Text, "The object's namespace."),
]);

const TASK: Shape = Record(&[
    key("name", Text, "The name that steps use.").required(),
    key("kind", Word(TASK_KINDS), "What the task does.").required(),
    key("spec", TASK_SPEC, "Its settings. Each kind reads its own."),
]);
const TASK_SPEC: Shape = Record(&[
    key("resources", NAMES, "Apply, Delete, Toggle: template names."),
    key("parameter", Text, "Toggle: the boolean parameter that chooses apply or delete."),
    key("wantErr", Bool, "Dummy: fail."),
    key("fatal", Bool, "Dummy: fail for good."),
    key("done", Bool, "Dummy: finish."),
    key("pod", Text, "Pipe: the template of the pod that makes the files."),
    key("pipe", List(&PIPE), "Pipe: the files to keep."),
    key("package", Text, "KudoOperator: a name, ./path, archive URL or oci:// reference."),
    key("operatorVersion", Text, "KudoOperator: the child's version."),
    key("appVersion", Text, "KudoOperator: the child's app version."),
    key("instanceName", Text, "KudoOperator: the child's name; <parent>-<package> if absent."),
    key("parameterFile", Text, "KudoOperator: the template that gives the child's parameters."),
    PATCHES,
]);
const PIPE: Shape = Record(&[
    key("file", Text, "A file to keep whole."),
    key("envFile", Text, "A file of KEY=VALUE lines."),
    key("kind", Word(&["Secret", "ConfigMap"]), "Where to keep it."),
    key("key", Text, "Templates find the object's name under Pipes.<key>."),
]);

const PLAN: Shape = Record(&[STRATEGY, key("phases", List(&PHASE), "Groups of steps."), TIMEOUT]);
const PHASE: Shape = Record(&[
    key("name", Text, "Unique in its plan."),
    STRATEGY,
    key("steps", List(&STEP), "Groups of tasks."),
    TIMEOUT,
]);
const STEP: Shape = Record(&[
    key("name", Text, "Unique in its phase."),
    key("tasks", NAMES, "Tasks that run together."),
    TIMEOUT,
]);

pub(super) const PARAMS: Shape = Record(&[
    API_VERSION,
    key("parameters", List(&PARAMETER), "The values that users may set."),
    key("groups", List(&GROUP), "Headings for parameters."),
]);
const PARAMETER: Shape = Record(&[
    key("name", Text, "Templates read it as Params.<name>.").required(),
    key("displayName", Text, "A name for people."),
    key("description", Text, "What it does."),
    key("type", Word(TYPES), "A string if absent."),
    key("default", Written, "The value when none is given."),
    key("enum", List(&Written), "The values allowed."),
    key("required", Bool, "Whether it needs a value when there is no default. True if absent."),
    key("immutable", Bool, "It cannot change after the install."),
    key("secret", Bool, "The value is kept in a Secret, never in an Instance.").added(),
    key("trigger", Text, "The plan that a change runs."),
    key("group", Text, "The name of one of `groups`."),
    key("advanced", Bool, "Most users leave it alone."),
    key("hint", Text, "Short help for a form."),
]);
const GROUP: Shape = Record(&[
    key("name", Text, "The name that parameters use.").required(),
    key("displayName", Text, "A name for people."),
    key("description", Text, "What its parameters have in common."),
    key("prio", Integer, "Higher groups are shown first."),
]);

pub(super) const INDEX: Shape = Record(&[
    key("apiVersion", Text, "v1.").required(),
    key("generated", Text, "When the index was written."),
    key("entries", Map(&List(&INDEX_ENTRY)), "Versions by package name."),
]);
const INDEX_ENTRY: Shape = Record(&[
    key("name", Text, "The package's name."),
    key("operatorVersion", Text, "Its version.").required(),
    key("appVersion", Text, "The version of the software that it installs."),
    key("description", Text, "What it installs."),
    key("maintainers", List(&MAINTAINER), "Who looks after it."),
    key("urls", NAMES, "Where its archive is. They are tried in turn."),
    key("digest", Text, "The archive's SHA-256, in hex."),
    key("removed", Bool, "It is no longer offered."),
]);

pub(super) const REPOSITORIES: Shape = Record(&[
    key("repoVersion", Text, "v1."),
    key("context", Text, "The repository in use."),
    key("repositories", List(&REPOSITORY), "The repositories that were added."),
]);
const REPOSITORY: Shape = Record(&[
    key("name", Text, "Its name.").required(),
    key("url", Text, "Its address.").required(),
]);

pub(super) const LOCK: Shape = Record(&[
    key("lockVersion", Integer, "The format of this file.").required(),
    PINS,
    CHOICES,
    key("environments", Map(&Record(&[PINS, CHOICES])), "The same for each environment."),
]);
const PINS: Field = key("packages", List(&PIN), "What was chosen.");
const CHOICES: Field =
    key("dependencies", Map(&Text), "Who has which version, where a package has several.");
const PIN: Shape = Record(&[
    key("name", Text, "The package's name.").required(),
    key("source", Text, "Where it is looked up.").required(),
    key("version", Text, "The version chosen.").required(),
    key("appVersion", Text, "Its app version."),
    key("digest", Text, "The SHA-256 of its content, or `sha1:` and its commit.").required(),
]);
