//! The kinds that kadenz treats in a way of their own.

use kadenz_api::ObjectId;

pub fn is_secret(id: &ObjectId) -> bool {
    id.is("", "Secret")
}

pub fn is_config(id: &ObjectId) -> bool {
    id.is("", "ConfigMap") || is_secret(id)
}

pub fn is_crd(id: &ObjectId) -> bool {
    id.is("apiextensions.k8s.io", "CustomResourceDefinition")
}

pub fn is_namespace(id: &ObjectId) -> bool {
    id.is("", "Namespace")
}

/// Other objects live in it, so several Instances may declare it, and only `--purge` removes it.
pub fn is_namespace_or_crd(id: &ObjectId) -> bool {
    is_namespace(id) || is_crd(id)
}

/// Only `--delete-data` removes it.
pub fn is_data(id: &ObjectId) -> bool {
    id.is("", "PersistentVolumeClaim") || id.is("", "PersistentVolume")
}

pub fn is_job(id: &ObjectId) -> bool {
    id.is("batch", "Job")
}
