//! Which of a chart's `crds/` are applied.

use kadenz_api::names::annotation;
use kadenz_api::{CrdPolicy, ObjectId};

use crate::inputs::Inputs;
use crate::ownership::Owner;
use crate::pass::{Flow, Pass, all};
use crate::task::Draft;

impl Pass<'_> {
    /// Takes the drafts of a chart's task, and drops those of `crds/` that are to be left alone.
    pub(crate) fn without_spared_crds(
        &mut self,
        inputs: &Inputs,
        drafts: Vec<Draft>,
    ) -> Flow<Vec<Draft>> {
        let kept = all(drafts.into_iter().map(|draft| {
            let is_template = draft.in_helm_release || draft.hook.is_some();
            Ok((is_template || !self.spares(inputs, &draft)?).then_some(draft))
        }))?;
        Ok(kept.into_iter().flatten().collect())
    }

    fn spares(&mut self, inputs: &Inputs, draft: &Draft) -> Flow<bool> {
        let policy = self.instance.spec.policy.helm.crds.unwrap_or_default();
        if policy == CrdPolicy::Skip {
            return Ok(true);
        }
        let Some(desired) = self.desire(inputs, draft)? else { return Ok(false) };
        let Some(live) = self.object(&desired.target)?.filter(|it| !it.is_terminating()) else {
            return Ok(false);
        };
        if policy == CrdPolicy::Create {
            // One that is as the chart has it is still ours to wait for and to watch.
            return Ok(live.annotation(annotation::HASH) != Some(&desired.hash));
        }

        let id = &desired.target.id;
        let is_foreign =
            matches!(self.owner(id, &live), Owner::Foreign(_)) && !self.flags().take_over;
        if is_foreign {
            let reason =
                "was installed by someone else, and is left as it is; --take-over would upgrade it";
            self.note_left_alone(id, reason);
        }
        Ok(is_foreign)
    }

    /// Warns, once in a run, that a CRD is not applied.
    pub(crate) fn note_left_alone(&mut self, id: &ObjectId, reason: &str) {
        let mark = format!("left {id}");
        if let Some(run) = self.status.run.as_mut().filter(|run| !run.done.contains(&mark)) {
            run.done.push(mark);
            self.event(true, "CRDLeftAlone", &format!("{id} {reason}"));
        }
    }
}
