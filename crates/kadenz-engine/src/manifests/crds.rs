//! Which of a chart's `crds/` are applied.

use kadenz_api::names::annotation;
use kadenz_api::{CrdPolicy, ObjectId};

use super::manifest::Manifest;
use super::{Renderer, desired};
use crate::inputs::Inputs;
use crate::ownership::{self, Owner};
use crate::pass::{Findings, RunMark, Subject};
use crate::stop::{Flow, all};

impl Renderer<'_, '_> {
    /// Takes the manifests of a chart's task, and drops those of `crds/` that are to be left alone.
    pub(super) fn without_skipped_crds(
        &mut self,
        inputs: &Inputs,
        manifests: Vec<Manifest>,
    ) -> Flow<Vec<Manifest>> {
        let kept = all(manifests.into_iter().map(|manifest| {
            let is_template = manifest.in_helm_release || manifest.hook.is_some();
            Ok((is_template || !self.skips_crd(inputs, &manifest)?).then_some(manifest))
        }))?;
        Ok(kept.into_iter().flatten().collect())
    }

    fn skips_crd(&mut self, inputs: &Inputs, manifest: &Manifest) -> Flow<bool> {
        let policy = self.subject.spec().policy.helm.crds.unwrap_or_default();
        if policy == CrdPolicy::Skip {
            return Ok(true);
        }
        let Some(desired) = desired::desire(self.subject, self.reads, inputs, manifest)? else {
            return Ok(false);
        };
        let Some(live) = self.reads.object(&desired.target)?.filter(|it| !it.is_terminating())
        else {
            return Ok(false);
        };
        if policy == CrdPolicy::Create {
            // One that is as the chart has it is still ours to wait for and to watch.
            return Ok(live.annotation(annotation::HASH) != Some(&desired.hash));
        }

        let id = &desired.target.id;
        let is_foreign = matches!(ownership::owner(self.subject, id, &live), Owner::Foreign(_))
            && !self.subject.flags().take_over;
        if is_foreign {
            let reason =
                "was installed by someone else, and is left as it is; --take-over would upgrade it";
            note_left_alone(self.subject, self.findings, id, reason);
        }
        Ok(is_foreign)
    }
}

/// Warns, once in a run, that a CRD is not applied.
pub(crate) fn note_left_alone(
    subject: &mut Subject,
    findings: &mut Findings,
    id: &ObjectId,
    reason: &str,
) {
    if subject.add_mark(RunMark::LeftAlone(id)) {
        findings.warn("CRDLeftAlone", &format!("{id} {reason}"));
    }
}
