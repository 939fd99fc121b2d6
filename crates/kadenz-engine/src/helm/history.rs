//! Keeps a release's records true: writes ours, and notices Helm's.

use jiff::Timestamp;
use kadenz_api::{DriftPolicy, HelmSection, RunKind, TaskSite, build, plan_name};
use kadenz_object as object;
use kadenz_object::{Observed, Target, hooks, yaml};
use serde_json::{Value, json};

use super::delete_hooks;
use super::record::{self, DEPLOYED, FAILED, Record, SUPERSEDED};
use super::revision::FORBIDDEN;
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, all};
use crate::{HISTORY, Outcome, Query, Source, Write};

/// How the records stand to the accepted revision.
enum Standing {
    /// Ours is there, and is the last.
    Recorded,
    Missing,
    /// Someone else has written this revision since.
    Overtaken(u32),
}

impl Pass<'_> {
    /// Between plans: a revision that someone else wrote is drift, and pauses repair. A request to
    /// repair answers it with a new revision. Tells whether that started a plan.
    pub(crate) fn notice_helm_revision(&mut self, inputs: &Inputs) -> Flow<bool> {
        if !self.is_recorded() || self.helm_release().deployed.is_none() {
            return Ok(false);
        }
        let Standing::Overtaken(theirs) = self.standing()? else { return Ok(false) };
        if !self.flags().repair {
            self.is_repair_paused = true;
            if self.instance.spec.policy.drift != DriftPolicy::Ignore {
                self.drift
                    .push(format!("someone else wrote revision {theirs} of the Helm release"));
            }
            return Ok(false);
        }
        self.change_helm_release(|helm| {
            helm.revision = helm.revision.max(theirs).saturating_add(1);
            (helm.upgrade, helm.rollback) = (true, false);
            (helm.follows_helm, helm.deployed) = (true, None);
        });
        self.start_run(&inputs.release, plan_name::UPDATE, RunKind::Change, Vec::new());
        Ok(true)
    }

    /// Two watched objects answer the usual case, with no list.
    fn standing(&mut self) -> Flow<Standing> {
        let revision = self.helm_release().revision;
        let ([own, next], namespace) = ([revision, revision.saturating_add(1)], self.namespace());
        let found =
            all([own, next].map(|it| self.record_at(&record::target(namespace, self.name(), it))))?;
        let is_sound = |record: &Record| record.is_by_kadenz() && record.status() == DEPLOYED;
        if matches!(found.as_slice(), [Some(own), None] if is_sound(own)) {
            return Ok(Standing::Recorded);
        }
        let records = self.helm_records()?.unwrap_or_default();
        let is_news = |record: &&Record| {
            let is_live = record.status() == DEPLOYED || record.is_pending();
            !record.is_by_kadenz() && (record.revision >= revision || is_live)
        };
        Ok(records
            .iter()
            .rfind(is_news)
            .map_or(Standing::Missing, |it| Standing::Overtaken(it.revision)))
    }

    /// A record that may no longer be read is looked for again by the list, which tells of that.
    fn record_at(&mut self, target: &Target) -> Flow<Option<Record>> {
        let query = Query::Object(target.clone());
        if self.is_forbidden(&query) {
            return Ok(None);
        }
        Ok(self.object(target)?.and_then(|secret| Record::of(&secret.value)))
    }

    /// Once a chart's objects are ready: keeps its notes, and sees that it has its record.
    pub(crate) fn conclude_helm_release(&mut self, inputs: &Inputs) -> Flow {
        let helm = self.helm_release();
        if helm.revision == 0 || self.rehearsing() {
            return Ok(());
        }
        if !self.is_recorded() {
            self.delete_unwanted_records()?;
        } else if helm.deployed.is_none() || matches!(self.standing()?, Standing::Missing) {
            self.write_record(inputs, helm.deployed.unwrap_or(self.now))?;
        }
        if helm.deployed.is_none() {
            self.status.notes = self.shown_notes(inputs)?;
            let (now, rendered) = (self.now, self.chart_render(inputs)?);
            self.change_helm_release(|helm| {
                helm.deployed = Some(now);
                helm.has_delete_hooks = delete_hooks::are_among(&rendered.objects);
            });
        }
        Ok(())
    }

    /// Ours would grow stale once records are turned off. Helm's own are not ours to delete.
    fn delete_unwanted_records(&mut self) -> Flow {
        let helm = self.helm_release();
        if helm.recorded && helm.unrecorded.is_empty() {
            let records = self.helm_records()?.unwrap_or_default();
            self.delete_records(records.iter().filter(|record| record.is_by_kadenz()))?;
            self.change_helm_release(|helm| helm.recorded = false);
        }
        Ok(())
    }

    fn write_record(&mut self, inputs: &Inputs, deployed: Timestamp) -> Flow {
        let Some(records) = self.helm_records()? else { return self.go_unrecorded(FORBIDDEN) };
        let helm = self.helm_release();
        let helms = record::in_force(&records).last().filter(|record| !record.is_by_kadenz());
        if helms.is_some() && !helm.owned {
            return self.go_unrecorded("Helm has another release of this name");
        }
        // Someone else may have taken the number while the plan ran.
        let taken = records.iter().filter(|it| !it.is_by_kadenz()).map(|it| it.revision).max();
        let revision = helm.revision.max(taken.unwrap_or(0).saturating_add(1));
        self.change_helm_release(|helm| {
            (helm.revision, helm.owned, helm.recorded) = (revision, true, true);
            helm.first_deployed.get_or_insert(deployed);
        });
        if !helm.recorded {
            self.record();
        }

        self.new_lane();
        let own = records.iter().find(|record| record.revision == revision);
        if own.is_none_or(|own| own.status() != DEPLOYED) {
            let target = record::target(self.namespace(), self.name(), revision);
            let Some(mut secret) =
                record::secret(&target, &self.as_helm_release(inputs, deployed)?, deployed)
            else {
                return self.go_unrecorded("it would be larger than a Secret may be");
            };
            secret["metadata"]["ownerReferences"] = json!([self.owner_reference(false)]);
            let write = match own {
                Some(_) => Write::Patch { target: target.clone(), patch: secret },
                None => Write::Create { target: target.clone(), object: secret },
            };
            let what = format!("write {:#}", target.id);
            if matches!(self.world.outcome(&format!("{what} ")), Some(Outcome::Failed(it)) if it.code == 403)
            {
                return self.go_unrecorded(FORBIDDEN);
            }
            self.perform(what, "", write)?;
        }
        self.retire_records(&records, revision)
    }

    /// Only one revision is deployed, none is pending, and ten are kept.
    fn retire_records(&mut self, records: &[Record], current: u32) -> Flow {
        let earlier: Vec<_> = records.iter().filter(|record| record.revision < current).collect();
        let (dropped, kept) = earlier.split_at(earlier.len().saturating_sub(HISTORY - 1));
        let open = kept.iter().filter(|record| record.status() == DEPLOYED || record.is_pending());
        let retired = all(open.map(|record| {
            let (target, status) =
                (record.target(), if record.is_pending() { FAILED } else { SUPERSEDED });
            let what = format!("mark {:#} as {status}", target.id);
            self.perform(
                what,
                "",
                Write::Patch { target, patch: record.with_status(status, self.now) },
            )
        }));
        crate::pass::worst(retired.map(drop), self.delete_records(dropped.iter().copied()))
    }

    pub(super) fn delete_records<'r>(&mut self, records: impl Iterator<Item = &'r Record>) -> Flow {
        all(records.map(|record| {
            self.start_deleting(&record.target(), &Observed::slim(record.secret.clone()), false)
        }))
        .map(drop)
    }

    fn go_unrecorded(&mut self, obstacle: &str) -> Flow {
        self.warn_unrecorded(obstacle);
        self.change_helm_release(|helm| helm.unrecorded = obstacle.into());
        Ok(())
    }

    /// The accepted revision, in the form that Helm stores.
    fn as_helm_release(&mut self, inputs: &Inputs, deployed: Timestamp) -> Flow<Value> {
        let context = self.bare_context();
        let chart = self.render(&inputs.release, Source::ChartDescription, context, false)?;
        let (rendered, helm) = (self.chart_render(inputs)?, self.helm_release());
        let description = match (helm.rollback, helm.upgrade) {
            (true, _) => format!("Rollback to {}", rendered.chart.revision.max(1)),
            (_, true) => "Upgrade complete".into(),
            _ => "Install complete".into(),
        };
        let hooks = rendered.objects.iter().enumerate().filter_map(|(place, object)| {
            let path = rendered.chart.sources.get(place).map_or("", String::as_str);
            hooks::as_recorded(object, path)
        });
        Ok(json!({
            "name": self.name(),
            "namespace": self.namespace(),
            "version": helm.revision,
            "info": {
                "first_deployed": helm.first_deployed,
                "last_deployed": deployed,
                "description": description,
                "status": DEPLOYED,
                "notes": rendered.chart.notes,
            },
            "chart": chart.objects.first(),
            "config": self.chart_values(inputs)?,
            "manifest": self.manifest(inputs)?,
            "hooks": hooks.collect::<Vec<_>>(),
            // Helm applies server-side without force, so the fields that we own would conflict.
            "apply_method": "csa",
        }))
    }

    /// The main objects after patches, each under the name of its template.
    fn manifest(&mut self, inputs: &Inputs) -> Flow<String> {
        let Some(main) = inputs.chart_task(HelmSection::Main) else { return Ok(String::new()) };
        let site = build!(TaskSite { task: &*main.name });
        let drafts = self.drafts(inputs, &site, main, true)?;
        let rendered = self.chart_render(inputs)?;
        let written = rendered.objects.iter().enumerate().filter(|(_, it)| !hooks::is_hook(it));

        let mut manifest = String::new();
        for (mut draft, (place, written)) in drafts.into_iter().zip(written) {
            let is_default = object::text(written, "/metadata/namespace").is_empty()
                && object::text(&draft.object, "/metadata/namespace") == self.namespace();
            if let Some(metadata) = draft.object["metadata"].as_object_mut().filter(|_| is_default)
            {
                metadata.remove("namespace");
            }
            let source = rendered.chart.sources.get(place);
            let comment = source.map(|source| format!("# Source: {source}\n")).unwrap_or_default();
            manifest += &format!("---\n{comment}{}", yaml::to_go_yaml(&draft.object));
        }
        Ok(manifest)
    }
}
