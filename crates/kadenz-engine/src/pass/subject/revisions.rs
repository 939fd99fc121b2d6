//! The accepted revision, the history before it, and the Secrets of state that they use.

use std::collections::BTreeSet;

use kadenz_api::{Accepted, HelmRelease, Revision, StoredSecret, build, names};
use kadenz_object::hash;

use super::Subject;

/// How many revisions a root keeps.
pub const HISTORY: usize = 10;

/// The Secret that holds a revision's [`RevisionRecord`].
pub fn revision_secret(instance: &str, revision: u32) -> String {
    names::state_secret(instance, &format!("revision-{revision}"))
}

/// Format revision 1 gave this revision to the renders of parameter files, to keep them for good.
const FOR_GOOD: u32 = i32::MAX as u32;

impl Subject<'_> {
    pub fn accepted(&self) -> Option<&Accepted> {
        self.status.accepted.as_ref()
    }

    pub fn accepted_mut(&mut self) -> Option<&mut Accepted> {
        self.status.accepted.as_mut()
    }

    /// Does nothing before the first revision.
    pub fn change_accepted(&mut self, change: impl FnOnce(&mut Accepted)) {
        if let Some(accepted) = &mut self.status.accepted {
            change(accepted);
        }
    }

    /// Makes `accepted` the current revision.
    pub fn accept(&mut self, accepted: Accepted) {
        self.status.accepted = Some(accepted);
        self.status.bequeathed = false;
        self.record_first();
    }

    /// Tells whether an OperatorVersion has thereby dropped out of the history.
    pub fn add_to_history(&mut self, revision: Revision) -> bool {
        let history = &mut self.status.history;
        history.push(revision);
        let dropped: Vec<_> = history.drain(..history.len().saturating_sub(HISTORY)).collect();
        dropped
            .iter()
            .any(|old| history.iter().all(|it| it.operator_version != old.operator_version))
    }

    /// Notes that a Secret of state is gone.
    pub fn drop_stored(&mut self, name: &str) {
        self.status.stored.retain(|it| it.name != name);
    }

    /// Notes that the generated values have been put by for a successor.
    pub fn note_bequeathed(&mut self) {
        self.status.bequeathed = true;
    }

    pub fn revision(&self) -> u32 {
        self.accepted().map_or(0, |accepted| accepted.revision)
    }

    /// Notes that the current revision uses a Secret of state.
    pub fn keep(&mut self, name: &str) {
        self.keep_until(name, self.revision());
    }

    pub fn keep_until(&mut self, name: &str, revision: u32) {
        match self.status.stored.iter_mut().find(|stored| stored.name == name) {
            Some(stored) => stored.revision = stored.revision.max(revision),
            None => self.status.stored.push(build!(StoredSecret { name, revision })),
        }
    }

    /// A chart is rendered anew when its version or values change, as Helm would. A change of
    /// patches keeps the render, and a rollback returns to the one that it had, passwords and all.
    pub fn choose_render(&self, accepted: &mut Accepted) {
        let (inputs, revision) = (chart_inputs(accepted), accepted.revision);
        let is_rollback = self.new_rollback() != 0;
        let is_same = self.accepted().is_some_and(|last| chart_inputs(last) == inputs);
        let earlier = accepted.renders.remove(&inputs).filter(|_| is_rollback || is_same);
        while accepted.renders.len() >= HISTORY {
            let oldest = accepted.renders.values().min().copied();
            accepted.renders.retain(|_, rendered_in| Some(*rendered_in) != oldest);
        }
        accepted.renders.insert(inputs, earlier.unwrap_or(revision));
    }

    /// The revision whose render of the chart is in force.
    pub fn render_revision(&self) -> u32 {
        let accepted = self.accepted();
        accepted
            .and_then(|it| it.renders.get(&chart_inputs(it)).copied())
            .unwrap_or(self.revision())
    }

    /// The stored renders, the last used first.
    pub fn renders(&self) -> Vec<&StoredSecret> {
        let prefixes = ["render-", "chart-"].map(|it| names::state_secret(self.name(), it));
        let is_render =
            |it: &&StoredSecret| prefixes.iter().any(|prefix| it.name.starts_with(prefix));
        let mut renders: Vec<_> = self.status.stored.iter().rev().filter(is_render).collect();
        renders.sort_by_key(|it| std::cmp::Reverse(it.revision % FOR_GOOD));
        renders
    }

    /// The last render of each template, and those of which the template is not known.
    pub fn latest_renders(&self) -> Vec<&StoredSecret> {
        let (mut renders, mut seen) = (self.renders(), BTreeSet::new());
        renders.retain(|it| it.source.is_empty() || seen.insert(&it.source));
        renders
    }

    /// Notes that the current revision uses a stored render.
    pub fn keep_render(&mut self, name: &str, source: &str, epoch: u32) {
        self.keep(name);
        let revision = self.revision();
        for stored in self.status.stored.iter_mut().filter(|stored| stored.name == name) {
            (stored.source, stored.epoch, stored.revision) = (source.into(), epoch, revision);
        }
    }

    /// The request for new generated values, for as long as it is being carried out.
    pub fn regeneration(&self) -> Option<String> {
        let accepted = self.accepted().filter(|accepted| accepted.regenerating);
        accepted.map(|accepted| accepted.regenerated.clone())
    }

    pub fn change_helm_release(&mut self, change: impl FnOnce(&mut HelmRelease)) {
        if let Some(accepted) = &mut self.status.accepted {
            change(&mut accepted.helm);
        }
    }

    /// The accepted revision as Helm counts it. Its number is 0 for anything but a chart.
    pub fn helm_release(&self) -> HelmRelease {
        self.accepted().map(|accepted| accepted.helm.clone()).unwrap_or_default()
    }

    /// Whether the accepted revision has, or is to have, a Helm release record.
    pub fn is_recorded(&self) -> bool {
        let helm = self.helm_release();
        let is_wanted = self.instance.spec.policy.helm.record != Some(false);
        is_wanted && helm.revision != 0 && helm.unrecorded.is_empty()
    }
}

fn chart_inputs(accepted: &Accepted) -> String {
    hash::short(
        None,
        &(&accepted.operator_version, &accepted.parameters, &accepted.secret_parameters),
    )
}
