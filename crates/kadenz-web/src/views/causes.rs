//! What lies behind each Instance that holds a tree up, and what to try.

use kadenz_ops::inspect::why::{Cause, Explanation};
use kadenz_ops::tree::{Tree, unattended};
use serde_json::{Value, json};

use super::{Commands, key};

/// Of each cause. The pods of one workload mostly fail alike.
const MOST_FINDINGS: usize = 3;

pub fn of(tree: &Tree, explanation: &Explanation, commands: &Commands) -> Value {
    let errors: Vec<_> = explanation.errors.iter().map(ToString::to_string).collect();

    let cause = |cause: &Cause| {
        let Cause { chain, findings, unattended, advice } = cause;
        let node = chain.cause(tree);
        let messages = findings.iter().map(|finding| finding.message.clone());
        let messages: Vec<_> =
            messages.chain(unattended.iter().map(unattended::describe)).collect();

        let advice = advice.iter().map(|it| it.hint(&commands.program, tree, node));
        let hints = findings.first().map(|it| it.hint.clone()).into_iter().chain(advice);
        json!({
            "key": key(&node.id),
            "isFault": findings.iter().any(|finding| finding.is_fault) || !unattended.is_empty(),
            "findings": Vec::from_iter(messages.iter().take(MOST_FINDINGS)),
            "more": messages.len().saturating_sub(MOST_FINDINGS),
            "hints": Vec::from_iter(hints.map(|hint| commands.hint(&hint))),
            "errors": errors,
        })
    };
    explanation.causes.iter().map(cause).collect()
}
