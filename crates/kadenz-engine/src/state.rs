//! State that an Instance keeps in Secrets: revisions, renders, values and outputs.

use std::collections::BTreeSet;

use kadenz_api::{
    Accepted, ExecutionStatus, FORMAT_REVISION, Revision, Sharing, StoredSecret, build, names,
};
use kadenz_object::{PublishedVersion, hash};

use crate::admit::is_chart;
use crate::pass::{Flow, Pass, all};
use crate::values::Values;
use crate::{RevisionRecord, Stored, Write};

/// How many revisions a root keeps.
pub const HISTORY: usize = 10;

/// The Secret that holds a revision's [`RevisionRecord`].
pub fn revision_secret(instance: &str, revision: u32) -> String {
    names::state_secret(instance, &format!("revision-{revision}"))
}

fn chart_inputs(accepted: &Accepted) -> String {
    hash::short(
        None,
        &(&accepted.operator_version, &accepted.parameters, &accepted.secret_parameters),
    )
}

impl Pass<'_> {
    pub(crate) fn revision(&self) -> u32 {
        self.status.accepted.as_ref().map_or(0, |accepted| accepted.revision)
    }

    /// Notes that the current revision uses a Secret of state.
    pub(crate) fn keep(&mut self, name: &str) {
        self.keep_until(name, self.revision());
    }

    pub(crate) fn keep_until(&mut self, name: &str, revision: u32) {
        match self.status.stored.iter_mut().find(|stored| stored.name == name) {
            Some(stored) => stored.revision = stored.revision.max(revision),
            None => self.status.stored.push(build!(StoredSecret { name, revision })),
        }
    }

    pub(crate) fn store(
        &mut self,
        namespace: &str,
        instance: &str,
        name: &str,
        content: Stored,
    ) -> Flow {
        let (namespace, instance) = (namespace.to_owned(), instance.to_owned());
        let what = format!("write Secret {namespace}/{name}");
        let variant = self.instance.metadata.generation.unwrap_or_default().to_string();
        self.perform(
            what,
            &variant,
            Write::Store { namespace, instance, name: name.into(), content },
        )
        .map(drop)
    }

    /// Makes `accepted` the current revision. A root stores it first, so that history lists
    /// nothing that cannot be restored.
    pub(crate) fn add_revision(
        &mut self,
        release: &PublishedVersion,
        mut accepted: Accepted,
        values: &Values,
        plan: Option<&String>,
        changed: Vec<String>,
    ) -> Flow {
        if self.instance.parent().is_none() && Sharing::of(self.instance).standalone {
            let spec = self.instance.spec.clone();
            let mut referenced = values.texts.clone();
            referenced.retain(|name, _| !spec.parameters.contains_key(name));
            let is_new = spec.request.id != self.status.request_seen;
            let rollback_to = if is_new { spec.request.rollback_to } else { 0 };
            let record = RevisionRecord { format_revision: FORMAT_REVISION, spec, referenced };
            let name = revision_secret(self.name(), accepted.revision);
            self.store(self.namespace(), self.name(), &name, Stored::Revision(Box::new(record)))?;
            self.keep_until(&name, accepted.revision);
            self.status.history.push(build!(Revision {
                revision: accepted.revision,
                operator_version: &*release.name,
                version: &*release.spec.version,
                app_version: &*release.spec.app_version,
                digest: &*release.spec.digest,
                plan: plan.cloned().unwrap_or_default(),
                status: if accepted.applied {
                    ExecutionStatus::Complete
                } else {
                    ExecutionStatus::InProgress
                },
                changed,
                rollback_to,
                accepted_at: self.now,
            }));
            let excess = self.status.history.len().saturating_sub(HISTORY);
            let dropped: Vec<_> = self.status.history.drain(..excess).collect();
            let in_use = |name| self.status.history.iter().any(|it| it.operator_version == name);
            if dropped.iter().any(|it| !in_use(it.operator_version.as_str())) {
                self.collect();
            }
        }
        if is_chart(&release.spec) {
            self.choose_render(&mut accepted);
        }
        self.status.accepted = Some(accepted);
        self.status.bequeathed = false;
        self.record();
        Ok(())
    }

    /// A chart is rendered anew when its version or values change, as Helm would. A change of
    /// patches keeps the render, and a rollback returns to the one that it had, passwords and all.
    fn choose_render(&self, accepted: &mut Accepted) {
        let (inputs, revision) = (chart_inputs(accepted), accepted.revision);
        let request = &self.instance.spec.request;
        let is_rollback = request.rollback_to != 0 && request.id != self.status.request_seen;
        let is_same =
            self.status.accepted.as_ref().is_some_and(|last| chart_inputs(last) == inputs);
        let earlier = accepted.renders.remove(&inputs).filter(|_| is_rollback || is_same);
        while accepted.renders.len() >= HISTORY {
            let oldest = accepted.renders.values().min().copied();
            accepted.renders.retain(|_, rendered_in| Some(*rendered_in) != oldest);
        }
        accepted.renders.insert(inputs, earlier.unwrap_or(revision));
    }

    /// The revision whose render of the chart is in force.
    pub(crate) fn render_revision(&self) -> u32 {
        let accepted = self.status.accepted.as_ref();
        accepted
            .and_then(|it| it.renders.get(&chart_inputs(it)).copied())
            .unwrap_or(self.revision())
    }

    /// Asks for unused OperatorVersions to go. Nothing depends on whether they do.
    pub(crate) fn collect(&mut self) {
        self.record();
        self.new_lane();
        let collect = Write::Collect { namespace: self.namespace().into() };
        let _ = self.perform("collect OperatorVersions", "", collect);
        self.new_lane();
    }

    /// Deletes the state that nothing needs any more.
    pub(crate) fn forget_unused(&mut self) -> Flow {
        let mut needed: BTreeSet<_> =
            self.inventory.values().flat_map(|it| it.renders.clone()).collect();
        needed
            .extend(self.status.history.iter().map(|it| revision_secret(self.name(), it.revision)));
        let sources = self.instance.spec.parameters_from.iter();
        needed.extend(sources.filter_map(|source| Some(source.secret_ref.as_ref()?.name.clone())));
        needed.insert(self.status.outputs_secret.clone());
        // What is switched off for however long finds its password again.
        let latest = self.latest_renders().into_iter().filter(|it| !it.source.is_empty());
        needed.extend(latest.map(|it| it.name.clone()));
        // A rollback finds the password that its revision generated.
        let (render, current) = (names::state_secret(self.name(), "render-"), self.revision());
        let chart = names::state_secret(self.name(), "chart-");
        let is_recent = |it: &StoredSecret| {
            let age = current.saturating_sub(it.revision) as usize;
            (it.name.starts_with(&render) || it.name.starts_with(&chart)) && age < HISTORY
        };
        let unused =
            self.status.stored.iter().filter(|it| !needed.contains(&it.name) && !is_recent(it));
        let unused: Vec<_> = unused.map(|it| it.name.clone()).collect();
        all(unused.into_iter().map(|name| {
            self.record();
            self.new_lane();
            let (namespace, instance) = (self.namespace().into(), self.name().into());
            let forget = Write::Forget { namespace, instance, name: Some(name.clone()) };
            self.perform(format_args!("delete Secret {name}"), "", forget)?;
            self.status.stored.retain(|it| it.name != name);
            Ok(())
        }))
        .map(drop)
    }
}
