//! Keeps a release's records true: writes ours, and notices Helm's.

use jiff::Timestamp;
use kadenz_api::{DriftPolicy, HelmSection, RunKind, TaskSite, build, plan_name};
use kadenz_object::{self as object, Observed, Target, hooks, yaml};
use serde_json::{Value, json};

use super::record::{self, DEPLOYED, FAILED, Record, SUPERSEDED};
use super::revision::{self, FORBIDDEN};
use super::{delete_hooks, notes};
use crate::action_id::ActionId;
use crate::decision::Write;
use crate::inputs::Inputs;
use crate::manifests::{Renderer, chart, manifest};
use crate::pass::{Children, Findings, HISTORY, Inventory, Reads, Subject, Writes};
use crate::render::Renderable;
use crate::start::{self, NewRun};
use crate::stop::{Flow, all, worst};
use crate::world::Query;

/// How the records stand to the accepted revision.
enum Standing {
    /// Ours is there, and is the last.
    Recorded,
    Missing,
    /// Someone else has written this revision since.
    Overtaken(u32),
}

/// Between plans: a revision that someone else wrote is drift, and pauses repair. A request to
/// repair answers it with a new revision. Tells whether that started a plan.
pub(crate) fn notice_helm_revision(
    subject: &mut Subject,
    reads: &Reads,
    inventory: &mut Inventory,
    children: &mut Children,
    findings: &mut Findings,
    inputs: &Inputs,
) -> Flow<bool> {
    if !subject.is_recorded() || subject.helm_release().deployed.is_none() {
        return Ok(false);
    }
    let Standing::Overtaken(theirs) = standing(subject, reads)? else { return Ok(false) };
    if !subject.flags().repair {
        subject.pause_repair();
        if subject.spec().policy.drift != DriftPolicy::Ignore {
            findings
                .note_drift(format!("someone else wrote revision {theirs} of the Helm release"));
        }
        return Ok(false);
    }
    subject.change_helm_release(|helm| {
        helm.revision = helm.revision.max(theirs).saturating_add(1);
        (helm.upgrade, helm.rollback) = (true, false);
        (helm.follows_helm, helm.deployed) = (true, None);
    });
    start::start_run(
        subject,
        inventory,
        children,
        findings,
        &inputs.version,
        NewRun::of(plan_name::UPDATE, RunKind::Change),
    );
    Ok(true)
}

/// Two watched objects answer the usual case, with no list. A list that is at hand spares a
/// command the look for the second, which is absent. A controller looks, to be woken when it comes.
fn standing(subject: &Subject, reads: &Reads) -> Flow<Standing> {
    let revision = subject.helm_release().revision;
    let at =
        |revision| record_at(reads, &record::target(subject.namespace(), subject.name(), revision));
    let next = revision.saturating_add(1);
    let following = match !subject.driver().stays && reads.has_listed_helm_secrets() {
        true => revision::helm_records(reads)
            .map(|records| records.into_iter().flatten().find(|it| it.revision == next)),
        false => at(next),
    };
    let found = all([at(revision), following])?;
    let is_sound = |record: &Record| record.is_by_kadenz() && record.status() == DEPLOYED;
    if matches!(found.as_slice(), [Some(own), None] if is_sound(own)) {
        return Ok(Standing::Recorded);
    }
    let records = revision::helm_records(reads)?.unwrap_or_default();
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
fn record_at(reads: &Reads, target: &Target) -> Flow<Option<Record>> {
    let query = Query::Object(target.clone());
    if reads.is_forbidden(&query) {
        return Ok(None);
    }
    Ok(reads.object(target)?.and_then(|secret| Record::of(&secret.value)))
}

/// Once a chart's objects are ready: keeps its notes, and sees that it has its record.
pub(crate) fn conclude_helm_release(
    subject: &mut Subject,
    reads: &Reads,
    writes: &mut Writes,
    inventory: &Inventory,
    findings: &mut Findings,
    inputs: &Inputs,
) -> Flow {
    let helm = subject.helm_release();
    if helm.revision == 0 || !subject.driver().stores_state {
        return Ok(());
    }
    if !subject.is_recorded() {
        delete_unwanted_records(subject, reads, writes)?;
    } else if helm.deployed.is_none() || matches!(standing(subject, reads)?, Standing::Missing) {
        write_record(
            subject,
            reads,
            writes,
            inventory,
            findings,
            inputs,
            helm.deployed.unwrap_or(subject.now()),
        )?;
    }
    if helm.deployed.is_none() {
        let notes =
            notes::shown_notes(&mut Renderer { subject, reads, inventory, findings }, inputs)?;
        subject.set_notes(notes);
        let (now, rendered) = (
            subject.now(),
            (Renderer { subject, reads, inventory, findings }).chart_render(inputs)?,
        );
        subject.change_helm_release(|helm| {
            helm.deployed = Some(now);
            helm.has_delete_hooks = delete_hooks::are_among(&rendered.objects);
        });
    }
    Ok(())
}

/// Ours would grow stale once records are turned off. Helm's own are not ours to delete.
fn delete_unwanted_records(subject: &mut Subject, reads: &Reads, writes: &mut Writes) -> Flow {
    let helm = subject.helm_release();
    if helm.recorded && helm.unrecorded.is_empty() {
        let records = revision::helm_records(reads)?.unwrap_or_default();
        delete_records(writes, records.iter().filter(|record| record.is_by_kadenz()))?;
        subject.change_helm_release(|helm| helm.recorded = false);
    }
    Ok(())
}

fn write_record(
    subject: &mut Subject,
    reads: &Reads,
    writes: &mut Writes,
    inventory: &Inventory,
    findings: &mut Findings,
    inputs: &Inputs,
    deployed: Timestamp,
) -> Flow {
    let Some(records) = revision::helm_records(reads)? else {
        return go_unrecorded(subject, findings, FORBIDDEN);
    };
    let helm = subject.helm_release();
    let helms = record::in_force(&records).last().filter(|record| !record.is_by_kadenz());
    if helms.is_some() && !helm.owned {
        return go_unrecorded(subject, findings, "Helm has another release of this name");
    }
    // Someone else may have taken the number while the plan ran.
    let taken = records.iter().filter(|it| !it.is_by_kadenz()).map(|it| it.revision).max();
    let revision = helm.revision.max(taken.unwrap_or(0).saturating_add(1));
    subject.change_helm_release(|helm| {
        (helm.revision, helm.owned, helm.recorded) = (revision, true, true);
        helm.first_deployed.get_or_insert(deployed);
    });
    if !helm.recorded {
        subject.record_first();
    }

    writes.new_lane();
    let own = records.iter().find(|record| record.revision == revision);
    if own.is_none_or(|own| own.status() != DEPLOYED) {
        let target = record::target(subject.namespace(), subject.name(), revision);
        let Some(mut secret) = record::secret(
            &target,
            &as_helm_release(
                &mut Renderer { subject, reads, inventory, findings },
                inputs,
                deployed,
            )?,
            deployed,
        ) else {
            return go_unrecorded(subject, findings, "it would be larger than a Secret may be");
        };
        secret["metadata"]["ownerReferences"] = json!([subject.owner_reference(false)]);
        let write = match own {
            Some(_) => Write::Patch { target: target.clone(), patch: secret },
            None => Write::Create { target: target.clone(), object: secret },
        };
        let action = ActionId::WriteHelmRecord(target.id);
        if writes.was_forbidden(&action) {
            return go_unrecorded(subject, findings, FORBIDDEN);
        }
        writes.perform(action, write)?;
    }
    retire_records(subject, writes, &records, revision)
}

/// Only one revision is deployed, none is pending, and ten are kept.
fn retire_records(
    subject: &Subject,
    writes: &mut Writes,
    records: &[Record],
    current: u32,
) -> Flow {
    let earlier: Vec<_> = records.iter().filter(|record| record.revision < current).collect();
    let (dropped, kept) = earlier.split_at(earlier.len().saturating_sub(HISTORY - 1));
    let open = kept.iter().filter(|record| record.status() == DEPLOYED || record.is_pending());
    let retired = all(open.map(|record| {
        let (target, status) =
            (record.target(), if record.is_pending() { FAILED } else { SUPERSEDED });
        let action = ActionId::MarkHelmRecord { record: target.id.clone(), status };
        writes.perform(
            action,
            Write::Patch { target, patch: record.with_status(status, subject.now()) },
        )
    }));
    worst(retired.map(drop), delete_records(writes, dropped.iter().copied()))
}

pub(super) fn delete_records<'r>(
    writes: &mut Writes,
    records: impl Iterator<Item = &'r Record>,
) -> Flow {
    all(records.map(|record| {
        writes.new_lane();
        writes.start_deleting(&record.target(), &Observed::slim(record.secret.clone()), false)
    }))
    .map(drop)
}

fn go_unrecorded(subject: &mut Subject, findings: &mut Findings, obstacle: &str) -> Flow {
    revision::warn_unrecorded(subject, findings, obstacle);
    subject.change_helm_release(|helm| helm.unrecorded = obstacle.into());
    Ok(())
}

/// The accepted revision, in the form that Helm stores.
fn as_helm_release(renderer: &mut Renderer, inputs: &Inputs, deployed: Timestamp) -> Flow<Value> {
    let context = manifest::bare_context(renderer.subject);
    let chart = renderer.render(&inputs.version, Renderable::ChartDescription, context, false)?;
    let (rendered, helm) = (renderer.chart_render(inputs)?, renderer.subject.helm_release());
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
        "name": renderer.subject.name(),
        "namespace": renderer.subject.namespace(),
        "version": helm.revision,
        "info": {
            "first_deployed": helm.first_deployed,
            "last_deployed": deployed,
            "description": description,
            "status": DEPLOYED,
            "notes": rendered.chart.notes,
        },
        "chart": chart.objects.first(),
        "config": chart::chart_values(renderer.subject, renderer.reads, renderer.findings, inputs)?,
        "manifest": release_manifest(renderer, inputs)?,
        "hooks": hooks.collect::<Vec<_>>(),
        // Helm applies server-side without force, so the fields that we own would conflict.
        "apply_method": "csa",
    }))
}

/// The main objects after patches, each under the name of its template.
fn release_manifest(renderer: &mut Renderer, inputs: &Inputs) -> Flow<String> {
    let Some(main) = inputs.chart_task(HelmSection::Main) else { return Ok(String::new()) };
    let site = build!(TaskSite { task: &*main.name });
    let manifests = renderer.manifests(inputs, &site, main, true)?;
    let rendered = renderer.chart_render(inputs)?;
    let written = rendered.objects.iter().enumerate().filter(|(_, it)| !hooks::is_hook(it));

    let mut text = String::new();
    for (mut manifest, (place, written)) in manifests.into_iter().zip(written) {
        let is_default = object::text(written, "/metadata/namespace").is_empty()
            && object::text(&manifest.object, "/metadata/namespace")
                == renderer.subject.namespace();
        if let Some(metadata) = manifest.object["metadata"].as_object_mut().filter(|_| is_default) {
            metadata.remove("namespace");
        }
        let source = rendered.chart.sources.get(place);
        let comment = source.map(|source| format!("# Source: {source}\n")).unwrap_or_default();
        text += &format!("---\n{comment}{}", yaml::to_go_yaml(&manifest.object.whole()));
    }
    Ok(text)
}
