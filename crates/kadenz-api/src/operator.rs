//! The Operator resource: what all versions of a package have in common.

use crate::wire::api_struct;

api_struct! {
    /// Describes a package, whatever its version.
    #[derive(kube::CustomResource)]
    #[kube(
        group = "kudo.dev", version = "v1beta1", kind = "Operator", namespaced,
        status = "crate::EmptyStatus", derive = "PartialEq", derive = "Default",
        attr = "non_exhaustive", doc = "A package, whatever its version"
    )]
    pub struct OperatorSpec {
        pub description: String,
        /// Stored, never compared.
        pub kudo_version: String,
        /// The oldest Kubernetes version that the package supports.
        pub kubernetes_version: String,
        pub url: String,
        /// The template that `install --create-namespace` uses.
        pub namespace_manifest: String,
        pub maintainers: Vec<Maintainer>,
    }
}

api_struct! {
    /// Someone who looks after a package.
    pub struct Maintainer {
        pub name: String,
        pub email: String,
    }
}
