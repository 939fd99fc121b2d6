//! Carries on from revisions that Helm itself wrote: their values, their fields and their objects.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_api::{HelmRelease, InventoryEntry, build, names, reason};
use kadenz_object::{self as object, Compact, Target, yaml};
use serde_json::{Value, json};

use super::record::{self, Record};
use super::revision;
use crate::decision::Stored;
use crate::fault::Fault;
use crate::manifests::{Manifest, desired, manifest};
use crate::message::abridge;
use crate::ownership;
use crate::pass::{Findings, Inventory, Reads, Subject, Writes};
use crate::stop::{Flow, Stop, all};
use crate::values::Values;

/// Keeps the values of the release, unless others are given.
pub(super) fn take_over_values(
    subject: &Subject,
    writes: &mut Writes,
    findings: &mut Findings,
    current: &Record,
    given: &Values,
    next: &mut HelmRelease,
) -> Flow {
    let release = current.release();
    next.first_deployed =
        release.as_ref().and_then(|it| object::text(it, "/info/first_deployed").parse().ok());
    let config = release.as_ref().and_then(|it| it["config"].as_object());

    if let Some(text) = given.texts.get(names::CHART_VALUES) {
        let given = yaml::value(text).unwrap_or_default();
        let mut lost = Vec::new();
        if let Some(release) = &release {
            collect_lost(&release["config"], &given, "", &mut lost);
        }
        if !lost.is_empty() {
            let message = format!(
                "the given values replace those of Helm release {}, which also set {}",
                subject.name(),
                abridge(&lost, ", ")
            );
            findings.warn("HelmValuesReplaced", &message);
        }
        return Ok(());
    }

    if release.is_none() {
        let message = format!("cannot read the values in {:#}", current.target().id);
        let fault = Fault::new(reason::CONFLICT, message);
        return Err(fault.hint("give the values with -f FILE, or pass --reset-values").into());
    }
    if let Some(config) = config.filter(|config| !config.is_empty()) {
        let name = names::state_secret(subject.name(), "helm-values");
        let values = BTreeMap::from([(names::CHART_VALUES.into(), json!(config).to_string())]);
        writes.store(subject.namespace(), subject.name(), &name, Stored::Values(values))?;
        next.values_secret = name;
    }
    Ok(())
}

/// Before the plan: takes back the fields that a revision of Helm's set on our objects, so that
/// the plan removes those that the chart does not give.
pub(crate) fn reclaim_from_helm(
    subject: &mut Subject,
    reads: &Reads,
    writes: &mut Writes,
    inventory: &mut Inventory,
) -> Flow {
    if !subject.helm_release().follows_helm {
        return Ok(());
    }
    let records = revision::helm_records(reads)?.unwrap_or_default();
    let releases = records.iter().filter(|it| !it.is_by_kadenz()).filter_map(Record::release);
    let hooks = releases.filter_map(|it| it["hooks"].as_array().cloned()).flatten();
    let named =
        |hook: Value| format!("{}/{}", object::text(&hook, "/kind"), object::text(&hook, "/name"));
    let hooks: BTreeSet<_> = hooks.map(named).collect();
    subject.change_helm_release(|helm| helm.helm_hooks = hooks.into_iter().collect());

    let own = inventory.entries().filter(|it| !it.incidental && !it.uid.is_empty());
    let targets: Vec<_> = own.map(Target::of).collect();
    all(targets.iter().map(|target| {
        writes.new_lane();
        ownership::adopt(subject, reads, writes, target, json!({}))
    }))?;
    inventory.change_all(|entry| entry.fingerprint.clear());
    Ok(())
}

/// After the plan: lists what Helm's manifests had and ours lacks, so that it is pruned. Were it
/// listed sooner, an uninstall after a takeover that failed would delete it.
pub(crate) fn list_helms_leftovers(
    subject: &mut Subject,
    reads: &Reads,
    inventory: &mut Inventory,
) -> Flow {
    if subject.helm_release().follows_helm {
        list_helms_objects(subject, reads, inventory)?;
        subject.change_helm_release(|helm| helm.follows_helm = false);
        subject.record_first();
    }
    Ok(())
}

/// On removal: lists what someone's later revision added, since its record is about to go.
pub(crate) fn list_helms_additions(
    subject: &mut Subject,
    reads: &Reads,
    inventory: &mut Inventory,
) -> Flow {
    let is_due = subject.helm_release().recorded && !subject.spec().request.orphan;
    if is_due { list_helms_objects(subject, reads, inventory) } else { Ok(()) }
}

/// The objects of the records' manifests, each in its place.
pub(super) fn objects_of<'r>(
    subject: &Subject,
    reads: &Reads,
    records: impl Iterator<Item = &'r Record>,
) -> Flow<Vec<Value>> {
    let releases = records.filter_map(Record::release);
    let objects = releases.filter_map(|it| yaml::objects(object::text(&it, "/manifest")).ok());
    let placed = all(objects.flatten().map(|(_, mut object)| {
        manifest::default_namespace(subject, &mut object, true);
        match desired::place(subject, reads, &Manifest::bare(object)) {
            // A kind that Kubernetes has dropped for good has no objects left.
            Err(Stop::Fatal(_)) => Ok(None),
            placed => placed,
        }
    }))?;
    Ok(placed.into_iter().flatten().map(Compact::into_whole).collect())
}

fn list_helms_objects(subject: &mut Subject, reads: &Reads, inventory: &mut Inventory) -> Flow {
    let records = revision::helm_records(reads)?.unwrap_or_default();
    let others = record::in_force(&records).iter().filter(|record| !wrote(subject, record));
    let others: Vec<_> = others.collect();
    let objects = objects_of(subject, reads, others.into_iter())?;
    let target = |object| Target::new(object::id_of(object), object::version_of(object));
    let mut targets: Vec<_> = objects.iter().map(target).collect();
    targets.retain(|it| {
        !it.id.name.is_empty()
            && !inventory.contains(&it.id)
            && !subject.status().retained.contains(&it.id)
    });
    let lives = all(targets.iter().map(|target| reads.object(target)))?;

    for (Target { id, version }, live) in targets.into_iter().zip(lives) {
        let Some(live) = live.filter(|live| ownership::owner(subject, &id, live).is_ours()) else {
            continue;
        };
        let entry =
            build!(InventoryEntry { object: id.clone(), version, uid: live.uid(), adopted: true });
        subject.note_evicted(&id);
        inventory.add(entry);
    }
    Ok(())
}

/// An earlier Instance of our name may have left records too.
fn wrote(subject: &Subject, record: &Record) -> bool {
    record.is_by_kadenz() && subject.helm_release().recorded
}

/// Adds the paths at which `old` has a value and `new` has none.
fn collect_lost(old: &Value, new: &Value, prefix: &str, lost: &mut Vec<String>) {
    for (key, inner) in old.as_object().into_iter().flatten() {
        match new.get(key) {
            None => lost.push(format!("{prefix}{key}")),
            Some(given) if given.is_object() => {
                collect_lost(inner, given, &format!("{prefix}{key}."), lost);
            }
            Some(_) => {}
        }
    }
}
