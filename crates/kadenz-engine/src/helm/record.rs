//! Helm's release records: Secrets that each hold one revision, as gzipped JSON in base64.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use kadenz_api::names::label;
use kadenz_object::{self as object, HELM_RECORD_PREFIX, Target, gzip};
use serde_json::{Value, json};

use crate::values;

pub(super) const DEPLOYED: &str = "deployed";
pub(super) const SUPERSEDED: &str = "superseded";
pub(super) const FAILED: &str = "failed";

/// Repeats the label `version` on a record that kadenz wrote. Helm copies labels from one revision
/// to the next, so on Helm's own records the two differ.
const WRITTEN_AS: &str = "kadenz.dev/helm-revision";
/// What a Secret may hold.
const SECRET_BYTES: usize = 1 << 20;
const UNPACKED_BYTES: u64 = 64 << 20;

/// The label selector for the records of one release.
pub fn helm_record_selector(release: &str) -> String {
    format!("owner=helm,name={release}")
}

pub(super) fn target(namespace: &str, release: &str, revision: u32) -> Target {
    Target::core("Secret", namespace, &format!("{HELM_RECORD_PREFIX}{release}.v{revision}"))
}

/// A record as the cluster holds it.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub revision: u32,
    pub secret: Value,
}

impl Record {
    pub fn of(secret: &Value) -> Option<Self> {
        let revision = object::label(secret, "version")?.parse().ok()?;
        Some(Self { revision, secret: secret.clone() })
    }

    pub fn target(&self) -> Target {
        Target::new(object::id_of(&self.secret), "v1")
    }

    pub fn status(&self) -> &str {
        object::label(&self.secret, "status").unwrap_or_default()
    }

    /// Helm is at work on it, or died while it was.
    pub fn is_pending(&self) -> bool {
        self.status().starts_with("pending-")
    }

    pub fn is_by_kadenz(&self) -> bool {
        object::label(&self.secret, WRITTEN_AS) == object::label(&self.secret, "version")
    }

    /// The release, unless the record is damaged.
    pub fn release(&self) -> Option<Value> {
        let encoded = values::decode(object::text(&self.secret, "/data/release"))?;
        let packed = BASE64_STANDARD.decode(encoded).ok()?;
        gzip::unpack(&packed, UNPACKED_BYTES).filter(Value::is_object)
    }

    /// The merge patch that has Helm apply the next revision server-side, unless it would already.
    pub fn as_server_side(&self) -> Option<Value> {
        let mut release = self.release().filter(|release| release["apply_method"] != "ssa")?;
        release["apply_method"] = "ssa".into();
        Some(json!({"data": {"release": encode(&release)?}}))
    }

    /// The merge patch that gives it another status.
    pub fn with_status(&self, status: &str, now: Timestamp) -> Value {
        let mut patch = json!({"metadata": {
            "resourceVersion": self.secret["metadata"]["resourceVersion"],
            "labels": {"status": status, "modifiedAt": now.as_second().to_string()},
        }});
        let release = self.release().filter(|release| release["info"].is_object());
        let data = release.and_then(|mut release| {
            release["info"]["status"] = status.into();
            encode(&release)
        });
        if let Some(data) = data {
            patch["data"] = json!({"release": data});
        }
        patch
    }
}

/// The revisions whose objects may be in the cluster: the last that was deployed, and those that
/// were tried since. None if the release was uninstalled. `records` are oldest first.
pub(super) fn in_force(records: &[Record]) -> &[Record] {
    let is_over = |record: &Record| record.status() == "uninstalled";
    let start = records.iter().rposition(is_over).map_or(0, |place| place + 1);
    let records = records.get(start..).unwrap_or_default();
    let deployed = records.iter().rposition(|record| record.status() == DEPLOYED);
    records.get(deployed.unwrap_or(records.len().saturating_sub(1))..).unwrap_or_default()
}

/// The Secret for a deployed `release`, unless it is too large for one.
pub(super) fn secret(target: &Target, release: &Value, now: Timestamp) -> Option<Value> {
    let revision = release["version"].to_string();
    let labels = json!({
        "owner": "helm",
        "name": release["name"],
        "status": DEPLOYED,
        "version": revision,
        "createdAt": now.as_second().to_string(),
        WRITTEN_AS: revision,
        // Helm hands it on, so that the watch also sees a revision that someone else writes.
        label::MANAGED: "true",
    });
    Some(json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "helm.sh/release.v1",
        "metadata": {"name": target.id.name, "namespace": target.id.namespace, "labels": labels},
        "data": {"release": encode(release)?},
    }))
}

fn encode(release: &Value) -> Option<String> {
    let packed = gzip::pack(release.to_string().as_bytes(), gzip::Compression::default()).ok()?;
    let encoded = BASE64_STANDARD.encode(packed);
    (encoded.len() <= SECRET_BYTES).then(|| BASE64_STANDARD.encode(encoded))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(revision: u32, status: &str) -> Record {
        let release = json!({"name": "a", "version": revision, "info": {"status": DEPLOYED}});
        let mut secret =
            secret(&target("n", "a", revision), &release, Timestamp::UNIX_EPOCH).unwrap();
        let patch = Record::of(&secret).unwrap().with_status(status, Timestamp::UNIX_EPOCH);
        json_patch::merge(&mut secret, &patch);
        Record::of(&secret).unwrap()
    }

    #[test]
    fn a_new_status_is_in_the_labels_and_in_the_release() {
        let record = record(3, SUPERSEDED);
        assert_eq!((record.revision, record.status()), (3, SUPERSEDED));
        assert_eq!(record.release().unwrap()["info"]["status"], SUPERSEDED);
    }

    #[test]
    fn labels_that_helm_handed_on_do_not_make_its_record_ours() {
        let mut record = record(3, DEPLOYED);
        assert!(record.is_by_kadenz());
        object::set_label(&mut record.secret, "version", "4");
        assert!(!record.is_by_kadenz());
    }

    #[test]
    fn what_is_in_force_starts_at_the_last_deployed_revision() {
        for (statuses, expected) in [
            (&[SUPERSEDED, DEPLOYED][..], &[2][..]),
            (&[DEPLOYED, FAILED, "pending-upgrade"], &[1, 2, 3]),
            (&[FAILED, FAILED], &[2]),
            (&[SUPERSEDED, "uninstalled"], &[]),
            (&[], &[]),
        ] {
            let records: Vec<_> = statuses.iter().zip(1..).map(|(it, n)| record(n, it)).collect();
            let found: Vec<_> = in_force(&records).iter().map(|it| it.revision).collect();
            assert_eq!(found, expected, "{statuses:?}");
        }
    }
}
