//! The cluster, and how much of it this user sees.

use kadenz_api::ObjectId;
use kadenz_ops::Connection;
use kadenz_ops::live::{Fleet, Reach};
use serde_json::{Value, json};

pub fn of(connection: &Connection, fleet: &Fleet) -> Value {
    let reaches: Vec<_> = fleet.reaches().collect();
    let any = |wanted: Reach| reaches.iter().any(|(_, reach)| **reach == wanted);
    let lost = reaches.iter().find_map(|(_, reach)| match reach {
        Reach::Lost(error) => Some(error),
        _ => None,
    });
    let readable = reaches.iter().filter(|(_, reach)| **reach != Reach::Forbidden);
    let readable: Vec<_> = readable.map(|(namespace, _)| *namespace).collect();

    let stacks = fleet.reach_of_stacks(&connection.namespace);
    json!({
        "context": connection.context,
        "namespace": connection.namespace,
        "isLoading": reaches.is_empty() || any(Reach::Starting) || *stacks == Reach::Starting,
        "lost": lost,
        "isUnwatched": any(Reach::Unwatched),
        "readable": fleet.is_narrowed().then_some(readable),
        "hidesStacks": *stacks == Reach::Forbidden,
    })
}

/// A Stack may be all that there is of a tree, so the tree is not absent until both are listed.
pub fn reach_of_tree<'a>(fleet: &'a Fleet, root: &ObjectId) -> &'a Reach {
    match (fleet.reach(&root.namespace), fleet.reach_of_stacks(&root.namespace)) {
        (Reach::Live, starting @ Reach::Starting) => starting,
        (instances, _) => instances,
    }
}
