//! The record of a change that waits for approval. Pure.

use kadenz_api::{PendingChange, PendingObject, SourceRevision, Stack, build};
use kadenz_object::hash;
use kadenz_ops::change::{Action, Item, Preview};

const OBJECTS: usize = 500;
const DIFF_BYTES: usize = 256 << 10;
const WARNINGS: usize = 20;

/// Names a change by all that goes into it, so that its approval fits no other.
pub fn id(stack: &Stack, source: &SourceRevision) -> String {
    let spec = &stack.spec;
    hash::short(None, &(source, spec.rollback_on_failure, spec.drift, &spec.service_account_name))
}

pub fn record(
    id: String,
    source: &SourceRevision,
    preview: &Preview,
    mut warnings: Vec<String>,
) -> PendingChange {
    let mut items: Vec<_> = preview.all().filter(|item| item.is_worth_showing()).collect();
    let summary = summary(&items);
    if items.len() > OBJECTS {
        // What would be lost matters most.
        items.sort_by_key(|item| item.action != Action::Deleted);
        warnings.insert(0, format!("{} more objects are not listed", items.len() - OBJECTS));
    }

    let (mut room, mut left_out) = (DIFF_BYTES, 0);
    let object = |item: &Item| {
        let mut diff = preview.hunks(item);
        match room.checked_sub(diff.len()) {
            Some(rest) => room = rest,
            None => (diff, left_out) = (String::new(), left_out + 1),
        }
        build!(PendingObject {
            object: item.id.clone(),
            action: item.action.as_str(),
            message: item.describe(),
            diff
        })
    };
    let objects: Vec<_> = items.into_iter().take(OBJECTS).map(object).collect();

    let cut = (left_out > 0).then(|| {
        format!("the diffs of {left_out} objects are too long to record; `kadenz diff` shows them")
    });
    let gaps = preview.problems.iter().chain(&preview.unreached).map(ToString::to_string);
    let warnings = cut.into_iter().chain(gaps).chain(warnings).take(WARNINGS);
    let warnings: Vec<_> = warnings.map(|warning| format!("{warning:.1000}")).collect();
    build!(PendingChange {
        revision: &*source.revision,
        content: &*source.content,
        id,
        summary,
        objects,
        warnings
    })
}

/// Whoever names the revision of `next` may have seen `last`, if that was another change.
pub fn is_revised(last: Option<&PendingChange>, next: &PendingChange) -> bool {
    last.is_some_and(|last| last.revision == next.revision && (last.revised || last.id != next.id))
}

fn summary(items: &[&Item]) -> String {
    let count = |(action, verb)| {
        let count = items.iter().filter(|it| it.action == action && !it.id.is_instance()).count();
        (count > 0).then(|| format!("{count} to {verb}"))
    };
    let verbs =
        [(Action::Created, "create"), (Action::Configured, "change"), (Action::Deleted, "delete")];
    let parts: Vec<_> = verbs.into_iter().filter_map(count).collect();
    if parts.is_empty() { "no object to change".into() } else { parts.join(", ") }
}
