//! A Stack: its source, how far it has followed that, and the change that awaits approval.

use kadenz_api::{PendingChange, Stack, StackSource, condition_type, reason};
use kadenz_fetch::address;
use kadenz_object::shell;
use kadenz_ops::stack::{problem_of, short};
use serde::Serialize;
use serde_json::{Value, json};

use super::Commands;

/// Where a Stack stands with its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Sync {
    Synced,
    Working,
    Approval,
    Suspended,
    /// Its tree has failed, and tells why itself.
    Blocked,
    Failing,
}

impl Sync {
    pub fn of(stack: &Stack) -> Self {
        match reason_of(stack) {
            _ if stack.spec.suspend => Self::Suspended,
            reason::SYNCED => Self::Synced,
            reason::AWAITING_APPROVAL => Self::Approval,
            reason::TREE_FAILED => Self::Blocked,
            "" | reason::PROGRESSING | reason::UNINSTALLING => Self::Working,
            _ => Self::Failing,
        }
    }
}

fn reason_of(stack: &Stack) -> &str {
    stack.current_condition(condition_type::READY).map_or("", |ready| &ready.reason)
}

/// What it has to say beyond its tree. Empty if that is nothing.
pub fn summary(stack: &Stack) -> String {
    match (Sync::of(stack), stack.pending()) {
        (Sync::Approval, Some(it)) => {
            format!("{} awaits approval: {}", short(&it.revision), it.summary)
        }
        (Sync::Suspended, _) => "the Stack is suspended, and does not follow its source".into(),
        (Sync::Working, _) if reason_of(stack).is_empty() => {
            "no controller has looked at the Stack yet".into()
        }
        (Sync::Failing, _) => problem_of(stack).map(|it| it.message).unwrap_or_default(),
        _ => String::new(),
    }
}

pub fn brief(stack: &Stack) -> Value {
    let applied = stack.status.as_ref().map(|status| short(&status.applied_revision));
    json!({
        "sync": Sync::of(stack),
        "source": address::redacted(stack.url()),
        "applied": applied.unwrap_or_default(),
    })
}

pub fn of(stack: &Stack, commands: &Commands) -> Value {
    let (name, namespace) = (shell::word(stack.name()), shell::word(stack.namespace_name()));
    let command = |verb: &str, more: &str| {
        commands.kadenz(&format!("stack {verb} {name}{more} -n {namespace}"))
    };
    let pending = |change: &PendingChange| {
        let approve = command("approve", &format!(" {}", shell::word(&change.id)));
        pending(change, approve)
    };

    let mut view = brief(stack);
    let more = json!({
        "follows": follows(&stack.spec.source),
        "path": stack.spec.path,
        "environment": stack.spec.environment,
        "fetched": stack.status.as_ref().map_or_else(String::new, |it| short(&it.fetched_revision)),
        "summary": summary(stack),
        "hint": problem_of(stack).and_then(|problem| problem.hint),
        "command": command(if stack.spec.suspend { "resume" } else { "sync" }, ""),
        "pending": stack.pending().map(pending),
    });
    kadenz_object::leaves::merge(&mut view, more);
    view
}

/// The branch, tag or range. Empty for the source's default.
fn follows(source: &StackSource) -> &str {
    let git = source.git.iter().map(|it| &it.reference);
    let git = git.flat_map(|it| [&it.branch, &it.tag, &it.name, &it.semver, &it.commit]);
    let oci = source.oci.iter().map(|it| &it.reference);
    let oci = oci.flat_map(|it| [&it.tag, &it.semver, &it.digest]);
    git.chain(oci).find(|it| !it.is_empty()).map_or("", String::as_str)
}

/// The controller has hidden the secret values in it.
fn pending(change: &PendingChange, approve: String) -> Value {
    // An Instance only names its new package, so what the packages change comes first.
    let mut objects: Vec<_> = change.objects.iter().collect();
    objects.sort_by_key(|it| it.object.is_instance());
    let objects = objects.into_iter().map(|it| {
        let title = format!("{:#}", it.object);
        json!({"title": title, "action": it.action, "message": it.message, "diff": it.diff})
    });
    json!({
        "revision": short(&change.revision),
        "summary": change.summary,
        "objects": Vec::from_iter(objects),
        "warnings": change.warnings,
        "command": approve,
    })
}
