//! References between resources.

use crate::wire::api_struct;

api_struct! {
    /// A core ObjectReference. kadenz reads only `name` and `namespace`.
    pub struct ObjectReference {
        pub api_version: String,
        pub kind: String,
        pub name: String,
        pub namespace: String,
        pub uid: String,
        pub resource_version: String,
        pub field_path: String,
    }
}

impl ObjectReference {
    /// A reference to `name` in the referrer's namespace.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

api_struct! {
    /// The status of resources that have none.
    pub struct EmptyStatus {}
}
