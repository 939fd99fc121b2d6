//! Judges objects with no cluster.

use std::collections::HashMap;

use kadenz_object::health::{self, ClassLookup, Hints, StatusSchema};
use kadenz_object::{id_of, is_crd, text, version_of};
use serde_json::Value;

use super::verdict::{ObjectHealth, Rules};

/// Judges each object, in order. The CRDs and StorageClasses among them stand in for a cluster's.
pub fn of_objects(objects: &[Value], rules: &Rules) -> Vec<ObjectHealth> {
    let by_id: HashMap<_, _> = objects.iter().map(|object| (id_of(object), object)).collect();
    let crds: HashMap<_, _> = (objects.iter())
        .filter(|it| is_crd(&id_of(it)))
        .map(|crd| ((text(crd, "/spec/group"), text(crd, "/spec/names/kind")), crd))
        .collect();

    let judge = |object: &Value| {
        let id = id_of(object);
        let crd = crds.get(&(id.group.as_str(), id.kind.as_str()));
        let status_schema = crd.map(|crd| StatusSchema::of_crd(crd, version_of(object)));
        let class = health::class_of_unbound_claim(object).and_then(|class| by_id.get(&class));
        let waits_for_consumer = health::waits_for_consumer(
            class.map_or(ClassLookup::Absent, |it| ClassLookup::Found(it)),
        );

        let hints =
            Hints { status_schema: status_schema.as_ref(), waits_for_consumer, ..rules.hints() };
        let judged = ObjectHealth::new(id, health::judge(object, &hints));
        ObjectHealth { reason: health::brief(&judged.reason), ..judged }
    };
    objects.iter().map(judge).collect()
}
