//! Which of a chart's `crds/` are applied.

use kadenz_api::CrdPolicy;
use kadenz_api::names::annotation;
use serde_json::Value;

use crate::Observed;
use crate::inputs::Inputs;
use crate::observed::is_crd;
use crate::ownership::Owner;
use crate::pass::{Flow, Pass, all};
use crate::task::{Desired, Draft};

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
        let reason = match self.owner(id, &live) {
            Owner::Foreign(_) if !self.flags().take_over => {
                "was installed by someone else, and is left as it is; --take-over would upgrade it"
            }
            _ if self.would_narrow_for_others(&desired, &live)? => {
                "is left as it is: another Instance uses it, and this chart's copy lacks some of its versions or fields"
            }
            _ => return Ok(false),
        };
        let mark = format!("left {id}");
        if let Some(run) = self.status.run.as_mut().filter(|run| !run.done.contains(&mark)) {
            run.done.push(mark);
            self.event(true, "CRDLeftAlone", &format!("{id} {reason}"));
        }
        Ok(true)
    }

    fn would_narrow_for_others(&mut self, desired: &Desired, live: &Observed) -> Flow<bool> {
        let id = &desired.target.id;
        if !is_crd(id) || live.annotation(annotation::HASH) == Some(&desired.hash) {
            return Ok(false);
        }
        if self.other_users(&self.foundation_users(id, Some(live)))?.is_empty() {
            return Ok(false);
        }
        Ok(self
            .glance(&desired.target)?
            .is_some_and(|whole| narrows(&desired.object, &whole.value)))
    }
}

/// Whether the CRD `new` lacks a version or a field that `old` has.
fn narrows(new: &Value, old: &Value) -> bool {
    let versions = |crd: &'_ Value| crd["spec"]["versions"].as_array().cloned().unwrap_or_default();
    let new = versions(new);
    versions(old).iter().any(|old| {
        let is_same = |it: &&Value| {
            it["name"] == old["name"] && (it["served"] == true || old["served"] != true)
        };
        new.iter().find(is_same).is_none_or(|new| {
            lacks_field(&new["schema"]["openAPIV3Schema"], &old["schema"]["openAPIV3Schema"])
        })
    })
}

fn lacks_field(new: &Value, old: &Value) -> bool {
    const KEEPS_ALL: &str = "x-kubernetes-preserve-unknown-fields";
    let mut fields = old["properties"].as_object().into_iter().flatten();
    let is_lost = |(name, field): (&String, &Value)| match new["properties"].get(name) {
        Some(counterpart) => lacks_field(counterpart, field),
        None => new[KEEPS_ALL] != true,
    };
    let mut nested =
        ["items", "additionalProperties"].into_iter().filter(|key| old[key].is_object());
    (old[KEEPS_ALL] == true && new[KEEPS_ALL] != true)
        || fields.any(is_lost)
        || nested.any(|key| !new[key].is_object() || lacks_field(&new[key], &old[key]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_crd_narrows_when_a_version_or_a_field_at_any_depth_goes() {
        let crd = |version: &str, item: Value| {
            let schema = json!({"properties": {"list": {"items": item}}});
            json!({"spec": {"versions": [{"name": version, "served": true, "schema": {"openAPIV3Schema": schema}}]}})
        };
        let old = crd("v1", json!({"properties": {"a": {}}}));
        for (new, expected) in [
            (crd("v1", json!({"properties": {"a": {"description": "new"}, "b": {}}})), false),
            (crd("v1", json!({"x-kubernetes-preserve-unknown-fields": true})), false),
            (crd("v1", json!({"properties": {"b": {}}})), true),
            (crd("v2", json!({"properties": {"a": {}}})), true),
        ] {
            assert_eq!(narrows(&new, &old), expected, "{new}");
        }
    }
}
