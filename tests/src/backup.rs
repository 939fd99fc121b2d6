//! Backup and restore as Velero does them.

use serde_json::Value;

use crate::{Api, Object};

/// The objects of a namespace, as a restore brings them back: with no UID, no status, no owner
/// references and no field managers. What a controller made, and Jobs, are left out.
pub struct Backup(pub Vec<Value>);

impl Backup {
    pub fn of(api: &Api, kinds: &[&str]) -> Self {
        let mut objects: Vec<_> = kinds.iter().flat_map(|kind| api.list(kind)).collect();
        objects.retain(|object| object.name() != "kube-root-ca.crt");
        for object in &mut objects {
            object.as_object_mut().unwrap().remove("status");
            let lasting = ["name", "labels", "annotations", "finalizers"];
            object["metadata"].as_object_mut().unwrap().retain(|key, _| lasting.contains(&&**key));
        }
        Self(objects)
    }

    /// Creates each object in the namespace of `api`.
    pub fn restore(&self, api: &Api) {
        for object in &self.0 {
            let named = api.path(&format!("{}/", object.text("/kind").to_lowercase()));
            let path = format!("{}?fieldManager=restorer", named.trim_end_matches('/'));
            let reply = api.request("POST", &path, Some(object));
            assert_eq!(reply.code, 201, "{} was not restored", object.name());
        }
    }
}
