//! The users of a shared Instance, Namespace or CRD, kept in an annotation of it.

use std::collections::BTreeMap;

use crate::Instance;
use crate::names::annotation;
use crate::wire::api_struct;

api_struct! {
    /// The JSON value of the annotation `kadenz.dev/users`. It changes only by compare-and-swap.
    pub struct Sharing {
        pub users: Vec<User>,
        /// Someone made it on its own, so it outlives its users.
        pub standalone: bool,
        /// The last user has left, and nobody may join.
        pub closed: bool,
    }
}

api_struct! {
    /// An Instance that uses something shared.
    pub struct User {
        pub namespace: String,
        pub name: String,
        pub uid: String,
        /// The versions that the user accepts; any if absent.
        pub range: String,
        /// A hash of the release and the patches that the user asked for.
        pub asked: String,
        /// The values that the user asked for; secret ones as keyed hashes.
        pub values: BTreeMap<String, String>,
    }
}

impl Sharing {
    /// Reads the annotation. Something that has none, or an unreadable one, is standalone.
    pub fn parse(annotation: Option<&str>) -> Self {
        let standalone = || Self { standalone: true, ..Self::default() };
        annotation.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(standalone)
    }

    pub fn of(instance: &Instance) -> Self {
        let mut sharing = Self::parse(instance.annotation(annotation::USERS));
        for user in &mut sharing.users {
            user.namespace = instance.present_name_of(&user.namespace).into();
        }
        sharing
    }

    pub fn to_annotation(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}
