//! State that an Instance keeps in Secrets: revisions, renders, values and outputs.

use std::collections::BTreeSet;

use kadenz_api::{
    Accepted, ExecutionStatus, FORMAT_REVISION, Revision, StoredSecret, build, names,
};
use kadenz_object::PublishedVersion;

use crate::action_id::ActionId;
use crate::decision::{Stored, Write};
use crate::pass::{HISTORY, Inventory, Subject, Writes, revision_secret};
use crate::policy::PackagePolicy;
use crate::revisions::RevisionRecord;
use crate::stop::{Flow, all};
use crate::values::Values;

/// Makes `accepted` the current revision. A root stores it first, so that history lists
/// nothing that cannot be restored.
pub(crate) fn add_revision(
    subject: &mut Subject,
    writes: &mut Writes,
    version: &PublishedVersion,
    mut accepted: Accepted,
    values: &Values,
    plan: Option<&String>,
    changed: Vec<String>,
) -> Flow {
    if subject.is_root() {
        let spec = subject.spec().clone();
        let mut referenced = values.texts.clone();
        referenced.retain(|name, _| !spec.parameters.contains_key(name));
        values.note_secret_leaves(&mut referenced);
        let rollback_to = subject.new_rollback();
        let restored = subject.status().history.iter().find(|it| it.revision == rollback_to);
        let asked = subject.has_new_request().then_some(&spec.request.source);
        let source = restored.map(|it| &it.source).or(asked).cloned().flatten();
        let record = RevisionRecord { format_revision: FORMAT_REVISION, spec, referenced };
        let name = revision_secret(subject.name(), accepted.revision);
        writes.store(
            subject.namespace(),
            subject.name(),
            &name,
            Stored::Revision(Box::new(record)),
        )?;
        subject.keep_until(&name, accepted.revision);
        let revision = build!(Revision {
            revision: accepted.revision,
            operator_version: &*version.name,
            version: &*version.spec.version,
            app_version: &*version.spec.app_version,
            digest: &*version.spec.digest,
            plan: plan.cloned().unwrap_or_default(),
            status: if accepted.applied {
                ExecutionStatus::Complete
            } else {
                ExecutionStatus::InProgress
            },
            changed,
            rollback_to,
            only: subject.spec().scope.only.clone(),
            source,
            accepted_at: subject.now()
        });
        if subject.add_to_history(revision) {
            collect(subject, writes);
        }
    }
    if PackagePolicy::of(&version.spec).renders_at_once {
        subject.choose_render(&mut accepted);
    }
    subject.accept(accepted);
    Ok(())
}

/// Asks for unused OperatorVersions to go. Nothing depends on whether they do.
pub(crate) fn collect(subject: &mut Subject, writes: &mut Writes) {
    subject.record_first();
    writes.new_lane();
    let collect = Write::Collect { namespace: subject.namespace().into() };
    let _ = writes.perform(ActionId::CollectOperatorVersions, collect);
    writes.new_lane();
}

/// Deletes the state that nothing needs any more.
pub(crate) fn forget_unused(
    subject: &mut Subject,
    writes: &mut Writes,
    inventory: &Inventory,
) -> Flow {
    let mut needed: BTreeSet<_> = inventory.entries().flat_map(|it| it.renders.clone()).collect();
    needed.extend(
        subject.status().history.iter().map(|it| revision_secret(subject.name(), it.revision)),
    );
    let sources = subject.spec().parameters_from.iter();
    needed.extend(sources.filter_map(|source| Some(source.secret_ref.as_ref()?.name.clone())));
    needed.insert(subject.status().outputs_secret.clone());
    // What is switched off for however long finds its password again.
    let latest = subject.latest_renders().into_iter().filter(|it| !it.source.is_empty());
    needed.extend(latest.map(|it| it.name.clone()));
    // A rollback finds the password that its revision generated.
    let (render, current) = (names::state_secret(subject.name(), "render-"), subject.revision());
    let chart = names::state_secret(subject.name(), "chart-");
    let is_recent = |it: &StoredSecret| {
        let age = current.saturating_sub(it.revision) as usize;
        (it.name.starts_with(&render) || it.name.starts_with(&chart)) && age < HISTORY
    };
    let unused =
        subject.status().stored.iter().filter(|it| !needed.contains(&it.name) && !is_recent(it));
    let unused: Vec<_> = unused.map(|it| it.name.clone()).collect();
    all(unused.into_iter().map(|name| {
        subject.record_first();
        writes.new_lane();
        writes.forget(&name)?;
        subject.drop_stored(&name);
        Ok(())
    }))
    .map(drop)
}
